#pragma once

#include <span>
#include <vector>

#include "tenon/runtime/model.hpp"

namespace tenon::testing {

/// Of each output.
using Bits = std::vector<std::vector<std::byte>>;

inline Bits bits_of_run(Session& session, std::span<const Tensor> inputs, size_t outputs) {
  for (size_t index = 0; index < inputs.size(); ++index) session.bind_input(index, inputs[index]);
  session.run();
  Bits bits;
  for (size_t index = 0; index < outputs; ++index) {
    const TensorView view = session.output(index);
    const auto* start = static_cast<const std::byte*>(view.data);
    bits.emplace_back(start, start + element_count(view.shape) * size_of(view.type));
  }
  return bits;
}

inline Bits bits_of_run(const Model& model, std::span<const Tensor> inputs) {
  Session session = model.session();
  return bits_of_run(session, inputs, model.outputs().size());
}

}  // namespace tenon::testing
