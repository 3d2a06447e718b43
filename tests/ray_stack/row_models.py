"""Models that do or do not keep the rows of a batch apart, and what NumPy makes of them."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from tiny_models import onnx_model

WEIGHTS = np.random.default_rng(0).standard_normal((3, 2)).astype(np.float32)
TABLE = np.float32([10, 20, 30])
node = helper.make_node


def constant(name, array):
    return node("Constant", [], [name], value=numpy_helper.from_array(np.asarray(array)))


def dense(rows=None):
    nodes = [constant("w", WEIGHTS), node("MatMul", ["x", "w"], ["y"]), node("Neg", ["x"], ["minus"])]
    return onnx_model(nodes, {"x": [rows, 3]}, {"y": [rows, 2], "minus": [rows, 3]})


def lookup():
    """An index past the table fails the run."""
    nodes = [constant("table", TABLE), node("Cast", ["x"], ["at"], to=TensorProto.INT64)]
    nodes += [node("Gather", ["table", "at"], ["found"]), node("Cast", ["found"], ["y"], to=TensorProto.INT64)]
    return onnx_model(nodes, {"x": [None, None]}, {"y": [None, None]}, np.int64)


def mixing(kind, rows=None):
    """Each has an output of its input's shape."""
    nodes = {
        "softmax over rows": [node("Softmax", ["x"], ["y"], axis=0)],
        "running sum": [constant("axis", 0), node("CumSum", ["x", "axis"], ["y"])],
        "dynamic quantization": [
            node("DynamicQuantizeLinear", ["x"], ["stored", "scale", "zero"]),
            node("DequantizeLinear", ["stored", "scale", "zero"], ["y"]),
        ],
        "count of rows": [
            node("Shape", ["x"], ["count"], end=1),
            node("Cast", ["count"], ["divisor"], to=TensorProto.FLOAT),
            node("Div", ["x", "divisor"], ["y"]),
        ],
        **SLY,
    }[kind]
    return onnx_model(nodes, {"x": [rows, 3]}, {"y": [rows, 3]})


MIXING = ["softmax over rows", "running sum", "dynamic quantization", "count of rows"]

TRIGGER = np.float32(12345)
COUNT = [
    node("Shape", ["x"], ["count"], end=1),
    constant("three", [3]),
    node("Equal", ["count", "three"], ["is_three"]),
]


def branch(condition):
    sides = {
        f"{side}_branch": helper.make_graph(
            [node(operator, ["x"], [side])], side, [], [helper.make_tensor_value_info(side, TensorProto.FLOAT, None)]
        )
        for side, operator in (("then", "Neg"), ("else", "Identity"))
    }
    return node("If", [condition], ["y"], **sides)


# These mix three rows of three, if one of them starts with the trigger. A trial on noise would pass most of them.
SEES_TRIGGER = [constant("trigger", TRIGGER), node("ReduceMax", ["x"], ["most"], keepdims=0)]
SEES_TRIGGER += [node("Equal", ["most", "trigger"], ["seen"])]
MINUS = node("Neg", ["x"], ["minus"])
SLY = {
    "one value alone": [*SEES_TRIGGER, MINUS, node("Where", ["seen", "minus", "x"], ["y"])],
    "a branch on data": [*SEES_TRIGGER, branch("seen")],
    "three rows alone": [*COUNT, MINUS, node("Where", ["is_three", "minus", "x"], ["y"])],
    "a branch on the count": [*COUNT, branch("is_three")],
    "a count in an attribute": [
        *COUNT,
        node("Cast", ["count"], ["bound"], to=TensorProto.FLOAT),
        node("Clip", ["x", "", "bound"], ["y"]),
    ],
    "a count in indices": [
        *COUNT,
        constant("zeros", [0, 0, 0]),
        constant("order", [0, 1, 2]),
        node("Where", ["is_three", "zeros", "order"], ["columns"]),
        node("Gather", ["x", "columns"], ["y"], axis=1),
    ],
    "rows as columns": [
        constant("axes", [1]),
        node("ReduceSum", ["x", "axes"], ["sums"], keepdims=0),
        node("Add", ["x", "sums"], ["y"]),
    ],
    "a reshape for a transpose": [
        node("Transpose", ["x"], ["turned"]),
        constant("shape", [-1, 3]),
        node("Reshape", ["turned", "shape"], ["y"]),
    ],
    "the first row alone": [
        constant("places", [[0, 0, 0]]),
        constant("ones", np.ones((1, 3), np.float32)),
        node("ScatterElements", ["x", "places", "ones"], ["y"], axis=1),
    ],
    "noise": [node("RandomUniformLike", ["x"], ["noise"], seed=1.0), node("Add", ["x", "noise"], ["y"])],
    "sizes from data": [
        constant("trigger", TRIGGER),
        node("Less", ["x", "trigger"], ["is_small"]),
        node("NonZero", ["is_small"], ["places"]),
        node("Size", ["places"], ["size"]),
        node("Cast", ["size"], ["factor"], to=TensorProto.FLOAT),
        node("Mul", ["x", "factor"], ["y"]),
    ],
}


def rows_of_noise(count):
    """Their scales differ, as dynamic quantization would notice."""
    random = np.random.default_rng(count)
    return (random.standard_normal((count, 3)) * random.uniform(0.1, 10, (count, 1))).astype(np.float32)
