"""Operators that read at indices, write at them, or find them."""

import numpy as np
import pytest
from tflite_models import (
    TUNED,
    Node,
    Random,
    Tensor,
    check,
    constant,
    describe,
    draws,
    feed,
    load,
    options,
    run_tenon,
    schema,
)

import tenon


def indices(draw, shape, size, dtype="int32"):
    return feed(draw.rng.integers(0, size, shape).astype(dtype))


@pytest.mark.parametrize("dtype", ["float32", "int8", "int64", "bool"])
def test_gather_in_batches(dtype):
    for draw in draws():
        x = draw.tensor(dtype, draw.shape(2))
        axis = draw.integer(1, len(x.shape) - 1)
        batch = draw.integer(1, axis)
        picks = indices(draw, [*x.shape[:batch], *draw.shape(0, 2)], x.shape[axis], "int16" if draw.flag() else "int64")
        from_end = len(picks.shape) > batch and draw.flag()
        settings = options("Gather", axis=axis, batchDims=batch - len(picks.shape) if from_end else batch)
        check(Node("GATHER", [x, picks], [x.like()], settings), steps=0)


def test_strided_slice_whose_end_is_an_offset():
    for draw in draws():
        x = draw.tensor("float32", [9, 9])
        steps = draw.rng.choice([-2, -1, 1, 2], 2)
        # LiteRT leaves outputs unwritten where the end lies outside.
        bounds = [np.subtract(draw.integers(2, 3, 5), 9 * draw.flag()), np.sign(steps) * draw.integers(2, 1, 3), steps]
        check(Node("STRIDED_SLICE", [x, *map(constant, bounds)], [x.like()], options("StridedSlice", offset=True)))


def test_an_offset_with_a_masked_end_is_refused():
    operands = [feed(np.float32([1, 2, 3])), *map(constant, ([1], [1], [1]))]
    node = Node("STRIDED_SLICE", operands, [Tensor("float32")], options("StridedSlice", offset=True, endMask=1))
    with pytest.raises(tenon.Error, match="offset together with end_mask"):
        load(describe(node))


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int64"])
def test_reverse_sequence(dtype):
    for draw in draws(8):
        x = draw.tensor(dtype, draw.shape(2))
        steps, batch = (int(axis) for axis in draw.rng.permutation(len(x.shape))[:2])
        lengths = indices(draw, [x.shape[batch]], x.shape[steps] + 1)
        settings = options("ReverseSequence", seqDim=steps, batchDim=batch)
        check(Node("REVERSE_SEQUENCE", [x, lengths], [x.like()], settings), steps=0)


@pytest.mark.parametrize("length", [-1, 3])
def test_a_length_out_of_range_is_an_error(length):
    x, lengths = feed(np.ones([2, 2], np.float32)), feed(np.int32([1, length]))
    node = Node("REVERSE_SEQUENCE", [x, lengths], [x.like()], options("ReverseSequence", seqDim=1))
    with pytest.raises(tenon.Error, match="outside an axis"):
        run_tenon(load(describe(node)), [x.data, lengths.data])


@pytest.mark.parametrize("dtype", ["float32", "int32", "bool"])
def test_one_hot(dtype):
    for draw in draws(8):
        hot = feed(draw.rng.integers(-2, 6, draw.shape(0, 3)).astype("int32"))
        operands = [hot, draw.parameter(draw.integer(1, 5)), constant(5, dtype), constant(0, dtype)]
        check(Node("ONE_HOT", operands, [Tensor(dtype)], options("OneHot", axis=draw.integer(-1, len(hot.shape)))))


@pytest.mark.parametrize("dtype", ["bool", "float32", "int32"])
def test_where(dtype):
    for draw in draws(8):
        x = draw.rng.choice([0, 0, 2, np.nan if dtype == "float32" else -1], draw.shape()).astype(dtype)
        x.flat[-1] = 1  # LiteRT cannot hand back an empty tensor.
        check(Node("WHERE", [feed(x)], [Tensor("int64")]), kernels=TUNED)
    zeros = np.zeros((2, 3), dtype)
    [nothing] = run_tenon(load(describe(Node("WHERE", [feed(zeros)], [Tensor("int64")]))), [zeros])
    assert nothing.shape == (0, 2)


@pytest.mark.parametrize("dtype", ["float32", "int8", "int64"])
@pytest.mark.parametrize("index_type", ["int32", "int64"])
def test_unique(dtype, index_type):
    settings = options("Unique", idxOutType=getattr(schema.TensorType, index_type.upper()))
    for draw in draws(4):
        x = indices(draw, [draw.integer(1, 12)], 5, dtype)
        check(Node("UNIQUE", [x], [x.like(), Tensor(index_type)], settings))


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int32"])
def test_top_k(dtype):
    for draw in draws(8):
        x = draw.tensor(dtype, draw.shape())
        k = draw.parameter(draw.integer(1, x.shape[-1]))
        check(Node("TOPK_V2", [x, k], [x.like(), Tensor("int32")]), steps=0)


def test_sizes_that_are_inputs_of_the_model():
    x = Random(0).tensor("float32", [3, 5])
    check(Node("TOPK_V2", [x, feed(np.int32(2))], [x.like(), Tensor("int32")]))
    check(Node("SLICE", [x, feed(np.int32([1, 2])), feed(np.int32([2, -1]))], [x.like()]))


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64"])
def test_cumulative_sum(dtype):
    for draw in draws():
        x = draw.tensor(dtype, draw.shape())
        settings = options("Cumsum", exclusive=draw.flag(), reverse=draw.flag())
        check(Node("CUMSUM", [x, draw.parameter(draw.axis(len(x.shape)))], [x.like()], settings))


@pytest.mark.parametrize("dtype", ["float32", "int8", "int32", "bool"])
def test_scatter_nd(dtype):
    for draw in draws(8):
        shape, points = draw.shape(), draw.shape(1, 2)
        depth = draw.integer(1, len(shape))
        places = feed(draw.rng.integers(0, shape[:depth], [*points, depth]).astype("int32"))
        updates = draw.tensor(dtype, [*points, *shape[depth:]])
        check(Node("SCATTER_ND", [places, updates, draw.parameter(shape)], [updates.like()]), steps=0)


def test_a_scatter_out_of_range_is_an_error():
    operands = [feed(np.int32([[4]])), feed(np.float32([1])), constant([4])]
    with pytest.raises(tenon.Error, match="index"):
        run_tenon(load(describe(Node("SCATTER_ND", operands, [Tensor("float32")]))), [x.data for x in operands[:2]])


@pytest.mark.parametrize(
    ("places", "shape", "values"), [(2, [5], 7), ([0, 3], [4], [7, 8]), ([[0, 1], [2, 2]], [3, 4], 7)]
)
def test_sparse_to_dense(places, shape, values):
    operands = [feed(np.int32(places)), constant(shape), feed(np.float32(values)), constant(-1, "float32")]
    check(Node("SPARSE_TO_DENSE", operands, [Tensor("float32")], options("SparseToDense")))


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_segments(dtype):
    for draw in draws(4):
        x = draw.tensor(dtype, draw.shape())
        ids = np.cumsum([0, *draw.integers(x.shape[0] - 1, 0, 1)]).astype("int32")
        check(Node("SEGMENT_SUM", [x, feed(ids)], [x.like()]))
        ids = feed(draw.rng.integers(-1, 4, x.shape[: draw.integer(1, len(x.shape))]).astype("int32"))
        for name in "SUM", "PROD", "MAX", "MIN":
            check(Node(f"UNSORTED_SEGMENT_{name}", [x, ids, draw.parameter([5])], [x.like()]))


@pytest.mark.parametrize("dtype", ["float32", "int8", "bool"])
def test_dynamic_update_slice(dtype):
    for draw in draws():
        x = draw.tensor(dtype, draw.shape())
        update = draw.tensor(dtype, [size if draw.flag() else draw.integer(1, size) for size in x.shape], like=x)
        start = feed(np.int32(draw.integers(len(x.shape), -2, 6)))
        check(Node("DYNAMIC_UPDATE_SLICE", [x, update, start], [x.like()]), steps=0)


@pytest.mark.parametrize("dtype", ["float32", "int8", "int32"])
def test_diagonals(dtype):
    for draw in draws(6):
        x = draw.tensor(dtype, draw.shape(2))
        diagonals = draw.tensor(dtype, [*x.shape[:-2], min(x.shape[-2:])], like=x)
        check(Node("MATRIX_DIAG", [diagonals], [x.like()]), steps=0)
        check(Node("MATRIX_SET_DIAG", [x, diagonals], [x.like()]), steps=0)


def test_dilate():
    for draw in draws(6):
        x = draw.tensor("float32", draw.shape())
        operands = [x, constant(draw.integers(len(x.shape), 1, 3)), constant(9, "float32")]
        check(Node("DILATE", operands, [x.like()]), kernels=TUNED)
