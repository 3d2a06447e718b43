#include "opencl/program.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "opencl/timeline.hpp"
#include "opencl/transfers.hpp"

namespace tenon::opencl {
namespace {

using Kind = BufferName::Kind;

/// A buffer of the frame, the kernels that take it, and the memory that they were last given.
struct Binding {
  std::vector<std::pair<size_t, size_t>> parameters;  ///< a launch, and the buffer's number in it
  // The owner tells a new buffer from a freed one at the same address, without keeping that one's memory.
  std::weak_ptr<void> owner = {};
  void* native = nullptr;
  size_t offset = 0;

  bool holds(const Memory& memory) const {
    return native == memory.native && offset == memory.offset && !owner.expired();
  }
};

/// Has a queue and kernel objects of its own, so that sessions neither wait for one another nor share arguments.
class Runner final : public Executor {
 public:
  Runner(const Device& device, const cl::Program& program, const Schedule& schedule)
      : device_(device),
        schedule_(schedule),
        queue_(device.driver().is_callers_queue ? device.driver().queue : device.driver().new_queue()),
        status_(device.upload(std::vector<std::byte>(schedule.status_bytes()))) {
    for (const Launch& launch : schedule.launches) prepare(program, launch);
    if (!schedule.faults.empty())
      fault_copy_.emplace(device.driver().context, queue_, schedule.faults.size() * sizeof(int32_t));
  }

  ~Runner() override { queue_.finish(); }

  void run(const Frame& frame) override {
    if (kernels_.empty()) return;
    Uses uses = bind(frame);
    const std::vector<cl::Event> waits = device_.timeline().conflicts(uses, queue_());
    cl::Event done;
    try {
      for (const BoundKernel& kernel : kernels_) {
        kernel.enqueue(queue_, &kernel == &kernels_.front() ? waits : std::vector<cl::Event>(),
                       &kernel == &kernels_.back() ? &done : nullptr);
      }
      check(queue_.flush(), "clFlush");
    } catch (const Error&) {
      queue_.finish();  // nobody else knows of the kernels that did start
      throw;
    }
    device_.timeline().add(std::move(done), queue_(), std::move(uses));
    report_faults();
  }

  std::vector<double> profile(const Frame& frame) override {
    bind(frame);
    device_.timeline().await_all();
    check(queue_.finish(), "clFinish");
    const cl::CommandQueue queue = device_.driver().new_queue(CL_QUEUE_PROFILING_ENABLE);
    std::vector<cl::Event> events(kernels_.size());
    for (size_t launch = 0; launch < kernels_.size(); ++launch) kernels_[launch].enqueue(queue, {}, &events[launch]);
    check(queue.finish(), "clFinish");
    report_faults();

    std::vector<double> seconds;
    for (size_t launch = 0; launch < kernels_.size(); ++launch) {
      std::ranges::copy(wave_seconds(queue, events[launch], schedule_.launches[launch].waves, buffer_of(status_),
                                     Schedule::times_offset(seconds.size())),
                        std::back_inserter(seconds));
    }
    return seconds;
  }

 private:
  void prepare(const cl::Program& program, const Launch& launch) {
    BoundKernel& kernel = kernels_.emplace_back(program, launch.call, launch.buffers.size());
    for (size_t number = 0; number < launch.buffers.size(); ++number) {
      const BufferName name = launch.buffers[number];
      if (name.kind == Kind::slab || name.kind == Kind::status) {
        kernel.set_buffer(number, name.kind == Kind::slab ? *schedule_.slabs[name.index] : status_);
      } else {
        bindings_[name].parameters.emplace_back(kernels_.size() - 1, number);
      }
    }
    std::vector<cl_ulong> offsets;
    offsets.reserve(launch.offsets.size());
    for (const auto& offset : launch.offsets) {
      const auto* tensor = std::get_if<BufferId>(&offset);
      offsets.push_back(tensor ? schedule_.buffers.locate(*tensor).offset : std::get<size_t>(offset));
    }
    kernel.set_offsets(offsets);
  }

  Uses bind(const Frame& frame) {
    Uses uses;
    for (auto& [name, binding] : bindings_) {
      const TensorHandle& handle =
          name.kind == Kind::pool ? frame.pool : (name.kind == Kind::input ? frame.inputs : frame.outputs)[name.index];
      const Memory& memory = handle.native();
      (name.kind == Kind::input ? uses.reads : uses.writes).push_back(buffer_of(memory));
      if (binding.holds(memory)) continue;
      binding.owner.reset();
      for (const auto& [launch, number] : binding.parameters) kernels_[launch].set_buffer(number, memory);
      binding.owner = memory.owner;
      binding.native = memory.native;
      binding.offset = memory.offset;
    }
    return uses;
  }

  /// Waits for the run, if it can have faults at all.
  void report_faults() {
    if (!fault_copy_) return;
    const std::span<std::byte> copy = fault_copy_->bytes();
    const Memory faults = status_.slice(schedule_.faults_offset(), copy.size());
    read_directly(queue_, faults, copy.data());
    const std::span words(reinterpret_cast<const int32_t*>(copy.data()), schedule_.faults.size());
    const size_t first = std::ranges::find(words, 1) - words.begin();
    if (first == words.size()) return;
    std::ranges::fill(copy, std::byte{0});
    write_directly(queue_, faults, copy.data());
    throw Error(ErrorCode::invalid_argument, schedule_.faults[first] + "; check the model's inputs");
  }

  const Device& device_;
  const Schedule& schedule_;
  cl::CommandQueue queue_;
  Memory status_;
  std::optional<PinnedBytes> fault_copy_;  // every run reads it, which is quickest into pinned memory
  std::vector<BoundKernel> kernels_;
  std::map<BufferName, Binding> bindings_;
};

class BuiltProgram final : public Program {
 public:
  BuiltProgram(const Device& device, cl::Program kernels, Schedule schedule)
      : device_(device), kernels_(std::move(kernels)), schedule_(std::move(schedule)) {}

  std::unique_ptr<Executor> instantiate() const override {
    return std::make_unique<Runner>(device_, kernels_, schedule_);
  }

  std::vector<StepDescription> steps() const override {
    std::vector<StepDescription> steps = schedule_.buffers.steps();
    for (size_t wave = 0; wave < steps.size(); ++wave) steps[wave].kernel = schedule_.labels[wave];
    return steps;
  }

 private:
  const Device& device_;
  cl::Program kernels_;
  Schedule schedule_;
};

}  // namespace

std::unique_ptr<Program> make_program(const Device& device, cl::Program kernels, Schedule schedule) {
  return std::make_unique<BuiltProgram>(device, std::move(kernels), std::move(schedule));
}

}  // namespace tenon::opencl
