// plugin.h's functions, in terms of a `Backend`.
#include <deque>

#include "backend/abi.hpp"
#include "backend/kit/factory_table.hpp"
#include "backend/kit/rebuild_graph.hpp"
#include "core/fail.hpp"
#include "tenon/backend/plugin.hpp"

namespace tenon::kit {
namespace {

using Factory = std::shared_ptr<TensorHandleFactory>;

struct Started {
  std::unique_ptr<Backend> backend;
  std::string device = backend->device();
  std::vector<Factory> factories = backend->factories();
  std::deque<TenonAbiFactory> tables = {};
  std::vector<const TenonAbiFactory*> table_list = {};
  std::vector<std::string> keys = backend->option_keys();
  std::vector<const char*> key_list = {};
};

/// The host plans the program's own tensors among all the others, and `memory` then takes its offsets.
struct Compiled {
  MemoryGroup memory;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::unique_ptr<Program> program = {};
  std::vector<TenonAbiBuffer> buffers = {};
};

/// An executor, with handles that take the host's memory for the length of a run.
class Instance {
 public:
  explicit Instance(const Compiled& compiled)
      : executor_(compiled.program->instantiate()), input_count_(compiled.inputs.size()) {
    const Factory& factory = compiled.memory.factory();
    for (const Port& port : compiled.inputs) handles_.emplace_back(factory, port.spec.info, port.strides);
    for (const Port& port : compiled.outputs) handles_.emplace_back(factory, port.spec.info);
    handles_.emplace_back(factory, TensorInfo{DataType::uint8, {static_cast<int64_t>(compiled.memory.pool_bytes())}});
  }

  TenonStatus run(const TenonAbiFrame& given) {
    return with_frame(given, [&](const Frame& frame) { executor_->run(frame); });
  }

  TenonStatus profile(const TenonAbiFrame& given, const double** seconds, size_t* count) {
    return with_frame(given, [&](const Frame& frame) {
      seconds_ = executor_->profile(frame);
      *seconds = seconds_.data();
      *count = seconds_.size();
    });
  }

 private:
  template <class Function>
  TenonStatus with_frame(const TenonAbiFrame& given, const Function& function) {
    const std::span inputs = std::span(handles_).first(input_count_);
    const std::span outputs = std::span(handles_).subspan(input_count_, handles_.size() - input_count_ - 1);
    const TenonStatus status = guard([&] {
      for (size_t index = 0; index < inputs.size(); ++index) lend(given.inputs[index], inputs[index]);
      for (size_t index = 0; index < outputs.size(); ++index) lend(given.outputs[index], outputs[index]);
      lend(given.pool, handles_.back());
      function(Frame{inputs, outputs, handles_.back()});
    });
    for (TensorHandle& handle : handles_) handle.free();
    return status;
  }

  static void lend(const TenonAbiMemory& memory, TensorHandle& handle) {
    const bool is_hosts = handle.factory() == host_factory();
    handle.adopt(is_hosts ? Memory{memory.native, memory.offset, memory.size} : own_memory(memory));
  }

  std::unique_ptr<Executor> executor_;
  size_t input_count_;
  std::vector<TensorHandle> handles_;  // the inputs, the outputs and the pool
  std::vector<double> seconds_;
};

Backend& backend_of(void* self) { return *static_cast<Started*>(self)->backend; }

[[noreturn]] void decline(const std::string& reason) { throw Error(ErrorCode::unsupported, reason); }

template <class Made, class Object>
void give(std::unique_ptr<Object> object, Made* made) {
  made->self = object.get();
  made->owner = abi::hand_over(std::move(object));
}

TenonStatus start(const TenonAbiOptions* options, TenonAbiBackend* made) {
  return guard([&] {
    BackendOptions given{options->threads};
    for (const TenonOption& option : std::span(options->options, options->option_count)) {
      if (option.text) {
        given.own[option.key] = option.text;
      } else {
        given.own[option.key] = NativeObject{option.object};
      }
    }
    auto started = std::make_unique<Started>(Started{make_backend(given)});
    for (const std::string& key : started->keys) started->key_list.push_back(key.c_str());
    for (const Factory& factory : started->factories) {
      const bool is_hosts = factory == host_factory();
      started->table_list.push_back(is_hosts ? nullptr : &started->tables.emplace_back(table_for(factory)));
    }
    made->device = started->device.c_str();
    made->factory_count = started->table_list.size();
    made->factories = started->table_list.data();
    made->option_key_count = started->key_list.size();
    made->option_keys = started->key_list.data();
    give(std::move(started), made);
  });
}

TenonStatus claim(void* backend, const TenonAbiNode* node) {
  return abi::guard_refusal([&] {
    const Graph graph = rebuild_graph(*node);
    return backend_of(backend).refusal(graph, graph.nodes.front());
  });
}

TenonStatus reads_strided(void* backend, const TenonAbiPartition* partition, size_t input, const int64_t* strides) {
  return guard([&] {
    const std::span layout(strides, partition->inputs[input]->rank);
    if (!backend_of(backend).reads_strided(rebuild_graph(*partition), input, layout)) decline("it reads dense rows");
  });
}

/// Compiles if there is no blob.
TenonStatus restore(void* backend, const TenonAbiPartition* partition, size_t factory, const TenonAbiBlob* blob,
                    TenonAbiProgram* made) {
  return guard([&] {
    const Graph graph = rebuild_graph(*partition);
    auto compiled = std::make_unique<Compiled>(
        Compiled{MemoryGroup(static_cast<Started*>(backend)->factories.at(factory)), graph.inputs, graph.outputs});
    if (blob) {
      const auto* bytes = static_cast<const std::byte*>(blob->bytes);
      const PackedConstants packed{blob->format, blob->instruction_set, {bytes, bytes + blob->byte_count}};
      compiled->program = backend_of(backend).restore(graph, compiled->memory, packed);
    } else {
      compiled->program = backend_of(backend).compile(graph, compiled->memory);
    }
    if (!compiled->program) decline("it made no program");
    for (const auto& [start, end, size] : compiled->memory.lifetimes())
      compiled->buffers.push_back({start, end - 1, size});
    made->buffer_count = compiled->buffers.size();
    made->buffers = compiled->buffers.data();
    give(std::move(compiled), made);
  });
}

TenonStatus compile(void* backend, const TenonAbiPartition* partition, size_t factory, TenonAbiProgram* made) {
  return restore(backend, partition, factory, nullptr, made);
}

TenonStatus place(void* program, const size_t* offsets) {
  return guard([&] {
    static_cast<Compiled*>(program)->memory.plan(
        [&](std::span<const Lifetime> buffers) { return std::vector(offsets, offsets + buffers.size()); });
  });
}

TenonStatus steps(void* program, void (*visit)(void*, const TenonAbiStep*), void* context) {
  return guard([&] {
    for (const auto& [kernel, nodes, is_fallback] : static_cast<Compiled*>(program)->program->steps()) {
      const TenonAbiStep step{sizeof(TenonAbiStep), kernel.c_str(), nodes.size(), nodes.data(), is_fallback ? 1 : 0};
      visit(context, &step);
    }
  });
}

TenonStatus save(void* program, TenonAbiBlob* blob) {
  return guard([&] {
    std::optional<PackedConstants> saved = static_cast<Compiled*>(program)->program->save();
    if (!saved) decline("it has nothing to save");
    auto packed = std::make_unique<PackedConstants>(std::move(*saved));
    blob->format = packed->format.c_str();
    blob->instruction_set = packed->instruction_set.c_str();
    blob->byte_count = packed->bytes.size();
    blob->bytes = packed->bytes.data();
    blob->owner = abi::hand_over(std::move(packed));
  });
}

TenonStatus instantiate(void* program, TenonAbiExecutor* made) {
  return guard([&] { give(std::make_unique<Instance>(*static_cast<Compiled*>(program)), made); });
}

TenonStatus run(void* executor, const TenonAbiFrame* frame) { return static_cast<Instance*>(executor)->run(*frame); }

TenonStatus profile(void* executor, const TenonAbiFrame* frame, const double** seconds, size_t* count) {
  return static_cast<Instance*>(executor)->profile(*frame, seconds, count);
}

}  // namespace

const TenonAbiPlugin* plugin_table() {
  static constexpr TenonAbiPlugin table{
      .size = sizeof(TenonAbiPlugin),
      .abi_major = TENON_ABI_MAJOR,
      .abi_minor = TENON_ABI_MINOR,
      .start = start,
      .claim = claim,
      .compile = compile,
      .run = run,
      .instantiate = instantiate,
      .reads_strided = reads_strided,
      .place = place,
      .steps = steps,
      .profile = profile,
      .save = save,
      .restore = restore,
  };
  return &table;
}

}  // namespace tenon::kit
