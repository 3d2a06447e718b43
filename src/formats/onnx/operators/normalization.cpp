#include "formats/common/error_codes.hpp"
#include "formats/onnx/operators/layers.hpp"

namespace tenon::onnx {
namespace {

constexpr int64_t float32_code = 1;

float read_epsilon(Call& call) { return call.real("epsilon", 1e-5F); }

/// An input in the type of the first one, from which a scale's or a bias's may differ.
Term parameter(Call& call, size_t index) {
  return Term{call.builder, call.input(index)}.as(call.builder.info(call.float_input(0)).type);
}

Term mean_of(Term x, const std::vector<int>& axes) {
  return x.then(op::Reduce{op::Reduce::Function::mean, axes, true});
}

struct Standardized {
  Term values;
  Term mean;
  Term inverse_deviation;
};

Standardized standardize(Term x, const std::vector<int>& axes, float epsilon) {
  const Term mean = mean_of(x, axes);
  const Term centred = x - mean;
  const Term inverse_deviation = (mean_of(centred * centred, axes) + epsilon).then(UnaryFunction::rsqrt);
  return {centred * inverse_deviation, mean, inverse_deviation};
}

/// Applies `formula` to x with its channels last, then multiplies and adds, channel by channel.
ValueId per_channel(Term x, Term scale, Term shift, const std::function<Term(Term, int rank)>& formula) {
  Builder& builder = x.builder;
  const auto lower = [=](Builder& b, Inputs in) {
    const int rank = b.info(in[0]).rank();
    const Term y = formula({b, to_channels_last(b, in[0], rank)}, rank);
    return to_channels_first(b, (y * Term{b, in[1]} + Term{b, in[2]}).id, rank);
  };
  return defer(builder, {{x.id, Need::rank}, {scale.id, Need::nothing}, {shift.id, Need::nothing}}, builder.info(x.id),
               lower);
}

Results batch_normalization(Call& call) {
  call.disregard({"momentum"});
  call.require("training_mode", 0);
  const bool spatial = call.opset >= 9 || call.flag("spatial", true);
  const Term scale = parameter(call, 1) / (parameter(call, 4) + read_epsilon(call)).then(UnaryFunction::sqrt);
  const Term shift = parameter(call, 2) - parameter(call, 3) * scale;
  const Term x = parameter(call, 0);
  if (!spatial) return x * scale + shift;
  return per_channel(x, scale, shift, [](Term same, int) { return same; });
}

Results instance_normalization(Call& call) {
  const float epsilon = read_epsilon(call);
  return per_channel(parameter(call, 0), parameter(call, 1), parameter(call, 2),
                     [=](Term x, int rank) { return standardize(x, axes_between(1, rank - 1), epsilon).values; });
}

Results group_normalization(Call& call) {
  call.require("stash_type", float32_code);
  const float epsilon = read_epsilon(call);
  const int64_t groups = call.integer("num_groups");
  const bool scales_groups = call.opset < 21;  // rather than channels
  const auto lower = [=](Builder& b, Inputs in) {
    const Shape shape = b.info(in[0]).shape;
    if (shape.size() < 2 || groups < 1 || shape[1] % groups != 0) {
      fail(invalid, "the channels of {} do not make {} groups", to_string(shape), groups);
    }
    const Shape grouped{shape[0], groups, shape[1] / groups, element_count(std::span(shape).subspan(2))};
    const op::Reshape lined_up{{groups, scales_groups ? 1 : grouped[2], 1}};
    const Term y = standardize(Term{b, in[0]}.then(op::Reshape{grouped}), {2, 3}, epsilon).values;
    return (y * Term{b, in[1]}.then(lined_up) + Term{b, in[2]}.then(lined_up)).then(op::Reshape{shape}).id;
  };
  const ValueId x = call.float_input(0);
  return defer(call.builder, {{x, Need::shape}, {call.input(1), Need::nothing}, {call.input(2), Need::nothing}},
               call.builder.info(x), lower);
}

std::vector<int> axes_from(Term x, int axis) {
  const int rank = x.builder.info(x.id).rank();
  return axes_between(resolve_axis(axis, rank), rank);
}

/// Applies `formula`, which keeps the shape, to the first input once its rank is known.
Term once_ranked(Call& call, const std::function<Term(Term)>& formula) {
  const ValueId x = call.float_input(0);
  return {call.builder, defer(call.builder, {{x, Need::rank}}, call.builder.info(x),
                              [=](Builder& b, Inputs in) { return formula({b, in[0]}).id; })};
}

Results layer_normalization(Call& call) {
  Builder& builder = call.builder;
  call.require("stash_type", float32_code);
  call.declare_results(DataType::float32, 1);
  const float epsilon = read_epsilon(call);
  const int axis = call.axis(-1);
  const ValueId x = call.float_input(0);
  const TensorInfo statistic{DataType::float32, rank_like(builder, x).shape};
  const bool gives_statistics = call.has_output(1) || call.has_output(2);
  std::vector<TensorInfo> results(gives_statistics ? 3 : 1, statistic);
  results.front() = builder.info(x);
  return compose(call, {Need::rank, Need::nothing, Need::nothing}, results, [=](const Operands& in) {
    const std::vector<int> axes = axes_from(in[0], axis);
    std::vector<ValueId> operands{in[0].id, in[1].as(in[0].type()).id};
    if (in.has(2)) operands.push_back(in[2].as(in[0].type()).id);
    const Term y{in.builder, in.builder.add(op::Norm{axes, epsilon}, std::move(operands))};
    if (!gives_statistics) return Results{y};
    const auto [values, mean, inverse_deviation] = standardize(in[0], axes, epsilon);
    return Results{y, mean.as(DataType::float32), inverse_deviation.as(DataType::float32)};
  });
}

Results rms_normalization(Call& call) {
  call.require("stash_type", float32_code);
  call.declare_results(call.declared_type(1));
  const float epsilon = read_epsilon(call);
  const int axis = call.axis(-1);
  const TensorInfo result = elements_like(call.builder, call.float_input(1), operand(call, 0).shape());
  return compose(call, {Need::rank, Need::nothing}, {result}, [=](const Operands& in) {
    return in[0].then(op::Norm{axes_from(in[0], axis), epsilon, false}, in[1].as(in[0].type())).as(in[1].type());
  });
}

Results mean_variance_normalization(Call& call) {
  const float epsilon = call.real("epsilon", 1e-9F);
  const std::vector<int64_t> listed = call.has("axes") ? call.integers("axes") : std::vector<int64_t>{0, 2, 3};
  return once_ranked(call, [=](Term x) {
    const int rank = x.builder.info(x.id).rank();
    const std::vector<int> axes = listed.empty() ? axes_between(0, rank) : resolve_axes(listed, rank);
    const Term centred = x - mean_of(x, axes);
    return centred / (mean_of(centred * centred, axes).then(UnaryFunction::sqrt) + epsilon);
  });
}

Results lp_normalization(Call& call) {
  const op::Reduce sum{op::Reduce::Function::sum, {call.axis(-1)}, true};
  const int64_t p = call.integer("p", 2);
  if (p != 1 && p != 2) fail(invalid, "p is {}, but must be 1 or 2", p);
  return once_ranked(call, [=](Term x) {
    const Term norm = p == 1 ? x.then(UnaryFunction::abs).then(sum) : (x * x).then(sum).then(UnaryFunction::sqrt);
    return where(norm.equals(0), x.number(0), x / norm);
  });
}

Results lrn(Call& call) {
  const int64_t size = call.integer("size");
  if (size < 1) fail(invalid, "the size is {}", size);
  const formats::ResponseNorm norm{(size - 1) / 2, size / 2, call.real("bias", 1),
                                   call.real("alpha", 1e-4F) / static_cast<double>(size), call.real("beta", 0.75F)};
  return once_ranked(call, [=](Term x) {
    Builder& builder = x.builder;
    const int rank = builder.info(x.id).rank();
    const ValueId pixels = to_channels_last(builder, x.id, rank);
    const ValueId y = defer(builder, {{pixels, Need::shape}}, builder.info(pixels),
                            [=](Builder& b, Inputs in) { return formats::local_response_norm(b, in[0], norm); });
    return Term{builder, to_channels_first(builder, y, rank)};
  });
}

}  // namespace

Family normalization_operators() {
  return {
      {"BatchNormalization", batch_normalization},
      {"GroupNormalization", group_normalization},
      {"InstanceNormalization", instance_normalization},
      {"LRN", lrn},
      {"LayerNormalization", layer_normalization},
      {"LpNormalization", lp_normalization},
      {"MeanVarianceNormalization", mean_variance_normalization},
      {"RMSNormalization", rms_normalization},
  };
}

}  // namespace tenon::onnx
