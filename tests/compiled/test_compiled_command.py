"""`tenon compile`."""

import json

from compiled_files import save_layers


def test_the_command(cli, cli_error, fashion, tmp_path):
    source, picture = fashion / "fashion_int8.tflite", fashion / "sneaker.png"
    assert "model.tenon" in cli("compile", source, "--output", "model.tenon").stdout
    assert cli("run", "model.tenon", picture).stdout == cli("run", source, picture).stdout
    save_layers(tmp_path / "layers.onnx", batch=None)
    report = json.loads(cli("compile", "layers.onnx", "--output", "model.tenon", "--shape", "3,8,8,8", "--json").stdout)
    assert report["file_bytes"] == (tmp_path / "model.tenon").stat().st_size
    assert report["has_graph"] and report["input_shapes"] == [[3, 8, 8, 8]]
    assert "--output" in cli_error("compile", source, status=2)


def test_a_private_file_stays_private_when_replaced(cli, fashion, tmp_path):
    model = fashion / "fashion_int8.tflite"
    for name, command in {"a.tenon": ["compile", model], "a.npz": ["run", model, fashion / "sneaker.png"]}.items():
        (tmp_path / name).touch(0o600)
        cli(*command, "--output", name)
        status = (tmp_path / name).stat()
        assert (status.st_size > 0, status.st_mode & 0o777) == (True, 0o600)


def test_a_line_break_in_a_name_forges_no_message(cli_error):
    assert "\n  tenon: done" in cli_error("compile", "absent\ntenon: done", "--output", "a.tenon")
