"""Races the opencl backend against PyTorch with cuDNN on one NVIDIA GPU, and prints a Markdown table."""

import argparse
import copy
import itertools
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import torch
import torchvision
import transformers
from torch._inductor import config as inductor

TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2}
TOKENS = 128


class MiniLm(torch.nn.Module):  # type: ignore[misc]
    """all-MiniLM-L6-v2's architecture."""

    def __init__(self, attention: str) -> None:
        super().__init__()
        sizes = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
        config = transformers.BertConfig(**sizes, attn_implementation=attention)
        self.bert = transformers.BertModel(config, add_pooling_layer=False)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        # The library's own way to this mask looks at its values on the host, which a CUDA graph cannot capture.
        hidden = self.bert.embeddings(input_ids=ids)
        bias = (1 - mask[:, None, None, :].to(hidden.dtype)) * torch.finfo(hidden.dtype).min
        result: torch.Tensor = self.bert.encoder(hidden, attention_mask=bias).last_hidden_state
        return result


def fold_batch_norms(module: torch.nn.Module) -> None:
    """Gives PyTorch the folded weights that Tenon makes for itself."""
    for (name, first), (next_name, second) in itertools.pairwise(list(module.named_children())):
        if isinstance(first, torch.nn.Conv2d) and isinstance(second, torch.nn.BatchNorm2d):
            setattr(module, name, torch.nn.utils.fuse_conv_bn_eval(first, second))
            setattr(module, next_name, torch.nn.Identity())
    for child in module.children():
        fold_batch_norms(child)


def make_network(name: str, attention: str = "sdpa") -> torch.nn.Module:
    """With seeded random weights, scaled so that every layer's results keep a spread of about 1."""
    torch.manual_seed(0)
    if name == "minilm":
        return MiniLm(attention).eval()
    network: torch.nn.Module = torchvision.models.get_model(name)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None
            torch.nn.init.normal_(module.bias, 1, 0.2)
            torch.nn.init.constant_(module.weight, 0.5)
    network.train()(torch.randn(2, 3, 224, 224))
    fold_batch_norms(network.eval())
    return network


@dataclass(frozen=True)
class Case:
    network: str
    precision: str
    batch: int

    def inputs(self) -> tuple[torch.Tensor, ...]:
        torch.manual_seed(1)
        if self.network != "minilm":
            return (torch.randn(self.batch, 3, 224, 224),)
        return torch.randint(30000, (self.batch, TOKENS)), (torch.arange(TOKENS) < 120).long().repeat(self.batch, 1)

    def folder(self, root: Path) -> Path:
        return root / f"{self.network}_{self.precision}_{self.batch}"


def run_tenon(case: Case, root: Path, args: argparse.Namespace) -> tuple[str, dict[str, float]]:
    """The device's name, and the times."""
    folder = case.folder(root)
    options = [f"precision={case.precision}", f"cache={root / 'cache'}", *args.option]
    command = [args.runner.absolute(), folder / "model.onnx", folder, str(case.batch), *options]
    text = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    (folder / "steps.tsv").write_text(text)
    device, *lines = text.splitlines()
    return device, {name: float(value) for name, value in (line.split("\t") for line in lines)}


def export(case: Case, root: Path) -> np.ndarray:
    """Writes the model and its inputs, and returns the right output."""
    folder = case.folder(root)
    folder.mkdir(parents=True, exist_ok=True)
    network, inputs = make_network(case.network, attention="eager"), case.inputs()
    for index, tensor in enumerate(inputs):
        tensor.numpy().tofile(folder / f"{index}.bin")
    names = [f"input{index}" for index in range(len(inputs))]
    free = {name: {0: "batch"} for name in names} if case.batch > 1 else None
    first = tuple(tensor[:2] for tensor in inputs)
    torch.onnx.export(network, first, folder / "model.onnx", dynamo=False, input_names=names, dynamic_axes=free)
    return np.asarray(network.cuda()(*(tensor.cuda() for tensor in inputs)).cpu().numpy().ravel())


def capture(function: Callable[..., torch.Tensor], inputs: list[torch.Tensor]) -> Callable[[], None]:
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            function(*inputs)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        function(*inputs)
    replay: Callable[[], None] = graph.replay
    return replay


def median_microseconds(run: Callable[[], None]) -> float:
    """As gpu_runner measures: each run is waited for."""
    times: list[float] = []
    first = time.perf_counter()
    while (start := time.perf_counter()) < first + 0.4:
        run()
        torch.cuda.synchronize()
        if start > first + 0.1:
            times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def compete(case: Case, root: Path, args: argparse.Namespace, referee: Connection) -> None:
    """Prepares at the same time as the other cases, and then has the GPU to itself at each of the referee's words."""
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    inductor.freezing = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    # This has cuDNN forget the algorithms that it picks while the GPU is shared.
    torch.backends.cudnn.deterministic = True
    expected = export(case, root)
    dtype = torch.float16 if case.precision == "fp16" else torch.float32
    network = make_network(case.network).to("cuda", dtype)
    inputs = [tensor.to("cuda", dtype if tensor.is_floating_point() else None) for tensor in case.inputs()]
    variants = {"graph": (network, inputs)}
    if case.network != "minilm":
        last = torch.channels_last
        variants["graph, channels last"] = (
            copy.deepcopy(network).to(memory_format=last),
            [inputs[0].contiguous(memory_format=last)],
        )
    if not args.no_compile:
        # Frozen weights are laid out once, as Tenon's are. Capturing the result spares it its guards and copies.
        for name, (module, tensors) in list(variants.items()):
            compiled = torch.compile(copy.deepcopy(module))
            compiled(*tensors)
            variants[name.replace("graph", "compiled")] = (compiled, tensors)
    if "tune=on" not in args.option:
        run_tenon(case, root, args)
    referee.send(None)

    referee.recv()
    torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = False, True
    peers = {name: median_microseconds(capture(*variant)) for name, variant in variants.items()}
    if "tune=on" in args.option:
        run_tenon(case, root, args)
    device, ours = run_tenon(case, root, args)
    actual = np.fromfile(case.folder(root) / "output.bin", np.float32)
    referee.send((device, ours, peers, float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))))


def race(cases: list[Case], root: Path, args: argparse.Namespace) -> bool:
    context = multiprocessing.get_context("fork")
    pipes = []
    for case in cases:
        ours, theirs = context.Pipe()
        context.Process(target=compete, args=(case, root, args, theirs), daemon=True).start()
        theirs.close()
        pipes.append(ours)
    for pipe in pipes:
        pipe.recv()

    print("| Model | Precision | Batch | Tenon, µs | Ratio | Error | Warm start, ms | PyTorch, µs |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: | --- |")
    all_agree = True
    for case, pipe in zip(cases, pipes, strict=True):
        pipe.send(None)
        device, times, peers, error = pipe.recv()
        all_agree &= error <= TOLERANCES[case.precision]
        listed = "; ".join(f"{name} {value:.0f}" for name, value in peers.items())
        print(
            f"| {case.network} | {case.precision} | {case.batch} | {times['run']:.0f} "
            f"| {min(peers.values()) / times['run']:.2f} | {error:.1g} | {times['start'] / 1000:.0f} | {listed} |",
            flush=True,
        )
    print(f"\nTenon ran on {device}.")
    return all_agree


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runner", type=Path, help="the program gpu_runner")
    parser.add_argument("--networks", nargs="+", default=["mobilenet_v2", "efficientnet_b0", "resnet50", "minilm"])
    parser.add_argument("--precisions", nargs="+", choices=list(TOLERANCES), default=list(TOLERANCES))
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 32])
    parser.add_argument("--option", action="append", default=[], metavar="KEY=VALUE", help="for the opencl backend")
    parser.add_argument("--no-compile", action="store_true", help="leave torch.compile out, which takes minutes")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the models, and each one's time by step")
    args = parser.parse_args()
    cases = [Case(*fields) for fields in itertools.product(args.networks, args.precisions, args.batches)]
    with tempfile.TemporaryDirectory() as temporary:
        return 0 if race(cases, args.keep or Path(temporary), args) else 1


if __name__ == "__main__":
    sys.exit(main())
