"""Writes a network as TensorFlow's converter would."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray
from tflite_writer import Function, Node, Tensor, describe_functions, options, serialize

from .network import Layer, Network, Value, quantize_weights

# Operators that take their operands as they are, with the table of their options and its fields.
BARE = ["relu", "tanh", "hard_swish", "elu", "exp", "sin", "abs", "floor", "maximum", "prelu"]
PLAIN: dict[str, tuple[str, str, dict[str, object]]] = {
    **{kind: (kind.upper(), "", {}) for kind in BARE},
    **{kind: (kind.upper(), kind.title(), {}) for kind in ("add", "sub", "mul", "div", "gelu")},
    "sigmoid": ("LOGISTIC", "", {}),
    "leaky_relu": ("LEAKY_RELU", "LeakyRelu", {"alpha": 0.01}),
    "softmax": ("SOFTMAX", "Softmax", {"beta": 1.0}),
    "matmul": ("BATCH_MATMUL", "BatchMatMul", {}),
}


def constant(data: NDArray[Any], scales: Sequence[float] = (), axis: int = 0) -> Tensor:
    return Tensor(data.dtype.name, data.shape, data, list(scales), [0] * len(scales), axis, is_constant=True)


def integers(values: object) -> Tensor:
    return constant(np.array(values, np.int32))


class Writer:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.tensors: dict[Value, Tensor] = {}
        self.nodes: list[Node] = []

    def tensor(self, value: Value) -> Tensor:
        if value not in self.tensors:
            made = self.tensors[value] = Tensor(value.dtype, value.shape, value.data)
            made.is_constant = value.data is not None and value not in self.network.inputs
            if value.scale:
                made.dtype, made.scale, made.zero_point = "int8", [value.scale], [value.zero_point]
                if value.data is not None:
                    made.data = (np.rint(value.data / value.scale) + value.zero_point).astype(np.int8)
        return self.tensors[value]

    def weights(self, layer: Layer, depthwise: bool = False) -> tuple[Tensor, Tensor]:
        weights, bias = self.network.draw_weights(layer)
        order = (3, 1, 2, 0) if depthwise else range(weights.ndim)
        if not self.network.quantized:
            return constant(weights.transpose(order)), constant(bias)
        stored, scales = quantize_weights(weights)
        units = scales * np.float32(layer.inputs[0].scale)
        return (
            constant(stored.transpose(order), scales.tolist(), 3 if depthwise else 0),
            constant(np.rint(bias / units).astype(np.int32), units.tolist()),
        )

    def layer_norm(self, x: Tensor, scale: Tensor, bias: Tensor) -> list[Tensor]:
        """Spells out all but the last addition, and returns its operands."""
        summary = (*x.shape[:-1], 1)

        def step(name: str, inputs: list[Tensor], shape: tuple[int, ...], settings: object = None) -> Tensor:
            self.nodes.append(Node(name, [*inputs], [Tensor("float32", shape)], settings))
            return self.nodes[-1].outputs[0]

        def mean(of: Tensor) -> Tensor:
            return step("MEAN", [of, integers([-1])], summary, options("Reducer", keepDims=True))

        centre = mean(x)
        variance = mean(step("SQUARED_DIFFERENCE", [x, centre], x.shape))
        raised = step("ADD", [variance, constant(np.array(1e-5, np.float32))], summary, options("Add"))
        centred = step("SUB", [x, centre], x.shape, options("Sub"))
        normal = step("MUL", [centred, step("RSQRT", [raised], summary)], x.shape, options("Mul"))
        return [step("MUL", [normal, scale], x.shape, options("Mul")), bias]

    def operator(self, layer: Layer) -> tuple[str, list[Tensor], object]:
        inputs, given, shape = list(map(self.tensor, layer.inputs)), layer.settings, layer.output.shape
        x = inputs[0]
        window = {"padding": schema.Padding.SAME, "strideH": given.get("stride"), "strideW": given.get("stride")}
        match layer.kind:
            case "conv":
                window |= {"dilationHFactor": given["dilation"], "dilationWFactor": given["dilation"]}
                window["fusedActivationFunction"] = int(given["relu"])
                if given["groups"] == 1 or given["groups"] < x.shape[3]:
                    return "CONV_2D", [x, *self.weights(layer)], options("Conv2D", **window)
                settings = options("DepthwiseConv2D", depthMultiplier=shape[3] // x.shape[3], **window)
                return "DEPTHWISE_CONV_2D", [x, *self.weights(layer, depthwise=True)], settings
            case "transposed_conv":
                weights, bias = self.weights(layer)
                return "TRANSPOSE_CONV", [integers(shape), weights, x, bias], options("TransposeConv", **window)
            case "dense":
                return "FULLY_CONNECTED", [x, *self.weights(layer)], options("FullyConnected", keepNumDims=True)
            case "max_pool" | "average_pool":
                settings = options("Pool2D", filterHeight=given["side"], filterWidth=given["side"], **window)
                return f"{layer.kind.upper()}_2D", inputs, settings
            case "resize_nearest":
                return "RESIZE_NEAREST_NEIGHBOR", [x, integers(shape[1:3])], options("ResizeNearestNeighbor")
            case "resize_linear":
                return "RESIZE_BILINEAR", [x, integers(shape[1:3])], options("ResizeBilinear", halfPixelCenters=True)
            case "depth_to_space":
                return "DEPTH_TO_SPACE", inputs, options("DepthToSpace", blockSize=given["block"])
            case "convert":
                return "QUANTIZE" if layer.output.scale else "DEQUANTIZE", inputs, None
            case "mean" | "reduce_max":
                return layer.kind.upper(), [x, integers(given["axes"])], options("Reducer", keepDims=True)
            case "arg_max":
                return "ARG_MAX", [x, integers(given["axis"])], options("ArgMax", outputType=schema.TensorType.INT64)
            case "top_k":
                return "TOPK_V2", [x, integers(shape[-1])], None
            case "cumulative_sum":
                return "CUMSUM", [x, integers(given["axis"])], options("Cumsum")
            case "transpose":
                return "TRANSPOSE", [x, integers(given["order"])], None
            case "reshape":
                return "RESHAPE", [x, integers(shape)], None
            case "concat":
                return "CONCATENATION", inputs, options("Concatenation", axis=given["axis"])
            case "pad" | "mirror_pad":
                margins = integers([[margin, margin] for margin in given["margins"]])
                return layer.kind.upper(), [x, margins], options("Pad" if layer.kind == "pad" else "MirrorPad")
            case "slice":
                bounds = map(integers, (given["starts"], x.shape, given["steps"]))
                return "STRIDED_SLICE", [x, *bounds], options("StridedSlice")
            case "gather":
                return "GATHER", inputs, options("Gather", axis=given["axis"])
            case "layer_norm":
                return "ADD", self.layer_norm(*inputs), options("Add")
        name, table, fields = PLAIN[layer.kind]
        return name, inputs, options(table, **fields) if table else None


def write(network: Network) -> bytes:
    writer = Writer(network)
    for layer in network.layers:
        name, inputs, settings = writer.operator(layer)
        outputs = [writer.tensor(layer.output)]
        if layer.kind == "top_k":
            outputs.append(Tensor("int32", layer.output.shape))
        writer.nodes.append(Node(name, [*inputs], outputs, settings))
    main = Function(list(map(writer.tensor, network.inputs)), writer.nodes, writer.nodes[-1].outputs[:1])
    return serialize(describe_functions(main))
