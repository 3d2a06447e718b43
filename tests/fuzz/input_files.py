"""Writes small files of each kind that the command reads into a folder, in a subfolder for each fuzz target."""

import io
import sys
import wave
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

RAMP = np.arange(24).reshape(2, 3, 4)
ARRAYS = [RAMP.astype("f4"), np.asfortranarray(RAMP.astype(">i2")), RAMP > 5, np.float16(1), np.zeros([0, 2], "u8")]


def written(save, *arguments, **options):
    file = io.BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


def pictures():
    colour = Image.fromarray(np.arange(60, dtype=np.uint8).reshape(4, 5, 3) * 4)
    for mode in ["1", "L", "P", "RGB", "RGBA"]:
        yield from (written(colour.convert(mode).save, kind) for kind in ["BMP", "PNG"])
    turned = Image.Exif()
    turned[0x112] = 6
    for mode in ["L", "RGB", "CMYK"]:
        yield written(colour.convert(mode).save, "JPEG", exif=turned)


def save_sound(file, channels, width):
    with wave.open(file, "wb") as sound:
        sound.setparams((channels, width, 16000, 0, "NONE", ""))
        sound.writeframes(bytes(range(48)))


FILES = {
    "labels": [b"cat\ndog\n", b'\xef\xbb\xbf"1","cat",,\r\n"0","dog"\r\n', b"1: cat\n2. dog\n3.0,emu\n"],
    "lifetimes": [
        b"id,lower,upper,size\na,0,3,64\nb,2,5,32\nc,1,4,96\nd,4,6,128\ne,3,7,32\n",
        b'title\nlower;upper;size;alignment;offset;note\n0;2;8;4;;"a""b"\n1;3;8;;;\n0;3;16;8;;total\n',
        b"lower,upper,size\n-9223372036854775808,9223372036854775807,9223372036854775807\n0,1,9223372036854775807\n",
    ],
    "npy": [written(np.save, x) for x in ARRAYS],
    "npz": [written(save, *ARRAYS[:2], x=ARRAYS[2]) for save in [np.savez, np.savez_compressed]],
    "onnx_tensor": [
        *(numpy_helper.from_array(RAMP.astype(kind), "x").SerializeToString() for kind in ["f4", "f2", "i8", "?"]),
        *(
            helper.make_tensor("x", kind, [3], [0, 1, 1]).SerializeToString()
            for kind in [TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT4, TensorProto.UINT64]
        ),
    ],
    "picture": list(pictures()),
    "text_tensor": [
        b"1,2,3\n4,5,6\n",
        b'# note\nx;y\n1,5;"2"\n',
        b"name: 1e3 -inf nan true",
        b"+1\t18446744073709551615",
    ],
    "wav": [written(save_sound, channels, width) for channels, width in [(1, 1), (1, 2), (2, 3), (2, 4)]],
}

if __name__ == "__main__":
    for target, contents in FILES.items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for index, content in enumerate(contents):
            (folder / f"sample_{index}").write_bytes(content)
