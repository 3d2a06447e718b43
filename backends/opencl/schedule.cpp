#include "opencl/schedule.hpp"

#include <algorithm>
#include <map>

#include "core/overloaded.hpp"

namespace tenon::opencl {
namespace {

using Kind = BufferName::Kind;

constexpr size_t slab_capacity = size_t{16} << 20;  // bounds the host's copy; larger weights have a slab to themselves
constexpr int64_t upload_alignment = 128;

class Uploader {
 public:
  explicit Uploader(const Device& device) : device_(device) {}

  Upload add(const Packed& packed) {
    const size_t capacity = std::min<size_t>(slab_capacity, device_.abilities().allocation_bytes);
    size_t offset = round_up(std::ssize(bytes_), upload_alignment);
    if (offset + packed.bytes > capacity) {
      flush();
      offset = 0;
    }
    bytes_.reserve(capacity);
    bytes_.resize(offset + packed.bytes);
    packed.pack(std::span(bytes_).subspan(offset));
    return {slab_, offset};
  }

  void flush() {
    if (bytes_.empty()) return;
    *std::exchange(slab_, std::make_shared<Memory>()) = device_.upload(bytes_);
    bytes_.clear();
  }

 private:
  const Device& device_;
  std::shared_ptr<Memory> slab_ = std::make_shared<Memory>();
  std::vector<std::byte> bytes_;
};

class Scheduler {
 public:
  Scheduler(Schedule& schedule, const Scene& scene, const Device& device, WeightCache<Upload>& weights)
      : schedule_(schedule), scene_(scene), weights_(weights), uploader_(device), source_(scene.traits) {
    for (size_t index = 0; index < scene.graph.inputs.size(); ++index)
      ports_[scene.graph.inputs[index].value] = {Kind::input, index};
    for (size_t index = 0; index < scene.graph.outputs.size(); ++index)
      ports_[scene.graph.outputs[index].value] = {Kind::output, index};
  }

  std::string run(std::span<const Wave> waves) {
    schedule_.wave_count = waves.size();
    for (size_t first = 0, length = 0; first < waves.size(); first += length) {
      length = launch_length(scene_.traits, waves.subspan(first));
      add_launch(waves.subspan(first, length), first);
    }
    uploader_.flush();
    return source_.text();
  }

 private:
  struct Place {
    BufferName buffer;
    std::variant<BufferId, size_t> offset;
  };

  void add_launch(std::span<const Wave> waves, size_t first_wave) {
    std::vector<Place> places;
    for (const Wave& wave : waves) {
      add_step(wave);
      for (const Routine& routine : wave.routines) {
        for (const Argument& argument : routine.arguments()) places.push_back(place(argument));
      }
    }
    if (waves.size() > 1) {
      places.push_back({{Kind::status}, size_t{0}});
      places.push_back({{Kind::status}, Schedule::times_offset(first_wave)});
    }
    Launch& launch = schedule_.launches.emplace_back();
    std::vector<size_t> numbers;
    for (const auto& [buffer, offset] : places) {
      numbers.push_back(position_in(launch.buffers, buffer));
      launch.offsets.push_back(offset);
    }
    launch.call = source_.add(waves, numbers);
    launch.waves = waves.size();
  }

  void add_step(const Wave& wave) {
    std::vector<BufferId> reads;
    std::vector<BufferId> writes;
    std::string& label = schedule_.labels.emplace_back();
    for (const Routine& routine : wave.routines) {
      label += (label.empty() ? "" : " | ") + routine.label;
      for (const Argument& argument : routine.arguments()) {
        if (const auto* value = std::get_if<ValueId>(&argument.source))
          (argument.written ? writes : reads).push_back(*value);
      }
    }
    schedule_.buffers.add_step(reads, writes);
    if (wave.routines.size() > 1) return;
    const auto count = [&](ValueId value) { return scene_.graph.info(value).element_count(); };
    for (const BufferId read : reads) {
      if (wave.routines.front().may_overwrite(read) && count(read) == count(writes.front())) {
        schedule_.buffers.allow_overwrite(read, writes.front());
      }
    }
  }

  Place place(const Argument& argument) {
    const auto of_tensor = [&](ValueId value) -> Place {
      const auto port = ports_.find(scene_.aliases[value].root);
      return {port == ports_.end() ? BufferName{Kind::pool} : port->second, BufferId{value}};
    };
    const auto of_packed = [&](const Packed& packed) -> Place {
      const auto upload = [&] { return uploader_.add(packed); };
      const Upload& kept =
          *schedule_.uploads.emplace_back(packed.constant ? weights_.get(packed.constant, packed.format, upload)
                                                          : std::make_shared<const Upload>(upload()));
      return {{Kind::slab, position_in(schedule_.slabs, kept.slab)}, kept.offset};
    };
    const auto of_fault = [&](const Fault& fault) -> Place {
      const size_t offset = schedule_.status_bytes();
      schedule_.faults.push_back(fault.message);
      return {{Kind::status}, offset};
    };
    return std::visit(Overloaded{of_tensor, of_packed, of_fault}, argument.source);
  }

  Schedule& schedule_;
  const Scene& scene_;
  WeightCache<Upload>& weights_;
  Uploader uploader_;
  ProgramSource source_;
  std::map<ValueId, BufferName> ports_;
};

}  // namespace

std::string schedule_waves(Schedule& schedule, const Scene& scene, std::span<const Wave> waves, const Device& device,
                           WeightCache<Upload>& weights) {
  return Scheduler(schedule, scene, device, weights).run(waves);
}

}  // namespace tenon::opencl
