"""Runs the requests of clients who must learn nothing of each other."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from tenon._model import Model
from tenon._native import Error
from tenon.ray._proofs import Proofs
from tenon.ray._rows import Arrays, find_mixing, first_size, run_afresh

# The size of a free dimension past the first in the trial, unless `trial_shapes` says otherwise.
TRIAL_SIZE = 32


def require_independent_rows(model: Model, trial_shapes: Mapping[str, Sequence[int]]) -> None:
    """Raises an `Error` if the model's shapes or a trial on noise contradict the claim that it keeps rows apart."""
    refusal = "independent_rows=True does not hold for this model"
    for name in trial_shapes.keys() - {spec.name for spec in model.inputs}:
        raise Error(f"trial_shapes names {name!r}, which is not an input of the model")
    shapes = []
    for spec in model.inputs:
        if spec.shape is None or first_size(spec) is not None:
            raise Error(f'{refusal}: the input "{spec.name}" has the shape {spec.shape}, with no free first dimension')
        shapes.append(trial_shapes.get(spec.name, [TRIAL_SIZE if size is None else size for size in spec.shape])[1:])
    try:
        mixing = find_mixing(model.session(), model.inputs, shapes)
    except Error as error:
        raise Error(f"independent_rows=True cannot be tried; trial_shapes may help: {error}") from error
    if mixing:
        raise Error(f"{refusal}: {mixing}")


class Runner:
    """For one thread at a time. Every run starts from the model's initial state."""

    def __init__(self, model: Model, max_batch_rows: int, timeout: float | None, is_vouched_for: bool = False) -> None:
        self._session = model.session()
        self._proofs = None if is_vouched_for else Proofs(model)
        self._max_batch_rows = max_batch_rows
        self._timeout = timeout

    def run(self, feeds: Arrays) -> Arrays | Error:
        try:
            return run_afresh(self._session, feeds, self._timeout)
        except Error as error:
            return error
        except MemoryError:  # NumPy allocates the results.
            refusal = Error("there is no memory for the results")
            refusal.code = "out_of_memory"
            return refusal

    def run_batch(self, requests: Sequence[Arrays]) -> list[Arrays | Error]:
        """Requests whose rows have the same shapes share a run, if the rows are proved or vouched to be independent."""
        answers: dict[int, Arrays | Error] = {}
        for group in self._groups(requests):
            members = [requests[index] for index in group]
            shared = self._run_joined(members) if self._may_join(members) else None
            # Runs of their own find who is at fault, and give nobody an error that was made from another's data.
            answers.update(zip(group, shared or map(self.run, members), strict=True))
        return [answers[index] for index in range(len(requests))]

    def _groups(self, requests: Sequence[Arrays]) -> list[list[int]]:
        groups = []
        filling: dict[frozenset[object], list[int]] = defaultdict(list)
        for index, feeds in enumerate(requests):
            if not (rows := _rows_of(feeds)):
                groups.append([index])
                continue
            group = filling[frozenset((name, array.shape[1:]) for name, array in feeds.items())]
            if group and rows + sum(_rows_of(requests[member]) for member in group) > self._max_batch_rows:
                groups.append(group.copy())
                group.clear()
            group.append(index)
        return groups + list(filling.values())

    def _may_join(self, members: Sequence[Arrays]) -> bool:
        if len(members) == 1:
            return False
        # A model may treat a request's own rows otherwise than it treats all of them, so each count needs its proof.
        counts = [_rows_of(feeds) for feeds in members]
        return self._proofs is None or self._proofs.cover(members[0], [sum(counts), *counts])

    def _run_joined(self, members: Sequence[Arrays]) -> list[Arrays] | None:
        try:
            joined = {name: np.concatenate([feeds[name] for feeds in members]) for name in members[0]}
        except MemoryError:
            return None
        results = self.run(joined)
        ends = np.cumsum([_rows_of(feeds) for feeds in members]).tolist()
        if isinstance(results, Error) or any(result.shape[:1] != (ends[-1],) for result in results.values()):
            return None
        spans = zip([0, *ends[:-1]], ends, strict=True)
        return [{name: result[start:end] for name, result in results.items()} for start, end in spans]


def _rows_of(feeds: Arrays) -> int:
    """0 if the inputs disagree: the model might broadcast them, which joining would undo."""
    sizes = {len(array) for array in feeds.values()}
    return sizes.pop() if len(sizes) == 1 else 0
