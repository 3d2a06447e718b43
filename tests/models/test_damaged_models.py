"""A slice of what scripts/damage_models.py tries."""

from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts/damage_models.py"


def survive(python, models, cases):
    report = python(SCRIPT, *models, "--cases", cases)
    assert " ran\n" in report
    assert " load raised invalid_model\n" in report


def test_damaged_copies_of_the_sample_run_or_raise(python, fashion):
    survive(python, [fashion / "fashion_int8.tflite"], 500)


def test_damaged_copies_of_trained_models_run_or_raise(python, test_data):
    survive(python, [*test_data.glob("models/*.tflite"), *test_data.glob("models/*.onnx")], 500)
