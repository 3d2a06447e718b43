#!/usr/bin/env python3
"""Converts Keras applications to .tflite, in float32 and int8, with seeded random weights. It needs TensorFlow."""

import argparse
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

NETWORKS = ["EfficientNetV2B0", "InceptionV3", "NASNetMobile", "Xception"]


def convert(name: str, batch: int, size: int, folder: Path) -> None:
    keras.utils.set_random_seed(0)
    shape = (size, size, 3)
    picture = keras.Input(shape, batch_size=batch)
    network = getattr(keras.applications, name)(weights=None, input_tensor=picture, classifier_activation=None)
    rng = np.random.default_rng(0)
    samples = rng.random((2, batch, *shape), np.float32)
    # Batch norms take one batch's statistics, or else the signal would die out and the outputs would check nothing.
    for layer in network.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.beta.assign(rng.normal(1, 0.2, layer.beta.shape))
    network(samples[0], training=True)

    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    stem = f"{name.lower()}_{batch}x{size}"
    (folder / f"{stem}_f32.tflite").write_bytes(converter.convert())
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([sample] for sample in samples)
    converter.inference_input_type = converter.inference_output_type = tf.int8
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    (folder / f"{stem}_i8.tflite").write_bytes(converter.convert())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("networks", nargs="*", default=NETWORKS, help="names in keras.applications")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--size", type=int, default=224, help="of the picture")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.networks:
        convert(name, options.batch, options.size, options.folder)


if __name__ == "__main__":
    main()
