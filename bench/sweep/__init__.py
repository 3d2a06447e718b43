"""Times single operators and short blocks, at seeded random shapes, beside LiteRT and ONNX Runtime."""
