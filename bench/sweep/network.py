"""A short network that either format can be written from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, ...]

# The scale and int8 zero point that .tflite prescribes for these operators' results.
PRESCRIBED = {"sigmoid": (1 / 256, -128), "softmax": (1 / 256, -128), "tanh": (1 / 128, 0)}


@dataclass(eq=False)
class Value:
    """Activations lie within about 4 of zero. Those with a scale are 8-bit; the zero point is int8's."""

    shape: Shape
    dtype: str = "float32"  # if it has no scale
    scale: float = 0
    zero_point: int = 0
    data: NDArray[Any] | None = None  # a constant's real values, or an input's


@dataclass
class Layer:
    kind: str
    inputs: list[Value]
    output: Value
    settings: dict[str, Any] = field(default_factory=dict)


def quantize_weights(weights: NDArray[Any]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """With a scale for each entry of the first axis."""
    scales = np.abs(weights).max(tuple(range(1, weights.ndim)), keepdims=True) / 127
    return np.rint(weights / scales).astype(np.int8), scales.ravel().astype(np.float32)


class Network:
    """Pictures have the layout of the format that it is meant for. Windows are padded to ceil(size / stride)."""

    def __init__(self, quantized: bool, channels_first: bool) -> None:
        self.quantized = quantized
        self.channel_axis = 1 if channels_first else 3
        self.spatial_axes = (2, 3) if channels_first else (1, 2)
        self.inputs: list[Value] = []
        self.layers: list[Layer] = []
        self.products = 0
        self.rng = np.random.default_rng(0)

    def __str__(self) -> str:
        shapes = " and ".join("x".join(map(str, value.shape)) for value in self.inputs)
        texts = [" ".join(map(str, [layer.kind, *map(_brief, layer.settings.items())])) for layer in self.layers]
        return f"{shapes}: {'; '.join(texts)}"

    def activation(self, shape: Sequence[int]) -> Value:
        if not self.quantized:
            return Value(tuple(shape))
        return Value(tuple(shape), scale=self.rng.uniform(0.03, 0.04), zero_point=int(self.rng.integers(-9, 10)))

    def input(self, shape: Sequence[int], like: Value | None = None) -> Value:
        self.inputs.append(
            Value(tuple(shape), like.dtype, like.scale, like.zero_point) if like else self.activation(shape)
        )
        return self.inputs[-1]

    def constant(self, shape: Sequence[int]) -> Value:
        made = self.activation(shape)
        made.data = self.rng.uniform(0.5, 1.5, shape).astype(np.float32)
        return made

    def layout(self, batch: int, height: int, width: int, channels: int) -> Shape:
        return (batch, channels, height, width) if self.channel_axis == 1 else (batch, height, width, channels)

    def sizes(self, picture: Value) -> Shape:
        """Its batch, height, width and channels."""
        return tuple(picture.shape[axis] for axis in (0, *self.spatial_axes, self.channel_axis))

    def add(self, kind: str, inputs: list[Value], output: Value, **settings: Any) -> Value:
        self.layers.append(Layer(kind, inputs, output, settings))
        return output

    def compute(self, kind: str, inputs: list[Value], shape: Sequence[int] = (), **settings: Any) -> Value:
        """A layer whose result has a quantization of its own, and by default the operands' broadcast shape."""
        output = self.activation(shape or np.broadcast_shapes(*(value.shape for value in inputs)))
        if self.quantized and kind in PRESCRIBED:
            output.scale, output.zero_point = PRESCRIBED[kind]
        return self.add(kind, inputs, output, **settings)

    def move(self, kind: str, inputs: list[Value], shape: Sequence[int], **settings: Any) -> Value:
        """A layer whose result keeps the first operand's quantization."""
        return self.add(kind, inputs, Value(tuple(shape), "float32", inputs[0].scale, inputs[0].zero_point), **settings)

    def weighted(self, kind: str, x: Value, shape: Shape, weights: Shape, **settings: Any) -> Value:
        """`weights` are [outputs, taps..., depth]. They are drawn only when a file is written."""
        self.products += math.prod(shape) * math.prod(weights[1:])
        return self.compute(kind, [x], shape, weights=weights, **settings)

    def draw_weights(self, layer: Layer) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        shape = layer.settings["weights"]
        weights = (self.rng.random(shape, np.float32) - 0.5) * np.float32(3 / math.sqrt(math.prod(shape[1:])))
        return weights, self.rng.random(shape[0], np.float32) - 0.5

    def conv(
        self,
        x: Value,
        outputs: int,
        kernel: Shape,
        stride: int = 1,
        groups: int = 1,
        dilation: int = 1,
        relu: bool = True,
    ) -> Value:
        batch, height, width, channels = self.sizes(x)
        shape = self.layout(batch, -(-height // stride), -(-width // stride), outputs)
        weights = (outputs, *kernel, channels // groups)
        return self.weighted("conv", x, shape, weights, stride=stride, groups=groups, dilation=dilation, relu=relu)

    def dense(self, x: Value, outputs: int) -> Value:
        return self.weighted("dense", x, (*x.shape[:-1], outputs), (outputs, x.shape[-1]))

    def matmul(self, a: Value, b: Value) -> Value:
        self.products += math.prod(a.shape) * b.shape[-1]
        product = self.compute("matmul", [a, b], (*a.shape[:-1], b.shape[-1]))
        product.scale *= math.sqrt(a.shape[-1])
        return product

    def reduce(self, kind: str, x: Value, axes: Sequence[int]) -> Value:
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        return (self.move if kind == "reduce_max" else self.compute)(kind, [x], shape, axes=tuple(axes))

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        return self.move("transpose", [x], [x.shape[axis] for axis in order], order=tuple(order))

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        return self.move("reshape", [x], shape)

    def concat(self, parts: list[Value], axis: int) -> Value:
        shape = list(parts[0].shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        for part in parts:
            part.scale, part.zero_point = parts[0].scale, parts[0].zero_point
        return self.move("concat", parts, shape, axis=axis)


def _brief(setting: tuple[str, Any]) -> str:
    name, value = setting
    return f"{name}={'x'.join(map(str, value)) if isinstance(value, tuple) else value}"
