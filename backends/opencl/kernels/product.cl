// Matrix products, and convolutions as products whose rows are pixels and whose terms are [tap][channel].
//
// The group computes a patch of ROWS x COLUMNS results of one BATCH. ROW gives each of its rows in the whole matrix,
// or -1. The patch is cut into tiles, and a team computes a tile: one work-item, or a warp with matrix instructions.
// Each lane keeps TILE_ROWS rows of TILE_QUADS quads. PARTS teams share the steps of one tile.
// One of "direct_product.cl" and "staged_product.cl" follows this file, and brings the operands to the teams.
#define LANES (LANE_ROWS * LANE_QUADS)
#define TILES_DOWN DIVIDE_UP(ROWS, TILE_ROWS * LANE_ROWS)
#define TILES_ACROSS DIVIDE_UP(COLUMNS, TILE_QUADS * LANE_QUADS * 4)
#define TILES (TILES_DOWN * TILES_ACROSS)
#define TEAMS (TILES < GROUP_SIZE / LANES / PARTS ? TILES : GROUP_SIZE / LANES / PARTS)
#define STEP_TERMS (PACK_TERMS * LANE_QUADS)
#define ROUNDS DIVIDE_UP(DEPTH, STEP_TERMS * PARTS * UNROLL)
#define IS_TERM(k) (ROUNDS * UNROLL * PARTS * STEP_TERMS == DEPTH || (k) < DEPTH)
#define QUAD_PACKS (LANES == 1 ? 4 : 2)

#define LANE (work_item % LANES)
#define TEAM (work_item / LANES % TEAMS)
#define PART (work_item / LANES / TEAMS)
// Four neighbouring work-items take a square of tiles if they can, since loads that pairs share take half the time.
#define SIDE (LANES == 1 && TILES_DOWN % 2 == 0 && TILES_ACROSS % 2 == 0 ? 2 : 1)
#define TILE_Y(tile) ((tile) / (SIDE * TILES_ACROSS) * SIDE + (tile) / SIDE % SIDE)
#define TILE_X(tile) ((tile) % (SIDE * TILES_ACROSS) / (SIDE * SIDE) * SIDE + (tile) % SIDE)
#define TILE_ROW(tile, r) ((TILE_Y(tile) + (r) * TILES_DOWN) * LANE_ROWS + LANE / LANE_QUADS)
#define TILE_QUAD(tile, q) ((TILE_X(tile) + (q) * TILES_ACROSS) * LANE_QUADS + LANE % LANE_QUADS)
#define FOR_EACH_ROW(r) UNROLLED for (uint r = 0; r < TILE_ROWS; ++r)
#define FOR_EACH_QUAD(q) UNROLLED for (uint q = 0; q < TILE_QUADS; ++q)
#define HELPER(name) OWN(JOIN(PHASE, name))

// The terms of a row from `first` on. They come in pieces, none of which straddles two taps.
INLINE PACK HELPER(terms)(PARAMETERS, uint patch_row, uint first) {
  const uint row = max(ROW(patch_row), 0);
  union { PIECE pieces[PACK_TERMS / PIECE_TERMS]; PACK whole; } pack;
  UNROLLED for (uint piece = 0; piece < PACK_TERMS / PIECE_TERMS; ++piece) {
    const uint k = first + piece * PIECE_TERMS;
#if WINDOWED
    const int pixel = SOURCE_PIXEL(row, k / GROUP_INPUTS);
    const bool exists = IS_TERM(k) & (pixel >= 0);
    const uint index = X_START((uint)pixel, patch_row) + k % GROUP_INPUTS;
#else
    const bool exists = IS_TERM(k);
    const uint index = X_START(row, patch_row) + k;
#endif
    // Padding reads the first element and drops it: without a branch, the loads of many steps overlap.
    const PIECE loaded = READ_X(exists ? index : 0);
    pack.pieces[piece] = exists ? loaded : (PIECE)(X_PADDING);
  }
  return CENTERED(pack.whole);
}

INLINE void HELPER(weights)(PARAMETERS, uint step, uint column, private PACK* packs) {
#if PACKED
  // A step of zeros follows the last.
  const uint slot = BATCH * BATCH_SLOTS + min(column, BATCH_SLOTS - 4u);
  const uint stored_step = IS_TERM(step * STEP_TERMS) ? step : DIVIDE_UP(DEPTH, STEP_TERMS);
  UNROLLED for (uint pack = 0; pack < QUAD_PACKS; ++pack) {
    packs[pack] = READ_PACK(LANES == 1 ? (stored_step * 4 + pack) * (SLOTS / 4) + slot / 4
                                       : ((stored_step * (SLOTS / 16) + slot / 16) * 2 + pack) * 32 + work_item % 32);
  }
#else
  const uint k = step * 4;
  PACK lines[4];
  UNROLLED for (uint line = 0; line < 4; ++line) {
#if W_DEPTH_LAST
    const uint start = W_START + min(column + line, ALL_COLUMNS - 1u) * DEPTH;
    lines[line] = READ_QUAD(W_WIDTH, PACK, READ_W, start, k, DEPTH);
#else
    const uint start = W_START + min(k + line, DEPTH - 1u) * ALL_COLUMNS;
    lines[line] = READ_QUAD(W_WIDTH, PACK, READ_W, start, column, ALL_COLUMNS);
#endif
  }
#if W_DEPTH_LAST
  packs[0] = (PACK)(lines[0].s0, lines[1].s0, lines[2].s0, lines[3].s0);
  packs[1] = (PACK)(lines[0].s1, lines[1].s1, lines[2].s1, lines[3].s1);
  packs[2] = (PACK)(lines[0].s2, lines[1].s2, lines[2].s2, lines[3].s2);
  packs[3] = (PACK)(lines[0].s3, lines[1].s3, lines[2].s3, lines[3].s3);
#else
  UNROLLED for (uint line = 0; line < 4; ++line) packs[line] = lines[line];
#endif
  UNROLLED for (uint line = 0; line < 4; ++line) {
    packs[line] = IS_TERM(k + line) ? packs[line] - W_ZERO(column) : (PACK)0;
  }
#endif
}

INLINE bool HELPER(is_result)(PARAMETERS, uint patch_row, uint patch_column) {
  return patch_row < ROWS && patch_column < COLUMNS && ROW(patch_row) >= 0 && FIRST_COLUMN + patch_column < ALL_COLUMNS;
}

INLINE void HELPER(finish)(PARAMETERS, uint patch_row, uint patch_column, SUMS sums) {
  if (!HELPER(is_result)(ARGUMENTS, patch_row, patch_column)) return;
  const int row = ROW(patch_row);
  const uint column = FIRST_COLUMN + patch_column;
  const RESULTS results = RESULT(sums, row, column);
  EMIT_QUAD(patch_row, patch_column, Y_START(row) + column, ALL_COLUMNS - column, results);
}

INLINE void HELPER(multiply)(private SUMS sums[][TILE_ROWS], private PACK* terms, private PACK weights[][QUAD_PACKS]) {
  FOR_EACH_QUAD(q) {
#if LANES == 1
    FOR_EACH_ROW(r) sums[q][r] = MULTIPLY(sums[q][r], terms[r], weights[q]);
#else
    UNROLLED for (uint r = 0; r < TILE_ROWS; r += 2) MULTIPLY(&sums[q][r], &terms[r], weights[q]);
#endif
  }
}

INLINE void HELPER(hand_in)(PARAMETERS, uint tile, private SUMS sums[][TILE_ROWS]) {
#if PARTS == 1 && WIDTH == 4 && FINISH_LOADS
  // All loads of a residual come before the first store. A compiler cannot move them there, and each would wait alone.
  FINISHED finished[TILE_QUADS][TILE_ROWS];
  UNROLLED for (uint stores = 0; stores < 2; ++stores) FOR_EACH_ROW(r) FOR_EACH_QUAD(q) {
    const uint patch_row = TILE_ROW(tile, r), patch_column = TILE_QUAD(tile, q) * 4;
    if (!HELPER(is_result)(ARGUMENTS, patch_row, patch_column)) continue;
    const int row = ROW(patch_row);
    const uint column = FIRST_COLUMN + patch_column;
    if (stores) {
      PLACE(patch_row, patch_column, Y_START(row) + column, finished[q][r]);
    } else {
      finished[q][r] = FINISH(Y_START(row) + column, RESULT(sums[q][r], row, column));
    }
  }
#else
  local SUMS* partial_sums = (local SUMS*)(scratch + BORROWED);
  FOR_EACH_ROW(r) FOR_EACH_QUAD(q) {
    if (PARTS == 1) {
      HELPER(finish)(ARGUMENTS, TILE_ROW(tile, r), TILE_QUAD(tile, q) * 4, sums[q][r]);
    } else if (TILE_ROW(tile, r) < ROWS && TILE_QUAD(tile, q) < COLUMNS / 4) {
      partial_sums[(PART * ROWS + TILE_ROW(tile, r)) * (COLUMNS / 4) + TILE_QUAD(tile, q)] = sums[q][r];
    }
  }
#endif
}

INLINE void HELPER(add_parts)(PARAMETERS) {
#if PARTS > 1
  local const SUMS* partial_sums = (local const SUMS*)(scratch + BORROWED);
  barrier(CLK_LOCAL_MEM_FENCE);
  ROLLED for (uint quad = work_item; quad < ROWS * COLUMNS / 4; quad += GROUP_SIZE) {
    SUMS sums = 0;
    _Pragma("unroll 8") for (uint part = 0; part < PARTS; ++part) {
      sums += partial_sums[part * (ROWS * COLUMNS / 4) + quad];
    }
    HELPER(finish)(ARGUMENTS, quad / (COLUMNS / 4), quad % (COLUMNS / 4) * 4, sums);
  }
#endif
}
