// Einsum, as a matrix product for each operand after the first.
#include <algorithm>
#include <map>
#include <string>

#include "formats/common/error_codes.hpp"
#include "formats/onnx/operators/table.hpp"

namespace tenon::onnx {
namespace {

constexpr size_t most_operands = 64;

/// A letter for each axis. Those of an ellipsis are numbered from 1 at its end, which is below every letter.
using Labels = std::string;
using Sizes = std::map<char, int64_t>;

struct Factor {
  Term values;
  Labels labels;
};

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels among(Labels labels, const Labels& others, bool wanted = true) {
  std::erase_if(labels, [&](char label) { return has(others, label) != wanted; });
  return labels;
}

Labels read_labels(std::string_view text, int rank) {
  const size_t dots = text.find("...");
  Labels labels(text);
  if (dots != Labels::npos) labels.erase(dots, 3);
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  const int64_t hidden = rank - std::ssize(labels);
  if (!std::ranges::all_of(labels, is_letter) || hidden < 0 || hidden >= 'A' || (hidden > 0 && dots == Labels::npos)) {
    fail(invalid, "the term {:?} does not fit {} dimensions", text, rank);
  }
  for (int64_t label = 1; label <= hidden; ++label) labels.insert(dots, 1, static_cast<char>(label));
  return labels;
}

Shape sizes_of(const Labels& labels, const Sizes& sizes) {
  Shape shape;
  for (const char label : labels) shape.push_back(sizes.at(label));
  return shape;
}

Term in_order(const Factor& factor, const Labels& order) {
  std::vector<int> permutation;
  for (const char label : order) permutation.push_back(static_cast<int>(factor.labels.find(label)));
  return order == factor.labels ? factor.values : factor.values.transposed(std::move(permutation));
}

/// Drops the axes that only broadcast, and takes the diagonal of those with one label.
Factor simplified(Factor factor, const Sizes& sizes) {
  auto& [x, labels] = factor;
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    const int64_t size = x.size(axis);
    const auto first = static_cast<int>(labels.find(labels[axis]));
    if (size != x.size(first)) fail(invalid, "axes with one label differ in {}", to_string(x.shape()));
    if (first != axis) {
      x = x.moved(axis, first).regrouped(first, 2, {times(size, size)}).part(first, 0, size * size, size + 1);
    } else if (size != sizes.at(labels[axis])) {
      x = x.regrouped(axis, 1, {});
    } else {
      continue;
    }
    labels.erase(axis, 1);
  }
  return factor;
}

Factor summed_but_for(const Factor& factor, const Labels& kept) {
  op::Reduce sum{op::Reduce::Function::sum, {}};
  for (const char label : among(factor.labels, kept, false))
    sum.axes.push_back(static_cast<int>(factor.labels.find(label)));
  return {sum.axes.empty() ? factor.values : factor.values.then(sum), among(factor.labels, kept)};
}

Factor product_of(const Factor& left, const Factor& right, const Labels& kept, const Sizes& sizes) {
  // Backends pack a product's second operand, and do so once if it is constant.
  const auto is_constant = [](const Factor& factor) { return factor.values.builder.is_constant(factor.values.id); };
  if (is_constant(left) && !is_constant(right)) return product_of(right, left, kept, sizes);
  const Factor a = summed_but_for(left, kept + right.labels);
  const Factor b = summed_but_for(right, kept + left.labels);
  const Labels shared = among(b.labels, a.labels);
  const Labels batch = among(shared, kept);
  const Labels inner = among(shared, kept, false);
  const Labels rows = among(a.labels, shared, false);
  const Labels columns = among(b.labels, shared, false);
  const auto as_matrices = [&](const Factor& factor, const Labels& down, const Labels& across) {
    Shape shape = sizes_of(batch, sizes);
    shape.insert(shape.end(), {element_count(sizes_of(down, sizes)), element_count(sizes_of(across, sizes))});
    return in_order(factor, batch + down + across).reshaped(shape);
  };
  // Weights are read as they lie if that is possible, which spares a transposed copy.
  const bool by_rows = b.labels == batch + columns + inner;
  const Term weights = by_rows ? as_matrices(b, columns, inner) : as_matrices(b, inner, columns);
  const Labels labels = batch + rows + columns;
  return {as_matrices(a, rows, inner).then(op::MatMul{by_rows}, weights).reshaped(sizes_of(labels, sizes)), labels};
}

/// The result's labels: those after the arrow, or else the ellipsis and then the letters that appear once.
Labels result_labels(const std::optional<std::string>& stated, const Labels& all, const Sizes& sizes) {
  Labels implied;
  int hidden = 0;
  for (const auto& [label, size] : sizes) {
    if (label < 'A') implied.insert(0, 1, static_cast<char>(++hidden));
    if (label >= 'A' && std::ranges::count(all, label) == 1) implied += label;
  }
  if (!stated) return implied;
  const bool has_dots = stated->find("...") != Labels::npos;
  Labels labels = read_labels(*stated, static_cast<int>(stated->size()) + (has_dots ? hidden - 3 : 0));
  for (const char label : labels) {
    if (!has(all, label) || std::ranges::count(labels, label) > 1) fail(invalid, "the result cannot be {:?}", *stated);
  }
  return labels;
}

Term lower_einsum(const Operands& in, const std::vector<std::string>& terms, const std::optional<std::string>& stated) {
  std::vector<Factor> factors;
  Sizes sizes;
  Labels all;
  for (const std::string& term : terms) {
    const Term x = in[factors.size()];
    const Labels& labels = factors.emplace_back(Factor{x, read_labels(term, x.rank())}).labels;
    for (int axis = 0; axis < x.rank(); ++axis) {
      int64_t& size = sizes.emplace(labels[axis], 1).first->second;
      if (size == 1) size = x.size(axis);
      if (x.size(axis) != size && x.size(axis) != 1)
        fail(invalid, "the sizes {} and {} have one label", size, x.size(axis));
    }
    all += labels;
  }
  const Labels result = result_labels(stated, all, sizes);
  Factor total = simplified(factors.front(), sizes);
  for (size_t index = 1; index < factors.size(); ++index) {
    Labels kept = result;
    for (const Factor& later : std::span(factors).subspan(index + 1)) kept += later.labels;
    total = product_of(total, simplified(factors[index], sizes), kept, sizes);
  }
  return in_order(summed_but_for(total, result), result);
}

Results einsum(Call& call) {
  std::string equation(call.text("equation"));
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::optional<std::string> stated =
      arrow == std::string::npos ? std::nullopt : std::optional(equation.substr(arrow + 2));
  std::vector<std::string> terms(1);
  for (const char letter : equation.substr(0, arrow))
    letter == ',' ? void(terms.emplace_back()) : terms.back().push_back(letter);
  if (terms.size() != call.input_count()) fail(invalid, "the equation does not fit {} inputs", call.input_count());
  if (terms.size() > most_operands) call.refuse(fmt::format("more than {} inputs are not supported", most_operands));
  return compose(call, std::vector(terms.size(), Need::shape), {elements_like(call.builder, call.input(0))},
                 [=](const Operands& in) { return lower_einsum(in, terms, stated); });
}

}  // namespace

Family einsum_operators() { return {{"Einsum", einsum}}; }

}  // namespace tenon::onnx
