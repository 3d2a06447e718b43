"""A compiled file as a file: how it is written, how its pages are shared, and what writing to it does."""

import fcntl
import json
import os
import re
import shutil
import tempfile
import threading
from pathlib import Path

import numpy as np
import pytest
from compiled_files import result, save_layers

import tenon

MEASURE = """
import json, re, sys
import numpy, tenon

def private_bytes():
    return 1024 * int(re.search(r"RssAnon:\\s*(\\d+)", open("/proc/self/status").read())[1])

before = private_bytes()
model = tenon.load(sys.argv[1], threads=1)
model.run(numpy.zeros((int(sys.argv[2]), *model.inputs[0].shape[1:]), "f"))
added = private_bytes() - before
mapping = open("/proc/self/smaps").read().partition(sys.argv[1])[2].partition("VmFlags")[0]
print(json.dumps([added, 1024 * sum(map(int, re.findall(r"Shared_\\w+:\\s*(\\d+)", mapping)))]))
"""

COMMAND = Path(os.environ.get("TENON_COMMAND", Path(__file__).parents[2] / "build/dev/tenon")).resolve()

# From a small parent, since a child's peak counts what its parent held.
PEAK = """
import resource, subprocess, sys

subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""

WRITE_WITHOUT_ROOM = """
import resource, sys
import tenon

resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
try:
    tenon.compile(*sys.argv[1:])
except tenon.Error as error:
    print(error)
"""


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A source with a free batch, its compiled file, and the report."""
    folder = tmp_path_factory.mktemp("large").resolve()
    source = save_layers(folder / "layers.onnx", 512, batch=None, save_as_external_data=True)
    return source, folder / "layers.tenon", tenon.compile(source, folder / "layers.tenon")


@pytest.fixture
def own_copy(large, tmp_path):
    return Path(shutil.copy(large[1], tmp_path))


@pytest.fixture
def leased_copy(own_copy):
    with own_copy.open("rb") as file:
        try:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError:
            pytest.skip("this file system gives no leases")
    return own_copy


@pytest.mark.parametrize("batch", [1, 2])
def test_processes_share_the_weights(python, large, batch):
    source, compiled, report = large
    model = tenon.load(compiled)
    assert result(model, batch) == result(tenon.load(source), batch)
    private, shared = json.loads(python("-c", MEASURE, compiled, batch))
    assert shared >= report.packed_bytes > 16e6
    assert private < 7e6


def test_looking_for_labels_leaves_the_weights_unread(python, large, tmp_path):
    _, compiled, report = large
    np.save(tmp_path / "x.npy", np.zeros((1, 512, 8, 8), "f"))
    arguments = [compiled, tmp_path / "x.npy", "--threads", 1]
    with_labels = int(python("-c", PEAK, COMMAND, "run", *arguments))
    without = int(python("-c", PEAK, COMMAND, "bench", *arguments, "--runs", 1))
    assert with_labels - without < report.file_bytes / 2


def test_mapped_weights_do_not_count_against_the_limit(large):
    source, compiled, _ = large
    assert result(tenon.load(compiled, memory_limit=4_000_000)) == result(tenon.load(source))
    for other in [source, compiled.read_bytes()]:
        with pytest.raises(tenon.Error, match="memory_limit"):
            tenon.load(other, memory_limit=4_000_000)


def test_a_loaded_file_may_be_replaced_or_removed(large, own_copy, fashion):
    model, original = tenon.load(own_copy), tenon.load(large[0])
    tenon.compile(fashion / "fashion_int8.tflite", own_copy)
    assert result(model) == result(original)
    own_copy.unlink()
    assert result(model, 2) == result(original, 2)


def test_a_loaded_file_may_be_overwritten_even_during_runs(large, leased_copy):
    model, idle, original = tenon.load(leased_copy), tenon.load(leased_copy), tenon.load(large[0])
    expected = result(original)
    writer = threading.Thread(target=leased_copy.write_bytes, args=[b"something else"])
    writer.start()
    while writer.is_alive():
        assert result(model) == expected
    assert leased_copy.read_bytes() == b"something else"
    assert result(model) == result(idle) == expected
    assert result(model, 2) == result(original, 2)


def test_without_room_for_a_copy_overwriting_is_an_error(leased_copy):
    model = tenon.load(leased_copy, memory_limit=4_000_000)
    result(model)
    leased_copy.write_bytes(b"")
    with pytest.raises(tenon.Error, match="was written to while in use"):
        result(model)


def test_without_a_lease_overwriting_is_an_error(own_copy):
    with own_copy.open("r+b") as writer:  # which forbids a lease
        model = tenon.load(own_copy)
        result(model)
        writer.truncate(100)
    for use in [lambda: result(model), lambda: model.arena_bytes([(2, 512, 8, 8)])]:
        with pytest.raises(tenon.Error, match="was written to while in use"):
            use()


def test_a_file_on_tmpfs_is_mapped_at_the_start_of_a_huge_page(large):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        compiled = Path(folder).resolve() / "layers.tenon"
        tenon.compile(large[0], compiled)
        model = tenon.load(compiled)
        (mapping,) = [line for line in Path("/proc/self/maps").read_text().splitlines() if str(compiled) in line]
        assert int(mapping.partition("-")[0], 16) % 2**21 == 0
        np.testing.assert_array_equal(result(model), result(tenon.load(large[1])))


def test_a_dropped_model_lets_go_of_its_file(own_copy):
    model = tenon.load(own_copy)
    result(model)
    del model
    assert str(own_copy.resolve()) not in Path("/proc/self/maps").read_text()
    os.close(os.open(own_copy, os.O_WRONLY | os.O_NONBLOCK))  # A lease would refuse this.


def test_a_failure_leaves_the_old_file_and_nothing_else(python, large, tmp_path):
    output = tmp_path / "model.tenon"
    output.write_bytes(b"old")
    assert f"{output}: File too large" in python("-c", WRITE_WITHOUT_ROOM, large[0], output)
    with pytest.raises(tenon.Error, match=re.escape(f"{output}: this is not a")):
        tenon.compile(output, output)
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("model.tenon", b"old")]


def test_where_the_file_may_not_go(tmp_path):
    source = save_layers(tmp_path / "layers.onnx", save_as_external_data=True, location="weights")
    reasons = {"layers.onnx": "own file", "weights": "own file", ".": "not a regular file", "no/such": "No such file"}
    for name, reason in reasons.items():
        with pytest.raises(tenon.Error, match=reason):
            tenon.compile(source, tmp_path / name)


def test_a_link_is_followed(fashion, tmp_path):
    (tmp_path / "target").touch()
    (tmp_path / "link").symlink_to("target")
    report = tenon.compile(fashion / "fashion_int8.tflite", tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "target").stat().st_size == report.file_bytes
