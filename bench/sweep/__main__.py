"""Times single operators and short blocks, at seeded random shapes, beside LiteRT and ONNX Runtime.

Each case is written as .tflite and as .onnx, in float32 and in 8 bits. Its ratio is the time of the format's own
runtime over Tenon's. The exit status is 1 if Tenon cannot run a case, or if its result differs.
"""

import argparse
import fnmatch
import math
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import agreement
import numpy as np
from runtimes import Arrays

import tenon

from . import families, to_onnx, to_tflite
from .calls import Call, aligned, bind_peer, bind_tenon
from .network import Network

FORMATS = {"tflite": to_tflite.write, "onnx": to_onnx.write}
TYPES = {"f32": families.FLOAT, "i8": families.INT8}
EXACT = {"arg_max", "concat", "depth_to_space", "gather", "max_pool", "maximum", "mirror_pad", "pad"}
EXACT |= {"reduce_max", "resize_nearest", "slice", "top_k", "transpose"}
MOST_PRODUCTS = 400e6
MOST_ELEMENTS = 2e6  # of any tensor


@dataclass
class Result:
    family: str
    column: str
    text: str
    own: float
    peer: float

    @property
    def ratio(self) -> float:
        return self.peer / self.own

    def __str__(self) -> str:
        return f"{self.ratio:6.2f} {1e6 * self.own:9.1f} µs {1e6 * self.peer:9.1f} µs  {self.text}"


def draw_network(family: str, seed: int, dtype: str, suffix: str) -> Network:
    """The first draw that is not too large. It has the same sizes in each type and format."""
    draw = families.Draw(f"{family} {seed}")
    while True:
        network = Network(quantized=dtype == "i8", channels_first=suffix == "onnx")
        TYPES[dtype][family](network, draw)
        shapes = [value.shape for layer in network.layers for value in (*layer.inputs, layer.output)]
        shapes += [layer.settings.get("weights", ()) for layer in network.layers]
        if network.products <= MOST_PRODUCTS and max(map(math.prod, shapes)) <= MOST_ELEMENTS:
            return network


def draw_inputs(network: Network, specs: list[tenon.TensorSpec]) -> Arrays:
    arrays = []
    for value, spec in zip(network.inputs, specs, strict=True):
        real = 4 * network.rng.random(value.shape, np.float32) - 2 if value.data is None else value.data
        if value.scale:
            real = np.rint(real / value.scale) + value.zero_point + (128 if spec.dtype == np.uint8 else 0)
        arrays.append(aligned(real.astype(spec.dtype)))
    return arrays


def quickest(calls: list[Call], options: argparse.Namespace) -> list[float]:
    """Each one's quickest call. They take turns, so that a slow spell of the machine falls on all."""
    best = [math.inf] * len(calls)
    for _ in range(options.rounds):
        for index, call in enumerate(calls):
            if options.threads > 1:
                time.sleep(0.05)  # lets the other's threads stop spinning
            stamps = [time.perf_counter()]
            while len(stamps) < 3 or stamps[-1] - stamps[0] < options.seconds:
                call.run()
                stamps.append(time.perf_counter())
            best[index] = min(best[index], float(np.diff(stamps).min()))
    return best


def measure(network: Network, path: Path, options: argparse.Namespace) -> list[float]:
    """Tenon's time and the peer's; or none, if the peer cannot run the case."""
    model = tenon.load(path, threads=options.threads)
    inputs = draw_inputs(network, model.inputs)
    try:
        peer = bind_peer(path, inputs, options.threads)
        peer.run()
    except Exception as error:  # the peers have no error class in common
        print(f"{path.name}: the peer cannot run it: {' '.join(str(error).split())[:200]}", file=sys.stderr)
        return []
    own = bind_tenon(model, inputs)
    own.run()
    difference = agreement.difference([[own.result()]], [[peer.result()]])
    rounding = agreement.NARROW_TOLERANCE if network.quantized else agreement.FLOAT_TOLERANCE
    if difference > (0 if {layer.kind for layer in network.layers} <= EXACT else rounding):
        raise ValueError(f"Tenon's result differs from the peer's by {difference:.2g}")
    return quickest([own, peer], options)


def cases(options: argparse.Namespace) -> Iterator[tuple[str, int, str, str]]:
    for family in dict.fromkeys([*families.FLOAT, *families.INT8]):
        for seed in range(options.seed, options.seed + options.draws):
            for dtype, suffix in ((dtype, suffix) for dtype in TYPES if family in TYPES[dtype] for suffix in FORMATS):
                if any(fnmatch.fnmatch(f"{family}-{seed}-{dtype}.{suffix}", pattern) for pattern in options.patterns):
                    yield family, seed, dtype, suffix


def report(results: list[Result], options: argparse.Namespace) -> None:
    columns = [f"{dtype}.{suffix}" for dtype in TYPES for suffix in FORMATS]
    ratios: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        ratios[result.family][result.column].append(result.ratio)
    for result in results:
        ratios["All"][result.column].append(result.ratio)
    print(f"| Family | {' | '.join(columns)} |\n| --- |{' ---: |' * len(columns)}")
    for family, row in ratios.items():
        means = [f"{statistics.geometric_mean(row[column]):.2f}" if row[column] else "-" for column in columns]
        print(f"| {family} | {' | '.join(means)} |")
    long = sorted((result for result in results if result.own > 10e-6), key=lambda result: result.ratio)
    print(f"\nThe worst of the {len(long)} cases that take over 10 µs: ratio, Tenon's time and the peer's.\n")
    print(*long[: options.worst], sep="\n")
    for name, part in (("all", results), ("those over 10 µs", long)):
        if values := [result.ratio for result in part]:
            print(f"\nOver {name}: {len(values)} cases, geometric mean {statistics.geometric_mean(values):.2f}", end="")
            print(f", median {statistics.median(values):.2f}, {sum(value < 0.8 for value in values)} under 0.8", end="")
    print()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("patterns", nargs="*", default=["*"], metavar="PATTERN", help="of cases' names, such as 'conv-*-i8.tflite'")
    add("--seed", type=int, default=0, help="of each family's first draw (default: 0)")
    add("--draws", type=int, default=8, help="for each family (default: 8)")
    add("--threads", type=int, default=1, help="for every runtime (default: 1)")
    add("--rounds", type=int, default=3, help="turns for each runtime (default: 3)")
    add("--seconds", type=float, default=0.004, help="the least length of a turn (default: 0.004)")
    add("--worst", type=int, default=20, help="how many cases to list (default: 20)")
    add("--keep", type=Path, metavar="FOLDER", help="leaves the models there")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    results, failures, unraced = [], 0, 0
    for family, seed, dtype, suffix in cases(options):
        network = draw_network(family, seed, dtype, suffix)
        with tempfile.TemporaryDirectory() as scratch:
            path = (options.keep or Path(scratch)) / f"{family}-{seed}-{dtype}.{suffix}"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(FORMATS[suffix](network))
            try:
                if times := measure(network, path, options):
                    results.append(Result(family, f"{dtype}.{suffix}", f"{path.name} {network}", *times))
                else:
                    unraced += 1
            except (tenon.Error, ValueError) as error:
                failures += 1
                print(f"{path.name} {network}: {error}", file=sys.stderr)
    report(results, options)
    print(f"{failures} failed, and the peer could not run {unraced}.")
    return 1 if failures or not results else 0


if __name__ == "__main__":
    sys.exit(main())
