#include "opencl/opencl.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "opencl/generator/expressions.hpp"
#include "opencl/generator/fusion.hpp"
#include "opencl/generator/lowering.hpp"
#include "opencl/program.hpp"
#include "opencl/tuner.hpp"

namespace tenon::opencl {
namespace {

constexpr int64_t most_local_bytes = 48 << 10;  // more leaves room for too few groups
constexpr int64_t local_bytes_of_item = 32;

void set_group_size(Traits& traits, int64_t size) {
  constexpr int64_t registers_of_unit = 1 << 16;
  constexpr int64_t index_registers = 56;  // generous, since one routine that spills slows its whole chain
  traits.group_size = size;
  if (traits.ptx) traits.registers = std::clamp<int64_t>(registers_of_unit / size - index_registers, 32, 168);
}

Traits fitted(Traits traits, const Settings& settings) {
  if (!settings.extensions) traits.ptx = traits.subgroups = traits.khr_dot = traits.arm_dot = traits.halves = false;
  traits.fp16 = settings.fp16;
  traits.local_bytes = std::min(traits.local_bytes, most_local_bytes);
  const int64_t largest =
      std::min<int64_t>(traits.group_size, std::bit_floor<uint64_t>(traits.local_bytes / local_bytes_of_item));
  if (settings.group_size > largest) {
    fail(ErrorCode::invalid_argument, "opencl.group_size is {}, but the device takes at most {}", *settings.group_size,
         largest);
  }
  set_group_size(
      traits, settings.group_size.value_or(std::min<int64_t>(largest, traits.ptx ? 512 : (traits.is_cpu ? 16 : 128))));
  traits.slim_groups = traits.ptx && !settings.group_size;
  // Matrix instructions and shuffles need whole warps.
  traits.ptx = traits.ptx && traits.group_size >= 32;
  return traits;
}

bool are_valid(std::span<const Verdict> verdicts, std::span<const Job> jobs) {
  const auto fits = [](const Verdict& verdict, const Job& job) {
    return verdict.choice < job.choices.size() && std::isfinite(verdict.time);
  };
  return std::ranges::equal(verdicts, jobs, fits);
}

class OpenClBackend final : public Backend {
 public:
  OpenClBackend(const Settings& settings, Overrides overrides)
      : device_(Device::open(settings.request)),
        traits_(fitted(device_->abilities(), settings)),
        overrides_(std::move(overrides)),
        tunes_(settings.tune),
        tunings_(settings.cache.value_or(DiskCache::users_folder())),
        // Drivers for the CPU have caches of their own, and compile each kernel anew to give its binary.
        binaries_(traits_.is_cpu && !settings.cache ? DiskCache("") : tunings_) {
    if (overrides_.adjust) overrides_.adjust(traits_);
  }

  std::string device() const override { return device_->name() + (traits_.fp16 ? ", fp16" : ""); }
  std::vector<std::string> option_keys() const override { return setting_keys(); }
  std::shared_ptr<TensorHandleFactory> factory() const override { return device_; }

  std::optional<std::string> refusal(const Graph& graph, const Node& node) const override {
    try {
      const Aliases aliases(graph, device_, {});
      const Inlined nothing;
      const Scene scene{traits_, graph, graph, aliases, nothing};
      const size_t arguments = lower({scene, {&node}}).front().make().arguments().size();
      if (arguments > traits_.most_arguments()) refuse("its {} arguments pass the device's limit on them", arguments);
      return std::nullopt;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;
      return error.what();
    }
  }

  bool reads_strided(const Graph& partition, size_t input, std::span<const int64_t> strides) const override {
    const TensorInfo& info = partition.info(partition.inputs[input].value);
    const int64_t size = bytes_of(info.type);
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      if (strides[axis] % size != 0 || strides[axis] / size > index_limit / std::max<int64_t>(info.shape[axis], 1))
        return false;
    }
    return true;
  }

  std::unique_ptr<Program> compile(const Graph& partition, MemoryGroup& memory) override {
    const Graph storage = traits_.fp16 ? with_half_storage(partition) : partition;
    // Only a built kernel tells whether its registers leave room for a whole group.
    for (Traits traits = traits_;; set_group_size(traits, traits.group_size / 2)) {
      // A Pad writes all of its output, so its input must lie elsewhere.
      const CanStride strides = [](const Node& node, ValueId, std::span<const int64_t>) { return !node.as<op::Pad>(); };
      Schedule schedule{BufferTable(storage, memory.factory(), strides)};
      const Fusion fusion = fuse(partition, schedule.buffers.aliases(), traits.most_arguments());
      const Scene scene{traits, partition, storage, schedule.buffers.aliases(), fusion.inlined};
      const std::vector<Wave> waves = best_waves(scene, find_jobs(scene, fusion.blocks));
      const std::string source = overrides_.preamble + schedule_waves(schedule, scene, waves, *device_, weights_);
      cl::Program kernels = build(device_->driver(), traits, source, binaries_);
      if (traits.group_size > 1 && !waves.empty() && !fits_groups(device_->driver(), kernels)) continue;
      schedule.buffers.manage(memory);
      return make_program(*device_, std::move(kernels), std::move(schedule));
    }
  }

 private:
  /// By measured times if there are any, or if the caller asks for them. Else by estimates.
  std::vector<Wave> best_waves(const Scene& scene, const std::vector<Job>& jobs) const {
    if (overrides_.judge) return make_waves(scene, jobs, overrides_.judge(jobs));
    std::vector<Verdict> verdicts = default_verdicts(jobs);
    std::vector<Wave> waves = make_waves(scene, jobs, verdicts);
    const std::string key = "tuning\n" + cache_key(device_->driver(), scene.traits) + signature(jobs, waves);
    const std::string kept = tunings_.read(key).value_or("");
    verdicts.resize(kept.size() / sizeof(Verdict));
    std::ranges::copy_n(kept.begin(), verdicts.size() * sizeof(Verdict), reinterpret_cast<char*>(verdicts.data()));
    if (!are_valid(verdicts, jobs)) {
      if (!tunes_) return waves;
      verdicts = measure(*device_, scene, jobs);
      tunings_.write(key, {reinterpret_cast<const char*>(verdicts.data()), std::span(verdicts).size_bytes()});
    }
    return make_waves(scene, jobs, verdicts);
  }

  /// It changes with the model, and with the generator's code or estimates.
  static std::string signature(std::span<const Job> jobs, std::span<const Wave> waves) {
    std::string text;
    for (const Job& job : jobs) {
      for (const Choice& choice : job.choices) text += std::to_string(std::llround(choice.cycles)) + " ";
    }
    for (const Wave& wave : waves) {
      for (const Routine& routine : wave.routines) text += routine.source();
    }
    return text;
  }

  std::shared_ptr<Device> device_;
  Traits traits_;
  Overrides overrides_;
  bool tunes_;
  DiskCache tunings_;
  DiskCache binaries_;
  WeightCache<Upload> weights_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const BackendOptions& options) { return make_backend(options, {}); }

std::unique_ptr<Backend> make_backend(const BackendOptions& options, Overrides overrides) {
  return std::make_unique<OpenClBackend>(read_settings(options), std::move(overrides));
}

}  // namespace tenon::opencl
