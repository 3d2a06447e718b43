"""The sweep's cases double as a check of larger operators against LiteRT and ONNX Runtime."""

import sys

import numpy as np
import pytest
from sweep import __main__ as sweep
from sweep import calls, families, to_onnx
from sweep.network import Network

import tenon


def run(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["sweep", "--rounds=1", "--seconds=0", *arguments])
    return sweep.main()


def test_every_family_runs_and_agrees_in_each_format(monkeypatch, capfd):
    assert run(monkeypatch, "--draws=1") == 0
    output = capfd.readouterr()
    assert "cannot run it" not in output.err
    assert "Over all: 160 cases" in output.out


@pytest.mark.parametrize("case", ["conv-0-f32.onnx", "conv-0-i8.tflite"])
def test_a_wrong_result_fails_it(monkeypatch, capfd, case):
    def bind_reversed(model, inputs):
        call = calls.bind_tenon(model, inputs)
        return calls.Call(call.run, lambda: call.result()[..., ::-1])

    monkeypatch.setattr(sweep, "bind_tenon", bind_reversed)
    assert run(monkeypatch, case) == 1
    assert "differs" in capfd.readouterr().err


def short_rows():
    """The threads' shares leave some rows in a piece narrower than a vector."""
    network = Network(quantized=False, channels_first=False)
    network.reduce("mean", network.input((32772, 8)), [1])
    return network


def test_results_do_not_depend_on_the_number_of_threads():
    drawn = [sweep.draw_network(family, seed, "f32", "onnx") for family in families.FLOAT for seed in (1, 2)]
    for network in [short_rows(), *drawn]:
        content = to_onnx.write(network)
        alone, shared = (tenon.load(content, threads=threads) for threads in (1, 3))
        inputs = sweep.draw_inputs(network, alone.inputs)
        np.testing.assert_array_equal(alone.run(*inputs), shared.run(*inputs), str(network))
