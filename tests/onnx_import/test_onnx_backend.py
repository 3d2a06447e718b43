"""ONNX's own test runner drives tenon.onnx_backend. Only its node cases run, which it makes in memory."""

import collections
import re
import unittest
import warnings

import numpy as np
import onnx
import onnx.backend.test
import pytest
import tiny_models
from onnx import helper

import tenon
from tenon import onnx_backend

A, B = np.float32([[1, 2, 3], [4, 5, 6]]), np.float32([[6, 5, 4], [3, 2, 1]])

# The cases that may give other numbers than ONNX expects. docs/onnx.md has the reasons.
DIFFERENT = re.compile(
    "test_(bernoulli|logsoftmax_small_log_probability|sce_small_loss|dft_inverse|attention_4d_causal_fp16_expanded"
    "|averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True)"
)


def test_onnxs_node_cases():
    with warnings.catch_warnings(action="ignore"):
        cases = onnx.backend.test.BackendTest(onnx_backend).test_cases["OnnxBackendNodeModelTest"]
    outcomes = collections.defaultdict(list)
    for name in unittest.defaultTestLoader.getTestCaseNames(cases):
        try:
            getattr(cases(name), name)()
            outcomes["passed"].append(name)
        except unittest.SkipTest:
            assert name.endswith("_cuda")
        except tenon.Error as error:
            outcomes[error.code].append(name)
        except AssertionError:
            outcomes["different"].append(name)
    print({outcome: len(names) for outcome, names in outcomes.items()})
    assert outcomes.keys() <= {"passed", "unsupported", "different"}
    assert [name for name in outcomes["different"] if not DIFFERENT.match(name)] == []
    assert len(outcomes["passed"]) >= 1867


def test_takes_a_list_a_dict_or_one_array_and_gives_outputs_by_position_or_name():
    prepared = onnx_backend.prepare(onnx.load_from_string(tiny_models.sum_and_difference()), backends=["ref"])
    for outputs in (prepared.run([B, A]), prepared.run({"a": A, "b": B})):
        np.testing.assert_array_equal([outputs[0], outputs["difference"]], [B + A, B - A])
    (same,) = onnx_backend.run_model(onnx.load_from_string(tiny_models.identity([2, 3])), A)
    np.testing.assert_array_equal(same, A)


def test_runs_a_node():
    clip = helper.make_node("Clip", ["x", "", "most"], ["y"])
    np.testing.assert_array_equal(onnx_backend.run_node(clip, [A, np.float32(2)]).y, A.clip(max=2))
    square = helper.make_node("Mul", ["x", "x"], ["y"])
    np.testing.assert_array_equal(onnx_backend.run_node(square, [A, A], outputs_info=[(A.dtype, A.shape)])[0], A * A)
    with pytest.raises(tenon.Error, match="two different arrays"):
        onnx_backend.run_node(square, [A, B])
    with pytest.raises(tenon.Error, match="2 input"):
        onnx_backend.run_node(square, [A])


def test_runs_a_node_with_the_meaning_of_its_opset():
    softmax, zeros = helper.make_node("Softmax", ["x"], ["y"]), np.zeros((1, 2, 4), np.float32)
    assert onnx_backend.run_node(softmax, [zeros]).y.max() == pytest.approx(1 / 4)
    assert onnx_backend.run_node(softmax, [zeros], opset_version=11).y.max() == pytest.approx(1 / 8)


def test_says_what_it_supports():
    fine = onnx.load_from_string(tiny_models.identity([2]))
    foreign = onnx.load_from_string(tiny_models.BAD_FILES["unsupported operator"][0])
    assert [onnx_backend.is_compatible(model) for model in (fine, foreign)] == [True, False]
    assert [onnx_backend.supports_device(device) for device in ("CPU", "CUDA", "CPU:1")] == [True, False, False]
    assert not onnx_backend.is_compatible(fine, "CUDA")
    with pytest.raises(tenon.Error, match="CUDA"):
        onnx_backend.prepare(fine, "CUDA")
    with pytest.raises(tenon.Error, match="tpu"):
        onnx_backend.is_compatible(fine, backends=["tpu"])
