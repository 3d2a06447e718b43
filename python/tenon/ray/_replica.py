"""The class of which Ray Serve makes each replica."""

import asyncio
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from ray import serve
from starlette.requests import Request
from starlette.responses import Response

from tenon._arguments import Path
from tenon._model import Model
from tenon._native import Error
from tenon.ray._endpoint import Endpoint, Infer
from tenon.ray._rows import Arrays, has_free_rows
from tenon.ray._runner import Runner, require_independent_rows
from tenon.ray._worker import load_here


class Replica:
    def __init__(
        self,
        model: Model | Path,
        name: str,
        independent_rows: bool | None,
        trial_shapes: Mapping[str, Sequence[int]],
        max_batch_rows: int,
        max_request_bytes: int,
        timeout: float | None,
    ) -> None:
        self._model = load_here(model)
        self._runner = Runner(self._model, max_batch_rows, timeout, is_vouched_for=bool(independent_rows))
        self._thread = ThreadPoolExecutor(1)  # Health checks are answered, and requests read, during a run.
        infer: Infer = self._run
        if independent_rows:
            require_independent_rows(self._model, trial_shapes)
        if independent_rows is not False and has_free_rows(self._model.inputs):
            # Nobody waits for company: a batch is what has arrived during the run before it.
            infer = serve.batch(max_batch_size=max_batch_rows, batch_wait_timeout_s=0)(self._run_batch)
        self._endpoint = Endpoint(name, self._model, infer, max_request_bytes)

    async def __call__(self, request: Request) -> Response:
        return await self._endpoint(request)

    async def threads(self) -> int:
        return self._model.threads

    async def _run(self, feeds: Arrays) -> Arrays | Error:
        return await asyncio.wrap_future(self._thread.submit(self._runner.run, feeds))

    async def _run_batch(self, requests: list[Arrays]) -> list[Arrays | Error]:
        return await asyncio.wrap_future(self._thread.submit(self._runner.run_batch, requests))
