// Loops that compute each output from the inputs at the same place. The output may be an input's very bytes.
#pragma once

#include "cpu/kernels/vectors.hpp"

namespace tenon::cpu::TENON_ISA {

/// Writes `compute(index, lane_count)` over `count` elements.
template <class To, class Compute>
TENON_INLINE void generate(const To& writer, int64_t count, std::byte* to, const Compute& compute) {
  constexpr int width = To::width;
  if (count < width) return writer.write(compute(int64_t{0}, static_cast<int>(count)), to, static_cast<int>(count));
  // The last vector may overlap the one before, so it is read before that is written.
  const auto last = compute(count - width, Known<width>{});
  for (int64_t index = 0; index < count - width; index += width)
    writer.write(compute(index, Known<width>{}), to + index * To::size, Known<width>{});
  writer.write(last, to + (count - width) * To::size, Known<width>{});
}

template <class From, class To, class Function>
TENON_INLINE void map(const From& reader, const To& writer, int64_t count, const std::byte* from, std::byte* to,
                      const Function& function) {
  generate(writer, count, to, [&](int64_t index, auto used) TENON_INLINE_LAMBDA {
    return function(reader.read(from + index * From::size, used));
  });
}

/// `map` with one copy of `function`'s code, which may be long.
template <class Function>
[[gnu::flatten]] void map_reals(int64_t count, const std::byte* from, std::byte* to, Function function) {
  alignas(vector_bytes) std::byte last[vector_bytes];
  const int64_t bytes = count * 4;
  const int used = static_cast<int>(smaller<int64_t>(count, lanes));
  const int64_t last_place = bytes - used * 4;
  // The last vector may overlap the one before, so it is computed first and written last.
  Floats x = load(FloatTag{}, from + last_place, used);
  std::byte* target = last;
  for (int64_t place = 0;; place += vector_bytes) {
    store(function(x), target);
    if (place >= last_place) break;
    x = load_floats(from + place);
    target = to + place;
  }
  store(load_floats(last), to + last_place, used);
}

/// `map_reals` for a function that keeps the processor waiting unless it has several vectors to work on. Meanwhile it
/// fetches the bytes that lie `ahead` of both places.
template <class Function>
[[gnu::flatten]] void map_interleaved(int64_t count, const std::byte* from, std::byte* to, Function function,
                                      ptrdiff_t ahead = 1024) {
  constexpr int group = 3;
  for (; count >= (group + 1) * lanes;
       count -= group * lanes, from += group * vector_bytes, to += group * vector_bytes) {
    TENON_UNROLL
    for (int line = 0; line < group * vector_bytes; line += 64) {
      fetch_ahead(from, ahead + line);
      fetch_ahead(to, ahead + line);
    }
    Floats results[group];
    TENON_UNROLL
    for (int index = 0; index < group; ++index) results[index] = function(load_floats(from + index * vector_bytes));
    TENON_UNROLL
    for (int index = 0; index < group; ++index) store(results[index], to + index * vector_bytes);
  }
  map_reals(count, from, to, function);
}

}  // namespace tenon::cpu::TENON_ISA
