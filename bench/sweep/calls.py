"""Each runtime as a call that copies nothing: its inputs and its output stay in place, on 64-byte boundaries."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import runtimes
from numpy.typing import NDArray
from runtimes import Arrays, Job

import tenon


@dataclass
class Call:
    run: Callable[[], object]
    result: Callable[[], NDArray[Any]]


def aligned(array: NDArray[Any]) -> NDArray[Any]:
    room = np.empty(array.nbytes + 64, np.uint8)
    placed = room[-room.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    placed[...] = array
    return placed


def bind_tenon(model: tenon.Model, inputs: Arrays) -> Call:
    session = model.session()
    feeds = {spec.name: array for spec, array in zip(model.inputs, inputs, strict=True)}
    [(name, first)] = session.run(feeds).items()
    output = aligned(np.zeros_like(first))
    return Call(partial(session.run, feeds, outputs={name: output}), output.copy)


def bind_litert(job: Job, inputs: Arrays) -> Call:
    interpreter = runtimes.litert_interpreter(job)
    for port, array in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(port["index"], array)
    return Call(interpreter.invoke, partial(interpreter.get_tensor, interpreter.get_output_details()[0]["index"]))


def bind_onnxruntime(job: Job, inputs: Arrays) -> Call:
    session = runtimes.onnxruntime_session(job)
    feeds = {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)}
    output = aligned(np.zeros_like(session.run(None, feeds)[0]))
    binding = session.io_binding()
    for name, array in feeds.items():
        binding.bind_cpu_input(name, array)
    binding.bind_output(session.get_outputs()[0].name, "cpu", 0, output.dtype.type, output.shape, output.ctypes.data)
    return Call(partial(session.run_with_iobinding, binding), output.copy)


def bind_peer(path: Path, inputs: Arrays, threads: int) -> Call:
    job = Job(path, [array.shape for array in inputs], threads)
    return (bind_litert if path.suffix == ".tflite" else bind_onnxruntime)(job, inputs)
