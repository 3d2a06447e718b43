// Attention on NVIDIA's matrix instructions, with the scores in registers.
//
// A warp takes a tile of 16 queries, and PARTS warps share its keys, in steps of 32. As in a product, a lane has two of
// the rows, and of each a quad of every 16 scores. Its sums are of exponentials measured from the largest score so far,
// and are scaled down whenever that grows. A group has TEAMS tiles.
#define LANE_ROW (work_item / 4 % 8)
#define LANE_QUAD (work_item % 4)
#define TEAM (work_item / 32 % TEAMS)
#define PART (work_item / 32 / TEAMS)
#define HEAD_TILES DIVIDE_UP(QUERIES, 16)
#define ALL_TILES (HEADS * HEAD_TILES)
#define BATCH (tile / HEAD_TILES)
#define DEPTH_STEPS DIVIDE_UP(DEPTH, 32)
#define QUADS (DIVIDE_UP(COLUMNS, 32) * 2)
#define QUAD_COLUMN(q) ((q) / 2 * 32 + LANE_QUAD * 8 + (q) % 2 * 4)
#define BOTH(i) UNROLLED for (uint i = 0; i < 2; ++i)
#define UP_TO(i, count) UNROLLED for (uint i = 0; i < (count); ++i)
#define IS_KEY(key) (KEYS % 32 == 0 || (key) < KEYS)
// The key whose row a lane loads, so that it ends with the scores of four neighbouring keys.
#define OWN_KEY(first, side) ((first) + LANE_ROW / 2 * 4 + (side) * 2 + LANE_ROW % 2)
// The lane's 8 halves of the 32 from `first` on in a row, or zeros past its end.
#define READ_HALVES(read, start, first, length)                                     \
  ((length) % 32 == 0 || (first) + LANE_QUAD * 8 < (length)                         \
       ? as_uint4(read((start) + min((first) + LANE_QUAD * 8, (uint)(length) - 8))) \
       : (uint4)0)
#define HELPER(name) OWN(JOIN(PHASE, name))

INLINE void HELPER(score)(PARAMETERS, uint tile, uint first_key, private uint4 queries[][2], private float4* scores) {
  BOTH(r) scores[r] = 0;
  UP_TO(step, DEPTH_STEPS) {
    uint4 keys[2];
    BOTH(side) {
      keys[side] = READ_HALVES(READ_K, K_START + min(OWN_KEY(first_key, side), KEYS - 1u) * DEPTH, step * 32, DEPTH);
    }
    multiply_half_matrices(scores, queries[step], keys);
  }
  const uint column = first_key + LANE_QUAD * 4;
  BOTH(r) {
    const uint row = min(tile % HEAD_TILES * 16 + r * 8 + LANE_ROW, QUERIES - 1u);
    scores[r] = RESULT(scores[r], row, column);
    if (KEYS % 32 != 0) scores[r] = (uint4)(0, 1, 2, 3) + column < (uint4)KEYS ? scores[r] : (float4)(-INFINITY);
  }
}

// A row of `tops` is its largest score, and one of `totals` the lane's share of the sum of its exponentials.
INLINE void HELPER(step)(PARAMETERS, uint tile, uint first_key, private uint4 queries[][2], private float* tops,
                         private float* totals, private float4 sums[][2]) {
  uint4 values[QUADS / 2][4];
  UP_TO(step, QUADS / 2) UP_TO(line, 4) {
    const uint key = OWN_KEY(first_key + line / 2 * 16, line % 2);
    const uint4 loaded = READ_HALVES(READ_V, V_START + min(key, KEYS - 1u) * COLUMNS, step * 32, COLUMNS);
    values[step][line] = IS_KEY(key) ? loaded : (uint4)0;
  }
  float4 scores[2][2];
  BOTH(block) HELPER(score)(ARGUMENTS, tile, first_key + block * 16, queries, scores[block]);

  uint4 shares[2];
  BOTH(r) {
    const float4 larger = fmax(scores[0][r], scores[1][r]);
    float top = fmax(fmax(tops[r], fmax(larger.s0, larger.s1)), fmax(larger.s2, larger.s3));
    BOTH(bit) top = fmax(top, as_float(shuffle_xor(as_uint(top), bit + 1)));
    const float fading = native_exp(tops[r] - top);
    const float4 low = native_exp(scores[0][r] - top);
    const float4 high = native_exp(scores[1][r] - top);
    const float4 both = low + high;
    tops[r] = top;
    totals[r] = MULTIPLY_ADD(totals[r], fading, (both.s0 + both.s1) + (both.s2 + both.s3));
    UP_TO(q, QUADS) sums[q][r] *= fading;
    shares[r] = as_uint4(to_halves8((float8)(low, high)));
  }
  UP_TO(q, QUADS) {
    uint2 pairs[4];
    UP_TO(line, 4) pairs[line] = q % 2 == 0 ? values[q / 2][line].lo : values[q / 2][line].hi;
    const uint4 columns[2] = {transpose_halves((uint4)(pairs[0].s0, pairs[1].s0, pairs[2].s0, pairs[3].s0)),
                              transpose_halves((uint4)(pairs[0].s1, pairs[1].s1, pairs[2].s1, pairs[3].s1))};
    multiply_half_matrices(sums[q], shares, columns);
  }
}

// The total is 0 if every score is minus infinity, and NaN if one is NaN or infinity.
INLINE void HELPER(finish)(PARAMETERS, uint tile, uint tile_row, uint column, float4 sums, float total) {
  const uint row = tile % HEAD_TILES * 16 + tile_row;
  if (tile >= ALL_TILES || row >= QUERIES || column >= COLUMNS) return;
  const float4 results = ZEROES_NANS && !(total > 0.0f) ? (float4)0 : sums * reciprocal(total);
  EMIT(0, 0, (BATCH * QUERIES + row) * COLUMNS + column, results);
}

// A row in local memory holds a part's quads of sums, and then one with its top and its total.
#define SHARED_ROW(part, row) ((local float4*)(scratch + BORROWED) + ((part) * TEAMS * 16 + (row)) * (COLUMNS / 4 + 1))

INLINE void HELPER(add_parts)(PARAMETERS) {
  barrier(CLK_LOCAL_MEM_FENCE);
  ROLLED for (uint quad = work_item; quad < TEAMS * 16 * (COLUMNS / 4); quad += GROUP_SIZE) {
    const uint row = quad / (COLUMNS / 4);
    float top = -FLT_MAX;
    UP_TO(part, PARTS) top = fmax(top, SHARED_ROW(part, row)[COLUMNS / 4].s0);
    float4 sums = 0;
    float total = 0;
    UP_TO(part, PARTS) {
      const float fading = native_exp(SHARED_ROW(part, row)[COLUMNS / 4].s0 - top);
      sums = MULTIPLY_ADD(SHARED_ROW(part, row)[quad % (COLUMNS / 4)], (float4)fading, sums);
      total = MULTIPLY_ADD(SHARED_ROW(part, row)[COLUMNS / 4].s1, fading, total);
    }
    HELPER(finish)(ARGUMENTS, group * TEAMS + row / 16, row % 16, quad % (COLUMNS / 4) * 4, sums, total);
  }
}

INLINE void OWN(PHASE)(PARAMETERS) {
  const uint tile = group * TEAMS + TEAM;
  if (PART < PARTS && tile < ALL_TILES) {
    uint4 queries[DEPTH_STEPS][2];
    float4 sums[QUADS][2];
    float tops[2] = {-FLT_MAX, -FLT_MAX};
    float totals[2] = {0, 0};
    BOTH(r) {
      const uint start = Q_START + min(tile % HEAD_TILES * 16 + r * 8 + LANE_ROW, QUERIES - 1u) * DEPTH;
      UP_TO(step, DEPTH_STEPS) queries[step][r] = READ_HALVES(READ_Q, start, step * 32, DEPTH);
      UP_TO(q, QUADS) sums[q][r] = 0;
    }
    ROLLED for (uint round = 0; round < DIVIDE_UP(KEYS, 32 * PARTS); ++round) {
      const uint first_key = (round * PARTS + (PARTS == 1 ? 0 : PART)) * 32;
      if (KEYS % (32 * PARTS) == 0 || first_key < KEYS) {
        HELPER(step)(ARGUMENTS, tile, first_key, queries, tops, totals, sums);
      }
    }
    BOTH(r) {
      const uint row = r * 8 + LANE_ROW;
      BOTH(bit) totals[r] += as_float(shuffle_xor(as_uint(totals[r]), bit + 1));
      UP_TO(q, QUADS) {
        if (PARTS == 1) {
          HELPER(finish)(ARGUMENTS, tile, row, QUAD_COLUMN(q), sums[q][r], totals[r]);
        } else if (QUAD_COLUMN(q) < COLUMNS) {
          SHARED_ROW(PART, TEAM * 16 + row)[QUAD_COLUMN(q) / 4] = sums[q][r];
        }
      }
      if (PARTS > 1 && LANE_QUAD == 0) {
        SHARED_ROW(PART, TEAM * 16 + row)[COLUMNS / 4] = (float4)(tops[r], totals[r], 0, 0);
      }
    }
  }
  if (PARTS > 1) HELPER(add_parts)(ARGUMENTS);
}
