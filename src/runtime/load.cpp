#include "core/fail.hpp"
#include "core/mapped_file.hpp"
#include "core/watch.hpp"
#include "formats/read_model.hpp"
#include "runtime/model_state.hpp"
#include "tenon/runtime/model.hpp"

namespace tenon {
namespace {

Model load_content(std::span<const std::byte> content, const std::filesystem::path& path,
                   std::vector<NamedBackend> backends, const LoadOptions& options) {
  const auto budget = std::make_shared<MemoryBudget>(options.memory_limit);
  budget->add_stored_bytes(content.size());
  return within(*budget, [&] {
    // The formats align their fields from the start of the file.
    const bool aligned = reinterpret_cast<uintptr_t>(content.data()) % 8 == 0;
    const Constant file = aligned ? Constant::borrow(content) : Constant::borrow(content).owned();
    formats::Surroundings surroundings(path, &options.custom_operators);
    Graph graph = read_model(file.bytes(), surroundings, options.signature);
    return Model(std::make_shared<ModelState>(std::move(graph), std::move(backends), options, budget));
  });
}

/// The frame of each public way to load.
template <class Load>
Model watched(const LoadOptions& options, const Load& work) {
  return reporting_memory([&] {
    std::atomic<bool> never_cancelled = false;
    Watch watch(never_cancelled, options.timeout, options.should_stop);
    return watch.over("load", work);
  });
}

}  // namespace

Model load(const std::filesystem::path& file, const LoadOptions& options) {
  return watched(options, [&] {
    if (file.empty()) fail(ErrorCode::invalid_argument, "the model's path is empty");
    std::vector<NamedBackend> backends = start_backends(options);
    try {
      return load_content(MappedFile(file).bytes(), file, std::move(backends), options);
    } catch (const Error& error) {
      fail_in(file.string(), error);
    }
  });
}

Model load(std::span<const std::byte> content, const LoadOptions& options) {
  return watched(options, [&] { return load_content(content, {}, start_backends(options), options); });
}

Model load(Graph graph, const LoadOptions& options) {
  return watched(options, [&] {
    std::vector<NamedBackend> backends = start_backends(options);
    const auto budget = std::make_shared<MemoryBudget>(options.memory_limit);
    for (const Value& value : graph.values) budget->add_stored_bytes(value.constant.bytes().size());
    return within(*budget, [&] {
      return Model(std::make_shared<ModelState>(std::move(graph), std::move(backends), options, budget));
    });
  });
}

}  // namespace tenon
