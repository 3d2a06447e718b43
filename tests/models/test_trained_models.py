"""Trained models from TENON_TEST_DATA, against the runtime that defines each one's format."""

import functools

import agreement
import numpy as np
import pytest
import runtimes
import trained

FLOAT_MODELS = [
    "blazeface_short_f16.tflite",
    "mnist_f32.onnx",
    "mobilenet_v1_025_224_f32.tflite",
    "st_mobilenet_v2_035_128_f32.onnx",
    "tiny_ad_autoencoder_f32.tflite",
    "tiny_resnet8_f32.tflite",
    "tiny_vww_mobilenet_v1_f32.tflite",
]
INTEGER_MODELS = [
    "mobilenet_v1_025_128_u8.tflite",
    "mobilenet_v2_i8.tflite",
    "mobilenet_v2_qop.onnx",
    "shufflenet_v2_qdq.onnx",
    "tiny_ad_autoencoder_i8.tflite",
    "tiny_kws_dscnn_i8.tflite",
    "tiny_resnet8_i8.tflite",
    "tiny_vww_mobilenet_v1_i8.tflite",
]
IMAGENET_SCALING = ["--pixel-range", "0,1", "--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225"]


@functools.cache
def prepare(test_data, name, threads=1):
    """The job for a model, and several sets of inputs."""
    samples = trained.samples(test_data, name, 12)
    return runtimes.Job(test_data / "models" / name, [array.shape for array in samples[0]], threads), samples


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", FLOAT_MODELS + INTEGER_MODELS)
def test_cpu_agrees_with_the_formats_own_runtime(test_data, name, threads):
    job, samples = prepare(test_data, name, threads)
    oracle = runtimes.PEERS[runtimes.READERS[job.path.suffix][0]](job)
    error = agreement.difference(list(map(runtimes.start_tenon(job), samples)), list(map(oracle, samples)))
    assert error <= (1e-4 if name in FLOAT_MODELS else agreement.NARROW_TOLERANCE)


@pytest.mark.parametrize("name", INTEGER_MODELS)
def test_integer_models_give_the_same_bits_on_ref_and_cpu(test_data, name):
    job, samples = prepare(test_data, name)
    expected = list(map(runtimes.start_tenon(job, ["ref"]), samples[:2]))
    for threads in (1, 2):
        run = runtimes.start_tenon(prepare(test_data, name, threads)[0])
        np.testing.assert_equal(list(map(run, samples[:2])), expected)


@pytest.mark.parametrize(
    ("name", "picture", "options", "label"),
    [
        ("mobilenet_v2_i8.tflite", "cat_chelsea.png", ["--backends", "cpu"], "Egyptian cat"),
        ("mobilenet_v2_i8.tflite", "cat_chelsea.png", ["--backends", "opencl"], "Egyptian cat"),
        ("mobilenet_v2_qop.onnx", "espresso.png", IMAGENET_SCALING, "espresso"),  # it has no background class
    ],
)
def test_the_command_names_a_photo(cli, test_data, name, picture, options, label):
    inputs = test_data / "inputs"
    done = cli(
        "run", test_data / "models" / name, inputs / picture, "--labels", inputs / "imagenet_labels.txt", *options
    )
    assert label in done.stdout.splitlines()[0]


def test_metadata_settles_a_float_models_scaling(cli, test_data):
    arguments = ["run", test_data / "models/deeplabv3_mnv2_257_f32.tflite", test_data / "inputs/astronaut.png"]
    assert cli(*arguments).stdout == cli(*arguments, "--pixel-range", "-1,1").stdout
    assert cli(*arguments).stdout != cli(*arguments, "--pixel-range", "0,1").stdout
