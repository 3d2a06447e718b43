// The functions through which a phase reads its operands and writes its results. All fusion of elementwise and
// movement operators happens in them: a phase sees only dense tensors, and knows an element by its index there.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "opencl/generator/expressions.hpp"
#include "opencl/generator/routine.hpp"
#include "opencl/generator/scene.hpp"

namespace tenon::opencl {

/// A variable that holds a vector of elements, either as they are stored or as numbers.
struct Term {
  std::string name;
  DataType type;
};

/// The elements from `index` on, which is a multiple of `width`.
struct Position {
  std::string index;
  int64_t width;
};

/// Writes the body of one such function, whose first own parameter is `index`.
class Accessor {
 public:
  using Fetch = std::function<Term(const Position&)>;

  /// `at_result` tells that the work-item then writes the routine's result at `index`.
  Accessor(Routine& routine, const Scene& scene, bool at_result = false)
      : routine_(routine), scene_(scene), at_result_(at_result) {}

  Routine& routine() const { return routine_; }
  const Graph& graph() const { return scene_.graph; }
  const std::string& body() const { return body_; }
  /// Whether it loads from a tensor that is no constant.
  bool loads_tensors() const { return loads_tensors_; }

  /// Makes `term` stand for `value` at the function's index.
  void bind(ValueId value, Term term) { bound_.emplace(value, std::move(term)); }
  Term read(ValueId value, const Position& at);
  /// The value, broadcast to `shape`.
  Term read(ValueId value, const Shape& shape, const Position& at);
  Term read(ValueId value, const Layout& layout, const Position& at);
  /// What `node` gives, whether or not that is stored.
  Term compute(const Node& node, const Position& at);
  /// Stores `term` in the window of `value` that has this shape and starts `start` elements into it along `axis`.
  void write(ValueId value, const Term& term, int64_t width, const Shape& shape, size_t axis = 0, int64_t start = 0);

  /// Ends the function by returning `term` in `type`, and defines `macro`(index) as a call of it.
  void define_result(std::string_view macro, const Term& term, DataType type, int64_t width);

  Term let(DataType type, int64_t width, std::string_view expression);
  std::string let_index(std::string_view expression);
  /// An expression for `term` in its number type.
  static std::string numbers(const Term& term, int64_t width);
  /// A vector put together from single elements.
  Term by_lanes(const Position& at, const Fetch& fetch);

 private:
  Term through(const Layout& layout, const Position& at, const Fetch& fetch, bool may_vectorize = true);
  Term load(ValueId value, const Position& at);
  Term apply(const Node& node, const Position& at);
  std::vector<int64_t> strides(ValueId value) const;
  bool is_aligned(ValueId value, int64_t width) const;

  Routine& routine_;
  const Scene& scene_;
  bool at_result_;
  std::string body_;
  bool loads_tensors_ = false;
  int variables_ = 0;
  std::map<ValueId, Term> bound_;
  std::map<std::tuple<ValueId, std::string, int64_t>, Term> known_;
  std::map<const Node*, std::string> formulas_;
};

/// A tensor in local memory, through which one phase feeds the next.
struct Tile {
  int64_t offset;
  int64_t pitch;  ///< in elements
  DataType type;

  std::string address(std::string_view index) const;
};

/// Defines `macro`(index) as a vector of `value`, in `type`. It is broadcast to `shape` if there is one.
void define_reader(Routine& routine, const Scene& scene, std::string_view macro, ValueId value, DataType type,
                   int64_t width, const std::optional<Shape>& shape = {});
void define_reader(Routine& routine, std::string_view macro, const Tile& tile, DataType type, int64_t width);

/// Defines the two halves of EMIT. FINISH takes the numbers of the task's node through its epilogue, to the type
/// FINISHED, and FINISH_LOADS tells whether it reads other tensors. PLACE stores those in `tile` if there is one, or
/// else in the block's result.
void define_emit(Routine& routine, const Task& task, int64_t width, const std::optional<Tile>& tile = {});
/// Likewise for floats that have no epilogue.
void define_emit(Routine& routine, const Tile& tile, int64_t width);

// formulas.cpp
/// The statements that return an elementwise node's result, for scalars called a, b and c.
std::string formula(const Scene& scene, const Node& node, Routine& routine);

// movement.cpp
/// What a node that picks or mixes elements gives.
Term move(Accessor& accessor, const Node& node, const Position& at);

}  // namespace tenon::opencl
