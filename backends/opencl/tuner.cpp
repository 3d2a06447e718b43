#include "opencl/tuner.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <future>
#include <limits>
#include <map>

#include "core/usable_resources.hpp"
#include "opencl/compiler.hpp"
#include "opencl/generator/expressions.hpp"
#include "opencl/schedule.hpp"

namespace tenon::opencl {
namespace {

constexpr size_t rounds = 15;

std::vector<const Argument*> arguments_of(std::span<const Wave> waves) {
  std::vector<const Argument*> arguments;
  for (const Wave& wave : waves) {
    for (const Routine& routine : wave.routines) {
      for (const Argument& argument : routine.arguments()) arguments.push_back(&argument);
    }
  }
  return arguments;
}

/// Times waves in launches like a model's. They read zeros, which are safe as indices too, and write elsewhere.
class Trial {
 public:
  Trial(const Device& device, const Scene& scene, std::span<const Wave> waves)
      : device_(device), scene_(scene), source_(scene.traits), wave_count_(waves.size()) {
    for (const Argument* argument : arguments_of(waves)) {
      if (const auto* value = std::get_if<ValueId>(&argument->source))
        result_offset_ = std::max<size_t>(result_offset_, round_up(extent(*value), 128));
    }
    buffers_.push_back({"pool", 2 * result_offset_});
    for (size_t first = 0; first < waves.size(); first += launches_.back().waves) {
      add_launch(waves.subspan(first, launch_length(scene.traits, waves.subspan(first))));
    }
  }

  const std::string& source() const { return source_.text(); }
  void compile() { program_ = build(device_.driver(), scene_.traits, source(), DiskCache("")); }

  /// The median seconds of each wave, and last of all launches together.
  std::vector<double> run(const cl::CommandQueue& queue) const {
    std::vector<double> medians(wave_count_ + 1, std::numeric_limits<float>::max());
    // The real program will have smaller groups, for which these times would say nothing.
    if (!fits_groups(device_.driver(), program_)) return medians;
    const std::vector<Memory> memories = stand_ins();
    std::vector<BoundKernel> kernels;
    kernels.reserve(launches_.size());
    for (const Launch& launch : launches_) kernels.push_back(bind(launch, memories));

    // They take turns, so that none finds its instructions in the caches, just as in a model.
    std::vector<std::vector<double>> samples(medians.size());
    for (size_t round = 0; round < rounds; ++round) {
      std::vector<cl::Event> events(kernels.size());
      for (size_t launch = 0; launch < kernels.size(); ++launch) kernels[launch].enqueue(queue, {}, &events[launch]);
      check(queue.finish(), "clFinish");
      auto wave = samples.begin();
      double total = 0;
      for (size_t index = 0; index < kernels.size(); ++index) {
        const Launch& launch = launches_[index];
        const cl_mem times = buffer_of(memories[launch.buffers.back()]);
        for (const double seconds : wave_seconds(queue, events[index], launch.waves, times, launch.offsets.back()))
          (wave++)->push_back(seconds);
        total += seconds_of(events[index]);
      }
      wave->push_back(total);
    }
    for (size_t wave = 0; wave < samples.size(); ++wave) {
      std::ranges::sort(samples[wave]);
      medians[wave] = samples[wave][rounds / 2];
    }
    return medians;
  }

 private:
  struct Launch {
    KernelCall call;
    std::vector<size_t> buffers;  ///< of the kernel, as positions in `stand_ins`
    std::vector<cl_ulong> offsets;
    size_t waves;
  };

  void add_launch(std::span<const Wave> waves) {
    Launch launch{{}, {}, {}, waves.size()};
    std::vector<size_t> numbers;
    const auto add_argument = [&](size_t buffer, size_t offset) {
      numbers.push_back(position_in(launch.buffers, buffer));
      launch.offsets.push_back(offset);
    };
    for (const Argument* argument : arguments_of(waves)) std::apply(add_argument, place(*argument));
    if (waves.size() > 1) {
      const size_t status = buffer_for("chain " + std::to_string(launches_.size()),
                                       chain_counter_bytes + (waves.size() + 1) * sizeof(uint64_t));
      add_argument(status, 0);
      add_argument(status, chain_counter_bytes);
    }
    launch.call = source_.add(waves, numbers);
    launches_.push_back(std::move(launch));
  }

  std::pair<size_t, size_t> place(const Argument& argument) {
    // Operands and results share a buffer, as in an arena. A compiler makes other code if they cannot overlap.
    if (std::holds_alternative<ValueId>(argument.source)) return {0, argument.written ? result_offset_ : 0};
    const auto* packed = std::get_if<Packed>(&argument.source);
    if (!packed) return {buffer_for("fault", sizeof(int32_t)), 0};
    if (packed->constant) return {buffer_for(std::to_string(packed->constant.id()), packed->bytes), 0};
    std::string table(packed->bytes, 0);
    packed->pack(std::as_writable_bytes(std::span(table)));
    return {buffer_for("table", packed->bytes, std::move(table)), 0};
  }

  /// Zeros, or else `contents`. It is shared by all who ask for the same.
  size_t buffer_for(std::string name, size_t bytes, std::string contents = {}) {
    return position_in(buffers_, {std::move(name), bytes, std::move(contents)});
  }

  int64_t extent(ValueId value) const {
    const TensorInfo& info = scene_.storage.info(value);
    const std::vector<int64_t> strides = scene_.aliases.strides(scene_.storage, value);
    int64_t bytes = bytes_of(info.type);
    for (size_t axis = 0; axis < strides.size(); ++axis) bytes += (info.shape[axis] - 1) * strides[axis];
    return bytes;
  }

  std::vector<Memory> stand_ins() const {
    std::vector<Memory> memories;
    for (auto [name, bytes, contents] : buffers_) {
      contents.resize(bytes);
      memories.push_back(device_.upload(std::as_bytes(std::span(contents))));
    }
    return memories;
  }

  BoundKernel bind(const Launch& launch, std::span<const Memory> memories) const {
    BoundKernel kernel(program_, launch.call, launch.buffers.size());
    for (size_t number = 0; number < launch.buffers.size(); ++number)
      kernel.set_buffer(number, memories[launch.buffers[number]]);
    kernel.set_offsets(launch.offsets);
    return kernel;
  }

  struct Buffer {
    std::string name;
    size_t bytes = 0;
    std::string contents = {};

    bool operator==(const Buffer&) const = default;
  };

  const Device& device_;
  const Scene& scene_;
  ProgramSource source_;
  size_t wave_count_;
  std::vector<Launch> launches_;
  std::vector<Buffer> buffers_;  // the pool of tensors comes first
  size_t result_offset_ = 0;
  cl::Program program_;
};

/// Compiling takes nearly all of the tuner's time, so it gets every core.
std::vector<std::vector<double>> run_all(std::deque<Trial>& trials, const cl::CommandQueue& queue) {
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> compilers(usable_cores());
  for (std::future<void>& compiler : compilers) {
    compiler = std::async(std::launch::async, [&] {
      for (size_t trial = next++; trial < trials.size(); trial = next++) trials[trial].compile();
    });
  }
  for (std::future<void>& compiler : compilers) compiler.get();
  std::vector<std::vector<double>> times(trials.size());
  std::ranges::transform(trials, times.begin(), [&](const Trial& trial) { return trial.run(queue); });
  return times;
}

/// A job's choices as a row of waves. Those that a model would run in a chain are in one here too: the time of a
/// launch of their own varies by more than they differ.
struct Heat {
  std::vector<Wave> waves;
  std::vector<size_t> wave_of_choice;
  size_t copies = 1;  ///< of the routine in each wave, which stand in for its siblings
};

Heat heat_of(const Traits& traits, const Job& job) {
  std::vector<Routine> routines;
  routines.reserve(job.choices.size());
  for (const Choice& choice : job.choices) routines.push_back(choice.make());
  Heat heat{{}, std::vector<size_t>(routines.size()), static_cast<size_t>(job.siblings)};
  for (const Routine& routine : routines)
    heat.copies = std::min(heat.copies, traits.most_arguments() / routine.arguments().size());

  const Wave idle{{Routine{}}};  // for a chain's ends, whose times are not like the others'
  for (const bool chained : {true, false}) {
    for (size_t choice = 0; choice < routines.size(); ++choice) {
      Wave wave{std::vector(heat.copies, routines[choice])};
      if ((launch_length(traits, std::array{idle, wave, idle}) == 3) != chained) continue;
      if (chained && heat.waves.empty()) heat.waves.push_back(idle);
      heat.wave_of_choice[choice] = heat.waves.size();
      heat.waves.push_back(std::move(wave));
    }
    if (chained && !heat.waves.empty()) heat.waves.push_back(idle);
  }
  return heat;
}

std::vector<Verdict> measure_each(const Device& device, const Scene& scene, std::span<const Job> jobs,
                                  const cl::CommandQueue& queue) {
  std::deque<Trial> trials;
  std::map<std::string_view, size_t> known;  // networks repeat their layers
  std::vector<std::pair<Heat, size_t>> heats;
  for (const Job& job : jobs) {
    Heat heat = heat_of(scene.traits, job);
    const Trial& trial = trials.emplace_back(device, scene, std::exchange(heat.waves, {}));
    const auto [entry, is_new] = known.try_emplace(trial.source(), known.size());
    if (!is_new) trials.pop_back();
    heats.emplace_back(std::move(heat), entry->second);
  }
  const std::vector<std::vector<double>> times = run_all(trials, queue);
  std::vector<Verdict> verdicts;
  for (const auto& [heat, trial] : heats) {
    const auto time_of = [&seconds = times[trial]](size_t wave) { return seconds[wave]; };
    const auto winner = std::ranges::min_element(heat.wave_of_choice, {}, time_of);
    verdicts.push_back({static_cast<uint64_t>(winner - heat.wave_of_choice.begin()),
                        time_of(*winner) / static_cast<double>(heat.copies)});
  }
  return verdicts;
}

}  // namespace

std::vector<Verdict> measure(const Device& device, const Scene& scene, std::span<const Job> jobs) {
  if (jobs.empty()) return {};
  const cl::CommandQueue queue = device.driver().new_queue(CL_QUEUE_PROFILING_ENABLE);
  const std::array finalists = {default_verdicts(jobs), measure_each(device, scene, jobs, queue)};
  // A routine that wins alone may lose among others, with which it shares the caches, and in a chain the registers.
  std::deque<Trial> wholes;
  for (const std::vector<Verdict>& verdicts : finalists)
    wholes.emplace_back(device, scene, make_waves(scene, jobs, verdicts));
  const std::vector<std::vector<double>> times = run_all(wholes, queue);
  return finalists[times[1].back() < times[0].back() ? 1 : 0];
}

}  // namespace tenon::opencl
