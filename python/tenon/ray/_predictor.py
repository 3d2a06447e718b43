"""The predictor for Ray Data."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenon import _arguments
from tenon._arguments import Path
from tenon._model import Model, TensorSpec
from tenon._native import Error
from tenon.ray._proofs import Proofs
from tenon.ray._rows import Arrays, first_size, run_afresh
from tenon.ray._worker import load_here


class Predictor:
    """A class for `Dataset.map_batches`, which takes these arguments in `fn_constructor_args` and `..._kwargs`.

    Each input is read from the column of its name, or from the one that `input_columns` gives for that name.
    Each output becomes a column, named likewise. The inputs' columns are dropped unless `keep_inputs` is set, and all
    others pass through.

    A model whose first dimension is free takes up to `rows_per_run` rows at a time, if its graph proves that it keeps
    them apart. Otherwise each row has a run of its own. `independent_rows=True` or `False` takes the proof's place.
    """

    def __init__(
        self,
        model: Model | Path,
        *,
        input_columns: Mapping[str, str] | None = None,
        output_columns: Mapping[str, str] | None = None,
        keep_inputs: bool = False,
        rows_per_run: int = 16,
        independent_rows: bool | None = None,
    ) -> None:
        self.model = load_here(model)
        self._session = self.model.session()
        self._inputs, self._outputs = self.model.inputs, self.model.outputs
        if not self._inputs:
            raise Error("the model has no inputs, so it has no rows to predict from")
        self._input_columns = _columns_of(self._inputs, input_columns or {}, "input")
        self._output_columns = _columns_of(self._outputs, output_columns or {}, "output")
        if len(set(self._output_columns.values())) < len(self._outputs):
            raise Error("output_columns gives two outputs the same column")
        self._dropped = set() if keep_inputs else set(self._input_columns.values())
        self._rows_per_run = _arguments.positive(rows_per_run, "rows_per_run must be a positive count")
        self._independent_rows = _arguments.choice(independent_rows, "independent_rows must be True, False or None")
        self._proofs = Proofs(self.model)

    def __call__(self, batch: Mapping[str, NDArray[Any]]) -> Arrays:
        passed = {name: column for name, column in batch.items() if name not in self._dropped}
        for column in self._output_columns.values():
            if column in passed:
                raise Error(f'the batch has a column "{column}" already; name another in output_columns')
        feeds = self._feeds_of(batch)
        count = len(feeds[self._inputs[0].name])
        results = self._run(feeds, count) if count else {spec.name: _no_rows(spec) for spec in self._outputs}
        return passed | {column: results[name] for name, column in self._output_columns.items()}

    def _feeds_of(self, batch: Mapping[str, NDArray[Any]]) -> Arrays:
        for name, column in self._input_columns.items():
            if column not in batch:
                known = ", ".join(map(repr, batch)) or "none"
                raise Error(f'the input "{name}" needs a column "{column}", or input_columns; the batch has {known}')
        feeds = {name: np.asarray(batch[column]) for name, column in self._input_columns.items()}
        if len({column.shape[:1] for column in feeds.values()}) > 1:
            raise Error("the inputs' columns differ in length")
        return feeds

    def _run(self, feeds: Arrays, count: int) -> Arrays:
        if self._independent_rows is not False and self._can_be_joined(feeds):
            if self._independent_rows:
                return self._run_together(feeds, count)
            if self._is_proved(feeds, count):
                # Rows that pass the model's limits together may fit alone. Any other error comes again.
                with suppress(Error):
                    return self._run_together(feeds, count)
        return self._run_apart(feeds, count)

    def _is_proved(self, feeds: Arrays, count: int) -> bool:
        most = min(count, self._rows_per_run)
        # Runs of one row give any other output whole, and a column's shape must not depend on how the rows ran.
        are_split = all(first_size(spec) is None for spec in self._outputs)
        return most > 1 and are_split and self._proofs.cover(feeds, (most, count % most))

    def _can_be_joined(self, feeds: Arrays) -> bool:
        columns = list(feeds.values())
        sizes = {first_size(spec) for spec in self._inputs}
        if len(sizes) > 1 or sizes == {1}:
            return False
        for spec, column in zip(self._inputs, columns, strict=True):
            if column.dtype == object or _is_whole(spec, column.ndim - 1):
                return False
        return True

    def _run_together(self, feeds: Arrays, count: int) -> Arrays:
        fixed_rows = first_size(self._inputs[0])
        step = fixed_rows or self._rows_per_run
        parts: dict[str, list[NDArray[Any]]] = {spec.name: [] for spec in self._outputs}
        for start in range(0, count, step):
            wanted = min(step, count - start)
            run = fixed_rows or wanted
            # A last run that is short of a fixed size repeats the last row.
            chosen = (
                slice(start, start + run) if run == wanted else np.minimum(np.arange(start, start + run), count - 1)
            )
            results = run_afresh(self._session, {name: column[chosen] for name, column in feeds.items()})
            for name, result in results.items():
                _require_rows(name, result.shape, run)
                parts[name].append(result[:wanted])
        return {name: _joined(part) for name, part in parts.items()}

    def _run_apart(self, feeds: Arrays, count: int) -> Arrays:
        # This loop is all that a small model's rows cost beyond their runs, so it builds nothing that it can keep.
        tensors = [(spec.name, _tensors_of(spec, feeds[spec.name])) for spec in self._inputs]
        runs = []
        row_feeds: Arrays = {}
        for row in range(count):
            for name, each in tensors:
                row_feeds[name] = each[row]
            runs.append(run_afresh(self._session, row_feeds))
        first = self._inputs[0]
        run_rows = first_size(first)
        has_row_axis = run_rows == 1 or not _is_whole(first, np.ndim(feeds[first.name][0]))
        columns = {}
        for spec in self._outputs:
            parts = [run[spec.name] for run in runs]
            if has_row_axis and spec.shape != () and first_size(spec) == run_rows:
                for shape in {part.shape for part in parts}:
                    _require_rows(spec.name, shape, run_rows or 1)
                columns[spec.name] = np.ascontiguousarray(_joined(parts)[:: run_rows or 1])
            else:
                columns[spec.name] = _joined([part[np.newaxis] for part in parts])
        return columns


def _columns_of(specs: Sequence[TensorSpec], chosen: Mapping[str, str], role: str) -> dict[str, str]:
    columns = {spec.name: spec.name for spec in specs}
    names = {spec.alias: spec.name for spec in specs if spec.alias} | columns
    for name, column in chosen.items():
        if name not in names:
            raise Error(f"the model has no {role} {name!r}; it has {', '.join(map(repr, columns))}")
        columns[names[name]] = column
    return columns


def _is_whole(spec: TensorSpec, row_rank: int) -> bool:
    """Whether a row is the input's whole tensor, and not one entry along its first axis."""
    return spec.shape is not None and len(spec.shape) == row_rank


def _tensors_of(spec: TensorSpec, column: NDArray[Any]) -> NDArray[Any] | list[NDArray[Any]]:
    """For each row, the input of a run that holds nothing else: if its size is fixed, copies of the row fill it."""
    if column.dtype == object:  # as Ray gives rows of differing shapes
        return [_tensors_of(spec, np.asarray(row)[np.newaxis])[0] for row in column]
    if _is_whole(spec, column.ndim - 1):
        return column
    return np.broadcast_to(column[:, np.newaxis], (len(column), first_size(spec) or 1, *column.shape[1:]))


def _require_rows(name: str, shape: tuple[int, ...], rows: int) -> None:
    if shape[:1] != (rows,):
        raise Error(
            f'the output "{name}" has the shape {shape} for {rows} row(s) of input, so it cannot be split '
            "into rows; give each row the inputs' first axis too, and it gets a whole run's outputs"
        )


def _joined(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    if len({shape[1:] for shape in {part.shape for part in parts}}) == 1:
        return np.concatenate(parts)
    return np.fromiter((row for part in parts for row in part), object)


def _no_rows(spec: TensorSpec) -> NDArray[Any]:
    return np.empty((0, *(size or 0 for size in (spec.shape or ())[1:])), spec.dtype)
