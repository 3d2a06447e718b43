#include "opencl/opencl.hpp"

#include <unordered_map>

#include "backend/weight_cache.hpp"
#include "core/overloaded.hpp"
#include "opencl/fusion.hpp"
#include "opencl/lowering.hpp"
#include "opencl/program.hpp"
#include "opencl/sources.hpp"

namespace tenon::opencl {
namespace {

/// The text of one program, in which kernels that are alike appear once.
class ProgramSource {
 public:
  /// Returns the kernel's name in the program.
  const std::string& add(const Kernel& kernel) {
    const auto [entry, is_new] = names_.try_emplace(kernel.source(""), fmt::format("kernel_{}", names_.size()));
    if (is_new) text_ += kernel.source(entry->second);
    return entry->second;
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_{sources::prelude};
  std::unordered_map<std::string, std::string> names_;
};

class OpenClBackend final : public Backend {
 public:
  std::string device() const override { return device_->name(); }
  std::shared_ptr<TensorHandleFactory> factory() const override { return device_; }

  std::optional<std::string> refusal(const Graph& graph, const Node& node) const override {
    try {
      lower({device_->limits(), graph, node});
      return std::nullopt;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;
      return error.what();
    }
  }

  std::unique_ptr<Program> compile(const Graph& partition, MemoryGroup& memory) override {
    Schedule schedule{BufferTable(partition, memory.factory())};
    ProgramSource source;
    for (const Block& block : fuse(partition)) {
      if (schedule.buffers.is_alias(*block.node)) continue;
      for (const Kernel& kernel : lower({device_->limits(), partition, *block.node, block.epilogue})) {
        schedule.launches.push_back(
            {source.add(kernel), add_step(kernel, schedule.buffers), kernel.global_size(), kernel.group_size()});
      }
    }
    schedule.buffers.manage(memory);
    for (const Constant& constant : schedule.buffers.constants()) {
      schedule.constants.push_back(weights_.get(constant, "as is", [&] { return device_->upload(constant.bytes()); }));
    }
    return build_program(*device_, source.text(), std::move(schedule));
  }

 private:
  /// Declares the tensors that `kernel` reads and writes, uploads its other arguments, and returns all of them.
  std::vector<Operand> add_step(const Kernel& kernel, BufferTable& buffers) {
    std::vector<BufferId> reads;
    std::vector<BufferId> writes;
    std::vector<Operand> operands;
    for (const Argument& argument : kernel.arguments()) {
      const auto place = Overloaded{
          [&](ValueId value) -> Operand { return (argument.written ? writes : reads).emplace_back(value); },
          [&](const Tensor& table) -> Operand {
            return std::make_shared<const Memory>(device_->upload(table.bytes()));
          },
          [&](const Packed& packed) -> Operand {
            return weights_.get(packed.constant, packed.format, [&] { return device_->upload(packed.pack().bytes()); });
          }};
      operands.push_back(std::visit(place, argument.source));
    }
    buffers.add_step(reads, writes);
    return operands;
  }

  std::shared_ptr<Device> device_ = Device::shared();
  WeightCache<Memory> weights_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const BackendOptions& /*options*/) { return std::make_unique<OpenClBackend>(); }

}  // namespace tenon::opencl
