"""A model that returns its input shows what a picture became. Pillow says what it should be."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps
from tiny_models import identity, quantized_identity

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
PICTURE = Image.fromarray(PIXELS)
GREY = np.asarray(PICTURE.convert("L"))


@pytest.fixture
def seen(outputs_of):
    """What a uint8 input of the given shape gets."""
    return lambda shape, *arguments: outputs_of(identity(shape, np.uint8), *arguments)["y"].astype(int)


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ([1, 6, 8, 3], [], PIXELS[None]),
        ([1, 6, 8, 3], ["--bgr"], PIXELS[None, ..., ::-1]),
        ([None, 3, 6, 8], [], PIXELS.transpose(2, 0, 1)[None]),
        ([6, 8, 3], [], PIXELS),
        ([1, None, None, 3], [], PIXELS[None]),
        ([None] * 4, ["--layout", "nchw"], PIXELS.transpose(2, 0, 1)[None]),
    ],
)
def test_lays_out_colour(seen, save, shape, options, expected):
    np.testing.assert_array_equal(seen(shape, save("x.png", PICTURE), *options), expected.astype(int), strict=True)


@pytest.mark.parametrize("shape", [[1, 6, 8, 1], [1, 1, 6, 8], [1, 6, 8], [None, 6, 8]])
def test_lays_out_grey(seen, save, shape):
    np.testing.assert_allclose(seen(shape, save("x.png", PICTURE)).squeeze(), GREY, atol=2)


def test_flattens_a_square(seen, save):
    np.testing.assert_array_equal(seen([1, 36], save("x.png", Image.fromarray(GREY[:, :6]))), [GREY[:, :6].ravel()])


def test_a_free_side_keeps_the_proportions(seen, save):
    assert seen([1, 3, 12, None], save("x.png", PICTURE)).shape == (1, 3, 12, 16)
    assert seen([1, None, 16, 3], "x.png").shape == (1, 12, 16, 3)


@pytest.mark.parametrize(("shape", "words"), [([1, 3, 8, 3], "--layout"), ([2, 6, 8, 3], ".npy"), ([1, 10], ".npy")])
def test_does_not_guess_a_layout(cli_error, save, shape, words):
    assert words in cli_error("run", save("model", identity(shape, np.uint8)), save("x.png", PICTURE))


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("PNG", "L"), ("PNG", "P"), ("PNG", "1"), ("BMP", "RGB"), ("BMP", "P"), ("JPEG", "L"), ("JPEG", "CMYK")],
)
def test_reads_each_kind_by_content(seen, save, tmp_path, kind, mode):
    save("picture", PICTURE.convert(mode), format=kind)
    expected = Image.open(tmp_path / "picture").convert("RGB")
    np.testing.assert_allclose(seen([6, 8, 3], "picture"), expected, atol=2 * (kind == "JPEG"))


def test_keeps_sixteen_bits(outputs_of, save):
    samples = np.arange(48, dtype=np.uint16).reshape(6, 8) * 1361
    result = outputs_of(identity([1, 6, 8]), save("x.png", Image.fromarray(samples)), "--pixel-range", "0,65535")
    np.testing.assert_allclose(result["y"][0], samples, atol=0.01)


def interlaced_png(pixels):
    """Of RGB or RGBA in 8 or 16 bits, which Pillow cannot write."""
    height, width, channels = pixels.shape
    adam7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    rows = b"".join(b"\0" + row.tobytes() for y, x, down, across in adam7 for row in pixels[y::down, x::across])
    header = struct.pack(">IIBBxxB", width, height, 8 * pixels.itemsize, {3: 2, 4: 6}[channels], 1)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = [struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks]
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.parametrize("dtype", ["u1", ">u2"])
@pytest.mark.parametrize("channels", [3, 4])
def test_reads_an_interlaced_png(outputs_of, save, dtype, channels):
    white = np.iinfo(dtype).max
    pixels = np.random.default_rng(0).integers(0, white + 1, (11, 9, channels)).astype(dtype)
    result = outputs_of(identity([11, 9, 3]), save("x.png", interlaced_png(pixels)), "--pixel-range", "0,1")
    alpha = pixels[..., 3:] / white if channels == 4 else 1
    np.testing.assert_allclose(result["y"], 1 - (1 - pixels[..., :3] / white) * alpha, atol=1.01 / 65535)


def test_shows_transparency_on_white(seen, save):
    picture = Image.fromarray(np.dstack([PIXELS, GREY]))
    expected = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    np.testing.assert_allclose(seen([6, 8, 3], save("x.png", picture)), expected, atol=1)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_turns_a_jpeg_upright(seen, save, tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    save("x.jpg", PICTURE, exif=exif, subsampling=0)
    expected = ImageOps.exif_transpose(Image.open(tmp_path / "x.jpg"))
    np.testing.assert_allclose(seen([1, None, None, 3], "x.jpg")[0], expected, atol=3)


@pytest.mark.parametrize("size", [(224, 224), (20, 16), (500, 4), (2, 301), (902, 900)])
@pytest.mark.parametrize("source", [(451, 300), (7, 1)])
def test_resizes_as_pillow_does(seen, save, source, size):
    noise = Image.fromarray(np.random.default_rng(1).integers(0, 256, (source[1], source[0], 3), np.uint8))
    result = seen([1, size[1], size[0], 3], save("x.png", noise))
    np.testing.assert_allclose(result[0], noise.resize(size, Image.Resampling.BILINEAR), atol=1)


@pytest.mark.parametrize("kind", ["png", "jpg", "bmp"])
def test_a_cut_off_picture_gets_one_message(cli_error, save, tmp_path, kind):
    whole = (tmp_path / save(f"whole.{kind}", PICTURE.resize((64, 64)))).read_bytes()
    message = cli_error("run", save("model", identity([6, 8, 3], np.uint8)), save("cut", whole[: -len(whole) // 4]))
    assert "cut off" in message


def test_any_changed_byte_of_a_png_is_an_error(cli_error, save, tmp_path):
    whole = (tmp_path / save("whole.png", PICTURE, dpi=(72, 72))).read_bytes()
    model = save("model", identity([6, 8, 3], np.uint8))
    for position in range(4, len(whole), 5):
        damaged = bytearray(whole)
        damaged[position] ^= 0x10
        assert "the picture " in cli_error("run", model, save("damaged", bytes(damaged)))


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_that_ends_well_but_lacks_data_is_an_error(cli_error, save, tmp_path, progressive):
    whole = (tmp_path / save("whole.jpg", PICTURE.resize((256, 256)), progressive=progressive)).read_bytes()
    model = save("model", identity([6, 8, 3], np.uint8))
    assert "Corrupt JPEG data" in cli_error("run", model, save("short", whole[:-200] + whole[-2:]))


def test_a_faulty_colour_profile_is_no_damage(seen, save):
    np.testing.assert_array_equal(seen([6, 8, 3], save("x.png", PICTURE, icc_profile=b"none")), PIXELS)


@pytest.mark.parametrize(("mode", "key"), [("P", 0), ("L", int(GREY[0, 0])), ("RGB", tuple(PIXELS[0, 0].tolist()))])
def test_shows_a_transparent_colour_as_white(seen, save, tmp_path, mode, key):
    save("x.png", PICTURE.convert(mode, palette=Image.Palette.ADAPTIVE), transparency=key)
    stored = np.asarray(Image.open(tmp_path / "x.png").convert("RGBA"))
    assert not stored[..., 3].all()
    np.testing.assert_array_equal(seen([6, 8, 3], "x.png"), np.where(stored[..., 3:], stored[..., :3], 255))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--pixel-range -1,1", PIXELS / 127.5 - 1),
        ("--pixel-range 1,0", 1 - PIXELS / 255),
        ("--mean 100 --std 50", (PIXELS - 100.0) / 50),
        ("--pixel-range 0,1 --mean .1,.2,.3 --std .5,.6,.7", (PIXELS / 255 - [0.1, 0.2, 0.3]) / [0.5, 0.6, 0.7]),
    ],
)
def test_scales_as_the_options_say(outputs_of, save, options, expected):
    result = outputs_of(identity([6, 8, 3]), *options.split(), save("x.png", PICTURE))["y"]
    np.testing.assert_allclose(result, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "scale", "zero_point"),
    [(np.int8, 1 / 255, -128), (np.int8, 1.0, -128), (np.int8, 1 / 127.5, -1), (np.uint8, 1 / 128, 128)],
)
def test_quantization_over_a_usual_range_settles_the_scaling(outputs_of, save, dtype, scale, zero_point):
    result = outputs_of(quantized_identity([6, 8, 3], dtype, scale, zero_point), save("x.png", PICTURE))["y"]
    np.testing.assert_array_equal(result, PIXELS.astype(int) + np.iinfo(dtype).min)


def test_an_option_overrides_the_quantization(outputs_of, save):
    model = quantized_identity([6, 8, 3], np.int8, 1 / 128, 0)
    result = outputs_of(model, save("x.png", PICTURE), "--pixel-range", "0,0.5")["y"]
    np.testing.assert_array_equal(result, np.rint(PIXELS / 255 * 64))


@pytest.mark.parametrize("model", [identity([6, 8, 3]), quantized_identity([6, 8, 3], np.int8, 0.0187, -14)], ids=len)
def test_an_unknown_scaling_names_the_option(cli_error, save, model):
    assert "--pixel-range 0,1 or --pixel-range -1,1" in cli_error("run", save("model", model), save("x.png", PICTURE))


@pytest.mark.parametrize(("scale", "pixel_range"), [(1 / 255, "0,255"), (1 / 255, "-1,1"), (1.0, "0,1")])
def test_a_scaling_that_the_input_cannot_hold_is_refused(cli_error, save, scale, pixel_range):
    model = save("model", quantized_identity([6, 8, 3], np.int8, scale, -128))
    assert "mostly lost" in cli_error("run", model, save("x.png", PICTURE), "--pixel-range", pixel_range)
