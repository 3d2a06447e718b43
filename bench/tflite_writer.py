"""Writes .tflite files from plain descriptions, through LiteRT's schema classes."""

from dataclasses import dataclass, field, replace
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray


@dataclass(eq=False)
class Tensor:
    dtype: str
    shape: tuple[int, ...] = ()
    data: NDArray[Any] | None = None  # an input's feed, or a constant's contents
    scale: list[float] = field(default_factory=list)
    zero_point: list[int] = field(default_factory=list)
    axis: int = 0
    is_constant: bool = False
    signature: list[int] | None = None
    name: str | None = None
    source: "Node | None" = None  # a node that joins the model along with this tensor
    is_variable: bool = False
    sparsity: object = None

    def like(self) -> "Tensor":
        """An output with the same elements."""
        return Tensor(self.dtype, scale=self.scale, zero_point=self.zero_point)

    def constant(self) -> "Tensor":
        return replace(self, is_constant=True)


@dataclass
class Node:
    type: str
    inputs: list[Tensor | None]  # None for one that is left out
    outputs: list[Tensor]
    options: object = None
    custom: bytes | None = None  # a custom operator's options
    intermediates: list[Tensor] = field(default_factory=list)


@dataclass
class Function:
    """A subgraph."""

    inputs: list[Tensor]
    nodes: list[Node]
    outputs: list[Tensor]


def options(table: str, **fields: object) -> Any:
    made = getattr(schema, f"{table}OptionsT")()
    for name, value in fields.items():
        assert hasattr(made, name), name
        setattr(made, name, value)
    return made


def add_buffer(buffers: list[Any], content: bytes) -> int:
    buffers.append(schema.BufferT())
    buffers[-1].data = np.frombuffer(content, np.uint8)
    return len(buffers) - 1


def _describe_tensor(tensor: Tensor, index: int, buffers: list[Any]) -> Any:
    made = schema.TensorT()
    made.name = f"t{index}" if tensor.name is None else tensor.name
    made.type = getattr(schema.TensorType, tensor.dtype.upper())
    made.shape, made.shapeSignature = list(tensor.shape), tensor.signature
    made.isVariable, made.sparsity = tensor.is_variable, tensor.sparsity
    if len(tensor.scale):
        made.quantization = schema.QuantizationParametersT()
        made.quantization.scale = [float(scale) for scale in tensor.scale]
        made.quantization.zeroPoint = [int(zero_point) for zero_point in tensor.zero_point]
        made.quantization.quantizedDimension = tensor.axis
    if tensor.is_constant and tensor.data is not None:
        made.buffer = add_buffer(buffers, tensor.data.tobytes())
    return made


def _describe_node(node: Node, indices: dict[Tensor, int], codes: list[Any]) -> Any:
    code = schema.OperatorCodeT()
    made = schema.OperatorT()
    if node.custom is None:
        code.builtinCode = getattr(schema.BuiltinOperator, node.type)
    else:
        code.builtinCode, code.customCode = schema.BuiltinOperator.CUSTOM, node.type
        made.customOptions = list(node.custom)
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    # LiteRT has no version 1 of it.
    code.version = 2 if node.type == "BROADCAST_TO" else 1
    made.opcodeIndex = len(codes)
    codes.append(code)
    made.inputs = [indices[tensor] if tensor else -1 for tensor in node.inputs]
    made.outputs = [indices[tensor] for tensor in node.outputs]
    made.intermediates = [indices[tensor] for tensor in node.intermediates]
    if node.options is not None:
        made.builtinOptions = node.options
        made.builtinOptionsType = getattr(schema.BuiltinOptions, type(node.options).__name__.removesuffix("T"))
    return made


def tensors_of(nodes: list[Node]) -> list[Tensor]:
    return list(
        dict.fromkeys(tensor for node in nodes for tensor in node.inputs + node.outputs + node.intermediates if tensor)
    )


def describe_functions(*functions: Function) -> Any:
    model = schema.ModelT()
    model.version, model.subgraphs, model.buffers, model.operatorCodes = 3, [], [schema.BufferT()], []
    for function in functions:
        nodes = [*(tensor.source for tensor in tensors_of(function.nodes) if tensor.source), *function.nodes]
        tensors = dict.fromkeys(tensors_of(nodes) + function.inputs + function.outputs)
        indices = {tensor: index for index, tensor in enumerate(tensors)}
        subgraph = schema.SubGraphT()
        subgraph.tensors = [_describe_tensor(tensor, index, model.buffers) for tensor, index in indices.items()]
        subgraph.operators = [_describe_node(node, indices, model.operatorCodes) for node in nodes]
        subgraph.inputs = [indices[tensor] for tensor in function.inputs]
        subgraph.outputs = [indices[tensor] for tensor in function.outputs]
        model.subgraphs.append(subgraph)
    return model


def serialize(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
