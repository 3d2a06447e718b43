"""The package carries the LiteRT delegate."""

import subprocess

import tenon


def test_it_exports_two_functions_and_nothing_else():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", tenon.litert_delegate_path()], text=True)
    assert listing.split()[2::3] == ["tflite_plugin_create_delegate", "tflite_plugin_destroy_delegate"]


def test_it_loads_without_the_package(python):
    python("-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1])", tenon.litert_delegate_path())
