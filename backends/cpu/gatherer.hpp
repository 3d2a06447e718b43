#pragma once

#include <vector>

#include "cpu/kernels/operator_kernels.hpp"

namespace tenon::cpu {

/// Fills rows with the units at fixed places of other rows. Small units that lie near each other move by shuffles.
class Gatherer {
 public:
  /// `offsets` are in bytes, within a row of `row_bytes`.
  Gatherer(const Kernels& kernels, std::vector<ptrdiff_t> offsets, int64_t unit, int64_t row_bytes);

  /// Whether listed rows that repeat are gathered only once.
  bool shares_repeats() const { return !shuffles_.empty(); }

  void run(int64_t rows, SourceRows from, std::byte* to, ptrdiff_t to_row) const;

 private:
  const OperatorKernels* kernels_;
  std::vector<ptrdiff_t> offsets_;
  int64_t unit_;
  std::vector<Shuffle> shuffles_;  // or none
  bool is_wide_ = false;
};

}  // namespace tenon::cpu
