"""Small models that once crashed Tenon, hung it, or got round its memory limit, and what must become of each.

Given a folder, it writes them into a subfolder for each fuzz target, to be replayed under the sanitizers.
"""

import sys
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

RUNS = None
CASES = {}


def case(outcome):
    """`outcome` is a pattern for the error, or RUNS."""

    def register(make):
        CASES[make.__name__] = (make, outcome)

    return register


def onnx_model(nodes, inputs, constants=None, functions=(), opset=21):
    """`inputs` are arrays that stand for their types and shapes. The output is y."""
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    ]
    stored = [numpy_helper.from_array(np.asarray(x), name) for name, x in (constants or {}).items()]
    graph = helper.make_graph(nodes, "test", ports, [helper.make_empty_tensor_value_info("y")], stored)
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(name, 1) for name in ["own", "com.microsoft"])]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets, functions=functions).SerializeToString()


def single(operator, x, *constants, opset=21, **attributes):
    named = {f"c{index}": value for index, value in enumerate(constants)}
    node = make_node(operator, ["x", *(name if value is not None else "" for name, value in named.items())], ["y"])
    node.attribute.extend(helper.make_attribute(*each) for each in attributes.items() if each[0] != "domain")
    node.domain = attributes.get("domain", "")
    return onnx_model([node], {"x": x}, {name: x for name, x in named.items() if x is not None}, opset=opset)


def floats(*shape):
    return np.zeros(shape, np.float32)


def doubling_functions(nodes, times):
    """The function f0 is `nodes`, from x to y, and each next one calls the last twice."""
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("own", 1)]
    for index in range(times + 1):
        yield helper.make_function("own", f"f{index}", ["x"], ["y"], nodes, opsets)
        nodes = [make_node(f"f{index}", [a], [b], domain="own") for a, b in ["xt", "ty"]]


def tflite_model(code, tensors, inputs, outputs, operator):
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code)],
        subgraphs=[schema.SubGraphT(tensors=tensors, inputs=inputs, outputs=outputs, operators=[operator])],
        buffers=[schema.BufferT()],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


@case("constant folding past its limit")
def constant_fourier_transform_of_a_prime_length():
    nodes = [
        make_node("Range", ["start", "stop", "step"], ["ramp"]),
        make_node("Reshape", ["ramp", "shape"], ["signal"]),
        make_node("DFT", ["signal"], ["y"]),
    ]
    bounds = dict(zip(["start", "stop", "step"], np.float32([0, 100003, 1]), strict=True))
    return onnx_model(nodes, {}, {**bounds, "shape": [1, -1, 1]})


@case(RUNS)
def transposed_convolution_with_a_long_empty_kernel():
    return single("ConvTranspose", floats(1, 0, 1), floats(0, 1, 2**30), pads=[2**29, 2**29 - 2**14])


@case(RUNS)
def concatenation_of_many_empty_columns():
    node = make_node("Concat", ["x", *["empty"] * 5000], ["y"], axis=1)
    return onnx_model([node], {"x": np.zeros([2**20, 1], np.uint8)}, {"empty": np.zeros([2**20, 0], np.uint8)})


@case("memory_limit")
def many_copies_of_one_list_of_scales():
    nodes = [make_node("DequantizeLinear", ["x", "scales"], [f"t{index}"], axis=0) for index in range(200)]
    nodes.append(make_node("Sum", [node.output[0] for node in nodes], ["y"]))
    return onnx_model(nodes, {"x": np.zeros(2**13, np.int8)}, {"scales": np.ones(2**13, np.float32)})


@case("memory_limit")
def resizing_tables_larger_than_the_result():
    return single("Resize", np.zeros(1, np.uint8), None, None, [2**20])


@case("memory_limit")
def padding_tables_larger_than_the_result():
    return single("Pad", np.zeros(2, np.uint8), [0, 3 << 19], mode="wrap")


@case("memory_limit")
def functions_that_expand_to_a_large_graph():
    functions = doubling_functions([make_node("Neg", ["x"], ["y"])], 16)
    return onnx_model([make_node("f16", ["x"], ["y"], domain="own")], {"x": floats(1)}, functions=list(functions))


@case("memory_limit")
def functions_that_expand_to_many_operands():
    nodes = [make_node("Concat", ["x"] * 10_000, ["wide"], axis=0), make_node("ReduceMax", ["wide"], ["y"])]
    functions = doubling_functions(nodes, 9)
    return onnx_model([make_node("f9", ["x"], ["y"], domain="own")], {"x": floats(1)}, functions=list(functions))


@case("memory_limit")
def functions_that_expand_to_many_branches():
    steps = [make_node("Neg", [f"t{index}" if index else "x"], [f"t{index + 1}"]) for index in range(100)]
    branch = helper.make_graph(steps, "branch", [], [helper.make_empty_tensor_value_info("t100")])
    nodes = [
        make_node("Cast", ["x"], ["test"], to=TensorProto.BOOL),
        make_node("If", ["test"], ["y"], then_branch=branch, else_branch=branch),
    ]
    functions = list(doubling_functions(nodes, 8))
    return onnx_model([make_node("f8", ["x"], ["y"], domain="own")], {"x": floats(1)}, functions=functions)


@case("overlap many times over")
def many_outputs_with_one_long_name():
    tensors = [schema.TensorT(name=name, shape=[1]) for name in ["x", "y" * 4000]]
    return tflite_model(schema.BuiltinOperator.NEG, tensors, [0], [1] * 1000, schema.OperatorT(inputs=[0], outputs=[1]))


@case("name of more than 1024 bytes")
def variable_with_a_long_name():
    handle = schema.OperatorT(inputs=[], outputs=[1], builtinOptionsType=schema.BuiltinOptions.VarHandleOptions)
    handle.builtinOptions = schema.VarHandleOptionsT(sharedName="v" * 1025)
    tensors = [schema.TensorT(shape=[1]), schema.TensorT(type=schema.TensorType.RESOURCE)]
    return tflite_model(schema.BuiltinOperator.VAR_HANDLE, tensors, [0], [0], handle)


if __name__ == "__main__":
    for name, (make, _) in CASES.items():
        content = make()
        folder = Path(sys.argv[1], "tflite" if content[4:8] == b"TFL3" else "onnx")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
