import numpy as np
import pytest
import tiny_models
from onnx import helper

import tenon

X = np.random.default_rng(0).standard_normal((8, 8), np.float32)
NODES = [
    helper.make_node("MatMul", ["x", "x"], ["a"], name="square"),
    helper.make_node("Neg", ["a"], ["b"], name="minus"),
    helper.make_node("Relu", ["b"], ["c"], name="relu"),
    helper.make_node("Softmax", ["c"], ["y"], name="softmax"),
]
MODEL = tiny_models.onnx_model(NODES, {"x": [8, 8]}, {"y": [8, 8]})


def observe(model, inputs, **options):
    seen = []
    return tenon.load(model, on_tensor=seen.append, **options).run(inputs), seen


@pytest.mark.parametrize("backends", [["cpu"], ["ref"], ["sample", "cpu"]])
def test_shows_every_node_as_numpy_computes_it(backends):
    y, seen = observe(MODEL, X, backends=backends, observe="nodes")
    values = {tensor.name: tensor.value for tensor in seen}
    assert list(values)[:3] == ["square", "minus", "relu"]
    np.testing.assert_allclose(values["square"], X @ X, atol=1e-5)
    np.testing.assert_array_equal(values["relu"], np.maximum(-values["square"], 0))
    np.testing.assert_array_equal(values["softmax"], y)


@pytest.mark.parametrize("model", [MODEL, tiny_models.SAMPLE], ids=["float", "int8"])
def test_showing_steps_keeps_the_kernels_of_an_ordinary_run(model):
    ordinary = tenon.load(model)
    (spec,) = ordinary.inputs
    feeds = {spec.name: np.random.default_rng(1).uniform(-100, 100, [n or 1 for n in spec.shape]).astype(spec.dtype)}
    steps = [(step.kernel, len(step.nodes)) for step in ordinary.session().profile(feeds)]
    y, seen = observe(model, feeds)
    assert max(count for _, count in steps) > 1
    assert [(tensor.kernel, len(tensor.step_nodes)) for tensor in seen][: len(steps)] == steps
    np.testing.assert_array_equal(y, ordinary.run(feeds))


def test_integer_tensors_have_the_same_names_and_bits_on_each_backend():
    (spec,) = tenon.load(tiny_models.SAMPLE).inputs
    x = np.random.default_rng(2).uniform(-100, 100, [n or 1 for n in spec.shape]).astype(spec.dtype)
    expected = {tensor.name: tensor for tensor in observe(tiny_models.SAMPLE, x, backends=["ref"], observe="nodes")[1]}
    seen = observe(tiny_models.SAMPLE, x)[1]
    assert seen
    for tensor in seen:
        assert tensor.quantization == expected[tensor.name].quantization is not None
        np.testing.assert_array_equal(tensor.value, expected[tensor.name].value, strict=True)


def test_shows_every_stage():
    results, seen = observe(tiny_models.nonzero(), np.array([4, 0, 7]), observe="nodes")
    np.testing.assert_array_equal(next(t.value for t in seen if t.node.startswith("neg")), results["minus"])


def test_what_the_callback_raises_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        tenon.load(MODEL, on_tensor=lambda tensor: 1 / 0).run(X)


@pytest.mark.parametrize("options", [{"on_tensor": 3}, {"observe": "all"}])
def test_wrong_arguments(options):
    with pytest.raises(tenon.Error, match=next(iter(options))):
        tenon.load(MODEL, **options)
