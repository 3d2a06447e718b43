"""Sound, and what a .tflite file's metadata says of sound and labels."""

import io
import json
import wave
import zipfile

import flatbuffers
import numpy as np
import pytest
import tiny_models
from ai_edge_litert import schema_py_generated as schema

SAMPLES = np.array([0, 16384, -32768, 32767, -1], np.int16)
AXIS_LABELS, VALUE_LABELS = 2, 3


def wav(samples=SAMPLES, rate=16000, width=2):
    """`samples` are 16-bit, of shape [frames] or [frames, channels]."""
    wide = (samples.astype("<i4") << 16).reshape(-1, 1).view(np.uint8)[:, 4 - width :]
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((samples.size // len(samples), width, rate, 0, "NONE", ""))
        file.writeframes(wide.tobytes())
    return content.getvalue()


def annotated(model, rate=0, label_type=0, labels=None):
    builder = flatbuffers.Builder()

    def table(offsets, scalars=()):
        builder.StartObject(8)
        for field, offset in offsets.items():
            builder.PrependUOffsetTRelativeSlot(field, offset, 0)
        for prepend, field, value in scalars:
            prepend(field, value, 0)
        return builder.EndObject()

    def list_of(offset):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    audio = table({}, [(builder.PrependUint32Slot, 0, rate)])
    inputs = list_of(table({3: table({1: audio}, [(builder.PrependUint8Slot, 0, 4)])}))
    file = table({0: builder.CreateString("names.txt")}, [(builder.PrependUint8Slot, 2, label_type)])
    outputs = list_of(table({6: list_of(file)}))
    builder.Finish(table({3: list_of(table({2: inputs, 3: outputs}))}), b"M001")
    unpacked = schema.ModelT.InitFromPackedBuf(model)
    unpacked.buffers.append(schema.BufferT(data=np.frombuffer(builder.Output(), np.uint8)))
    unpacked.metadata = [schema.MetadataT(name="TFLITE_METADATA", buffer=len(unpacked.buffers) - 1)]
    outer = flatbuffers.Builder()
    outer.Finish(unpacked.Pack(outer), b"TFL3")
    content = io.BytesIO(outer.Output())
    if labels is not None:
        with zipfile.ZipFile(content, "a") as archive:
            archive.writestr("other.txt", "x\ny\nz\n")
            archive.writestr("names.txt", labels)
    return content.getvalue()


@pytest.mark.parametrize(("shape", "width"), [([5], 2), ([None, 5, 1], 3), ([None, None], 4), ([None, 1], 2)])
def test_sound_becomes_floats(outputs_of, save, shape, width):
    result = outputs_of(tiny_models.identity(shape), save("x.wav", wav(width=width)), "--sample-rate", 16000)["y"]
    np.testing.assert_array_equal(result.ravel(), SAMPLES / 32768)


def test_channels_are_laid_out_or_averaged(outputs_of, save):
    stereo = np.stack([SAMPLES, SAMPLES[::-1]], axis=1)
    arguments = [save("x.wav", wav(stereo)), "--sample-rate", 16000]
    np.testing.assert_array_equal(outputs_of(tiny_models.identity([1, 5, 2], np.int16), *arguments)["y"][0], stereo)
    np.testing.assert_array_equal(
        outputs_of(tiny_models.identity([1, 2, None], np.int16), *arguments)["y"][0], stereo.T
    )
    np.testing.assert_array_equal(outputs_of(tiny_models.identity([None, 2], np.int16), *arguments)["y"], stereo)
    np.testing.assert_array_equal(outputs_of(tiny_models.identity([5]), *arguments)["y"], stereo.mean(axis=1) / 32768)


@pytest.mark.parametrize("length", [3, 8])
def test_another_length_needs_an_option(cli_error, outputs_of, save, length):
    arguments = [save("x.wav", wav()), "--sample-rate", 16000]
    result = outputs_of(tiny_models.identity([length], np.int16), *arguments, "--fit-length")["y"]
    np.testing.assert_array_equal(result, np.pad(SAMPLES, (0, 3))[:length])
    assert "has 5 samples" in cli_error("run", "model", *arguments)


def test_the_rate_must_be_known_to_be_the_models(cli_error, outputs_of, save):
    model = tiny_models.quantized_identity([5], np.int8, 1 / 128, 0)
    assert "--sample-rate" in cli_error("run", save("plain", model), save("x.wav", wav()))
    assert "takes 8000 Hz" in cli_error("run", "plain", "x.wav", "--sample-rate", 8000)
    assert "takes 22050 Hz" in cli_error("run", save("other", annotated(model, 22050)), "x.wav")
    np.testing.assert_array_equal(outputs_of(annotated(model, 16000), "x.wav")["y"], [0, 64, -128, 127, 0])


@pytest.mark.parametrize(
    ("content", "words"),
    [(wav(np.tile(SAMPLES, 10))[:-20], "cut off"), (wav().replace(b"fmt ", b"tmf "), "damaged")],
    ids=["cut", "damaged"],
)
def test_a_bad_sound_gets_one_message(cli_error, save, content, words):
    model = save("model", tiny_models.identity([None]))
    assert words in cli_error("run", model, save("x.wav", content), "--sample-rate", 16000)


def test_labels_come_from_the_model(cli, save):
    model = tiny_models.quantized_identity([1, 3], np.uint8, 1, 0)

    def run(label_type, labels, *options):
        return cli("run", save("model", annotated(model, 0, label_type, labels)), save("x", b"2 7 0"), *options)

    assert run(AXIS_LABELS, "\r\nbee\r\ncat", "--top", 2).stdout == "  7.0000  bee (class 1)\n  2.0000  class 0\n"
    assert "two (class 1)" in run(AXIS_LABELS, "a\nb\nc", "--labels", save("own", b"one\ntwo\nthree")).stdout
    assert run(AXIS_LABELS, "a\nb\nc", "--top", 0).stdout.startswith("y: uint8")
    assert json.loads(run(VALUE_LABELS, "a\nb\nc", "--json").stdout)["outputs"][0]["labels"] == ["c", "", "a"]
    for labels in ("a\nb", None):
        done = run(AXIS_LABELS, labels)
        assert done.stdout.startswith("y: uint8")
        assert "left out" in done.stderr


def test_a_compiled_file_keeps_the_labels(cli, save):
    model = annotated(tiny_models.quantized_identity([1, 3], np.uint8, 1, 0), 0, AXIS_LABELS, "ant\nbee\ncat")
    cli("compile", save("model", model), "--output", "model.tenon")
    assert cli("run", "model.tenon", save("x", b"2 7 0"), "--top", 1).stdout == "  7.0000  bee (class 1)\n"


def test_a_trained_model_names_the_cat_by_itself(cli, test_data):
    done = cli("run", test_data / "models/mobilenet_v2_i8.tflite", test_data / "inputs/cat_chelsea.png")
    assert "cat" in done.stdout
