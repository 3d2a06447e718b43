#include "opencl/generator/program_source.hpp"

#include <algorithm>

#include "opencl/generator/expressions.hpp"
#include "opencl/sources.hpp"

namespace tenon::opencl {

class ProgramSource::KernelWriter {
 public:
  KernelWriter(ProgramSource& program, std::span<const size_t> buffers)
      : program_(program), buffers_(buffers), is_written_(*std::ranges::max_element(buffers) + 1) {}

  /// Statements that run the wave's work-group numbered `group`.
  std::string run(const Wave& wave) {
    std::string text;
    int64_t first = 0;
    for (const Routine& routine : wave.routines) {
      if (first > 0) text += "else ";
      if (&routine != &wave.routines.back()) text += fmt::format("if (group < {}) ", first + routine.groups);
      text += fmt::format("{}run(group - {}, this_work_item(), (local char*)scratch", program_.name_of(routine), first);
      for (const Argument& argument : routine.arguments()) {
        text += ", " + pointer(next_argument_++, type_name(argument.type), argument.written);
      }
      text += ");\n";
      first += routine.groups;
      local_bytes_ = std::max(local_bytes_, routine.local_bytes());
    }
    return text;
  }

  /// A wave has a ticket for each of at most `groups` work-groups, which takes its share of the wave's in turn.
  std::string chain(std::span<const Wave> waves, int64_t groups) {
    std::string text =
        fmt::format("global uint* counters = {};\nglobal ulong* times = {};\n",
                    pointer(buffers_.size() - 2, "uint", true), pointer(buffers_.size() - 1, "ulong", true));
    text += "local uint drawn;\nuint ticket = draw_ticket(counters, &drawn);\n";
    int64_t first = 0;
    for (size_t index = 0; index < waves.size(); ++index) {
      const int64_t count = waves[index].groups();
      const int64_t tickets = std::min(count, groups);
      const std::string work = run(waves[index]);
      const std::string share = count == tickets
                                    ? fmt::format("const uint group = ticket - {};\n{}", first, work)
                                    : fmt::format(
                                          "ROLLED for (uint group = ticket - {}; group < {}; group += {}) {{\n{}"
                                          "barrier(CLK_LOCAL_MEM_FENCE);\n}}\n",
                                          first, count, tickets, work);
      text += fmt::format(
          "while (ticket < {}) {{\nawait_wave(counters, ticket, {}, times + {});\n{}finish_ticket(counters, {});\n"
          "ticket = draw_ticket(counters, &drawn);\n}}\n",
          first + tickets, first, index, share, index + 1 < waves.size());
      first += tickets;
    }
    return text + fmt::format("claim_registers(counters, ticket);\nleave_chain(counters, ticket, {}, times + {});\n",
                              first, waves.size());
  }

  /// All of the kernel that follows its name.
  std::string finish(std::string_view body) const {
    std::string parameters;
    for (size_t buffer = 0; buffer < is_written_.size(); ++buffer) {
      parameters += fmt::format("{0}global {1} buffer{2}, ulong base{2}", buffer == 0 ? "" : ", ",
                                is_written_[buffer] ? "char*" : "const char* restrict", buffer);
    }
    return fmt::format("({}, const Offsets{} offsets) {{\nlocal long4 scratch[{}];\n{}}}\n", parameters,
                       buffers_.size(), std::max<int64_t>(1, local_bytes_ / 32), body);
  }

 private:
  std::string pointer(size_t argument, std::string_view type, bool written) {
    if (written) is_written_[buffers_[argument]] = true;
    return fmt::format("(global {0}{1}*)(buffer{2} + (base{2} + offsets.of[{3}]))", written ? "" : "const ", type,
                       buffers_[argument], argument);
  }

  ProgramSource& program_;
  std::span<const size_t> buffers_;
  std::vector<bool> is_written_;
  size_t next_argument_ = 0;
  int64_t local_bytes_ = 0;
};

ProgramSource::ProgramSource(const Traits& traits)
    : traits_(traits),
      text_(fmt::format(
          "#define GROUP_SIZE {}\n#define USES_PTX {:d}\n#define USES_SUBGROUPS {:d}\n#define USES_KHR_DOT {:d}\n"
          "#define USES_ARM_DOT {:d}\n#define USES_HALVES {:d}\n#define USES_FMA {:d}\n{}{}{}{}#undef GROUP_SIZE\n",
          traits.group_size, traits.ptx, traits.subgroups, traits.khr_dot, traits.arm_dot, traits.halves && traits.fp16,
          traits.fma, sources::traits, sources::prelude, sources::arithmetic, sources::chain)) {}

int64_t ProgramSource::group_size_of(const Routine& routine) const {
  return routine.slim ? slim_group_size : traits_.group_size;
}

const std::string& ProgramSource::name_of(const Routine& routine) {
  std::string source =
      fmt::format("#define GROUP_SIZE {}\n{}#undef GROUP_SIZE\n", group_size_of(routine), routine.source());
  const auto [entry, is_new] = routines_.try_emplace(std::move(source), fmt::format("routine{}_", routines_.size()));
  if (is_new) text_ += fmt::format("#define ROUTINE {}\n{}#undef ROUTINE\n", entry->second, entry->first);
  return entry->second;
}

KernelCall ProgramSource::add(std::span<const Wave> waves, std::span<const size_t> buffers) {
  KernelWriter writer(*this, buffers);
  const bool is_chain = waves.size() > 1;
  const int64_t groups = is_chain ? traits_.compute_units : waves.front().groups();
  const int64_t group_size = group_size_of(waves.front().routines.front());
  const std::string body =
      is_chain ? writer.chain(waves, groups) : "const uint group = get_group_id(0);\n" + writer.run(waves.front());
  const auto [entry, is_new] = kernels_.try_emplace(writer.finish(body), fmt::format("kernel{}", kernels_.size()));
  if (offset_counts_.insert(buffers.size()).second) {
    text_ += fmt::format("typedef struct {{ ulong of[{0}]; }} Offsets{0};\n", buffers.size());
  }
  if (is_new) {
    text_ += fmt::format("kernel __attribute__((reqd_work_group_size({}, 1, 1))) void {}{}", group_size, entry->second,
                         entry->first);
  }
  return {entry->second, groups, group_size};
}

}  // namespace tenon::opencl
