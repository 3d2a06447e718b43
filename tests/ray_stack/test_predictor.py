"""The predictor is a plain callable, so these need no cluster."""

import numpy as np
import pytest
import row_models
import tiny_models
from onnx import TensorProto
from row_models import WEIGHTS, constant, node, rows_of_noise

import tenon
from tenon.ray import Predictor


@pytest.mark.parametrize("count", [0, 1, 4, 5, 37])
@pytest.mark.parametrize("model_rows", [None, 1, 4])
@pytest.mark.parametrize("is_shared", [None, False, True])
def test_takes_any_batch_whatever_the_models_is(model_rows, count, is_shared):
    x, ids = rows_of_noise(count), np.arange(count)
    result = Predictor(tenon.load(row_models.dense(model_rows)), independent_rows=is_shared)({"id": ids, "x": x})
    assert list(result) == ["id", "y", "minus"]
    assert result["id"] is ids
    np.testing.assert_allclose(result["y"], x @ WEIGHTS, atol=1e-5, strict=True)
    np.testing.assert_array_equal(result["minus"], -x, strict=True)


@pytest.mark.parametrize("kind", row_models.MIXING)
@pytest.mark.parametrize("model_rows", [None, 4])
def test_a_rows_result_does_not_depend_on_its_batch(kind, model_rows):
    model, x = tenon.load(row_models.mixing(kind, model_rows)), rows_of_noise(7)
    alone = [model.run(np.tile(row, (model_rows or 1, 1)))[0] for row in x]
    np.testing.assert_array_equal(Predictor(model)({"x": x})["y"], alone)


def shares_of_the_brightest():
    """Every long row of noise has a 255."""
    nodes = [node("Cast", ["x"], ["real"], to=TensorProto.FLOAT), node("ReduceMax", ["real"], ["most"])]
    nodes += [node("Div", ["real", "most"], ["share"]), node("Cast", ["share"], ["y"], to=TensorProto.UINT8)]
    return tiny_models.onnx_model(nodes, {"x": [None, 4096]}, {"y": [None, 4096]}, np.uint8)


def softmax_of_logarithms():
    """Noise gives NaN throughout."""
    nodes = [node("Log", ["x"], ["log"]), constant("w", np.full((4096, 2), 1e-4, np.float32))]
    nodes += [node("MatMul", ["log", "w"], ["sum"]), node("Softmax", ["sum"], ["y"], axis=0)]
    return tiny_models.onnx_model(nodes, {"x": [None, 4096]}, {"y": [None, 2]})


@pytest.mark.parametrize("build", [shares_of_the_brightest, softmax_of_logarithms])
def test_mixing_that_noise_does_not_show_changes_no_result(build):
    model = tenon.load(build())
    x = np.array([[30], [255]], model.inputs[0].dtype).repeat(4096, axis=1)
    predictor = Predictor(model)
    for rows in x[:1], x:
        np.testing.assert_array_equal(predictor({"x": rows})["y"], 1)


def test_rows_share_runs_of_the_size_given_once_they_are_vouched_for():
    predictor = Predictor(tenon.load(row_models.mixing("count of rows")), rows_per_run=4, independent_rows=True)
    assert predictor({"x": np.full((6, 3), 8, np.float32)})["y"][:, 0].tolist() == [2, 2, 2, 2, 4, 4]


@pytest.mark.parametrize(
    ("content", "independent_rows", "count", "runs"),
    [
        (row_models.dense(), None, 10, [4, 4, 2]),
        (row_models.dense(), False, 3, [1, 1, 1]),
        (row_models.dense(2), None, 3, [2, 2, 2]),
        (row_models.mixing("three rows alone"), None, 6, [4, 2]),
        (row_models.mixing("three rows alone"), None, 7, [1] * 7),
    ],
    ids=["proved", "forbidden", "fixed", "proved for these counts", "not for the last run"],
)
def test_rows_share_runs_where_that_is_proved(runs_of, content, independent_rows, count, runs):
    counts = runs_of("_predictor")
    Predictor(tenon.load(content), rows_per_run=4, independent_rows=independent_rows)({"x": rows_of_noise(count)})
    assert counts == runs


def test_rows_that_are_too_large_together_run_alone(runs_of):
    content = tiny_models.onnx_model([node("Neg", ["x"], ["y"])], {"x": [None, None]}, {"y": [None, None]})
    x, counts = np.ones((16, 1 << 16), np.float32), runs_of("_predictor")
    np.testing.assert_array_equal(Predictor(tenon.load(content, memory_limit=2 << 20))({"x": x})["y"], -x)
    assert counts == [16] + [1] * 16


def test_the_reason_for_running_apart_is_logged_once(caplog):
    predictor = Predictor(tenon.load(row_models.mixing("softmax over rows")))
    with caplog.at_level("INFO", "tenon.ray"):
        for _ in range(2):
            predictor({"x": rows_of_noise(2)})
    assert caplog.text.count("may mix the rows") == 1


@pytest.mark.parametrize(("source", "threads"), [("kept bytes", 3), ("file", 3), ("bytes", 0), ("removed file", 0)])
def test_a_large_model_may_be_loaded_in_the_worker(monkeypatch, caplog, tmp_path, source, threads):
    monkeypatch.setattr("tenon.ray._worker.granted_threads", lambda: 3)
    bias, path = np.arange(300_000, dtype=np.float32), tmp_path / "model.onnx"
    nodes = [constant("bias", bias), node("Add", ["x", "bias"], ["y"])]
    path.write_bytes(tiny_models.onnx_model(nodes, {"x": [None, 1]}, {"y": [None, len(bias)]}))
    model = tenon.load(path if "file" in source else path.read_bytes(), keep_source=source == "kept bytes")
    if source == "removed file":
        path.unlink()
    predictor = Predictor(model)
    np.testing.assert_array_equal(predictor({"x": np.float32([[1], [2]])})["y"], [bias + 1, bias + 2])
    assert (predictor.model.threads, "every core" in caplog.text) == (threads, not threads)


def test_no_state_passes_from_row_to_row(test_data):
    model = tenon.load(test_data / "models/microwakeword_okay_nabu_i8.tflite")
    (source,), (result,) = model.inputs, model.outputs
    rows = np.random.default_rng(0).integers(-128, 128, (200, *source.shape[1:]), np.int8)
    alone = np.concatenate([model.run(row[None]) for row in rows])
    session = model.session()
    assert (np.concatenate([session.run({source.name: row[None]})[result.name] for row in rows]) != alone).any()
    np.testing.assert_array_equal(Predictor(model)({source.name: rows})[result.name], alone)


def test_names_and_keeps_columns(fashion):
    path = fashion / "fashion_int8.tflite"
    pictures = np.random.default_rng(0).integers(-128, 128, (3, 28, 28, 1), np.int8)
    columns = {"input_columns": {"picture": "image"}, "output_columns": {"scores": "odds"}}
    result = Predictor(path, keep_inputs=True, **columns)({"image": pictures})
    assert list(result) == ["image", "odds"]
    np.testing.assert_array_equal(result["odds"], [tenon.load(path).run(picture[None])[0] for picture in pictures])


def test_rows_may_differ_in_shape():
    ragged = np.fromiter([np.int64([0]), np.int64([2, 1])], object)
    assert [row.tolist() for row in Predictor(tenon.load(row_models.lookup()))({"x": ragged})["y"]] == [[10], [30, 20]]


def test_a_row_may_be_a_whole_tensor_with_results_of_any_size():
    result = Predictor(tenon.load(tiny_models.nonzero()))({"x": np.int64([[0, 5, 5], [5, 0, 0]])})
    assert [row.tolist() for row in result["y"]] == [[[1, 2]], [[0]]]


def test_an_output_without_rows_is_given_whole_for_each_row():
    total = tiny_models.onnx_model([node("ReduceSum", ["x"], ["y"], keepdims=0)], {"x": [None, 3]}, {"y": []})
    assert Predictor(tenon.load(total))({"x": np.float32([[1, 2, 3], [4, 5, 6]])})["y"].tolist() == [6, 15]


def test_an_output_whose_first_axis_is_not_the_rows_is_an_error():
    twice = tiny_models.onnx_model([node("Concat", ["x", "x"], ["y"], axis=0)], {"x": [None, 3]}, {"y": [None, 3]})
    with pytest.raises(tenon.Error, match="cannot be split into rows"):
        Predictor(tenon.load(twice))({"x": rows_of_noise(2)})


@pytest.mark.parametrize(
    ("options", "batch", "pattern"),
    [
        ({}, {"z": rows_of_noise(2)}, 'needs a column "x"'),
        ({}, {"x": np.zeros((2, 3))}, "float64"),
        ({}, {"x": np.zeros((2, 4), np.float32)}, '"x"'),
        ({}, {"x": rows_of_noise(2), "y": np.arange(2)}, 'column "y" already'),
        ({"input_columns": {"z": "x"}}, {}, "no input 'z'"),
        ({"output_columns": {"y": "minus"}}, {}, "same column"),
        ({"rows_per_run": 0}, {}, "positive"),
        ({"independent_rows": "no"}, {}, "True, False or None"),
    ],
)
def test_a_mistake_is_an_error(options, batch, pattern):
    with pytest.raises(tenon.Error, match=pattern):
        Predictor(tenon.load(row_models.dense()), **options)(batch)
