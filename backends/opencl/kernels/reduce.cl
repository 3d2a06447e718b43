// Pools and reductions. An item is a vector of outputs, each of which folds COUNT inputs. SOURCE is -1 where the k-th
// is padding. The group computes ITEMS items from FIRST_ITEM on.
INLINE void OWN(PHASE)(PARAMETERS) {
  ROLLED for (uint pass = 0; pass < DIVIDE_UP(ITEMS, GROUP_ITEMS); ++pass) {
    const uint slot = pass * GROUP_ITEMS + THIS_SLOT;
    // Spare work-items repeat the last item, so that all of them reach the barriers.
    const uint item = min(FIRST_ITEM + slot, ALL_ITEMS - 1u) * ITEM_WIDTH;

    NUMBERS total = INITIAL;
    FOR_EACH_TURN(k) {
      const int source = IS_STEP(k) ? (int)(SOURCE(item, k)) : -1;
      const NUMBERS loaded = READ_X(max(source, 0)) - X_ZERO;
      total = source < 0 ? total : FOLD(total, loaded);
    }
    FOLD_PARTS(NUMBERS, FOLD, total)

#if FINDS_INDEX
    uint first = COUNT;
    FOR_EACH_STEP(k) {
      const NUMBERS loaded = READ_X(SOURCE(item, k));
      if (loaded == total || loaded != loaded) first = min(first, k);
    }
    FOLD_PARTS(uint, min, first)
#endif
    if (THIS_PART == 0 && slot < ITEMS && FIRST_ITEM + slot < ALL_ITEMS) EMIT(0, slot * ITEM_WIDTH, item, RESULT);
  }
}
