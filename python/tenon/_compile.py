"""Writing .tenon files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tenon import _arguments, _native
from tenon._arguments import Path
from tenon._model import load_options


@dataclass(frozen=True)
class CompileReport:
    """What `compile` wrote."""

    file_bytes: int
    source_bytes: int  # of the model and its external data, which the file holds as they were
    packed_bytes: int  # of the weights as the backends read them
    has_graph: bool  # if not, each load translates the model again
    instruction_set: str  # for which cpu packed
    input_shapes: list[tuple[int, ...]] | None  # None if none were given and the guess did not suit the model


def compile(
    source: Path,
    output: Path,
    backends: Sequence[str] = ("cpu",),
    threads: int = 0,
    *,
    input_shapes: Sequence[Sequence[int]] | None = None,
    signature: str | None = None,
    backend_paths: Sequence[Path] = (),
    memory_limit: int | None = None,
    timeout: float | None = None,
    options: Mapping[str, str] | None = None,
) -> CompileReport:
    """Writes a .tenon file, which `load` maps and runs without optimizing or packing anything.

    The file holds its source too, for another processor or another build of Tenon. It appears whole or not at all.
    A model with free dimensions keeps them, and is quickest to start with `input_shapes`, one for each input. By
    default, a free first dimension is taken to be 1 and any other 224. The other arguments are as in `load`.
    """
    settings = _arguments.load_settings(backends, threads, signature, backend_paths, memory_limit, timeout, options)
    facts, shapes = _native.compile_file(
        _arguments.path(source, "a model is compiled from a path"),
        _arguments.path(output, "a model is compiled to a path"),
        load_options(settings),
        _arguments.input_shapes(input_shapes),
    )
    return CompileReport(*facts, None if shapes is None else [tuple(shape) for shape in shapes])
