"""Runs .tflite and .onnx models, and the .tenon files that it compiles from them.

model = tenon.load("mobilenet.tflite")
scores = model.run(image)
"""

from tenon._compile import CompileReport, compile
from tenon._litert import litert_delegate_path
from tenon._model import BackendStatus, InnerTensor, Model, Quantization, TensorSpec, backends, load
from tenon._native import Arena, Error, ProfileStep, RunStats, Session, __version__

__all__ = [
    "Arena",
    "BackendStatus",
    "CompileReport",
    "Error",
    "InnerTensor",
    "Model",
    "ProfileStep",
    "Quantization",
    "RunStats",
    "Session",
    "TensorSpec",
    "__version__",
    "backends",
    "compile",
    "litert_delegate_path",
    "load",
]
