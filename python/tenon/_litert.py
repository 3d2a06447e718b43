"""Where the LiteRT delegate is."""

from pathlib import Path

from tenon import _native


def litert_delegate_path() -> str:
    """The shared library to hand to LiteRT's `load_delegate`."""
    path = Path(_native.__file__).with_name("libtenon_litert_delegate.so")
    if not path.is_file():
        raise _native.Error(f"{path} is missing; build Tenon with TENON_LITERT_DELEGATE on")
    return str(path.resolve())
