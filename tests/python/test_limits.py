"""Models that ask for too much memory or time."""

import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tiny_models
from onnx.helper import make_node
from tiny_models import constant, counter

import tenon

MEBIBYTE = 1 << 20
FOR_EVER = {"n": np.array(2**62)}


def from_constants(nodes):
    """y is x plus the sum of what the nodes make as c."""
    rest = [make_node("ReduceSum", ["c"], ["total"], keepdims=0), make_node("Add", ["x", "total"], ["y"])]
    return tiny_models.onnx_model([*nodes, *rest], {"x": [1]}, {"y": [1]})


def ramp(name, length):
    bounds = [constant(f"{name}{index}", np.float32(value)) for index, value in enumerate([0, length, 1])]
    return [*bounds, make_node("Range", [f"{name}{index}" for index in range(3)], [name])]


def raises(code, words, call):
    with pytest.raises(tenon.Error, match=words) as caught:
        call()
    assert caught.value.code == code


def test_the_limit_covers_weights():
    raises("out_of_memory", "memory_limit is 1000; raise it", lambda: tenon.load(tiny_models.SAMPLE, memory_limit=1000))
    tenon.load(tiny_models.SAMPLE, memory_limit=4 * MEBIBYTE)


def test_the_limit_covers_folded_constants():
    content = from_constants(ramp("c", MEBIBYTE))
    raises("out_of_memory", "memory_limit", lambda: tenon.load(content, memory_limit=2 * MEBIBYTE))
    tenon.load(content, memory_limit=64 * MEBIBYTE)


def test_the_limit_covers_outputs_together():
    content = tiny_models.identity([MEBIBYTE], np.uint8, outputs=("a", "b", "c"))
    raises("out_of_memory", "arena and outputs", lambda: tenon.load(content, memory_limit=2 * MEBIBYTE))


@pytest.mark.parametrize(("limit", "size"), [(MEBIBYTE, MEBIBYTE), (None, 2**44)])
def test_the_limit_covers_sizes_that_come_from_data(limit, size):
    content = tiny_models.onnx_model(
        [make_node("Expand", ["x", "n"], ["y"])], {"x": [], "n": [1]}, {"y": [None]}, np.int64
    )
    session = tenon.load(content, memory_limit=limit).session()
    raises("out_of_memory", "memory_limit", lambda: session.run({"x": np.array(7), "n": np.array([size])}))
    assert session.run({"x": np.array(7), "n": np.array([2])})["y"].tolist() == [7, 7]


def test_the_limit_covers_what_a_loop_stacks():
    session = tenon.load(counter(stacked=[1024]), memory_limit=MEBIBYTE).session()
    raises("out_of_memory", "memory_limit", lambda: session.run(FOR_EVER))
    assert session.run({"n": np.array(3)})["rows"][:, 0].tolist() == [0, 1, 2]


def test_sessions_share_the_limit_and_give_back_what_they_free():
    nodes = [make_node("Softmax", ["x"], ["s"]), make_node("ReduceMax", ["s"], ["y"], keepdims=0)]
    content = tiny_models.onnx_model(nodes, {"x": [1024, 1024]}, {"y": []})
    feeds = {"x": np.zeros([1024, 1024], np.float32)}
    model = tenon.load(content, ["ref"], memory_limit=6 * MEBIBYTE)
    first, second = model.session(), model.session()
    first.run(feeds)
    raises("out_of_memory", "memory_limit", lambda: second.run(feeds))
    first.arena.release()
    assert second.run(feeds)["y"] == 1 / 1024


@pytest.mark.parametrize(
    "node", [make_node("MatMul", ["m", "m"], ["c"]), make_node("MaxPool", ["m"], ["c"], kernel_shape=[1024, 1024])]
)
def test_folding_that_would_take_long_is_refused(node):
    square = [*ramp("r", 2048**2), constant("shape", [1, 1, 2048, 2048]), make_node("Reshape", ["r", "shape"], ["m"])]
    raises("unsupported", "constant folding past its limit", lambda: tenon.load(from_constants([*square, node])))


@pytest.mark.parametrize(
    ("shape", "words"), [([1] * 33, "above the limit of 32"), ([2**30, 2**30], r"more than 2\^48 elements")]
)
def test_shapes_have_limits(shape, words):
    raises("invalid_model", words, lambda: tenon.load(tiny_models.identity(shape)))


def test_a_timeout_ends_a_loop_and_not_before_its_time():
    session = tenon.load(counter()).session()
    start = time.monotonic()
    raises("timeout", "timeout of 0.05 seconds", lambda: session.run(FOR_EVER, timeout=0.05))
    assert time.monotonic() - start >= 0.05
    assert session.run({"n": np.array(5)}, timeout=600)["y"] == 5


def test_a_timeout_ends_a_long_product_on_ref():
    square = [4096, 4096]
    model = tenon.load(
        tiny_models.onnx_model([make_node("MatMul", ["x", "x"], ["y"])], {"x": square}, {"y": square}), ["ref"]
    )
    raises("timeout", "timeout", lambda: model.run(np.zeros(square, np.float32), timeout=0.05))


# Each is one step, of 5e12 operations or more, on tensors of a few megabytes.
LONG_STEPS = {
    "convolution": (
        [*ramp("r", 1500**2), constant("shape", [1, 1, 1500, 1500]), make_node("Reshape", ["r", "shape"], ["w"])],
        make_node("Conv", ["x", "w"], ["y"]),
        [1, 1, 3000, 3000],
    ),
    "pool": ([], make_node("MaxPool", ["x"], ["y"], kernel_shape=[1500, 1500]), [1, 1, 3000, 3000]),
}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", LONG_STEPS)
def test_a_timeout_ends_a_long_step_on_cpu(name, threads):
    constants, node, shape = LONG_STEPS[name]
    model = tenon.load(tiny_models.onnx_model([*constants, node], {"x": shape}, {"y": None}), threads=threads)
    y = np.ones([1, 1, 1501, 1501], np.float32)
    raises("timeout", "timeout", lambda: model.session().run({"x": np.zeros(shape, np.float32)}, {"y": y}, timeout=0.1))
    assert y[0, 0, -1, -1] == 1


def test_a_timeout_ends_a_tall_convolution_within_its_first_plane():
    weights = [*ramp("r", 2 * 512**2), constant("shape", [2, 1, 512, 512]), make_node("Reshape", ["r", "shape"], ["w"])]
    shape = [1, 2, 1023, 2047]
    content = tiny_models.onnx_model(
        [*weights, make_node("Conv", ["x", "w"], ["y"], group=2)], {"x": shape}, {"y": None}
    )
    session = tenon.load(content, threads=1).session()
    y = np.ones([1, 2, 512, 1536], np.float32)
    raises("timeout", "timeout", lambda: session.run({"x": np.zeros(shape, np.float32)}, {"y": y}, timeout=0.05))
    assert y[0, 0, -1, -1] == 1


def test_a_timeout_ends_a_load():
    raises("timeout", "the load passed its timeout", lambda: tenon.load(tiny_models.SAMPLE, timeout=1e-9))
    raises("invalid_argument", "timeout must be", lambda: tenon.load(tiny_models.SAMPLE, timeout=0))
    raises("invalid_argument", "timeout must be", lambda: tenon.load(tiny_models.SAMPLE, timeout="1"))
    tenon.load(tiny_models.SAMPLE, timeout=600)


def test_asynchronous_runs_are_queued_and_may_be_cancelled():
    session = tenon.load(counter()).session()
    feeds = dict(FOR_EVER)
    endless = session.run_async(feeds)
    feeds["n"] = np.array(5)
    result = np.array(0)
    short = session.run_async(feeds, {"y": result})
    late = session.run_async(FOR_EVER, timeout=0.01)
    session.cancel()
    raises("cancelled", "was cancelled", endless.result)
    assert short.result()["y"] is result
    assert result == 5
    raises("timeout", "timeout of 0.01 seconds", late.result)


def test_the_interpreter_waits_for_an_asynchronous_run(python):
    program = """
import numpy, tenon, tiny_models
run = tenon.load(tiny_models.counter()).session().run_async({"n": numpy.array(100000)})
run.add_done_callback(lambda done: print(done.result()["y"]))
"""
    assert python("-c", program) == "100000\n"


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), "1"])
def test_a_timeout_is_a_positive_number(timeout):
    model = tenon.load(counter())
    raises("invalid_argument", "timeout must be", lambda: model.run(np.array(1), timeout=timeout))


def test_another_thread_cancels_one_run():
    session = tenon.load(counter()).session()
    with ThreadPoolExecutor() as pool:
        run = pool.submit(session.run, FOR_EVER)
        time.sleep(0.05)
        session.cancel()
        raises("cancelled", "was cancelled", run.result)
    assert session.run({"n": np.array(5)})["y"] == 5


def test_control_c_interrupts_a_run():
    session = tenon.load(counter()).session()
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    try:
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            session.run(FOR_EVER)
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert session.run({"n": np.array(5)})["y"] == 5


def test_a_signal_handler_may_run_another_model():
    def fourier(length):
        content = tiny_models.onnx_model([make_node("DFT", ["x"], ["y"])], {"x": [1, length, 1]}, {"y": None})
        return tenon.load(content, ["ref"]), np.random.default_rng(0).normal(size=[1, length, 1]).astype(np.float32)

    (slow, x), (quick, other) = fourier(10007), fourier(8192)  # A prime length makes the one step long.
    earlier = signal.signal(signal.SIGVTALRM, lambda *_: quick.run(other))
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
    try:
        y = slow.run(x)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)
    np.testing.assert_allclose(y[..., 0] + 1j * y[..., 1], np.fft.fft(x[..., 0].astype(np.float64)), atol=1e-3)


def test_control_c_ends_the_command(tmp_path):
    (tmp_path / "counter.onnx").write_bytes(counter())
    np.save(tmp_path / "n.npy", FOR_EVER["n"])
    command = os.environ.get("TENON_COMMAND", Path(__file__).parents[2] / "build/dev/tenon")
    process = subprocess.Popen(
        [command, "run", tmp_path / "counter.onnx", tmp_path / "n.npy"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == -signal.SIGINT


def test_the_command_takes_a_memory_limit(cli, cli_error, fashion):
    model = fashion / "fashion_int8.tflite"
    assert "memory_limit is 1000" in cli_error("inspect", model, "--memory-limit", 1000)
    assert "whole number of bytes" in cli_error("inspect", model, "--memory-limit", "1G", status=2)
    cli("inspect", model, "--memory-limit", 4 * MEBIBYTE)


@pytest.mark.parametrize("rows", [1024, None])
def test_overwriting_the_file_does_no_harm(tmp_path, rows):
    weights = np.arange(1024**2, dtype=np.float32).reshape(1024, 1024)  # enough for the file to be mapped
    nodes = [constant("w", weights), make_node("Add", ["x", "w"], ["y"])]
    path = tmp_path / "model.onnx"
    path.write_bytes(tiny_models.onnx_model(nodes, {"x": [rows, 1024]}, {"y": [1024, 1024]}))
    model = tenon.load(path)
    path.write_bytes(b"")
    np.testing.assert_array_equal(model.run(np.ones_like(weights)), weights + 1)
