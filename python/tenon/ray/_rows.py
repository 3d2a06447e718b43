"""Rows are the entries along the first axis of a model's tensors. Not every model keeps them apart."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenon._model import TensorSpec
from tenon._native import Session

Arrays = dict[str, NDArray[Any]]


def run_afresh(session: Session, feeds: Mapping[str, NDArray[Any]], timeout: float | None = None) -> Arrays:
    """Leaves nothing of an earlier run in the model's variables."""
    session.reset()
    return session.run(feeds, timeout=timeout)


def first_size(spec: TensorSpec) -> int | None:
    """None if it is free, or if the rank is unknown. A scalar has no rows, and counts as one."""
    return None if spec.shape is None else spec.shape[0] if spec.shape else 1


def has_free_rows(specs: Sequence[TensorSpec]) -> bool:
    """Whether each is declared with a first dimension that is free."""
    return all(spec.shape and spec.shape[0] is None for spec in specs)


def _noise(spec: TensorSpec, shape: Sequence[int], scale: float, random: np.random.Generator) -> NDArray[Any]:
    if spec.dtype.kind == "f":
        return (random.standard_normal(shape) * scale).astype(spec.dtype)
    if spec.dtype.kind != "b" and (spec.quantization or spec.dtype.itemsize == 1):
        limits = np.iinfo(spec.dtype)
        return random.integers(limits.min, limits.max, shape, spec.dtype, endpoint=True)
    return random.integers(0, 2, shape).astype(spec.dtype)  # valid as indices and as masks


def _is_close(one: NDArray[Any], other: NDArray[Any]) -> bool:
    if one.shape != other.shape or one.dtype.kind != "f":
        return np.array_equal(one, other)
    # Another number of rows may take other kernels, which add in another order.
    share = 1e-2 if one.dtype == np.float16 else 1e-4
    largest = float(np.abs(one[np.isfinite(one)]).max(initial=0))
    return np.allclose(one, other, rtol=0, atol=share * largest, equal_nan=True)


def find_mixing(session: Session, inputs: Sequence[TensorSpec], row_shapes: Sequence[Sequence[int]]) -> str | None:
    """Says how one row's result was seen to depend on the rest of its run. None is evidence, and no proof.

    A row of noise is run among two sets of others, in the first place and in the last, and then without any.
    """
    random = np.random.default_rng(0)
    count = 4

    def noise(rows: int, scale: float) -> Arrays:
        pairs = zip(inputs, row_shapes, strict=True)
        return {spec.name: _noise(spec, (rows, *shape), scale, random) for spec, shape in pairs}

    row = noise(1, 1)
    alone = run_afresh(session, row)
    for place in (0, count - 1):
        batches = [noise(count, scale) for scale in (0.5, 8)]
        for batch in batches:
            for name, array in row.items():
                batch[name][place] = array[0]
        quiet, loud = (run_afresh(session, batch) for batch in batches)
        for name, result in alone.items():
            if result.shape[:1] != (1,) or {quiet[name].shape[:1], loud[name].shape[:1]} != {(count,)}:
                return f'the output "{name}" does not have a row for each row of the inputs'
            if not np.array_equal(quiet[name][place], loud[name][place], equal_nan=True):
                return f'a row of the output "{name}" changes with the other rows of the inputs'
            if not _is_close(result[0], quiet[name][place]):
                return f'a row of the output "{name}" changes with its place or with the number of rows'
    return None
