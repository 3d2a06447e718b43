// Gathers the kernels of the instruction set named by TENON_ISA.
#include "cpu/kernels/copies.hpp"
#include "cpu/kernels/dots.hpp"
#include "cpu/kernels/products.hpp"
#include "cpu/kernels/row_words.hpp"
#include "cpu/kernels/slides.hpp"
#include "cpu/kernels/winograd.hpp"

namespace tenon::cpu::TENON_ISA {

extern const OperatorKernels operator_kernels;
extern const Kernels kernels;
constexpr Kernels kernels = {
    .lanes = lanes,
    .has_masks = has_masks,
    .steps = steps,
    .products =
        {
            run_product<DenseReal>,
            run_product<DensePairs>,
            run_product<DenseNarrowPairs>,
            run_product<DenseRescaledPairs>,
            run_product<DenseRawPairs>,
#ifdef TENON_BYTE_STEPS
            run_product<DenseBytes>,
#else
            nullptr,
#endif
            twin_product<DenseReal>(),
#ifdef TENON_QUADS
            twin_product<DenseBytes>(),
#else
            nullptr,
#endif
            run_dots<DotReal>,
            run_dots<DotPairs>,
            run_product<ChannelwiseReal>,
            run_product<ChannelwisePairs>,
            run_slides<ChannelwiseReal>,
            run_slides<ChannelwisePairs>,
        },
    .to_points = to_points,
    .from_points = from_points,
    .round_rows = round_rows,
    .copy = copy,
    .recode = recode,
    .pack_pairs = pack_pairs,
    .operators = operator_kernels,
};

}  // namespace tenon::cpu::TENON_ISA
