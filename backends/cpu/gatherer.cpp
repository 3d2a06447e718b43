#include "cpu/gatherer.hpp"

#include <algorithm>
#include <array>
#include <span>

namespace tenon::cpu {
namespace {

// These take each byte's place in the row, and return false if it is in neither piece.
bool index_narrow(Shuffle& shuffle, std::span<const int64_t> sources) {
  constexpr int block = Shuffle::block;
  for (int byte = 0; byte < block; ++byte) {
    const int part = sources[byte] < shuffle.from[0] + block ? 0 : 1;
    if (sources[byte] < shuffle.from[part]) return false;
    shuffle.bytes[part * block + byte] = static_cast<uint8_t>(sources[byte] - shuffle.from[part]);
    shuffle.bytes[(1 - part) * block + byte] = Shuffle::none;
  }
  return true;
}

// It also fails if a block needs more than four words.
bool index_wide(Shuffle& shuffle, std::span<const int64_t> sources) {
  const int64_t piece = std::ssize(sources);
  for (int64_t first = 0; first < piece; first += Shuffle::block) {
    int32_t* const words = &shuffle.words[first / 4];
    int64_t used = 0;
    for (int64_t byte = first; byte < first + Shuffle::block; ++byte) {
      const int part = sources[byte] < shuffle.from[0] + piece ? 0 : 1;
      if (sources[byte] < shuffle.from[part]) return false;
      const int64_t place = part * piece + sources[byte] - shuffle.from[part];
      const int64_t word = std::find(words, words + used, place / 4) - words;
      if (word == Shuffle::block / 4) return false;
      if (word == used) words[used++] = static_cast<int32_t>(place / 4);
      shuffle.bytes[byte] = static_cast<uint8_t>(word * 4 + place % 4);
    }
  }
  return true;
}

// None unless each piece of the result comes from two pieces of the row.
std::vector<Shuffle> shuffles_for(std::span<const ptrdiff_t> offsets, int64_t unit, int64_t row_bytes, int64_t piece) {
  const int64_t bytes = std::ssize(offsets) * unit;
  if (unit >= piece || std::min(bytes, row_bytes) < piece || bytes > piece << 10 || row_bytes > 1 << 30) return {};
  std::vector<Shuffle> shuffles;
  std::array<int64_t, sizeof(Shuffle::bytes)> room;
  const std::span sources(room.data(), piece);
  for (int64_t next = 0; next < bytes; next += piece) {
    const int64_t to = std::min(next, bytes - piece);
    for (int64_t byte = 0; byte < piece; ++byte) sources[byte] = offsets[(to + byte) / unit] + (to + byte) % unit;
    const auto [lowest, highest] = std::ranges::minmax(sources);
    Shuffle shuffle{.from = {static_cast<int32_t>(std::min(lowest, row_bytes - piece)),
                             static_cast<int32_t>(std::max<int64_t>(highest + 1 - piece, 0))},
                    .to = static_cast<int32_t>(to)};
    if (!(piece > Shuffle::block ? index_wide : index_narrow)(shuffle, sources)) return {};
    shuffles.push_back(shuffle);
  }
  return shuffles;
}

}  // namespace

Gatherer::Gatherer(const Kernels& kernels, std::vector<ptrdiff_t> offsets, int64_t unit, int64_t row_bytes)
    : kernels_(&kernels.operators), offsets_(std::move(offsets)), unit_(unit) {
  const int64_t vector_bytes = int64_t{4} * kernels.lanes;
  if (vector_bytes > Shuffle::block) shuffles_ = shuffles_for(offsets_, unit, row_bytes, vector_bytes);
  is_wide_ = !shuffles_.empty();
  if (!is_wide_) shuffles_ = shuffles_for(offsets_, unit, row_bytes, Shuffle::block);
}

void Gatherer::run(int64_t rows, SourceRows from, std::byte* to, ptrdiff_t to_row) const {
  if (!shuffles_.empty()) {
    const ShuffleKernel shuffle = is_wide_ ? kernels_->wide_shuffle : kernels_->narrow_shuffle;
    return shuffle(shuffles_.data(), {rows, std::ssize(shuffles_)}, from, to, to_row);
  }
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* const source = from.start + (from.offsets != nullptr ? from.offsets[row] : row * from.stride);
    kernels_->gather(unit_, offsets_.data(), std::ssize(offsets_), source, to + row * to_row);
  }
}

}  // namespace tenon::cpu
