import subprocess
import sys

import check_layers
import pytest


def write(root, name, text=""):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_text(text)


@pytest.mark.parametrize(
    ("source", "include", "header", "allowed"),
    [
        ("src/passes/a.cpp", '"core/b.hpp"', "src/core/b.hpp", True),
        ("src/core/a.cpp", '"tenon/graph/b.hpp"', "include/tenon/graph/b.hpp", False),
        ("src/core/a.cpp", "<tenon/tenon.hpp>", "include/tenon/tenon.hpp", False),
        ("src/graph/a.cpp", '"../memory/b.hpp"', "src/memory/b.hpp", False),
        ("src/formats/onnx/a.cpp", '"passes/b.hpp"', "src/passes/b.hpp", False),
        ("src/runtime/a.cpp", '"cpu/b.hpp"', "backends/cpu/b.hpp", True),
        ("include/tenon/memory/a.hpp", '"tenon/graph/b.hpp"', "include/tenon/graph/b.hpp", False),
        ("include/tenon/graph/a.hpp", '"core/b.hpp"', "src/core/b.hpp", False),
        ("backends/cpu/a.cpp", '"ref/b.hpp"', "backends/ref/b.hpp", True),
        ("backends/opencl/a.cpp", '"ref/b.hpp"', "backends/ref/b.hpp", False),
        ("backends/ref/a.cpp", '"passes/b.hpp"', "src/passes/b.hpp", False),
        ("cli/a.cpp", "<tenon/tenon.hpp>", "include/tenon/tenon.hpp", True),
        ("cli/a.cpp", '"b.hpp"', "cli/b.hpp", True),
        ("cli/a.cpp", '"core/b.hpp"', "src/core/b.hpp", False),
        ("c_api/a.cpp", '"runtime/b.hpp"', "src/runtime/b.hpp", False),
        ("python/a.cpp", '"../cli/b.hpp"', "cli/b.hpp", False),
        ("integrations/a.cpp", '"formats/tflite/b.hpp"', "src/formats/tflite/b.hpp", False),
        ("integrations/a.cpp", '"tenon/formats/b.hpp"', "include/tenon/formats/b.hpp", True),
    ],
)
def test_judges_an_include(tmp_path, source, include, header, allowed):
    write(tmp_path, header)
    write(tmp_path, source, f"#include <vector>\n#include {include}\n")
    found = [line.split(",")[0] for line in check_layers.violations(tmp_path)]
    assert found == ([] if allowed else [f"{source}:2: includes {header}"])


def test_a_folder_outside_the_table_fails_the_script(tmp_path):
    write(tmp_path, "src/extras/a.cpp")
    done = subprocess.run([sys.executable, check_layers.__file__, tmp_path], capture_output=True, text=True)
    assert done.returncode == 1
    assert "src/extras/a.cpp: it is in no layer" in done.stdout
