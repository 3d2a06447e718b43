"""Whether a model's graph proves that rows may share a run. The proof is for one set of shapes."""

import logging
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial

from tenon._model import Model
from tenon._native import Error
from tenon.ray._rows import Arrays


class Proofs:
    """Remembers the latest verdicts, since a proof costs about as much as a plan."""

    def __init__(self, model: Model) -> None:
        self._names = [spec.name for spec in model.inputs]
        self._holds = lru_cache(1024)(partial(_prove, model))

    def cover(self, feeds: Arrays, counts: Iterable[int]) -> bool:
        """Whether a run of any of these numbers of rows, shaped like those of `feeds`, gives each its own result."""
        shapes = [feeds[name].shape[1:] for name in self._names]
        return all(self._holds(tuple((count, *shape) for shape in shapes)) for count in counts if count > 1)


def _prove(model: Model, input_shapes: Sequence[Sequence[int]]) -> bool:
    try:
        model._loaded.prove_independent_rows(input_shapes)
    except Error as error:
        logging.getLogger("tenon.ray").info("rows of %s do not share a run: %s", input_shapes, error)
        return False
    return True
