"""Models for testing the front ends, as the bytes of their files."""

from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from onnx import TensorProto, helper, numpy_helper

SAMPLE = (Path(__file__).parents[2] / "examples/fashion/fashion_int8.tflite").read_bytes()


def onnx_model(nodes, inputs, outputs, dtype=np.float32):
    """`inputs` and `outputs` map names to shapes, in which None is a free dimension."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    ports = [[helper.make_tensor_value_info(n, element, s) for n, s in side.items()] for side in (inputs, outputs)]
    graph = helper.make_graph(nodes, "test", *ports)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def identity(shape, dtype=np.float32, outputs=("y",)):
    nodes = [helper.make_node("Identity", ["x"], [name]) for name in outputs]
    return onnx_model(nodes, {"x": shape}, dict.fromkeys(outputs, shape), dtype)


def sum_and_difference(shape=(2, 3)):
    """Its names are not in alphabetical order."""
    nodes = [helper.make_node("Add", ["b", "a"], ["sum"]), helper.make_node("Sub", ["b", "a"], ["difference"])]
    return onnx_model(nodes, {"b": shape, "a": shape}, {"sum": shape, "difference": shape})


def nonzero():
    """Only a run tells its outputs' shapes."""
    nodes = [helper.make_node("NonZero", ["x"], ["y"]), helper.make_node("Neg", ["y"], ["minus"])]
    return onnx_model(nodes, {"x": [3]}, {"y": [1, None], "minus": [1, None]}, np.int64)


def constant(name, value):
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.asarray(value)))


def counter(stacked=None):
    """y counts to n in a loop. With a shape, each turn also stacks that many numbers."""
    ports = {"i": TensorProto.INT64, "go": TensorProto.BOOL, "sum": TensorProto.INT64}
    inputs = [helper.make_tensor_value_info(name, element, []) for name, element in ports.items()]
    outputs = [helper.make_tensor_value_info(f"{name}2", ports[name], []) for name in ("go", "sum")]
    nodes = [
        helper.make_node("Identity", ["go"], ["go2"]),
        constant("one", 1),
        helper.make_node("Add", ["sum", "one"], ["sum2"]),
    ]
    results = {"y": []}
    if stacked:
        nodes += [constant("shape", stacked), helper.make_node("Expand", ["sum", "shape"], ["row"])]
        outputs.append(helper.make_tensor_value_info("row", TensorProto.INT64, stacked))
        results["rows"] = [None, *stacked]
    loop = helper.make_node(
        "Loop", ["n", "", "zero"], list(results), body=helper.make_graph(nodes, "body", inputs, outputs)
    )
    return onnx_model([constant("zero", 0), loop], {"n": []}, results, np.int64)


def tflite_file(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def quantized_identity(shape, dtype, scale, zero_point, output_name="y"):
    quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero_point])
    element = getattr(schema.TensorType, np.dtype(dtype).name.upper())
    tensors = [schema.TensorT(name=n, shape=shape, type=element, quantization=quantization) for n in ("x", output_name)]
    reshape = schema.OperatorT(inputs=[0], outputs=[1], builtinOptionsType=schema.BuiltinOptions.ReshapeOptions)
    reshape.builtinOptions = schema.ReshapeOptionsT(newShape=shape)
    code = schema.BuiltinOperator.RESHAPE
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code)],
        subgraphs=[schema.SubGraphT(tensors=tensors, inputs=[0], outputs=[1], operators=[reshape])],
        buffers=[schema.BufferT()],
    )
    return tflite_file(model)


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12345\n"

# A file's content, or None for no file, and a pattern for the message that it must get.
BAD_FILES = {
    "missing": (None, "No such file"),
    "empty": (b"", "is empty"),
    "cut-off tflite": (SAMPLE[: len(SAMPLE) // 2], "cut off"),
    "cut-off onnx": (sum_and_difference()[:-20], "cut off"),
    "foreign": (b"These are not the weights.\n", r"\.tflite .*\.onnx"),
    "lfs pointer": (LFS_POINTER, "Git LFS"),
    "unsupported operator": (
        onnx_model([helper.make_node("Frobnicate", ["x"], ["y"])], {"x": [1]}, {"y": [1]}),
        r"not supported:\s+Frobnicate",
    ),
}
