"""The sweep's cases double as a check of larger operators against LiteRT and ONNX Runtime."""

import sys

import pytest
from sweep import __main__ as sweep
from sweep import calls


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
