#include "opencl/generator/tiling.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <optional>

namespace tenon::opencl {
namespace {

// A compute unit is taken to issue 4 instructions of 32 lanes a cycle, and to load 128 bytes from its own cache.
constexpr double issue_slots = 4;
constexpr double shared_cache_bytes_per_cycle = 40;
constexpr double launch_cycles = 1800;
constexpr int64_t fewest_staged_macs = 160000;  // for each compute unit
constexpr int64_t fewest_large_macs = 2000000;
constexpr int64_t reserve_registers = 24;  // which a large product takes from those left for indices
constexpr int64_t longest_unroll = 8;

struct TileShape {
  int64_t rows;
  int64_t quads;
};

struct SlimShape {
  int64_t rows;
  int64_t columns;
  TileShape tile;
  int64_t longest_round;
};

constexpr auto tile_shapes = std::to_array<TileShape>({{1, 1}, {2, 1}, {4, 1}, {2, 2}, {4, 2}, {8, 1}, {8, 2}, {4, 4}});
constexpr auto tile_counts = std::to_array<int64_t>({1, 2, 3, 4, 5, 6, 7, 8, 12, 14, 16, 24, 32, 42, 64, 128});

// Each takes about 168 registers or fewer on an H100, so that three groups fit a unit.
constexpr auto slim_shapes = std::to_array<SlimShape>({{128, 32, {8, 1}, 8},
                                                       {64, 64, {8, 1}, 8},
                                                       {32, 128, {8, 1}, 8},
                                                       {96, 64, {6, 2}, 8},
                                                       {48, 128, {6, 2}, 8},
                                                       {64, 128, {8, 2}, 4}});
constexpr int64_t most_slim_groups_on_unit = 3;
constexpr double lone_slim_group_slowdown = 1.2;  // it has too few warps to keep a unit busy

int64_t teams(const Traits& traits, const Product& product) {
  return traits.group_size / (product.lane_rows() * product.lane_quads());
}

int64_t macs_per_unit(const Traits& traits, const Product& product) {
  return product.batches * product.rows * product.columns / traits.compute_units * product.depth;
}

int64_t quad_packs(const Product& product) { return product.has_matrices() ? 2 : 4; }

int64_t pack_bytes(const Product& product) {
  return product.arithmetic == Arithmetic::halves ? 8 : 4 * bytes_of(product.sums);
}

/// The packs of one step of a whole patch.
int64_t step_packs(const Product& product, int64_t rows, int64_t columns) {
  return rows * product.lane_quads() + columns / 4 * product.lane_rows() * quad_packs(product);
}

/// The most steps that each part can take in a round. Their operands have to fit registers, and local memory if staged.
int64_t longest_round(const Traits& traits, const Product& product, const Tiling& tiling, int64_t local_room) {
  const int64_t words = bytes_of(product.sums);  // of a quad or a pack
  // Direct products gain less from more registers than from a second group on their unit.
  const bool takes_reserve =
      tiling.staged && product.has_matrices() && macs_per_unit(traits, product) >= fewest_large_macs;
  const int64_t spare =
      traits.registers + (takes_reserve ? reserve_registers : 0) - tiling.tile_rows * tiling.tile_quads * words;
  const int64_t step_words = words * (tiling.tile_rows + tiling.tile_quads * quad_packs(product));
  if (!tiling.staged)
    return std::min(longest_unroll, (spare - tiling.tile_rows * (product.windowed ? 3 : 2)) / step_words);
  const int64_t in_registers = (spare - step_words) / (product.windowed ? words + 2 : words) * traits.group_size;
  const int64_t in_local = local_room / pack_bytes(product) - tiling.rows * product.lane_quads();
  return std::min(in_registers, in_local) / (step_packs(product, tiling.rows, tiling.columns) * tiling.parts);
}

/// Spreads the steps evenly over as few rounds as `longest` allows.
int64_t even_unroll(int64_t steps, int64_t longest) { return divide_up(steps, divide_up(steps, longest)); }

GroupTime estimate(const Traits& traits, const Product& product, const Tiling& tiling, int64_t tiles) {
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const double rows = real(tiling.tile_rows);
  const double results = rows * real(tiling.tile_quads);
  const double passes = real(divide_up(tiles * tiling.parts, teams(traits, product)));
  const double rounds = real(divide_up(product.depth, product.step_terms() * tiling.parts * tiling.unroll));
  const double steps = rounds * real(tiling.unroll);
  const double pieces = real(product.pack_terms() / product.piece_terms);
  const double weight_loads = real(tiling.tile_quads * quad_packs(product));
  const double warps =
      real(round_up(divide_up(tiles * tiling.parts * product.lane_rows() * product.lane_quads(), 32), 4));

  const double term_instructions = pieces * (product.windowed ? 16 : 3);
  const double step_instructions = results * (product.has_matrices() ? 6 : 16) +
                                   (tiling.staged ? rows + weight_loads : rows * term_instructions + weight_loads * 2);
  const double other_instructions = 40 + rows * (product.windowed && !tiling.staged ? 25 : 4) +
                                    results * real(tiling.parts > 1 ? 4 : product.finishing);
  double issuing = warps / issue_slots * (steps * step_instructions + other_instructions);
  double code = (tiling.staged ? 1 : real(tiling.unroll)) * step_instructions + other_instructions;
  const double fetching = real(tiling.rows * product.term_bytes * divide_up(product.depth * 2, product.taps + 1) +
                               tiling.columns * product.weight_bytes * product.depth) /
                          shared_cache_bytes_per_cycle;
  const bool is_paired = !product.has_matrices() && divide_up(tiling.rows, tiling.tile_rows) % 2 == 0 &&
                         divide_up(tiling.columns, tiling.tile_quads * 4) % 2 == 0;
  GroupTime time;
  if (tiling.staged) {
    const double round_packs = real(step_packs(product, tiling.rows, tiling.columns) * tiling.parts * tiling.unroll);
    const double term_packs = real(tiling.rows * product.lane_quads() * tiling.parts * tiling.unroll);
    const double moving = round_packs * 6 + term_packs * term_instructions * 1.5;
    issuing += rounds * moving / (32 * issue_slots);
    code += 40 + moving / real(traits.group_size);
    const double loading = warps * steps * (rows + weight_loads) * (is_paired ? 2.5 : 4.5) + rounds * round_packs / 4;
    const double working = std::max(issuing, loading) + std::min(issuing, loading) / 3;
    // The first round's loads overlap with nothing.
    time = {0.8 * (std::max(working, fetching) + std::min(working, fetching) / rounds),
            4 * load_cycles + rounds * 100 + (rounds - 1) * std::max(0.0, load_cycles - working / rounds)};
  } else {
    const double loading = warps * steps * (rows * std::max(6.0, pieces * 3) + weight_loads * (is_paired ? 2.5 : 3.5));
    time = {issuing + std::max(loading, fetching), load_cycles * (1 + passes * rounds)};
  }
  if (tiling.parts > 1) {
    const double quads = real(tiling.rows * tiling.columns / 4);
    code += real(30 + product.finishing);
    time.busy += quads * real(tiling.parts) / 4 + quads * real(product.finishing) / (32 * issue_slots);
    time.waiting += 50 + std::ceil(quads / real(traits.group_size)) * real(100 + tiling.parts * 12);
  }
  time.waiting += fetch_cycles * code;
  return time;
}

/// Calls `visit` with each sensible way to compute this patch in tiles of this shape.
template <class Visit>
void for_each_split(const Traits& traits, const Product& product, int64_t rows, int64_t columns, TileShape tile,
                    int64_t local_room, const Visit& visit) {
  if (product.has_matrices() && tile.rows == 1) return;
  const bool is_smallest = tile.rows * tile.quads == (product.has_matrices() ? 2 : 1);
  const int64_t tiles =
      divide_up(rows, tile.rows * product.lane_rows()) * divide_up(columns, tile.quads * product.lane_quads() * 4);
  // In a chain, staging a small product gains it less than its registers cost the others.
  const bool may_stage = traits.fast_local_memory &&
                         (!traits.ptx || macs_per_unit(traits, product) >= fewest_staged_macs) &&
                         tiles <= teams(traits, product) && columns % (product.lane_quads() * 4) == 0;
  const int64_t steps = divide_up(product.depth, product.step_terms());
  const int64_t most_parts = std::max<int64_t>(
      1, std::min({teams(traits, product) / tiles, steps, local_room / (rows * columns * bytes_of(product.sums))}));
  const auto try_split = [&](int64_t parts, bool staged) {
    Tiling tiling{rows, columns, tile.rows, tile.quads, parts, 1, staged};
    const int64_t longest = longest_round(traits, product, tiling, local_room);
    if (longest < 1 && (staged || !is_smallest)) return;
    tiling.unroll = even_unroll(divide_up(steps, parts), std::max<int64_t>(longest, 1));
    tiling.time = estimate(traits, product, tiling, tiles);
    visit(tiling);
  };
  int64_t previous = 0;
  for (const int64_t wanted :
       {most_parts, static_cast<int64_t>(std::bit_floor<uint64_t>(most_parts)), divide_up(most_parts, 2)}) {
    const int64_t parts = divide_up(steps, divide_up(steps, wanted));
    if (std::exchange(previous, parts) == parts) continue;
    try_split(parts, false);
    if (may_stage) try_split(parts, true);
  }
}

}  // namespace

int64_t Tiling::local_bytes(const Product& product) const {
  const int64_t operands = rows * term_pitch(product) + parts * unroll * step_packs(product, 0, columns);
  return std::max(staged ? operands * pack_bytes(product) : 0,
                  parts == 1 ? 0 : parts * rows * columns * bytes_of(product.sums));
}

double routine_cycles(const Traits& traits, int64_t groups, GroupTime time) {
  const auto turns = static_cast<double>(divide_up(groups, traits.compute_units));
  // Many groups take turns on a unit, and hide some of one another's waits.
  return launch_cycles + turns * time.busy + std::min(turns, 2 + turns * 0.7) * time.waiting;
}

std::vector<Tiling> tilings(const Traits& traits, const Product& product) {
  std::vector<Tiling> all;
  for (const TileShape tile : tile_shapes) {
    const int64_t height = tile.rows * product.lane_rows();
    const int64_t width = tile.quads * product.lane_quads() * 4;
    for (const int64_t down : tile_counts) {
      if ((down - 1) * height >= product.rows) break;
      for (const int64_t across : tile_counts) {
        if ((across - 1) * width >= product.columns || down * across > teams(traits, product)) break;
        for_each_split(traits, product, down * height, across * width, tile, traits.local_bytes,
                       [&](const Tiling& tiling) { all.push_back(tiling); });
      }
    }
  }
  return all;
}

std::vector<Tiling> slim_tilings(const Traits& traits, const Product& product, int64_t siblings) {
  std::vector<Tiling> all;
  if (!traits.slim_groups || product.arithmetic != Arithmetic::numbers || product.sums != DataType::float32) return all;
  Traits slim = traits;
  slim.group_size = slim_group_size;
  const int64_t steps = divide_up(product.depth, product.step_terms());
  for (const auto& [rows, columns, tile, longest] : slim_shapes) {
    Tiling tiling{rows, columns, tile.rows, tile.quads, 1, even_unroll(steps, longest), true, true};
    if (tiling.local_bytes(product) > traits.local_bytes) continue;
    tiling.time = estimate(slim, product, tiling, rows / tile.rows * columns / (tile.quads * 4));
    // The groups on a unit hide one another's waits.
    const int64_t turns = divide_up(tiling.groups(product) * siblings, traits.compute_units);
    tiling.time.waiting /= static_cast<double>(std::min(turns, most_slim_groups_on_unit));
    if (turns == 1) tiling.time.busy *= lone_slim_group_slowdown;
    all.push_back(tiling);
  }
  return all;
}

Tiling patch_tiling(const Traits& traits, const Product& product, int64_t rows, int64_t columns, int64_t local_room) {
  std::optional<Tiling> best;
  for (const TileShape tile : tile_shapes) {
    for_each_split(traits, product, rows, round_up(columns, 4), tile, local_room, [&](const Tiling& tiling) {
      if (!best || tiling.time.total() < best->time.total()) best = tiling;
    });
  }
  return *best;
}

}  // namespace tenon::opencl
