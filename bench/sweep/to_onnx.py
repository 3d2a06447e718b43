"""Writes a network as ONNX. An 8-bit one has the QDQ form, with the uint8 activations that suit ONNX Runtime."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from .network import Layer, Network, Value, quantize_weights

NAMES = {
    "maximum": "Max",
    "prelu": "PRelu",
    "matmul": "MatMul",
    "layer_norm": "LayerNormalization",
    "mean": "ReduceMean",
}


class Writer:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.names = {value: f"input{index}" for index, value in enumerate(network.inputs)}
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, data: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(data, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def integers(self, values: object) -> str:
        return self.constant(np.array(values, np.int64))

    def node(self, name: str, inputs: list[str], outputs: int = 1, **attributes: Any) -> str:
        results = [f"node{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(name, inputs, results, **attributes))
        return results[0]

    def converted(self, operator: str, name: str, value: Value) -> str:
        if not value.scale:
            return name
        scale, zero_point = np.array(value.scale, np.float32), np.array(value.zero_point + 128, np.uint8)
        return self.node(operator, [name, self.constant(scale), self.constant(zero_point)])

    def read(self, value: Value) -> str:
        if value not in self.names and value.data is not None:
            stored = (
                (np.rint(value.data / value.scale) + value.zero_point + 128).astype(np.uint8) if value.scale else None
            )
            self.names[value] = self.constant(value.data if stored is None else stored)
        return self.converted("DequantizeLinear", self.names[value], value)

    def weights(self, layer: Layer, order: tuple[int, ...]) -> list[str]:
        weights, bias = self.network.draw_weights(layer)
        if not self.network.quantized:
            return [self.constant(weights.transpose(order)), self.constant(bias)]

        def dequantized(stored: NDArray[Any], scales: NDArray[Any], axis: int) -> str:
            operands = [stored, scales, np.zeros(scales.shape, stored.dtype)]
            return self.node("DequantizeLinear", list(map(self.constant, operands)), axis=axis)

        stored, scales = quantize_weights(weights)
        units = scales * np.float32(layer.inputs[0].scale)
        return [
            dequantized(stored.transpose(order), scales, order.index(0)),
            dequantized(np.rint(bias / units).astype(np.int32), units, 0),
        ]

    def dense(self, layer: Layer) -> str:
        """As a Gemm over rows, which ONNX Runtime runs in integers with its bias."""
        x = layer.inputs[0]
        rows = Value((), x.dtype, x.scale, x.zero_point)
        self.names[rows] = self.node("Reshape", [self.names[x], self.integers([-1, x.shape[-1]])])
        product = self.node("Gemm", [self.read(rows), *self.weights(layer, (0, 1))], transB=1)
        stored = self.converted("QuantizeLinear", product, layer.output)
        return self.node("Reshape", [stored, self.integers(layer.output.shape)])

    def real_result(self, layer: Layer) -> str:
        inputs, given, shape = list(map(self.read, layer.inputs)), layer.settings, layer.output.shape
        x, sizes = inputs[0], layer.inputs[0].shape
        name = NAMES.get(layer.kind, layer.kind.title().replace("_", ""))
        stride = given.get("stride", 1)

        def window(kernel: tuple[int, ...], dilation: int = 1) -> dict[str, Any]:
            reaches = [(taps - 1) * dilation for taps in kernel]
            pads = [reach // 2 for reach in reaches] + [reach - reach // 2 for reach in reaches]
            return {"kernel_shape": kernel, "strides": [stride] * 2, "pads": pads}

        settings: dict[str, Any]
        match layer.kind:
            case "conv":
                settings = window(given["weights"][1:3], given["dilation"]) | {"dilations": [given["dilation"]] * 2}
                y = self.node(name, [x, *self.weights(layer, (0, 3, 1, 2))], group=given["groups"], **settings)
                if given["relu"] and layer.output.scale:
                    layer.output.zero_point = -128  # as a quantizer leaves it, so that the ReLU goes
                return self.node("Relu", [y]) if given["relu"] else y
            case "transposed_conv":
                excess = given["weights"][1] - stride
                cut = max(excess, 0)
                settings = {"pads": [cut // 2] * 2 + [cut - cut // 2] * 2, "output_padding": [cut - excess] * 2}
                return self.node(
                    "ConvTranspose", [x, *self.weights(layer, (3, 0, 1, 2))], strides=[stride] * 2, **settings
                )
            case "max_pool" | "average_pool":
                return self.node(name, inputs, **window((given["side"],) * 2))
            case "resize_nearest":
                settings = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
                return self.node("Resize", [x, "", "", self.integers(shape)], **settings)
            case "resize_linear":
                return self.node("Resize", [x, "", "", self.integers(shape)], mode="linear")
            case "depth_to_space":
                return self.node(name, inputs, blocksize=given["block"], mode="CRD")
            case "convert":
                return x
            case "mean" if given["axes"] == (2, 3):
                return self.node("GlobalAveragePool", inputs)
            case "mean" | "reduce_max":
                return self.node(name, [x, self.integers(given["axes"])])
            case "arg_max":
                return self.node(name, inputs, axis=given["axis"], keepdims=0)
            case "top_k":
                return self.node(name, [x, self.integers(shape[-1:])], outputs=2)
            case "cumulative_sum":
                return self.node("CumSum", [x, self.integers(given["axis"])])
            case "transpose":
                return self.node(name, inputs, perm=given["order"])
            case "reshape":
                return self.node(name, [x, self.integers(shape)])
            case "concat" | "gather":
                return self.node(name, inputs, axis=given["axis"])
            case "pad" | "mirror_pad":
                mode = "constant" if layer.kind == "pad" else "reflect"
                return self.node("Pad", [x, self.integers(given["margins"] * 2)], mode=mode)
            case "slice":
                bounds = (given["starts"], sizes, range(len(sizes)), given["steps"])
                return self.node(name, [x, *map(self.integers, bounds)])
        return self.node(name, inputs)

    def port(self, value: Value) -> onnx.ValueInfoProto:
        element = helper.np_dtype_to_tensor_dtype(np.dtype("uint8" if value.scale else value.dtype))
        return helper.make_tensor_value_info(self.names[value], element, value.shape)


def write(network: Network) -> bytes:
    writer = Writer(network)
    for layer in network.layers:
        if layer.kind == "dense":
            writer.names[layer.output] = writer.dense(layer)
        else:
            writer.names[layer.output] = writer.converted("QuantizeLinear", writer.real_result(layer), layer.output)
    inputs, outputs = list(map(writer.port, network.inputs)), [writer.port(network.layers[-1].output)]
    graph = helper.make_graph(writer.nodes, "sweep", inputs, outputs, writer.constants)
    return bytes(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9).SerializeToString()
    )
