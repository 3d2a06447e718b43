"""Memory runs out at each request of a load, a new session and its first run. exhaust.cpp says what must then hold."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import tiny_models
from onnx.helper import make_node
from tiny_models import constant, counter

EXHAUST = Path(__file__).parents[2] / "build/dev/exhaust"


def refusals(path, step=1):
    done = subprocess.run([EXHAUST, path, str(step)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return dict(zip(["allocations", "mappings", "threads"], map(int, done.stdout.split()), strict=True))


def convolutions(size):
    weights = np.random.default_rng(0).normal(size=[16, 16, 3, 3]).astype(np.float32)
    nodes = [
        constant("w", weights),
        make_node("Neg", ["w"], ["folded"]),
        make_node("Conv", ["x", "folded"], ["c"], pads=[1] * 4),
        make_node("Relu", ["c"], ["r"]),
        make_node("Softmax", ["r"], ["y"]),
    ]
    return tiny_models.onnx_model(nodes, {"x": [1, 16, size, size]}, {"y": [1, 16, size, size]})


def with_free_batch(content):
    model = tiny_models.schema.ModelT.InitFromPackedBuf(content)
    for tensor in model.subgraphs[0].tensors:
        tensor.shapeSignature = [-1, *tensor.shape[1:]]
    model.subgraphs[0].operators[0].builtinOptions.newShape = [-1, 3]
    return tiny_models.tflite_file(model)


def with_variable(content):
    model = tiny_models.schema.ModelT.InitFromPackedBuf(content)
    model.subgraphs[0].tensors[0].isVariable = True
    model.subgraphs[0].tensors[0].name = "a name too long to lie within its string"
    model.subgraphs[0].inputs = []
    return tiny_models.tflite_file(model)


MODELS = {
    "fixed.onnx": lambda: convolutions(16),
    "free.onnx": lambda: convolutions(None),
    "loop.onnx": lambda: counter(stacked=[512]),
    "data_dependent.onnx": tiny_models.nonzero,
    "fixed.tflite": lambda: tiny_models.quantized_identity([1, 3], np.int8, 0.5, 1),
    "free.tflite": lambda: with_free_batch(tiny_models.quantized_identity([1, 3], np.int8, 0.5, 1)),
    "variable.tflite": lambda: with_variable(tiny_models.quantized_identity([1, 3], np.int8, 0.5, 1)),
}


@pytest.mark.parametrize("name", MODELS)
def test_each_request_may_fail(tmp_path, name):
    (tmp_path / name).write_bytes(MODELS[name]())
    refused = refusals(tmp_path / name)
    assert refused["allocations"] > 100
    assert refused["threads"] > 0


def test_a_sample_of_a_trained_models_requests_may_fail(fashion):
    assert refusals(fashion / "fashion_int8.tflite", step=11)["allocations"] > 300


def test_mapping_external_weights_may_fail(tmp_path):
    nodes = [constant("w", np.ones([200, 1024], np.float32)), make_node("Gather", ["w", "x"], ["y"])]
    model = onnx.load_from_string(tiny_models.onnx_model(nodes, {"x": [1]}, {"y": [1, 1024]}))
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.INT64
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, convert_attribute=True)
    assert refusals(tmp_path / "model.onnx")["mappings"] >= 6  # the file and the heap, in each of three sweeps
