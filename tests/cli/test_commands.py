import json
import re
import zipfile

import numpy as np
import pytest
import tiny_models

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_the_sample_model_names_the_sample_picture(cli, fashion):
    done = cli("run", fashion / "fashion_int8.tflite", fashion / "sneaker.png", "--labels", fashion / "labels.txt")
    lines = done.stdout.splitlines()
    assert len(lines) == 5
    assert re.fullmatch(r" +0\.9\d+  Sneaker \(class 7\)", lines[0])


def test_shows_outputs_dequantized_as_text_and_stored_as_json(cli, save):
    model = save("model", tiny_models.quantized_identity([3], np.int8, 0.5, -2))
    x = save("x.npy", np.array([-4, 7, 0], np.int8))
    assert cli("run", model, x).stdout == "y: int8 [3], shown dequantized\n  -1 4.5 1\n  largest: 4.5 at index 1\n"
    output = {"name": "y", "dtype": "int8", "shape": [3], "quantization": {"scale": 0.5, "zero_point": -2}}
    assert json.loads(cli("run", model, x, "--json").stdout) == {"outputs": [output | {"values": [-4, 7, 0]}]}


@pytest.mark.parametrize("inputs", [["b.npy", "a=1.npy"], ["a=a=1.npy", "b=b.npy"], ["a=a=1.npy", "b.npy"]])
def test_takes_inputs_in_order_or_by_name(outputs_of, save, inputs):
    save("a=1.npy", X)
    save("b.npy", 3 * X)
    outputs = outputs_of(tiny_models.sum_and_difference(), *inputs)
    assert list(outputs) == ["sum", "difference"]
    np.testing.assert_array_equal(outputs["difference"], 2 * X, strict=True)


@pytest.mark.parametrize("command", ["run", "bench"])
@pytest.mark.parametrize("kind", tiny_models.BAD_FILES)
def test_a_bad_model_file_gets_one_message(cli_error, save, command, kind):
    content, pattern = tiny_models.BAD_FILES[kind]
    if content is not None:
        save("bad.model", content)
    assert re.search(rf"bad\.model.*{pattern}", cli_error(command, "bad.model"))


@pytest.mark.parametrize(
    ("inputs", "pattern"),
    [
        ([], r'takes "b" \(float32 \[2, 3\]\), "a"'),
        (["x.npy"] * 3, "not 3"),
        (["x.npy", "c=x.npy"], 'no input "c"'),
        (["a=x.npy", "a=x.npy"], '"a" is given twice'),
        (["x.npy", "double.npy"], '"a".*float32.*float64'),
        (["x.npy", "tall.npy"], r'"a".*\[2, 3\].*\[3, 2\]'),
        (["x.npy", "missing.npy"], r"missing\.npy.*No such file"),
        (["x.npy", "empty.png"], r"empty\.png.*empty"),
        (["x.npy", "pointer.png"], r"pointer\.png.*Git LFS"),
        (["x.npy", "model"], "not a PNG, JPEG, BMP, WAV"),
        (["x.npy", "x.npy", "--backends", "tpu"], "tpu"),
    ],
)
def test_a_bad_input_gets_one_message(cli_error, save, inputs, pattern):
    arrays = {"x.npy": X, "double.npy": X.astype(np.float64), "tall.npy": X.T}
    for name, content in (arrays | {"empty.png": b"", "pointer.png": tiny_models.LFS_POINTER}).items():
        save(name, content)
    assert re.search(pattern, cli_error("run", save("model", tiny_models.sum_and_difference()), *inputs))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "command"),
        ("walk", "walk"),
        ("run", "MODEL"),
        ("run m --fast", "--fast"),
        ("run m --threads many", "--threads"),
        ("run m --threads -1", "--threads"),
        ("run m --top -1", "--top"),
        ("isnpect m", 'no command "isnpect". Did you mean "inspect"?'),
        ("run m --thraeds 2", 'no option "--thraeds". Did you mean "--threads"?'),
        ("plan f --ouput=g", 'Did you mean "--output"?'),
        ("compare m --against ref,y.npy", "not both"),
        ("compare m --tolerance -1", "--tolerance"),
        ("run m --output m", ".npz"),
        ("run m --pixel-range 1", "--pixel-range"),
        ("run m --pixel-range 0,nan", "--pixel-range"),
        ("run m --mean 1,2", "--mean"),
        ("run m --std 0", "--std"),
        ("run m --mean 0.5 --std 0.2", "add --pixel-range 0,1"),
        ("run m --layout hwc", "--layout"),
        ("bench m --runs 0", "--runs"),
        ("bench m --seconds 0", "--seconds"),
    ],
)
def test_wrong_usage_exits_with_2(cli_error, arguments, words):
    assert words in cli_error(*arguments.split(), status=2)


def test_a_mistyped_name_suggests_the_nearest(cli_error, save):
    model = save("model", tiny_models.onnx_model([], {"image": X.shape}, {"image": X.shape}))
    assert 'Did you mean "image"?' in cli_error("run", model, f"imgae={save('x.npy', X)}")
    assert 'Did you mean "image"?' in cli_error("inspect", model, "--shape", "Image=2,3")
    assert 'Did you mean "ref"?' in cli_error("compare", model, "--against", "rfe")


def test_does_not_write_over_the_model(cli_error, save):
    assert "is the model" in cli_error("inspect", save("model", tiny_models.SAMPLE), "--html", "./model", status=2)


def test_help_and_version(cli):
    assert "--pixel-range" in cli("run", "--help").stdout
    assert re.fullmatch(r"tenon \d+\.\d+\.\d+\n", cli("--version").stdout)


def test_names_from_a_model_stay_text(cli, save, tmp_path):
    names = ["../../up", "/root", "_root", 'say "a"\n\x1b[2J', "scope/naïve:0"]
    arguments = ["run", save("model", tiny_models.identity(X.shape, outputs=names)), save("x.npy", X)]
    assert [output["name"] for output in json.loads(cli(*arguments, "--json").stdout)["outputs"]] == names
    assert 'say "a"\\n\\x1b[2J: float32' in cli(*arguments, "--output", "out.npz").stdout
    entries = zipfile.ZipFile(tmp_path / "out.npz").namelist()
    assert entries == [".._.._up.npy", "_root.npy", "_root_2.npy", 'say "a"_n_x1b[2J.npy', "scope/naïve:0.npy"]


def test_a_failure_leaves_the_output_file_as_it_was(cli_error, save, tmp_path):
    arguments = ["run", save("model", tiny_models.identity(X.shape)), save("x.npy", X), "--output"]
    save("out.npz", b"earlier")
    (tmp_path / "folder.npz").mkdir()
    before = sorted(tmp_path.rglob("*"))
    cli_error(*arguments, "out.npz", "--labels", "missing.txt")
    assert "nowhere/out.npz: cannot write" in cli_error(*arguments, "nowhere/out.npz")
    assert "folder.npz: cannot write" in cli_error(*arguments, "folder.npz")
    assert (tmp_path / "out.npz").read_bytes() == b"earlier"
    assert sorted(tmp_path.rglob("*")) == before


def test_bench_reports_its_times(cli, fashion):
    model = fashion / "fashion_int8.tflite"
    report = json.loads(cli("bench", model, "--runs", 4, "--threads", 2, "--json").stdout)
    assert report["runs"] == 4
    assert min(report["load_ms"], report["first_run_ms"]) > 0
    assert 0 < report["min_ms"] <= report["median_ms"]
    text = cli("bench", model, fashion / "sneaker.png", "--seconds", 0.01).stdout
    assert [line.split()[0] for line in text.splitlines()] == [
        "load",
        "first",
        "min",
        "median",
        "p90",
        "p99",
        "max",
        "peak",
    ]


def test_bench_needs_a_file_for_a_free_size_other_than_the_batch(cli, cli_error, save):
    cli("bench", save("batch", tiny_models.identity([None, 3])), "--runs", 1)
    assert "give a file for each input" in cli_error("bench", save("free", tiny_models.identity([2, None])))
    cli("bench", "free", "--shape", "2,5", "--runs", 1)
    cli("bench", "free", save("x.npy", X), "--runs", 1)


def test_backends_lists_them(cli, cli_error):
    listed = json.loads(cli("backends", "--json").stdout)["backends"]
    assert {"ref", "cpu"} <= {backend["id"] for backend in listed if backend["available"]}
    assert re.fullmatch(r"ref +available .*\n", cli("backends", "--backends", "CpuRef").stdout)
    assert "tpu" in cli_error("backends", "--backends", "tpu")


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["cpu.colour=red"], 1, 'no option "cpu.colour"'),
        (["opencl.precision=fp16"], 1, '"opencl.precision" is for no backend in the list'),
        (["cpu.colour"], 2, "a key and a value"),
        (["cpu.colour=red", "cpu.colour=blue"], 2, "each key once"),
    ],
)
def test_wrong_backend_options(cli_error, fashion, options, status, message):
    arguments = [f"--option={option}" for option in options]
    assert message in cli_error("inspect", fashion / "fashion_int8.tflite", *arguments, status=status)
