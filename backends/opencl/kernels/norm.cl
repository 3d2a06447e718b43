// An item is a vector of rows, each of COUNT elements. The variance has a pass of its own, so that nothing cancels.
INLINE void OWN(PHASE)(PARAMETERS) {
  const uint item = min(FIRST_ITEM + THIS_SLOT, ALL_ITEMS - 1u) * ITEM_WIDTH;

  // Measuring from one of the row's elements keeps the digits that a large mean would take.
  NUMBERS origin = 0;
  NUMBERS mean = 0;
#if CENTERED
  origin = READ_X(SOURCE(item, 0u));
  FOLD_LANES(fmax, origin)
  FOR_EACH_STEP(k) mean += READ_X(SOURCE(item, k)) - origin;
  FOLD_PARTS(NUMBERS, PLUS, mean)
  mean *= 1.0f / COUNT;
#endif

  NUMBERS squares = 0;
  FOR_EACH_STEP(k) {
    const NUMBERS deviation = READ_X(SOURCE(item, k)) - origin - mean;
    squares = MULTIPLY_ADD(deviation, deviation, squares);
  }
  FOLD_PARTS(NUMBERS, PLUS, squares)

  if (FIRST_ITEM + THIS_SLOT < ALL_ITEMS) {
    const NUMBERS factor = rsqrt(squares * (1.0f / COUNT) + EPSILON);
    FOR_EACH_STEP(k) {
      const uint index = SOURCE(item, k);
      const NUMBERS normalized = (READ_X(index) - origin - mean) * factor;
      EMIT(item, k, index, MULTIPLY_ADD(normalized, READ_SCALE(index), READ_BIAS(index)));
    }
  }
}
