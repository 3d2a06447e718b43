#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/runtime/model.hpp"

namespace tenon::cli {

/// Before an inner tensor's name in an .npz file, to tell it from the outputs.
inline constexpr std::string_view inner_prefix = "inner:";

struct InnerTensor {
  TensorOrigin origin;
  Tensor tensor;
};

/// Keeps what a model's runs show. It must outlast them.
class Recorder {
 public:
  LoadOptions attached_to(LoadOptions options, Observed tensors);

  /// Those since the last call. A name that came several times, as in a loop, ends like " (2 of 5)".
  std::vector<InnerTensor> take();

 private:
  std::vector<InnerTensor> tensors_;
};

}  // namespace tenon::cli
