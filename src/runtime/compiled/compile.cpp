#include "tenon/runtime/compile.hpp"

#include <algorithm>
#include <unordered_map>

#include "backend/packed_store.hpp"
#include "formats/read_model.hpp"
#include "runtime/compiled/graph_codec.hpp"
#include "runtime/compiled/recording.hpp"
#include "runtime/folding_limit.hpp"
#include "runtime/loading.hpp"
#include "runtime/model_state.hpp"

namespace tenon::compiled {
namespace {

// Large enough that a picture's last layers, or a text's, are packed as they are for most sizes.
constexpr int64_t guessed_size = 224;

std::vector<Shape> guessed_shapes(std::span<const TensorSpec> inputs) {
  std::vector<Shape> shapes;
  for (const TensorSpec& input : inputs) {
    Shape& shape = shapes.emplace_back(input.info.shape);
    if (!shape.empty() && shape.front() == free_dim) shape.front() = 1;
    std::ranges::replace(shape, free_dim, guessed_size);
  }
  return shapes;
}

Source source_in(std::span<const std::byte> content) {
  if (!is_compiled(content)) return {content};
  const Container container(content);
  container.verify_source();
  return container.source();
}

/// Loads a model as `load` does, and keeps what that makes.
class Writer {
 public:
  Writer(const std::filesystem::path& path, const LoadOptions& options, std::shared_ptr<PackedStore> store)
      : path_(path),
        options_(options),
        store_(std::move(store)),
        file_(path),
        source_(source_in(file_.bytes())),
        surroundings_(path, &options.custom_operators,
                      is_compiled(file_.bytes()) ? std::optional(source_.external_data) : std::nullopt),
        recording_{options.options} {}

  void prepare(std::vector<NamedBackend> backends, const std::shared_ptr<MemoryBudget>& budget,
               const std::vector<Shape>& given_shapes) {
    budget->add_stored_bytes(source_.byte_count());
    Graph graph = read_model(source_.model, surroundings_, options_.signature);
    source_.external_data = surroundings_.named();
    for (const Value& value : graph.values) {
      if (value.constant.is_borrowed()) originals_.emplace(value.constant.id(), value.constant.bytes());
    }
    const Model model(
        std::make_shared<ModelState>(std::move(graph), std::move(backends), options_, budget, nullptr, &recording_));
    const std::vector<Shape> shapes = given_shapes.empty() ? guessed_shapes(model.inputs()) : given_shapes;
    try {
      model.describe(shapes);
      report_.input_shapes = shapes;
    } catch (const Error&) {
      if (!given_shapes.empty()) throw;
      recording_.head.reset();
    }
  }

  CompileReport write(const std::filesystem::path& output) {
    refuse_to_replace_source(output);
    ContainerWriter container(source_);
    Cache cache;
    cache.signature = options_.signature;
    const std::optional<EncodedGraph> head = faithful_head();
    if (head) {
      cache.graph = container.add(head->bytes);
      for (const Constant& constant : head->constants) {
        const auto original = originals_.find(constant.id());
        cache.constants.push_back(
            container.add_or_refer(original == originals_.end() ? constant.bytes() : original->second));
      }
    }
    cache.instruction_set = store_->instruction_set;
    for (const auto& [key, packed] : store_->entries()) {
      cache.weights.push_back({key.first, key.second, container.add({packed.start.get(), packed.size})});
      report_.packed_bytes += packed.size;
    }
    for (const auto& [backend, partition, packed] : recording_.programs) {
      cache.programs.push_back(
          {backend, partition, packed.format, packed.instruction_set, container.add(packed.bytes)});
      report_.packed_bytes += packed.bytes.size();
    }
    report_.file_bytes = std::move(container).write(output, encode_cache(cache));
    report_.source_bytes = source_.byte_count();
    report_.has_graph = head.has_value();
    report_.instruction_set = cache.instruction_set;
    return report_;
  }

 private:
  /// Nothing, unless a reader would get the very same graph.
  std::optional<EncodedGraph> faithful_head() const {
    if (!recording_.head || !can_encode(*recording_.head) || !options_.custom_operators.empty()) return std::nullopt;
    EncodedGraph head = encode_graph(*recording_.head);
    EncodedGraph again;
    try {
      again = encode_graph(decode_graph(head.bytes, head.constants, {limited_evaluator(source_.byte_count())}));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_model) throw;
    }
    const bool is_same = again.bytes == head.bytes &&
                         std::ranges::equal(again.constants, head.constants, {}, &Constant::id, &Constant::id);
    return is_same ? std::optional(std::move(head)) : std::nullopt;
  }

  void refuse_to_replace_source(const std::filesystem::path& output) const {
    if (is_compiled(file_.bytes())) return;
    std::error_code ignored;
    bool is_source = equivalent(path_, output, ignored);
    for (const auto& [name, bytes] : source_.external_data)
      is_source = is_source || equivalent(path_.parent_path() / name, output, ignored);
    if (is_source)
      fail(ErrorCode::invalid_argument, "this is the model's own file; give the compiled one another name");
  }

  const std::filesystem::path& path_;
  const LoadOptions& options_;
  std::shared_ptr<PackedStore> store_;
  MappedFile file_;
  Source source_;
  formats::Surroundings surroundings_;
  // By id, where constants lie in the source. A model with free dimensions has copies of them.
  std::unordered_map<uint64_t, std::span<const std::byte>> originals_;
  Recording recording_;
  CompileReport report_;
};

}  // namespace
}  // namespace tenon::compiled

namespace tenon {

CompileReport compile(const std::filesystem::path& source, const std::filesystem::path& output,
                      const LoadOptions& options, const std::vector<Shape>& input_shapes) {
  return watched(options, [&] {
    if (source.empty()) fail(ErrorCode::invalid_argument, "the model's path is empty");
    if (output.empty()) fail(ErrorCode::invalid_argument, "the compiled file's path is empty");
    const auto store = std::make_shared<PackedStore>(true);
    std::vector<NamedBackend> backends = start_backends(options, store);
    const auto budget = std::make_shared<MemoryBudget>(options.memory_limit);
    const std::filesystem::path* at_fault = &source;
    try {
      return within(*budget, [&] {
        compiled::Writer writer(source, options, store);
        writer.prepare(std::move(backends), budget, input_shapes);
        at_fault = &output;
        return writer.write(output);
      });
    } catch (const Error& error) {
      fail_in(at_fault->string(), error);
    }
  });
}

std::span<const std::byte> source_model(std::span<const std::byte> content) {
  return reporting_memory(
      [&] { return compiled::is_compiled(content) ? compiled::Container(content).model() : content; });
}

}  // namespace tenon
