// Operators that read or write at indices, or that compare positions.
#include <algorithm>

#include "formats/common/error_codes.hpp"
#include "formats/onnx/operators/layers.hpp"

namespace tenon::onnx {
namespace {

using enum Need;

Results gather_elements(Call& call) {
  return operand(call, 0).then(op::GatherElements{call.axis(0)}, operand(call, 1));
}

Results gather_nd(Call& call) {
  const int64_t batch_dims = call.integer("batch_dims", 0);
  if (!std::in_range<uint8_t>(batch_dims)) fail(invalid, "batch_dims is {}", batch_dims);
  return operand(call, 0).then(op::GatherNd{static_cast<int>(batch_dims)}, operand(call, 1));
}

/// The mean of each element and its updates. `add` sums them, and `read` picks the elements that the updates meet.
Term scatter_mean(const Operands& in, const Operator& add, const Operator& read) {
  const DataType type = in[0].type();
  if (type == DataType::boolean) fail(invalid, "booleans have no mean");
  const DataType wide = is_float(type) ? DataType::float64 : type == DataType::uint64 ? type : DataType::int64;
  const auto sum = [&](Term a, Term b) { return Term{in.builder, in.builder.add(add, {a.id, in[1].id, b.id})}; };
  const Term x = in[0].as(wide);
  const Term updates = in[2].as(wide);
  const Term counts = sum(x.number(1).broadcast(x.shape()), x.number(1).broadcast(updates.shape()));
  if (is_float(type)) return (sum(x, updates) / counts).as(type);
  // Quotients and remainders are summed apart, since the integers' own sum may overflow.
  const Term divisors = counts.then(read, in[1]);
  const auto sum_of = [&](BinaryFunction function) {
    return sum(x.with(function, counts), updates.with(function, divisors));
  };
  return (sum_of(BinaryFunction::floor_div) + sum_of(BinaryFunction::floor_mod) / counts).as(type);
}

template <class Scatter>
Results scatter(Call& call, Scatter write, const Operator& read) {
  using enum ScatterReduction;
  const auto reduction = call.choice<std::optional<ScatterReduction>>(
      "reduction", {{"none", replace}, {"add", add}, {"mul", mul}, {"min", min}, {"max", max}, {"mean", std::nullopt}});
  write.reduction = reduction.value_or(add);
  if (reduction) return call.builder.add(write, {call.input(0), call.input(1), call.input(2)});
  return compose(call, {shape, shape, shape}, {call.builder.info(call.input(0))},
                 [=](const Operands& in) { return scatter_mean(in, write, read); });
}

Results scatter_elements(Call& call) {
  const int axis = call.axis(0);
  return scatter(call, op::ScatterElements{axis}, op::GatherElements{axis});
}

Results scatter_nd(Call& call) { return scatter(call, op::ScatterNd{}, op::GatherNd{}); }

Results tensor_scatter(Call& call) {
  const int given_axis = call.axis(-2);
  const bool wraps = call.choice<bool>("mode", {{"linear", false}, {"circular", true}});
  return compose(call, {shape, shape, shape}, {call.builder.info(call.input(0))}, [=](const Operands& in) {
    const int rank = in[0].rank();
    const int axis = resolve_axis(given_axis, rank);
    if (axis == 0) fail(invalid, "the axis cannot be the batch's");
    Shape sizes = in[0].shape();
    sizes[axis] = in[1].size(axis);
    in[1].require_shape(sizes);
    Term places = counting(in.builder, sizes[axis], rank - axis - 1);
    if (in.has(2)) {
      Shape per_entry(rank, 1);
      per_entry.front() = sizes.front();
      places = places + in[2].reshaped(per_entry);
    }
    if (wraps) places = places % static_cast<double>(in[0].size(axis));
    return in.builder.add(op::ScatterElements{axis}, {in[0].id, places.broadcast(sizes).id, in[1].id});
  });
}

/// Whether each position along a new axis of `indices` is the index there.
Term is_at(Term indices, int axis, int64_t size) {
  return indices.regrouped(axis, 0, {1}).equals(counting(indices.builder, size, indices.rank() - axis));
}

Results one_hot(Call& call) {
  const int given_axis = call.axis(-1);
  const bool wraps = call.opset >= 11;
  const TensorInfo result = elements_like(call.builder, call.input(2), rank_like(call.builder, call.input(0), 1).shape);
  return compose(call, {shape, value, shape}, {result}, [=](const Operands& in) {
    const int64_t depth = in.integer(1);
    Term indices = in[0].as(DataType::int64);
    if (wraps) indices = where(indices < 0, indices + static_cast<double>(depth), indices);
    in[2].require_shape({2});
    return where(is_at(indices, resolve_axis(given_axis, indices.rank() + 1), depth), in[2].part(0, 1, 2),
                 in[2].part(0, 0, 1));
  });
}

Results hardmax(Call& call) {
  const bool flattens = call.opset < 13;
  const int given_axis = call.axis(flattens ? 1 : -1);
  return compose(call, {shape}, {call.builder.info(call.float_input(0))}, [=](const Operands& in) {
    Term x = in[0];
    if (element_count(x.shape()) == 0) return x;
    int axis = resolve_axis(given_axis, x.rank());
    if (flattens) x.id = flatten_at(in.builder, x.id, std::exchange(axis, 1));
    return is_at(x.reduced(op::Reduce::Function::arg_max, axis), axis, x.size(axis))
        .as(x.type())
        .reshaped(in[0].shape());
  });
}

/// For each element of a matrix of the last two sizes of `x`, how far it lies above the diagonal.
Term above_diagonal(Term x) { return counting(x.builder, x.size(-1)) - counting(x.builder, x.size(-2), 1); }

Results trilu(Call& call) {
  const auto keeps = call.flag("upper", true) ? BinaryFunction::greater_equal : BinaryFunction::less_equal;
  return compose(call, {shape, nothing}, {call.builder.info(call.input(0))}, [=](const Operands& in) {
    const Term height = above_diagonal(in[0]);
    return where(height.with(keeps, in.has(1) ? in[1].reshaped({}) : height.number(0)), in[0], in[0].number(0));
  });
}

Results eye_like(Call& call) {
  const DataType declared = call.has("dtype") ? data_type(call.integer("dtype")) : call.declared_type(0);
  call.declare_results(declared);
  const auto k = static_cast<double>(call.integer("k", 0));
  return compose(call, {shape}, {{working_type(declared), free_shape(2)}}, [=](const Operands& in) {
    in[0].shape_of_rank(2);
    return above_diagonal(in[0]).equals(k).as(working_type(declared));
  });
}

Results reverse_sequence(Call& call) {
  const int64_t time_axis = call.integer("time_axis", 0);
  if ((time_axis != 0 && time_axis != 1) || call.integer("batch_axis", 1) != 1 - time_axis) {
    fail(invalid, "the time and batch axes must be 0 and 1");
  }
  return compose(call, {shape, shape}, {call.builder.info(call.input(0))}, [=](const Operands& in) {
    const Term x = in[0].moved(static_cast<int>(time_axis), 1);
    const Term given = in[1].reshaped({x.size(0), 1, 1});
    // A negative length becomes one that is too long, which the gather reports.
    const Term lengths = where(given < 0, given.number(static_cast<double>(x.size(1) + 1)), given);
    const Term steps = counting(in.builder, x.size(1), 1);
    const Term sources = where(steps < lengths, lengths - steps - 1, steps);
    return x.then(op::GatherNd{1}, sources).moved(1, static_cast<int>(time_axis));
  });
}

Results center_crop_pad(Call& call) {
  const std::vector<int64_t> listed = call.integers("axes");
  return compose(call, {shape, value}, {rank_like(call.builder, call.input(0))}, [=](const Operands& in) {
    Term x = in[0];
    const std::vector<int> axes = listed.empty() ? axes_between(0, x.rank()) : resolve_axes(listed, x.rank());
    const std::vector<int64_t> sizes = in.builder.integers(in[1].id);
    if (sizes.size() != axes.size() || std::ranges::any_of(sizes, [](int64_t size) { return size < 0; })) {
      fail(invalid, "{} are no sizes for {} axes", to_string(sizes), axes.size());
    }
    for (size_t index = 0; index < axes.size(); ++index) {
      const int64_t growth = sizes[index] - x.size(axes[index]);
      x = x.padded(axes[index], growth / 2, growth - growth / 2);
    }
    return x;
  });
}

}  // namespace

Family indexing_operators() {
  return {
      {"CenterCropPad", center_crop_pad},
      {"EyeLike", eye_like},
      {"GatherElements", gather_elements},
      {"GatherND", gather_nd},
      {"Hardmax", hardmax},
      {"OneHot", one_hot},
      {"ReverseSequence", reverse_sequence},
      {"Scatter", scatter_elements},
      {"ScatterElements", scatter_elements},
      {"ScatterND", scatter_nd},
      {"TensorScatter", tensor_scatter},
      {"Trilu", trilu},
  };
}

}  // namespace tenon::onnx
