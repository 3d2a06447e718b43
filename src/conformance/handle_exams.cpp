// The handle contract, as far as it rests on a backend's factories.
#include <algorithm>

#include "conformance/check.hpp"
#include "conformance/exam.hpp"
#include "conformance/guarded_bytes.hpp"
#include "conformance/memory_file.hpp"
#include "core/fail.hpp"

namespace tenon::conformance {
namespace {

using Factory = std::shared_ptr<TensorHandleFactory>;
using Bytes = std::vector<std::byte>;

/// Throws on a fault. Returns false if the point is one that the factory says it does not have.
using Point = bool (*)(Backend&, const Factory&);

constexpr int64_t page = 4096;

void require(bool condition, std::string_view fault) {
  if (!condition) fail(ErrorCode::backend, "{}", fault);
}

/// Its period is no power of two, so that a wrong offset shows.
Bytes pattern(size_t size, size_t seed) {
  Bytes bytes(size);
  for (size_t index = 0; index < size; ++index) bytes[index] = static_cast<std::byte>((index + 37 * seed) % 251);
  return bytes;
}

void fill(const TensorHandle& handle, size_t seed) { handle.copy_from(pattern(handle.byte_count(), seed)); }

Bytes contents(const TensorHandle& handle) {
  Bytes bytes(handle.byte_count());
  handle.copy_to(bytes);
  return bytes;
}

bool holds(const TensorHandle& handle, size_t seed) { return contents(handle) == pattern(handle.byte_count(), seed); }

TensorHandle filled(const Factory& factory, Shape shape, size_t seed, const Strides& strides = {}) {
  TensorHandle handle(factory, {DataType::uint8, std::move(shape)}, strides);
  handle.allocate();
  fill(handle, seed);
  return handle;
}

bool allocate(Backend& /*backend*/, const Factory& factory) {
  std::vector<TensorHandle> handles;
  for (const int64_t size : {1, 63, 64, 0, 65, 4097, 3 << 20, 7})
    handles.push_back(filled(factory, {size}, handles.size()));
  handles[1].free();
  handles[1] = filled(factory, {200}, 1);
  for (size_t index = 0; index < handles.size(); ++index) {
    require(holds(handles[index], index), "memory did not keep what was written to it; do allocations overlap?");
  }
  return true;
}

bool map(Backend& /*backend*/, const Factory& factory) {
  if (!factory->traits().mapping) return false;
  const TensorHandle whole = filled(factory, {300}, 1);
  Bytes expected = pattern(300, 1);
  require(std::ranges::equal(whole.map().bytes(), expected), "a mapping does not show what was written");
  const TensorHandle part = whole.view_at(65, {DataType::uint8, {100}});
  std::ranges::copy(pattern(100, 2), part.map(Access::write).bytes().begin());
  std::ranges::copy(pattern(100, 2), expected.begin() + 65);
  require(contents(whole) == expected, "writing to the mapping of a part did not change exactly that part");
  require(std::ranges::equal(part.map_async(Access::read_write).wait().bytes(), pattern(100, 2)),
          "a mapping from another thread does not show the part");
  return true;
}

bool strides(Backend& /*backend*/, const Factory& factory) {
  require(holds(filled(factory, {5, 7}, 1, {12, 1}), 1), "padded rows did not keep what was written to them");
  return true;
}

bool sub_tensor(Backend& /*backend*/, const Factory& factory) {
  if (!factory->traits().sub_tensors) return false;
  const TensorHandle whole = filled(factory, {6, 10}, 1);
  const TensorHandle window = whole.sub_tensor({4, 8}, Shape{1, 1}).sub_tensor({2, 3}, Shape{1, 2});
  window.copy_from(Bytes(6, std::byte{255}));
  Bytes expected = pattern(60, 1);
  for (const int row : {2, 3}) std::fill_n(expected.begin() + 10 * row + 3, 3, std::byte{255});
  require(contents(whole) == expected, "writing to a window did not change exactly that window");
  return true;
}

bool group(Backend& /*backend*/, const Factory& factory) {
  MemoryGroup memory(factory);
  std::vector<TensorHandle> handles;
  for (const int64_t size : {100, 1000, 10})
    handles.emplace_back(factory, TensorInfo{DataType::uint8, {size}}).manage(memory);
  for (TensorHandle& handle : handles) handle.allocate();
  memory.plan();
  for (size_t round = 0; round < 2; ++round) {
    memory.acquire();
    for (size_t index = 0; index < handles.size(); ++index) fill(handles[index], round + index);
    for (size_t index = 0; index < handles.size(); ++index) {
      require(holds(handles[index], round + index), "handles in one pool overwrite each other; is the offset used?");
    }
    memory.release();
  }
  return true;
}

bool export_memory(Backend& /*backend*/, const Factory& factory) {
  bool exported = false;
  for (const MemorySource source : {MemorySource::host, MemorySource::dma_buf, MemorySource::device}) {
    const Factory& importer = source == MemorySource::device ? factory : host_factory();
    if (!factory->traits().exports.contains(source) || !importer->traits().imports.contains(source)) continue;
    const TensorHandle earlier = filled(factory, {1}, 0);
    const TensorHandle original = filled(factory, {page}, 1);
    const ExportedMemory offer = original.export_memory(source);
    const auto base = source == MemorySource::host ? reinterpret_cast<uintptr_t>(offer.memory.object) : 0;
    require((base + offer.memory.offset) % 64 == 0, "allocated memory does not start on a multiple of 64");
    TensorHandle alias(importer, original.info());
    alias.import(offer.memory);
    require(holds(alias, 1), fmt::format("an export as {} memory does not show the tensor", to_string(source)));
    fill(alias, 2);
    require(holds(original, 2), fmt::format("an export as {} memory is a copy", to_string(source)));
    exported = true;
  }
  return exported;
}

/// Runs the first few cases that the backend claims.
bool run_claimed(Backend& backend, const Setting& setting) {
  constexpr int enough = 3;
  int count = 0;
  for (const Family& family : operator_families()) {
    for (int seed = 0; seed < family.cases && count < enough; ++seed) {
      const Case test = generate(family, family.flavors[seed % family.flavors.size()], seed);
      if (test.inputs.empty() || test.inputs[0].info().element_count() < 2 || refusal(backend, test)) continue;
      const auto fault = find_fault(backend, test, reference_outputs(test), family.tolerance, setting);
      if (fault) fail(ErrorCode::backend, "{}{}", to_string(test), *fault);
      ++count;
    }
  }
  return count > 0;
}

/// The host reads and writes the outside buffer itself, so an import that is a copy gives wrong results.
bool run_imported(Backend& backend, const Factory& factory, const ExternalMemory& probe) {
  TensorHandle handle(factory, {DataType::uint8, {page}});
  try {
    handle.import(probe);
    handle.unimport();
  } catch (const Error&) {
    return false;  // Its driver may take a real dma-buf, and no stand-in for one.
  }
  return run_claimed(backend, {.factory = factory, .imported = probe.source});
}

bool import_host(Backend& backend, const Factory& factory) {
  return run_imported(backend, factory, ExternalMemory::host(GuardedBytes(page, 1, GuardedBytes::Edge::start).bytes()));
}

bool import_dma_buf(Backend& backend, const Factory& factory) {
  return run_imported(backend, factory, MemoryFile(page).external());
}

bool run(Backend& backend, const Factory& factory) {
  return run_claimed(backend, {.factory = factory, .optional_features = true});
}

Tally sit(Point point, Backend& backend, const Announce& announce) {
  Tally tally;
  for (const Factory& factory : backend.factories()) {
    const std::string description = fmt::format("the factory \"{}\":\n", factory->id());
    announce(description);
    try {
      ++(point(backend, factory) ? tally.passed : tally.declined);
    } catch (const Error& error) {
      tally.faults.push_back(description + error.what());
    }
  }
  return tally;
}

}  // namespace

std::vector<Exam> handle_exams() {
  const auto exam = [](const char* name, Point point) { return Exam{name, std::bind_front(sit, point)}; };
  return {exam("handle_allocate", allocate),
          exam("handle_map", map),
          exam("handle_strides", strides),
          exam("handle_sub_tensor", sub_tensor),
          exam("handle_group", group),
          exam("handle_export", export_memory),
          exam("handle_import_host", import_host),
          exam("handle_import_dma_buf", import_dma_buf),
          exam("handle_run", run)};
}

}  // namespace tenon::conformance
