#include "conformance/check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <list>
#include <utility>

#include "conformance/guarded_bytes.hpp"
#include "conformance/memory_file.hpp"
#include "core/fail.hpp"
#include "tenon/backend/reference.hpp"

namespace tenon::conformance {
namespace {

template <class T>
auto printable(T value) {
  if constexpr (std::is_same_v<T, Half>) {
    return static_cast<float>(value);
  } else {
    return +value;
  }
}

template <class T>
bool matches(T actual, T expected, Tolerance tolerance) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(expected)) return std::isnan(actual);
    if (std::isfinite(expected)) {
      return std::abs(double{actual} - expected) <= tolerance.absolute + tolerance.relative * std::abs(expected);
    }
  }
  return actual == expected;
}

/// Booleans are compared as bytes, since poison is not a valid one.
template <class T>
auto elements(const Tensor& tensor) {
  using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
  return std::span(reinterpret_cast<const Stored*>(tensor.bytes().data()), tensor.bytes().size() / sizeof(T));
}

Shape position_of(int64_t index, Shape shape) {
  for (auto size = shape.rbegin(); size != shape.rend(); ++size) *size = std::exchange(index, index / *size) % *size;
  return shape;
}

/// Lends the constants for the call alone, as a model's file does, and spoils them afterwards.
std::unique_ptr<Program> compile_borrowed(Backend& backend, Graph graph, MemoryGroup& memory, std::list<Tensor>& lent,
                                          const std::optional<PackedConstants>& saved = {}) {
  for (Value& value : graph.values) {
    if (!value.constant) continue;
    value.constant = Constant::borrow(lent.emplace_back(value.info, value.constant.bytes()).bytes());
  }
  std::unique_ptr<Program> program = saved ? backend.restore(graph, memory, *saved) : backend.compile(graph, memory);
  if (!program) fail(ErrorCode::backend, "it does not restore what it has just saved");
  for (Tensor& tensor : lent) std::ranges::fill(tensor.bytes(), std::byte{0xEE});
  memory.plan();
  return program;
}

Graph with_padded_inputs(const Backend& backend, const Graph& dense) {
  constexpr int64_t gap = 3;  // elements, after each row
  Graph graph = dense;
  for (size_t index = 0; index < graph.inputs.size(); ++index) {
    TensorInfo wider = graph.info(graph.inputs[index].value);
    if (wider.rank() < 2 || wider.element_count() == 0) continue;
    // A picture's row is its last two axes.
    wider.shape[wider.rank() == 4 ? 2 : wider.rank() - 1] += gap;
    const Strides strides = TensorHandle(host_factory(), wider).strides();
    if (backend.reads_strided(dense, index, strides)) graph.inputs[index].strides = strides;
  }
  return graph;
}

Tensor download(const TensorHandle& handle) {
  Tensor tensor(handle.info());
  handle.copy_to(tensor.bytes());
  return tensor;
}

/// The memory of one run.
class Stage {
 public:
  Stage(const Case& test, const MemoryGroup& memory, std::optional<MemorySource> imported, GuardedBytes::Edge edge,
        std::byte poison)
      : factory_(memory.factory()),
        imported_(imported),
        edge_(edge),
        poison_(poison),
        pool_(place({DataType::uint8, {static_cast<int64_t>(memory.pool_bytes())}}, 64)) {
    for (const Port& input : test.graph.inputs) {
      const Tensor& values = test.inputs[inputs_.size()];
      inputs_.push_back(place(values.info(), size_of(values.info().type), input.strides));
      inputs_.back().copy_from(values.bytes());
    }
    for (const Port& output : test.graph.outputs) {
      const TensorInfo& info = test.graph.info(output.value);
      outputs_.push_back(place(info, size_of(info.type)));
    }
  }

  Frame frame() const { return {inputs_, outputs_, pool_}; }

 private:
  TensorHandle place(const TensorInfo& info, size_t alignment, const Strides& strides = {}) {
    TensorHandle handle(factory_, info, strides);
    if (imported_ == MemorySource::dma_buf) {
      handle.import(MemoryFile(handle.extent()).external());
    } else if (imported_ || factory_ == host_factory()) {
      // A device may decline to import what is not on a page boundary.
      const auto edge = factory_ == host_factory() ? edge_ : GuardedBytes::Edge::start;
      handle.import(guarded_.emplace_back(handle.extent(), alignment, edge).bytes());
    } else {
      handle.allocate();
    }
    handle.copy_from(std::vector<std::byte>(info.byte_count(), poison_));
    return handle;
  }

  std::shared_ptr<TensorHandleFactory> factory_;
  std::optional<MemorySource> imported_;
  GuardedBytes::Edge edge_;
  std::byte poison_;
  std::list<GuardedBytes> guarded_;
  TensorHandle pool_;
  std::vector<TensorHandle> inputs_;
  std::vector<TensorHandle> outputs_;
};

std::optional<std::string> first_difference(std::string_view role, std::span<const Tensor> actual,
                                            std::span<const Tensor> expected, Tolerance tolerance) {
  for (size_t index = 0; index < expected.size(); ++index) {
    if (const auto text = difference(actual[index], expected[index], tolerance)) {
      return fmt::format("{} {}: {}", role, index, *text);
    }
  }
  return std::nullopt;
}

struct Contents {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

Contents run(Executor& executor, const Stage& stage, bool profiled = false) {
  const Frame frame = stage.frame();
  const auto bracket = [&](void (TensorHandle::*side)(Access) const) {
    for (const TensorHandle& handle : frame.inputs) (handle.*side)(Access::read);
    for (const TensorHandle& handle : frame.outputs) (handle.*side)(Access::write);
    (frame.pool.*side)(Access::read_write);
  };
  bracket(&TensorHandle::begin_use);
  if (!profiled) {
    executor.run(frame);
  } else if (std::ranges::any_of(executor.profile(frame), [](double seconds) { return !(seconds >= 0); })) {
    fail(ErrorCode::backend, "a step's time is negative, or no number");
  }
  bracket(&TensorHandle::end_use);
  Contents contents;
  for (const TensorHandle& handle : frame.outputs) contents.outputs.push_back(download(handle));
  for (const TensorHandle& handle : frame.inputs) contents.inputs.push_back(download(handle));
  return contents;
}

}  // namespace

std::vector<Tensor> reference_outputs(const Case& test) {
  Graph graph = test.graph;
  for (size_t index = 0; index < graph.inputs.size(); ++index) {
    graph.values[graph.inputs[index].value].constant = Constant(test.inputs[index]);
  }
  for (const Node& node : graph.nodes) {
    std::vector<std::byte*> operands;
    std::vector<Tensor> results;
    results.reserve(node.outputs.size());
    operands.reserve(node.inputs.size() + node.outputs.size());
    for (const ValueId input : node.inputs)
      operands.push_back(const_cast<std::byte*>(graph.constant(input).bytes().data()));
    for (const ValueId output : node.outputs)
      operands.push_back(results.emplace_back(graph.info(output)).bytes().data());
    ref::make_step(graph, node)(operands.data());
    for (size_t index = 0; index < results.size(); ++index)
      graph.values[node.outputs[index]].constant = Constant(std::move(results[index]));
  }
  std::vector<Tensor> outputs;
  outputs.reserve(graph.outputs.size());
  for (const Port& port : graph.outputs)
    outputs.emplace_back(graph.info(port.value), graph.constant(port.value).bytes());
  return outputs;
}

std::optional<std::string> refusal(const Backend& backend, const Case& test) {
  for (const Node& node : test.graph.nodes) {
    if (const auto reason = backend.refusal(test.graph, node)) return describe(node) + ": " + *reason;
  }
  return std::nullopt;
}

std::optional<std::string> difference(const Tensor& actual, const Tensor& expected, Tolerance tolerance) {
  const TensorInfo& info = expected.info();
  if (actual.info() != info) return fmt::format("is {}, not {}", to_string(actual.info()), to_string(info));
  if (std::ranges::equal(elements<uint8_t>(actual), elements<uint8_t>(expected))) return std::nullopt;
  return with_type(info.type, [&]<class T>(T) -> std::optional<std::string> {
    const auto got = elements<T>(actual);
    const auto wanted = elements<T>(expected);
    int64_t wrong = 0;
    std::string examples;
    for (size_t index = 0; index < got.size(); ++index) {
      if (matches(printable(got[index]), printable(wanted[index]), tolerance) || ++wrong > 6) continue;
      examples += fmt::format("\n  at {}: {}, not {}", tenon::to_string(position_of(index, info.shape)),
                              printable(got[index]), printable(wanted[index]));
    }
    if (wrong == 0) return std::nullopt;
    return fmt::format("{} of {} elements are wrong{}", wrong, got.size(), examples);
  });
}

std::optional<std::string> find_fault(Backend& backend, const Case& given, std::span<const Tensor> expected,
                                      Tolerance tolerance, const Setting& setting) try {
  using enum GuardedBytes::Edge;
  const Case test{setting.optional_features ? with_padded_inputs(backend, given.graph) : given.graph, given.inputs};
  std::list<Tensor> lent;
  MemoryGroup memory(setting.factory ? setting.factory : backend.factory());
  const std::unique_ptr<Program> program = compile_borrowed(backend, test.graph, memory, lent);
  const std::unique_ptr<Executor> executor = program->instantiate();

  // As floats, one poison is NaN and the other is huge, which even a maximum passes on.
  const Stage first_stage(test, memory, setting.imported, end, std::byte{0xFF});
  const Stage second_stage(test, memory, setting.imported, start, std::byte{0x7B});
  const Contents first = run(*executor, first_stage);
  if (auto text = first_difference("output", first.outputs, expected, tolerance)) return text;
  if (auto text = first_difference("the run changed input", first.inputs, test.inputs, {})) return text;
  const Contents second = run(*executor, second_stage);
  if (auto text = first_difference("the second run changed output", second.outputs, first.outputs, {})) return text;
  if (!setting.optional_features) return std::nullopt;

  MemoryGroup other_memory(memory.factory());
  const std::unique_ptr<Program> other = compile_borrowed(backend, test.graph, other_memory, lent, program->save());
  const Contents third = run(*other->instantiate(), {test, other_memory, setting.imported, end, std::byte{0xFF}}, true);
  return first_difference("restoring or profiling changed output", third.outputs, first.outputs, {});
} catch (const Error& error) {
  return fmt::format("an error was thrown: {}", error.what());
}

}  // namespace tenon::conformance
