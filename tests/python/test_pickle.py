import copy
import os
import pickle
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import tiny_models
from onnx import helper, numpy_helper

import tenon
from tenon import _source

X = np.float32([1, 2, 3])


def save(folder, bias, size=3):
    """y = x + bias + 100, with the two constants in external files."""
    (folder / "data").mkdir(parents=True, exist_ok=True)
    nodes = [helper.make_node("Sum", ["x", "bias", "more"], ["y"])]
    model = onnx.load_from_string(tiny_models.onnx_model(nodes, {"x": [size]}, {"y": [size]}))
    for name, value, location in (("bias", bias, "bias.bin"), ("more", 100, "data/../data/more.bin")):
        tensor = numpy_helper.from_array(np.full(size, value, np.float32), name)
        (folder / location).write_bytes(tensor.raw_data)
        onnx.external_data_helper.set_external_data(tensor, location)
        tensor.ClearField("raw_data")
        model.graph.initializer.append(tensor)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def large_content():
    value = numpy_helper.from_array(np.arange(300_000, dtype=np.float32))
    nodes = [helper.make_node("Constant", [], ["w"], value=value), helper.make_node("Add", ["x", "w"], ["y"])]
    return tiny_models.onnx_model(nodes, {"x": [1]}, {"y": [300_000]})


def again(model):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("form", [str, lambda path: path.read_bytes(), lambda path: bytearray(path.read_bytes())])
def test_unpickles_to_the_same_model(fashion, form):
    model = tenon.load(form(fashion / "fashion_int8.tflite"))
    twin = again(again(model))
    picture = np.random.default_rng(0).integers(-128, 128, (1, 28, 28, 1), np.int8)
    assert (twin.inputs, twin.outputs) == (model.inputs, model.outputs)
    np.testing.assert_array_equal(twin.run(picture), model.run(picture))


def test_carries_external_data_to_a_process_that_lacks_the_files(tmp_path, python, monkeypatch):
    monkeypatch.chdir(save(tmp_path / "model", 10).parent)
    model = tenon.load("model.onnx")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pickle").write_bytes(pickle.dumps(again(model)))
    shutil.rmtree(tmp_path / "model")
    script = "import pickle, numpy; print(pickle.load(open('pickle', 'rb')).run(numpy.float32([1, 2, 3])).tolist())"
    assert python("-c", script) == "[111.0, 112.0, 113.0]\n"


def test_carries_its_options_as_they_were():
    backends = ["ref"]
    content = tiny_models.onnx_model([helper.make_node("Softmax", ["x"], ["y"])], {"x": [None]}, {"y": [None]})
    model = tenon.load(content, backends, threads=3, memory_limit=1 << 22)
    backends[0] = "cpu"
    twin = again(model)
    assert twin.threads == 3
    assert {step.backend for step in twin.session().profile({"x": X})} == {"ref"}
    with pytest.raises(tenon.Error, match="memory"):
        twin.run(np.zeros(1 << 21, np.float32))


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
@pytest.mark.parametrize(("threads", "started"), [(0, 0), (2, 1)])
def test_default_threads_follow_the_machine_that_unpickles(tmp_path, python, threads, started):
    (tmp_path / "pickle").write_bytes(pickle.dumps(tenon.load(large_content(), threads=threads, keep_source=True)))
    script = """
import os, pickle, sys, numpy, tenon
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
before = len(os.listdir("/proc/self/task"))
model = pickle.load(open(sys.argv[1], "rb"))
model.run(numpy.float32([1]))
print(len(os.listdir("/proc/self/task")) - before)
"""
    assert int(python("-c", script, tmp_path / "pickle")) == started


def overwrite(path):
    """With the same size and the same time of modification."""
    status = path.stat()
    with open(path, "r+b") as file:
        file.write(b"\1")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def replace(path):
    shutil.copy2(path, path.with_suffix(".new"))
    overwrite(path.with_suffix(".new"))
    path.with_suffix(".new").replace(path)


@pytest.mark.parametrize("change", [overwrite, replace, os.unlink])
@pytest.mark.parametrize("name", ["model.onnx", "bias.bin"])
def test_never_becomes_another_model(tmp_path, name, change):
    path = save(tmp_path, 10)
    model, kept = tenon.load(path), tenon.load(path, keep_source=True)
    change(tmp_path / name)
    with pytest.raises(tenon.Error, match=f"{name}.*cannot be pickled") as caught:
        pickle.dumps(model)
    assert caught.value.code == "io"
    for twin in (copy.deepcopy(model), copy.copy(model), again(kept)):
        assert twin is not model
        np.testing.assert_array_equal(twin.run(X), X + 110)


def test_notices_a_change_that_file_times_are_too_coarse_for(tmp_path, monkeypatch):
    path = save(tmp_path, 10)
    monkeypatch.setattr(_source, "_identity", lambda status: status.st_ino)
    written = (tmp_path / "bias.bin").stat().st_ctime_ns
    monkeypatch.setattr(_source, "time", SimpleNamespace(time_ns=lambda: written))
    model = tenon.load(path)
    save(tmp_path, 20)
    with pytest.raises(tenon.Error, match="has changed"):
        pickle.dumps(model)


def test_notices_external_data_that_were_replaced_during_the_load(tmp_path, monkeypatch):
    path = save(tmp_path, 10)
    times = iter([(tmp_path / "bias.bin").stat().st_ctime_ns - 1, *[2**63] * 3])
    monkeypatch.setattr(_source, "time", SimpleNamespace(time_ns=lambda: next(times)))
    model = tenon.load(path)
    with pytest.raises(tenon.Error, match="has changed"):
        pickle.dumps(model)


def test_a_compiled_model_pickles(tmp_path):
    tenon.compile(save(tmp_path / "source", 10), tmp_path / "model.tenon")
    pickled = pickle.dumps(tenon.load(tmp_path / "model.tenon"))
    shutil.rmtree(tmp_path)
    np.testing.assert_array_equal(pickle.loads(pickled).run(X), X + 110)


def test_holds_large_bytes_only_if_told_to():
    content = large_content()
    references = sys.getrefcount(content)
    model = tenon.load(content)
    assert sys.getrefcount(content) == references
    with pytest.raises(tenon.Error, match="keep_source=True"):
        pickle.dumps(model)
    assert again(tenon.load(content, keep_source=True)).run(np.float32([1]))[-1] == 300_000


def test_importing_the_package_imports_no_extra(python):
    assert python("-c", "import sys, tenon; print({'onnx', 'ray', 'pydantic'} & set(sys.modules))") == "set()\n"
