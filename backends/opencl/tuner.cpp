#include "opencl/tuner.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <future>
#include <limits>
#include <map>
#include <numeric>

#include "core/usable_resources.hpp"
#include "opencl/compiler.hpp"

namespace tenon::opencl {
namespace {

constexpr int rounds = 7;
constexpr double saving_in_chain = 2.4e-6;  // the seconds by which a wave is quicker there than in a launch of its own

/// Times candidates against one another, each a list of waves. They read zeros, which are safe as indices too, and
/// write elsewhere.
class Trial {
 public:
  Trial(const Device& device, const Scene& scene) : device_(device), scene_(scene), source_(scene.traits) {}

  void add(const std::vector<Wave>& waves) {
    for (size_t first = 0, length = 0; first < waves.size(); first += length) {
      length = launch_length(scene_.traits, std::span(waves).subspan(first));
      std::vector<Argument> arguments;
      for (const Wave& wave : std::span(waves).subspan(first, length)) {
        for (const Routine& routine : wave.routines)
          std::ranges::copy(routine.arguments(), std::back_inserter(arguments));
      }
      std::vector<size_t> buffers(arguments.size() + (length > 1 ? 2 : 0));
      std::iota(buffers.begin(), buffers.end(), 0);
      launches_.push_back(
          {candidates_, source_.add(std::span(waves).subspan(first, length), buffers), std::move(arguments), length});
    }
    ++candidates_;
  }

  const std::string& source() const { return source_.text(); }
  void compile() { program_ = build(device_.driver(), scene_.traits, source(), DiskCache("")); }

  Verdict run(const cl::CommandQueue& queue) const {
    // The real program will have smaller groups, for which these times would say nothing.
    if (!fits_groups(device_.driver(), scene_.traits, program_)) return {0, std::numeric_limits<float>::max()};
    StandIns stand_ins;
    std::vector<BoundKernel> kernels;
    kernels.reserve(launches_.size());
    for (const Launch& launch : launches_) kernels.push_back(bind(launch, stand_ins));
    // They take turns, so that none finds its instructions in the caches, just as in a model.
    std::vector<double> best(kernels.size(), std::numeric_limits<double>::infinity());
    for (int round = 0; round < rounds; ++round) {
      std::vector<cl::Event> events(kernels.size());
      for (size_t launch = 0; launch < kernels.size(); ++launch) kernels[launch].enqueue(queue, {}, &events[launch]);
      check(queue.finish(), "clFinish");
      for (size_t launch = 0; launch < kernels.size(); ++launch)
        best[launch] = std::min(best[launch], seconds_of(events[launch]));
    }
    std::vector<double> times(candidates_);
    for (size_t launch = 0; launch < kernels.size(); ++launch) times[launches_[launch].candidate] += best[launch];
    const auto winner = std::ranges::min_element(times);
    return {static_cast<uint64_t>(winner - times.begin()), *winner - (scene_.traits.ptx ? saving_in_chain : 0)};
  }

 private:
  struct Launch {
    size_t candidate;
    KernelCall call;
    std::vector<Argument> arguments;
    size_t waves;
  };
  using StandIns = std::map<std::string, Memory>;

  BoundKernel bind(const Launch& launch, StandIns& stand_ins) const {
    std::vector<Memory> memories;
    memories.reserve(launch.arguments.size() + 2);
    for (const Argument& argument : launch.arguments) memories.push_back(stand_in(argument, stand_ins));
    if (launch.waves > 1) {
      memories.push_back(filled("counters", chain_counter_bytes, stand_ins));
      memories.push_back(filled("times", (launch.waves + 1) * sizeof(uint64_t), stand_ins));
    }
    BoundKernel kernel(program_, launch.call, scene_.traits, memories.size());
    for (size_t index = 0; index < memories.size(); ++index) kernel.set_buffer(index, memories[index]);
    kernel.set_offsets(std::vector<cl_ulong>(memories.size()));
    return kernel;
  }

  /// Zeros, or else `contents`. It is shared by all who ask for the same.
  Memory filled(std::string_view name, size_t bytes, StandIns& stand_ins, std::string contents = {}) const {
    Memory& memory = stand_ins[fmt::format("{} {} {}", name, bytes, contents)];
    if (memory.size > 0) return memory;
    contents.resize(bytes);
    return memory = device_.upload(std::as_bytes(std::span(contents)));
  }

  Memory stand_in(const Argument& argument, StandIns& stand_ins) const {
    if (const auto* value = std::get_if<ValueId>(&argument.source)) {
      return filled(argument.written ? "result" : "operand", extent(*value), stand_ins);
    }
    const auto* packed = std::get_if<Packed>(&argument.source);
    if (!packed) return filled("fault", sizeof(int32_t), stand_ins);
    if (packed->constant) return filled(std::to_string(packed->constant.id()), packed->bytes, stand_ins);
    std::string table(packed->bytes, 0);
    packed->pack(std::as_writable_bytes(std::span(table)));
    return filled("table", packed->bytes, stand_ins, std::move(table));
  }

  size_t extent(ValueId value) const {
    const TensorInfo& info = scene_.storage.info(value);
    const std::vector<int64_t> strides = scene_.aliases.strides(scene_.storage, value);
    size_t bytes = size_of(info.type);
    for (size_t axis = 0; axis < strides.size(); ++axis) bytes += (info.shape[axis] - 1) * strides[axis];
    return bytes;
  }

  const Device& device_;
  const Scene& scene_;
  ProgramSource source_;
  std::vector<Launch> launches_;
  size_t candidates_ = 0;
  cl::Program program_;
};

/// Compiling takes nearly all of the tuner's time, so it gets every core.
void compile_all(std::deque<Trial>& trials) {
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> compilers(usable_cores());
  for (std::future<void>& compiler : compilers) {
    compiler = std::async(std::launch::async, [&] {
      for (size_t trial = next++; trial < trials.size(); trial = next++) trials[trial].compile();
    });
  }
  for (std::future<void>& compiler : compilers) compiler.get();
}

std::vector<Verdict> measure_each(const Device& device, const Scene& scene, std::span<const Job> jobs,
                                  const cl::CommandQueue& queue) {
  std::deque<Trial> trials;
  std::map<std::string_view, size_t> known;  // networks repeat their layers
  std::vector<size_t> trial_of_job;
  for (const Job& job : jobs) {
    Trial& trial = trials.emplace_back(device, scene);
    for (const Choice& choice : job.choices) trial.add({Wave{{choice.make()}}});
    const auto [entry, is_new] = known.try_emplace(trial.source(), known.size());
    if (!is_new) trials.pop_back();
    trial_of_job.push_back(entry->second);
  }
  compile_all(trials);
  std::vector<Verdict> results(trials.size());
  std::ranges::transform(trials, results.begin(), [&](const Trial& trial) { return trial.run(queue); });
  std::vector<Verdict> verdicts(jobs.size());
  std::ranges::transform(trial_of_job, verdicts.begin(), [&](size_t trial) { return results[trial]; });
  return verdicts;
}

}  // namespace

std::vector<Verdict> measure(const Device& device, const Scene& scene, std::span<const Job> jobs) {
  const cl::CommandQueue queue = device.driver().new_queue(CL_QUEUE_PROFILING_ENABLE);
  const std::array finalists = {default_verdicts(jobs), measure_each(device, scene, jobs, queue)};
  // A routine that wins alone may lose among others, with which it shares the caches, and in a chain the registers.
  Trial whole(device, scene);
  for (const std::vector<Verdict>& verdicts : finalists) whole.add(make_waves(scene, jobs, verdicts));
  whole.compile();
  return finalists[whole.run(queue).choice];
}

}  // namespace tenon::opencl
