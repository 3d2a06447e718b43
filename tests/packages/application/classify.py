"""classify.py MODEL LABELS: prints the label of the 28x28 grey pixels on standard input."""

import sys
from pathlib import Path

import numpy as np

import tenon

pixels = np.frombuffer(sys.stdin.buffer.read(), np.uint8).astype(np.int16) - 128
scores = tenon.load(sys.argv[1]).run(pixels.astype(np.int8).reshape(1, 28, 28, 1))
print(Path(sys.argv[2]).read_text().splitlines()[scores.argmax()])
