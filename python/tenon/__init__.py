"""Runs .tflite and .onnx models.

model = tenon.load("mobilenet.tflite")
scores = model.run(image)
"""

from tenon._litert import litert_delegate_path
from tenon._model import BackendStatus, InnerTensor, Model, Quantization, TensorSpec, backends, load
from tenon._native import Arena, Error, ProfileStep, RunStats, Session, __version__

__all__ = [
    "Arena",
    "BackendStatus",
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
    "litert_delegate_path",
    "load",
]
