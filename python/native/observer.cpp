#include "observer.hpp"

#include <algorithm>
#include <memory>

#include "arrays.hpp"
#include "errors.hpp"

namespace tenon::python {

void set_observer(LoadOptions& options, nb::callable callback, bool every_node) {
  // Plans copy and drop their observer on threads that do not hold the GIL.
  const std::shared_ptr<nb::callable> shared(new nb::callable(std::move(callback)), [](nb::callable* held) {
    const nb::gil_scoped_acquire acquired;
    delete held;
  });
  options.observer.tensors = every_node ? Observed::nodes : Observed::steps;
  options.observer.on_tensor = [shared](const TensorOrigin& origin, const Tensor& tensor) {
    const nb::gil_scoped_acquire acquired;
    const OutputArray array = new_array(tensor.info());
    std::ranges::copy(tensor.bytes(), array.bytes.begin());
    nb::list nodes;
    for (const std::string& node : origin.step_nodes) nodes.append(to_text(node));
    (*shared)(TensorSpec{origin.name, tensor.info()}, array.owner, to_text(origin.node), to_text(origin.backend),
              to_text(origin.kernel), nodes);
  };
}

}  // namespace tenon::python
