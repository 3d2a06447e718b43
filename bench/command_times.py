"""Times the tenon command as a whole process: on one picture, a million-value CSV, a long sound and 1,000 pictures."""

import argparse
import subprocess
import tempfile
import time
import wave
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper


def least_seconds(repeats: int, *command: str | Path) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    return min(times)


def write_large_inputs(folder: Path) -> None:
    ports = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, None])] for name in "xy"]
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "negate", ports[0], ports[1])
    (folder / "negate.onnx").write_bytes(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()
    )
    values = np.random.default_rng(0).standard_normal((1000, 1000), np.float32)
    np.savetxt(folder / "million.csv", values, "%.7g", ",")
    np.savez_compressed(folder / "million.npz", x=values)
    with wave.open(str(folder / "million.wav"), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes((values * 1000).astype(np.int16).tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("command", "model", "picture", "labels"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    classify = [arguments.command, "run", arguments.model, "--labels", arguments.labels]
    print(f"one picture     {1000 * least_seconds(40, *classify, arguments.picture):8.1f} ms")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_large_inputs(folder)
        for name in ("million.csv", "million.npz", "million.wav"):
            seconds = least_seconds(
                3, arguments.command, "run", folder / "negate.onnx", folder / name, "--sample-rate=16000"
            )
            print(f"{name:15} {1000 * seconds:8.1f} ms")
        (folder / "pictures").mkdir()
        for index in range(1000):
            (folder / f"pictures/{index}").symlink_to(arguments.picture.resolve())
        print(f"1,000 pictures  {1000 * least_seconds(1, *classify, folder / 'pictures'):8.1f} ms")


if __name__ == "__main__":
    main()
