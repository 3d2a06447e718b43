import sys
import threading
from collections import UserDict
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import numpy as np
import pytest
import tiny_models
from onnx import helper

import tenon

A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = A * A + 1


@pytest.fixture
def model():
    return tenon.load(tiny_models.sum_and_difference())


@pytest.fixture
def session(model):
    return model.session()


def assert_right(results):
    assert list(results) == ["sum", "difference"]
    np.testing.assert_array_equal(results["sum"], B + A, strict=True)
    np.testing.assert_array_equal(results["difference"], B - A, strict=True)


def misaligned(array):
    return np.frombuffer(bytearray(b"\0" + array.tobytes()), array.dtype, offset=1).reshape(array.shape)


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def test_each_run_returns_new_arrays_and_copies_nothing(session):
    first = session.run({"a": A, "b": read_only(B)})
    session.run({"a": B, "b": B})
    assert_right(first)
    assert session.stats.bytes_copied == 0


class UnflaggedMapping:
    """Like a type in C that is registered as a `Mapping`, it does not match a mapping pattern."""

    def __init__(self, items):
        self.keys, self.get = items.keys, items.get

    def __getitem__(self, key):
        return self.get(key)


def test_takes_any_mapping(session):
    model = tenon.load(tiny_models.sum_and_difference())
    for mapping in MappingProxyType, UserDict, UnflaggedMapping:
        for runner in session, model:
            assert_right(runner.run(mapping({"a": A, "b": B})))


def test_writes_into_the_callers_array_for_that_call_only(session):
    out = np.zeros_like(A)
    results = session.run({"a": A, "b": B}, outputs={"difference": out})
    assert results["difference"] is out
    session.run({"a": B, "b": B})
    assert_right(results)


def test_keeps_no_array_after_a_run_or_a_failure(session):
    a, out = A.copy(), A.copy()
    counts = sys.getrefcount(a), sys.getrefcount(out)
    session.run({"a": a, "b": a}, outputs={"sum": out})
    with pytest.raises(tenon.Error):
        session.run({"a": a, "b": a}, outputs={"sum": out, "difference": None})
    assert (sys.getrefcount(a), sys.getrefcount(out)) == counts


@pytest.mark.parametrize(
    "array",
    [np.asfortranarray(A), np.repeat(A, 2, axis=1)[:, ::2], A[::-1].copy()[::-1], A.astype(">f4"), misaligned(A)],
    ids=["fortran", "strided", "reversed", "byte-swapped", "misaligned"],
)
def test_copies_an_input_that_cannot_be_read_in_place(session, array):
    assert_right(session.run({"a": array, "b": B}))
    assert session.stats.bytes_copied == A.nbytes


@pytest.mark.parametrize("dtype", "efdbhilqBHILQ?")
def test_every_type_goes_in_and_out(dtype):
    array = np.array([0, 1, 100]).astype(dtype)
    np.testing.assert_array_equal(tenon.load(tiny_models.identity([3], dtype)).run(array), array, strict=True)


def test_takes_a_numpy_scalar():
    result = tenon.load(tiny_models.identity([])).run(np.float32(2.5))
    assert (result.shape, result.item()) == ((), 2.5)


def test_a_scalar_counts_as_a_copy():
    session = tenon.load(tiny_models.identity([])).session()
    session.run({"x": np.array(2.5, np.float32)})
    of_array = session.stats.bytes_copied
    session.run({"x": np.float32(2.5)})
    assert session.stats.bytes_copied == of_array + 4


def test_follows_a_free_dimension():
    session = tenon.load(tiny_models.sum_and_difference((None, 3))).session()
    for rows in (2, 5, 0, 2):
        x = np.arange(rows * 3, dtype=np.float32).reshape(rows, 3)
        np.testing.assert_array_equal(session.run({"a": x, "b": x})["sum"], 2 * x, strict=True)


@pytest.mark.parametrize(
    ("feeds", "pattern"),
    [
        ({"b": B, "c": A}, "no input 'c'; it has 'b', 'a'"),
        ({"a": A, "b": B, 0: A}, "no input 0"),
        ({"b": B}, r'input "a" is missing.*float32 \[2, 3\]'),
        ({"a": A.astype(np.float64), "b": B}, '"a".*float32.*float64'),
        ({"a": A.astype(np.complex64), "b": B}, '"a".*complex64'),
        ({"a": A.T, "b": B}, r'"a".*\[2, 3\].*\[3, 2\]'),
        ({"a": A.ravel(), "b": B}, r'"a".*\[2, 3\].*\[6\]'),
        ({"a": A.tolist(), "b": B}, '"a" must be a DLPack tensor or a NumPy array, not list'),
        (A, "must be a dict"),
        (None, "must be a dict"),
    ],
)
def test_a_bad_input_is_an_error_that_leaves_the_session_usable(session, feeds, pattern):
    session.run({"a": B, "b": A})
    with pytest.raises(tenon.Error, match=pattern):
        session.run(feeds)
    assert_right(session.run({"a": A, "b": B}))


@pytest.mark.parametrize(
    ("outputs", "pattern"),
    [
        ({"total": A.copy()}, "no output 'total'"),
        ({"sum": A.astype(np.int32)}, r'"sum" is float32 \[2, 3\], but its array is int32'),
        ({"sum": A.T.copy()}, r"its array is float32 \[3, 2\]"),
        ({"sum": read_only(A)}, "read-only"),
        ({"sum": np.asfortranarray(A)}, "C-contiguous"),
        ({"sum": misaligned(A)}, "aligned"),
        ({"sum": A.astype(">f4")}, "byte order"),
        ({"sum": bytearray(24)}, "NumPy array, not bytearray"),
        ({"sum": A}, "overlap"),
        (dict.fromkeys(["sum", "difference"], A.copy()), "overlap"),
        ([A.copy()], "must be a dict"),
    ],
)
def test_a_bad_output_is_an_error_that_leaves_the_session_usable(session, outputs, pattern):
    with pytest.raises(tenon.Error, match=pattern):
        session.run({"a": A, "b": B}, outputs=outputs)
    assert_right(session.run({"a": A, "b": B}))


def test_runs_after_a_reset_and_without_its_model():
    session = tenon.load(tiny_models.sum_and_difference()).session()
    session.run({"a": B, "b": A})
    session.reset()
    assert_right(session.run({"a": A, "b": B}))


def test_model_run_takes_arrays_in_order_or_a_dict(model):
    assert_right(model.run(B, A))
    assert_right(model.run({"a": A, "b": B}))
    with pytest.raises(tenon.Error, match=r'"b", "a"\), but got 1'):
        model.run(A)


def test_model_run_is_safe_from_many_threads():
    model = tenon.load(tiny_models.SAMPLE, threads=2)
    pictures = np.random.default_rng(0).integers(-128, 128, (64, 1, 28, 28, 1), np.int8)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(model.run, pictures)), list(map(model.run, pictures)))


def test_model_run_keeps_its_session(model, monkeypatch):
    first = model.run(B, A)
    monkeypatch.delattr(tenon.Model, "session")
    model.run(A, A)
    assert_right(first)


def assert_another_thread_makes_progress(step):
    gate, progress = threading.Event(), []
    thread = threading.Thread(target=lambda: progress.append(gate.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so that the GIL passes only when it is given up
    try:
        thread.start()
        gate.set()
        sum(range(1_000_000))
        assert not progress
        assert any(step(count) and progress for count in range(100_000))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_another_thread_makes_progress_during_a_run():
    session = tenon.load(tiny_models.SAMPLE, threads=1).session()
    feeds = {"picture": np.zeros((1, 28, 28, 1), np.int8)}
    assert_another_thread_makes_progress(lambda _: session.run(feeds))


def test_another_thread_makes_progress_while_a_new_shape_compiles():
    session = tenon.load(tiny_models.sum_and_difference((None, 3)), threads=1).session()

    def compile_but_do_not_run(count):
        with pytest.raises(tenon.Error, match="no output") as caught:
            session.run(dict.fromkeys("ab", (A, B[:1])[count % 2]), outputs={"product": A})
        return caught

    assert_another_thread_makes_progress(compile_but_do_not_run)


def test_a_running_session_refuses_a_second_thread():
    shape = [128, 128]
    product = tiny_models.onnx_model([helper.make_node("MatMul", ["x", "x"], ["y"])], {"x": shape}, {"y": shape})
    session = tenon.load(product, threads=1).session()
    feeds = {"x": np.ones(shape, np.float32)}
    refused = threading.Event()

    def run_until_refused(_):
        for _ in range(10_000):
            if refused.is_set():
                break
            try:
                assert (session.run(feeds)["y"] == 128).all()
            except tenon.Error as error:
                refused.set()
                return str(error)
        return ""

    with ThreadPoolExecutor(2) as pool:
        assert "give each thread its own" in "".join(pool.map(run_until_refused, range(2)))


def test_profiles_each_step_of_each_stage():
    session = tenon.load(tiny_models.nonzero()).session()
    feeds = {"x": np.array([4, 0, 7])}
    steps = session.profile(feeds, runs=3)
    assert steps[0].stage == 0 < steps[-1].stage
    assert all(step.calls == 1 and step.seconds >= 0 and step.kernel for step in steps)
    assert any(node.startswith("neg") for step in steps for node in step.nodes)
    with pytest.raises(tenon.Error, match="at least 1 run"):
        session.profile(feeds, runs=0)
    assert session.run(feeds)["y"].tolist() == [[0, 2]]
