"""Fills a folder with the files from which the fuzzers start, in a subfolder for each target.

    PYTHONPATH=build/dev/python python scripts/gather_seeds.py build/fuzz/seeds

They are the models that the importers' tests generate, ONNX's own operator cases, and the smallest trained models in
$TENON_TEST_DATA. It runs those tests, so it needs build/dev. Others' files among them must not be committed.
"""

import argparse
import contextlib
import hashlib
import os
import struct
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from ai_edge_litert import schema_py_generated as schema
from onnx.backend.test.case.node import collect_testcases

import tenon

ROOT = Path(__file__).parent.parent
LARGEST = 64 << 10
MOST_OF_A_TEST = 2
MODELS_FOR_ONE_COMPILED = 10


class Seeds:
    """Also a pytest plug-in, which keeps the first few models that each test loads."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.counts: Counter[str] = Counter()

    def keep(self, target: str, content: bytes) -> bool:
        file = self.folder / target / hashlib.sha1(content).hexdigest()
        if len(content) > LARGEST or file.exists():
            return False
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        return True

    def keep_model(self, content: bytes) -> bool:
        if content[4:8] != b"TFL3":
            return self.keep("onnx", content)
        with contextlib.suppress(
            struct.error, AttributeError, TypeError, ValueError
        ):  # Some tests damage their models.
            self.keep_nested(schema.Model.GetRootAs(content))
        return self.keep("tflite", content)

    def keep_nested(self, model: Any) -> None:
        for entry in map(model.Metadata, range(model.MetadataLength())):
            if entry.Name() == b"TFLITE_METADATA":
                self.keep("metadata", model.Buffers(entry.Buffer()).DataAsNumpy().tobytes())
        graph = model.Subgraphs(0)
        for operator in map(graph.Operators, range(min(graph.OperatorsLength(), 1000))):
            if operator.CustomOptionsLength():
                self.keep("flexbuffer", operator.CustomOptionsAsNumpy().tobytes())

    def keep_compiled(self) -> None:
        """Compiles some of the models that it has kept."""
        (self.folder / "compiled").mkdir(exist_ok=True)
        for target in ["onnx", "tflite"]:
            for file in sorted((self.folder / target).iterdir())[::MODELS_FOR_ONE_COMPILED]:
                with contextlib.suppress(tenon.Error):
                    tenon.compile(file, self.folder / "compiled" / file.name)

    @pytest.fixture(autouse=True)
    def record_loads(self, request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
        load, test = tenon.load, request.node.nodeid

        def recording_load(model: Any, **options: Any) -> tenon.Model:
            if isinstance(model, bytes):
                self.counts[test] += self.keep_model(model)
            if self.counts[test] >= MOST_OF_A_TEST:
                pytest.skip("it has given enough models")
            return load(model, **options)

        monkeypatch.setattr(tenon, "load", recording_load)
        yield


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    seeds = Seeds(parser.parse_args().folder.resolve())
    status = pytest.main(["-q", "-rN", str(ROOT / "tests/tflite"), str(ROOT / "tests/onnx_import")], [seeds])
    with warnings.catch_warnings(action="ignore"):
        for case in collect_testcases():
            if case.model is not None:
                seeds.keep_model(case.model.SerializeToString())
    if data := os.environ.get("TENON_TEST_DATA"):
        for pattern in ["*.tflite", "*.onnx"]:
            for file in Path(data, "models").glob(pattern):
                seeds.keep_model(file.read_bytes())
    seeds.keep_compiled()
    return status


if __name__ == "__main__":
    sys.exit(main())
