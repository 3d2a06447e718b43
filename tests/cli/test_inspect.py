import json

import numpy as np
import pytest
import tiny_models
from onnx import helper


@pytest.fixture
def inspect(cli, save):
    return lambda model, *options: json.loads(cli("inspect", save("model", model), "--json", *options).stdout)


def powers(shape):
    """Three products in a row, each of a matrix with itself."""
    nodes = [helper.make_node("MatMul", [a, a], [b], name=b) for a, b in ["xa", "ab", "by"]]
    return tiny_models.onnx_model(nodes, {"x": shape}, {"y": shape})


def test_reports_ports_placement_edges_and_memory(inspect):
    report = inspect(powers([8, 8]), "--backends", "ref")
    port = {"dtype": "float32", "shape": [8, 8], "quantization": None}
    assert report["inputs"] == [port | {"name": "x", "planned_shape": [8, 8]}]
    assert report["outputs"] == [port | {"name": "y"}]
    assert [(part["backend"], len(part["nodes"])) for part in report["partitions"]] == [("ref", 3)]
    assert [(edge["from"], edge["to"], edge["bytes"]) for edge in report["edges"]] == [(None, 0, 256), (0, None, 256)]
    assert report["arena_bytes"] == report["peak_live_bytes"] == report["unfused_peak_bytes"] == 512
    assert report["bytes_copied"] == 0


def test_details_give_the_graph_the_work_and_the_arena(inspect):
    report = inspect(powers([8, 8]), "--backends", "ref")
    first, second, last = report["partitions"][0]["details"]
    assert report["macs"] == 3 * first["macs"] == 3 * 8**3
    assert second["inputs"] == 2 * first["outputs"]
    assert report["tensors"][last["outputs"][0]]["output"] == "y"
    assert sorted((each["offset"], each["size"]) for each in report["pools"][0]["buffers"]) == [(0, 256), (256, 256)]


def test_gives_the_reason_for_each_refusal(cli, inspect):
    model = tiny_models.onnx_model([helper.make_node("Erf", ["x"], ["y"], name="rare")], {"x": [4]}, {"y": [4]})
    (refusal,) = inspect(model, "--backends", "sample,cpu")["partitions"][0]["details"][0]["refusals"]
    assert (
        f'not on sample: erf "rare": {refusal["reason"]}' in cli("inspect", "model", "--backends", "sample,cpu").stdout
    )
    assert inspect(model, "--backends", "cpu,sample")["partitions"][0]["details"][0]["refusals"] == []


def test_shows_the_same_as_text(cli, save):
    text = cli("inspect", save("model", powers([None, 8, 8])), "--backends", "ref").stdout
    assert "x: float32 [?, 8, 8], here [1, 8, 8]" in text
    assert "#0 on ref: 3 MatMul" in text
    assert ["arena", "512"] in [line.split() for line in text.splitlines()]


@pytest.mark.parametrize(("model", "partial"), [(tiny_models.nonzero(), True), (powers([8, 8]), False)], ids="ab")
def test_says_whether_it_shows_only_the_first_stage(cli, save, inspect, model, partial):
    assert inspect(model)["partial"] is partial
    assert ("partial:" in cli("inspect", save("model", model)).stdout) is partial


def test_the_unfused_peak_counts_inputs_and_outputs(inspect):
    assert inspect(tiny_models.sum_and_difference())["unfused_peak_bytes"] == 4 * 24


@pytest.mark.parametrize(("options", "batch"), [([], 1), (["--shape", "3,8,8"], 3), (["--shape", "x=5,8,8"], 5)])
def test_free_dimensions(inspect, options, batch):
    report = inspect(powers([None, 8, 8]), *options)
    assert report["inputs"][0]["shape"] == [None, 8, 8]
    assert report["inputs"][0]["planned_shape"] == [batch, 8, 8]
    assert report["unfused_peak_bytes"] == 512 * batch


@pytest.mark.parametrize(
    ("shapes", "status", "message"),
    [
        ([], 1, '--shape "b=D,D"'),
        (["2,3"], 1, "name one of these"),
        (["c=2,3"], 1, 'no input "c"'),
        (["a=2,3", "a=2,3"], 1, "given twice"),
        (["a=2,3", "b=4,3"], 1, "[4, 3]"),
        (["a=2x3"], 2, "whole numbers"),
        (["a=2,-1"], 2, "whole numbers"),
    ],
)
def test_wrong_shapes(cli_error, save, shapes, status, message):
    model = save("model", tiny_models.sum_and_difference((2, None)))
    assert message in cli_error("inspect", model, *[f"--shape={shape}" for shape in shapes], status=status)


def test_shows_every_stage_that_given_inputs_take(cli, save, inspect):
    x = save("x.npy", np.array([4, 0, 7]))
    assert "run" not in inspect(tiny_models.nonzero())
    run = inspect(tiny_models.nonzero(), x)["run"]
    operators = [[node.split()[0] for node in stage["partitions"][0]["nodes"]] for stage in run["stages"]]
    assert "neg" not in operators[0]
    assert "neg" in operators[-1]
    assert run["arena_bytes"] == max(stage["arena_bytes"] for stage in run["stages"])
    assert "stage 1" in cli("inspect", "model", x).stdout


def test_names_the_nodes_that_cpu_runs_in_refs_loops(cli, inspect):
    nodes = [helper.make_node("Relu", ["x"], ["a"]), helper.make_node("DFT", ["a"], ["y"], name="rare")]
    (partition,) = inspect(tiny_models.onnx_model(nodes, {"x": [1, 4, 2]}, {"y": [1, 4, 2]}))["partitions"]
    rare = [partition["nodes"][node] for step in partition["steps"] if step["fallback"] for node in step["nodes"]]
    assert rare == ['Fourier "rare"']
    assert 'in ref\'s loops: 1 Fourier "rare"' in cli("inspect", "model").stdout
    assert "ref's loops" not in cli("inspect", "model", "--backends", "ref").stdout
