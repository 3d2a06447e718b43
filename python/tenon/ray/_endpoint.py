"""The Open Inference Protocol's paths, methods and statuses, for one model."""

import math
from collections.abc import Awaitable, Callable
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from tenon._model import Model
from tenon._native import Error, __version__
from tenon.ray import _protocol
from tenon.ray._rows import Arrays

Infer = Callable[[Arrays], Awaitable[Arrays | Error]]

# The model has loaded, so it is the request's shapes or values that make it invalid or unsupported.
STATUSES = {"invalid_argument": 400, "invalid_model": 400, "unsupported": 400, "out_of_memory": 413, "timeout": 504}
LONGEST_MESSAGE = 1000  # Messages quote the request.


class Endpoint:
    def __init__(self, name: str, model: Model, infer: Infer, max_request_bytes: int) -> None:
        self._name = name
        self._inputs, self._outputs = model.inputs, model.outputs
        self._infer = infer
        self._max_request_bytes = max_request_bytes
        self._infer_path = f"/v2/models/{name}/infer"
        # Ray sends a replica nothing until its model has loaded, so whichever answers is ready.
        self._pages: dict[str, dict[str, Any]] = {
            "/v2": {"name": "tenon", "version": __version__, "extensions": ["binary_tensor_data"]},
            "/v2/health/live": {"live": True},
            "/v2/health/ready": {"live": True, "ready": True},
            f"/v2/models/{name}/ready": {"name": name, "ready": True},
            f"/v2/models/{name}": {
                "name": name,
                "platform": "tenon",
                "inputs": [_protocol.describe(spec) for spec in self._inputs],
                "outputs": [_protocol.describe(spec) for spec in self._outputs],
            },
        }

    async def __call__(self, request: Request) -> Response:
        try:
            return await self._route(request)
        except HTTPException as error:
            return JSONResponse({"error": error.detail[:LONGEST_MESSAGE]}, error.status_code, error.headers)
        except Error as error:
            return JSONResponse({"error": str(error)[:LONGEST_MESSAGE]}, STATUSES.get(error.code, 500))
        except MemoryError:
            return JSONResponse({"error": "there is no memory for this request or its answer"}, 413)

    async def _route(self, request: Request) -> Response:
        path = request.scope["path"].removeprefix(request.scope.get("root_path", "")).removesuffix("/")
        if path != self._infer_path and path not in self._pages:
            raise HTTPException(404, f'this server has the model "{self._name}", with no versions, and no {path!r}')
        method = "POST" if path == self._infer_path else "GET"
        if request.method != method:
            raise HTTPException(405, f"{path} takes {method}, not {request.method}", {"Allow": method})
        return await self._answer(request) if method == "POST" else JSONResponse(self._pages[path])

    async def _answer(self, request: Request) -> Response:
        if (encoding := request.headers.get("Content-Encoding", "identity")) != "identity":
            raise HTTPException(415, f"the body must not be compressed, but its Content-Encoding is {encoding!r}")
        body = await self._body_of(request)
        asked = _protocol.read_request(body, _length(request, _protocol.HEADER_LENGTH), self._inputs, self._outputs)
        self._require_modest_shapes(asked.feeds)
        results = await self._infer(asked.feeds)
        if isinstance(results, Error):
            raise results
        answer, header_length = _protocol.write_response(self._name, asked, results)
        if header_length is None:
            return Response(answer, media_type="application/json")
        headers = {_protocol.HEADER_LENGTH: str(header_length)}
        return Response(answer, headers=headers, media_type="application/octet-stream")

    async def _body_of(self, request: Request) -> bytes:
        self._require_room(_length(request, "Content-Length") or 0)
        chunks, size = [], 0
        async for chunk in request.stream():
            size += len(chunk)
            self._require_room(size)
            chunks.append(chunk)
        return b"".join(chunks)

    def _require_modest_shapes(self, feeds: Arrays) -> None:
        """An empty tensor costs its sender nothing, yet its other dimensions may size the outputs."""
        for name, array in feeds.items():
            if array.size == 0 and math.prod(filter(None, array.shape)) * array.itemsize > self._max_request_bytes:
                limit = f"this server's {self._max_request_bytes} bytes"
                raise HTTPException(413, f'input "{name}" is empty, but its other dimensions come to more than {limit}')

    def _require_room(self, size: int) -> None:
        if size > self._max_request_bytes:
            raise HTTPException(413, f"the request is larger than this server's {self._max_request_bytes} bytes")


def _length(request: Request, header: str) -> int | None:
    text = request.headers.get(header)
    if text is not None and not (text.isascii() and text.isdigit() and len(text) <= 20):
        raise Error(f"{header} must be a count of bytes, not {text!r}")
    return None if text is None else int(text)
