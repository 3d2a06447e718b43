// Everything that differs between vendors. Each trait has a portable form in OpenCL 1.2.
//
//   this_work_item  its number in the work-group
//   shuffle_xor     a word of the work-item whose number differs in these bits, which are below SUBGROUP_SIZE
//   dot_bytes       a sum plus the dot product of two words of four signed bytes
//   MULTIPLY_ADD    a * b + c for floats, rounded once or twice. `mad` may be as wrong as it likes.
//   reciprocal      1 / x, within a unit in the last place or two

#define INLINE static inline __attribute__((always_inline))

#if USES_PTX

// The compiler must not see that two routines of a chain ask for the same number. It would keep all that they derive
// from it alike, for the whole chain, and spill it.
INLINE uint this_work_item(void) {
  uint number;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(number));
  return number % GROUP_SIZE;  // the usual size, which slim groups do not exceed
}

#define SUBGROUP_SIZE 32u
#define CERTAIN_SUBGROUP_SIZE 32

INLINE uint shuffle_xor(uint word, uint bits) {
  uint other;
  asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=r"(other) : "r"(word), "r"(bits));
  return other;
}

#elif USES_SUBGROUPS

// Nothing ties subgroups to local ids, so work-items are numbered by subgroup.
#define this_work_item() (get_sub_group_id() * get_max_sub_group_size() + get_sub_group_local_id())
#define SUBGROUP_SIZE (popcount(get_max_sub_group_size()) == 1 ? get_max_sub_group_size() : 1u)
#define CERTAIN_SUBGROUP_SIZE 1
#define shuffle_xor sub_group_shuffle_xor

#else

#define this_work_item() ((uint)get_local_id(0))
#define SUBGROUP_SIZE 1u
#define CERTAIN_SUBGROUP_SIZE 1
#define shuffle_xor(word, bits) (word)

#endif

#define PLAIN_MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#if USES_FMA
#define MULTIPLY_ADD fma
#else
#define MULTIPLY_ADD PLAIN_MULTIPLY_ADD
#endif

// Both specifications have the compiler define a macro if it has the function.
#if USES_ARM_DOT && defined(cl_arm_integer_dot_product_int8)
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#endif

INLINE int dot_bytes(int sum, uint a, uint b) {
#if USES_PTX
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
#elif USES_KHR_DOT && defined(__opencl_c_integer_dot_product_input_4x8bit_packed)
  return sum + dot_4x8packed_ss_int(a, b);
#elif USES_ARM_DOT && defined(cl_arm_integer_dot_product_int8)
  return sum + arm_dot(as_char4(a), as_char4(b));
#else
  const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
  return sum + products.s0 + products.s1 + products.s2 + products.s3;
#endif
}

INLINE float reciprocal(float x) {
#if USES_PTX
  asm("rcp.approx.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return 1.0f / x;
#endif
}
