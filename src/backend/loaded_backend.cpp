#include "backend/loaded_backend.hpp"

#include <mutex>

#include "backend/abi.hpp"
#include "backend/abi_graph.hpp"
#include "backend/loaded_factory.hpp"
#include "backend/step_lifetimes.hpp"
#include "core/fail.hpp"

namespace tenon::abi {
namespace {

/// What a backend lends to its programs and executors, which it outlives.
struct Plugin : TenonAbiPlugin {
  std::string id;
};

std::string text_of(const char* text) { return text ? text : ""; }

TensorHandle bytes_in(const MemoryGroup& memory, size_t count) {
  return {memory.factory(), {DataType::uint8, {static_cast<int64_t>(count)}}};
}

class LoadedExecutor final : public Executor {
 public:
  LoadedExecutor(const Plugin& plugin, void* program, const TensorHandle& scratch)
      : plugin_(plugin), self_(program), scratch_offset_(scratch.pool_offset()), scratch_bytes_(scratch.byte_count()) {
    if (!plugin.instantiate) return;
    auto made = blank<TenonAbiExecutor>();
    require(plugin.instantiate(program, &made));
    self_ = made.self;
    owner_ = take(made.owner);
  }

  void run(const Frame& frame) override { require(plugin_.run(self_, describe(frame))); }

  std::vector<double> profile(const Frame& frame) override {
    if (!plugin_.profile) return Executor::profile(frame);
    const double* seconds = nullptr;
    size_t count = 0;
    require(plugin_.profile(self_, describe(frame), &seconds, &count));
    return {seconds, seconds + count};
  }

 private:
  const TenonAbiFrame* describe(const Frame& frame) {
    memories_.clear();
    for (const TensorHandle& handle : frame.inputs) memories_.push_back(to_abi(handle.native()));
    for (const TensorHandle& handle : frame.outputs) memories_.push_back(to_abi(handle.native()));
    const Memory pool = frame.pool.native();
    frame_ = {sizeof(TenonAbiFrame), memories_.data(), memories_.data() + frame.inputs.size(),
              to_abi(pool.slice(scratch_offset_, scratch_bytes_)), to_abi(pool)};
    return &frame_;
  }

  void require(const TenonStatus& status) const try { check(status); } catch (const Error& error) {
    fail_in(fmt::format("the backend \"{}\" cannot run the model", plugin_.id), error);
  }

  const Plugin& plugin_;
  void* self_;
  std::shared_ptr<void> owner_;
  size_t scratch_offset_;
  size_t scratch_bytes_;
  std::vector<TenonAbiMemory> memories_;
  TenonAbiFrame frame_{};
};

class LoadedProgram final : public Program {
 public:
  LoadedProgram(const Plugin& plugin, const TenonAbiProgram& made, MemoryGroup& memory)
      : plugin_(plugin), self_(made.self), owner_(take(made.owner)), scratch_(bytes_in(memory, made.scratch_bytes)) {
    if (made.buffer_count != 0 && !plugin.place) fail(ErrorCode::backend, "it declares buffers, but has no `place`");
    std::vector<StepLifetime> lifetimes;
    buffers_.reserve(made.buffer_count);
    for (const auto& [first, last, byte_count] : std::span(made.buffers, made.buffer_count)) {
      if (last < first) fail(ErrorCode::backend, "it declares a buffer from step {} to step {}", first, last);
      lifetimes.push_back({&buffers_.emplace_back(bytes_in(memory, byte_count)), first, last});
    }
    scratch_.manage(memory);
    manage_all(lifetimes, memory);
    scratch_.allocate();
  }

  std::unique_ptr<Executor> instantiate() const override {
    place();
    return std::make_unique<LoadedExecutor>(plugin_, self_, scratch_);
  }

  std::vector<StepDescription> steps() const override {
    struct Listing {
      std::vector<StepDescription> steps;
      TenonStatus status;
    } listing{};
    const auto add = [](void* context, const TenonAbiStep* given) {
      Listing& list = *static_cast<Listing*>(context);
      const TenonAbiStep step = whole_table(*given);
      if (list.status.code != TENON_OK) return;
      list.status = guard([&] {
        list.steps.push_back({text_of(step.kernel), {step.nodes, step.nodes + step.node_count}, step.is_fallback != 0});
      });
    };
    if (plugin_.steps) check(plugin_.steps(self_, add, &listing));
    check(listing.status);
    return std::move(listing.steps);
  }

  std::optional<PackedConstants> save() const override {
    auto blob = blank<TenonAbiBlob>();
    if (!plugin_.save || !agreed(plugin_.save(self_, &blob))) return std::nullopt;
    const std::shared_ptr<void> owner = take(blob.owner);
    const auto* bytes = static_cast<const std::byte*>(blob.bytes);
    return PackedConstants{text_of(blob.format), text_of(blob.instruction_set), {bytes, bytes + blob.byte_count}};
  }

 private:
  void place() const {
    const std::scoped_lock lock(mutex_);
    if (is_placed_ || !plugin_.place) return;
    std::vector<size_t> offsets;
    offsets.reserve(buffers_.size());
    for (const TensorHandle& buffer : buffers_) offsets.push_back(buffer.pool_offset());
    check(plugin_.place(self_, offsets.data()));
    is_placed_ = true;
  }

  const Plugin& plugin_;
  void* self_;
  std::shared_ptr<void> owner_;
  TensorHandle scratch_;
  std::vector<TensorHandle> buffers_;
  mutable std::mutex mutex_;
  mutable bool is_placed_ = false;
};

class LoadedBackend final : public Backend {
 public:
  LoadedBackend(Plugin plugin, const TenonAbiBackend& made)
      : plugin_(std::move(plugin)), self_(made.self), owner_(take(made.owner)), device_(text_of(made.device)) {
    for (const TenonAbiFactory* table : std::span(made.factories, made.factory_count)) {
      factories_.push_back(load_factory(table));
    }
    if (factories_.empty()) factories_.push_back(host_factory());
    for (const char* key : std::span(made.option_keys, made.option_key_count)) option_keys_.push_back(text_of(key));
  }

  std::string device() const override { return device_; }
  std::vector<std::string> option_keys() const override { return option_keys_; }
  std::shared_ptr<TensorHandleFactory> factory() const override { return factories_.front(); }
  std::vector<std::shared_ptr<TensorHandleFactory>> factories() const override { return factories_; }

  std::optional<std::string> refusal(const Graph& graph, const Node& node) const override try {
    return refusal_in(plugin_.claim(self_, AbiGraph(graph).node(node)));
  } catch (const Error& error) {
    if (error.code() == ErrorCode::unsupported) return error.what();
    fail_in(fmt::format("the backend \"{}\" failed on {}", plugin_.id, describe(node)), error);
  }

  bool reads_strided(const Graph& partition, size_t input, std::span<const int64_t> strides) const override {
    return plugin_.reads_strided &&
           agreed(plugin_.reads_strided(self_, AbiGraph(partition).partition(), input, strides.data()));
  }

  std::unique_ptr<Program> compile(const Graph& partition, MemoryGroup& memory) override {
    auto made = blank<TenonAbiProgram>();
    check(plugin_.compile(self_, AbiGraph(partition).partition(), index_of(memory), &made));
    return std::make_unique<LoadedProgram>(plugin_, made, memory);
  }

  std::unique_ptr<Program> restore(const Graph& partition, MemoryGroup& memory,
                                   const PackedConstants& packed) override {
    if (!plugin_.restore) return nullptr;
    const TenonAbiBlob blob{sizeof(TenonAbiBlob), packed.format.c_str(), packed.instruction_set.c_str(),
                            packed.bytes.size(),  packed.bytes.data(),   {}};
    auto made = blank<TenonAbiProgram>();
    if (!agreed(plugin_.restore(self_, AbiGraph(partition).partition(), index_of(memory), &blob, &made)))
      return nullptr;
    return std::make_unique<LoadedProgram>(plugin_, made, memory);
  }

 private:
  size_t index_of(const MemoryGroup& memory) const {
    const auto found = std::ranges::find(factories_, memory.factory());
    if (found == factories_.end()) {
      fail(ErrorCode::invalid_argument, "\"{}\" does not work in \"{}\" memory", plugin_.id, memory.factory()->id());
    }
    return found - factories_.begin();
  }

  Plugin plugin_;
  void* self_;
  std::shared_ptr<void> owner_;
  std::string device_;
  std::vector<std::string> option_keys_;
  std::vector<std::shared_ptr<TensorHandleFactory>> factories_;
};

}  // namespace

std::unique_ptr<Backend> start_plugin(const TenonAbiPlugin& plugin, std::string id, const BackendOptions& options) {
  std::vector<TenonOption> own;
  for (const auto& [key, value] : options.own) {
    const auto* text = std::get_if<std::string>(&value);
    own.push_back(
        {key.c_str(), text ? text->c_str() : nullptr, text ? nullptr : std::get<NativeObject>(value).pointer});
  }
  const TenonAbiOptions given{sizeof(TenonAbiOptions), options.threads, own.size(), own.data()};
  auto made = blank<TenonAbiBackend>();
  check(plugin.start(&given, &made));
  return std::make_unique<LoadedBackend>(Plugin{plugin, std::move(id)}, made);
}

}  // namespace tenon::abi
