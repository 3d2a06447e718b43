// Depthwise convolutions. An item is a run of TILE pixels of one row and a quad of channels, and the group computes
// ITEMS of them from FIRST_ITEM on. They are numbered within a region of REGION_HEIGHT x REGION_WIDTH pixels and
// REGION_CHANNELS, which continues into the following pictures.
#define QUADS DIVIDE_UP(REGION_CHANNELS, 4)
#define RUNS DIVIDE_UP(REGION_WIDTH, TILE)

INLINE void OWN(PHASE)(PARAMETERS) {
  ROLLED for (uint slot = work_item; slot < ITEMS; slot += GROUP_SIZE) {
    const uint item = FIRST_ITEM + slot;
    const uint region_channel = item % QUADS * 4;
    const uint region_x = item / QUADS % RUNS * TILE;
    const uint region_y = item / (QUADS * RUNS) % REGION_HEIGHT;
    const uint picture = FIRST_PICTURE + item / (QUADS * RUNS * REGION_HEIGHT);
    const uint channel = FIRST_CHANNEL + region_channel;
    const uint x = FIRST_X + region_x;
    const uint y = FIRST_Y + region_y;
    if (picture >= PICTURES || y >= OUT_HEIGHT || channel >= ALL_COLUMNS) continue;

    SUMS sums[TILE];
    UNROLLED for (uint t = 0; t < TILE; ++t) sums[t] = 0;
    ROW_UNROLLING for (uint tap_y = 0; tap_y < KERNEL_HEIGHT; ++tap_y) {
      const uint source_y = SOURCE_Y(y, tap_y);
      COLUMN_UNROLLING for (uint tap_x = 0; tap_x < KERNEL_WIDTH; ++tap_x) {
        const SUMS weights = READ_PACK((tap_y * KERNEL_WIDTH + tap_x) * (SLOTS / 4) + channel / 4);
        UNROLLED for (uint t = 0; t < TILE; ++t) {
          // In this form, the compiler sees which taps of neighbouring pixels read the same input.
          const uint source_x = SOURCE_X(x, 0) + (t * STRIDE_WIDTH + tap_x * DILATION_WIDTH);
          const bool exists = (source_y < IN_HEIGHT) & (source_x < IN_WIDTH);
          const uint start = X_START(exists ? X_PIXEL(picture, source_y, source_x) : 0);
          const SUMS loaded = READ_QUAD(WIDTH, SUMS, READ_X, start, channel, ALL_COLUMNS);
          sums[t] = ADD_TAP(exists ? loaded - X_ZERO : (SUMS)0, weights, sums[t]);
        }
      }
    }

    UNROLLED for (uint t = 0; t < TILE; ++t) {
      if (x + t >= OUT_WIDTH) continue;
      const uint pixel = (picture * OUT_HEIGHT + y) * OUT_WIDTH + x + t;
      const RESULTS results = RESULT(sums[t], pixel, channel);
      EMIT_QUAD(region_y * REGION_WIDTH + region_x + t, region_channel, pixel * ALL_COLUMNS + channel,
                ALL_COLUMNS - channel, results);
    }
  }
}
