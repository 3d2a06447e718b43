// Operands go from the caches straight to registers, UNROLL steps at a time. Mobile GPUs have no faster memory, and on
// others this spares a small product the barriers.
INLINE void OWN(PHASE)(PARAMETERS) {
  ROLLED for (uint pass = 0; pass < DIVIDE_UP(TILES, TEAMS); ++pass) {
    const uint tile = pass * TEAMS + TEAM;
    if (tile >= TILES || PART >= PARTS) continue;
    SUMS sums[TILE_QUADS][TILE_ROWS];
    FOR_EACH_QUAD(q) FOR_EACH_ROW(r) sums[q][r] = 0;

    ROLLED for (uint round = 0; round < ROUNDS; ++round) {
      PACK terms[UNROLL][TILE_ROWS];
      PACK weights[UNROLL][TILE_QUADS][QUAD_PACKS];
      UNROLLED for (uint u = 0; u < UNROLL; ++u) {
        const uint step = (round * PARTS + (PARTS == 1 ? 0 : PART)) * UNROLL + u;
        const uint first = step * STEP_TERMS + LANE % LANE_QUADS * PACK_TERMS;
        FOR_EACH_QUAD(q) HELPER(weights)(ARGUMENTS, step, FIRST_COLUMN + TILE_QUAD(tile, q) * 4, weights[u][q]);
        FOR_EACH_ROW(r) terms[u][r] = HELPER(terms)(ARGUMENTS, min(TILE_ROW(tile, r), ROWS - 1u), first);
      }
      UNROLLED for (uint u = 0; u < UNROLL; ++u) HELPER(multiply)(sums, terms[u], weights[u]);
    }
    HELPER(hand_in)(ARGUMENTS, tile, sums);
  }
  HELPER(add_parts)(ARGUMENTS);
}
