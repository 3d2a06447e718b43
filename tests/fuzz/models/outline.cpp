#include "fuzz/models/outline.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <random>

#include "fuzz/target.hpp"

namespace tenon::fuzz {
namespace {

using Form = Part::Form;

/// A part, by where it is.
struct Place {
  Part* table;
  size_t index;

  Part& part() const { return table->parts[index]; }
  bool is_like(const Place& other) const {
    return table->kind == other.table->kind && part().number == other.part().number;
  }
};

std::vector<Place> places_in(Part& root) {
  std::vector<Place> places;
  const auto add = [&](Part& table) {
    for (size_t index = 0; index < table.parts.size(); ++index) places.push_back({&table, index});
  };
  add(root);
  for (size_t done = 0; done < places.size();) add(places[done++].part());
  return places;
}

class Changer {
 public:
  Changer(Part& model, uint32_t seed) : places_(places_in(model)), random_(seed) {}

  void take_from(Part& donor) {
    const std::vector<Place> offered = places_in(donor);
    if (offered.empty()) return;
    const Place& gift = offered[below(offered.size())];
    if (const Place* like = any([&](const Place& place) { return place.is_like(gift); }); like && below(4) != 0) {
      like->part() = gift.part();
    } else if (const Place* host = any([&](const Place& place) { return place.table->kind == gift.table->kind; })) {
      host->table->parts.push_back(gift.part());
    }
  }

  void change() {
    const bool wants_value = below(5) != 0;
    const Place* place = any([&](const Place& each) { return !wants_value || each.part().form != Form::table; });
    if (place == nullptr) return;
    if (!wants_value) return rearrange(*place);
    const Part before = place->part();
    change_value(*place);
    if (below(3) != 0) return;
    // Types, shapes and names must agree among tensors, so the same change is made wherever it applies.
    for (const Place& other : places_) {
      if (other.is_like(*place) && other.part().form == before.form && other.part().value == before.value &&
          other.part().bytes == before.bytes) {
        other.part() = place->part();
      }
    }
  }

 private:
  size_t below(size_t count) { return random_() % count; }

  template <class Test>
  const Place* any(const Test& passes) {
    std::vector<const Place*> passing;
    for (const Place& place : places_) {
      if (passes(place)) passing.push_back(&place);
    }
    return passing.empty() ? nullptr : passing[below(passing.size())];
  }

  int64_t other_integer(int64_t old) {
    constexpr std::array powers{7, 8, 12, 15, 16, 20, 24, 30, 31, 31, 31, 32, 40, 47, 62, 63, 63};
    switch (below(6)) {
      case 0: return static_cast<int64_t>(static_cast<uint64_t>(old) + (below(2) == 0 ? 1 : ~uint64_t{0}));
      case 1: return static_cast<int64_t>(below(3)) - 1;
      case 2: return static_cast<int64_t>(below(12)) - 3;
      case 3: return static_cast<int64_t>(below(below(4) == 0 ? 220 : 34));
      default: {
        const uint64_t size = (uint64_t{1} << powers[below(powers.size())]) - below(2);
        return static_cast<int64_t>(below(3) == 0 ? -size : size);
      }
    }
  }

  int64_t other_real() {
    using Limits = std::numeric_limits<float>;
    constexpr std::array reals{0.0F,
                               0.5F,
                               1.0F,
                               3.0F,
                               1e-3F,
                               1e-10F,
                               1e-30F,
                               1e-44F,
                               1e3F,
                               3e9F,
                               1e19F,
                               Limits::max(),
                               Limits::min(),
                               Limits::infinity(),
                               Limits::quiet_NaN()};
    const float real = reals[below(reals.size())];
    return std::bit_cast<uint32_t>(below(4) == 0 ? -real : real);
  }

  void rearrange(const Place& place) {
    std::vector<Part>& parts = place.table->parts;
    const auto position = parts.begin() + static_cast<std::ptrdiff_t>(place.index);
    switch (below(3)) {
      case 0: parts.erase(position); break;
      case 1: parts.insert(position, Part(*position)); break;
      default: *position = Part(any([&](const Place& other) { return other.is_like(place); })->part());
    }
  }

  void change_value(const Place& place) {
    Part& part = place.part();
    if (part.form == Form::list) return change_list(part);
    // The fields of a .tflite operator's options are all taken for integers, and some are floats.
    part.value = part.form == Form::real || below(16) == 0 ? other_real() : other_integer(part.value);
  }

  void change_list(Part& list) {
    const size_t width = list.width != 0 ? list.width : std::array<size_t, 4>{1, 4, 4, 8}[below(4)];
    const size_t count = list.bytes.size() / width;
    const size_t start = below(std::max<size_t>(count, 1)) * width;
    switch (count == 0 ? below(3) : below(width == 1 ? 5 : 12)) {
      case 0: list.bytes = mutate_bytes(list.bytes); break;
      case 1:
        list.bytes =
            any([&](const Place& other) { return other.part().form == Form::list && other.part().width == list.width; })
                ->part()
                .bytes;
        break;
      case 2: list.bytes.insert(start, count == 0 ? std::string(width, '\0') : list.bytes.substr(start, width)); break;
      case 3: list.bytes.erase(start, width); break;
      default: {
        int64_t element = 0;
        std::memcpy(&element, &list.bytes[start], width);
        element = width == 4 && below(3) == 0 ? other_real() : other_integer(element);
        std::memcpy(&list.bytes[start], &element, width);
      }
    }
  }

  std::vector<Place> places_;
  std::minstd_rand random_;
};

}  // namespace

void change(Part& model, Part* donor, uint32_t seed) {
  Changer changer(model, seed);
  donor != nullptr ? changer.take_from(*donor) : changer.change();
}

std::vector<Part*> parts_numbered(Part& table, uint32_t number) {
  std::vector<Part*> found;
  for (Part& part : table.parts) {
    if (part.number == number) found.push_back(&part);
  }
  return found;
}

void fit(std::string& bytes, const std::vector<int64_t>& shape, size_t element_size) {
  constexpr size_t largest = 8192;
  size_t size = element_size;
  for (const int64_t length : shape) {
    if (static_cast<size_t>(length) > largest || size * length > largest) return;
    size *= length;
  }
  if (element_size == 0) return;
  while (!bytes.empty() && bytes.size() < size) bytes += bytes;
  bytes.resize(size);
}

}  // namespace tenon::fuzz
