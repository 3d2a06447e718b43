"""ONNX's backend interface. Like the class `Backend`, this module serves wherever a backend is asked for.

outputs = tenon.onnx_backend.prepare(onnx.load("model.onnx")).run([image])
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from tenon._model import Model, load
from tenon._native import Error


class BackendRep(base.BackendRep):
    """A prepared model. Any thread may run it."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._outputs = base.namedtupledict("Outputs", [spec.name for spec in model.outputs])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list of arrays, a dict of them, or one. The result is indexed by position or by name."""
        results = self.model.run(*(inputs if isinstance(inputs, list | tuple) else [inputs]), **kwargs)
        return self._outputs(*(results.values() if isinstance(results, dict) else [results]))


class Backend(base.Backend):
    """Further keywords are options of `tenon.load`, whose `backends` choose the hardware."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device in ("CPU", "CPU:0")

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether the model loads. What depends on a free dimension or an input's value shows only in a run."""
        if not cls.supports_device(device):
            return False
        try:
            cls.prepare(model, device, **kwargs)
        except Error as error:
            if error.code in ("unsupported", "invalid_model"):
                return False
            raise
        return True

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise Error(f'the device must be "CPU", not {device!r}; for a GPU, add backends=["opencl", "cpu"]')
        # ONNX's test runner passes its own tolerances along.
        options = {key: value for key, value in kwargs.items() if key not in ("rtol", "atol")}
        return BackendRep(load(model.SerializeToString(), **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Takes an array for each input that the node names, or a dict. `opset_version` is by default the newest."""
        feeds = _feeds_of(node, inputs)
        names = [name for name in node.output if name]
        if outputs_info is None:
            outputs = [helper.make_empty_tensor_value_info(name) for name in names]
        elif len(outputs_info) == len(names):
            outputs = [_port(name, *info) for name, info in zip(names, outputs_info, strict=True)]
        else:
            raise Error(f"the node has {len(names)} output(s), but outputs_info has {len(outputs_info)}")
        ports = [_port(name, array.dtype, array.shape) for name, array in feeds.items()]
        versions = {node.domain: 1, "": kwargs.pop("opset_version", onnx.defs.onnx_opset_version())}
        opsets = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
        model = helper.make_model(helper.make_graph([node], node.op_type, ports, outputs), opset_imports=opsets)
        return cls.run_model(model, feeds, device, **kwargs)


def _port(name: str, dtype: np.dtype[Any], shape: Sequence[int]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def _feeds_of(node: onnx.NodeProto, inputs: Any) -> dict[str, np.ndarray[Any, Any]]:
    if isinstance(inputs, Mapping):
        return {name: np.asarray(array) for name, array in inputs.items()}
    names = [name for name in node.input if name]
    arrays = [np.asarray(array) for array in (inputs if isinstance(inputs, list | tuple) else [inputs])]
    if len(arrays) != len(names):
        raise Error(f"the node has {len(names)} input(s), but got {len(arrays)}")
    feeds = dict(zip(names, arrays, strict=True))
    for name, array in zip(names, arrays, strict=True):
        if array is not feeds[name] and not np.array_equal(array, feeds[name], equal_nan=True):
            raise Error(f'the node reads "{name}" twice, but got two different arrays for it')
    return feeds


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
