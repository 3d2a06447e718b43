"""The page, the graph and the trace, each through an independent reader; and files that are never half written."""

import contextlib
import json
import os
import pty
import resource
import shutil
import signal
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tiny_models
from onnx import helper

COMMAND = Path(os.environ.get("TENON_COMMAND", Path(__file__).parents[2] / "build/dev/tenon")).resolve()
INPUT, NODE, OUTPUT = "</script><img src=x><!--", '"]; a->b [x="\\N&amp;\\', "<b>\x1b[2J\u2028é"
NODES = [helper.make_node("MatMul", [INPUT, INPUT], ["a"], name=NODE), helper.make_node("Erf", ["a"], ["b"])]
NODES.append(helper.make_node("Softmax", ["b"], [OUTPUT]))
HOSTILE = tiny_models.onnx_model(NODES, {INPUT: [8, 8]}, {OUTPUT: [8, 8]})


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


def test_a_browser_draws_the_page_and_names_stay_text(cli, save, tmp_path):
    arguments = ["inspect", save("<i>", HOSTILE), "--backends", "sample,ref", "--html", "page.html", "--json"]
    report = json.loads(cli(*arguments).stdout)
    offline = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    browser = [program("chromium"), "--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={tmp_path}/user"]
    drawn = subprocess.run([*browser, *offline, "--dump-dom", (tmp_path / "page.html").as_uri()], capture_output=True)
    page = Page(drawn.stdout.decode())
    tags = [tag for tag, _ in page.elements]
    assert {"<i>", INPUT, NODE, OUTPUT, "1 \N{MULTIPLICATION SIGN} MatMul"} <= set(page.texts)
    assert not {"img", "b", "i"} & set(tags)
    assert not any({"src", "href"} & set(attributes) for _, attributes in page.elements)
    assert tags.count("rect") == sum(len(pool["buffers"]) for pool in report["pools"]) > 0
    assert tags.count("circle") == 2 + sum(len(partition["nodes"]) for partition in report["partitions"])
    refusals = [each for part in report["partitions"] for node in part["details"] for each in node["refusals"]]
    assert refusals
    assert {refusal["reason"] for refusal in refusals} <= set(page.texts)


def test_graphviz_draws_the_graph_and_names_stay_text(cli, save, tmp_path):
    assert "\x1b" not in cli("inspect", save("model", HOSTILE), "--dot", "graph.dot").stdout
    drawn = subprocess.run([program("dot"), "-Tsvg", tmp_path / "graph.dot"], capture_output=True, check=True)
    picture = ElementTree.fromstring(drawn.stdout)
    texts = {element.text.strip() for element in picture.iterfind(".//{*}text")}
    assert {INPUT, f'"{NODE}"', "<b>\\x1b[2J\\u2028é"} <= texts
    assert [len(picture.findall(f".//*[@class='{kind}']")) for kind in ("node", "edge")] == [5, 5]


def test_the_trace_has_the_runs_behind_the_percentiles(cli, save, tmp_path):
    report = json.loads(cli("bench", save("model", HOSTILE), "--runs", 7, "--trace", "trace.json", "--json").stdout)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    times = [event["dur"] / 1000 for event in events if event["name"] == "run"]
    figures = [report[f"{key}_ms"] for key in ("min", "median", "p90", "p99", "max")]
    assert figures == pytest.approx(np.percentile(times, [0, 50, 90, 99, 100]), abs=2e-6)
    assert report["peak_memory_bytes"] > report["arena_bytes"] > 0
    assert sum(f'MatMul "{NODE}"' in event.get("args", {}).get("nodes", []) for event in events) == 7
    for event in events:
        if event["cat"] == "tenon":
            run = event
        assert run["ts"] <= event["ts"] <= event["ts"] + event["dur"] <= run["ts"] + run["dur"]


def test_progress_is_for_terminals(cli, fashion):
    arguments = ["bench", fashion / "fashion_int8.tflite", "--runs", "2"]
    assert cli(*arguments).stderr == ""
    reader, terminal = pty.openpty()
    subprocess.run([COMMAND, *arguments], stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    shown = b""
    while not shown.endswith(b"\r\x1b[K"):
        shown += os.read(reader, 1000)
    assert b"0%  0 runs" in shown
    os.close(reader)
    os.close(terminal)


@pytest.mark.parametrize(
    "arguments", ["run x.npy --output", "bench --runs 1 --trace", "inspect --html", "inspect --dot"]
)
def test_a_full_disk_leaves_the_file_as_it_was(save, tmp_path, arguments):
    name, *options = arguments.split()
    files = [save("model", HOSTILE), save("x.npy", np.ones((8, 8), np.float32)), save("out.npz", b"earlier")]
    done = subprocess.run(
        [COMMAND, name, "model", *options, "out.npz"],
        cwd=tmp_path,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert (done.returncode, b"out.npz: cannot write" in done.stderr) == (1, True)
    assert sorted(os.listdir(tmp_path)) == sorted(files)
    assert (tmp_path / "out.npz").read_bytes() == b"earlier"


def has_draft(process, folder, inputs):
    """A draft may have no name, so only the process's open files show it."""
    with contextlib.suppress(OSError):
        opened = [link.readlink() for link in Path(f"/proc/{process.pid}/fd").iterdir()]
        return any(file.parent == folder.resolve() and file.name not in inputs for file in opened)
    return False


def test_ctrl_c_during_a_write_leaves_a_whole_file_and_no_draft(save, tmp_path):
    x = np.ones(4_000_000, np.float32)
    files = [save("model", tiny_models.identity(x.shape)), save("x.npy", x)]
    with subprocess.Popen([COMMAND, "run", *files, "--output", "out.npz"], cwd=tmp_path) as process:
        while not has_draft(process, tmp_path, files) and process.poll() is None:
            pass
        process.send_signal(signal.SIGINT)
    assert sorted(os.listdir(tmp_path)) == sorted([*files, "out.npz"])
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["y"], x)
