"""Checks that Tenon keeps its pace and its memory at scale. The exit status is 1 if a figure passes its bound.

graphs   A graph of 100,000 nodes loads in at most 15 times the processor time of one with 10,000, each as a new
         process's first. Later loads are shown too: there only the small graph finds its memory mapped and in cache.
memory   A million runs of a small model, and a thousand loads of a large one, leave resident memory flat.
weights  A model with more than 2 GB of external weights runs.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from onnx import helper, numpy_helper

import tenon

SAMPLE = Path(__file__).parents[1] / "examples/fashion/fashion_int8.tflite"
NODE_COUNTS = (10_000, 100_000)
MOST_RATIO = 15
MOST_GROWTH = 1 << 20
WIDTH = 16

TIME_LOADS = """
import sys, time, tenon
tenon.load(sys.argv[1])  # What happens once in a process would flatter the ratio.
for _ in range(3):
    start = time.thread_time()
    model = tenon.load(sys.argv[2], threads=1)
    print(time.thread_time() - start)
    del model
"""

# An operator, and the tensors that it reads. Tensor 0 is the input, and node n makes tensor n + 1.
Node = tuple[str, tuple[int, ...]]
TFLITE_NAMES = {"MatMul": "FULLY_CONNECTED", "Sigmoid": "LOGISTIC"}


def chain(count: int) -> Iterator[Node]:
    return ((["Sin", "Relu", "Softmax", "Neg"][n % 4], (n,)) for n in range(count))


def residual(count: int) -> Iterator[Node]:
    """Each product has weights of its own."""
    return ([("MatMul", (n,)), ("Relu", (n,)), ("Add", (n, n - 2)), ("Sigmoid", (n,))][n % 4] for n in range(count))


def fan(count: int) -> Iterator[Node]:
    """Half the nodes read the input, and a tree sums their results."""
    leaves = count // 2
    yield from (("MatMul", (0,)) for _ in range(leaves))
    yield from (("Add", (2 * n + 1, 2 * n + 2)) for n in range(leaves - 1))


def nested(count: int) -> Iterator[Node]:
    """As in a U-Net, all of the first half's results are alive in the middle."""
    half = count // 2
    yield from (("Sin", (n,)) for n in range(half))
    yield from (("Add", (half + n, half - n - 1)) for n in range(half))


def new_weights(rng: np.random.Generator) -> np.ndarray:
    return rng.random([WIDTH, WIDTH], np.float32)


def onnx_file(nodes: list[Node]) -> bytes:
    rng = np.random.default_rng(0)
    graph = onnx.GraphProto(name="scale")
    for index, (operator, reads) in enumerate(nodes):
        node = graph.node.add(op_type=operator, input=[f"t{read}" for read in reads], output=[f"t{index + 1}"])
        if operator == "MatMul":
            node.input.append(f"w{index}")
            graph.initializer.append(numpy_helper.from_array(new_weights(rng), f"w{index}"))
    for ports, index in ((graph.input, 0), (graph.output, len(nodes))):
        ports.append(helper.make_tensor_value_info(f"t{index}", onnx.TensorProto.FLOAT, [1, WIDTH]))
    return bytes(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()
    )


def tflite_file(nodes: list[Node]) -> bytes:
    rng = np.random.default_rng(0)
    names = sorted({operator for operator, _ in nodes})
    codes = [getattr(schema.BuiltinOperator, TFLITE_NAMES.get(name, name.upper())) for name in names]
    tensors = [schema.TensorT(shape=[1, WIDTH], name=f"t{index}") for index in range(len(nodes) + 1)]
    buffers = [schema.BufferT()]
    operators = []
    for index, (name, reads) in enumerate(nodes):
        operator = schema.OperatorT(opcodeIndex=names.index(name), inputs=list(reads), outputs=[index + 1])
        if name == "MatMul":
            operator.inputs += [len(tensors), -1]
            tensors.append(schema.TensorT(shape=[WIDTH, WIDTH], buffer=len(buffers)))
            buffers.append(schema.BufferT(data=new_weights(rng).view(np.uint8).ravel()))
        elif name == "Softmax":
            operator.builtinOptionsType = schema.BuiltinOptions.SoftmaxOptions
            operator.builtinOptions = schema.SoftmaxOptionsT(beta=1)
        operators.append(operator)
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code) for code in codes],
        subgraphs=[schema.SubGraphT(tensors=tensors, inputs=[0], outputs=[len(nodes)], operators=operators)],
        buffers=buffers,
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def load_seconds(path: Path) -> tuple[float, float]:
    """Of a new process's first load, and of its quickest later one."""
    done = subprocess.run([sys.executable, "-c", TIME_LOADS, SAMPLE, path], capture_output=True, check=True)
    first, *later = map(float, done.stdout.split())
    return first, min(later)


def check_graphs(folder: Path, rounds: int) -> bool:
    print("| Graph | First load, ms | Ratio | Later loads, ms | Ratio |\n| --- | ---: | ---: | ---: | ---: |")
    ratios = []
    for suffix, write in (("onnx", onnx_file), ("tflite", tflite_file)):
        for shape in (chain, residual, fan, nested):
            paths = [folder / f"{shape.__name__}_{count}.{suffix}" for count in NODE_COUNTS]
            for path, count in zip(paths, NODE_COUNTS, strict=True):
                if not path.exists():
                    path.write_bytes(write(list(shape(count))))
            first, later = np.min([[load_seconds(path) for path in paths] for _ in range(rounds)], axis=0).T
            cells = [f"{small * 1e3:.0f}, {large * 1e3:.0f} | {large / small:.1f}" for small, large in (first, later)]
            print(f"| {shape.__name__}, .{suffix} | {' | '.join(cells)} |", flush=True)
            ratios.append(first[1] / first[0])
    return bool(max(ratios) <= MOST_RATIO)


def resident_bytes() -> int:
    return 1024 * int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def stays_flat(what: str, count: int, call: Callable[[], object]) -> bool:
    for _ in range(count // 50):
        call()
    before = resident_bytes()
    for _ in range(count):
        call()
    growth = resident_bytes() - before
    print(f"{count:,} {what} change resident memory by {growth // 1024:+,} KB")
    return growth <= MOST_GROWTH


def check_memory(large_model: Path) -> bool:
    session = tenon.load(onnx_file(list(residual(8))), threads=1).session()
    feeds = {"t0": np.ones([1, WIDTH], np.float32)}
    runs = stays_flat("runs", 1_000_000, lambda: session.run(feeds))
    return stays_flat(f"loads of {large_model.name}", 1000, lambda: tenon.load(large_model)) and runs


def check_weights(folder: Path) -> bool:
    """Only the table's last row is written, so the file is nearly all a hole."""
    rows, last_row = 560_000, np.arange(1024, dtype=np.float32)
    with (folder / "table").open("wb") as file:
        file.seek((rows - 1) * last_row.nbytes)
        file.write(last_row.tobytes())
    table = onnx.TensorProto(name="table", data_type=onnx.TensorProto.FLOAT, dims=[rows, last_row.size])
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table")
    index = helper.make_tensor_value_info("index", onnx.TensorProto.INT64, [])
    row = helper.make_tensor_value_info("row", onnx.TensorProto.FLOAT, last_row.shape)
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "index"], ["row"])], "scale", [index], [row], [table]
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    (folder / "table.onnx").write_bytes(model.SerializeToString())
    is_right = np.array_equal(tenon.load(folder / "table.onnx").run(np.array(rows - 1)), last_row)
    print(f"The last row of {rows * last_row.nbytes:,} bytes of weights is {'right' if is_right else 'wrong'}")
    return is_right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=["graphs", "memory", "weights"])
    parser.add_argument("--folder", type=Path, help="keeps the generated models for the next time")
    parser.add_argument("--rounds", type=int, default=3, help="processes for each graph, of which the quickest counts")
    parser.add_argument("--model", type=Path, default=SAMPLE, help="the one to load a thousand times")
    arguments = parser.parse_args()
    if arguments.check == "memory":
        return int(not check_memory(arguments.model))
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.folder or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        return int(
            not (check_graphs(folder, arguments.rounds) if arguments.check == "graphs" else check_weights(folder))
        )


if __name__ == "__main__":
    sys.exit(main())
