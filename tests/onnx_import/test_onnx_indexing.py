"""Indexed reads and writes, scans, and operators whose results' sizes depend on the data."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx_cases import Const, floats, ints, load, pick, seeded, single, sizes, values

import tenon


def tensor(rng, least_rank=1, low=1):
    return values(rng, sizes(rng, int(rng.integers(least_rank, 5)), low), pick(rng, np.float32, np.int32, np.int64))


def axis_of(rng, x):
    return int(rng.integers(-x.ndim, x.ndim))


def indices_along(rng, x, axis):
    shape = [int(rng.integers(1, size + 1)) for size in x.shape]
    return rng.integers(-x.shape[axis], x.shape[axis], shape)


def points(rng, shape, count):
    return np.stack([rng.integers(-size, size, count) for size in shape], -1)


@seeded(12)
def test_gathers(rng):
    x = tensor(rng, 2)
    axis = axis_of(rng, x)
    single("GatherElements", x, indices_along(rng, x, axis), axis=axis).check()
    batch = int(rng.integers(2))
    depth = int(rng.integers(1, x.ndim - batch + 1))
    single("GatherND", x, points(rng, x.shape[batch:][:depth], [*x.shape[:batch], 3]), batch_dims=batch).check()


@seeded(12)
def test_scatters(rng):
    x = tensor(rng).astype(np.float32)
    axis = axis_of(rng, x)
    reduction = pick(rng, "add", "mul", "min", "max")
    places = indices_along(rng, x, axis)
    single("ScatterElements", x, places, values(rng, places.shape), axis=axis, reduction=reduction).check()
    depth = int(rng.integers(1, x.ndim + 1))
    updates = values(rng, [4, *x.shape[depth:]])
    single("ScatterND", x, points(rng, x.shape[:depth], 4), updates, reduction=reduction).check()


def test_a_scattered_mean_of_integers_does_not_overflow():
    top = np.iinfo(np.int64).max
    network = single(
        "ScatterElements", np.array([top, -4]), ints([0, 0, 1]), ints([top, top - 1, 1]), reduction="mean", opset=29
    )
    network.check(expected=[np.array([top - 1, -2])])


@pytest.mark.parametrize("operator", ["GatherElements", "GatherND", "ScatterElements", "ScatterND"])
def test_an_index_out_of_range_is_an_error(operator):
    updates = {"ScatterElements": floats([[1]]), "ScatterND": floats([[1, 2]])}.get(operator)
    network = single(operator, np.ones([2, 2], np.float32), np.array([[2]]), updates)
    session = load(network.model()).session()
    with pytest.raises(tenon.Error, match="outside an axis"):
        session.run(network.feeds)


@pytest.mark.parametrize("length", [-1, 3])
def test_a_length_out_of_range_is_an_error(length):
    network = single("ReverseSequence", np.ones([2, 2], np.float32), np.array([1, length]))
    with pytest.raises(tenon.Error, match="outside an axis"):
        load(network.model()).session().run(network.feeds)


@seeded(12)
def test_scans(rng):
    x = tensor(rng, low=0)
    axis = axis_of(rng, x)
    single("CumSum", x, ints(axis), exclusive=int(rng.integers(2)), reverse=int(rng.integers(2))).check()
    x = x.astype(np.float32) * 40
    single("LogCumSumExp", x, axis=axis, opset=29).check(expected=[np.logaddexp.accumulate(x, axis)])


@seeded(12)
def test_choices_by_value(rng):
    x = tensor(rng).astype(np.float32).round()
    axis = axis_of(rng, x)
    k = np.array([rng.integers(1, x.shape[axis] + 1)])
    single("TopK", x, pick(rng, k, Const(k)), axis=axis, largest=int(rng.integers(2)), outputs=2).check()
    single("Hardmax", x, axis=axis, opset=pick(rng, 11, 13)).check()
    along = pick(rng, {}, {"axis": axis})
    single("Unique", x + 0, sorted=int(rng.integers(2)), outputs=4, **along).check()
    single("Compress", x, values(rng, [x.shape[axis]], bool), **along).check()


@pytest.mark.parametrize("x", [[[0, np.nan], [-0.0, 2]], [0, 0], np.zeros([2, 0, 3])])
def test_non_zero(x):
    x = np.array(x, np.float32)
    single("NonZero", x).check(expected=[np.array(np.nonzero(x))])


@seeded(10)
def test_non_max_suppression(rng):
    batch, classes = sizes(rng, 2, 1, 3)
    boxes, scores = rng.random([batch, 12, 4], np.float32), rng.random([batch, classes, 12], np.float32)
    limits = [ints([pick(rng, 0, 3, 2**62)]), floats([rng.random() / 2]), pick(rng, None, np.float32([0.5]))]
    single("NonMaxSuppression", boxes, scores, *limits, center_point_box=int(rng.integers(2))).check()


@seeded(10)
def test_positions(rng):
    x = tensor(rng, 2).astype(np.float32)
    single("Trilu", x, np.array(rng.integers(-3, 4)), upper=int(rng.integers(2))).check()
    single("EyeLike", values(rng, sizes(rng, 2)), k=int(rng.integers(-2, 3)), dtype=TensorProto.INT64).check()
    single("OneHot", rng.integers(-6, 6, x.shape), ints(4), floats([2, 5]), axis=axis_of(rng, x)).check()
    time = int(rng.integers(2))
    lengths = rng.integers(1, x.shape[time] + 1, x.shape[1 - time])
    single("ReverseSequence", x, lengths, time_axis=time, batch_axis=1 - time).check()
    single("CenterCropPad", x, ints(sizes(rng, 2, 1, 7)), axes=[-1, 0]).check()
