"""Loading and describing models. What happens on every run is in the native module."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from tenon import _arguments, _native
from tenon._arguments import Path
from tenon._source import ALWAYS_KEPT_BYTES, Content, Files, Forgotten, Source


class Tensor(Protocol):
    """A NumPy array, or another library's tensor in host memory."""

    def __dlpack__(self) -> object: ...


@dataclass(frozen=True)
class Quantization:
    """real = scale * (stored - zero_point). With an `axis`, both are tuples with an entry for each index along it."""

    scale: float | tuple[float, ...]
    zero_point: int | tuple[int, ...]
    axis: int | None = None


@dataclass(frozen=True)
class TensorSpec:
    """An input or output as the model declares it. A free dimension is None, and so is a shape of unknown rank."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None
    quantization: Quantization | None
    alias: str | None = None  # another name that `run` takes

    @classmethod
    def _from_native(cls, spec: _native.TensorSpec) -> Self:
        shape = None if spec.shape is None else tuple(None if size < 0 else size for size in spec.shape)
        quantization = None
        if len(spec.scales) == 1:
            quantization = Quantization(spec.scales[0], spec.zero_points[0])
        elif spec.scales:
            quantization = Quantization(tuple(spec.scales), tuple(spec.zero_points), spec.axis)
        return cls(spec.name, spec.dtype, shape, quantization, spec.alias or None)


@dataclass(frozen=True, eq=False)
class InnerTensor:
    """A tensor inside a model, for `load`'s `on_tensor`. `name` is the same on every backend."""

    name: str
    value: NDArray[Any]  # a copy, as it is stored
    quantization: Quantization | None
    node: str
    backend: str
    kernel: str
    step_nodes: list[str]  # all that the kernel computes


def _observe(options: _native.LoadOptions, on_tensor: Callable[[InnerTensor], object], every_node: bool) -> None:
    def show(spec: _native.TensorSpec, value: NDArray[Any], *origin: Any) -> None:
        on_tensor(InnerTensor(spec.name, value, TensorSpec._from_native(spec).quantization, *origin))

    options.set_observer(show, every_node)


@dataclass(frozen=True)
class BackendStatus:
    """`detail` names the device, or says why the backend cannot be used."""

    id: str
    available: bool
    detail: str


class Model:
    """A loaded network, from `load`. Any thread may use it.

    It pickles as the content of its files and its options. Copies, deep ones too, share the loaded network.
    """

    def __init__(self, source: Source, settings: Mapping[str, Any], native: _native.Model | None = None) -> None:
        self._source = source
        self._settings = settings
        self._idle_sessions: deque[_native.Session] = deque(maxlen=4)  # whose pop and append are atomic
        if native is not None:
            self._loaded = native

    @cached_property
    def _loaded(self) -> _native.Model:
        """An unpickled model loads at its first use, so that a process that only passes it on need not."""
        return self._source.read().load(load_options(self._settings))

    @cached_property
    def _inputs(self) -> list[TensorSpec]:
        return [TensorSpec._from_native(spec) for spec in self._loaded.inputs]

    @cached_property
    def _outputs(self) -> list[TensorSpec]:
        return [TensorSpec._from_native(spec) for spec in self._loaded.outputs]

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._source.read(), self._settings)

    def __copy__(self) -> "Model":
        return Model(self._source, self._settings, self._loaded)

    def __deepcopy__(self, memo: object) -> "Model":
        return self.__copy__()

    def _with_default_threads(self, threads: int) -> "Model":
        """Loads it again, unless it has a count of its own or what it came from is gone."""
        if self.threads or not threads:
            return self
        try:
            content = self._source.read()
        except _native.Error:
            return self
        settings = {**self._settings, "threads": threads}
        return Model(self._source, settings, content.load(load_options(settings)))

    @property
    def threads(self) -> int:
        """As given to `load`: 0 takes the cores that the process is allowed."""
        return int(self._settings["threads"])

    @property
    def inputs(self) -> list[TensorSpec]:
        """In the file's order."""
        return list(self._inputs)

    @property
    def outputs(self) -> list[TensorSpec]:
        """In the file's order."""
        return list(self._outputs)

    def arena_bytes(self, input_shapes: Sequence[Sequence[int]] | None = None) -> int:
        """The working memory that a session needs. If an input has free dimensions, give a shape for each input.

        It is an error for a model that runs in stages, which are planned only as it runs.
        """
        return self._loaded.arena_bytes(_arguments.input_shapes(input_shapes))

    def session(self, *, forbid_copies: bool = False, arena: _native.Arena | None = None) -> _native.Session:
        """Working memory, for one thread to run the model in again and again.

        With `forbid_copies`, a run that would copy a tensor fails instead. Sessions that take turns may share an arena.
        """
        if arena is not None and not isinstance(arena, _native.Arena):
            raise _native.Error(f"arena must be a tenon.Arena, not {arena!r}")
        return self._loaded.session(bool(forbid_copies), arena or _native.Arena())

    def run(
        self, *inputs: Tensor | np.generic | Mapping[str, Tensor | np.generic], timeout: float | None = None
    ) -> Any:
        """Runs once, on arrays in the order of `inputs` or on one dict of them.

        Returns the array if the model has one output, and else a dict of arrays as `Session.run` does.
        """
        try:
            session = self._idle_sessions.pop()
        except IndexError:
            session = self.session()
        results = session._run_once(inputs, timeout)
        self._idle_sessions.append(session)
        return results

    def __repr__(self) -> str:
        return f"<tenon.Model inputs={self._inputs} outputs={self._outputs}>"


def load_options(settings: Mapping[str, Any]) -> _native.LoadOptions:
    native = _native.LoadOptions()
    for name, value in settings.items():
        match name:
            case "options":
                for key, text in value.items():
                    native.set_option(key, text)
            case "timeout":
                native.set_timeout(value)
            case "observer":
                _observe(native, *value)
            case _:
                setattr(native, name, value)
    return native


def load(
    path: Path | bytes | bytearray | memoryview,
    backends: Sequence[str] = ("cpu",),
    threads: int = 0,
    *,
    signature: str | None = None,
    on_tensor: Callable[[InnerTensor], object] | None = None,
    observe: Literal["steps", "nodes"] = "steps",
    backend_paths: Sequence[Path] = (),
    input_strides: Mapping[str, Sequence[int]] | None = None,
    arena_limit: int | None = None,
    memory_limit: int | None = None,
    timeout: float | None = None,
    options: Mapping[str, str] | None = None,
    keep_source: bool = False,
) -> Model:
    """Loads a .tflite, .onnx or .tenon model from a file, or from the bytes of one.

    Each node goes to the first of `backends` that accepts it, and no other backend is used. With `threads=0`, the
    model uses the cores that the process is allowed. `backend_paths` are absolute paths of folders with plug-ins.
    `input_strides` gives, by input name, the `strides` of the padded arrays to come, which a model of fixed shapes
    would otherwise copy. A plan that needs more bytes of working memory than `arena_limit` is an error.
    So is whatever would take the model and its sessions past `memory_limit` bytes, by default all that there is,
    and a load that takes more than `timeout` seconds.
    Every run calls `on_tensor` with the result of each step. With `observe="nodes"` it gets each node's instead, which
    undoes fusion, so that other kernels run.
    `signature` picks one of a .tflite file's signatures. `options` are the backends' own, such as
    {"opencl.precision": "fp16"}. With `keep_source`, the model holds the bytes that it came from, and so pickles
    whatever becomes of its files.
    """
    settings = _arguments.load_settings(backends, threads, signature, backend_paths, memory_limit, timeout, options)
    if input_strides is not None:
        settings["input_strides"] = _arguments.input_strides(input_strides)
    if arena_limit is not None:
        settings["arena_limit"] = _arguments.count(arena_limit, 2**64, "arena_limit must be a count of bytes")
    if on_tensor is not None and not callable(on_tensor):
        _arguments.refuse(on_tensor, "on_tensor must be a function")
    if observe not in ("steps", "nodes"):
        _arguments.refuse(observe, 'observe must be "steps" or "nodes"')
    if on_tensor is not None:
        settings["observer"] = (on_tensor, observe == "nodes")
    if isinstance(path, (bytes, bytearray, memoryview)):
        content = Content(bytes(path))
        is_kept = keep_source or len(content.model) <= ALWAYS_KEPT_BYTES
        return Model(content if is_kept else Forgotten(), settings, content.load(load_options(settings)))
    name = _arguments.path(path, "a model is loaded from a path or from bytes")
    native, files = Files.load(name, load_options(settings))
    return Model(files.read() if keep_source else files, settings, native)


def backends(backend_paths: Sequence[Path] = ()) -> list[BackendStatus]:
    """Every backend that Tenon finds, after trying to start each. `backend_paths` is as in `load`."""
    return [BackendStatus(*status) for status in _native.list_backends(_arguments.backend_paths(backend_paths))]
