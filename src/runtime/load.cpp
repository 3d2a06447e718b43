#include "core/fail.hpp"
#include "core/mapped_file.hpp"
#include "formats/read_model.hpp"
#include "runtime/compiled/reader.hpp"
#include "runtime/loading.hpp"
#include "runtime/model_state.hpp"
#include "tenon/runtime/model.hpp"

namespace tenon {
namespace {

/// Makes one model, for backends that it starts before anything is read.
class Loader {
 public:
  explicit Loader(const LoadOptions& options) : options_(options), backends_(start_backends(options, store_)) {}

  Model from_file(const std::filesystem::path& path) {
    OpenFile file(path);
    if (file.size() <= MappedFile::largest_copied || !file.starts_with(compiled::magic))
      return from_content(MappedFile(file).bytes(), path);
    return within(*budget_, [&] {
      const auto shared = std::make_shared<const SharedFile>(std::move(file), budget_);
      return from_compiled({shared->bytes(), shared, shared.get()});
    });
  }

  Model from_content(std::span<const std::byte> content, const std::filesystem::path& path = {}) {
    return within(*budget_, [&] {
      const Constant given = Constant::borrow(content);
      if (compiled::is_compiled(content)) {
        const auto copy = std::make_shared<const Constant>(given.owned());
        return from_compiled({copy->bytes(), copy});
      }
      budget_->add_stored_bytes(content.size());
      // The formats align their fields from the start of the file.
      const Constant file = reinterpret_cast<uintptr_t>(content.data()) % 8 == 0 ? given : given.owned();
      formats::Surroundings surroundings(path, &options_.custom_operators);
      return model_of(read_model(file.bytes(), surroundings, options_.signature));
    });
  }

  Model from_graph(Graph graph) {
    for (const Value& value : graph.values) budget_->add_stored_bytes(value.constant.bytes().size());
    return within(*budget_, [&] { return model_of(std::move(graph)); });
  }

 private:
  Model from_compiled(compiled::Reader::Storage storage) {
    const auto file = std::make_shared<compiled::Reader>(std::move(storage), options_, store_);
    return model_of(file->head() ? *file->head() : file->read_source(options_.custom_operators), file);
  }

  Model model_of(Graph graph, std::shared_ptr<compiled::Reader> file = nullptr) {
    return Model(
        std::make_shared<ModelState>(std::move(graph), std::move(backends_), options_, budget_, std::move(file)));
  }

  const LoadOptions& options_;
  std::shared_ptr<MemoryBudget> budget_ = std::make_shared<MemoryBudget>(options_.memory_limit);
  std::shared_ptr<PackedStore> store_ = std::make_shared<PackedStore>();
  std::vector<NamedBackend> backends_;
};

}  // namespace

Model load(const std::filesystem::path& file, const LoadOptions& options) {
  return watched(options, [&] {
    if (file.empty()) fail(ErrorCode::invalid_argument, "the model's path is empty");
    Loader loader(options);
    try {
      return loader.from_file(file);
    } catch (const Error& error) {
      fail_in(file.string(), error);
    }
  });
}

Model load(std::span<const std::byte> content, const LoadOptions& options) {
  return watched(options, [&] { return Loader(options).from_content(content); });
}

Model load(Graph graph, const LoadOptions& options) {
  return watched(options, [&] { return Loader(options).from_graph(std::move(graph)); });
}

}  // namespace tenon
