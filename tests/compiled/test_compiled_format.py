"""What a compiled file holds, when its cache serves, and what becomes of a damaged one."""

import platform
from pathlib import Path

import numpy as np
import pytest
import tiny_models
from compiled_files import XXH3, Container, result, save_layers
from onnx.helper import make_node

import tenon

LEAST_INSTRUCTION_SET = "sse4" if platform.machine() == "x86_64" else "neon"
VERSION_1 = Path(__file__).with_name("fashion_version_1.tenon")


@pytest.fixture
def output(tmp_path):
    return tmp_path / "model.tenon"


@pytest.fixture
def source(tmp_path):
    return save_layers(tmp_path / "layers.onnx")


def without_source(path):
    """Content that loads only as long as nothing reads its source."""
    file = Container(path)
    file.content[file.sections["model"].offset] ^= 1
    return bytes(file.content)


def test_a_version_1_file_opens_whole(fashion, output):
    source = fashion / "fashion_int8.tflite"
    assert Container(VERSION_1).sections["model"].read() == source.read_bytes()
    assert result(tenon.load(VERSION_1)) == result(tenon.load(source))
    tenon.compile(VERSION_1, output)
    assert result(tenon.load(without_source(output))) == result(tenon.load(source))


@pytest.mark.parametrize("one_file", [True, False])
def test_the_file_holds_the_model_and_its_external_data(tmp_path, output, one_file):
    folder = tmp_path / "model"
    folder.mkdir()
    source = save_layers(folder / "layers.onnx", 16, save_as_external_data=True, all_tensors_to_one_file=one_file)
    expected = result(tenon.load(source))
    report = tenon.compile(source, output)
    files = {"model" if path == source else f"data:{path.name}": path.read_bytes() for path in folder.iterdir()}
    for path in list(folder.iterdir()):
        path.unlink()

    tenon.compile(output, output)
    file = Container(output)
    assert {name: block.read() for name, block in file.sections.items() if name != "cache"} == files
    assert all(XXH3(block.read(), block.size) == block.checksum for block in [file.table, *file.sections.values()])
    assert (report.file_bytes, report.source_bytes) == (len(file.content), sum(map(len, files.values())))
    file.content[file.sections["cache"].offset + 8] ^= 1
    assert result(tenon.load(output)) == result(tenon.load(file.sealed())) == expected


def test_the_same_source_gives_the_same_file(source, output):
    tenon.compile(source, output)
    first = output.read_bytes()
    tenon.compile(source, output)
    assert output.read_bytes() == first


def test_weights_that_the_source_holds_are_not_stored_again(tmp_path, output):
    source = save_layers(tmp_path / "layers.onnx", 128, batch=None, save_as_external_data=True)
    report = tenon.compile(source, output)
    transposed = 4 * 128 * (128 * 9 + 64)
    assert 0 < report.file_bytes - report.source_bytes - report.packed_bytes - transposed < 4096


def test_the_graph_serves_other_threads_backends_and_instruction_sets(source, output, monkeypatch):
    assert tenon.compile(source, output, threads=1).has_graph
    content = without_source(output)
    for options in [{"threads": 3}, {"backends": ["ref"]}, {"backends": ["sample", "cpu"]}]:
        assert result(tenon.load(content, **options)) == result(tenon.load(source, **options)), options
    monkeypatch.setenv("TENON_CPU_ISA", LEAST_INSTRUCTION_SET)
    assert result(tenon.load(content)) == result(tenon.load(source))


def test_another_builds_cache_is_not_read(source, output):
    tenon.compile(source, output)
    file = Container(output)
    model, cache = file.sections["model"], file.sections["cache"]
    file.content[cache.offset + 8] ^= 1
    file.content[model.offset + model.size : cache.offset] = bytes(cache.offset - model.offset - model.size)
    assert result(tenon.load(file.sealed())) == result(tenon.load(source))
    file.content[cache.offset : cache.offset + cache.size] = b"\xff" * cache.size
    assert result(tenon.load(file.sealed())) == result(tenon.load(source))


def test_an_unknown_section_is_passed_over_and_an_unknown_version_is_named(source, output):
    tenon.compile(source, output)
    file = Container(output)
    file.content[file.sections["cache"].place - 1] = ord("t")
    assert result(tenon.load(file.sealed())) == result(tenon.load(source))
    file.content[8] = 2
    with pytest.raises(tenon.Error, match="format version 2"):
        tenon.load(file.sealed())


def test_free_dimensions_stay_free(tmp_path, output):
    source = save_layers(tmp_path / "layers.onnx", batch=None)
    assert tenon.compile(source, output).input_shapes == [(1, 8, 8, 8)]
    assert tenon.compile(source, output, input_shapes=[(2, 8, 8, 8)]).input_shapes == [(2, 8, 8, 8)]
    original, compiled = tenon.load(source), tenon.load(output)
    assert (compiled.inputs, compiled.outputs) == (original.inputs, original.outputs)
    for batch in [2, 1, 5, 2]:
        assert result(compiled, batch) == result(original, batch)

    only_graph = tenon.load(without_source(output))
    assert result(only_graph, 2) == result(original, 2)
    with pytest.raises(tenon.Error, match="damaged"):
        result(only_graph, 1)
    with pytest.raises(tenon.Error, match='input "x" must be'):
        tenon.compile(source, output, input_shapes=[(2, 8)])


@pytest.mark.parametrize("content", [tiny_models.nonzero(), tiny_models.identity(None)], ids=["stages", "no rank"])
def test_a_model_without_one_plan_is_translated_as_it_loads(tmp_path, output, content):
    (tmp_path / "source").write_bytes(content)
    assert not tenon.compile(tmp_path / "source", output).has_graph
    feeds = {"x": np.array([3, 0, 5], tenon.load(content).inputs[0].dtype)}
    np.testing.assert_equal(tenon.load(output).run(feeds), tenon.load(content).run(feeds))


def test_a_plugin_restores_what_it_saved(tmp_path, output, monkeypatch):
    source = tmp_path / "negation.onnx"
    source.write_bytes(tiny_models.onnx_model([make_node("Neg", ["x"], ["y"])], {"x": [None, 2]}, {"y": [None, 2]}))
    on_probe = {"backends": ["probe"], "backend_paths": [Path(tenon.__file__).absolute().parents[2] / "test-plugins"]}
    assert tenon.compile(source, output, **on_probe).packed_bytes == 4
    monkeypatch.setenv("PROBE_FAULT", "compile")
    assert result(tenon.load(output, **on_probe)) == result(tenon.load(source))
    for batch, options in [(2, None), (1, {"probe.name": "other"})]:
        with pytest.raises(tenon.Error, match="the device is full"):
            result(tenon.load(output, **on_probe, options=options), batch)


@pytest.mark.parametrize("backend", ["cpu", "ref"])
@pytest.mark.parametrize("batch", [1, None])
def test_a_flipped_bit_is_an_error_or_changes_nothing(tmp_path, output, backend, batch):
    source = save_layers(tmp_path / "layers.onnx", batch=batch, save_as_external_data=True)
    tenon.compile(source, output)
    content = output.read_bytes()

    def results(file):
        model = tenon.load(file, [backend])
        return result(model), result(model, batch or 2)

    expected = results(source)
    refused = 0
    for place in [*range(64), *range(64, len(content), 53)]:
        damaged = bytearray(content)
        damaged[place] ^= 1 << place % 8
        try:
            assert results(damaged) == expected, place
        except tenon.Error:
            refused += 1
    assert refused > 100


def test_a_cut_file_is_an_error(source, output):
    tenon.compile(source, output)
    content = output.read_bytes()
    for size in [*range(8, 70), *range(70, len(content), 211), len(content) - 1]:
        with pytest.raises(tenon.Error, match="damaged"):
            tenon.load(content[:size])


@pytest.mark.parametrize("part", ["graph", "cache", "table"])
def test_records_are_checked_even_if_their_checksums_are_right(fashion, output, part):
    tenon.compile(fashion / "fashion_int8.tflite", output)
    rng = np.random.default_rng(0)
    refused = 0
    for _ in range(400):
        file = Container(output)
        graph = file.graph()
        block = {"graph": graph, "cache": file.sections["cache"], "table": file.table}[part]
        file.content[block.offset + rng.integers(block.size)] ^= 1 << rng.integers(8)
        graph.seal()
        try:
            result(tenon.load(file.sealed(), threads=1, memory_limit=20_000_000))
        except tenon.Error:
            refused += 1
    assert refused > 20
