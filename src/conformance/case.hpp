// The cases on which every backend must agree with `ref`.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/core/tensor.hpp"
#include "tenon/graph/graph.hpp"

namespace tenon::conformance {

/// A graph that is ready for a backend, and values for its inputs.
struct Case {
  Graph graph;
  std::vector<Tensor> inputs;
};

/// The graph's values, nodes and attributes, a line each.
std::string to_string(const Case& test);

/// A float may be off by absolute + relative * |expected|. Generated values are of about unit size.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

/// The element types in a generated case.
enum class Flavor {
  float32,
  uint8,    ///< quantized, where weights have a zero point
  int8,     ///< quantized, where most weights have a scale for each channel
  int16,    ///< likewise, with 16-bit activations
  integer,  ///< plain integers of any width
};

std::string_view to_string(Flavor flavor);

class Draft;

/// A kind of generated case.
struct Family {
  std::string_view name;
  void (*generate)(Draft&);
  std::vector<Flavor> flavors;
  int cases;  ///< for each flavor, on a backend that compiles quickly
  Tolerance tolerance;
  bool essential = true;  ///< A backend that may refuse nodes must still accept some of these, in float32 and 8 bits.
};

std::vector<Family> operator_families();
std::vector<Family> composite_families();
std::vector<Family> rare_families();
std::vector<Family> chain_families();
std::vector<Family> planar_families();
std::vector<Family> all_families();

/// The same case for the same arguments.
Case generate(const Family& family, Flavor flavor, uint64_t seed);

/// A case whose one output is known without running anything.
struct Answered {
  Case test;
  Tensor answer;
};

struct Example {
  std::string_view name;
  Answered (*make)();
};

/// A case of each mistake that other runtimes have shipped.
std::span<const Example> known_mistakes();

}  // namespace tenon::conformance
