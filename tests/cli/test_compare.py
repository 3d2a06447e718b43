import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny_models
from onnx import helper, numpy_helper

X = np.array([[1, -2, 3], [4, 5, -6]], np.float32)
PLUGINS = Path(__file__).parents[2] / "build/dev/test-plugins"


def chain(*operators):
    """Its nodes are named n0, n1 and so on."""
    values = ["x", *(f"t{index}" for index in range(len(operators) - 1)), "y"]
    nodes = [helper.make_node(op, [values[i]], [values[i + 1]], name=f"n{i}") for i, op in enumerate(operators)]
    return tiny_models.onnx_model(nodes, {"x": X.shape}, {"y": X.shape})


@pytest.fixture
def compare(cli, save):
    def run(model, *options, status):
        arguments = ["compare", save("model", model), save("x.npy", X), *options]
        return json.loads(cli(*arguments, "--json", status=status).stdout), cli(*arguments, status=status).stdout

    return run


@pytest.fixture
def faulty(tmp_path, monkeypatch):
    """The options that run `neg` on the tests' own backend, which then has this fault."""
    if not (PLUGINS / "probe.so").exists():
        pytest.skip("the tests' plug-ins are not built")
    shutil.copy(PLUGINS / "probe.so", tmp_path)
    monkeypatch.setenv("PROBE_ON_HOST", "1")  # or a small node would not be worth the copies

    def options(fault):
        monkeypatch.setenv("PROBE_FAULT", fault)
        return ["--backend-path", ".", "--backends", "probe,cpu"]

    return options


def test_the_sample_is_the_same_on_cpu_and_ref(cli, fashion):
    text = cli("compare", fashion / "fashion_int8.tflite", "--backends", "CpuAcc", "--against", "CpuRef").stdout
    assert "the same" in text


def test_names_the_first_node_that_departs(compare, faulty):
    model = chain("Softmax", "Neg", "Exp", "Sqrt")
    report, text = compare(model, *faulty("wrong"), status=1)
    first = report["first"]
    assert (report["cause"], first["name"], first["backend"], first["agreed_before"]) == ("node", "n1", "probe", 1)
    assert first["value"] == pytest.approx(1.01 * first["expected"])
    assert 'made by neg "n1" on probe' in text
    assert compare(model, *faulty("wrong"), "--tolerance", 0.02, status=0)[0]["agree"]
    assert compare(model, *faulty(""), status=0)[0]["first"] is None


def test_a_fault_that_showing_every_tensor_hides_is_reported(compare, faulty):
    nodes = [helper.make_node("Neg", [a], [b], name=b) for a, b in ["xa", "ay"]]
    report, text = compare(tiny_models.onnx_model(nodes, {"x": X.shape}, {"y": X.shape}), *faulty("fuses"), status=1)
    assert (report["cause"], report["first"]["step_nodes"]) == ("fusion", ['neg "a"', 'neg "y"'])
    assert "how nodes are fused" in text


def test_finds_the_first_departure_from_a_saved_run(cli, compare, save, tmp_path):
    model = chain("Softmax", "Neg", "Softmax")
    cli("run", save("model", model), save("x.npy", X), "--backends", "ref", "--output", "a.npz", "--inner-tensors")
    assert compare(model, "--against", "a.npz", status=0)[0]["agree"]
    saved = dict(np.load(tmp_path / "a.npz"))
    np.savez(tmp_path / "b.npz", **{name: array + (name != "inner:n0") for name, array in saved.items()})
    report, _ = compare(model, "--against", "b.npz", status=1)
    assert (report["cause"], report["first"]["name"]) == ("step", "n1")


def test_takes_saved_outputs_of_each_kind(compare, save):
    tensor = numpy_helper.from_array(-X).SerializeToString()
    for file in (save("y.npy", -X.astype(np.float64)), save("y.pb", tensor), save("y.txt", b"y: -1 2 -3 -4 -5 6 ")):
        assert compare(chain("Neg"), "--against", file, status=0)[0]["outputs"][0]["largest"] == 0
    assert compare(chain("Neg"), "--against", save("y.npy", -X.T), status=1)[0]["outputs"][0]["other_shape"] == [3, 2]
    (output,) = compare(chain("Neg"), "--against", save("y.npy", np.where(X == 5, np.nan, -X)), status=1)[0]["outputs"]
    assert (output["count"], output["index"]) == (1, 4)


def test_integers_are_measured_in_steps(cli, save):
    arguments = ["compare", save("model", tiny_models.quantized_identity([2], np.int8, 0.5, 1)), save("x", b"4 6")]
    cli(*arguments, "--against", save("real.txt", b"1.5 2.5"))
    assert "1 of 2 values" in cli(*arguments, "--against", save("y.txt", b"4 7"), status=1).stdout
    cli(*arguments, "--against", "y.txt", "--steps", 1)
    wide = [save("wide", tiny_models.identity([1], np.int64)), save("x.npy", np.array([2**62]))]
    cli("compare", *wide, "--against", save("y.npy", np.array([2**62 + 1])), status=1)
