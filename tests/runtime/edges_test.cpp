#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <semaphore>

#include "cpu/cpu.hpp"
#include "ref/ref.hpp"
#include "runtime/model_state.hpp"
#include "support/errors.hpp"
#include "support/networks.hpp"
#include "support/shared_buffer.hpp"

namespace tenon::testing {
namespace {

using enum MemorySource;
using Factories = std::vector<std::shared_ptr<TensorHandleFactory>>;
using Kinds = std::vector<EdgeKind>;

constexpr int64_t many = 1 << 17;  // too many for a node to count as cheap

/// A backend that computes as `ref` does, in the given memory.
struct Chip {
  std::string id;
  std::vector<std::string_view> operators;  // empty for all
  Factories factories;
  std::function<void(const Frame&)> on_run = [](const Frame& /*frame*/) {};
  std::function<void()> on_compile = [] {};
};

class ChipBackend final : public Backend {
 public:
  explicit ChipBackend(Chip chip) : chip_(std::move(chip)) {}

  std::string device() const override { return chip_.id; }
  std::shared_ptr<TensorHandleFactory> factory() const override { return chip_.factories.front(); }
  Factories factories() const override { return chip_.factories; }
  std::optional<std::string> refusal(const Graph& /*graph*/, const Node& node) const override {
    if (chip_.operators.empty() || std::ranges::count(chip_.operators, name_of(node.op)) != 0) return std::nullopt;
    return "not on this chip";
  }
  std::unique_ptr<Program> compile(const Graph& partition, MemoryGroup& memory) override {
    chip_.on_compile();
    return std::make_unique<Watched>(chip_, ref_->compile(partition, memory));
  }

 private:
  struct Watcher final : Executor {
    Watcher(const Chip& owner, std::unique_ptr<Executor> real) : chip(owner), inner(std::move(real)) {}
    void run(const Frame& frame) override {
      chip.on_run(frame);
      inner->run(frame);
    }
    const Chip& chip;
    std::unique_ptr<Executor> inner;
  };
  struct Watched final : Program {
    Watched(const Chip& owner, std::unique_ptr<Program> real) : chip(owner), inner(std::move(real)) {}
    std::unique_ptr<Executor> instantiate() const override {
      return std::make_unique<Watcher>(chip, inner->instantiate());
    }
    const Chip& chip;
    std::unique_ptr<Program> inner;
  };

  Chip chip_;
  std::unique_ptr<Backend> ref_ = ref::make_backend({});
};

Model load_on(Graph graph, const std::vector<Chip>& chips, const LoadOptions& options = {}) {
  std::vector<NamedBackend> backends;
  backends.reserve(chips.size());
  for (const Chip& chip : chips) backends.push_back({chip.id, std::make_unique<ChipBackend>(chip)});
  return Model(std::make_shared<ModelState>(std::move(graph), std::move(backends), options));
}

Chip the_rest() { return {"rest", {}, {host_factory()}}; }

Kinds kinds_of(const Model& model) {
  Kinds kinds;
  for (const auto& edge : model.describe().edges) kinds.push_back(edge.kind);
  return kinds;
}

size_t run_three_steps(const Model& model, const SessionOptions& options = {}) {
  Session session = model.session(options);
  const Tensor x({many}, Floats(many, -9));
  session.bind_input(0, x);
  session.run();
  EXPECT_EQ(contents(session.output(0)), Floats(many, -3));
  EXPECT_EQ(session.stats().bytes_copied, model.describe().bytes_copied);
  return session.stats().bytes_copied;
}

/// Runs the middle one of three steps in this memory.
void expect_edges(const Factories& factories, EdgeKind kind) {
  std::vector<const std::byte*> seen;  // each partition's input and output
  const auto note = [&](const Frame& frame) {
    seen.push_back(FakeFactory::address(frame.inputs[0].native()));
    seen.push_back(FakeFactory::address(frame.outputs[0].native()));
  };
  const Model model =
      load_on(three_steps({many}), {{"chip", {"sqrt"}, factories, note}, {"rest", {}, {host_factory()}, note}});
  EXPECT_EQ(kinds_of(model), (Kinds{EdgeKind::direct, kind, kind, EdgeKind::direct}));
  EXPECT_EQ(run_three_steps(model), kind == EdgeKind::copy ? 2 * many * 4 : 0);
  EXPECT_EQ(seen[1] == seen[2], kind != EdgeKind::copy);
  EXPECT_EQ(seen[3] == seen[4], kind != EdgeKind::copy);
}

TEST(Edge, IsDirectWithAFactoryInCommon) { expect_edges({host_factory()}, EdgeKind::direct); }

TEST(Edge, IsAnImportWithASourceInCommon) {
  expect_edges({fake_factory("chip", {.imports = {host}})}, EdgeKind::import);
  expect_edges({fake_factory("chip", {.exports = {host}})}, EdgeKind::import);
}

TEST(Edge, IsOtherwiseACopy) {
  const auto sealed = fake_factory("chip", {.imports = {device}, .exports = {device}, .mapping = false});
  expect_edges({sealed}, EdgeKind::copy);
  const Model model = load_on(three_steps({many}), {{"chip", {"sqrt"}, {sealed}}, the_rest()});
  EXPECT_TRUE(fails_with("\"rest\" and \"chip\" have no memory in common",
                         [&] { run_three_steps(model, {.forbid_copies = true}); }));
  const PlanDescription plan = model.describe();
  ASSERT_EQ(plan.pools.size(), 2);
  EXPECT_EQ(plan.pools[1].memory, "chip");
  EXPECT_EQ(plan.pools[1].arena_bytes, 2 * many * 4);
}

TEST(Edge, TakesALessPreferredFactoryToSaveACopy) {
  expect_edges({fake_factory("own"), fake_factory("shared", {.imports = {host}})}, EdgeKind::import);
  expect_edges({fake_factory("shared", {.imports = {host}}), host_factory()}, EdgeKind::direct);
  const Model tie = load_on(three_steps({1}), {{"chip", {}, {fake_factory("first"), fake_factory("second")}}});
  EXPECT_EQ(tie.describe().partitions[0].memory, "first");
}

TEST(Edge, LetsTwoDevicesMeetInHostMemory) {
  const FactoryTraits traits = {.imports = {host, device}, .exports = {device}};
  const Model model = load_on(three_steps({many}),
                              {{"a", {"sqrt"}, {fake_factory("a", traits)}}, {"b", {}, {fake_factory("b", traits)}}});
  EXPECT_EQ(kinds_of(model), Kinds(4, EdgeKind::import));
  EXPECT_EQ(run_three_steps(model, {.forbid_copies = true}), 0);
}

Graph random_graph(std::mt19937& random) {
  Builder builder;
  std::vector values = {builder.input("a", float_info({4})), builder.input("b", float_info({4}))};
  for (int index = 0; index < 10; ++index) {
    const ValueId first = values[random() % values.size()];
    const ValueId second = values[random() % values.size()];
    const auto function = std::array{BinaryFunction::add, BinaryFunction::sub, BinaryFunction::max}[random() % 3];
    values.push_back(random() % 3 == 0 ? builder.add(op::Softmax{}, {first})
                                       : builder.add(op::Binary{function}, {first, second}));
    if (index == 9 || random() % 3 == 0) builder.output(std::to_string(index), values.back());
  }
  return builder.finish();
}

TEST(Edge, AnyMixOfMemoriesGivesTheSameResults) {
  const Factories memories = {host_factory(), fake_factory("own"), fake_factory("sealed", {.mapping = false}),
                              fake_factory("importer", {.imports = {host}}),
                              fake_factory("exporter", {.exports = {host}})};
  const std::vector<Floats> inputs = {{1, 2, 3, 4}, {2, -1, 5, 0}};
  std::mt19937 random(1);
  const auto any_memory = [&] { return memories[random() % memories.size()]; };
  for (int round = 0; round < 300; ++round) {
    const Graph graph = random_graph(random);
    const std::vector<Tensor> expected =
        load_on(graph, {the_rest()}).run({Tensor({4}, inputs[0]), Tensor({4}, inputs[1])});
    const Model model = load_on(graph, {{"a", {"add"}, {any_memory(), any_memory()}},
                                        {"b", {"Softmax", "sub"}, {any_memory()}},
                                        {"c", {}, {any_memory()}}});
    Session session = model.session();
    for (const bool on_host : {true, false}) {
      std::vector<TensorHandle> outputs;
      for (size_t index = 0; index < 2; ++index)
        session.bind_input(index, filled(on_host ? host_factory() : any_memory(), {4}, inputs[index]));
      for (size_t index = 0; index < expected.size(); ++index) {
        session.bind_output(index,
                            outputs.emplace_back(filled(on_host ? host_factory() : any_memory(), {4}, Floats(4))));
      }
      session.run();
      for (size_t index = 0; index < expected.size(); ++index)
        ASSERT_EQ(contents(outputs[index]), contents(expected[index])) << round;
      ASSERT_TRUE(!on_host || session.stats().bytes_copied == model.describe().bytes_copied) << round;
    }
  }
}

TEST(Placement, MovesOnlyCheapNodesWhoseTensorsWouldBeCopied) {
  const auto partitions = [](int64_t size, FactoryTraits traits) {
    return load_on(three_steps({size}), {{"chip", {"sqrt"}, {fake_factory("chip", traits)}}, the_rest()})
        .describe()
        .partitions.size();
  };
  EXPECT_EQ(partitions(4, {}), 1);
  EXPECT_EQ(partitions(many, {}), 3);
  EXPECT_EQ(partitions(4, {.imports = {host}}), 3);
  const Model whole = load_on(three_steps({4}), {{"chip", {}, {fake_factory("chip")}}, the_rest()});
  EXPECT_EQ(whole.describe().partitions[0].backend, "chip");
}

TEST(Placement, LeavesNoViewAloneOnADevice) {
  Builder builder;
  const ValueId x = builder.add(op::Softmax{}, {builder.input("x", float_info({many}))});
  builder.output("y", builder.add(op::Softmax{}, {builder.add(op::Reshape{{2, many / 2}}, {x})}));
  const Model model =
      load_on(builder.finish(), {{"chip", {"Reshape"}, {fake_factory("chip", {.imports = {host}})}}, the_rest()});
  ASSERT_EQ(model.describe().partitions.size(), 1);
  EXPECT_EQ(model.describe().partitions[0].nodes.size(), 3);
}

TEST(Placement, NamesEveryRefusedNode) {
  const auto load = [] { load_on(three_steps({4}), {{"chip", {"sqrt"}, {host_factory()}}}); };
  EXPECT_TRUE(fails_with("abs", load));
  EXPECT_TRUE(fails_with("neg", load));
}

TEST(Run, ClosesItsBracketsAfterAnError) {
  const auto factory = fake_factory("chip", {.imports = {host}});
  Arena arena;
  bool interferes = true;
  const auto on_run = [&](const Frame& /*frame*/) {
    EXPECT_EQ(factory->open_brackets, 2);
    if (interferes) arena.release();
  };
  const Model model = load_on(three_steps({many}), {{"chip", {}, {factory}, on_run}});
  EXPECT_TRUE(fails_with("must take turns", [&] { run_three_steps(model, {.arena = arena}); }));
  EXPECT_EQ(factory->open_brackets, 0);
  interferes = false;
  EXPECT_EQ(run_three_steps(model, {.arena = arena}), 0);
}

/// Tells in order what it is asked to do.
class TalkingFactory final : public FakeFactory {
 public:
  explicit TalkingFactory(FactoryTraits traits) : FakeFactory("chip", traits) {}

  StartedMapping map_async(const Memory& memory, Access /*access*/) override {
    calls += "map ";
    return {address(memory), [this](bool /*block*/) {
              calls += "wait ";
              if (fails) throw Error(ErrorCode::backend, "the bus is jammed");
              return true;
            }};
  }
  void unmap(const Memory& /*memory*/, std::byte* /*mapped*/) noexcept override { calls += "unmap "; }
  std::optional<std::string> import_refusal(const ExternalMemory& external) const override {
    return external.read_only ? std::optional<std::string>("it must be free to write") : std::nullopt;
  }
  Memory import(const ExternalMemory& external) override {
    calls += "import ";
    return FakeFactory::import(external);
  }

  std::string calls;
  bool fails = false;
};

TEST(Run, ImportsOnlyWhatTheFactoryDoesNotRefuse) {
  const auto factory = std::make_shared<TalkingFactory>(FactoryTraits{.imports = {host}});
  const Model model = load_on(three_steps({1}), {{"chip", {}, {factory}}});
  const Tensor x({1}, Floats{-9});
  Session session = model.session();
  session.bind_input(0, x);
  session.run();
  EXPECT_EQ(factory->calls, "import ");
  EXPECT_EQ(session.stats().bytes_copied, 4);
  EXPECT_EQ(contents(session.output(0)), Floats{-3});

  Session strict = model.session({.forbid_copies = true});
  strict.bind_input(0, x);
  EXPECT_TRUE(fails_with("needs one: it must be free to write", [&] { strict.run(); }));
}

TEST(Run, StartsFetchingEveryOutputBeforeItWaits) {
  Builder builder;
  const ValueId input = builder.input("x", float_info({1}));
  builder.output("a", builder.add(op::Unary{UnaryFunction::abs}, {input}));
  builder.output("b", builder.add(op::Binary{BinaryFunction::add}, {input, input}));
  const auto factory = std::make_shared<TalkingFactory>(FactoryTraits{.async_mapping = true});
  const Tensor x({1}, Floats{-9});
  Session session = load_on(builder.finish(), {{"chip", {}, {factory}}}).session();
  session.bind_input(0, x);
  for (const bool fails : {true, false}) {
    factory->fails = fails;
    factory->calls.clear();
    EXPECT_EQ(static_cast<bool>(fails_with("the bus is jammed", [&] { session.run(); })), fails);
    EXPECT_EQ(factory->calls, "map map wait unmap wait unmap ");
  }
  EXPECT_EQ(contents(session.output(0)), Floats{9});
  EXPECT_EQ(contents(session.output(1)), Floats{-18});
  EXPECT_EQ(session.stats().bytes_copied, 12);
}

TEST(Run, OverlapsWithAnotherSessionsIfAsynchronous) {
  std::counting_semaphore<2> entered(0);
  std::counting_semaphore<2> may_leave(0);
  const auto on_run = [&](const Frame& /*frame*/) {
    entered.release();
    may_leave.acquire();
  };
  const Model model = load_on(three_steps({1}), {{"chip", {}, {host_factory()}, on_run}});
  const Tensor x({1}, Floats{-9});
  Session first = model.session();
  EXPECT_TRUE(fails_with("is missing", [&] { first.run_async().get(); }));
  std::future<void> second_run;
  {
    Session second = model.session();
    for (Session* session : {&first, &second}) session->bind_input(0, x);
    std::future<void> first_run = first.run_async();
    second_run = second.run_async();
    entered.acquire();
    entered.acquire();
    EXPECT_TRUE(fails_with("still running", [&] { first.bind_input(0, x); }));
    EXPECT_TRUE(fails_with("still running", [&] { first.run_async(); }));
    may_leave.release(2);
    first_run.get();
  }
  EXPECT_EQ(second_run.wait_for(std::chrono::seconds(0)), std::future_status::ready);
  EXPECT_EQ(contents(first.output(0)), Floats{-3});
}

TEST(Run, IsProfiledByPartitionWhereStepsAreNotTimed) {
  const Tensor x({1}, Floats{-9});
  Session session = load_on(three_steps({1}), {the_rest()}).session();
  session.bind_input(0, x);
  const std::vector<Profile::Step> steps = session.profile().steps;
  ASSERT_EQ(steps.size(), 1);
  EXPECT_EQ(steps[0].nodes, (std::vector<std::string>{"abs", "sqrt", "neg"}));
  EXPECT_GT(steps[0].seconds, 0);
}

/// A constant of ones, whose bytes are freed when `life` expires.
ValueId watched_ones(Builder& builder, Shape shape, uint64_t id, std::weak_ptr<Tensor>& life) {
  const Floats ones(element_count(shape), 1);
  const auto tensor = std::make_shared<Tensor>(std::move(shape), ones);
  life = tensor;
  return builder.constant(tensor->info(), Constant::from_host(id, tensor->bytes(), tensor));
}

TEST(Weights, GoOncePackedUnlessAProgramReadsThem) {
  constexpr int64_t channels = 128;
  constexpr uint64_t unused_id = uint64_t{1} << 62;
  std::weak_ptr<Tensor> packed;
  std::weak_ptr<Tensor> read_in_place;
  Graph graph = [&] {
    Builder builder;
    const ValueId x = builder.input("x", float_info({1, 17, 17, channels}));
    const ValueId sums =
        builder.add(op::Conv{}, {x, watched_ones(builder, {channels, 2, 2, channels}, unused_id, packed)});
    const ValueId ones = watched_ones(builder, builder.info(sums).shape, unused_id + 1, read_in_place);
    builder.output("y", builder.add(op::Binary{BinaryFunction::max}, {sums, ones}));
    return builder.finish();
  }();
  Chip chip{"chip", {"max"}, {host_factory()}};
  bool was_gone = false;
  chip.on_compile = [&] { was_gone = packed.expired(); };
  std::vector<NamedBackend> backends;
  backends.push_back({"chip", std::make_unique<ChipBackend>(chip)});
  backends.push_back({"cpu", cpu::make_backend({})});
  {
    const Model model(std::make_shared<ModelState>(std::move(graph), std::move(backends), LoadOptions()));
    EXPECT_TRUE(was_gone);
    EXPECT_FALSE(read_in_place.expired());
    EXPECT_EQ(contents(model.run({Tensor(model.inputs()[0].info)})[0]), Floats(16 * 16 * channels, 1));
  }
  EXPECT_TRUE(read_in_place.expired());
}

TEST(ProtectedMode, KeepsEveryTensorFromTheHost) {
  const FactoryTraits traits = {.imports = {dma_buf_protected}};
  const auto on_run = [](const Frame& frame) {
    EXPECT_TRUE(frame.inputs[0].is_protected() && frame.outputs[0].is_protected() && frame.pool.is_protected());
  };
  const std::vector<Chip> chips = {{"a", {"sqrt"}, {fake_factory("a", traits)}, on_run},
                                   {"b", {}, {fake_factory("b", traits)}, on_run}};
  const auto allocator = std::make_shared<SharedAllocator>(dma_buf_protected);
  EXPECT_TRUE(fails_with("\"b\" needs an allocator", [&] {
    load_on(three_steps({1}), chips, {.allocators = {{"a", allocator}}, .protected_mode = true});
  }));
  const Model model =
      load_on(three_steps({1}), chips, {.allocators = {{"a", allocator}, {"b", allocator}}, .protected_mode = true});

  const SharedBuffer buffer(64);
  buffer.floats()[0] = -9;
  TensorHandle x(model.factory("b"), float_info({1}));
  TensorHandle y(model.factory("a"), float_info({1}));
  x.import(buffer.from(0, dma_buf_protected));
  y.import(buffer.from(4, dma_buf_protected));
  Session session = model.session();
  session.bind_input(0, x);
  EXPECT_TRUE(fails_with("must be protected", [&] { session.run(); }));
  session.bind_output(0, y);
  session.run();
  EXPECT_EQ(buffer.floats()[1], -3);
  EXPECT_TRUE(fails_with("is protected", [&] { y.map(); }));
  EXPECT_TRUE(fails_with("is protected", [&] { contents(y); }));
  EXPECT_TRUE(fails_with("cannot be exported", [&] { y.export_memory(dma_buf); }));

  Session open = load_on(three_steps({1}), chips).session();
  open.bind_input(0, x);
  EXPECT_TRUE(fails_with("load the model in protected mode", [&] { open.run(); }));
}

}  // namespace
}  // namespace tenon::testing
