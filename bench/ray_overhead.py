#!/usr/bin/env python3
"""Times tenon.ray's predictor and deployment beside a plain session.run, on one thread, and prints a Markdown table."""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from local_ray import LOOPBACK, local_cluster, start_serve
from numpy.typing import NDArray

import tenon

Calls = dict[str, Callable[[], object]]
ROWS = 256
ROWS_PER_RUN = 16


def noise_for(model: tenon.Model) -> dict[str, NDArray[Any]]:
    """Free dimensions are 1."""
    random = np.random.default_rng(0)
    shapes = [[size or 1 for size in spec.shape or ()] for spec in model.inputs]
    pairs = zip(model.inputs, shapes, strict=True)
    return {spec.name: random.uniform(0, 100, shape).astype(spec.dtype) for spec, shape in pairs}


def milliseconds(calls: Calls, seconds: float) -> dict[str, float]:
    """The calls take five turns each. A time is the least of the turns' medians."""
    medians: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(5):
        for name, call in calls.items():
            times: list[float] = []
            while sum(times) < seconds:
                start = time.perf_counter()
                call()
                times.append(time.perf_counter() - start)
            medians[name].append(statistics.median(times))
    return {name: min(each) * 1e3 for name, each in medians.items()}


def requests_to(port: int, name: str, feeds: dict[str, NDArray[Any]]) -> Calls:
    """The bodies are made beforehand, so that the client's encoding does not count."""
    import http.client

    from tritonclient import http as triton
    from tritonclient.utils import np_to_triton_dtype

    connection = http.client.HTTPConnection(LOOPBACK, port)

    def send(method: str, page: str, body: bytes | None = None, header_length: int | None = None) -> None:
        headers = {} if header_length is None else {"Inference-Header-Content-Length": str(header_length)}
        connection.request(method, f"/{name}/v2/models/{name}/{page}", body, headers)
        response = connection.getresponse()
        answer = response.read()
        if response.status != 200:
            raise SystemExit(answer.decode())

    calls: Calls = {"Serve, health": partial(send, "GET", "ready")}
    for form, is_binary in (("binary", True), ("JSON", False)):
        inputs = [triton.InferInput(key, x.shape, np_to_triton_dtype(x.dtype)) for key, x in feeds.items()]
        for tensor, array in zip(inputs, feeds.values(), strict=True):
            tensor.set_data_from_numpy(array, is_binary)
        request = triton.InferenceServerClient.generate_request_body(inputs)
        calls[f"Serve, {form}"] = partial(send, "POST", "infer", *request)
    return calls


def measure(path: Path, name: str, port: int, seconds: float) -> dict[str, float]:
    from ray import serve

    from tenon.ray import Predictor, deployment

    model = tenon.load(path, threads=1)
    feeds = noise_for(model)
    plain = partial(model.session().run, feeds)
    rows = ROWS if milliseconds({"": plain}, 0.01)[""] < 1 else ROWS_PER_RUN
    batch = {key: array.repeat(rows, axis=0) for key, array in feeds.items()}
    serve.run(deployment(path.resolve(), name), name=name, route_prefix=f"/{name}")
    predictions: Calls = {
        "Predictor, a row": partial(Predictor(model, rows_per_run=ROWS_PER_RUN), batch),
        "The same, run apart": partial(Predictor(model, independent_rows=False), batch),
    }
    times = milliseconds({"session.run": plain, **predictions, **requests_to(port, name, feeds)}, seconds)
    return times | {key: times[key] / rows for key in predictions}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="whose first dimension is 1 or free")
    parser.add_argument("--seconds", type=float, default=0.2, help="of each turn")
    arguments = parser.parse_args()
    with local_cluster(nodes=1, cpus=len(arguments.models)):
        port = start_serve()
        results = [measure(path, f"m{index}", port, arguments.seconds) for index, path in enumerate(arguments.models)]
    print("| ms |", " | ".join(results[0]), "|")
    print("| --- |" + " ---: |" * len(results[0]))
    for path, times in zip(arguments.models, results, strict=True):
        print(f"| {path.stem} |", " | ".join(f"{value:.3g}" for value in times.values()), "|")


if __name__ == "__main__":
    main()
