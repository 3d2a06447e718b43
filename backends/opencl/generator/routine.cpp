#include "opencl/generator/routine.hpp"

#include <algorithm>

#include "opencl/generator/expressions.hpp"

namespace tenon::opencl {
namespace {

constexpr int64_t local_alignment = 32;  // of a long4

std::string pointer_name(size_t argument) { return fmt::format("p{}", argument); }

/// `source`, and then an #undef for each macro that it defines.
std::string scoped(std::string source) {
  constexpr std::string_view directive = "#define ";
  std::string undefines;
  for (size_t at = source.find(directive); at != std::string::npos; at = source.find(directive, at)) {
    at += directive.size();
    undefines += fmt::format("#undef {}\n", source.substr(at, source.find_first_of(" (", at) - at));
  }
  return source += undefines;
}

}  // namespace

void Routine::define(std::string_view name, std::string_view text) {
  macros_ += fmt::format("#define {} {}\n", name, text);
}

void Routine::define(std::string_view name, int64_t number) {
  if (number > index_limit || number < -index_limit) refuse("the size {} is too large for 32-bit indices", number);
  define(name, number < 0 ? fmt::format("({})", number) : std::to_string(number));
}

std::string Routine::add_function(std::string_view result, std::string_view parameters, std::string_view body) {
  text_ += fmt::format("INLINE {} OWN(f{})(PARAMETERS, {}) {{\n{}}}\n", result, functions_, parameters, body);
  return fmt::format("OWN(f{})(ARGUMENTS, ", functions_++);
}

void Routine::add_phase(std::string_view source) {
  define("PHASE", fmt::format("phase{}", phases_++));
  text_ += scoped(std::exchange(macros_, {}).append(source));
}

std::string Routine::add(Argument argument) {
  arguments_.push_back(std::move(argument));
  return pointer_name(arguments_.size() - 1);
}

std::string Routine::add_tensor(ValueId value, DataType type, bool written) {
  for (size_t index = 0; index < arguments_.size(); ++index) {
    const auto* known = std::get_if<ValueId>(&arguments_[index].source);
    if (known && *known == value && arguments_[index].written == written) return pointer_name(index);
  }
  return add({type, value, written});
}

std::string Routine::add_packed(DataType type, Packed packed) {
  for (size_t index = 0; packed.constant && index < arguments_.size(); ++index) {
    const auto* known = std::get_if<Packed>(&arguments_[index].source);
    if (known && known->constant.id() == packed.constant.id() && known->format == packed.format &&
        arguments_[index].type == type) {
      return pointer_name(index);
    }
  }
  return add({type, std::move(packed)});
}

std::string Routine::add_table(Tensor table) {
  for (const auto& [known, name] : tables_) {
    if (known->info().type == table.info().type && std::ranges::equal(known->bytes(), table.bytes())) return name;
  }
  const auto kept = std::make_shared<const Tensor>(std::move(table));
  const auto copy = [kept](std::span<std::byte> to) { std::ranges::copy(kept->bytes(), to.begin()); };
  return tables_.emplace_back(kept, add_packed(kept->info().type, {kept->bytes().size(), copy})).second;
}

std::string Routine::add_fault(std::string message) {
  for (size_t index = 0; index < arguments_.size(); ++index) {
    const auto* known = std::get_if<Fault>(&arguments_[index].source);
    if (known && known->message == message) return pointer_name(index);
  }
  return add({DataType::int32, Fault{std::move(message)}, true});
}

int64_t Routine::borrow_local(int64_t bytes) {
  local_bytes_ = std::max(local_bytes_, kept_bytes_ + round_up(bytes, local_alignment));
  return kept_bytes_;
}

int64_t Routine::keep_local(int64_t bytes) {
  borrow_local(bytes);
  return std::exchange(kept_bytes_, kept_bytes_ + round_up(bytes, local_alignment));
}

void Routine::note_read(ValueId value, bool at_result) {
  if (!at_result) read_elsewhere_.insert(value);
}

std::string Routine::source() const {
  std::string parameters = "const uint group, const uint work_item, local char* scratch";
  std::string names = "group, work_item, scratch";
  for (size_t index = 0; index < arguments_.size(); ++index) {
    const Argument& argument = arguments_[index];
    parameters += fmt::format(", global {}{}* {}", argument.written ? "" : "const ", type_name(argument.type),
                              pointer_name(index));
    names += ", " + pointer_name(index);
  }
  std::string calls;
  for (int phase = 0; phase < phases_; ++phase) {
    calls +=
        fmt::format("{}  OWN(phase{})(ARGUMENTS);\n", phase == 0 ? "" : "  barrier(CLK_LOCAL_MEM_FENCE);\n", phase);
  }
  return fmt::format(
      "#define PARAMETERS {}\n#define ARGUMENTS {}\n{}INLINE void OWN(run)(PARAMETERS) {{\n{}}}\n"
      "#undef PARAMETERS\n#undef ARGUMENTS\n",
      parameters, names, text_, calls);
}

}  // namespace tenon::opencl
