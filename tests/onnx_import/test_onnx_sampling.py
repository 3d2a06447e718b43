"""Reading and writing pictures at computed positions, determinants, losses, and noise."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_cases import Const, floats, ints, load, pick, run_peer, seeded, single, sizes, values, window


@seeded(24)
def test_grid_sample(rng):
    mode = pick(rng, "linear", "nearest", "cubic")
    rank = 2 if mode == "cubic" else pick(rng, 2, 3)
    x, grid = values(rng, [2, 3, *sizes(rng, rank, 2)]), values(rng, [2, *sizes(rng, rank), rank]) / 2
    attributes = {"padding_mode": pick(rng, "zeros", "border", "reflection"), "align_corners": int(rng.integers(2))}
    single("GridSample", x, grid, mode=mode, **attributes).check()


@seeded(6)
def test_affine_grid(rng):
    rank = pick(rng, 2, 3)
    size = ints([2, 3, *sizes(rng, rank, 2)])
    single("AffineGrid", values(rng, [2, rank, rank + 1]), size, align_corners=int(rng.integers(2))).check()


@seeded(10)
def test_roi_align(rng):
    starts = rng.uniform(-4, 12, [4, 2])
    regions = np.float32(np.concatenate([starts, starts + rng.uniform(0, 14, [4, 2])], 1))
    attributes = {"output_height": 2, "output_width": 3, "sampling_ratio": int(rng.integers(3)), "spatial_scale": 0.5}
    attributes["coordinate_transformation_mode"] = pick(rng, "half_pixel", "output_half_pixel")
    single("RoiAlign", values(rng, [2, 3, 7, 8]), regions, rng.integers(0, 2, 4), **attributes).check()


@seeded(20)
def test_resize_filters(rng):
    attributes = {"mode": pick(rng, "linear", "cubic"), "antialias": int(rng.integers(2))}
    attributes |= {"exclude_outside": int(rng.integers(2)), "cubic_coeff_a": pick(rng, -0.5, -0.75)}
    mapping = pick(rng, "half_pixel", "half_pixel_symmetric", "asymmetric", "align_corners", "tf_crop_and_resize")
    target = pick(rng, [floats(rng.uniform(0.4, 2, 2))], [None, ints(sizes(rng, 2, 1, 9))])
    operands = [values(rng, [1, 2, 5, 6]), floats([0.1, -0.2, 0.8, 1.1]), *target]
    network = single("Resize", *operands, axes=[2, 3], coordinate_transformation_mode=mapping, **attributes)
    network.check(expected=ReferenceEvaluator(network.model()).run(None, network.feeds))


@seeded(12)
def test_places_of_maxima(rng):
    kernel = sizes(rng, pick(rng, 1, 2, 3), 1, 3)
    attributes, picture = window(rng, kernel)
    x = values(rng, [2, 2, *picture]).round()
    single("MaxPool", x, kernel_shape=kernel, storage_order=int(rng.integers(2)), outputs=2, **attributes).check()


@seeded(8)
def test_patches(rng):
    kernel = sizes(rng, 2, 1, 3)
    attributes, picture = window(rng, kernel, automatic=False)
    pads = np.reshape(attributes["pads"], [2, 2]).sum(0)
    outputs = (picture + pads - (np.array(kernel) - 1) * attributes["dilations"] - 1) // attributes["strides"] + 1
    taps = kernel[0] * kernel[1]
    single("Col2Im", values(rng, [2, 3 * taps, outputs.prod()]), ints(picture), ints(kernel), **attributes).check()

    groups, offset_groups = sizes(rng, 2, 1, 2)
    operands = [values(rng, [2, 4, *picture]), Const(values(rng, [2, 4 // groups, *kernel]))]
    operands += [values(rng, [2, offset_groups * taps * 2, *outputs]), floats([1, 2])]
    operands += [pick(rng, None, values(rng, [2, offset_groups * taps, *outputs]))]
    single("DeformConv", *operands, group=groups, offset_group=offset_groups, **attributes).check()


@seeded(6)
def test_determinants(rng):
    x = values(rng, [*sizes(rng, int(rng.integers(3))), *sizes(rng, 1) * 2]).round()
    single("Det", x).check(expected=[np.asarray(np.linalg.det(x))])


@seeded(8)
def test_losses(rng):
    rest = sizes(rng, int(rng.integers(3)))
    operands = [values(rng, [6, 4, *rest]), rng.integers(0, 4, [6, *rest]), pick(rng, None, floats(rng.random(4)))]
    attributes = {"reduction": pick(rng, "mean", "sum", "none"), **pick(rng, {}, {"ignore_index": 1})}
    single(pick(rng, "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"), *operands, **attributes).check()


@pytest.mark.parametrize("operator", ["Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"])
def test_trigonometry(operator):
    single(operator, np.float32([0, -0.5, 0.99, 1, -3, 20, np.nan])).check()


@pytest.mark.parametrize(("operator", "function"), [("Log1p", np.log1p), ("Expm1", np.expm1)])
def test_small_arguments_keep_their_precision(operator, function):
    x = np.float32([1e-30, -1e-8, 3e-7, -1e-4, 0.01, -0.9, 1, 50, np.inf, np.nan])
    y = load(single(operator, x, opset=29).model(), "cpu").run(x)
    np.testing.assert_allclose(y, function(x), rtol=2e-6)


@pytest.mark.parametrize(
    ("operator", "attributes", "mean", "deviation"),
    [
        ("RandomNormalLike", {"mean": 3.0, "scale": 2.0}, 3, 2),
        ("RandomUniformLike", {"low": -1.0, "high": 5.0}, 2, 3**0.5),
        ("Bernoulli", {}, 0.2, 0.4),
    ],
)
def test_noise_is_new_in_each_run_and_node(operator, attributes, mean, deviation):
    network = single(operator, np.full([20_000], 0.2, np.float32), seed=1.0, **attributes)
    network.add(operator, "x0", seed=2.0, **attributes)
    session = load(network.model(["y0_0", "y1_0"])).session()
    draws = np.array([noise for _ in range(2) for noise in session.run(network.feeds).values()])
    np.testing.assert_allclose(draws.mean(1), mean, atol=0.05 * deviation)
    np.testing.assert_allclose(draws.std(1), deviation, rtol=0.05)
    np.testing.assert_allclose(np.corrcoef(draws), np.eye(4), atol=0.05)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_resized_integers_are_rounded_to_the_nearest(rng, dtype, mode):
    # With these scales, every weight and sum is exact in float32.
    x, scales = values(rng, [1, 2, 5, 6], dtype), floats([1, 1, 2, 0.5])
    reals = single("Resize", np.float32(x), None, scales, mode=mode)
    [exact] = run_peer(reals.model(), reals.feeds)
    limits = np.iinfo(dtype)
    expected = np.clip(np.rint(np.float64(exact)), limits.min, limits.max).astype(dtype)
    single("Resize", x, None, scales, mode=mode).check(expected=[expected])
