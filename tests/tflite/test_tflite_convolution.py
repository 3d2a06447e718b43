import struct

import numpy as np
import pytest
from tflite_models import (
    REAL,
    SAME,
    VALID,
    Node,
    Tensor,
    assert_agree,
    check,
    constant,
    describe,
    draws,
    load,
    options,
    output,
    run_litert,
    run_tenon,
    serialize,
)


def weights_for(draw, x, shape, axis, per_channel=True):
    """Weights with output channels along `axis`, and a bias, in the types that go with the activations `x`."""
    channels = shape[axis]
    if x.dtype == "float32":
        return [draw.tensor("float32", size, -1, 1).constant() for size in (shape, [channels])]
    if x.dtype == "uint8":
        weights = draw.tensor("uint8", shape, -0.4, 0.6).constant()
    else:
        weights = signed_weights(draw, shape, axis, per_channel)
    bias = constant(draw.rng.uniform(-1, 1, channels) * 100 / x.scale[0], "int64" if x.dtype == "int16" else "int32")
    bias.scale, bias.zero_point = [x.scale[0] * scale for scale in weights.scale], [0] * len(weights.scale)
    return [weights, bias]


def signed_weights(draw, shape, axis, per_channel):
    weights = constant(draw.rng.integers(-127, 128, shape), "int8")
    weights.scale = list(draw.rng.uniform(0.002, 0.006, shape[axis] if per_channel else 1))
    weights.zero_point, weights.axis = [0] * len(weights.scale), axis
    return weights


def window(draw, table, axes="HW", dilated=True):
    fields = {f"stride{axis}": draw.integer(1, 3) for axis in axes}
    fields |= {f"dilation{axis}Factor": draw.integer(1, 2) for axis in axes if dilated}
    return options(table, padding=draw.integer(SAME, VALID), fusedActivationFunction=draw.integer(0, 3), **fields)


def picture(draw, dtype, channels, spatial_rank=2):
    return draw.tensor(dtype, [draw.integer(1, 2), *draw.integers(spatial_rank, 5, 9), channels])


@pytest.mark.parametrize("dtype", REAL)
def test_conv(dtype):
    for draw in draws(24):
        groups, depth = draw.integer(1, 3), draw.integer(1, 4)
        x = picture(draw, dtype, groups * depth)
        shape = [groups * draw.integer(1, 4), *draw.integers(2, 1, 3), depth]
        operands = [x, *weights_for(draw, x, shape, 0, draw.flag())]
        check(Node("CONV_2D", operands, [output(dtype, -9, 10)], window(draw, "Conv2D")))


@pytest.mark.parametrize("dtype", REAL)
def test_depthwise(dtype):
    for draw in draws(24):
        x = picture(draw, dtype, draw.integer(1, 4))
        attributes = window(draw, "DepthwiseConv2D")
        attributes.depthMultiplier = draw.integer(1, 3)
        shape = [1, *draw.integers(2, 1, 3), x.shape[3] * attributes.depthMultiplier]
        check(Node("DEPTHWISE_CONV_2D", [x, *weights_for(draw, x, shape, 3)], [output(dtype, -6, 7)], attributes))


def test_conv_3d():
    for draw in draws():
        x = picture(draw, "float32", draw.integer(1, 3), 3)
        weights, bias = weights_for(draw, x, [*draw.integers(3, 1, 3), x.shape[4], draw.integer(1, 3)], 4)
        operands = [x, weights, bias if draw.flag() else None]
        check(Node("CONV_3D", operands, [Tensor("float32")], window(draw, "Conv3D", "DHW")))


def reversed_sizes(draw, attributes, axes, kernel):
    """The spatial sizes of a convolution's output and input, which a transposed one swaps."""
    large = draw.integers(len(axes), 5, 10)
    small = []
    for axis, size, taps in zip(axes, large, kernel, strict=True):
        extent = (taps - 1) * getattr(attributes, f"dilation{axis}Factor", 1) + 1
        positions = size if attributes.padding == SAME else size - extent + 1
        small.append(-(-positions // getattr(attributes, f"stride{axis}")))
    return small, large


@pytest.mark.parametrize("dtype", REAL)
def test_transposed(dtype):
    for draw in draws(24):
        attributes, kernel = window(draw, "TransposeConv", dilated=False), draw.integers(2, 1, 4)
        small, large = reversed_sizes(draw, attributes, "HW", kernel)
        batch, depth, channels = draw.integers(3, 1, 3)
        x = draw.tensor(dtype, [batch, *small, depth])
        weights, bias = weights_for(draw, x, [channels, *kernel, depth], 0)
        shape = draw.parameter([batch, *large, channels])
        operands = [shape, weights, x, bias][: draw.integer(3, 4)]
        check(Node("TRANSPOSE_CONV", operands, [output(dtype, -9, 10)], attributes))


def test_transposed_3d():
    for draw in draws():
        attributes, kernel = window(draw, "Conv3D", "DHW"), draw.integers(3, 1, 3)
        small, large = reversed_sizes(draw, attributes, "DHW", kernel)
        batch, depth, channels = draw.integers(3, 1, 3)
        x = draw.tensor("float32", [batch, *small, depth])
        weights, bias = weights_for(draw, x, [*kernel, channels, depth], 3)
        operands = [constant([batch, *large, channels]), weights, x, bias]
        check(Node("CONV_3D_TRANSPOSE", operands, [Tensor("float32")], attributes))


def test_media_pipe_transposed():
    for draw in draws():
        x = picture(draw, "float32", draw.integer(1, 3))
        strides, same = np.array(draw.integers(2, 1, 3)), draw.flag()
        kernel, channels = strides + draw.integers(2, 0, 2), draw.integer(1, 3)
        sizes = x.shape[1:3] * strides + (0 if same else kernel - strides)
        y = Tensor("float32", (x.shape[0], *sizes, channels))
        operands = [x, *weights_for(draw, x, [channels, *kernel, x.shape[3]], 0)]
        custom = struct.pack("<3i", 1 if same else 2, strides[1], strides[0])
        # Within LiteRT, only XNNPACK has this operator.
        check(Node("Convolution2DTransposeBias", operands, [y], custom=custom), kernels="AUTO")


@pytest.mark.parametrize("dtype", REAL)
def test_fully_connected(dtype):
    for draw in draws(24):
        x, keep = draw.tensor(dtype, draw.shape(1, 4)), draw.flag()
        depth = x.shape[-1] if keep else int(np.prod(x.shape[-draw.integer(1, 2) :]))
        weights, bias = weights_for(draw, x, [draw.integer(1, 6), depth], 0, draw.flag())
        attributes = options("FullyConnected", keepNumDims=keep, fusedActivationFunction=draw.integer(0, 3))
        operands = [x, weights, bias if draw.flag() else None]
        check(Node("FULLY_CONNECTED", operands, [output(dtype, -6, 7)], attributes))


@pytest.mark.parametrize("dtype", ["float32", "int8", "int16"])
def test_batch_matmul(dtype):
    for draw in draws(24):
        batches, (m, k, n) = draw.shape(0, 3), draw.integers(3, 1, 5)
        attributes = options("BatchMatMul", adjX=draw.flag(), adjY=draw.flag())
        a = draw.tensor(dtype, draw.broadcastable(batches) + ([k, m] if attributes.adjX else [m, k]))
        b = draw.tensor(dtype, draw.broadcastable(batches) + ([n, k] if attributes.adjY else [k, n]), -1, 2)
        check(Node("BATCH_MATMUL", [a, b.constant() if draw.flag() else b], [output(dtype, -12, 14)], attributes))


def test_float16_weights():
    for draw in draws(4):
        x = picture(draw, "float32", 3)
        halves = [draw.tensor("float16", shape).constant() for shape in ([1, 3, 2, 6], [6])]
        widened = [Tensor("float32", half.shape) for half in halves]
        check(
            *[Node("DEQUANTIZE", [half], [wide]) for half, wide in zip(halves, widened, strict=True)],
            Node("DEPTHWISE_CONV_2D", [x, *widened], [Tensor("float32")], window(draw, "DepthwiseConv2D")),
        )


@pytest.mark.parametrize(
    ("name", "table", "shape", "axis", "stored_as"),
    [
        ("CONV_2D", "Conv2D", [5, 3, 2, 4], 0, "int8"),
        ("DEPTHWISE_CONV_2D", "DepthwiseConv2D", [1, 3, 2, 8], 3, "int8"),
        ("FULLY_CONNECTED", None, [5, 4], 0, "int8"),
        ("FULLY_CONNECTED", None, [5, 4], 0, "uint8"),
    ],
)
def test_dynamic_range_weights(name, table, shape, axis, stored_as):
    """LiteRT also quantizes the activations on the way, so it is near; with real weights, it is equal."""
    for draw in draws(4):
        x, bias = picture(draw, "float32", 4), draw.tensor("float32", [shape[axis]]).constant()
        weights = signed_weights(draw, shape, axis, per_channel=stored_as == "int8")
        scales = np.reshape(weights.scale, [-1 if at == axis else 1 for at in range(len(shape))])
        real_weights = constant(weights.data * scales, "float32")
        weights.dtype = stored_as
        attributes = window(draw, table) if table else options("FullyConnected")
        quantized, real = (
            serialize(describe(Node(name, [x, w, bias], [Tensor("float32")], attributes)))
            for w in (weights, real_weights)
        )
        [actual] = run_tenon(load(quantized), [x.data])
        assert_agree(actual, *run_litert(real, [x.data]))
        np.testing.assert_allclose(actual, *run_litert(quantized, [x.data]), atol=0.1)


def test_a_channel_with_scale_zero():
    [draw] = draws(1)
    x = picture(draw, "int8", 2)
    weights, bias = weights_for(draw, x, [3, 2, 2, 2], 0)
    weights.scale[1] = bias.scale[1] = 0
    check(Node("CONV_2D", [x, weights, bias], [output("int8", -6, 7)], options("Conv2D", strideH=1, strideW=1)))


@pytest.mark.parametrize("depth", [64, 777, 25088])
def test_dynamic_range_rows_keep_their_own_precision(depth):
    """Each row is far nearer the exact product than 8 bits would be, whatever its size, and the largest sum fits."""
    rng = np.random.default_rng(depth)
    rows = rng.normal(size=(7, depth)) * np.array([[1e-20], [1e-3], [1], [1e20], [0], [1], [1]])
    rows[5], rows[6, 3] = -3, np.nan
    values = rng.integers(-128, 128, (64, depth), dtype=np.int8)
    values[0] = -128
    weights = Tensor("int8", values.shape, scale=[0.01], zero_point=[0], data=values).constant()
    x = Tensor("float32", rows.shape, data=rows.astype(np.float32))
    node = Node("FULLY_CONNECTED", [x, weights, None], [Tensor("float32")], options("FullyConnected"))
    [actual] = run_tenon(load(describe(node), "cpu"), [x.data])
    expected = x.data.astype(np.float64) @ values.T * 0.01
    assert np.isnan(actual[6]).all()
    assert (np.abs(actual - expected)[:6].max(axis=1) <= 1e-3 * np.abs(expected)[:6].max(axis=1)).all()
