import json

import pytest
import tiny_models
from onnx import helper


def test_lists_each_step_with_its_time_and_work(cli, save):
    nodes = [helper.make_node("MatMul", ["a", "b"], ["c"], name="product"), helper.make_node("Softmax", ["c"], ["y"])]
    model = save("model", tiny_models.onnx_model(nodes, {"a": [3, 5], "b": [5, 7]}, {"y": [3, 7]}))
    assert "profile" not in json.loads(cli("bench", model, "--runs", 1, "--json").stdout)
    product, softmax = json.loads(cli("bench", model, "--runs", 3, "--profile", "--json").stdout)["profile"]
    assert (product["backend"], product["nodes"], product["calls"]) == ("cpu", ['MatMul "product"'], 1)
    assert (product["macs"], softmax["macs"]) == (3 * 5 * 7, 0)
    assert product["gmacs_per_second"] == pytest.approx(product["macs"] / product["ms"] / 1e6)
    assert product["share"] + softmax["share"] == pytest.approx(1)

    lines = cli("bench", model, "--runs", 3, "--profile").stdout.splitlines()
    assert f'MatMul "product" [cpu: {product["kernel"]}]' in lines[-3]
    assert lines[-1].split()[1] == "100.0%"


def test_every_backend_counts_the_same_work(cli, fashion):
    def macs(backends):
        arguments = ["--runs", 1, "--profile", "--json", "--backends", backends]
        steps = json.loads(cli("bench", fashion / "fashion_int8.tflite", *arguments).stdout)["profile"]
        return sum(step["macs"] for step in steps)

    assert macs("cpu") == macs("ref") > 0
