#include "inputs/tensor_input.hpp"

#include <algorithm>

#include "files/text_tensor.hpp"
#include "messages.hpp"
#include "tensor_values.hpp"

namespace tenon::cli {
namespace {

/// The shape that holds this many values, for an input that has one free dimension at most.
Shape shape_for_count(Shape shape, const TensorSpec& spec, int64_t count) {
  if (const auto open = std::ranges::find(shape, free_dim); open != shape.end()) {
    *open = 1;
    *open = std::max<int64_t>(count / std::max<int64_t>(element_count(shape), 1), 1);
  }
  if (element_count(shape) == count) return shape;
  fail(
      "the text has {} values, which do not fill input \"{}\" ({}); write one number for each element, with a decimal "
      "point, no sign for thousands, and no column of row numbers",
      count, spec.name, to_string(spec.info));
}

/// `found` is flat, or rows and columns.
Shape shape_for_text(const Shape& found, const TensorSpec& spec) {
  const Shape& declared = spec.info.shape;
  if (!is_ranked(declared)) fail("input \"{0}\" has no fixed rank; give --shape \"{0}=D,D\"", spec.name);
  if (declared == Shape{free_dim, free_dim} && found.size() == 2) return found;
  Shape shape = std::ranges::count(declared, free_dim) > 1 ? with_batch_of_one(declared) : declared;
  if (std::ranges::count(shape, free_dim) > 1) {
    fail("input \"{0}\" is {1}, so text leaves its shape open; give --shape \"{0}=D,D\"", spec.name,
         to_string(spec.info));
  }
  shape = shape_for_count(shape, spec, element_count(found));
  if (found.size() != 2) return shape;

  Shape sizes = shape;
  std::erase(sizes, 1);
  const bool is_transposed = found[0] != found[1] && sizes == Shape{found[1], found[0]};
  // Where any count would do, rows that are no slices of the input are the only sign of a misreading.
  const bool has_slices = std::ranges::count(dense_strides(shape), found[1]) != 0;
  if (is_transposed || (!is_fixed(declared) && !has_slices)) {
    fail(
        "the text has {} rows of {} values, but input \"{}\" is {}; write its last axis along the rows, with decimal "
        "points",
        found[0], found[1], spec.name, to_string(spec.info));
  }
  return shape;
}

}  // namespace

Shape with_batch_of_one(Shape shape) {
  if (!shape.empty() && shape[0] == free_dim) shape[0] = 1;
  return shape;
}

Tensor array_input(const Tensor& array, const TensorSpec& spec, bool quantizes) {
  const TensorInfo& given = array.info();
  const bool is_real = spec.info.quantization && is_float(given.type);
  if (!has_shape(spec.info, given.shape) || (given.type != spec.info.type && !(is_real && quantizes))) {
    fail("input \"{}\" must be {}, not {}{}", spec.name, to_string(spec.info), to_string(given),
         is_real && !quantizes ? "; to quantize real numbers, give --quantize" : "");
  }
  return is_real
             ? from_real_values({spec.info.type, given.shape, spec.info.quantization}, stored_values(array), spec.name)
             : array;
}

Tensor text_input(std::string_view text, const TensorSpec& spec, bool quantizes) {
  const bool is_real = quantizes && spec.info.quantization;
  const DataType type = is_real ? DataType::float32 : spec.info.type;
  const bool is_count_known = is_fixed(spec.info.shape);
  const auto parse = [&] {
    try {
      return parse_text_tensor(text, type, is_count_known);
    } catch (const Error& error) {
      if (!spec.info.quantization || is_real) throw;
      fail("{}; input \"{}\" takes stored integers, or real numbers with --quantize", error.what(), spec.name);
    }
  };
  const auto [values, heading_line] = parse();
  if (heading_line != 0) {
    note(
        fmt::format("the text for input \"{}\" has a heading down to line {}, which is skipped; columns go by position",
                    spec.name, heading_line));
  }
  const Shape shape = shape_for_text(values.info().shape, spec);
  return array_input(Tensor({type, shape}, values.bytes()), spec, quantizes);
}

}  // namespace tenon::cli
