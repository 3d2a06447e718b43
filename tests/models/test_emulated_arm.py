"""The Arm64 cross-build under QEMU, against `ref` and against this machine's build. scripts/test-arm runs these."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import trained

CORES = len(os.sched_getaffinity(0))
# Each with its best instruction set.
PROCESSORS = {"cortex-a53": "neon", "cortex-a76": "neon_dot", "max": "neon_i8mm"}
QUICK_MODELS = ["tiny_kws_dscnn_i8.tflite", "tiny_resnet8_i8.tflite", "tiny_vww_mobilenet_v1_i8.tflite"]
FLOAT_MODELS = [
    "blazeface_short_f16.tflite",
    "dtln_stage1_dynq.tflite",
    "gtcrn_stream_f32.onnx",
    "mnist_lstm_f32.tflite",
    "ppocr_cls_mobilenet_v3_f32.onnx",
    "silero_vad_f32.onnx",
    "tiny_resnet8_f32.tflite",
]


@pytest.fixture(scope="module")
def build():
    if not os.environ.get("TENON_ARM_BUILD"):
        pytest.skip("scripts/test-arm runs the tests under QEMU")
    return Path(os.environ["TENON_ARM_BUILD"]).resolve(strict=True)


@pytest.fixture
def emulate(build):
    """Runs one of the build's programs, which must succeed, and returns what it printed."""

    def run(processor, program, *arguments, **variables):
        command = ["qemu-aarch64", "-cpu", processor, build / program, *map(str, arguments)]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, f"{processor}:\n{done.stdout}{done.stderr}"
        return done.stdout

    return run


def in_parallel(function, items):
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(function, items))


def read_arrays(path):
    with np.load(path) as archive:
        return list(archive.values())


@pytest.fixture
def run_on_both(cli, emulate, test_data, tmp_path):
    """A model's outputs on this machine, and those for each pair of an emulated processor and a thread count."""

    def run(name, settings):
        (sample,) = trained.samples(test_data, name, 1)
        files = [tmp_path / f"{index}.npy" for index in range(len(sample))]
        for file, array in zip(files, sample, strict=True):
            np.save(file, array)
        arguments = ["run", test_data / "models" / name, *files]

        def on_arm(setting):
            processor, threads = setting
            output = tmp_path / f"{processor}-{threads}.npz"
            emulate(processor, "tenon", *arguments, "--threads", threads, "--output", output)
            return setting, read_arrays(output)

        cli(*arguments, "--threads", 1, "--output", "native.npz")
        return read_arrays(tmp_path / "native.npz"), in_parallel(on_arm, settings)

    return run


@pytest.mark.parametrize("processor", PROCESSORS)
def test_each_processor_takes_its_best_set(emulate, processor):
    assert f" {PROCESSORS[processor]}, " in emulate(processor, "tenon", "backends", "--backends", "cpu")


@pytest.mark.parametrize("processor", PROCESSORS)
def test_kernels_agree_with_ref(emulate, processor):
    """Each set runs on the weakest processor that has it, where an instruction from a later set would trap."""
    # QEMU does not pass the dma-buf ioctl on to the kernel.
    tests = f"*.cpu_{PROCESSORS[processor]}:*.cpu_*_threads:-handle_import_dma_buf.*"
    options = ["--gtest_brief=1", f"--gtest_filter={tests}"]
    variables = {"TENON_TEST_SCALE": os.environ.get("TENON_TEST_SCALE", "0.1"), "GTEST_TOTAL_SHARDS": str(CORES)}

    def run_shard(index):
        return emulate(processor, "backends_tests", *options, GTEST_SHARD_INDEX=str(index), **variables)

    for report in in_parallel(run_shard, range(CORES)):
        assert re.search(r"PASSED  \] [1-9]", report), report


@pytest.mark.parametrize("name", trained.SAME_BITS)
def test_integer_models_give_the_native_bits(run_on_both, name):
    settings = [(processor, threads) for processor in PROCESSORS for threads in trained.THREAD_COUNTS]
    # The other models run once on each processor, with a different thread count on each.
    expected, runs = run_on_both(name, settings if name in QUICK_MODELS else settings[1::5])
    for setting, outputs in runs:
        assert trained.bits(outputs) == trained.bits(expected), setting


@pytest.mark.parametrize("name", FLOAT_MODELS)
def test_float_models_are_close_to_native(run_on_both, name):
    expected, runs = run_on_both(name, zip(PROCESSORS, [1, 2, 3], strict=True))
    for setting, outputs in runs:
        for got, wanted in zip(outputs, expected, strict=True):
            bound = 1e-4 * np.abs(wanted).max()
            np.testing.assert_allclose(got, wanted, 0, bound, equal_nan=False, strict=True, err_msg=str(setting))
