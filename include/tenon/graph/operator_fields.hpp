// Every operator's attributes by name, for code that treats them all alike.
#pragma once

#include <span>
#include <string_view>
#include <type_traits>
#include <variant>

#include "tenon/graph/operators.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// The names of an enumeration's values, in order. The argument only chooses the enumeration.
std::span<const std::string_view> enum_names(UnaryFunction);
std::span<const std::string_view> enum_names(BinaryFunction);
std::span<const std::string_view> enum_names(DataType);
std::span<const std::string_view> enum_names(PaddingRule);
std::span<const std::string_view> enum_names(ScatterReduction);
std::span<const std::string_view> enum_names(Interpolation);
std::span<const std::string_view> enum_names(op::Pool::Function);
std::span<const std::string_view> enum_names(op::Reduce::Function);
std::span<const std::string_view> enum_names(op::Resize::Method);
std::span<const std::string_view> enum_names(op::Resize::Mapping);
std::span<const std::string_view> enum_names(op::Resize::Rounding);
std::span<const std::string_view> enum_names(op::Pad::Mode);
std::span<const std::string_view> enum_names(op::CumulativeScan::Function);
std::span<const std::string_view> enum_names(op::Random::Distribution);
std::span<const std::string_view> enum_names(op::Recurrent::Cell);

/// The names of `Operator`'s alternatives, in order.
std::span<const std::string_view> operator_names();

namespace fields {

template <class Op, class... Ops>
concept Is = (std::is_same_v<std::remove_const_t<Op>, Ops> || ...);

template <class Op>
  requires std::is_empty_v<Op> || Is<Op, op::Loop, op::Deferred>
void list(Op& /*self*/, auto& /*visit*/) {}

void list(Is<op::Unary> auto& self, auto& visit) {
  visit("function", self.function);
  visit("alpha", self.alpha);
  visit("beta", self.beta);
}

void list(Is<op::Binary> auto& self, auto& visit) { visit("function", self.function); }

void list(Is<op::Cast> auto& self, auto& visit) { visit("to", self.to); }

void list(Is<op::Quantize> auto& self, auto& visit) {
  visit("type", self.to.type);
  visit("quantization", self.to.quantization);
}

void list(Is<op::Retype> auto& self, auto& visit) { visit("to", self.to); }

void list(Is<op::Conv, op::ConvTranspose> auto& self, auto& visit) {
  visit("strides", self.window.strides);
  visit("dilations", self.window.dilations);
  visit("pads_before", self.window.pads_before);
  visit("pads_after", self.window.pads_after);
  visit("padding", self.window.padding);
  visit("groups", self.groups);
  if constexpr (requires { self.direct; }) visit("direct", self.direct);
}

void list(Is<op::MatMul> auto& self, auto& visit) { visit("transpose_b", self.transpose_b); }

void list(Is<op::Pool> auto& self, auto& visit) {
  visit("function", self.function);
  visit("kernel", self.kernel);
  visit("strides", self.window.strides);
  visit("dilations", self.window.dilations);
  visit("pads_before", self.window.pads_before);
  visit("pads_after", self.window.pads_after);
  visit("padding", self.window.padding);
  visit("ceil_mode", self.ceil_mode);
  visit("count_padding", self.count_padding);
}

void list(Is<op::Reduce> auto& self, auto& visit) {
  visit("function", self.function);
  visit("axes", self.axes);
  visit("keep_dims", self.keep_dims);
}

void list(Is<op::Resize> auto& self, auto& visit) {
  visit("method", self.method);
  visit("shape", self.shape);
  visit("mapping", self.mapping);
  visit("rounding", self.rounding);
  visit("scales", self.scales);
}

void list(Is<op::Softmax> auto& self, auto& visit) {
  visit("axis", self.axis);
  visit("beta", self.beta);
  visit("log", self.log);
}

void list(Is<op::Reshape> auto& self, auto& visit) { visit("shape", self.shape); }

void list(Is<op::Transpose> auto& self, auto& visit) { visit("permutation", self.permutation); }

void list(Is<op::Slice> auto& self, auto& visit) {
  visit("starts", self.starts);
  visit("steps", self.steps);
  visit("shape", self.shape);
}

void list(Is<op::Broadcast> auto& self, auto& visit) { visit("shape", self.shape); }

void list(Is<op::Concat> auto& self, auto& visit) { visit("axis", self.axis); }

void list(Is<op::Pad> auto& self, auto& visit) {
  visit("before", self.before);
  visit("after", self.after);
  visit("mode", self.mode);
  visit("fill", self.fill);
}

void list(Is<op::Gather> auto& self, auto& visit) { visit("axis", self.axis); }

void list(Is<op::GatherElements> auto& self, auto& visit) { visit("axis", self.axis); }

void list(Is<op::GatherNd> auto& self, auto& visit) { visit("batch_dims", self.batch_dims); }

void list(Is<op::ScatterElements> auto& self, auto& visit) {
  visit("axis", self.axis);
  visit("reduction", self.reduction);
}

void list(Is<op::ScatterNd> auto& self, auto& visit) { visit("reduction", self.reduction); }

void list(Is<op::CumulativeScan> auto& self, auto& visit) {
  visit("function", self.function);
  visit("axis", self.axis);
  visit("exclusive", self.exclusive);
  visit("reverse", self.reverse);
}

void list(Is<op::TopK> auto& self, auto& visit) {
  visit("k", self.k);
  visit("axis", self.axis);
  visit("largest", self.largest);
}

void list(Is<op::Unique> auto& self, auto& visit) { visit("sorted", self.sorted); }

void list(Is<op::NonMaxSuppression> auto& self, auto& visit) {
  visit("limit", self.limit);
  visit("overlap_threshold", self.overlap_threshold);
  visit("score_threshold", self.score_threshold);
  visit("soft_sigma", self.soft_sigma);
}

void list(Is<op::Fourier> auto& self, auto& visit) {
  visit("axis", self.axis);
  visit("inverse", self.inverse);
  visit("one_sided", self.one_sided);
}

void list(Is<op::Resample> auto& self, auto& visit) {
  visit("axis", self.axis);
  visit("size", self.size);
  visit("start", self.start);
  visit("step", self.step);
  visit("interpolation", self.interpolation);
  visit("rounding", self.rounding);
  visit("cubic_a", self.cubic_a);
  visit("stretch", self.stretch);
  visit("exclude_outside", self.exclude_outside);
  visit("extrapolate", self.extrapolate);
  visit("fill", self.fill);
}

void list(Is<op::Sample> auto& self, auto& visit) {
  visit("interpolation", self.interpolation);
  visit("outside", self.outside);
}

void list(Is<op::Random> auto& self, auto& visit) {
  visit("distribution", self.distribution);
  visit("shape", self.shape);
  visit("seed", self.seed);
}

void list(Is<op::Norm> auto& self, auto& visit) {
  visit("axes", self.axes);
  visit("epsilon", self.epsilon);
  visit("centered", self.centered);
}

void list(Is<op::Attention> auto& self, auto& visit) {
  visit("scale", self.scale);
  visit("mask_replaces", self.mask_replaces);
  visit("zeroes_nans", self.zeroes_nans);
}

void list(Is<op::Recurrent> auto& self, auto& visit) {
  visit("cell", self.cell);
  visit("reverse", self.reverse);
  visit("gate_function", self.gate.function);
  visit("gate_alpha", self.gate.alpha);
  visit("gate_beta", self.gate.beta);
  visit("candidate_function", self.candidate.function);
  visit("candidate_alpha", self.candidate.alpha);
  visit("candidate_beta", self.candidate.beta);
  visit("output_function", self.output.function);
  visit("output_alpha", self.output.alpha);
  visit("output_beta", self.output.beta);
  visit("resets_after", self.resets_after);
  visit("has_lengths", self.has_lengths);
  visit("has_peepholes", self.has_peepholes);
  visit("normalizes", self.normalizes);
  visit("projects", self.projects);
  visit("gate_clip", self.gate_clip);
  visit("cell_clip", self.cell_clip);
  visit("projection_clip", self.projection_clip);
}

void list(Is<op::FixedPointLstm> auto& self, auto& visit) { visit("cell_clip", self.cell_clip); }

void list(Is<op::Custom> auto& self, auto& visit) {
  visit("name", self.name);
  visit("attributes", self.attributes);
}

}  // namespace fields

/// Calls `visit(const char* name, field)` with a reference to each attribute, which is const if `self` is. `self` is an
/// `Operator`, or one of its alternatives.
///
/// A field is a bool, int, int64_t, float, double or enumeration; a vector of int, int64_t or float; or a
/// `Quantization`. `Custom` also has a string and `CustomAttributes`; its results are the types of its node's outputs.
/// Backends never see `Loop` or `Deferred`, which have no fields here.
template <class Op, class Visit>
void for_each_field(Op& self, Visit&& visit) {
  if constexpr (fields::Is<Op, Operator>) {
    std::visit([&](auto& specific) { fields::list(specific, visit); }, self);
  } else {
    fields::list(self, visit);
  }
}

}  // namespace tenon
