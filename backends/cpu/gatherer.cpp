#include "cpu/gatherer.hpp"

#include <algorithm>
#include <array>
#include <span>

namespace tenon::cpu {
namespace {

// None unless each piece of the result comes from two pieces of the row.
std::vector<Shuffle> shuffles_for(std::span<const ptrdiff_t> offsets, int64_t unit, int64_t row_bytes) {
  constexpr int64_t piece = Shuffle::size;
  const int64_t bytes = std::ssize(offsets) * unit;
  if (unit >= piece || std::min(bytes, row_bytes) < piece || bytes > 1 << 14 || row_bytes > 1 << 30) return {};
  std::vector<Shuffle> shuffles;
  for (int64_t next = 0; next < bytes; next += piece) {
    const int64_t to = std::min(next, bytes - piece);
    std::array<int64_t, piece> sources;
    for (int64_t byte = 0; byte < piece; ++byte) sources[byte] = offsets[(to + byte) / unit] + (to + byte) % unit;
    const auto [lowest, highest] = std::ranges::minmax(sources);
    Shuffle shuffle{.from = {static_cast<int32_t>(std::min(lowest, row_bytes - piece)),
                             static_cast<int32_t>(std::max<int64_t>(highest + 1 - piece, 0))},
                    .to = static_cast<int32_t>(to)};
    for (int64_t byte = 0; byte < piece; ++byte) {
      const int part = sources[byte] < shuffle.from[0] + piece ? 0 : 1;
      if (sources[byte] < shuffle.from[part]) return {};
      shuffle.indices[part][byte] = static_cast<uint8_t>(sources[byte] - shuffle.from[part]);
      shuffle.indices[1 - part][byte] = Shuffle::none;
    }
    shuffles.push_back(shuffle);
  }
  return shuffles;
}

}  // namespace

Gatherer::Gatherer(const OperatorKernels& kernels, std::vector<ptrdiff_t> offsets, int64_t unit, int64_t row_bytes)
    : kernels_(&kernels),
      offsets_(std::move(offsets)),
      unit_(unit),
      shuffles_(shuffles_for(offsets_, unit, row_bytes)) {}

void Gatherer::run(int64_t rows, const std::byte* from, ptrdiff_t from_row, std::byte* to, ptrdiff_t to_row) const {
  if (!shuffles_.empty())
    return kernels_->shuffle(shuffles_.data(), {rows, std::ssize(shuffles_)}, from, from_row, to, to_row);
  for (int64_t row = 0; row < rows; ++row)
    kernels_->gather(unit_, offsets_.data(), std::ssize(offsets_), from + row * from_row, to + row * to_row);
}

}  // namespace tenon::cpu
