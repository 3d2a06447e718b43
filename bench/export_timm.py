#!/usr/bin/env python3
"""Exports networks from timm to ONNX, with seeded random weights, for `race.py`. It needs PyTorch, timm and onnx."""

import argparse
from pathlib import Path

import timm
import torch

NETWORKS = [
    "convnext_atto",
    "deit_tiny_patch16_224",
    "densenet121",
    "edgenext_xx_small",
    "efficientvit_b0",
    "ghostnet_100",
    "hrnet_w18_small",
    "levit_128s",
    "mixnet_s",
    "mobilevit_xxs",
    "poolformer_s12",
    "regnety_004",
    "repvgg_a0",
    "resnext26ts",
    "swin_tiny_patch4_window7_224",
]


def export(name: str, batch: int, size: int, folder: Path) -> None:
    torch.manual_seed(0)
    network = timm.create_model(name)
    # Batch norms take one batch's statistics, or else the signal would die out and the outputs would check nothing.
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.normal_(module.weight, 0.7, 0.1)
            torch.nn.init.normal_(module.bias, 0.3, 0.2)
    with torch.no_grad():
        network.train()(torch.rand(4, 3, size, size) * torch.rand(4, 3, 1, 1))
    example = torch.rand(batch, 3, size, size)
    torch.onnx.export(
        network.eval(), (example,), folder / f"{name}_{batch}x{size}.onnx", dynamo=False, opset_version=17
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("networks", nargs="*", default=NETWORKS, help="timm's names (default: fifteen small ones)")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--size", type=int, default=224, help="of the picture; some networks take only 224")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.networks:
        export(name, options.batch, options.size, options.folder)


if __name__ == "__main__":
    main()
