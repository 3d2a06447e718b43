"""What a loaded model adds to a process. The library's code is left out: the system decides how much of it to map."""

import pytest

MEASURE = """
import re, sys
import numpy, tenon

def private_bytes():
    return 1024 * int(re.search(r"RssAnon:\\s*(\\d+)", open("/proc/self/status").read())[1])

before = private_bytes()
model = tenon.load(sys.argv[1], threads=int(sys.argv[2]))
session = model.session()
session.run({spec.name: numpy.zeros(spec.shape, spec.dtype) for spec in model.inputs})
print(private_bytes() - before)
"""


@pytest.mark.parametrize("threads", ["1", "2"])
def test_a_model_of_fixed_shapes_holds_its_weights_once(python, test_data, threads):
    path = test_data / "models/mobilenet_v2_i8.tflite"
    added = int(python("-c", MEASURE, path, threads))
    assert path.stat().st_size * 0.8 < added <= 6e6
