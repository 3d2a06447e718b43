"""Quantized models, in the QDQ form and in the QOperator form."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx_cases import MICROSOFT, Const, Network, floats, ints, pick, run_peer, seeded, single, sizes, values, window


def parameters(rng, dtype, scale, count=()):
    """A scale near `scale`, and a zero point near the middle of `dtype`."""
    middle = 128 if dtype == np.uint8 else 0
    return floats(scale * rng.uniform(0.7, 1.4, count)), Const(np.array(middle + rng.integers(-20, 20, count), dtype))


def activation(rng, shape, dtype):
    return values(rng, shape, dtype), *parameters(rng, dtype, 0.02)


def weights(rng, shape, axis):
    """Symmetric int8, with one scale or one for each index along `axis`."""
    count = pick(rng, (), shape[axis])
    scale = floats(0.01 * rng.uniform(0.5, 1.5, count))
    return Const(values(rng, shape, np.int8)), scale, Const(np.zeros(count, np.int8))


def bias(rng, count):
    return Const(rng.integers(-5000, 5000, count, np.int32))


def byte_type(rng):
    return pick(rng, np.uint8, np.int8)


@seeded(24)
def test_quantize_and_dequantize(rng):
    dtype = pick(rng, np.uint8, np.int8, np.int16)
    shape, axis = sizes(rng, 3, 2), int(rng.integers(-3, 3))
    scale, zero = parameters(rng, dtype, 0.02, pick(rng, (), shape[axis]))
    scale, zero = pick(rng, (scale, zero), (scale, zero), (scale, None), (scale.array, zero.array))
    single("QuantizeLinear", values(rng, shape), scale, zero, axis=axis).check()
    single("DequantizeLinear", values(rng, shape, dtype), scale, zero, axis=axis).check()


def test_quantize_saturates_and_rounds_half_to_even():
    x = np.float32([-1e9, -1.5, -0.5, 0.5, 1.5, 2.5, 1e9])
    network = single("QuantizeLinear", x, floats(1), output_dtype=TensorProto.INT8)
    network.check(expected=[np.int8([-128, -2, 0, 0, 2, 2, 127])])


@pytest.mark.parametrize("scale", [floats(1), np.float32(1)])
def test_quantized_nan_is_the_lowest_value_whether_or_not_the_scale_is_constant(scale):
    single("QuantizeLinear", np.float32([np.nan, 3]), scale, Const(np.int8(1))).check(expected=[np.int8([-128, 4])])


@pytest.mark.parametrize("scale", [0, -0.5])
def test_dequantize_by_a_scale_that_is_not_positive(rng, scale):
    single("DequantizeLinear", values(rng, [8], np.int8), floats(scale), Const(np.int8(3))).check()


def test_parameters_computed_from_constants(rng):
    network = Network()
    zero = network.add("Cast", ints(100), to=TensorProto.UINT8)
    scale = network.add("Mul", floats(0.01), floats(3))
    network.add("DequantizeLinear", network.add("QuantizeLinear", values(rng, [30]), scale, zero), scale, zero)
    network.check()


def test_other_operators_see_plain_integers(rng):
    network = Network()
    scale, zero = parameters(rng, np.uint8, 0.05)
    q = network.add("QuantizeLinear", values(rng, [2, 6]), scale, zero)
    padded = network.add("Pad", q, ints([0, 1, 0, 1]))
    outputs = [q, padded, network.add("Cast", q, to=TensorProto.FLOAT), network.add("Add", q, q)]
    outputs.append(network.add("DequantizeLinear", padded, *parameters(rng, np.uint8, 0.3)))
    network.check(outputs)


def check_product(make_network, peer=None):
    """Checks a product on uint8 activations, and on the same ones as int8, which ONNX Runtime cannot do exactly.

    `make_network` passes the activations and their zero points through the function that it is given.
    """

    def signed(operand):
        if isinstance(operand, Const):
            return Const(signed(operand.array))
        return (operand ^ 128).astype(np.int8) if operand.dtype == np.uint8 else operand

    unsigned = make_network(list)
    expected = run_peer((peer or unsigned).model(), unsigned.feeds)
    unsigned.check(expected=expected, steps=1)
    make_network(lambda operands: [signed(x) for x in operands]).check(expected=[signed(y) for y in expected], steps=1)


def convolution_case(rng):
    kernel = sizes(rng, pick(rng, 1, 2, 2), 1, 3)
    attributes, spatial = window(rng, kernel)
    attributes["group"], inputs, outputs = sizes(rng, 3, 1, 3)
    x = activation(rng, [2, attributes["group"] * inputs, *spatial], np.uint8)
    w = weights(rng, [attributes["group"] * outputs, inputs, *kernel], 0)
    return x, w, pick(rng, None, bias(rng, len(w[0].array))), parameters(rng, np.uint8, 0.06), attributes


@seeded(16)
def test_qlinear_conv(rng):
    x, w, b, result, attributes = convolution_case(rng)
    check_product(lambda typed: single("QLinearConv", *typed(x), *w, *typed(result), b, **attributes))


@seeded(16)
def test_conv_between_dequantize_and_quantize(rng):
    x, w, b, result, attributes = convolution_case(rng)
    activation_function = pick(rng, "Identity", "Relu")

    def make_network(typed):
        network = Network()
        operands = [network.add("DequantizeLinear", *typed(x)), network.add("DequantizeLinear", *w, axis=0)]
        operands.append(b and network.add("DequantizeLinear", b, floats(x[1].array * w[1].array), axis=0))
        y = network.add(activation_function, network.add("Conv", *operands, **attributes))
        network.add("QuantizeLinear", y, *typed(result))
        return network

    check_product(make_network)


@seeded(10)
def test_qlinear_mat_mul(rng):
    m, k, n = sizes(rng, 3, 1, 8)
    a, b = activation(rng, pick(rng, [m, k], [2, m, k]), np.uint8), weights(rng, [k, n], 1)
    result = parameters(rng, np.uint8, 0.06)
    # With int8 weights, this operator saturates in ONNX Runtime whatever its options, so it gets them as uint8.
    shifted = [Const(b[0].array.view(np.uint8) ^ 128), b[1], Const(b[2].array.view(np.uint8) ^ 128)]
    peer = single("QLinearMatMul", *a, *shifted, *result)
    check_product(lambda typed: single("QLinearMatMul", *typed(a), *b, *typed(result)), peer)


@seeded(16)
def test_qgemm(rng):
    m, k, n = sizes(rng, 3, 1, 8)
    trans_a, trans_b = pick(rng, 0, 1), pick(rng, 0, 1)
    a = activation(rng, [k, m] if trans_a else [m, k], np.uint8)
    b = weights(rng, [n, k] if trans_b else [k, n], 1 - trans_b)
    c, result = pick(rng, None, bias(rng, n)), pick(rng, (), parameters(rng, np.uint8, 0.06))
    attributes = {"transA": trans_a, "transB": trans_b, "alpha": pick(rng, None, 0.6), "domain": MICROSOFT}
    check_product(lambda typed: single("QGemm", *typed(a), *b, c, *typed(result), **attributes))


@seeded(5)
@pytest.mark.parametrize("operator", ["Add", "Mul", "Concat"])
def test_two_operands(rng, operator):
    dtype = byte_type(rng)
    a = activation(rng, [2, 3, 4], dtype)
    b = activation(rng, [2, 5, 4] if operator == "Concat" else pick(rng, [2, 3, 4], [3, 1], []), dtype)
    result = parameters(rng, dtype, 0.03)
    attributes = {"axis": 1} if operator == "Concat" else {}
    operands = [*result, *a, *b] if operator == "Concat" else [*a, *b, *result]
    single("QLinear" + operator, *operands, domain=MICROSOFT, **attributes).check(steps=1)

    network = Network()
    y = network.add(operator, network.add("DequantizeLinear", *a), network.add("DequantizeLinear", *b), **attributes)
    network.add("QuantizeLinear", y, *result)
    network.check(steps=1)


@seeded(3)
@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        ("QLinearSigmoid", {}),
        ("QLinearLeakyRelu", {"alpha": 0.2}),
        ("QLinearGlobalAveragePool", {"channels_last": 0}),
        ("QLinearGlobalAveragePool", {"channels_last": 1}),
        ("QLinearAveragePool", {"kernel_shape": [2, 3], "pads": [1, 1, 0, 1], "strides": [2, 1]}),
        ("QLinearAveragePool", {"kernel_shape": [2, 2], "pads": [1] * 4, "count_include_pad": 1, "channels_last": 1}),
    ],
)
def test_one_operand(rng, operator, attributes):
    dtype = byte_type(rng)
    operands = [*activation(rng, [2, 3, 4, 5], dtype), *parameters(rng, dtype, 0.015)]
    single(operator, *operands, domain=MICROSOFT, **attributes).check(steps=1)


@pytest.mark.parametrize("axis", [-1, 1])
@pytest.mark.parametrize("meaning", [11, 13])
def test_qlinear_softmax(rng, axis, meaning):
    network = Network()
    operands = [*activation(rng, [2, 3, 4], np.uint8), floats(1 / 256), Const(np.uint8(0))]
    network.add("QLinearSoftmax", *operands, domain=MICROSOFT, axis=axis, opset=meaning)
    network.check(steps=1)


@pytest.mark.parametrize("depth", [64, 514, 1500])
def test_integer_products_with_centred_int8_weights_are_exact(rng, depth):
    x = rng.integers(0, 256, (5, depth), dtype=np.uint8)
    weights = rng.integers(-128, 128, (depth, 70), dtype=np.int8)
    x[0], x[1], x[2, 1:], weights[:, 0], weights[1:, 1] = 255, 0, 3, -128, 127
    network = Network()
    network.add("MatMulInteger", x, Const(weights), np.uint8(0), Const(np.array(0, np.int8)))
    network.check(expected=[x.astype(np.int32) @ weights.astype(np.int32)])
