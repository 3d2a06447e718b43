// Writes docs/operators.md from the importers' tables and the backends' refusals, and checks that it is current.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "backends/targets.hpp"
#include "formats/onnx/operators/table.hpp"
#include "formats/tflite/control_flow.hpp"
#include "formats/tflite/translation.hpp"
#include "tenon/core/error.hpp"

namespace tenon::conformance {
namespace {

using Names = std::set<std::string>;

constexpr size_t line_width = 120;
constexpr int32_t tflite_codes = 1000;  // more than the format has

constexpr std::string_view introduction = R"(# Operators

Importers express each operator of a file in the operators of Tenon's graph, and backends run those. `ref` and `cpu` run
all of them. A type, attribute or version that is not understood is refused by name when the model loads.

This page is generated: `TENON_UPDATE_DOCS=1 build/dev/backends_tests --gtest_filter='OperatorPage.*'`.
)";

constexpr std::string_view backends_introduction = R"(
## Graph operators by backend

Each backend is asked about one small node of each type, where "int8" is quantized. `opencl` may still refuse other
attributes, sizes or types, and the error then says why. The runtime itself runs branches and loops, and takes a composite
apart for a backend that has only its parts.
)";

std::string paragraph(const Names& names) {
  std::string text;
  size_t column = line_width;
  for (const std::string& name : names) {
    const bool wraps = column + name.size() + 3 > line_width;
    text += fmt::format("{}`{}`", wraps ? '\n' : ' ', name);
    column = (wraps ? 0 : column + 1) + name.size() + 2;
  }
  return text + "\n";
}

bool tflite_has(const std::string& type) {
  try {
    return tflite::find_control(type) != nullptr || tflite::find_translation(type).type == type;
  } catch (const Error&) {
    return false;
  }
}

std::string tflite_section() {
  Names types;
  for (int32_t code = 0; code < tflite_codes; ++code) types.insert(tflite::operator_type(code, ""));
  for (const char* name :
       {"AveragePool3D", "Convolution2DTransposeBias", "MaxPool3D", "TFLite_Detection_PostProcess"}) {
    types.insert(fmt::format("CUSTOM {}", name));
  }
  std::erase_if(types, std::not_fn(tflite_has));
  return fmt::format("\n## TFLite\n\n{} operators:\n{}", types.size(), paragraph(types));
}

std::string onnx_section() {
  std::map<std::string_view, Names> domains;
  for (const auto& [key, translation] : onnx::translations()) domains[key.first].emplace(key.second);
  std::string text =
      "\n## ONNX\n\n[ONNX models](onnx.md) lists the opsets, the file features and the forms that are refused.\n";
  for (const auto& [domain, names] : domains) {
    text +=
        fmt::format("\n{} operators of `{}`:\n{}", names.size(), domain.empty() ? "ai.onnx" : domain, paragraph(names));
  }
  return text;
}

/// A node whose first operand is an input of `shape`, and whose others are constants.
struct Probe {
  struct Operand {
    Shape shape;
    std::optional<DataType> type = {};  ///< if it is not the first operand's
    Quantization quantization = {};
  };

  Operator op;
  std::vector<Operand> others = {};
  Shape shape = {1, 4, 4, 2};
};

std::vector<Probe> probes() {
  const Shape x{1, 4, 4, 2};
  const Shape ones(4, 1);
  constexpr DataType index = DataType::int32;
  std::vector<Probe> all{
      {op::Select{}, {{x, DataType::float32}, {x, DataType::float32}}},
      {op::Cast{DataType::uint8}},
      {op::Quantize{{DataType::uint8, {1, 0}}}},
      {op::Dequantize{}},
      {op::Conv{}, {{{2, 3, 3, 2}}}},
      {op::ConvTranspose{}, {{{2, 3, 3, 2}}}},
      {op::MatMul{}, {{{2, 3}}}},
      {op::Pool{op::Pool::Function::max, {2, 2}}},
      {op::Reduce{op::Reduce::Function::sum, {1}}},
      {op::Resize{op::Resize::Method::linear, {1, 8, 8, 2}}},
      {op::Softmax{}},
      {op::Reshape{{32}}},
      {op::Transpose{{0, 3, 1, 2}}},
      {op::Slice{Shape(4), ones, ones}},
      {op::Broadcast{{2, 4, 4, 2}}},
      {op::Concat{1}, {{x}}},
      {op::Pad{ones, ones}},
      {op::Gather{1}, {{{2}, index}}},
      {op::GatherElements{}, {{x, index}}},
      {op::GatherNd{}, {{{2}, index}}},
      {op::ScatterElements{}, {{x, index}, {x}}},
      {op::ScatterNd{}, {{{2}, index}, {{4, 2}}}},
      {op::CumulativeScan{}},
      {op::TopK{}},
      {op::TruePositions{}},
      {op::Unique{}},
      {op::NonMaxSuppression{2}, {{{1, 1, 3}}}, {1, 3, 4}},
      {op::Fourier{}},
      {op::Resample{1, 8}},
      {op::Sample{}, {{x}}},
      {op::Random{.shape = x}, {{{1}}}, {1}},
      {op::Norm{{3}}},
      {op::Attention{}, {{x}, {x}}},
      {op::Recurrent{op::Recurrent::Cell::plain}, {{{2, 2}}, {{1, 2}}}, {3, 1, 2}},
      {op::FixedPointLstm{},
       {{{4, 2, 2}}, {{4, 2, 2}}, {{4, 2}, index}, {{1, 2}}, {{1, 2}, DataType::int16, {0x1p-11F, 0}}},
       {3, 1, 2}},
  };
  for (int function = 0; function <= static_cast<int>(UnaryFunction::logical_not); ++function) {
    all.push_back({op::Unary{static_cast<UnaryFunction>(function), 0, 1}});
  }
  for (int function = 0; function <= static_cast<int>(BinaryFunction::logical_or); ++function) {
    all.push_back({op::Binary{static_cast<BinaryFunction>(function)}, {{x}}});
  }
  return all;
}

bool accepts(const Backend& backend, const Probe& probe, const ElementType& element) {
  Builder builder;
  std::vector<ValueId> operands{builder.input("x", {element.type, probe.shape, element.quantization})};
  for (const auto& [shape, type, quantization] : probe.others) {
    operands.push_back(builder.constant(
        Tensor(type ? TensorInfo{*type, shape, quantization} : TensorInfo{element.type, shape, element.quantization})));
  }
  try {
    builder.add_many(probe.op, operands);
  } catch (const Error&) {
    return false;  // The operator is not defined for this type.
  }
  const Graph& graph = builder.graph();
  return std::ranges::none_of(graph.nodes, [&](const Node& node) { return backend.refusal(graph, node).has_value(); });
}

std::string cell(const Backend& backend, const Probe& probe) {
  using enum DataType;
  std::string text;
  for (const ElementType& element : {ElementType{float32}, {int8, {1, 0}}, {int32}, {boolean}}) {
    if (accepts(backend, probe, element))
      text += fmt::format("{}{}", text.empty() ? "" : ", ", to_string(element.type));
  }
  return text.empty() ? "none" : text;
}

std::string backends_section(const std::map<std::string, Target>& columns) {
  std::string heading = "| Operator |";
  std::string rule = "| --- |";
  std::map<std::string, std::string> rows;
  for (const auto& [name, target] : columns) {
    heading += fmt::format(" `{}` |", name);
    rule += " --- |";
    const std::unique_ptr<Backend> backend = target.make();
    for (const Probe& probe : probes())
      rows[std::string(name_of(probe.op))] += fmt::format(" {} |", cell(*backend, probe));
  }
  std::string text = fmt::format("{}\n{}\n{}\n", backends_introduction, heading, rule);
  for (const auto& [op, cells] : rows) text += fmt::format("| `{}` |{}\n", op, cells);
  return text;
}

TEST(OperatorPage, IsCurrent) {
  std::map<std::string, Target> columns;
  for (const Target& target : targets()) columns.emplace(target.name.substr(0, target.name.find('_')), target);
  columns.erase("loaded");  // ref again, as a plug-in
  if (!columns.contains("opencl")) GTEST_SKIP() << "the page has a column for opencl, which this build lacks";
  const std::string page = std::string(introduction) + tflite_section() + onnx_section() + backends_section(columns);

  const std::filesystem::path path = std::filesystem::path(TENON_DOCS) / "operators.md";
  if (std::getenv("TENON_UPDATE_DOCS") != nullptr) std::ofstream(path) << page;
  std::ifstream file(path);
  EXPECT_EQ(std::string(std::istreambuf_iterator<char>(file), {}), page) << "run this test with TENON_UPDATE_DOCS=1";
}

}  // namespace
}  // namespace tenon::conformance
