"""Archives, ONNX tensors, text, quantizing and folders."""

import io
import json
import re
import zipfile

import numpy as np
import onnx
import pytest
import tiny_models
from onnx import numpy_helper

X = np.array([[1.5, -2, 3], [4, 1234.25, 6]], np.float32)


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_an_archive_gives_inputs_by_name_or_in_order(outputs_of, tmp_path, write):
    write(tmp_path / "named.npz", a=X, b=3 * X)
    write(tmp_path / "ordered.npz", 3 * X, X)
    write(tmp_path / "one.npz", anything=X)
    for inputs in (["named.npz"], ["ordered.npz"], ["b=named.npz", "one.npz"]):
        np.testing.assert_array_equal(outputs_of(tiny_models.sum_and_difference(), *inputs)["difference"], 2 * X)


def test_a_bad_archive_gets_one_message(cli_error, save, tmp_path):
    model = save("model", tiny_models.sum_and_difference())
    np.savez(tmp_path / "x.npz", a=X, bb=X)
    content = (tmp_path / "x.npz").read_bytes()
    assert 'no input "bb"' in cli_error("run", model, "x.npz")
    assert "cut off" in cli_error("run", model, save("x.npz", content[:-30]))
    assert "CRC" in cli_error("run", model, save("x.npz", content.replace(X.tobytes(), (-X).tobytes())))
    with zipfile.ZipFile(tmp_path / "x.npz", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a.npy", bytes(1_000_000))
    assert "times its size" in cli_error("run", model, "x.npz")


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "u2", "i8", "?"])
@pytest.mark.parametrize("shape", [(), (2, 3)])
def test_reads_onnx_tensors_raw_or_listed(outputs_of, save, dtype, shape):
    array = np.arange(1, 1 + np.prod(shape)).reshape(shape).astype(dtype)
    listed = onnx.helper.make_tensor("", onnx.helper.np_dtype_to_tensor_dtype(array.dtype), shape, array.ravel())
    for tensor in (numpy_helper.from_array(array, "elsewhere"), listed):
        result = outputs_of(tiny_models.identity(shape, dtype), save("x.pb", tensor.SerializeToString()))["y"]
        np.testing.assert_array_equal(result, array, strict=True)


def test_an_onnx_tensor_goes_to_the_input_that_it_names(outputs_of, cli_error, save):
    a, b = (numpy_helper.from_array(x, name).SerializeToString() for x, name in [(X, "a"), (3 * X, "b")])
    outputs = outputs_of(tiny_models.sum_and_difference(), save("0.pb", a), save("1.pb", b))
    np.testing.assert_array_equal(outputs["difference"], 2 * X)
    assert "cut off" in cli_error("run", "model", "0.pb", save("1.pb", b[:-1]))


@pytest.mark.parametrize("shape", [[2, 3], [None, 3]], ids=["fixed", "free"])
@pytest.mark.parametrize(
    "text",
    [
        "1.5 -2 3 4 1234.25 6",
        "scope/out:0: 1.5 -2 3 4 1234.25 6 ",
        "1.5,-2,3\n4,1234.25,6\n",
        "\ufeff1.5, -2, +3,,\r\n,,,,\r\n4, 1.23425e3, 6,,\r\n",
        'BMI,b,c\r"1.5","-2","3"\r"4","1234.25","6"',
        "Title\n\na;b;c\n1,5;-2;3\n4;1234,25;6\n",
        "# made in 2024\n1.5\t-2\t3\n4\t1234.25\t6\n",
        "1.5\n-2\n3\n4\n1234.25\n6\n",
    ],
)
def test_each_way_of_writing_gives_the_same_tensor(outputs_of, save, shape, text):
    np.testing.assert_array_equal(
        outputs_of(tiny_models.identity(shape), save("x", text.encode()))["y"], X, strict=True
    )


def test_takes_execute_networks_mixed_separators_for_a_fixed_shape(outputs_of, save):
    np.testing.assert_array_equal(
        outputs_of(tiny_models.identity([2, 3]), save("x", b"1.5:-2,3\t4\n1234.25 6"))["y"], X
    )


@pytest.mark.parametrize(
    ("array", "form"),
    [
        (np.array([[np.nan, -np.inf], [1e-45, 3.4028235e38]], np.float32), "%.9g"),
        (np.array([[2**63 - 1, -(2**63)]]), "%d"),
        (np.array([[-128, 127]], np.int8), "%.18e"),
        (np.array([[0.1, 65504]], np.float16), "%g"),
        (np.array([[True, False]]), "%s"),
    ],
)
def test_reads_what_numpy_writes(outputs_of, tmp_path, array, form):
    np.savetxt(tmp_path / "x.txt", array, form, header="some values")
    np.testing.assert_array_equal(outputs_of(tiny_models.identity(array.shape, array.dtype), "x.txt")["y"], array)


@pytest.mark.parametrize(
    ("shape", "dtype", "text", "words"),
    [
        ([3], "f4", "1 2", "has 2 values"),
        ([3], "f4", "1\n2 kg\n3", 'line 2: "kg" is not a number'),
        ([3], "f4", "1,,2,3", "a value is missing"),
        ([2], "f4", "1,250;3", 'the comma in "1,250"'),
        ([2], "f4", "1,5;1.250", 'the comma in "1,5"'),
        ([1], "f4", "1e39", 'float32 does not hold "1e39"'),
        ([1], "u1", "256", 'uint8 does not hold "256"'),
        ([1], "i4", "1.5", 'int32 does not hold "1.5"'),
        ([2, 3], "f4", "1,2\n3,4\n5,6", "3 rows of 2"),
        ([None], "f4", "1,5\n2,5", "2 rows of 2"),
        ([None], "f4", "1,5 2,5", "both ',' and ' '"),
        ([None, 2], "f4", "1,2\n3\n4", "line 2: it has 1 values"),
        ([None, 2], "f4", "N/A,2\n3,4", '"N/A" is not a number'),
        ([None, 2], "f4", "0,1\n0.5,4", "heading that numbers the columns"),
        ([2, 3], "f4", "n/a,2,3\n4,5,6", 'line 1: "n/a"'),
        ([None, None], "f4", ",a,b\n0,1.5,2\n1,3,4", "may hold row numbers"),
        ([None, None], "f4", '"","a","b"\n"1",1.5,2\n"2",3,4', "may hold row numbers"),
        ([None], "f4", "1.5: 2.5", "may be values or a tensor's name"),
        ([None], "f4", "1 2 3: 4 5", "may be values or a tensor's name"),
        ([2, None, None], "f4", "1 2 3 4", "give --shape"),
        ([1], "f4", "hello", "no line of numbers"),
    ],
)
def test_text_that_could_be_misread_gets_one_message(cli_error, save, shape, dtype, text, words):
    assert words in cli_error("run", save("model", tiny_models.identity(shape, dtype)), save("x", text.encode()))


def test_an_option_settles_free_dimensions(outputs_of, save):
    result = outputs_of(tiny_models.identity([None] * 3), save("x", b"0 1 2 3 4 5"), "--shape", "3,1,2")["y"]
    np.testing.assert_array_equal(result, np.arange(6).reshape(3, 1, 2))


def test_quantizes_and_dequantizes_on_request(cli, cli_error, outputs_of, save):
    model = tiny_models.quantized_identity([5], np.int8, 0.5, -2)
    real = np.array([0.25, 0.75, -3.1, 10, 1000], np.float32)
    stored = np.clip(np.rint(real / 0.5) - 2, -128, 127).astype(np.int8)
    for file in (save("x.npy", real), save("x.txt", " ".join(map(str, real)).encode())):
        np.testing.assert_array_equal(outputs_of(model, file, "--quantize")["y"], stored, strict=True)
        assert "--quantize" in cli_error("run", "model", file)
    assert "are clipped" in cli("run", "model", "x.npy", "--quantize").stderr
    assert "NaN" in cli_error("run", "model", save("nan.npy", real * np.nan), "--quantize")
    result = outputs_of(model, save("x.npy", stored), "--dequantize")["y"]
    np.testing.assert_array_equal(result, (stored.astype(np.float32) + 2) / 2, strict=True)


def test_runs_each_file_of_a_folder(cli, cli_error, save, tmp_path):
    model = save("model", tiny_models.sum_and_difference())
    (tmp_path / "many/deeper").mkdir(parents=True)
    assert "has no files" in cli_error("run", model, "many", save("x.npy", X))
    save("many/notes.txt", b"about these")
    assert "no file could be run" in cli_error("run", model, "many", "x.npy")
    for name, content in {"2.npy": 2 * X, "1.npy": X, ".hidden": b"\0"}.items():
        save(f"many/{name}", content)
    done = cli("run", model, "x.npy", "b=many", "--json", "--output", "out.npz", status=1)
    files = json.loads(done.stdout)["files"]
    assert [(each["file"], "error" in each) for each in files] == [
        ("1.npy", False),
        ("2.npy", False),
        ("notes.txt", True),
    ]
    assert "left out notes.txt" in done.stderr
    with np.load(io.BytesIO((tmp_path / "out.npz").read_bytes())) as archive:
        np.testing.assert_array_equal(archive["2.npy/sum"], 3 * X)


def test_a_folder_of_pictures_gets_a_line_each(cli, fashion, save, tmp_path):
    (tmp_path / "many").mkdir()
    for name in ("a.png", "b\x1b.png"):
        save(f"many/{name}", (fashion / "sneaker.png").read_bytes())
    text = cli("run", fashion / "fashion_int8.tflite", "many", "--labels", fashion / "labels.txt").stdout
    assert re.fullmatch(r"a\.png(\t0\.9\d+\tSneaker \(class 7\)\n)b\\x1b\.png\1", text)
