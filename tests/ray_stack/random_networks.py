"""Seeded ONNX networks whose layers work along any axis, so that only some keep the rows of a batch apart."""

import math

import numpy as np
from onnx import TensorProto
from row_models import constant, node
from tiny_models import onnx_model

ROWS = 7  # stands for the number of rows in `Network.shape`, where no other size has this factor
END = 2**31


class Network:
    """Each layer replaces the tensor `x`, one of whose axes grows with the rows. It does nothing if it does not fit."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.row_shape = self.random.integers(1, 5, self.random.integers(1, 4)).tolist()
        self.nodes, self.earlier = [], {}
        self.x, self.shape = "x", [ROWS, *self.row_shape]
        for _ in range(self.random.integers(1, 6)):
            self.earlier.setdefault(tuple(self.shape), self.x)
            self.pick(LAYERS)(self, int(self.random.integers(len(self.shape))))
        if self.random.random() < 0.8:
            self.transpose_to([self.long_axis, *(axis for axis in range(self.rank) if axis != self.long_axis)])
        rows = self.add("Shape", "x", end=1)
        self.nodes.append(node("Reshape", [self.x, self.add("Concat", rows, [-1], axis=0)], ["y"]))
        self.content = onnx_model(self.nodes, {"x": [None, *self.row_shape]}, {"y": [None, None]})

    @property
    def rank(self):
        return len(self.shape)

    @property
    def long_axis(self):
        return [size % ROWS for size in self.shape].index(0)

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def noise(self, *shape):
        return self.random.uniform(-1, 1, shape).astype(np.float32)

    def add(self, operator, *operands, outputs=1, **attributes):
        """An operand is a name or a constant's value. Returns the first output's name."""
        names = [each if isinstance(each, str) else self.add_node(constant("", each)) for each in operands]
        more = [f"unused{len(self.nodes)}_{index}" for index in range(1, outputs)]
        return self.add_node(node(operator, names, ["", *more], **attributes))

    def add_node(self, made):
        made.output[0] = f"t{len(self.nodes)}"
        self.nodes.append(made)
        return made.output[0]

    def apply(self, operator, *operands, **attributes):
        self.x = self.add(operator, self.x, *operands, **attributes)

    def size(self, axis):
        return self.add("Shape", self.x, start=axis, end=axis + 1)

    def transpose_to(self, order):
        self.apply("Transpose", perm=order)
        self.shape = [self.shape[axis] for axis in order]

    def reshape_to(self, shape):
        self.apply("Reshape", [size if size % ROWS else -1 for size in shape])
        self.shape = shape


def transpose(net, _):
    net.transpose_to(net.random.permutation(net.rank).tolist())


def reshape(net, _):
    shape, left = [1] * int(net.random.integers(2, 5)), math.prod(net.shape)
    for factor in (2, 3, 5, ROWS):
        while left % factor == 0:
            shape[net.random.integers(len(shape))] *= factor
            left //= factor
    net.reshape_to(shape)


def scale(net, axis):
    net.apply("Mul", net.noise(*(size if size % ROWS else 1 for size in net.shape[axis:])))


def skip(net, _):
    net.x = net.add("Add", net.add("Tanh", net.x), net.earlier[tuple(net.shape)])


def add_scrambled(net, _):
    """Both operands have one axis, but the rows may lie otherwise along each."""
    turned = net.add("Transpose", net.x, perm=net.random.permutation(net.rank).tolist())
    flat = net.add("Add", net.add("Reshape", net.x, [-1]), net.add("Reshape", turned, [-1]))
    net.x = net.add("Reshape", flat, net.add("Shape", net.x))


def softmax(net, axis):
    net.apply("Softmax", axis=axis)


def running_sum(net, axis):
    net.apply("CumSum", axis)


def norm(net, axis):
    net.apply("LayerNormalization", np.float32([2]), axis=axis, epsilon=0.1)


def centre(net, axis):
    net.apply("Sub", net.add(net.pick(["ReduceMean", "ReduceMax"]), net.add("Sin", net.x), axes=[axis]))


def total(net, axis):
    if axis != net.long_axis:
        net.apply("ReduceSum", [axis], keepdims=0)
        del net.shape[axis]


def reverse(net, axis):
    net.apply("Slice", [-1], [-END], [axis], [-1])


def shift(net, axis):
    net.apply("Pad", [int(place == axis) for place in range(2 * net.rank)])
    net.apply("Slice", [0], [-1], [axis])


def join(net, axis):
    other = net.pick([net.add("Cos", net.x), net.add("Expand", np.float32(3), net.add("Shape", net.x))])
    net.apply("Concat", other, axis=axis)
    net.shape[axis] *= 2


def tile(net, axis):
    net.apply("Tile", [1 + (place == axis) for place in range(net.rank)])
    net.shape[axis] *= 2


def divide_by_size(net, axis):
    net.apply("Div", net.add("Cast", net.size(axis), to=TensorProto.FLOAT))


def add_positions(net, axis):
    positions = net.add("Cast", net.add("Range", 0, net.add("Squeeze", net.size(axis)), 1), to=TensorProto.FLOAT)
    net.apply("Add", net.add("Reshape", positions, [-1] + [1] * (net.rank - axis - 1)))


def add_first(net, axis):
    net.apply("Add", net.add("Gather", net.x, [0], axis=axis))


def shuffle(net, axis):
    last = net.add("Sub", net.add("Squeeze", net.size(axis)), 1)
    net.apply("Gather", net.add("Range", last, -1, -1), axis=axis)


def look_up(net, _):
    signs = net.add("Cast", net.add("Greater", net.x, np.float32(0.123)), to=TensorProto.INT64)
    net.apply("Add", net.add("Gather", net.noise(2), signs))


def add_largest(net, axis):
    net.apply("Add", net.add("GatherElements", net.add("Cos", net.x), net.add("ArgMax", net.x, axis=axis), axis=axis))


def mark_largest(net, axis):
    largest = net.add("ReduceMax", net.x, axes=[axis])
    net.apply("ScatterElements", net.add("ArgMax", net.x, axis=axis), net.add("Neg", largest), axis=axis)


def replace_first(net, _):
    net.apply("ScatterND", [[0]], net.add("Cos", net.add("Gather", net.x, [-1])))


def add_last(net, _):
    net.apply("Add", net.add("GatherND", net.x, [-1]))


def sort(net, axis):
    net.apply("TopK", net.size(axis), axis=axis, outputs=2)


def enlarge(net, axis):
    scales = np.float32([1 + (place == axis) for place in range(net.rank)])
    net.apply("Resize", "", scales, mode=net.pick(["linear", "cubic"]))
    net.shape[axis] *= 2


def multiply(net, _):
    if net.rank < 2:
        return
    if net.shape[-1] % ROWS and net.random.random() < 0.5:
        net.apply("MatMul", net.noise(net.shape[-1], net.shape[-1]))
    elif net.shape[-2] % ROWS:
        net.x = net.add("MatMul", net.noise(net.shape[-2], net.shape[-2]), net.x)


def attend(net, _):
    if net.rank > 1:
        keys = net.add("Transpose", net.x, perm=[*range(net.rank - 2), net.rank - 1, net.rank - 2])
        net.x = net.add("MatMul", net.add("Softmax", net.add("MatMul", net.x, keys)), net.x)


def slide(net, _):
    if net.rank > 2 and net.long_axis != 1:
        window = {"kernel_shape": [3] * (net.rank - 2), "pads": [1, 1] * (net.rank - 2)}
        operator = net.pick(["Conv", "ConvTranspose", "MaxPool"])
        weights = [] if operator == "MaxPool" else [net.noise(net.shape[1], net.shape[1], *window["kernel_shape"])]
        net.apply(operator, *weights, **window)


def recur(net, _):
    if net.rank == 3 and net.long_axis != 2:
        cell, gates = net.pick([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
        size = net.shape[2]
        state = net.add("Slice", net.x, [0], [1], [0])
        weights = [net.noise(1, gates * size, size) for _ in range(2)]
        net.apply(cell, *weights, "", "", net.pick(["", state]), hidden_size=size)
        net.apply("Squeeze", [1])


LAYERS = [
    *[transpose, reshape] * 4,
    *[skip, add_scrambled, multiply, attend, slide, recur] * 2,
    *[scale, softmax, running_sum, norm, centre, total, reverse, shift, join, tile, divide_by_size, add_positions],
    *[add_first, shuffle, look_up, add_largest, mark_largest, replace_first, add_last, sort, enlarge],
]
