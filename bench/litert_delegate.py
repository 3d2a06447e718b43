#!/usr/bin/env python3
"""Times LiteRT with Tenon's delegate beside Tenon alone and LiteRT alone, and prints a Markdown table.

Each runs on inputs and outputs that are in place already: `invoke` for LiteRT, and for Tenon `run` into the caller's
arrays. They take turns in short rounds, and a time is the least of the rounds' medians.
"""

import argparse
import statistics
from pathlib import Path
from typing import Any

import numpy as np
import race
from ai_edge_litert.interpreter import Interpreter, load_delegate
from runtimes import Arrays, Job, Run

import tenon


def start_tenon(model: tenon.Model, arrays: Arrays) -> Run:
    session = model.session()
    feeds = {spec.name: array for spec, array in zip(model.inputs, arrays, strict=True)}
    outputs = session.run(feeds)

    def run(_: Arrays) -> Arrays:
        session.run(feeds, outputs=outputs)
        return []

    return run


def start_litert(job: Job, arrays: Arrays, delegates: list[Any]) -> Run:
    interpreter = Interpreter(model_path=str(job.path), num_threads=job.threads, experimental_delegates=delegates)
    interpreter.allocate_tensors()
    for port, array in zip(interpreter.get_input_details(), arrays, strict=True):
        interpreter.set_tensor(port["index"], array)

    def run(_: Arrays) -> Arrays:
        interpreter.invoke()
        return []

    return run


def time_model(path: Path, options: argparse.Namespace) -> list[float]:
    """Seconds for Tenon, for the delegate and for LiteRT, at the shapes that LiteRT starts with."""
    job = Job(path, [port["shape"] for port in Interpreter(model_path=str(path)).get_input_details()], options.threads)
    model = tenon.load(path, threads=job.threads)
    arrays = race.random_inputs(model.inputs, job, np.random.default_rng(0))
    delegate = load_delegate(tenon.litert_delegate_path())
    runs = [start_tenon(model, arrays), start_litert(job, arrays, [delegate]), start_litert(job, arrays, [])]
    rounds = [[race.time_round(run, [], options.seconds) for run in runs] for _ in range(options.rounds)]
    return [min(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL", help="a .tflite file")
    parser.add_argument("--threads", type=int, default=1, help="for every runtime (default: 1)")
    parser.add_argument("--rounds", type=int, default=7, help="turns for each runtime (default: 7)")
    parser.add_argument("--seconds", type=float, default=0.05, help="the length of a turn (default: 0.05)")
    options = parser.parse_args()

    print(race.table_row(["Model", "Tenon, ms", "Delegate, ms", "LiteRT, ms", "Delegate / Tenon", "LiteRT / delegate"]))
    print(race.table_row(["---", *["---:"] * 5]))
    ratios = []
    for path in options.models:
        own, delegated, plain = times = time_model(path, options)
        ratios.append((delegated / own, plain / delegated))
        cells = [*(f"{1000 * seconds:.4f}" for seconds in times), *(f"{ratio:.2f}" for ratio in ratios[-1])]
        print(race.table_row([path.name, *cells]), flush=True)
    means = [f"{statistics.geometric_mean(column):.2f}" for column in zip(*ratios, strict=True)]
    print(race.table_row(["Geometric mean", "", "", "", *means]))


if __name__ == "__main__":
    main()
