// An item is a vector of rows, each of COUNT elements. The quantized form follows SoftmaxRule.
INLINE void OWN(PHASE)(PARAMETERS) {
  const uint item = min(FIRST_ITEM + THIS_SLOT, ALL_ITEMS - 1u) * ITEM_WIDTH;

  NUMBERS largest = LOWEST;
  FOR_EACH_STEP(k) largest = MAXIMUM(largest, LOGIT(SOURCE(item, k)));
  FOLD_PARTS(NUMBERS, MAXIMUM, largest)

  SUMS sum = 0;
  FOR_EACH_STEP(k) sum += EXPONENTIAL(LOGIT(SOURCE(item, k)) - largest);
  FOLD_PARTS(SUMS, PLUS, sum)

  if (FIRST_ITEM + THIS_SLOT < ALL_ITEMS) {
    const FACTORS factor = FACTOR(sum);
    FOR_EACH_STEP(k) EMIT(item, k, SOURCE(item, k), RESULT(LOGIT(SOURCE(item, k)) - largest, factor));
  }
}
