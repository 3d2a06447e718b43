// What crosses the C interface. The tests in "backends" also run every generated case through it.
#include <gtest/gtest.h>

#include <future>

#include "backend/abi_graph.hpp"
#include "backend/plugin_library.hpp"
#include "plugins/plugins.hpp"
#include "support/errors.hpp"
#include "support/networks.hpp"
#include "tenon/runtime/backends.hpp"

namespace tenon::testing {
namespace {

std::unique_ptr<Backend> start_probe() { return std::move(start_backends(on({"probe"}))[0].backend); }

TEST(Bridge, PassesTheOptions) {
  LoadOptions options = on({"probe"});
  options.threads = 3;
  EXPECT_EQ(start_backends(options)[0].backend->device(), "3 probes");
  int counter = 0;
  options.backends = {"probe", "cpu"};
  options.options = {{"probe.name", "a=b.c"}, {"probe.counter", NativeObject{&counter}}};
  EXPECT_EQ(start_backends(options)[0].backend->device(), "3 a=b.c");
  EXPECT_EQ(counter, 1);
}

TEST(Bridge, NamesAWrongOption) {
  const auto refuses = [](const Options& given, std::string_view reason) {
    LoadOptions options = on({"probe", "sample", "cpu"});
    options.options = given;
    return fails_with(reason, [&] { start_backends(options); });
  };
  int counter = 0;
  EXPECT_TRUE(refuses({{"probe.nme", "x"}}, "no option \"probe.nme\"; probe has counter, name"));
  EXPECT_TRUE(refuses({{"sample.name", "x"}}, "no option \"sample.name\"; sample has none"));
  EXPECT_TRUE(refuses({{"ref.name", "x"}}, "\"ref.name\" is for no backend in the list"));
  EXPECT_TRUE(refuses({{"probe", "x"}}, "\"probe\" is for no backend in the list"));
  EXPECT_TRUE(refuses({{"probe.counter", "1"}}, "\"counter\" takes a native object"));
  EXPECT_TRUE(refuses({{"probe.name", NativeObject{&counter}}}, "\"name\" takes a text"));
  EXPECT_TRUE(refuses({{"probe.counter", NativeObject{nullptr}}}, "is a null pointer"));
  EXPECT_TRUE(refuses({{"probe.name", std::string("a\0b", 3)}}, "has a null character"));
}

TEST(Bridge, ThePlannerPlacesAPluginsOwnTensors) {
  LoadOptions options = on({"probe"});
  options.planner = [](std::span<const Lifetime> buffers) {
    std::vector<size_t> offsets(buffers.size());
    for (size_t index = 1; index < offsets.size(); ++index)
      offsets[index] = offsets[index - 1] + buffers[index - 1].size;
    return offsets;
  };
  // The input, the output, and four tensors between, of which two live at once.
  const Graph graph = chain({2}, std::vector(5, UnaryFunction::neg));
  const Model spread = load(graph, options);
  EXPECT_EQ(spread.describe().arena_bytes, 6 * 64);
  EXPECT_EQ(spread.describe().peak_live_bytes, 4 * 64);
  EXPECT_TRUE(negates(spread));
  EXPECT_EQ(load(graph, on({"probe"})).describe().arena_bytes, 4 * 64);
}

TEST(Bridge, MapsWithoutBlocking) {
  const TensorHandle handle = filled(start_probe()->factory(), {1}, {7});
  PendingMapping pending = handle.map_async(Access::read);
  EXPECT_FALSE(pending.ready());
  EXPECT_EQ(pending.wait().values<float>()[0], 7);
  const Variable fault("PROBE_FAULT", "fence");
  EXPECT_TRUE(fails_with("the bus is jammed", [&] { handle.map_async(Access::read).wait(); }));
}

TEST(Bridge, GivesAFactorysReasonNotToImport) {
  const Variable fault("PROBE_FAULT", "import_copies");
  std::byte byte{};
  const TensorHandle handle(start_probe()->factory(), {DataType::uint8, {1}});
  EXPECT_EQ(handle.import_refusal(ExternalMemory::host({&byte, 1})), "one byte is too few");
}

TEST(Bridge, AProfileHasAPluginsStepsAndTheCopies) {
  const Tensor input({2}, std::vector<float>{1, 2});
  Session session = load(negation(), on({"probe"})).session();
  session.bind_input(0, input);
  const std::vector<Profile::Step> steps = session.profile(2).steps;
  ASSERT_EQ(steps.size(), 3);
  EXPECT_EQ(steps[0].kernel, "copy of float32 [2]");
  EXPECT_EQ(steps[1].backend + ": " + steps[1].kernel + " of " + steps[1].nodes.at(0), "probe: all steps of neg");
  EXPECT_EQ(steps[1].seconds, 0.25);
}

TEST(Bridge, HostMemoryIsTheHostsOwnFactory) {
  EXPECT_EQ(start_backends(on({"loaded_ref"}))[0].backend->factory(), host_factory());
}

TEST(Bridge, AFactoryKeepsItsIdentityAndOutlivesItsBackend) {
  TensorHandle handle(start_probe()->factory(), {DataType::uint8, {1}});
  EXPECT_EQ(start_probe()->factory(), handle.factory());
  handle.allocate();
  handle.map(Access::write).bytes()[0] = std::byte{7};
  EXPECT_EQ(handle.map().bytes()[0], std::byte{7});
}

TEST(Bridge, FaultsBecomeErrorsAndLeaveTheProcessUsable) {
  const std::pair<const char*, const char*> faults[] = {
      {"start", "\"probe\" cannot start: no device is plugged in"},
      {"claim", "\"probe\" failed on neg: it threw something that is no std::exception"},
      {"compile", "\"probe\" cannot compile the model: the device is full"},
      {"run", "\"probe\" cannot run the model: the device fell over"},
  };
  for (const auto& [name, message] : faults) {
    {
      const Variable fault("PROBE_FAULT", name);
      EXPECT_TRUE(fails_with(message, [] { negates(load(negation(), on({"probe"}))); }));
    }
    EXPECT_TRUE(negates(load(negation(), on({"probe"}))));
  }
}

TEST(Bridge, ASessionRunsAgainAfterAFault) {
  const Tensor input({2}, std::vector<float>{1, 2});
  Session session = load(negation(), on({"probe"})).session();
  session.bind_input(0, input);
  {
    const Variable fault("PROBE_FAULT", "run");
    EXPECT_TRUE(fails_with("fell over", [&] { session.run(); }));
  }
  session.run();
  EXPECT_EQ(static_cast<const float*>(session.output(0).data)[1], -2);
}

TEST(Bridge, KeepsAnErrorsCode) {
  const Variable fault("PROBE_FAULT", "compile");
  try {
    load(negation(), on({"probe"}));
    FAIL() << "nothing was thrown";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::out_of_memory);
  }
}

TEST(Bridge, SessionsRunOnManyThreads) {
  const Model model = load(negation(), on({"probe"}));
  const auto run_often = [&] {
    int count = 0;
    while (count < 200 && negates(model)) ++count;
    return count;
  };
  std::future<int> other = std::async(std::launch::async, run_often);
  EXPECT_EQ(run_often() + other.get(), 400);
}

TEST(Bridge, SavesRestoresAndReportsTimings) {
  const std::unique_ptr<Backend> backend = start_probe();
  MemoryGroup first(backend->factory());
  PackedConstants packed = backend->compile(negation(), first)->save().value();
  EXPECT_EQ(packed.format + " for " + packed.instruction_set, "factor 1 for any");

  MemoryGroup memory(backend->factory());
  EXPECT_EQ(backend->restore(negation(), memory, {"factor 2", "any", packed.bytes}), nullptr);
  // The result shows that the program is made of these bytes.
  const Tensor factor({}, std::vector<float>{5});
  packed.bytes.assign(factor.bytes().begin(), factor.bytes().end());
  const std::unique_ptr<Program> program = backend->restore(negation(), memory, packed);
  memory.plan();

  Tensor values({2}, std::vector<float>{1, 2});
  TensorHandle x(backend->factory(), values.info());
  TensorHandle y(backend->factory(), values.info());
  x.allocate();
  y.allocate();
  x.copy_from(values.bytes());
  const std::vector<double> seconds = program->instantiate()->profile({{&x, 1}, {&y, 1}, memory.make_pool()});
  y.copy_to(values.bytes());
  EXPECT_EQ(floats(values), (std::vector<float>{5, 10}));
  EXPECT_EQ(seconds, std::vector{0.25});
  EXPECT_EQ(program->steps().at(0).kernel, "all steps");
}

/// What the loaded `ref` says of a negation that a newer host has changed.
template <class Change>
std::string answer_to(const Change& change) {
  const TenonAbiPlugin plugin = abi::open_plugin(TEST_PLUGINS "/loaded_ref.so");
  const TenonAbiOptions options{sizeof(TenonAbiOptions), 1, 0, nullptr};
  TenonAbiBackend backend{};
  backend.size = sizeof(backend);
  plugin.start(&options, &backend);
  const Graph graph = negation();
  abi::AbiGraph shown(graph);
  TenonAbiNode node = *shown.node(graph.nodes[0]);
  change(node);
  const TenonStatus status = plugin.claim(backend.self, &node);
  std::string answer = status.code == TENON_UNSUPPORTED ? status.message : "status " + std::to_string(status.code);
  backend.owner.release(backend.owner.object);
  return answer;
}

std::string answer_to_attribute(const TenonAbiAttribute& attribute) {
  return answer_to([&](TenonAbiNode& node) {
    node.attribute_count = 1;
    node.attributes = &attribute;
  });
}

TEST(Bridge, APluginDeclinesWhatItDoesNotKnow) {
  const std::string unknown = "the plug-in does not know ";
  EXPECT_EQ(answer_to_attribute({"function", TENON_ABI_TEXT, 3, "abs"}), "status 0");
  EXPECT_EQ(answer_to([](TenonAbiNode& node) { node.op = "Swirl"; }), unknown + "\"Swirl\"");
  EXPECT_EQ(answer_to_attribute({"function", TENON_ABI_TEXT, 4, "cbrt"}), unknown + "\"cbrt\"");
  EXPECT_EQ(answer_to_attribute({"gamma", TENON_ABI_TEXT, 1, "1"}), unknown + "the attribute \"gamma\"");
  EXPECT_EQ(answer_to_attribute({"alpha", TENON_ABI_TEXT, 1, "1"}), unknown + "the attribute \"alpha\"");
  EXPECT_EQ(answer_to_attribute({"alpha", 99, 1, "1"}), unknown + "the kind of the attribute \"alpha\"");

  TenonAbiTensor tensor{};
  const TenonAbiTensor* const operand = &tensor;
  const auto retype = [&](TenonAbiNode& node) {
    tensor = *node.inputs[0];
    tensor.type = "float4";
    node.inputs = &operand;
  };
  EXPECT_EQ(answer_to(retype), unknown + "\"float4\"");
}

}  // namespace
}  // namespace tenon::testing
