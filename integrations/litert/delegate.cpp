// LiteRT's way in: the two functions of an external delegate, and the callbacks that they hand out.
#include <exception>
#include <memory>
#include <string>

#include "context.hpp"
#include "division.hpp"
#include "kernel.hpp"

namespace tenon::litert {
namespace {

/// No exception may reach LiteRT.
template <class Work>
abi::Status reporting(abi::Context* context, const Work& work) {
  try {
    work();
    return abi::Status::ok;
  } catch (const std::exception& error) {
    context->report_error(context, "Tenon: %s", error.what());
    return abi::Status::error;
  }
}

template <void (Kernel::*Step)(abi::Context&)>
abi::Status call_kernel(abi::Context* context, abi::Node* node) {
  return reporting(context, [&] { (static_cast<Kernel*>(node->kernel)->*Step)(*context); });
}

constexpr abi::Registration partition_registration{
    .free = [](abi::Context*, void* kernel) { delete static_cast<Kernel*>(kernel); },
    .prepare = call_kernel<&Kernel::prepare>,
    .invoke = call_kernel<&Kernel::invoke>,
    .custom_name = "Tenon"};

struct Delegate {
  abi::Delegate handle;
  std::shared_ptr<Settings> settings;
};

/// LiteRT calls it for each subgraph of each interpreter.
abi::Status take_nodes(abi::Context* context, abi::Delegate* handle) {
  return reporting(context, [&] {
    const std::shared_ptr<Settings>& settings = static_cast<Delegate*>(handle->data)->settings;
    const Division division(*context, settings->start_selective_backends());
    replace_nodes(*context, division.taken_nodes(), partition_registration, *handle);
    // A subgraph's partitions take turns. Kernels are made here, since `init` could reach neither this nor the
    // division.
    const Arena arena;
    for (const PlannedNode& planned : planned_nodes(*context)) {
      abi::Node& node = *planned.node;
      if (node.delegate != handle || node.kernel != nullptr) continue;
      node.kernel =
          new Kernel(division.piece_for(*static_cast<const abi::Partition*>(node.parameters)), settings, arena);
    }
  });
}

abi::Delegate* create_delegate(const char* const* keys, const char* const* values, size_t count) {
  std::map<std::string_view, std::string_view> given;
  for (size_t index = 0; index < count; ++index) {
    if (keys == nullptr || values == nullptr || keys[index] == nullptr || values[index] == nullptr) {
      throw Error(ErrorCode::invalid_argument, "option " + std::to_string(index) + " has a null key or value");
    }
    given[keys[index]] = values[index];
  }
  auto settings = std::make_shared<Settings>(given);
  auto* delegate = new Delegate{{nullptr, take_nodes, {}, abi::allows_dynamic_tensors, nullptr}, std::move(settings)};
  delegate->handle.data = delegate;
  return &delegate->handle;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] abi::Delegate* tflite_plugin_create_delegate(
    const char* const* keys, const char* const* values, size_t count, void (*report_error)(const char*)) {
  try {
    return create_delegate(keys, values, count);
  } catch (const std::exception& error) {
    if (report_error != nullptr) report_error(error.what());
    return nullptr;
  }
}

extern "C" [[gnu::visibility("default")]] void tflite_plugin_destroy_delegate(abi::Delegate* handle) {
  if (handle != nullptr) delete static_cast<Delegate*>(handle->data);
}

}  // namespace tenon::litert
