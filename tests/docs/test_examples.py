"""Extracts the manual's examples, compiles them against the library, and runs them."""

import os
import re
import runpy
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

import onnx
import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build/dev"
PAGES = ["quick-start", "cpp", "c", "python", "dynamic-models", "memory", "planner"]

BLOCK = re.compile(
    r"^(?P<not_run><!-- not run: .+ -->\n+)?```(?P<language>\w+)\n(?P<code>[\s\S]*?)^```\n"
    r"(\n```text\n(?P<output>[\s\S]*?)^```\n)?",
    re.MULTILINE,
)
INCLUDE = re.compile(r"^#include .*", re.MULTILINE)
COMPILERS = {"cpp": [os.environ.get("CXX", "c++"), "-std=c++20"], "c": [os.environ.get("CC", "cc"), "-std=c99"]}

# What the examples' "model.tflite" and "model.onnx" hold. Formats are told apart by content.
MODEL = """<ir_version: 9, opset_import: ["" : 19]>
model (uint8[1, 4, 4, 3] image) => (float[1, 4, 4, 3] scores) { scores = Cast<to = 1>(image) }"""


@dataclass
class Example:
    page: Path
    line: int
    code: str
    output: str | None
    runs: bool

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    @property
    def name(self):
        return re.sub(r"\W", "_", f"example_{self}")


def examples(language):
    found = []
    for page in [ROOT / f"docs/{name}.md" for name in PAGES]:
        text = page.read_text()
        for block in BLOCK.finditer(text):
            if block["language"] == language:
                line = text.count("\n", 0, block.start("code")) + 1
                found.append(Example(page, line, block["code"], block["output"], not block["not_run"]))
    assert found
    return found


def as_function(example):
    """A whole program keeps its own `main`, under another name. Any other function is only compiled."""
    code = f'#line {example.line} "{example.page}"\n' + INCLUDE.sub("", example.code)
    if "int main(" in code:
        code, last = code.replace("int main(", f"int {example.name}(").rsplit("}", 1)
        return f"{code} return 0; }}{last}"
    if re.match(r"void \w+\(", example.code):
        return f"{code}int {example.name}(void) {{ return 0; }}\n"
    return f"int {example.name}(void) {{\n{code}return 0; }}\n"


def build(language, folder):
    """One program holds every example in the language, since most of compiling is reading the headers."""
    all_examples = examples(language)
    lines = [f'#include "{HERE}/context.{"hpp" if language == "cpp" else "h"}"', "#include <string.h>"]
    lines += [include for example in all_examples for include in INCLUDE.findall(example.code)]
    lines += map(as_function, all_examples)
    lines += ["int main(int count, char** arguments) {"]
    lines += [f'if (!strcmp(arguments[count - 1], "{example}")) return {example.name}();' for example in all_examples]
    source = folder / f"examples.{language}"
    source.write_text("\n".join([*lines, "return 1; }\n"]))
    flags = ["-Wall", "-Wno-unused", "-Werror", f"-I{ROOT}/include", f"-L{BUILD}", "-ltenon", f"-Wl,-rpath,{BUILD}"]
    subprocess.run([*COMPILERS[language], source, *flags, "-o", folder / language], check=True)
    return folder / language


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return {language: build(language, tmp_path_factory.mktemp(language)) for language in COMPILERS}


@pytest.fixture(autouse=True)
def readers_folder(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for name in ["model.tflite", "model.onnx"]:
        (tmp_path / name).write_bytes(onnx.parser.parse_model(MODEL).SerializeToString())
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("language", "example"), [(name, each) for name in COMPILERS for each in examples(name) if each.runs], ids=str
)
def test_compiled(programs, language, example):
    output = subprocess.check_output([programs[language], str(example)], text=True)
    assert example.output in (None, output)


@pytest.mark.parametrize("example", examples("python"), ids=str)
def test_python(example, capsys):
    code = compile("\n" * (example.line - 1) + example.code, example.page, "exec")
    if example.runs:
        context = runpy.run_path(HERE / "context.py")
        exec(code, context)
        assert example.output in (None, capsys.readouterr().out)


@pytest.mark.parametrize("example", examples("console"), ids=str)
def test_commands(cli, example):
    for line in example.code.splitlines():
        prompt, command, *arguments = shlex.split(line, comments=True)
        assert (prompt, command) == ("$", "tenon")
        assert cli(*arguments).stdout


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda page: page.name)
def test_named_files_and_headings_exist(page):
    text = page.read_text()
    paths = re.findall(r"`((?:backends|bench|cmake|docs|examples|include|scripts|src|tests)/[^` ]*)`", text)
    assert [path for path in paths if not any(ROOT.glob(path))] == []
    for file, anchor in re.findall(r"\]\((?!https:)([^)# ]*)#?([^) ]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
