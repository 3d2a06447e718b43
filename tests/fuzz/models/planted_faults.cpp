#include "fuzz/models/planted_faults.hpp"

#include <limits>

#include "core/mapped_file.hpp"
#include "tenon/graph/builder.hpp"
#include "tenon/runtime/model.hpp"

namespace tenon::fuzz {
namespace {

void read_past(std::span<const std::byte> bytes) {
  [[maybe_unused]] const volatile std::byte beyond = *(bytes.data() + bytes.size());
}

/// The first node's result ends short of a cache line, within an arena that is larger.
void read_past_inner_tensor() {
  const TensorInfo info{DataType::float32, {1001}};
  const auto compute = [](const auto&, auto, std::span<const std::span<std::byte>> outputs) { read_past(outputs[0]); };
  Builder builder;
  const ValueId inner = builder.add(op::Custom{"faulty", {}, {info}}, {builder.input("x", info)});
  builder.output("y", builder.add(op::Unary{UnaryFunction::neg}, {inner}));
  load(builder.finish(), {.threads = 1, .custom_operators = {{"faulty", {.compute = compute}}}}).run({Tensor(info)});
}

}  // namespace

bool plant_fault(std::string_view name) {
  if (name == "arena") read_past_inner_tensor();
  if (name == "tensor") read_past(Tensor({DataType::uint8, {1 << 20}}).bytes());
  if (name == "file") read_past(MappedFile("/proc/self/exe").bytes());
  volatile int sum = std::numeric_limits<int>::max();
  if (name == "sum") sum = sum + 1;
  return true;
}

}  // namespace tenon::fuzz
