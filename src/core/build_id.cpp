#include "core/build_id.hpp"

#include <link.h>

#include <algorithm>
#include <cstring>
#include <span>

namespace tenon {
namespace {

using Segment = ElfW(Phdr);

std::string_view id_among_notes(std::string_view notes, size_t alignment) {
  const auto padded = [&](size_t size) { return (size + alignment - 1) / alignment * alignment; };
  for (ElfW(Nhdr) note{}; notes.size() >= sizeof(note);) {
    std::memcpy(&note, notes.data(), sizeof(note));
    const size_t start = padded(sizeof(note) + note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof(note)).starts_with(ELF_NOTE_GNU))
      return notes.substr(start, note.n_descsz);
    notes.remove_prefix(std::min(notes.size(), start + padded(note.n_descsz)));
  }
  return {};
}

/// If `object` holds `id`, fills that in and ends the search.
int read_own_id(dl_phdr_info* object, size_t /*size*/, void* id) {
  const std::span<const Segment> segments(object->dlpi_phdr, object->dlpi_phnum);
  const uintptr_t place = reinterpret_cast<uintptr_t>(id) - object->dlpi_addr;
  const auto holds_id = [&](const Segment& segment) {
    return segment.p_type == PT_LOAD && place - segment.p_vaddr < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, holds_id)) return 0;
  auto& found = *static_cast<std::string_view*>(id);
  for (const Segment& segment : segments) {
    if (segment.p_type != PT_NOTE || !found.empty()) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
    const auto* notes = reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
    found = id_among_notes({notes, segment.p_memsz}, std::max<size_t>(segment.p_align, 4));
  }
  return 1;
}

}  // namespace

std::string_view build_id() {
  static std::string_view id;
  [[maybe_unused]] static const int searched = dl_iterate_phdr(read_own_id, &id);
  return id;
}

}  // namespace tenon
