import importlib.resources
import re

import numpy as np
import pytest
import tiny_models

import tenon


@pytest.mark.parametrize("form", [str, lambda path: path, lambda path: path.read_bytes()])
def test_loads_a_string_a_path_or_bytes(fashion, form):
    model = tenon.load(form(fashion / "fashion_int8.tflite"))
    quantization = tenon.Quantization(float(np.float32(1 / 255)), -128)
    assert model.inputs == [tenon.TensorSpec("picture", np.dtype(np.int8), (1, 28, 28, 1), quantization)]
    assert [(spec.name, spec.shape) for spec in model.outputs] == [("scores", (1, 10))]


def test_describes_ports_in_the_files_order_with_none_for_free_dimensions():
    model = tenon.load(tiny_models.sum_and_difference((None, 3)))
    assert [spec.name for spec in model.inputs + model.outputs] == ["b", "a", "sum", "difference"]
    assert model.inputs[0] == tenon.TensorSpec("b", np.dtype(np.float32), (None, 3), None)


def test_a_shape_of_unknown_rank_is_none():
    assert tenon.load(tiny_models.identity(None)).inputs[0].shape is None


def test_does_not_read_its_source_again():
    content = bytearray(tiny_models.SAMPLE)
    model = tenon.load(content)
    content[:] = bytes(len(content))
    picture = np.random.default_rng(0).integers(-128, 128, (1, 28, 28, 1), np.int8)
    np.testing.assert_array_equal(model.run(picture), tenon.load(tiny_models.SAMPLE).run(picture))


def test_a_name_that_is_not_utf8_stays_usable():
    model = tenon.load(tiny_models.quantized_identity([2], np.int8, 1.0, 0, output_name=b"y\xff"))
    assert list(model.session().run({"x": np.zeros(2, np.int8)})) == [model.outputs[0].name] == ["y\\xff"]


@pytest.mark.parametrize("kind", tiny_models.BAD_FILES)
def test_a_bad_file_is_an_error_that_names_it(tmp_path, kind):
    content, pattern = tiny_models.BAD_FILES[kind]
    path = tmp_path / "bad.model"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(tenon.Error, match=f"{re.escape(str(path))}.*{pattern}"):
        tenon.load(path)


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        ({"path": 7}, "a path or from bytes"),
        ({"path": "a\0b"}, "a path or from bytes"),
        ({"backends": "cpu"}, "list of names"),
        ({"backends": []}, "backend"),
        ({"backends": ["tpu"]}, "tpu"),
        ({"threads": -1}, "threads"),
        ({"threads": "2"}, "threads"),
        ({"backend_paths": "/plugins"}, "list of folders"),
        ({"input_strides": [896, 32, 1, 1]}, "dict from names"),
        ({"input_strides": {"image": (896, 32, 1, 1)}}, 'no input "image"'),
        ({"input_strides": {"picture": (896, 27, 1, 1)}}, "strides"),
        ({"path": tiny_models.identity([None, 3]), "input_strides": {"x": (4,)}}, "one for each axis"),
        ({"path": tiny_models.identity([None, 2, 3]), "input_strides": {"x": (64, 8, 4)}}, "leave room"),
        ({"path": ""}, "path is empty"),
        ({"arena_limit": -1}, "count of bytes"),
    ],
)
def test_a_bad_argument_is_an_error(arguments, pattern):
    with pytest.raises(tenon.Error, match=pattern) as caught:
        tenon.load(**{"path": tiny_models.SAMPLE} | arguments)
    assert caught.value.code == "invalid_argument"


def test_an_error_has_the_code_of_its_kind(tmp_path):
    with pytest.raises(tenon.Error) as caught:
        tenon.load(tmp_path / "missing.onnx")
    assert caught.value.code == "io"


def test_looks_for_plug_ins_in_the_folders_given(tmp_path):
    (tmp_path / "broken.so").write_text("no library")
    assert [backend.available for backend in tenon.backends([tmp_path]) if backend.id == "broken"] == [False]
    assert "broken" not in {backend.id for backend in tenon.backends()}


def test_lists_the_backends():
    assert {"ref", "cpu", "sample"} <= {backend.id for backend in tenon.backends() if backend.available}


def test_the_package_ships_its_types():
    assert {"py.typed", "_native.pyi"} <= {file.name for file in importlib.resources.files("tenon").iterdir()}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cpu.colour": "red"}, 'no option "cpu.colour"'),
        ({"opencl.precision": "fp16"}, '"opencl.precision" is for no backend'),
        ({"cpu.colour": 1}, "a dict of texts"),
        (["cpu.colour"], "a dict of texts"),
    ],
)
def test_wrong_backend_options(options, message):
    with pytest.raises(tenon.Error, match=message):
        tenon.load(tiny_models.SAMPLE, options=options)
