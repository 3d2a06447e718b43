#!/usr/bin/env python3
"""Fails if any #include goes against the table of layers. Takes the top of the source tree, by default this one."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each layer may use those listed, and whatever they may use.
USES = {
    "core": [],
    "memory": ["core"],
    "graph": ["core"],
    "formats": ["graph"],
    "passes": ["graph"],
    "backend": ["graph", "memory"],
    "ref": ["backend"],
    "cpu": ["backend", "ref"],
    "opencl": ["backend"],
    "sample": ["backend"],
    "runtime": ["formats", "passes", "cpu"],
    "conformance": ["runtime"],
    "api": ["runtime"],  # the headers directly in include/tenon
}
# Each front end may use the public headers and its own files.
FRONT_ENDS = ["c_api", "cli", "python", "examples", "bench", "integrations"]

INCLUDE_FOLDERS = ["include", "src", "backends"]
SUFFIXES = {".c", ".cpp", ".h", ".hpp", ".inc"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def layer_of(file: Path) -> str:
    """`file` is relative to the top of the tree. A public header belongs to the layer that its folder names."""
    match file.parts:
        case ("include", "tenon", _):
            return "api"
        case ("include", "tenon", layer, *_) | ("src" | "backends", layer, *_):
            return layer
    return file.parts[0]


def may_use(layer: str, other: str) -> bool:
    return layer == other or any(may_use(used, other) for used in USES[layer])


def objection(source: Path, header: Path) -> str | None:
    layer, other = layer_of(source), layer_of(header)
    is_public = header.is_relative_to("include")
    if layer in FRONT_ENDS:
        allowed = is_public or header.is_relative_to(layer)
        return None if allowed else "a front end may use only include/tenon"
    if source.is_relative_to("include") and not is_public:
        return "a public header may use only public headers"
    return None if may_use(layer, other) else f"{layer} may not use {other}"


def find_header(root: Path, source: Path, name: str) -> Path | None:
    """None for a header from outside the project."""
    for folder in [source.parent, *map(Path, INCLUDE_FOLDERS)]:
        header = (root / folder / name).resolve()
        if header.is_file() and header.is_relative_to(root):
            return header.relative_to(root)
    return None


def violations(root: Path) -> Iterator[str]:
    files = (file for folder in [*INCLUDE_FOLDERS, *FRONT_ENDS] for file in (root / folder).rglob("*"))
    for source in sorted(file.relative_to(root) for file in files if file.suffix in SUFFIXES):
        if layer_of(source) not in [*USES, *FRONT_ENDS]:
            yield f"{source}: it is in no layer; add its folder to the table in {Path(__file__).name}"
            continue
        for number, line in enumerate((root / source).read_text(encoding="utf-8").splitlines(), 1):
            include = INCLUDE.match(line)
            header = find_header(root, source, include[1]) if include else None
            if header and (reason := objection(source, header)):
                yield f"{source}:{number}: includes {header}, but {reason}"


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent
    found = list(violations(root.resolve()))
    print("\n".join(found) or "Every include keeps to the layers.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
