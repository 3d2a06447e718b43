"""What a model was loaded from, kept so that it can be pickled. A file is remembered by its identity, and not held."""

import os
import time
import zlib
from dataclasses import dataclass, field
from typing import Self

from tenon import _native

# Holding this much costs less than a session does.
ALWAYS_KEPT_BYTES = 1 << 20


@dataclass(frozen=True, repr=False)
class Content:
    """A model file's bytes, and those of its external data by location."""

    model: bytes
    external_data: dict[bytes, bytes] = field(default_factory=dict)

    def read(self) -> Self:
        return self

    def load(self, options: _native.LoadOptions) -> _native.Model:
        return _native.load_bytes(self.model, options, self.external_data)


class Forgotten:
    """Stands for bytes that were too many to keep."""

    def read(self) -> Content:
        raise _native.Error(
            "this model did not keep the bytes that it was loaded from, so it cannot be pickled; "
            "load it from a path, or with keep_source=True"
        )


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class _File:
    """A file as it was when a model read it."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._checksum: int | None = None
        self._status: os.stat_result | None = None
        try:
            self.path = path if path.startswith("/") else os.path.join(os.getcwd(), path)
            self._status = os.stat(path)
        except OSError:
            pass  # The load says why.

    def settle(self, start_ns: int) -> None:
        """Call it at the end of a load that began at that time."""
        if self._status is None:
            return
        changed_ns, now_ns = self._status.st_ctime_ns, time.time_ns()
        # File times move in ticks, so they miss a second write in the tick of the first.
        tick_ns = 20 * 10**6 if changed_ns % 10**9 else 2 * 10**9
        if start_ns < changed_ns <= now_ns:
            self._status = None  # The model may have read what was there before.
        elif abs(now_ns - changed_ns) < tick_ns:
            try:
                self._checksum = zlib.crc32(self.read())
            except _native.Error:
                self._status = None

    def read(self) -> bytes:
        try:
            # A named pipe that has taken the file's place must not make this wait.
            with open(self.path, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK)) as file:
                content = file.read() if self._is_same(file.fileno()) else None
                if content is not None and self._is_same(file.fileno()) and self._has_checksum(content):
                    return content
            problem = "it has changed since the model was loaded"
        except OSError as cause:
            problem = str(cause.strerror)
        error = _native.Error(
            f"{self.path}: {problem}, so the model cannot be pickled; load it again, or load with keep_source=True"
        )
        error.code = "io"
        raise error

    def _is_same(self, descriptor: int) -> bool:
        return self._status is not None and _identity(os.fstat(descriptor)) == _identity(self._status)

    def _has_checksum(self, content: bytes) -> bool:
        return self._checksum is None or zlib.crc32(content) == self._checksum


@dataclass(frozen=True)
class Files:
    """The files that a model read."""

    model: _File
    external_data: dict[bytes, _File]

    @classmethod
    def load(cls, path: str, options: _native.LoadOptions) -> tuple[_native.Model, Self]:
        start_ns = time.time_ns()
        model = _File(path)
        native, locations = _native.load_file(path, options)
        model.settle(start_ns)
        external_data = {}
        for location in locations:
            external_data[location] = _File(os.path.join(os.path.dirname(model.path), os.fsdecode(location)))
            external_data[location].settle(start_ns)
        return native, cls(model, external_data)

    def read(self) -> Content:
        return Content(self.model.read(), {location: file.read() for location, file in self.external_data.items()})


Source = Content | Files | Forgotten
