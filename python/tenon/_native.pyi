from collections.abc import Mapping, Sequence
from typing import Any, final, overload

import numpy as np
from numpy.typing import NDArray

from tenon._model import Tensor

__version__: str

class Error(Exception):
    code: str

@final
class RunStats:
    @property
    def bytes_copied(self) -> int: ...

@final
class Arena:
    @property
    def bytes(self) -> int: ...
    def release(self) -> None: ...

@final
class Session:
    @overload
    def run(
        self, feeds: Mapping[str, Tensor | np.generic], outputs: Mapping[str, NDArray[Any]] | None = None
    ) -> dict[str, NDArray[Any]]: ...
    @overload
    def run(self, feeds: Mapping[str, Tensor | np.generic], outputs: Mapping[str, Tensor]) -> dict[str, Any]: ...
    @property
    def arena(self) -> Arena: ...
    def reset(self) -> None: ...
    @property
    def stats(self) -> RunStats: ...

@final
class TensorSpec:
    @property
    def name(self) -> str: ...
    @property
    def alias(self) -> str: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def shape(self) -> list[int] | None: ...
    @property
    def scales(self) -> list[float]: ...
    @property
    def zero_points(self) -> list[int]: ...
    @property
    def axis(self) -> int: ...

@final
class Model:
    @property
    def inputs(self) -> list[TensorSpec]: ...
    @property
    def outputs(self) -> list[TensorSpec]: ...
    def arena_bytes(self, input_shapes: Sequence[Sequence[int]], /) -> int: ...
    def session(self, forbid_copies: bool, arena: Arena, /) -> Session: ...

@final
class LoadOptions:
    backends: Sequence[str]
    threads: int
    backend_paths: Sequence[str]
    signature: str
    input_strides: Mapping[str, Sequence[int]]
    arena_limit: int
    def set_option(self, key: str, text: str, /) -> None: ...

def load_file(path: str, options: LoadOptions, /) -> Model: ...
def load_bytes(content: bytes, options: LoadOptions, /) -> Model: ...
def list_backends(backend_paths: Sequence[str], /) -> list[tuple[str, bool, str]]: ...
