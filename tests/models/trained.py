"""The trained models in TENON_TEST_DATA, and inputs for them."""

import json

import numpy as np
from PIL import Image

# Every quantized model but Lyra, which has float layers between its quantized ones. MoveNet has a few float nodes there
# too, but only those whose rounding IEEE 754 fixes.
SAME_BITS = [
    "kws_dscnn_small_i16.tflite",
    "micro_speech_i8.tflite",
    "microwakeword_okay_nabu_i8.tflite",
    "mnist_lstm_i8.tflite",
    "mobilenet_v1_025_128_u8.tflite",
    "mobilenet_v2_i8.tflite",
    "mobilenet_v2_qop.onnx",
    "movenet_lightning_i8.tflite",
    "shufflenet_v2_qdq.onnx",
    "ssd_mobilenet_v1_u8.tflite",
    "tiny_ad_autoencoder_i8.tflite",
    "tiny_kws_dscnn_i8.tflite",
    "tiny_resnet8_i8.tflite",
    "tiny_vww_mobilenet_v1_i8.tflite",
]
THREAD_COUNTS = [1, 2, 3, 8]


def sample(port, photo, rng):
    """A random part of the photo if the input takes a colour picture, and else noise, over the input's usual range."""
    shape, (low, high) = port["shape"], port["range"]
    fractions = rng.random(shape) * rng.random()
    if len(shape) == 4 and 3 in shape[1::2]:
        axes = (0, 1, 2) if shape[3] == 3 else (2, 0, 1)
        height, width = shape[1:3] if shape[3] == 3 else shape[2:]
        part = photo.crop((*rng.integers(0, 60, 2), *photo.size)).resize((width, height))
        fractions = np.asarray(part).transpose(axes)[None] / 255
    return np.asarray(low + fractions * (high - low)).astype(port["dtype"], order="C")


def samples(test_data, name, count):
    """That many sets of inputs for a model, the same on every call."""
    manifest = json.loads((test_data / "models/manifest.json").read_text())
    (ports,) = [entry["inputs"] for entry in manifest if entry["file"] == name]
    photos = [Image.open(path).convert("RGB") for path in sorted(test_data.glob("inputs/*.png"))]
    rng = np.random.default_rng(0)
    return [[sample(port, photos[index % len(photos)], rng) for port in ports] for index in range(count)]


def bits(arrays):
    """Unlike the arrays, these are equal only if every bit is, the sign of a zero included."""
    return [(array.dtype, array.shape, array.tobytes()) for array in arrays]
