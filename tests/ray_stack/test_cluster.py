"""Ray Data and Ray Serve, on the cluster that cluster_driver.py runs."""

import contextlib
import http.client
import ipaddress
import json
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import cluster_driver
import numpy as np
import psutil
import pytest
from PIL import Image
from row_models import TABLE
from tritonclient import http as triton
from tritonclient.utils import InferenceServerException

import tenon


@pytest.fixture(scope="module")
def pictures(fashion):
    """The sneaker, shifted and with noise, and what a plain session makes of each."""
    random = np.random.default_rng(0)
    sneaker = np.asarray(Image.open(fashion / "sneaker.png").convert("L").resize((28, 28)), np.int16)
    shifted = np.stack([np.roll(sneaker, shift, (0, 1)) for shift in random.integers(-9, 10, (10_000, 2))])
    stored = (shifted + random.integers(-168, -88, shifted.shape)).clip(-128, 127).astype(np.int8)[..., None]
    session = tenon.load(cluster_driver.FASHION, threads=1).session()
    scores = np.concatenate([session.run({"picture": picture[None]})["scores"] for picture in stored])
    assert len(np.unique(scores, axis=0)) > 5000  # so that results which changed places would show
    return SimpleNamespace(stored=stored, scores=scores)


@pytest.fixture(scope="module")
def cluster(pictures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    np.save(folder / "pictures.npy", pictures.stored)
    command = [sys.executable, cluster_driver.__file__, folder]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as driver:
        reader = ThreadPoolExecutor(1)
        try:
            report = reader.submit(driver.stdout.readline).result(timeout=600)  # Ray waits for ever on much.
        except TimeoutError:
            driver.terminate()
            raise
        assert report, "the driver failed"
        yield SimpleNamespace(folder=folder, pid=driver.pid, **json.loads(report))
    assert driver.returncode == 0


@pytest.fixture
def client(cluster):
    with triton.InferenceServerClient(f"127.0.0.1:{cluster.port}", network_timeout=300) as client:
        yield client


def tensor(name, datatype, array, is_binary=True):
    return triton.InferInput(name, list(array.shape), datatype).set_data_from_numpy(array, is_binary)


def log_of(cluster):
    return [json.loads(line) for log in cluster.folder.glob("worker-*.log") for line in log.read_text().splitlines()]


def test_a_job_gives_each_result_once_although_a_worker_is_killed(cluster, pictures):
    results = np.load(cluster.folder / "results.npz")
    assert results.files == ["id", "scores"]
    np.testing.assert_array_equal(np.sort(results["id"]), np.arange(10_000))
    np.testing.assert_array_equal(results["scores"], pictures.scores[results["id"]], strict=True)

    killed, log = int((cluster.folder / "killed").read_text()), log_of(cluster)
    assert not Path(f"/proc/{killed}/exe").exists()
    assert cluster_driver.FATAL_ID in [entry for entry in log if entry["pid"] == killed][-1]["ids"]
    # Its finished work was lost with it, and another process did that again.
    doers = Counter(entry["pid"] for entry in log if cluster_driver.FATAL_ID in entry["ids"])
    assert (doers.pop(killed), list(doers.values())) == (1, [1])
    assert len({entry["node"] for entry in log}) == 2


def test_threads_follow_the_cpus_granted(cluster):
    assert {entry["threads"] for entry in log_of(cluster)} == {2}
    assert cluster.threads == [2, 1]


def test_everything_stays_on_loopback(cluster):
    driver = psutil.Process(cluster.pid)
    sockets = []
    for process in [driver, *driver.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            sockets += process.net_connections("tcp")
    assert cluster.port in {each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN}
    hosts = {address.ip.removeprefix("::ffff:") for each in sockets for address in (each.laddr, each.raddr) if address}
    assert [host for host in hosts if not ipaddress.ip_address(host).is_loopback] == []


def test_tritons_client_reads_health_and_metadata(client):
    assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("fashion")
    assert not client.is_model_ready("other")
    server = {"name": "tenon", "version": tenon.__version__, "extensions": ["binary_tensor_data"]}
    assert client.get_server_metadata() == server
    assert client.get_model_metadata("fashion") == {
        "name": "fashion",
        "platform": "tenon",
        "inputs": [{"name": "picture", "datatype": "INT8", "shape": [1, 28, 28, 1]}],
        "outputs": [{"name": "scores", "datatype": "INT8", "shape": [1, 10]}],
    }


@pytest.mark.parametrize("is_binary", [True, False])
def test_tritons_client_gets_right_answers(client, pictures, is_binary):
    outputs = None if is_binary else [triton.InferRequestedOutput("scores", binary_data=False)]
    for index in range(10):
        inputs = [tensor("picture", "INT8", pictures.stored[index, None], is_binary)]
        result = client.infer("fashion", inputs, outputs=outputs, request_id=str(index))
        assert result.get_response()["id"] == str(index)
        np.testing.assert_array_equal(result.as_numpy("scores"), pictures.scores[index, None], strict=True)


def test_each_of_many_clients_gets_its_own_answer_or_error(cluster):
    random = np.random.default_rng(0)
    requests = [random.integers(0, 3, (1 + index % 3, 6 + index % 2)) for index in range(30)]
    for bad in requests[::7]:
        bad[0, 0] = 99
    url = f"127.0.0.1:{cluster.port}/second"
    with triton.InferenceServerClient(url, concurrency=len(requests), network_timeout=300) as client:
        pending = [client.async_infer("lookup", [tensor("x", "INT64", x)]) for x in requests]
        for x, answer in zip(requests, pending, strict=True):
            if x.max() == 99:
                with pytest.raises(InferenceServerException, match=r"^\[400\]"):
                    answer.get_result()
            else:
                np.testing.assert_array_equal(answer.get_result().as_numpy("y"), TABLE[x])


@pytest.mark.parametrize(("body", "status"), [(b'{"inputs": [', 400), (b" " * 100_001, 413)], ids=["cut", "large"])
def test_the_server_goes_on_after_a_bad_request(cluster, client, pictures, body, status):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", cluster.port)) as connection:
        connection.request("POST", "/v2/models/fashion/infer", body)
        response = connection.getresponse()
        assert (response.status, list(json.load(response))) == (status, ["error"])
    result = client.infer("fashion", [tensor("picture", "INT8", pictures.stored[:1])])
    np.testing.assert_array_equal(result.as_numpy("scores"), pictures.scores[:1])
