"""Loads and runs damaged copies of models. Each must run or raise tenon.Error, within 2 GB and 10 seconds.

    PYTHONPATH=build/dev/python python scripts/damage_models.py $TENON_TEST_DATA/models/*.{tflite,onnx} --cases 10000

A case depends only on the list of models and its number, so `--first N --cases 1 --keep FOLDER` gives its file.
"""

import argparse
import math
import multiprocessing
import os
import resource
import signal
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

import tenon

PROCESS_BYTES = 2 << 30
PROCESS_SECONDS = 10
MEMORY_LIMIT = 512 << 20
TIMEOUT = 1.0
LARGEST_INPUT = 256 << 20
FREE_SIZES = [1, 16, 32, 64]
TELLING_BYTES = [0, 1, 2, 3, 4, 7, 8, 16, 0x7F, 0x80, 0xFF]
TELLING_WORDS = [0, -1, -2, 255, 1000, 1 << 12, 1 << 16, 1 << 20, 1 << 24, 1 << 30, (1 << 31) - 1, -(1 << 31)]


def with_other_attributes(content: bytes, rng: np.random.Generator) -> bytes:
    """A large number takes more bytes in ONNX than a small one, so changing bytes in place would seldom give one."""
    model = onnx.load_from_string(content)
    attributes = [each for node in model.graph.node for each in node.attribute if each.ints or each.HasField("i")]
    for _ in range(rng.integers(1, 3) if attributes else 0):
        attribute = attributes[rng.integers(len(attributes))]
        number = int(rng.choice([*TELLING_BYTES, *TELLING_WORDS, 1 << 40, (1 << 63) - 1, -(1 << 63)]))
        if not attribute.ints:
            attribute.i = number
        elif rng.random() < 0.5:
            attribute.ints[rng.integers(len(attribute.ints))] = number
        else:
            attribute.ints[:] = [number] * len(attribute.ints)
    return bytes(model.SerializeToString())


class Original:
    """A model's file, and the places in it that are likely to be sizes, indices and attributes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.content = path.read_bytes()
        # Half of the bytes of weights have their top bit set, and few of those of offsets, small numbers and names.
        blocks = np.frombuffer(self.content, np.uint8, len(self.content) // 32 * 32).reshape(-1, 32)
        is_structure = ((blocks < 0x80) | (blocks == 0xFF)).mean(axis=1, keepdims=True) > 0.85
        self.structure = np.flatnonzero(is_structure & (blocks > 0) & (blocks < ord("-")))

    def damaged(self, rng: np.random.Generator) -> bytes:
        if self.path.suffix == ".onnx" and rng.random() < 0.4:
            return with_other_attributes(self.content, rng)
        content = bytearray(self.content)
        if rng.random() < 0.05:
            return self.content[: rng.integers(len(content))]
        for _ in range(rng.choice([1, 1, 1, 2, 3, 8])):
            place = int(rng.choice(self.structure) if rng.random() < 0.9 else rng.integers(len(content) - 4))
            match rng.integers(5):
                case 0:
                    content[place] = int(rng.integers(256))
                case 1:
                    content[place] ^= 1 << int(rng.integers(8))
                case 2:
                    content[place] = (content[place] + int(rng.choice([-1, 1]))) % 256
                case 3:
                    content[place] = int(rng.choice(TELLING_BYTES))
                case _:
                    word = place // 4 * 4
                    content[word : word + 4] = int(rng.choice(TELLING_WORDS)).to_bytes(4, "little", signed=True)
        return bytes(content)


def draw(originals: Sequence[Original], case: int) -> tuple[Original, bytes, np.random.Generator]:
    """Small models come up more often, since they take less time."""
    rng = np.random.default_rng(case)
    odds = np.array([len(original.content) ** -0.5 for original in originals])
    original = originals[rng.choice(len(originals), p=odds / odds.sum())]
    return original, original.damaged(rng), rng


def inputs_for(model: tenon.Model, rng: np.random.Generator) -> list[NDArray[Any]] | None:
    """None if they are larger than a caller would supply."""
    free = int(rng.choice(FREE_SIZES))
    shapes = [
        [(free if axis else 1) if size is None else size for axis, size in enumerate(spec.shape or ())]
        for spec in model.inputs
    ]
    if sum(math.prod(max(size, 1) for size in shape) * 8 for shape in shapes) > LARGEST_INPUT:
        return None
    return [np.full(shape, rng.integers(2), spec.dtype) for shape, spec in zip(shapes, model.inputs, strict=True)]


def attempt(content: bytes, rng: np.random.Generator) -> str:
    step = "load"
    try:
        model = tenon.load(content, threads=1, memory_limit=MEMORY_LIMIT)
        inputs = inputs_for(model, rng)
        if inputs is None:
            return "loaded, with inputs too large to supply"
        step = "run"
        model.run(*inputs, timeout=TIMEOUT)
    except tenon.Error as error:
        return f"{step} raised {error.code}"
    return "ran"


def work(originals: Sequence[Original], cases: range, results: Connection) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (PROCESS_BYTES, PROCESS_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Processor time, so that a busy machine fails nothing. The parent catches a worker that waits for ever.
    for case in cases:
        signal.setitimer(signal.ITIMER_PROF, PROCESS_SECONDS)
        results.send(attempt(*draw(originals, case)[1:]))


def outcomes(originals: Sequence[Original], cases: range) -> Iterator[tuple[int, str]]:
    """Each case with its outcome, which starts with FAILED if its worker died. Another then takes over."""
    context = multiprocessing.get_context("fork")
    while cases:
        receiver, sender = context.Pipe(duplex=False)
        worker = context.Process(target=work, args=(originals, cases, sender), daemon=True)
        worker.start()
        sender.close()
        try:
            while cases:
                if not receiver.poll(30 * PROCESS_SECONDS):
                    worker.kill()
                yield cases[0], receiver.recv()
                cases = cases[1:]
        except EOFError:
            worker.join()
            status = worker.exitcode or 0
            yield cases[0], f"FAILED: {signal.Signals(-status).name if status < 0 else 'another exception'}"
            cases = cases[1:]
        worker.join()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--first", type=int, default=0, help="the first case's number")
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--keep", type=Path, help="a folder for the files of the cases that fail")
    arguments = parser.parse_args()
    originals = [Original(path) for path in sorted(arguments.models)]
    counts: Counter[str] = Counter()
    for case, outcome in outcomes(originals, range(arguments.first, arguments.first + arguments.cases)):
        counts[outcome] += 1
        if not outcome.startswith("FAILED"):
            continue
        original, content, _ = draw(originals, case)
        print(f"case {case}, from {original.path.name}: {outcome}", flush=True)
        if arguments.keep:
            (arguments.keep / f"{case}_{original.path.name}").write_bytes(content)
    for outcome, count in counts.most_common():
        print(f"{count:7} {outcome}")
    print(f"{os.times().children_user + os.times().children_system:.0f} seconds of processor time")
    return int(any(outcome.startswith("FAILED") for outcome in counts))


if __name__ == "__main__":
    sys.exit(main())
