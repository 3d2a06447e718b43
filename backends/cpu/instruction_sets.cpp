#include "cpu/instruction_sets.hpp"

#include <sys/auxv.h>

#include <algorithm>
#include <string>

#include "core/fail.hpp"
#include "cpu/cpu.hpp"

#define TENON_DECLARE_KERNELS(isa) \
  namespace isa {                  \
  extern const Kernels kernels;    \
  }
#define TENON_KERNELS(isa) (TENON_BUILDS_##isa ? &isa::kernels : nullptr)

namespace tenon::cpu {

#if defined(__x86_64__)
TENON_DECLARE_KERNELS(sse4)
TENON_DECLARE_KERNELS(avx2)
TENON_DECLARE_KERNELS(avx_vnni)
TENON_DECLARE_KERNELS(avx512)
TENON_DECLARE_KERNELS(avx512_vnni)
#else
TENON_DECLARE_KERNELS(neon)
TENON_DECLARE_KERNELS(neon_dot)
TENON_DECLARE_KERNELS(neon_i8mm)
#endif

namespace {

struct InstructionSet {
  std::string_view name;
  const Kernels* kernels;  // null if the build left them out
  bool supported;

  bool is_usable() const { return supported && kernels != nullptr; }
};

// Best first.
std::vector<InstructionSet> probe() {
#if defined(__x86_64__)
  // The compiler's test also asks whether the operating system saves the wider registers.
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("f16c") && __builtin_cpu_supports("bmi") &&
                        __builtin_cpu_supports("bmi2");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  return {{"avx512_vnni", TENON_KERNELS(avx512_vnni), has_avx512 && __builtin_cpu_supports("avx512vnni")},
          {"avx512", TENON_KERNELS(avx512), has_avx512},
          {"avx_vnni", TENON_KERNELS(avx_vnni), has_avx2 && __builtin_cpu_supports("avxvnni")},
          {"avx2", TENON_KERNELS(avx2), has_avx2},
          {"sse4", TENON_KERNELS(sse4), __builtin_cpu_supports("sse4.2") != 0}};
#else
  const bool has_dot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  return {{"neon_i8mm", TENON_KERNELS(neon_i8mm), has_dot && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0},
          {"neon_dot", TENON_KERNELS(neon_dot), has_dot},
          {"neon", TENON_KERNELS(neon), true}};
#endif
}

}  // namespace

std::vector<std::string_view> instruction_sets() {
  std::vector<std::string_view> names;
  for (const InstructionSet& set : probe()) {
    if (set.is_usable()) names.push_back(set.name);
  }
  return names;
}

std::string_view best_instruction_set(std::string_view cap) {
  const std::vector<InstructionSet> sets = probe();
  const auto first = cap.empty() ? sets.begin() : std::ranges::find(sets, cap, &InstructionSet::name);
  if (first == sets.end()) {
    std::string known;
    for (const InstructionSet& set : sets) known += fmt::format(" {}", set.name);
    fail(ErrorCode::invalid_argument, "TENON_CPU_ISA is \"{}\", but must be one of:{}", cap, known);
  }
  const auto best = std::ranges::find(first, sets.end(), true, &InstructionSet::is_usable);
  if (best == sets.end()) {
    fail(ErrorCode::unsupported, "this build has no kernels that this processor can run; use the backend \"ref\"");
  }
  return best->name;
}

const Kernels& kernels_for(std::string_view instruction_set) {
  for (const InstructionSet& set : probe()) {
    if (set.is_usable() && set.name == instruction_set) return *set.kernels;
  }
  std::string usable;
  for (const std::string_view name : instruction_sets()) usable += fmt::format(" {}", name);
  fail(ErrorCode::unsupported, "this processor has no instruction set \"{}\"; it has:{}", instruction_set, usable);
}

}  // namespace tenon::cpu
