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
