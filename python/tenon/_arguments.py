"""Each function returns an argument as the native module takes it, or raises an error with the rule that it breaks."""

import os
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from tenon._native import Error

Path = str | os.PathLike[str]


def refuse(value: object, rule: str) -> NoReturn:
    raise Error(f"{rule}, not {value!r}")


def items(value: object, rule: str) -> Sequence[object]:
    return value if isinstance(value, Sequence) and not isinstance(value, str | bytes) else refuse(value, rule)


def text(value: object, rule: str) -> str:
    return value if isinstance(value, str) else refuse(value, rule)


def count(value: object, limit: int, rule: str) -> int:
    return int(value) if isinstance(value, (int, np.integer)) and 0 <= int(value) < limit else refuse(value, rule)


def positive(value: object, rule: str) -> int:
    return count(value, 2**63, rule) or refuse(value, rule)


def choice(value: object, rule: str) -> bool | None:
    return value if value is None or isinstance(value, bool) else refuse(value, rule)


def counts(value: object, rule: str) -> list[int]:
    return [count(item, 2**63, rule) for item in items(value, rule)]


def path(value: object, rule: str) -> str:
    is_path = isinstance(value, (str, os.PathLike)) and "\0" not in (name := os.fsdecode(value))
    return name if is_path else refuse(value, rule)


def backends(value: object) -> list[str]:
    rule = 'backends must be a list of names, such as ["opencl", "cpu"]'
    return [text(item, rule) for item in items(value, rule)]


def backend_paths(value: object) -> list[str]:
    rule = "backend_paths must be a list of folders"
    return [path(item, rule) for item in items(value, rule)]


def input_strides(value: object) -> dict[str, list[int]]:
    rule = "input_strides must be a dict from names to tuples of byte counts"
    if not isinstance(value, Mapping | None):
        refuse(value, rule)
    return {text(name, rule): counts(strides, rule) for name, strides in (value or {}).items()}


def options(value: object) -> dict[str, str]:
    rule = 'options must be a dict of texts, such as {"opencl.precision": "fp16"}'
    if not isinstance(value, Mapping | None):
        refuse(value, rule)
    return {text(key, rule): text(setting, rule) for key, setting in (value or {}).items()}


def input_shapes(value: object) -> list[list[int]]:
    rule = "input_shapes must be a list with a tuple of sizes for each input"
    return [] if value is None else [counts(shape, rule) for shape in items(value, rule)]


def load_settings(
    backend_names: object,
    threads: object,
    signature: object,
    folders: object,
    memory_limit: object,
    timeout: object,
    backend_options: object,
) -> dict[str, Any]:
    """Options of loading as plain values, which pickle and share nothing with the caller's.

    Defaults are left out unchecked, since a small model loads in little more time than the checks take.
    """
    settings: dict[str, Any] = {"threads": count(threads, 2**31, "threads must be a count, or 0 for every core")}
    if signature is not None:
        if not isinstance(signature, str) or not signature.isprintable():
            refuse(signature, "signature must be a name")
        settings["signature"] = signature
    if type(backend_names) not in (list, tuple) or backend_names not in (["cpu"], ("cpu",)):
        settings["backends"] = backends(backend_names)
    if type(folders) is not tuple or folders:
        settings["backend_paths"] = backend_paths(folders)
    if backend_options is not None:
        settings["options"] = options(backend_options)
    if memory_limit is not None:
        settings["memory_limit"] = count(memory_limit, 2**64, "memory_limit must be a count of bytes")
    if timeout is not None:
        rule = "timeout must be a number of seconds"
        settings["timeout"] = float(timeout) if isinstance(timeout, Real) else refuse(timeout, rule)
    return settings
