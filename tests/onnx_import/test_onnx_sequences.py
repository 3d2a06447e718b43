"""Recurrent layers, attention, signals, and the products of dynamic quantization."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_cases import MICROSOFT, Const, Network, floats, ints, pick, seeded, single, sizes, values, window


def check_by_definition(network):
    """For what ONNX Runtime lacks."""
    network.check(expected=ReferenceEvaluator(network.model()).run(None, network.feeds))


def maybe(rng, operand):
    return pick(rng, None, operand)


@pytest.mark.parametrize(("operator", "gates", "functions"), [("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3)])
@seeded(10)
def test_recurrent_layers(rng, operator, gates, functions):
    steps, batch, width, cells = sizes(rng, 4)
    direction = pick(rng, "forward", "reverse", "bidirectional")
    count = 1 + (direction == "bidirectional")
    attributes = {"direction": direction, "hidden_size": cells, **pick(rng, {}, {"clip": 0.7})}

    def weights(*shape):
        return Const(values(rng, [count, *shape]) / 4)

    operands = [values(rng, [steps, batch, width]), weights(gates * cells, width), weights(gates * cells, cells)]
    operands += [maybe(rng, weights(2 * gates * cells)), maybe(rng, rng.integers(1, steps + 1, batch, np.int32))]
    operands += [maybe(rng, values(rng, [count, batch, cells]))]
    if operator == "LSTM":
        operands += [maybe(rng, values(rng, [count, batch, cells])), maybe(rng, weights(3 * cells))]
        attributes["input_forget"] = int(rng.integers(2))
    if operator == "GRU":
        attributes["linear_before_reset"] = int(rng.integers(2))
    if rng.random() < 0.4:
        attributes["activations"] = ["Sigmoid", "Softsign", "Relu"][:functions] * count
    single(operator, *operands, outputs=2 + (operator == "LSTM"), **attributes).check()


@seeded(20)
def test_attention(rng):
    batch, key_heads, sharing, queries, keys, past = sizes(rng, 6, 1, 3)
    heads = key_heads * sharing
    q, k, v = (
        values(rng, [batch, *shape]) for shape in [[heads, queries, 4], [key_heads, keys, 4], [key_heads, keys, 3]]
    )
    cache = [values(rng, [batch, key_heads, past, width]) for width in [4, 3]]
    mask = values(rng, [*pick(rng, [], [heads], [batch, 1]), queries, keys + past], pick(rng, bool, np.float32))
    attributes = {"is_causal": int(rng.integers(2)), "qk_matmul_output_mode": int(rng.integers(4))}
    attributes |= pick(rng, {}, {"softcap": 2.0}, {"scale": 0.3}, {"left_window_size": 1})
    if "softcap" in attributes:  # The evaluator caps the raw scores too, against the specification.
        attributes["qk_matmul_output_mode"] = int(rng.integers(1, 4))
    if rng.random() < 0.5:
        q, k, v = (x.transpose(0, 2, 1, 3).reshape(batch, x.shape[2], -1) for x in (q, k, v))
        attributes |= {"q_num_heads": heads, "kv_num_heads": key_heads}
    check_by_definition(
        single("Attention", q, k, v, maybe(rng, mask), *cache, outputs=pick(rng, 3, 4), opset=25, **attributes)
    )


@seeded(8)
def test_rotary_embedding(rng):
    batch, heads, steps, pairs = sizes(rng, 4, 1, 3)
    caches = [Const(values(rng, [9, pairs])) for _ in range(2)]
    operands = [values(rng, [batch, heads, steps, 6]), *caches, rng.integers(0, 9, [batch, steps])]
    single(
        "RotaryEmbedding", *operands, rotary_embedding_dim=2 * pairs, interleaved=int(rng.integers(2)), opset=23
    ).check()


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bij, bjk -> bik", [[2, 3, 4], [2, 4, 5]]),
        ("bhqd,bhkd->bqhk", [[2, 3, 4, 2], [1, 3, 5, 2]]),
        ("...ii->...i", [[2, 3, 3]]),
        ("iji", [[3, 2, 3]]),
        ("i,j", [[2], [3]]),
        ("bA", [[2, 3]]),
        ("i...j,...j", [[2, 3, 1, 4], [5, 4]]),
        ("ab,bc,cd->da", [[2, 3], [3, 4], [4, 2]]),
        ("ij,jk->", [[2, 1], [3, 2]]),
        ("ij,jk->ik", [[2, 0], [0, 3]]),
        (",i->i", [[], [3]]),
    ],
)
def test_einsum(rng, equation, shapes):
    operands = [values(rng, shape) for shape in shapes]
    single("Einsum", *operands, equation=equation).check(expected=[np.asarray(np.einsum(equation, *operands))])


@seeded(10)
def test_fourier_transforms(rng):
    x = values(rng, [2, *sizes(rng, 2, 2, 8), pick(rng, 1, 2)])
    length, axis = int(rng.integers(2, 10)), pick(rng, 1, 2)
    one_sided = int(x.shape[-1] == 1 and rng.integers(2))
    inverse = int(not one_sided and rng.integers(2))
    check_by_definition(single("DFT", x, ints(length), ints(axis), inverse=inverse, onesided=one_sided))
    half = values(rng, [2, 4, 2])
    signal = np.fft.irfft(half[..., 0] + 1j * half[..., 1], length).astype(np.float32)[..., None]
    single("DFT", half, ints(length), inverse=1, onesided=1).check(expected=[signal])
    single("STFT", values(rng, [2, 30, 1]), ints(3), values(rng, [8]), onesided=one_sided).check()


@seeded(8)
def test_integer_products(rng):
    rows, columns = sizes(rng, 2)
    depth, kind = pick(rng, 3, 300, 1100), pick(rng, np.int8, np.uint8)
    a, b = values(rng, [2, rows, depth], np.uint8), values(rng, [depth, columns], kind)
    zeros = [values(rng, [], np.uint8), values(rng, pick(rng, [], [columns]), kind)]
    exact = (a.astype(np.int32) - zeros[0]) @ (b.astype(np.int32) - zeros[1])
    single("MatMulInteger", a, Const(b), zeros[0], Const(zeros[1])).check(expected=[exact])


@seeded(16)
def test_conv_integer(rng):
    kernel = pick(rng, [1, 1], [3, 3], [3, 3], [5], [17, 17])
    groups, depth = pick(rng, 1, 1, 3), pick(rng, 1, 70) if kernel != [17, 17] else 2
    attributes, picture = window(rng, kernel)
    x, weights = values(rng, [2, groups * depth, *picture], np.uint8), values(rng, [6, depth, *kernel], np.uint8)
    zeros = [values(rng, [], np.uint8), Const(np.uint8(7))]
    single("ConvInteger", x, Const(weights), *zeros, group=groups, **attributes).check()


def test_conv_integer_is_exact_where_a_float_convolution_would_be_transformed(rng):
    x, weights = rng.integers(200, 256, [1, 50, 9, 9], np.uint8), rng.integers(200, 256, [16, 50, 3, 3], np.uint8)
    single("ConvInteger", x, Const(weights)).check()


def test_long_sums_of_extreme_integers_are_exact():
    a, b = np.full([1, 4001], 255, np.uint8), np.full([4001, 2], 255, np.uint8)
    single("MatMulInteger", a, Const(b)).check(expected=[np.full([1, 2], 4001 * 255 * 255, np.int32)])


@seeded(8)
def test_dynamic_quantization(rng):
    x = values(rng, [3, 20]) * pick(rng, 0, 1, 1) + pick(rng, 0, 20, -20)
    single("DynamicQuantizeLinear", x, outputs=3).check()
    weights = [Const(values(rng, [20, 4], np.uint8)), floats(rng.random(4)), Const(values(rng, [4], np.uint8))]
    single("DynamicQuantizeMatMul", x, *weights, floats([1, 2, 3, 4]), domain=MICROSOFT).check()
    operands = [values(rng, [3, 20], np.uint8), weights[0], floats(0.1), weights[1], Const(np.uint8(9)), weights[2]]
    single("MatMulIntegerToFloat", *operands, domain=MICROSOFT).check()


@seeded(6)
def test_blocked_quantization(rng):
    x, axis, block = values(rng, [5, 7]), int(rng.integers(2)), pick(rng, 2, 3)
    shape = [-(-size // block) if index == axis else size for index, size in enumerate(x.shape)]
    parameters = [floats(rng.random(shape) + 0.1), Const(values(rng, shape, np.int8))]
    network = Network()
    stored = network.add("QuantizeLinear", x, *parameters, axis=axis, block_size=block)
    network.check([stored, network.add("DequantizeLinear", stored, *parameters, axis=axis, block_size=block)])


@seeded(6)
def test_weights_of_four_bits(rng):
    depth = pick(rng, 32, 40)
    blocks = -(-depth // 16)
    weights = [Const(values(rng, [3, blocks, 8], np.uint8)), floats(rng.random([3, blocks]))]
    zeros = maybe(rng, Const(values(rng, [3, -(-blocks // 2)], np.uint8)))
    single(
        "MatMulNBits", values(rng, [2, depth]), *weights, zeros, K=depth, N=3, bits=4, block_size=16, domain=MICROSOFT
    ).check()


@seeded(4)
def test_qlinear_where(rng):
    def parameters():
        return [floats(rng.random() + 0.5), Const(values(rng, [], np.uint8))]

    operands = [values(rng, [3, 1], bool), values(rng, [4], np.uint8), *parameters(), values(rng, [3, 4], np.uint8)]
    single("QLinearWhere", *operands, *parameters(), *parameters(), domain=MICROSOFT).check(steps=1)
