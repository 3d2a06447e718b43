// How a product is cut up among work-groups and work-items, and how long each way is likely to take.
// "kernels/product.cl" explains the terms.
#pragma once

#include <vector>

#include "opencl/generator/expressions.hpp"
#include "opencl/generator/routine.hpp"
#include "opencl/traits.hpp"

namespace tenon::opencl {

enum class Arithmetic {
  numbers,  ///< floats, or integers less their zero points
  halves,
  bytes,  ///< dot products of four
  half_matrices,
  byte_matrices,
};

/// `batches` products of [rows, depth] and [depth, columns].
struct Product {
  int64_t batches = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 1;
  Arithmetic arithmetic = Arithmetic::numbers;
  DataType sums = DataType::float32;
  int64_t piece_terms = 1;  ///< how many of a row's terms one load fetches
  int64_t term_bytes = 4;
  int64_t weight_bytes = 4;
  int64_t taps = 1;
  bool windowed = false;
  bool skips_absent_terms = false;  ///< instead of multiplying their weights by zero; only `numbers` can
  int64_t finishing = 30;           ///< about how many instructions take a quad of sums to results

  bool has_matrices() const { return arithmetic >= Arithmetic::half_matrices; }
  bool has_bytes() const { return arithmetic == Arithmetic::bytes || arithmetic == Arithmetic::byte_matrices; }
  int64_t lane_rows() const { return has_matrices() ? 8 : 1; }
  int64_t lane_quads() const { return has_matrices() ? 4 : 1; }
  int64_t pack_terms() const { return has_bytes() ? 16 : (has_matrices() ? 8 : 4); }
  int64_t step_terms() const { return pack_terms() * lane_quads(); }
  /// The columns of one batch, padded as they are in packed weights.
  int64_t batch_slots() const { return round_up(columns, lane_quads() * 4); }
};

/// The time of one work-group, in cycles.
struct GroupTime {
  double busy = 0;     ///< in which some part of its compute unit is fully used
  double waiting = 0;  ///< for memory, which other groups on the unit can use

  GroupTime operator+(const GroupTime& other) const { return {busy + other.busy, waiting + other.waiting}; }
  double total() const { return busy + waiting; }
};

/// About what a load that misses the first cache waits.
inline constexpr double load_cycles = 550;
/// And what an instruction waits the first time, when it comes from afar too.
inline constexpr double fetch_cycles = 3;

/// Of a whole routine, with its launch.
double routine_cycles(const Traits& traits, int64_t groups, GroupTime time);

struct Tiling {
  int64_t rows;  ///< of the patch
  int64_t columns;
  int64_t tile_rows;
  int64_t tile_quads;
  int64_t parts;
  int64_t unroll;
  bool staged;
  bool slim = false;  ///< as in `Routine`
  GroupTime time = {};

  int64_t groups(const Product& product) const {
    return product.batches * divide_up(product.rows, rows) * divide_up(product.columns, columns);
  }
  /// In packs. It keeps the rows that neighbouring lanes read in different banks.
  int64_t term_pitch(const Product& product) const { return ((parts * unroll) | 1) * product.lane_quads(); }
  /// For staged operands, and then for partial sums.
  int64_t local_bytes(const Product& product) const;
};

/// The ways to compute a whole product, with one tile for each team.
std::vector<Tiling> tilings(const Traits& traits, const Product& product);

/// More of them in float32, if the traits allow slim groups. Their work-items have the registers for larger tiles, and
/// several groups share a compute unit. Matrix instructions gain little from that.
std::vector<Tiling> slim_tilings(const Traits& traits, const Product& product, int64_t siblings);

/// The best way for one group to compute a given patch, with this much local memory to spare.
Tiling patch_tiling(const Traits& traits, const Product& product, int64_t rows, int64_t columns, int64_t local_room);

}  // namespace tenon::opencl
