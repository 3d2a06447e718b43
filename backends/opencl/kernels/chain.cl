// A chain runs many waves of routines in one launch, since a wait inside a kernel costs a third of a launch.
//
// Work-groups draw numbered tickets, each for a share of one wave, and start on it once all tickets of earlier waves
// are done. Those are held by groups that are running already, so a chain cannot deadlock, however few of its groups
// the device runs at a time. It needs acquire and release across groups, which OpenCL 1.2 does not have.
#if USES_PTX

// Each counter has a cache line of its own. The last group to leave puts both back to zero.
#define DRAWN_TICKETS(counters) (counters)
#define DONE_TICKETS(counters) ((counters) + 32)

INLINE void note_time(global ulong* time) {
  ulong nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  *time = nanoseconds;
}

INLINE uint draw_ticket(global uint* counters, local uint* ticket) {
  if (this_work_item() == GROUP_SIZE - 1) *ticket = atomic_inc(DRAWN_TICKETS(counters));
  barrier(CLK_LOCAL_MEM_FENCE);
  return *ticket;
}

INLINE void await_wave(global uint* counters, uint ticket, uint first_ticket, global ulong* start_time) {
  if (this_work_item() == GROUP_SIZE - 1) {
    for (uint done = 0; done < first_ticket;) {
      asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(done) : "l"(DONE_TICKETS(counters)) : "memory");
    }
    if (ticket == first_ticket) note_time(start_time);
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

// Nothing waits for the last wave, and a count that came after the reset would spoil the next launch.
INLINE void finish_ticket(global uint* counters, bool is_awaited) {
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (is_awaited && this_work_item() == 0) {
    asm volatile("red.release.gpu.global.add.u32 [%0], 1;" : : "l"(DONE_TICKETS(counters)) : "memory");
  }
}

// NVIDIA's compiler puts off loads if that fits two groups on a unit, although a chain has only one there. OpenCL has
// no way to say so. This code, which never runs, needs too many registers for two.
#define CLAIMED_REGISTERS (GROUP_SIZE < 512 ? 96 : 49152 / GROUP_SIZE)
INLINE void claim_registers(volatile global uint* counters, uint ticket) {
  if (ticket != UINT_MAX) return;
  uint words[CLAIMED_REGISTERS];
  UNROLLED for (uint word = 0; word < CLAIMED_REGISTERS; ++word) words[word] = *counters;
  UNROLLED for (uint word = 0; word < CLAIMED_REGISTERS; ++word) *counters = words[word];
}

// Every group draws one ticket past the end.
INLINE void leave_chain(global uint* counters, uint ticket, uint tickets, global ulong* end_time) {
  if (ticket != tickets + get_num_groups(0) - 1 || this_work_item() != 0) return;
  *DRAWN_TICKETS(counters) = 0;
  *DONE_TICKETS(counters) = 0;
  note_time(end_time);
}

#endif
