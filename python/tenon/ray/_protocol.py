"""The Open Inference Protocol's REST bodies, with the binary tensor extension."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pydantic
import pydantic_core
from numpy.typing import NDArray

from tenon._model import TensorSpec
from tenon._native import Error
from tenon.ray._rows import Arrays

HEADER_LENGTH = "Inference-Header-Content-Length"
# By a dtype's kind, what its values may be in JSON.
JSON_TYPES: dict[str, tuple[set[type], str]] = {
    "b": ({bool}, "true or false"),
    "i": ({int}, "whole numbers"),
    "u": ({int}, "whole numbers"),
    "f": ({int, float}, "numbers"),
}


class _Strict(pydantic.BaseModel):
    """A field that is not known might change the answer, as a sequence's id does, so it is refused."""

    model_config = pydantic.ConfigDict(strict=True, extra="forbid")


class _InputParameters(_Strict):
    binary_data_size: pydantic.NonNegativeInt | None = None


class _Input(_Strict):
    name: str
    shape: list[pydantic.NonNegativeInt] = pydantic.Field(max_length=32, fail_fast=True)
    datatype: str
    parameters: _InputParameters | None = None
    data: Any = None


class _OutputParameters(_Strict):
    binary_data: bool | None = None


class _Output(_Strict):
    name: str
    parameters: _OutputParameters | None = None


class _RequestParameters(_Strict):
    binary_data_output: bool = False


class _Request(_Strict):
    id: str | None = None
    model_name: str | None = None  # Some clients repeat what the path says.
    parameters: _RequestParameters | None = None
    inputs: list[_Input] = pydantic.Field(fail_fast=True)
    outputs: list[_Output] | None = pydantic.Field(None, fail_fast=True)


@dataclass(frozen=True)
class Request:
    id: str | None
    feeds: Arrays
    outputs: dict[str, bool]  # those wanted, in order, and whether each is to be binary


def datatype_of(dtype: np.dtype[Any]) -> str:
    return dtype.name.upper().replace("FLOAT", "FP")


def describe(spec: TensorSpec) -> dict[str, Any]:
    """The protocol cannot say that a rank is unknown, so that appears as one free dimension."""
    shape = [-1 if size is None else size for size in ((None,) if spec.shape is None else spec.shape)]
    return {"name": spec.name, "datatype": datatype_of(spec.dtype), "shape": shape}


def read_request(
    body: bytes, header_length: int | None, inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec]
) -> Request:
    """Raises an `Error` unless the body gives each input once, with values that its type holds."""
    if header_length is None:
        header_length = len(body)
    elif header_length > len(body):
        raise Error(f"{HEADER_LENGTH} is {header_length}, but the body has {len(body)} bytes")
    request = _parse(body[:header_length])
    binary = memoryview(body)[header_length:]
    feeds: Arrays = {}
    for given, spec in zip(request.inputs, _specs_of(request.inputs, inputs, "input"), strict=True):
        size = given.parameters.binary_data_size if given.parameters else None
        try:
            feeds[spec.name] = _tensor_of(given, spec, size, binary)
        except (ValueError, OverflowError) as problem:
            raise Error(f'input "{spec.name}": {problem}') from None
        binary = binary[size or 0 :]
    if binary:
        raise Error(f"the body has {len(binary)} bytes that no input's binary_data_size accounts for")
    for spec in inputs:
        if spec.name not in feeds:
            raise Error(f'input "{spec.name}" is missing')
    return Request(request.id, feeds, _wanted(request, outputs))


def write_response(model_name: str, request: Request, results: Arrays) -> tuple[bytes, int | None]:
    """The body, and the length of its JSON if binary data follow."""
    outputs, binary = [], []
    for name, is_binary in request.outputs.items():
        array = results[name]
        output: dict[str, Any] = {"name": name, "shape": array.shape, "datatype": datatype_of(array.dtype)}
        if is_binary:
            output["parameters"] = {"binary_data_size": array.nbytes}
            binary.append(array.reshape(-1).view(np.uint8).data)
        else:
            output["data"] = array.reshape(-1).tolist()
        outputs.append(output)
    identified = {} if request.id is None else {"id": request.id}
    text = pydantic_core.to_json({"model_name": model_name, **identified, "outputs": outputs}, inf_nan_mode="constants")
    return b"".join([text, *binary]), len(text) if binary else None


def _parse(text: bytes) -> _Request:
    try:
        return _Request.model_validate(pydantic_core.from_json(text, allow_inf_nan=False))
    except pydantic.ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        place = ".".join(map(str, ("request", *first["loc"])))
        problems = {"extra_forbidden": "this server does not support it", "model_type": "Input should be an object"}
        raise Error(f"{place}: {problems.get(first['type'], first['msg'])}") from None
    except ValueError as error:
        raise Error(f"the request is not JSON: {error}") from None


def _specs_of(given: Sequence[_Input | _Output], specs: Sequence[TensorSpec], role: str) -> list[TensorSpec]:
    by_name = {spec.name: spec for spec in specs}
    found: dict[str, TensorSpec] = {}
    for tensor in given:
        if tensor.name not in by_name:
            raise Error(f"the model has no {role} {tensor.name!r}; it has {', '.join(map(repr, by_name)) or 'none'}")
        if tensor.name in found:
            raise Error(f'{role} "{tensor.name}" is given twice')
        found[tensor.name] = by_name[tensor.name]
    return list(found.values())


def _wanted(request: _Request, specs: Sequence[TensorSpec]) -> dict[str, bool]:
    all_binary = request.parameters is not None and request.parameters.binary_data_output
    chosen = _specs_of(request.outputs or [], specs, "output") or specs
    wanted = {spec.name: all_binary for spec in chosen}
    for output in request.outputs or []:
        if output.parameters and output.parameters.binary_data is not None:
            wanted[output.name] = output.parameters.binary_data
    return wanted


def _tensor_of(given: _Input, spec: TensorSpec, binary_size: int | None, binary: memoryview) -> NDArray[Any]:
    if given.datatype != datatype_of(spec.dtype):
        raise ValueError(f"its datatype must be {datatype_of(spec.dtype)}, not {given.datatype!r}")
    if not _fits(given.shape, spec.shape):
        raise ValueError(f"its shape must be {describe(spec)['shape']}, not {given.shape}")
    if (given.data is None) == (binary_size is None):
        raise ValueError("it must have either data or a binary_data_size")
    if binary_size is None:
        return _from_numbers(_flattened(given.data, given.shape), spec.dtype).reshape(given.shape)
    needed = math.prod(given.shape) * spec.dtype.itemsize
    if binary_size != needed:
        raise ValueError(f"its binary_data_size is {binary_size}, but its shape takes {needed} bytes")
    if len(binary) < needed:
        raise ValueError(f"the body has only {len(binary)} of its {needed} bytes")
    stored = np.frombuffer(binary[:needed], np.uint8)
    if spec.dtype.kind == "b" and stored.max(initial=0) > 1:
        raise ValueError("each byte of BOOL must be 0 or 1")
    return stored.view(spec.dtype).reshape(given.shape)


def _fits(shape: Sequence[int], declared: Sequence[int | None] | None) -> bool:
    if declared is None:
        return True
    return len(shape) == len(declared) and all(want in (None, size) for size, want in zip(shape, declared, strict=True))


def _flattened(data: object, shape: Sequence[int]) -> list[Any]:
    """The protocol allows one flat list, or lists that are nested as the shape says."""
    if not isinstance(data, list):
        raise ValueError("its data must be a list")
    if not data or not isinstance(data[0], list):
        if len(data) != math.prod(shape):
            raise ValueError(f"it has {len(data)} values, but its shape takes {math.prod(shape)}")
        return data
    level: list[Any] = [data]
    for size in shape:
        if not all(isinstance(entry, list) and len(entry) == size for entry in level):
            raise ValueError(f"its data are not nested as its shape {shape} says")
        level = list(chain.from_iterable(level))
    return level


def _from_numbers(values: list[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    allowed, described = JSON_TYPES[dtype.kind]
    if not set(map(type, values)) <= allowed:
        raise ValueError(f"the values of {datatype_of(dtype)} must be {described}")
    beyond = ValueError(f"it has a value beyond the range of {datatype_of(dtype)}")
    if dtype.kind in "iu" and values and not np.iinfo(dtype).min <= min(values) <= max(values) <= np.iinfo(dtype).max:
        raise beyond
    with np.errstate(over="ignore"):
        array = np.fromiter(values, np.float64 if dtype.kind == "f" else dtype, len(values)).astype(dtype, copy=False)
    if not np.isfinite(array).all():
        raise beyond
    return array
