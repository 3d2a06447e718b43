#!/usr/bin/env python3
"""Times a warm call of each model through C++, C, Python, the LiteRT delegate and the command, on one thread.

The interfaces take turns of many calls, and a time is the least of the turns' means. A model of one reshape comes
first: it computes nothing, so its times are the interfaces' own.
"""

import argparse
import ctypes
import json
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import flatbuffers
import numpy as np
import race
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, load_delegate

import tenon

Turn = Callable[[int], float]  # makes that many calls, and gives the seconds of one
BASELINE = "C++, `run`"


def one_reshape() -> bytes:
    code = schema.BuiltinOperator.RESHAPE
    reshape = schema.OperatorT(inputs=[0], outputs=[1], builtinOptionsType=schema.BuiltinOptions.ReshapeOptions)
    reshape.builtinOptions = schema.ReshapeOptionsT(newShape=[4, 4])
    tensors = [schema.TensorT(name="x", shape=[1, 16]), schema.TensorT(name="y", shape=[4, 4])]
    graph = schema.SubGraphT(tensors=tensors, inputs=[0], outputs=[1], operators=[reshape])
    model = schema.ModelT(3, [schema.OperatorCodeT(code, builtinCode=code)], [graph], buffers=[schema.BufferT()])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def turn_of(statement: str, **names: object) -> Turn:
    timer = timeit.Timer(statement, globals=names)
    return lambda calls: timer.timeit(calls) / calls


def native_turns(path: Path, build: Path) -> dict[str, Turn]:
    library = ctypes.CDLL(str(build.resolve() / "libcall_timer.so"))
    library.load_model.restype = library.call_model.restype = ctypes.c_char_p

    def check(message: bytes | None) -> None:
        if message:
            raise SystemExit(message.decode())

    def turn(is_c: bool, binds: bool, calls: int) -> float:
        return timeit.timeit(lambda: check(library.call_model(is_c, binds, calls)), number=1) / calls

    check(library.load_model(bytes(path)))
    return {
        f"{language}, {steps}": partial(turn, language == "C", steps != "`run`")
        for steps in ("`run`", "bind and `run`")
        for language in ("C++", "C")
    }


def python_turns(path: Path) -> dict[str, Turn]:
    model = tenon.load(path, threads=1)
    feeds = {spec.name: np.zeros([size or 1 for size in spec.shape or ()], spec.dtype) for spec in model.inputs}
    session = model.session()
    turn = partial(turn_of, model=model, session=session, feeds=feeds, outputs=session.run(feeds))
    return {
        "Python, `session.run(feeds)`": turn("session.run(feeds)"),
        "Python, `session.run(feeds, outputs)`": turn("session.run(feeds, outputs)"),
        "Python, `model.run(array)`": turn("model.run(*arrays)", arrays=tuple(feeds.values())),
        "Python, `model.run(feeds)`": turn("model.run(feeds)"),
    }


def delegate_turn(path: Path) -> Turn:
    interpreter = Interpreter(str(path), experimental_delegates=[load_delegate(tenon.litert_delegate_path())])
    interpreter.allocate_tensors()
    for port in interpreter.get_input_details():
        interpreter.set_tensor(port["index"], np.zeros(port["shape"], port["dtype"]))
    return turn_of("interpreter.invoke()", interpreter=interpreter)


def command_turn(path: Path, build: Path, calls: int) -> float:
    """The command times each run itself, in a process of its own. This is their median."""
    command = [build / "tenon", "bench", path, "--threads=1", f"--runs={max(calls, 3)}", "--json"]
    return float(json.loads(subprocess.check_output(list(map(str, command))))["median_ms"]) / 1000


def measure(path: Path, options: argparse.Namespace) -> dict[str, float]:
    turns = native_turns(path, options.build) | python_turns(path)
    turns["The delegate, Python's `invoke`"] = delegate_turn(path)
    turns["`tenon bench`"] = partial(command_turn, path, options.build)
    calls = max(1, round(options.seconds / turns[BASELINE](10)))
    times: dict[str, list[float]] = {name: [] for name in turns}
    for _ in range(options.rounds):
        for name, turn in turns.items():
            times[name] += [turn(calls), turn(calls)]  # The first finds the caches as the last interface left them.
    return {name: min(each) for name, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL", help="a .tflite file")
    parser.add_argument("--build", type=Path, default=Path("build/dev"), help="with call_timer and the command")
    parser.add_argument("--rounds", type=int, default=60, help="of two turns for each interface (default: 60)")
    parser.add_argument("--seconds", type=float, default=0.002, help="the length of a turn in C++ (default: 0.002)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "one_reshape.tflite"), *options.models]
        paths[0].write_bytes(one_reshape())
        results = [measure(path, options) for path in paths]

    print(race.table_row(["µs, and what that adds to C++", *(path.stem for path in paths)]))
    print(race.table_row(["---", *["---:"] * len(paths)]))
    for name in results[0]:
        cells = [f"{1e6 * times[name]:.2f} ({1e6 * (times[name] - times[BASELINE]):+.2f})" for times in results]
        print(race.table_row([name, *cells]))


if __name__ == "__main__":
    main()
