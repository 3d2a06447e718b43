// Stores an expression: any chain of elementwise and movement operators. All loads come first, so that they overlap.
INLINE void OWN(PHASE)(PARAMETERS) {
  const uint first = (group * REPEATS * GROUP_SIZE + work_item) * WIDTH;
  VALUES values[REPEATS];
  UNROLLED for (uint repeat = 0; repeat < REPEATS; ++repeat) {
    const uint index = first + repeat * GROUP_SIZE * WIDTH;
    values[repeat] = index < COUNT ? READ_X(index) : (VALUES)0;
  }
  UNROLLED for (uint repeat = 0; repeat < REPEATS; ++repeat) {
    const uint index = first + repeat * GROUP_SIZE * WIDTH;
    if (index < COUNT) STORE(index, values[repeat]);
  }
}
