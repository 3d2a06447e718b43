#include "commands/inner_tensors.hpp"

#include <map>
#include <utility>

#include "messages.hpp"

namespace tenon::cli {

LoadOptions Recorder::attached_to(LoadOptions options, Observed tensors) {
  const auto keep = [this](const TensorOrigin& origin, Tensor tensor) {
    tensors_.push_back({origin, std::move(tensor)});
  };
  options.observer = {keep, tensors};
  return options;
}

std::vector<InnerTensor> Recorder::take() {
  std::map<std::string, size_t> totals;
  std::map<std::string, size_t> counts;
  for (const InnerTensor& inner : tensors_) ++totals[inner.origin.name];
  for (InnerTensor& inner : tensors_) {
    std::string& name = inner.origin.name;
    if (const size_t total = totals[name]; total > 1) name += fmt::format(" ({} of {})", ++counts[name], total);
  }
  return std::exchange(tensors_, {});
}

}  // namespace tenon::cli
