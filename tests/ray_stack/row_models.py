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
    }[kind]
    return onnx_model(nodes, {"x": [rows, 3]}, {"y": [rows, 3]})


MIXING = ["softmax over rows", "running sum", "dynamic quantization", "count of rows"]


def rows_of_noise(count):
    """Their scales differ, as dynamic quantization would notice."""
    random = np.random.default_rng(count)
    return (random.standard_normal((count, 3)) * random.uniform(0.1, 10, (count, 1))).astype(np.float32)
