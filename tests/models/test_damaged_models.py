"""A slice of what scripts/damage_models.py tries."""

import subprocess
import sys
from pathlib import Path

import tenon

SCRIPT = Path(__file__).parents[2] / "scripts/damage_models.py"


def survive(models, cases):
    environment = {"PYTHONPATH": str(Path(tenon.__path__[0]).parent), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, SCRIPT, *models, "--cases", str(cases)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    assert " ran\n" in done.stdout
    assert " load raised invalid_model\n" in done.stdout


def test_damaged_copies_of_the_sample_run_or_raise(fashion):
    survive([fashion / "fashion_int8.tflite"], 500)


def test_damaged_copies_of_trained_models_run_or_raise(test_data):
    survive([*test_data.glob("models/*.tflite"), *test_data.glob("models/*.onnx")], 500)
