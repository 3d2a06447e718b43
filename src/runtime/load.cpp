#include "core/fail.hpp"
#include "core/mapped_file.hpp"
#include "formats/read_model.hpp"
#include "runtime/compiled/reader.hpp"
#include "runtime/loading.hpp"
#include "runtime/model_state.hpp"
#include "tenon/runtime/external_data.hpp"
#include "tenon/runtime/model.hpp"

namespace tenon {
namespace {

/// Makes one model, for backends that it starts before anything is read.
class Loader {
 public:
  explicit Loader(const LoadOptions& options) : options_(options), backends_(start_backends(options, store_)) {}

  Model from_file(const std::filesystem::path& path) {
    OpenFile file(path);
    if (!compiled::is_worth_sharing(file)) return from_content(MappedFile(file).bytes(), path);
    return within(*budget_, [&] {
      const auto shared = std::make_shared<const SharedFile>(std::move(file), budget_);
      return from_compiled({shared->bytes(), shared, shared.get()});
    });
  }

  Model from_content(std::span<const std::byte> content, const std::filesystem::path& path,
                     const ExternalData& given_data = {}) {
    return within(*budget_, [&] {
      const Constant given = Constant::borrow(content);
      if (compiled::is_compiled(content)) {
        const auto copy = std::make_shared<const Constant>(given.owned());
        return from_compiled({copy->bytes(), copy});
      }
      budget_->add_stored_bytes(content.size());
      // The formats align their fields from the start of the file.
      const Constant file = reinterpret_cast<uintptr_t>(content.data()) % 8 == 0 ? given : given.owned();
      for (const auto& [location, bytes] : given_data) budget_->add_stored_bytes(bytes.size());
      formats::Surroundings surroundings(path, &options_.custom_operators,
                                         given_data.empty() ? std::nullopt : std::optional(given_data));
      Graph graph = read_model(file.bytes(), surroundings, options_.signature);
      for (const auto& [location, bytes] : surroundings.named()) locations_.push_back(location);
      return model_of(std::move(graph));
    });
  }

  Model from_graph(Graph graph) {
    for (const Value& value : graph.values) budget_->add_stored_bytes(value.constant.bytes().size());
    return within(*budget_, [&] { return model_of(std::move(graph)); });
  }

  /// Of the external data that the model read.
  const std::vector<std::string>& locations() const { return locations_; }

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
  std::vector<std::string> locations_;
};

}  // namespace

Model load(const std::filesystem::path& file, const LoadOptions& options) {
  std::vector<std::string> locations;
  return load(file, options, locations);
}

Model load(const std::filesystem::path& file, const LoadOptions& options, std::vector<std::string>& locations) {
  return watched(options, [&] {
    if (file.empty()) fail(ErrorCode::invalid_argument, "the model's path is empty");
    Loader loader(options);
    try {
      Model model = loader.from_file(file);
      locations = loader.locations();
      return model;
    } catch (const Error& error) {
      fail_in(file.string(), error);
    }
  });
}

Model load(std::span<const std::byte> content, const LoadOptions& options) { return load(content, options, {}); }

Model load(std::span<const std::byte> content, const LoadOptions& options, const ExternalData& external_data) {
  return watched(options, [&] { return Loader(options).from_content(content, {}, external_data); });
}

Model load(Graph graph, const LoadOptions& options) {
  return watched(options, [&] { return Loader(options).from_graph(std::move(graph)); });
}

}  // namespace tenon
