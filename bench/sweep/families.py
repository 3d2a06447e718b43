"""Each family adds one kind of operator or block to a network, at sizes that it draws."""

import math
import random
from collections.abc import Callable
from functools import partial

import numpy as np

from .network import Network, Shape, Value


class Draw(random.Random):
    def size(self, low: int, high: int) -> int:
        """Small ones are as likely as large ones."""
        return round(math.exp(self.uniform(math.log(low), math.log(high))))

    def channels(self, low: int = 4, high: int = 768) -> int:
        """Mostly a multiple of 8, as in real networks."""
        count = self.size(low, high)
        return count if self.random() < 0.25 else -(-count // 8) * 8

    def shape(self) -> Shape:
        outer = [self.size(1, 128) for _ in range(self.randint(1, 3))]
        return (*outer, self.channels(2, 2048))

    def picture(self, net: Network, channels: int = 0, least: int = 5) -> Value:
        height = self.size(least, 256)
        width = self.choice([height, max(least, round(height * self.uniform(0.6, 1.6)))])
        return net.input(net.layout(self.choice([1, 1, 1, 2, 8]), height, width, channels or self.channels()))

    def tokens(self, net: Network, width: int = 0) -> Value:
        return net.input((self.choice([1, 1, 4]), self.size(4, 512), width or self.channels(32, 1024)))


def pointwise(net: Network, draw: Draw) -> None:
    net.conv(draw.picture(net), draw.channels(), (1, 1), draw.choice([1, 1, 1, 2]))


def conv(net: Network, draw: Draw) -> None:
    kernel = draw.choice([(3, 3), (3, 3), (3, 3), (5, 5), (7, 7), (1, 7), (3, 1), (2, 2)])
    stride, dilation = draw.choice([(1, 1), (1, 1), (2, 1), (2, 1), (1, 2), (1, 6)])
    net.conv(draw.picture(net), draw.channels(), kernel, stride, dilation=dilation)


def first_conv(net: Network, draw: Draw) -> None:
    side, stride = draw.choice([(3, 1), (3, 2), (5, 2), (7, 2), (4, 4), (16, 16)])
    net.conv(draw.picture(net, draw.choice([1, 3, 3, 4]), 32), draw.channels(8, 192), (side, side), stride)


def last_conv(net: Network, draw: Draw) -> None:
    side = draw.choice([1, 3, 3, 7])
    net.conv(draw.picture(net, draw.channels(8, 256), 16), draw.randint(1, 6), (side, side), relu=False)


def audio_conv(net: Network, draw: Draw) -> None:
    channels = draw.channels(1, 512)
    x = net.input(net.layout(1, 1, draw.size(32, 16000), channels))
    outputs, groups = draw.choice([(draw.channels(), 1), (draw.channels(), 1), (channels, channels)])
    stride, dilation = draw.choice([(1, 1), (2, 1), (1, 3), (1, 16)])
    net.conv(x, outputs, (1, draw.choice([3, 5, 9, 15, 31])), stride, groups, dilation)


def depthwise(net: Network, draw: Draw) -> None:
    channels, side = draw.channels(), draw.choice([3, 3, 3, 5, 5, 7, 9])
    stride, dilation = draw.choice([(1, 1), (1, 1), (2, 1), (1, 2)])
    net.conv(draw.picture(net, channels), channels, (side, side), stride, channels, dilation)


def depth_multiplier(net: Network, draw: Draw) -> None:
    channels, side = draw.channels(2, 128), draw.choice([3, 3, 5])
    net.conv(
        draw.picture(net, channels), channels * draw.choice([2, 2, 3, 4, 8]), (side, side), draw.randint(1, 2), channels
    )


def grouped_conv(net: Network, draw: Draw) -> None:
    groups, width, side = draw.size(2, 32), draw.choice([2, 4, 4, 8, 8, 16, 24, 32]), draw.choice([1, 3, 3])
    net.conv(draw.picture(net, groups * width), groups * width, (side, side), draw.choice([1, 1, 2]), groups)


def transposed_conv(net: Network, draw: Draw) -> None:
    side, stride = draw.choice([(2, 2), (3, 2), (4, 2), (4, 2), (5, 2), (3, 1), (8, 4), (1, 2)])
    x, outputs = draw.picture(net, least=1), draw.channels(1, 256)
    batch, height, width, channels = net.sizes(x)
    shape = net.layout(batch, height * stride, width * stride, outputs)
    net.weighted("transposed_conv", x, shape, (outputs, side, side, channels), stride=stride)


def dense(net: Network, draw: Draw) -> None:
    rows = draw.choice([1, draw.size(2, 16), draw.size(8, 2048)])
    net.dense(net.input((rows, draw.channels(8, 4096))), draw.channels(1, 4096))


def matmul(net: Network, draw: Draw) -> None:
    batch, depth = draw.size(1, 32), draw.channels(8, 1024)
    net.matmul(net.input((batch, draw.size(1, 512), depth)), net.input((batch, depth, draw.channels(4, 1024))))


def pool(kind: str, net: Network, draw: Draw) -> None:
    side, stride = draw.choice([(2, 2), (2, 2), (3, 2), (3, 1), (5, 1), (4, 4), (9, 1)])
    x = draw.picture(net, least=9)
    batch, height, width, channels = net.sizes(x)
    net.move(
        kind, [x], net.layout(batch, -(-height // stride), -(-width // stride), channels), side=side, stride=stride
    )


def resize(kind: str, net: Network, draw: Draw) -> None:
    x, factor = draw.picture(net, draw.channels(1, 256)), draw.choice([2, 2, 4, 0.5, 1.5])
    batch, height, width, channels = net.sizes(x)
    net.move(kind, [x], net.layout(batch, int(height * factor), int(width * factor), channels))


def depth_to_space(net: Network, draw: Draw) -> None:
    block, outputs = draw.randint(2, 4), draw.channels(1, 64)
    x = draw.picture(net, outputs * block * block)
    batch, height, width, _ = net.sizes(x)
    net.move("depth_to_space", [x], net.layout(batch, height * block, width * block, outputs), block=block)


def unary(kinds: list[str], net: Network, draw: Draw) -> None:
    net.compute(draw.choice(kinds), [net.input(draw.shape())])


def binary(kinds: list[str], net: Network, draw: Draw) -> None:
    a = net.input(draw.shape())
    other = draw.choice([a.shape, a.shape, a.shape[-1:], (1,), tuple(draw.choice([1, size]) for size in a.shape)])
    kind = draw.choice(kinds)
    if kind == "maximum":
        net.move(kind, [a, net.input(other, like=a)], a.shape)
    else:
        net.compute(kind, [a, net.constant(other) if kind == "div" else net.input(other)])


def prelu(net: Network, draw: Draw) -> None:
    x = draw.picture(net)
    net.compute("prelu", [x, net.constant(net.layout(1, 1, 1, net.sizes(x)[3])[1:])])


def quantize(net: Network, draw: Draw) -> None:
    shape = draw.shape()
    x, result = draw.sample([Value(shape), net.activation(shape), net.activation(shape)], 2)
    net.add("convert", [net.input(shape, like=x)], result)


def reduce(kind: str, net: Network, draw: Draw) -> None:
    x = net.input(draw.shape())
    first = draw.randrange(len(x.shape))
    net.reduce(kind, x, range(first, min(first + draw.randint(1, 2), len(x.shape))))


def global_average(net: Network, draw: Draw) -> None:
    net.reduce("mean", draw.picture(net), net.spatial_axes)


def arg_max(net: Network, draw: Draw) -> None:
    x = net.input(draw.shape())
    axis = draw.choice([1, len(x.shape) - 1])
    net.add("arg_max", [x], Value(x.shape[:axis] + x.shape[axis + 1 :], "int64"), axis=axis)


def top_k(net: Network, draw: Draw) -> None:
    x = net.input((draw.size(1, 256), draw.size(100, 50000)))
    net.move("top_k", [x], (x.shape[0], draw.size(1, 100)))


def cumulative_sum(net: Network, draw: Draw) -> None:
    x = net.input(draw.shape())
    net.compute("cumulative_sum", [x], axis=draw.randrange(len(x.shape)))


def transpose(net: Network, draw: Draw) -> None:
    x = net.input(draw.shape())
    order = list(range(len(x.shape)))
    while order == sorted(order):
        draw.shuffle(order)
    net.transpose(x, order)


def concat(net: Network, draw: Draw) -> None:
    shape = draw.shape()
    axis = draw.choice([1, len(shape) - 1])
    sizes = [draw.size(1, 2 * shape[axis]) for _ in range(draw.randint(2, 4))]
    net.concat([net.input((*shape[:axis], size, *shape[axis + 1 :])) for size in sizes], axis)


def pad(net: Network, draw: Draw) -> None:
    x, margin = draw.picture(net, draw.channels(1, 256)), draw.randint(1, 4)
    margins = net.layout(0, margin, margin, 0)
    shape = [size + 2 * extra for size, extra in zip(x.shape, margins, strict=True)]
    net.move(draw.choice(["pad", "mirror_pad"]), [x], shape, margins=margins)


def strided_slice(net: Network, draw: Draw) -> None:
    x = net.input(draw.shape())
    starts = tuple(draw.choice([0, size // 2]) for size in x.shape)
    steps = tuple(draw.choice([1, 1, 1, 2]) for _ in x.shape)
    shape = [len(range(*bounds)) for bounds in zip(starts, x.shape, steps, strict=True)]
    net.move("slice", [x], shape, starts=starts, steps=steps)


def gather(net: Network, draw: Draw) -> None:
    x, count = net.input(draw.shape()), draw.size(4, 1024)
    axis = draw.randrange(len(x.shape))
    indices = net.input((count,), like=Value((), "int32"))
    indices.data = net.rng.integers(0, x.shape[axis], count, np.int32)
    net.move("gather", [x, indices], (*x.shape[:axis], count, *x.shape[axis + 1 :]), axis=axis)


def layer_norm(net: Network, draw: Draw) -> None:
    x = draw.tokens(net)
    net.compute("layer_norm", [x, net.constant(x.shape[-1:]), net.constant(x.shape[-1:])])


def inverted_residual(net: Network, draw: Draw) -> None:
    channels, side, stride = draw.channels(8, 192), draw.choice([3, 5]), draw.choice([1, 1, 2])
    x, wide = draw.picture(net, channels), channels * draw.choice([2, 4, 6])
    y = net.conv(net.conv(net.conv(x, wide, (1, 1)), wide, (side, side), stride, wide), channels, (1, 1), relu=False)
    if stride == 1:
        net.compute("add", [x, y])


def bottleneck(net: Network, draw: Draw) -> None:
    narrow = draw.channels(8, 256)
    x = draw.picture(net, 4 * narrow)
    y = net.conv(net.conv(net.conv(x, narrow, (1, 1)), narrow, (3, 3)), 4 * narrow, (1, 1), relu=False)
    net.compute("add", [x, y])


def squeeze_excite(net: Network, draw: Draw) -> None:
    channels = draw.channels(16, 1152)
    x = draw.picture(net, channels)
    squeezed = net.conv(net.reduce("mean", x, net.spatial_axes), channels // 4, (1, 1))
    net.compute("mul", [x, net.compute("sigmoid", [net.conv(squeezed, channels, (1, 1), relu=False)])])


def swish_conv(net: Network, draw: Draw) -> None:
    side = draw.choice([1, 3])
    y = net.conv(draw.picture(net), draw.channels(), (side, side), relu=False)
    net.compute("mul", [y, net.compute("sigmoid", [y])])


def branches(net: Network, draw: Draw) -> None:
    x = draw.picture(net, draw.channels(8, 256))
    net.concat([net.conv(x, draw.channels(8, 128), (side, side)) for side in (1, 3)], net.channel_axis)


def decoder(net: Network, draw: Draw) -> None:
    x = draw.picture(net, draw.channels(8, 256))
    batch, height, width, channels = net.sizes(x)
    shape = net.layout(batch, 2 * height, 2 * width, channels)
    joined = net.concat([net.move("resize_nearest", [x], shape), net.input(shape)], net.channel_axis)
    net.conv(joined, draw.channels(8, 128), (3, 3))


def attention(net: Network, draw: Draw) -> None:
    heads, width = draw.size(1, 12), draw.choice([16, 32, 64])
    x = draw.tokens(net, heads * width)
    query, key, value = (net.reshape(net.dense(x, heads * width), (*x.shape[:2], heads, width)) for _ in range(3))
    scores = net.matmul(net.transpose(query, (0, 2, 1, 3)), net.transpose(key, (0, 2, 3, 1)))
    mixed = net.matmul(net.compute("softmax", [scores]), net.transpose(value, (0, 2, 1, 3)))
    mixed.scale = value.scale
    net.reshape(net.transpose(mixed, (0, 2, 1, 3)), x.shape)


def feed_forward(net: Network, draw: Draw) -> None:
    x = draw.tokens(net)
    net.compute("add", [x, net.dense(net.compute("gelu", [net.dense(x, 4 * x.shape[-1])]), x.shape[-1])])


Family = Callable[[Network, Draw], None]

ANY_TYPE: dict[str, Family] = {
    **{
        family.__name__: family
        for family in [
            *(pointwise, conv, first_conv, last_conv, audio_conv, depthwise, depth_multiplier, grouped_conv),
            *(transposed_conv, dense, matmul, global_average, arg_max, prelu),
            *(depth_to_space, transpose, concat, pad, strided_slice, gather),
            *(inverted_residual, bottleneck, squeeze_excite, swish_conv, branches, decoder, attention, feed_forward),
        ]
    },
    **{kind: partial(pool, kind) for kind in ("max_pool", "average_pool")},
    **{kind: partial(resize, kind) for kind in ("resize_nearest", "resize_linear")},
    **{kind: partial(reduce, kind) for kind in ("mean", "reduce_max")},
    "softmax": partial(unary, ["softmax"]),
    "activation": partial(unary, ["relu", "sigmoid", "tanh", "gelu", "hard_swish", "leaky_relu", "elu"]),
    "arithmetic": partial(binary, ["add", "add", "sub", "mul", "mul", "maximum"]),
}
FLOAT: dict[str, Family] = {
    **ANY_TYPE,
    "function": partial(unary, ["exp", "sin", "abs", "floor"]),
    "div": partial(binary, ["div"]),
    "top_k": top_k,
    "cumulative_sum": cumulative_sum,
    "layer_norm": layer_norm,
}
INT8: dict[str, Family] = {**ANY_TYPE, "quantize": quantize}
