#pragma once

#include <vector>

#include "cpu/kernels/operator_kernels.hpp"

namespace tenon::cpu {

/// Fills rows with the units at fixed places of other rows. Small units that lie near each other move 16 bytes at once.
class Gatherer {
 public:
  /// `offsets` are in bytes, within a row of `row_bytes`.
  Gatherer(const OperatorKernels& kernels, std::vector<ptrdiff_t> offsets, int64_t unit, int64_t row_bytes);

  void run(int64_t rows, const std::byte* from, ptrdiff_t from_row, std::byte* to, ptrdiff_t to_row) const;

 private:
  const OperatorKernels* kernels_;
  std::vector<ptrdiff_t> offsets_;
  int64_t unit_;
  std::vector<Shuffle> shuffles_;  // or none
};

}  // namespace tenon::cpu
