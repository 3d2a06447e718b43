"""Whole models stay within the caller's arrays on each instruction set. One that strays ends the process."""

import ctypes
import json
import mmap

import numpy as np
import pytest
import trained
from test_instruction_sets import PRESENT

import tenon

LIBC = ctypes.CDLL(None)
PADDING = 24  # bytes after each row of a picture


def protect(address, size, access):
    assert LIBC.mprotect(ctypes.c_void_p(address), ctypes.c_size_t(size), access) == 0


def padded_strides(array):
    if array.ndim != 4:
        return array.strides
    row = array.strides[1] + PADDING
    return (array.shape[1] * row, row, *array.strides[2:])


def guarded(like, strides, at_end, is_input):
    """An array with one end against a page that cannot be touched. An input's is a read-only copy."""
    extent = like.itemsize + sum((size - 1) * stride for size, stride in zip(like.shape, strides, strict=True))
    usable = -(-extent // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, usable + 2 * mmap.PAGESIZE), np.uint8)
    array = np.ndarray(like.shape, like.dtype, pages, mmap.PAGESIZE + (usable - extent) * at_end, strides)
    if is_input:
        array[...] = like
    protect(pages.ctypes.data, pages.size, 0)
    protect(pages.ctypes.data + mmap.PAGESIZE, usable, mmap.PROT_READ | (0 if is_input else mmap.PROT_WRITE))
    return array


def check(path, arrays, is_padded):
    strides = [padded_strides(array) if is_padded else array.strides for array in arrays]
    names = [spec.name for spec in tenon.load(path).inputs]
    announced = dict(zip(names, strides, strict=True)) if is_padded else {}
    session = tenon.load(path, threads=1 + is_padded, input_strides=announced).session()
    expected = session.run(dict(zip(names, arrays, strict=True)))
    for at_end in (False, True):
        feeds = {name: guarded(*pair, at_end, True) for name, *pair in zip(names, arrays, strides, strict=True)}
        outputs = {name: guarded(like, like.strides, at_end, False) for name, like in expected.items() if like.size}
        session.reset()
        assert trained.bits(session.run(feeds, outputs).values()) == trained.bits(expected.values()), path.name


@pytest.mark.parametrize("instruction_set", PRESENT)
def test_trained_models_stay_within_their_arrays(test_data, monkeypatch, instruction_set):
    monkeypatch.setenv("TENON_CPU_ISA", instruction_set)
    for entry in json.loads((test_data / "models/manifest.json").read_text()):
        (arrays,) = trained.samples(test_data, entry["file"], 1)
        for is_padded in {False, any(array.ndim == 4 for array in arrays)}:
            check(test_data / "models" / entry["file"], arrays, is_padded)
