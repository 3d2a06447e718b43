"""What the manual's Python fragments take for granted."""

import numpy
import onnx

import tenon

STREAM = """<ir_version: 9, opset_import: ["" : 19]>
model (float[1, 8] audio) => (float[1, 8] scores) { scores = Softmax(audio) }"""

model = tenon.load(onnx.parser.parse_model(STREAM).SerializeToString())
chunks = numpy.zeros((3, 1, 8), numpy.float32)
image = numpy.zeros((1, 4, 4, 3), numpy.uint8)
