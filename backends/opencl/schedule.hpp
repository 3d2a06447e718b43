#pragma once

#include <algorithm>
#include <compare>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "backend/weight_cache.hpp"
#include "opencl/device.hpp"
#include "opencl/generator/program_source.hpp"
#include "tenon/backend/buffer_table.hpp"

namespace tenon::opencl {

/// Bytes that were packed at compile time. Many share one slab, since each buffer costs time to make and to launch
/// with.
struct Upload {
  std::shared_ptr<Memory> slab;
  size_t offset;
};

/// One of the buffers of a run.
struct BufferName {
  enum class Kind { pool, input, output, slab, status };
  Kind kind;
  size_t index = 0;

  auto operator<=>(const BufferName&) const = default;
};

struct Launch {
  KernelCall call;
  std::vector<BufferName> buffers;
  std::vector<std::variant<BufferId, size_t>> offsets;  ///< of each argument: a tensor's, or a number of bytes
  size_t waves;
};

/// A partition as the device will run it. Each wave is a step of `buffers`.
///
/// Each session has a status buffer: the counters of chains, then the times that they note, then a word for each fault.
struct Schedule {
  BufferTable buffers;
  std::vector<Launch> launches = {};
  std::vector<std::string> labels = {};  ///< of each wave
  std::vector<std::shared_ptr<const Upload>> uploads = {};
  std::vector<std::shared_ptr<Memory>> slabs = {};
  std::vector<std::string> faults = {};
  size_t wave_count = 0;

  /// Of the times of a chain that starts with this wave. There is room for one more than it has waves.
  static size_t times_offset(size_t wave) { return chain_counter_bytes + 2 * wave * sizeof(uint64_t); }
  size_t faults_offset() const { return times_offset(wave_count); }
  size_t status_bytes() const { return faults_offset() + faults.size() * sizeof(int32_t); }
};

/// Appends `item` if it is new.
template <class Item>
size_t position_in(std::vector<Item>& items, const Item& item) {
  const size_t position = std::ranges::find(items, item) - items.begin();
  if (position == items.size()) items.push_back(item);
  return position;
}

/// Adds the waves' steps and launches to `schedule`, uploads what they need, and returns the source of their kernels.
std::string schedule_waves(Schedule& schedule, const Scene& scene, std::span<const Wave> waves, const Device& device,
                           WeightCache<Upload>& weights);

}  // namespace tenon::opencl
