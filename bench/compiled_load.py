"""Times the load of a compiled file beside ONNX Runtime's load of its .onnx source, each in new processes."""

import argparse
import multiprocessing
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import runtimes

import tenon

LEAST_SPEED_UP = 10
MOST_FIRST_RUN = 1.5


def private_megabytes() -> float:
    (line,) = [line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("RssAnon")]
    return int(line.split()[1]) * 1024 / 1e6


def measure(runtime: str, job: runtimes.Job, arrays: runtimes.Arrays) -> list[float]:
    """The load with its session, the first run and a warm one in milliseconds, and the private memory they added."""
    start = runtimes.start_tenon if runtime == "Tenon" else runtimes.start_onnxruntime
    if runtime != "Tenon":
        __import__("onnxruntime")  # which is no part of a load
    memory = private_megabytes()
    marks = [time.perf_counter()]
    run = start(job)
    for _ in range(4):
        marks.append(time.perf_counter())
        run(arrays)
    load, first, *warm = (1e3 * np.diff([*marks, time.perf_counter()])).tolist()
    return [load, first, statistics.median(warm), private_megabytes() - memory]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an .onnx file")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--folder", type=Path, help="where the compiled file is kept meanwhile")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        compiled = Path(folder) / "model.tenon"
        report = tenon.compile(arguments.model, compiled)
        shapes = report.input_shapes or sys.exit("the model does not take the shapes that were guessed")
        arrays = [np.ones(shape, spec.dtype) for shape, spec in zip(shapes, tenon.load(compiled).inputs, strict=True)]
        rivals = [("ONNX Runtime", arguments.model), ("Tenon", arguments.model), ("Tenon", compiled)]
        calls = [(runtime, runtimes.Job(path, shapes, arguments.threads), arrays) for runtime, path in rivals]
        rounds = []
        for call in calls * arguments.rounds:
            with multiprocessing.get_context("spawn").Pool(1) as process:
                rounds.append(process.apply(measure, call))

    figures = np.median(np.reshape(rounds, (arguments.rounds, len(rivals), -1)), axis=0)
    print(report, end="\n\n")
    print("| Runtime | File | Load, ms | First run, ms | Warm run, ms | Private MB |\n" + "| --- " * 6 + "|")
    for (runtime, path), row in zip(rivals, figures, strict=True):
        print(f"| {runtime} | {path.suffix} | " + " | ".join(f"{figure:.1f}" for figure in row) + " |")
    speed_up, first_run = figures[0, 0] / figures[-1, 0], figures[-1, 1] / figures[-1, 2]
    print(f"\nIt loads {speed_up:.1f}x as fast as ONNX Runtime, and its first run takes {first_run:.2f}x a warm one.")
    return 0 if speed_up >= LEAST_SPEED_UP and first_run <= MOST_FIRST_RUN else 1


if __name__ == "__main__":
    sys.exit(main())
