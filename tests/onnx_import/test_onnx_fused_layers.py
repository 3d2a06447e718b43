"""The layers that ONNX Runtime's optimizer for transformers and its quantizer write."""

import numpy as np
import pytest
from onnx_cases import MICROSOFT, Const, floats, load, pick, run_peer, seeded, single, sizes, values

import tenon


def fused(operator, *operands, **attributes):
    return single(operator, *operands, domain=MICROSOFT, **attributes)


def weights(rng, *shape):
    return Const(values(rng, shape) / 8)


@seeded(2)
def test_gelus(rng):
    x, bias = values(rng, [2, 3, 10]), weights(rng, 10)
    for network in fused("Gelu", x), fused("BiasGelu", x, bias), fused("FastGelu", x, pick(rng, bias, None)):
        network.check()
    fused("QuickGelu", x, **pick(rng, {}, {"alpha": 0.5})).check()


@pytest.mark.parametrize(("turns_a", "turns_b"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_fused_mat_mul(rng, turns_a, turns_b):
    a, b = values(rng, [2, 5, 3] if turns_a else [2, 3, 5]), values(rng, [4, 5] if turns_b else [5, 4])
    fused("FusedMatMul", a, b, alpha=0.25, transA=turns_a, transB=turns_b).check()


@seeded(6)
def test_skip_layer_normalization(rng):
    x, skip = values(rng, [2, 3, 10]), values(rng, pick(rng, [2, 3, 10], [1, 3, 10], [3, 10]))
    rest = [weights(rng, 10) for _ in range(pick(rng, 1, 2, 3))]
    network = fused("SkipLayerNormalization", x, skip, *rest, outputs=4, epsilon=0.1)
    y, mean, inverse_deviation, total = network.nodes[0].output
    expected = run_peer(network.model([y, total]), network.feeds)
    # ONNX Runtime leaves the statistics unwritten.
    expected += [expected[1].mean(-1, keepdims=True), (expected[1].var(-1, keepdims=True) + np.float32(0.1)) ** -0.5]
    network.check([y, total, mean, inverse_deviation], expected)


def lengths(rng, batch, steps):
    return rng.integers(1, steps + 1, batch, np.int32)


@seeded(8)
def test_embeddings(rng):
    batch, steps = sizes(rng, 2)
    ids, kinds = (rng.integers(count, size=[batch, steps], dtype=np.int32) for count in (9, 2))
    mask = pick(rng, None, np.int32(np.arange(steps) < lengths(rng, batch, steps)[:, None]))
    shapes = [9, 8], [6, 8], [2, 8], [8], [8]
    has_segments = pick(rng, True, False)

    def tables(make):
        return [make(shape) if has_segments or shape != [2, 8] else None for shape in shapes]

    first = [ids, kinds if has_segments else None]
    places = pick(rng, None, ids % 6)
    reals = tables(lambda shape: weights(rng, *shape))
    fused("EmbedLayerNormalization", *first, *reals, mask, places, outputs=3).check()
    stored = tables(lambda shape: Const(values(rng, shape, np.uint8)))
    scales, zeros = (
        tables(lambda _: floats(rng.uniform(0.01, 0.02))),
        tables(lambda _: Const(values(rng, [], np.uint8))),
    )
    fused("QEmbedLayerNormalization", *first, *stored, mask, *scales, *zeros, outputs=2).check()


def any_mask(rng, batch, steps):
    """The first key is never hidden from a query that has no other before it."""
    ends = lengths(rng, batch, steps)
    flags = rng.integers(2, size=[batch, *pick(rng, [], [steps]), steps], dtype=np.int32)
    flags[..., 0] = 1
    return pick(rng, None, ends, flags, flags)


@seeded(16)
def test_self_attention(rng):
    batch, steps, heads = sizes(rng, 3)
    attributes = {"num_heads": heads, "unidirectional": pick(rng, 0, 1)}
    attributes |= pick(rng, {}, {"scale": 0.3}, {"mask_filter_value": -2.0})
    widths = [4 * heads, 4 * heads, pick(rng, 4, 4, 3) * heads]
    x, mask = values(rng, [batch, steps, 7]), any_mask(rng, batch, steps)
    bias = pick(rng, None, values(rng, [pick(rng, 1, batch), heads, steps, steps]))
    unequal = {"qkv_hidden_sizes": widths} if widths[0] != widths[2] else {}
    product = weights(rng, 7, sum(widths)), weights(rng, sum(widths))
    fused("Attention", x, *product, mask, None, bias, **attributes, **unequal).check()

    columns, kind = 12 * heads, pick(rng, np.int8, np.uint8)
    each = pick(rng, [], [columns])
    product = values(rng, x.shape, np.uint8), Const(values(rng, [7, columns], kind)), weights(rng, columns)
    scales = np.float32(0.01), floats(rng.uniform(0.002, 0.004, each))
    fused("QAttention", *product, *scales, mask, np.uint8(120), Const(values(rng, each, kind)), **attributes).check()


def test_self_attention_between_starts_and_ends(rng):
    x, bounds = values(rng, [2, 5, 6]), np.int32([5, 3, 2, 0])
    fused("Attention", x, weights(rng, 6, 18), weights(rng, 18), bounds, num_heads=2).check()


def test_self_attention_with_a_past_is_refused(rng):
    x, past = values(rng, [1, 2, 6]), values(rng, [2, 1, 2, 4, 3])
    network = fused("Attention", x, weights(rng, 6, 18), weights(rng, 18), None, past, num_heads=2)
    with pytest.raises(tenon.Error, match="input 4"):
        load(network.model())


@seeded(6)
def test_dynamically_quantized_lstm(rng):
    directions, cells = pick(rng, 1, 2), 6
    each = pick(rng, [directions], [directions, 4 * cells])
    attributes = {"hidden_size": cells, "direction": ["forward", "bidirectional"][directions - 1], "outputs": 3}
    x, bias = values(rng, [4, 2, 5]) / 2, weights(rng, directions, 8 * cells)
    stored = [rng.integers(-63, 64, [directions, depth, 4 * cells], np.int8) for depth in (5, cells)]
    scales = [np.float32(rng.uniform(0.003, 0.008, each)) for _ in stored]
    zeros = Const(np.zeros(each, np.int8))
    parameters = Const(scales[0]), zeros, Const(scales[1]), zeros
    network = fused("DynamicQuantizeLSTM", x, *map(Const, stored), bias, *[None] * 4, *parameters, **attributes)
    # ONNX Runtime rounds the activations to 8 bits, and Tenon does not.
    network.check(tolerance=0.02)
    reals = [Const(w.swapaxes(1, 2) * s.reshape(directions, -1, 1)) for w, s in zip(stored, scales, strict=True)]
    plain = single("LSTM", x, *reals, bias, **attributes)
    network.check(expected=run_peer(plain.model(), plain.feeds))
