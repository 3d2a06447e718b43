// The group fetches each operand once, for a round of UNROLL steps of each part, and shares it through local memory.
// The next round's loads are under way while this one's are multiplied. Each team has at most one tile.
//
// The terms lie there as [ROWS][TERM_PITCH] packs, and then the weights as [step][QUAD_PACKS][STEP_UNITS].
#define ROUND_STEPS (PARTS * UNROLL)
#define ROW_PACKS (ROUND_STEPS * LANE_QUADS)
#define STEP_UNITS (COLUMNS / 4 * LANE_ROWS)
#define FOR_EACH_SHARE(turn, unit, units)                                                                         \
  UNROLLED for (uint turn = 0, unit = work_item; turn < DIVIDE_UP(units, GROUP_SIZE); ++turn, unit += GROUP_SIZE) \
      if ((units) % GROUP_SIZE == 0 || unit < (units))

INLINE void HELPER(fetch)(PARAMETERS, uint round, private PACK* terms, private PACK weights[][QUAD_PACKS]) {
  FOR_EACH_SHARE(turn, unit, ROUND_STEPS * STEP_UNITS) {
    const uint column = FIRST_COLUMN + unit % STEP_UNITS / LANE_ROWS * 4;
    HELPER(weights)(ARGUMENTS, round * ROUND_STEPS + unit / STEP_UNITS, column, weights[turn]);
  }
  FOR_EACH_SHARE(turn, unit, ROWS * ROW_PACKS) {
    terms[turn] = HELPER(terms)(ARGUMENTS, unit / ROW_PACKS, (round * ROW_PACKS + unit % ROW_PACKS) * PACK_TERMS);
  }
}

INLINE void OWN(PHASE)(PARAMETERS) {
  local PACK* shared_terms = (local PACK*)(scratch + BORROWED);
  local PACK* shared_weights = shared_terms + ROWS * TERM_PITCH;
  const bool has_tile = PART < PARTS;
  SUMS sums[TILE_QUADS][TILE_ROWS];
  FOR_EACH_QUAD(q) FOR_EACH_ROW(r) sums[q][r] = 0;

  PACK next_terms[DIVIDE_UP(ROWS * ROW_PACKS, GROUP_SIZE)];
  PACK next_weights[DIVIDE_UP(ROUND_STEPS * STEP_UNITS, GROUP_SIZE)][QUAD_PACKS];
  ROLLED for (uint round = 0; round <= ROUNDS; ++round) {
    if (round < ROUNDS) HELPER(fetch)(ARGUMENTS, round, next_terms, next_weights);

    if (round > 0 && has_tile) {
      STEP_UNROLLING for (uint u = 0; u < UNROLL; ++u) {
        const uint step = u * PARTS + (PARTS == 1 ? 0 : PART);
        PACK terms[TILE_ROWS];
        PACK weights[TILE_QUADS][QUAD_PACKS];
        FOR_EACH_ROW(r) {
          const uint row = min(TILE_ROW(TEAM, r), ROWS - 1u);
          terms[r] = shared_terms[row * TERM_PITCH + step * LANE_QUADS + LANE % LANE_QUADS];
        }
        FOR_EACH_QUAD(q) {
          const uint unit = min(TILE_QUAD(TEAM, q), COLUMNS / 4 - 1u) / LANE_QUADS * LANES + LANE;
          UNROLLED for (uint pack = 0; pack < QUAD_PACKS; ++pack) {
            weights[q][pack] = shared_weights[(step * QUAD_PACKS + pack) * STEP_UNITS + unit];
          }
        }
        HELPER(multiply)(sums, terms, weights);
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (round == ROUNDS) break;

    FOR_EACH_SHARE(turn, unit, ROUND_STEPS * STEP_UNITS) {
      UNROLLED for (uint pack = 0; pack < QUAD_PACKS; ++pack) {
        const uint line = unit / STEP_UNITS * QUAD_PACKS + pack;
        shared_weights[line * STEP_UNITS + unit % STEP_UNITS] = next_weights[turn][pack];
      }
    }
    FOR_EACH_SHARE(turn, unit, ROWS * ROW_PACKS) {
      shared_terms[unit / ROW_PACKS * TERM_PITCH + unit % ROW_PACKS] = next_terms[turn];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (has_tile) HELPER(hand_in)(ARGUMENTS, TEAM, sums);
  HELPER(add_parts)(ARGUMENTS);
}
