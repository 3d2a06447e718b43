"""A reader of the container that follows docs/compiled-file.md alone, and models to compile."""

import ctypes
import struct
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
XXH3.restype, XXH3.argtypes = ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_size_t]


@dataclass
class Block:
    """An offset, a size and a checksum, which are stored at `place`."""

    content: bytearray
    place: int

    def __post_init__(self):
        self.offset, self.size, self.checksum = struct.unpack_from("<3Q", self.content, self.place)

    def read(self):
        return bytes(self.content[self.offset : self.offset + self.size])

    def seal(self):
        struct.pack_into("<Q", self.content, self.place + 16, XXH3(self.read(), self.size))


def text_at(content, place):
    """The text, and where it ends."""
    end = place + 8 + struct.unpack_from("<Q", content, place)[0]
    return bytes(content[place + 8 : end]), end


class Container:
    def __init__(self, path):
        self.content = content = bytearray(path.read_bytes())
        assert content[:16] == b"\x89TENON\r\n" + struct.pack("<Q", 1)
        self.table = Block(content, 16)
        self.sections = {}
        place = self.table.offset + 8
        for _ in range(struct.unpack_from("<Q", content, self.table.offset)[0]):
            name, place = text_at(content, place)
            self.sections[name.decode()] = Block(content, place)
            place += 24

    def graph(self):
        """Unlike the rest, this follows the cache's present form: the build, the signature, and then the graph."""
        _, place = text_at(self.content, text_at(self.content, self.sections["cache"].offset)[1])
        assert self.content[place] == 1
        return Block(self.content, place + 1)

    def sealed(self):
        """The content, with the sections' and the table's checksums put right."""
        for block in [*self.sections.values(), self.table]:
            block.seal()
        return bytes(self.content)


def save_layers(path, channels=8, batch=1, **saving):
    """A 3x3 convolution, whose weights are transposed and packed; a product; and a table that is read in place."""
    rng = np.random.default_rng(0)
    shapes = {"filters": (channels, channels, 3, 3), "matrix": (channels, 4 * channels), "table": (channels, 8, 8)}
    weights = [numpy_helper.from_array(rng.normal(size=shape).astype("f"), name) for name, shape in shapes.items()]
    nodes = [
        helper.make_node("Conv", ["x", "filters"], ["filtered"], pads=[1] * 4),
        helper.make_node("Add", ["filtered", "table"], ["sum"]),
        helper.make_node("Mul", ["sum", "sum"], ["square"]),
        helper.make_node("ReduceMax", ["square"], ["row"], axes=[2, 3], keepdims=0),
        helper.make_node("MatMul", ["row", "matrix"], ["y"]),
    ]
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [batch, channels, 8, 8])
    y = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [batch, 4 * channels])
    graph = helper.make_graph(nodes, "layers", [x], [y], weights)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path, **saving)
    return path


def result(model, batch=1):
    """The bits that a model of one input and one output gives on noise."""
    (spec,) = model.inputs
    noise = np.random.default_rng(1).uniform(-100, 100, (batch, *spec.shape[1:]))
    return model.run(noise.astype(spec.dtype)).tobytes()
