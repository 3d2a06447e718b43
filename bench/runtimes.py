"""Tenon and the runtimes that it is compared with, each as a function from input arrays to output arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

import tenon

Arrays = list[NDArray[Any]]
Run = Callable[[Arrays], Arrays]


@dataclass(frozen=True)
class Job:
    """Inputs and outputs are in the file's order for every runtime."""

    path: Path
    shapes: Sequence[tuple[int, ...]]
    threads: int = 1


def start_tenon(job: Job, backends: Sequence[str] = ("cpu",)) -> Run:
    model = tenon.load(job.path, backends=backends, threads=job.threads)
    session = model.session()
    names = [spec.name for spec in model.inputs]
    return lambda arrays: list(session.run(dict(zip(names, arrays, strict=True))).values())


def litert_interpreter(job: Job) -> Any:
    """With its default delegate, XNNPACK."""
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=str(job.path), num_threads=job.threads)
    for port, shape in zip(interpreter.get_input_details(), job.shapes, strict=True):
        interpreter.resize_tensor_input(port["index"], shape)
    interpreter.allocate_tensors()
    return interpreter


def start_litert(job: Job) -> Run:
    interpreter = litert_interpreter(job)
    sources = [port["index"] for port in interpreter.get_input_details()]
    results = [port["index"] for port in interpreter.get_output_details()]

    def run(arrays: Arrays) -> Arrays:
        for source, array in zip(sources, arrays, strict=True):
            interpreter.set_tensor(source, array)
        interpreter.invoke()
        return list(map(interpreter.get_tensor, results))

    return run


def onnxruntime_session(job: Job) -> Any:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 4
    settings.intra_op_num_threads = job.threads
    # Asks for exact int8 sums, which Tenon always gives. The default overflows on x86 without VNNI.
    settings.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(job.path, settings, ["CPUExecutionProvider"])


def start_onnxruntime(job: Job) -> Run:
    session = onnxruntime_session(job)
    names = [port.name for port in session.get_inputs()]
    return lambda arrays: list(session.run(None, dict(zip(names, arrays, strict=True))))


def start_openvino(job: Job) -> Run:
    import openvino

    core = openvino.Core()
    # Left alone, it computes float32 models in bfloat16 on processors that have it.
    core.set_property("CPU", {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": job.threads})
    network = core.read_model(job.path)
    network.reshape({index: list(shape) for index, shape in enumerate(job.shapes)})
    request = core.compile_model(network, "CPU", {"PERFORMANCE_HINT": "LATENCY"}).create_infer_request()
    return lambda arrays: list(request.infer(arrays, share_inputs=True).to_tuple())


PEERS: dict[str, Callable[[Job], Run]] = {
    "LiteRT": start_litert,
    "ONNX Runtime": start_onnxruntime,
    "OpenVINO": start_openvino,
}

# For each kind of file, the peers that read it. The first is the format's own, whose outputs count as right.
READERS = {".tflite": ["LiteRT", "OpenVINO"], ".onnx": ["ONNX Runtime", "OpenVINO"]}
