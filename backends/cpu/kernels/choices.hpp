// Kernels that make booleans, and that choose by them.
#pragma once

#include "cpu/kernels/elementwise.hpp"

namespace tenon::cpu::TENON_ISA {

inline void compare(Comparison comparison, int64_t count, Run a, Run b, std::byte* to) {
  const RealCodec reals({});
  const Floats less = splat(comparison.less);
  const Floats equal = splat(comparison.equal);
  const Floats greater = splat(comparison.greater);
  const Floats unordered = splat(comparison.unordered);
  generate(ByteCodec({Format::uint8}), count, to, [&](int64_t index, auto used) TENON_INLINE_LAMBDA {
    const Floats x = read_run(reals, a, index, used);
    const Floats y = read_run(reals, b, index, used);
    return hn::IfThenElse(hn::Lt(x, y), less,
                          hn::IfThenElse(hn::Gt(x, y), greater, hn::IfThenElse(hn::Eq(x, y), equal, unordered)));
  });
}

// Moving a float changes none of its bits, so this serves integers too.
inline void select_words(int64_t count, Run condition, Run if_true, Run if_false, std::byte* to) {
  const RealCodec words({});
  const ByteCodec booleans({Format::uint8});
  generate(words, count, to, [&](int64_t index, auto used) TENON_INLINE_LAMBDA {
    return hn::IfThenElse(hn::Eq(read_run(booleans, condition, index, used), splat(0)),
                          read_run(words, if_false, index, used), read_run(words, if_true, index, used));
  });
}

inline void mask_scores(float scale, bool replaces, int64_t count, Run mask, std::byte* scores) {
  const RealCodec reals({});
  generate(reals, count, scores, [&](int64_t index, auto used) TENON_INLINE_LAMBDA {
    const Floats masks = read_run(reals, mask, index, used);
    const Floats sums = hn::MulAdd(reals.read(scores + index * 4, used), splat(scale), masks);
    return replaces ? hn::IfThenElse(hn::Eq(masks, splat(0)), sums, masks) : sums;
  });
}

}  // namespace tenon::cpu::TENON_ISA
