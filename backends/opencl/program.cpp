#include "opencl/program.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "opencl/timeline.hpp"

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
    if (!schedule.faults.empty()) map_fault_copy();
  }

  ~Runner() override {
    if (!fault_copy_.empty()) queue_.enqueueUnmapMemObject(pinned_, fault_copy_.data());
    queue_.finish();
  }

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
    BoundKernel& kernel = kernels_.emplace_back(program, launch.call, schedule_.traits, launch.buffers.size());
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

  /// Every run reads the faults, which is quickest into memory that the driver has pinned.
  void map_fault_copy() {
    const size_t bytes = schedule_.faults.size() * sizeof(int32_t);
    cl_int status = CL_SUCCESS;
    pinned_ = cl::Buffer(device_.driver().context, CL_MEM_ALLOC_HOST_PTR, bytes, nullptr, &status);
    check(status, "clCreateBuffer");
    void* mapped =
        queue_.enqueueMapBuffer(pinned_, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, nullptr, nullptr, &status);
    check(status, "clEnqueueMapBuffer");
    fault_copy_ = {static_cast<int32_t*>(mapped), schedule_.faults.size()};
  }

  /// Waits for the run, if it can have faults at all.
  void report_faults() {
    if (fault_copy_.empty()) return;
    check(clEnqueueReadBuffer(queue_(), buffer_of(status_), CL_TRUE, schedule_.faults_offset(),
                              fault_copy_.size_bytes(), fault_copy_.data(), 0, nullptr, nullptr),
          "clEnqueueReadBuffer");
    const size_t first = std::ranges::find(fault_copy_, 1) - fault_copy_.begin();
    if (first == fault_copy_.size()) return;
    std::ranges::fill(fault_copy_, 0);
    check(clEnqueueWriteBuffer(queue_(), buffer_of(status_), CL_TRUE, schedule_.faults_offset(),
                               fault_copy_.size_bytes(), fault_copy_.data(), 0, nullptr, nullptr),
          "clEnqueueWriteBuffer");
    throw Error(ErrorCode::invalid_argument, schedule_.faults[first] + "; check the model's inputs");
  }

  const Device& device_;
  const Schedule& schedule_;
  cl::CommandQueue queue_;
  Memory status_;
  cl::Buffer pinned_;
  std::span<int32_t> fault_copy_;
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
