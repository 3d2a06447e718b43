#include "runtime/model_state.hpp"

#include <algorithm>
#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "core/fail.hpp"
#include "core/watch.hpp"
#include "passes/independent_rows.hpp"
#include "passes/passes.hpp"
#include "runtime/compiled/reader.hpp"
#include "runtime/compiled/recording.hpp"
#include "runtime/folding_limit.hpp"
#include "runtime/observation.hpp"

namespace tenon {
namespace {

std::vector<TensorSpec> specs_of(std::span<const Port> ports, size_t hidden, std::string_view kind) {
  if (hidden > ports.size()) fail(ErrorCode::invalid_model, "the model has more variables than {}", kind);
  std::vector<TensorSpec> specs;
  std::unordered_set<std::string_view> names;
  for (const Port& port : ports.first(ports.size() - hidden)) {
    if (!names.insert(port.spec.name).second)
      fail(ErrorCode::invalid_model, "two {} are named \"{}\"", kind, port.spec.name);
    specs.push_back(port.spec);
  }
  return specs;
}

void own_constants(Graph& graph, const compiled::Reader* file) {
  std::unordered_map<uint64_t, Constant> owned;
  for (Value& value : graph.values) {
    Constant& shared = owned[value.constant.id()];
    if (!shared) shared = file ? file->lasting(value.constant) : value.constant.owned();
    value.constant = shared;
  }
}

bool has_fixed_shapes(std::span<const TensorSpec> specs) {
  return std::ranges::all_of(specs, [](const TensorSpec& spec) { return is_fixed(spec.info.shape); });
}

std::vector<InputLayout> without_strides(std::vector<InputLayout> layouts) {
  for (InputLayout& layout : layouts) layout.strides.clear();
  return layouts;
}

std::vector<passes::Acceptor> acceptors_of(std::span<const NamedBackend> backends) {
  std::vector<passes::Acceptor> acceptors;
  for (const NamedBackend& named : backends) {
    acceptors.emplace_back(
        [&named](const Graph& graph, const Node& node) { return !named.backend->refusal(graph, node); });
  }
  return acceptors;
}

// Before any backend makes tables for a tensor that could never be held.
void require_tensors_fit(const Graph& graph, const MemoryBudget& budget) {
  for (const Node& node : graph.nodes) {
    for (const ValueId output : node.outputs) {
      const TensorInfo& info = graph.info(output);
      if (budget.allows(info.byte_count())) continue;
      budget.refuse(fmt::format("{}: its result, {},", describe(node), to_string(info)), info.byte_count());
    }
  }
}

// Outputs count even where they are the caller's, since front ends allocate them on the model's word.
void require_run_fits(const Plan& plan, const MemoryBudget& budget) {
  size_t bytes = plan.description.arena_bytes;
  for (const auto& output : std::span(plan.bindings).subspan(plan.input_count)) {
    if (budget.allows(bytes)) bytes += output.info.byte_count();
  }
  if (!budget.allows(bytes)) budget.refuse("a run's arena and outputs", bytes);
}

}  // namespace

ModelState::ModelState(Graph graph, std::vector<NamedBackend> backends, const LoadOptions& options,
                       std::shared_ptr<MemoryBudget> budget, std::shared_ptr<compiled::Reader> file,
                       compiled::Recording* recording)
    : budget_(std::move(budget)),
      file_(std::move(file)),
      recording_(recording),
      backends_(std::move(backends)),
      policy_(backends_, options),
      scrutiny_{options.observer, options.detailed_plans},
      inputs_(specs_of(graph.inputs, graph.variables.size(), "inputs")),
      outputs_(specs_of(graph.outputs, graph.variables.size(), "outputs")),
      customs_(options.custom_operators) {
  if (outputs_.empty()) fail(ErrorCode::invalid_model, "the model has no outputs");
  for (const Constant& initial : graph.variables)
    variables_.push_back({graph.inputs[inputs_.size() + variables_.size()].spec, initial.owned()});
  const auto simplified = std::make_shared<Graph>();
  graph_ = simplified;
  if (file_ && file_->head()) {
    graph = {};
    unread_ = simplified.get();
  } else {
    *simplified = simplify(std::move(graph));
  }
  is_always_staged_ = !variables_.empty() || !passes::needed_inputs(*graph_).empty();

  const std::vector<InputLayout> announced = announced_layouts(options);
  if (!has_fixed_shapes(inputs_)) return;
  if (const std::vector dense = without_strides(announced); dense != announced && first_stage(dense)->rest) return;
  expiring_ = simplified.get();
  const std::shared_ptr<const Stage> stage = first_stage(announced);
  expiring_ = nullptr;
  if (stage->rest) return;
  for (size_t index = 0; index < outputs_.size(); ++index) outputs_[index].info.shape = stage->output_info(index).shape;
}

Graph ModelState::simplify(Graph source) {
  Graph graph = passes::simplify(std::move(source), {limited_evaluator(budget_->stored_bytes()), &customs_});
  const auto may_wait = [](const Node& node) { return is_any<op::Deferred, op::Loop>(node.op); };
  if (!has_fixed_shapes(inputs_) || std::ranges::any_of(graph.nodes, may_wait)) own_constants(graph, file_.get());
  stages_.constants().mark_loaded();
  return graph;
}

void ModelState::read_graph_if_unread() {
  if (unread_ == nullptr) return;
  *unread_ = simplify(file_->read_source(customs_));
  unread_ = nullptr;
}

void ModelState::prove_independent_rows(const std::vector<Shape>& input_shapes) {
  const std::scoped_lock lock(mutex_);
  const Watch::Quiet quiet;
  within(*budget_, [&] {
    require_file_unchanged();
    read_graph_if_unread();
    passes::prove_independent_rows(*graph_, input_shapes, {limited_evaluator(budget_->stored_bytes()), &customs_});
  });
}

void ModelState::require_file_unchanged() const {
  if (file_) file_->require_unchanged();
}

std::vector<InputLayout> ModelState::announced_layouts(const LoadOptions& options) const {
  std::vector<InputLayout> layouts;
  layouts.reserve(inputs_.size());
  for (const TensorSpec& input : inputs_) layouts.push_back({input.info.shape});
  for (const auto& [name, strides] : options.input_strides) {
    const size_t index = find_name(inputs_, name, "input");
    // Strides that do not suit the smallest tensor that the input takes suit none.
    TensorInfo smallest = inputs_[index].info;
    if (!is_ranked(smallest.shape)) smallest.shape.assign(strides.size(), 1);
    std::ranges::replace(smallest.shape, free_dim, int64_t{1});
    try {
      layouts[index].strides = layout_of({host_factory(), smallest, settled_strides(smallest, strides)}).strides;
    } catch (const Error& error) {
      fail_in(fmt::format("the input_strides of \"{}\" ({})", name, to_string(inputs_[index].info)), error);
    }
  }
  return layouts;
}

const std::shared_ptr<TensorHandleFactory>& ModelState::factory(std::string_view backend) const {
  const auto found = std::ranges::find(backends_, backend_id(backend), &NamedBackend::id);
  if (found == backends_.end()) fail(ErrorCode::invalid_argument, "\"{}\" is not among the model's backends", backend);
  return policy_.choices[found - backends_.begin()].front().factory;
}

std::shared_ptr<const Stage> ModelState::first_stage(std::vector<InputLayout> layouts) {
  for (const Variable& variable : variables_) layouts.push_back({variable.spec.info.shape});
  return stage_for({graph_, std::move(layouts)});
}

std::shared_ptr<const Stage> ModelState::stage_for(const StageKey& key) {
  const std::scoped_lock lock(mutex_);
  std::optional<Watch::Quiet> quiet;
  if (expiring_ == nullptr) quiet.emplace();  // While the model loads, no callback can want its lock.
  std::shared_ptr<const Stage> stage = stages_.find(key);
  if (!stage && key.graph->outputs.empty() && unread_ == nullptr)
    stage = stages_.find({key.graph, without_strides(key.layouts)});
  return stage ? stage : stages_.add(key, within(*budget_, [&] { return compile(key); }));
}

std::unique_ptr<Program> ModelState::compile_partition(const NamedBackend& owner, const Graph& partition,
                                                       MemoryGroup& memory) {
  std::unique_ptr<Program> program = file_ ? file_->restore(owner, partition, memory) : nullptr;
  if (!program) program = owner.backend->compile(partition, memory);
  if (recording_) recording_->add_program(owner, partition, memory, *program);
  return program;
}

Stage ModelState::compile(const StageKey& key) {
  require_file_unchanged();
  passes::Arguments arguments{{}, key.values};
  for (const InputLayout& layout : key.layouts) arguments.shapes.push_back(layout.shape);
  const bool is_stored = file_ && key.graph == graph_ && file_->has_head_for(arguments.shapes);
  if (!is_stored) read_graph_if_unread();
  passes::Context context{limited_evaluator(budget_->stored_bytes()), &customs_};
  context.evaluate.derived = &stages_.constants();
  passes::Split split = is_stored              ? passes::Split{*file_->head()}
                        : expiring_ != nullptr ? passes::specialize(std::move(*expiring_), arguments, context)
                                               : passes::specialize(*key.graph, arguments, context);
  if (policy_.protected_mode && (split.rest || is_always_staged_)) {
    fail(ErrorCode::unsupported,
         "the host must see this model's conditions, sizes or state, which protected mode forbids");
  }
  Stage stage{nullptr, std::move(split.loops), nullptr, std::move(split.rest_inputs)};
  if (split.rest) {
    stages_.constants().reuse_in(*split.rest);
    stage.rest = std::make_shared<const Graph>(std::move(*split.rest));
  }
  Graph& head = split.head;
  if (head.outputs.empty()) return stage;
  require_tensors_fit(head, *budget_);
  if (recording_ && !stage.rest && !is_always_staged_) recording_->head = head;
  // First the nodes that every backend gets, so that their names do not depend on which composites come apart.
  if (scrutiny_.observer.on_tensor) name_nodes_apart(head);
  passes::decompose(head, acceptors_of(backends_), context.evaluate);
  if (scrutiny_.observer.on_tensor) name_nodes_apart(head);
  if (!is_stored) stages_.constants().reuse_in(head);
  if (file_) file_->share_constants(head);
  for (size_t index = 0; index < key.layouts.size(); ++index) head.inputs[index].strides = key.layouts[index].strides;
  if (expiring_ != nullptr && !stage.rest) {
    *expiring_ = {};
    unread_ = nullptr;
    stages_.constants().clear();
  }
  stage.plan = std::make_shared<const Plan>(
      make_plan(std::move(head), backends_, policy_, scrutiny_, std::bind_front(&ModelState::compile_partition, this)));
  if (is_stored) file_->verify_head();
  require_run_fits(*stage.plan, *budget_);
  return stage;
}

}  // namespace tenon
