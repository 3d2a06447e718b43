#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon {
namespace {

std::string field(uint32_t number, const std::string& content) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_string(number, content);
  return bytes;
}

std::string field(uint32_t number, int64_t value) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_int64(number, value);
  return bytes;
}

/// y = Neg(com.example.Shift(x, by = 3)), on two floats.
std::string model_file(bool declares_result) {
  const auto two_floats = [](const std::string& name) {
    return field(1, name) + field(2, field(1, field(1, 1) + field(2, field(1, field(1, 2)))));
  };
  const std::string by = field(1, "by") + field(3, 3) + field(20, 2);
  const std::string shift = field(1, "x") + field(2, "s") + field(4, "Shift") + field(5, by) + field(7, "com.example");
  const std::string negate = field(1, "s") + field(2, "y") + field(4, "Neg");
  const std::string graph = field(1, shift) + field(1, negate) + field(11, two_floats("x")) +
                            field(12, two_floats("y")) + (declares_result ? field(13, two_floats("s")) : "");
  return field(1, 10) + field(7, graph) + field(8, field(2, 18)) + field(8, field(1, "com.example") + field(2, 1));
}

LoadOptions with_shift() {
  LoadOptions options;
  options.custom_operators["com.example.Shift"].compute = [](const CustomAttributes& attributes,
                                                             std::span<const TensorView> inputs,
                                                             std::span<const std::span<std::byte>> outputs) {
    const auto by = static_cast<float>(std::get<int64_t>(attributes.named.at("by")));
    for (const int index : {0, 1}) {
      reinterpret_cast<float*>(outputs[0].data())[index] = static_cast<const float*>(inputs[0].data)[index] + by;
    }
  };
  return options;
}

std::string refusal(const std::string& file, const LoadOptions& options) {
  try {
    load(std::as_bytes(std::span(file)), options);
  } catch (const Error& error) {
    return error.what();
  }
  return "it loaded";
}

TEST(OnnxCustomOperator, RunsWithItsAttributes) {
  const std::string file = model_file(true);
  Session session = load(std::as_bytes(std::span(file)), with_shift()).session();
  const Tensor x({2}, std::vector{1.0F, -5.0F});
  session.bind_input(0, x);
  session.run();
  const auto* y = static_cast<const float*>(session.output(0).data);
  EXPECT_EQ(std::vector(y, y + 2), std::vector({-4.0F, 2.0F}));
}

TEST(OnnxCustomOperator, RunsFromACompiledFile) {
  const std::string source = ::testing::TempDir() + "shift-" + std::to_string(getpid());
  const std::string compiled = source + ".tenon";
  std::ofstream(source) << model_file(true);
  EXPECT_FALSE(compile(source, compiled, with_shift()).has_graph);
  const Tensor y = load(compiled, with_shift()).run({Tensor({2}, std::vector{1.0F, -5.0F})})[0];
  EXPECT_EQ(std::vector(y.values<float>().begin(), y.values<float>().end()), std::vector({-4.0F, 2.0F}));
  EXPECT_THROW(load(compiled), Error);
  std::filesystem::remove(source);
  std::filesystem::remove(compiled);
}

TEST(OnnxCustomOperator, MustBeRegisteredAndDeclared) {
  EXPECT_NE(refusal(model_file(true), {}).find("register"), std::string::npos);
  EXPECT_NE(refusal(model_file(false), with_shift()).find("value_info"), std::string::npos);
}

}  // namespace
}  // namespace tenon
