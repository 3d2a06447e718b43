// Gathers the `OperatorKernels` of the instruction set named by TENON_ISA.
#include "cpu/kernels/casts.hpp"
#include "cpu/kernels/cells.hpp"
#include "cpu/kernels/choices.hpp"
#include "cpu/kernels/elementwise.hpp"
#include "cpu/kernels/fixed_point_cells.hpp"
#include "cpu/kernels/look_up.hpp"
#include "cpu/kernels/matrices.hpp"
#include "cpu/kernels/norms.hpp"
#include "cpu/kernels/planes.hpp"
#include "cpu/kernels/pools.hpp"
#include "cpu/kernels/reductions.hpp"
#include "cpu/kernels/sampling.hpp"
#include "cpu/kernels/softmax.hpp"

namespace tenon::cpu::TENON_ISA {

extern const OperatorKernels operator_kernels;
constexpr OperatorKernels operator_kernels = {
    .rescale = rescale,
    .look_up = look_up,
    .unary = unary,
    .binary = binary,
    .wrapping = wrapping,
    .compare = compare,
    .select_words = select_words,
    .float16 = half_casts,
    .int8 = integer_casts<int8_t>,
    .uint8 = integer_casts<uint8_t>,
    .int16 = integer_casts<int16_t>,
    .int32 = integer_casts<int32_t>,
    .int64 = integer_casts<int64_t>,
    .boolean = {integers_to_reals<uint8_t>, reals_to_booleans},
    .sum = {sum_rows, sum_columns},
    .extreme = {extreme_rows, extreme_columns},
    .real_softmax = {softmax_rows, softmax_columns},
    .byte_softmax = {byte_softmax_rows, byte_softmax_columns},
    .pool = pool,
    .normalize_rows = normalize_rows,
    .normalize_columns = normalize_columns,
    .column_moments = column_moments,
    .dot_rows = dot_rows,
    .weigh_rows = weigh_rows,
    .convolve_planes = convolve_planes,
    .mask_scores = mask_scores,
    .plain_cells = plain_cells,
    .lstm = lstm,
    .gru_reset = gru_reset,
    .gru_after_reset = gru<false>,
    .gru_resetting = gru<true>,
    .fixed_point_lstm = fixed_point::step,
    .blend = blend,
    .gather = gather,
    .narrow_shuffle = shuffle<NarrowShuffler>,
    .wide_shuffle = shuffle<WideShuffler>,
};

}  // namespace tenon::cpu::TENON_ISA
