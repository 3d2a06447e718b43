"""Whatever libtenon.so exports is declared under include/tenon."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
HEADERS = [re.sub(r"//.*|/\*[\s\S]*?\*/", "", file.read_text()) for file in (ROOT / "include/tenon").rglob("*.h*")]


def defines(header, scope):
    """A class that is only named, as in `class State;`, is not defined."""
    return re.search(rf"\b(class|struct|namespace) (\[\[.*\]\] )?(\w+::)*{scope}\b[^;()]*\{{", header)


def is_public(symbol):
    of_class = re.match(r"(?:typeinfo|typeinfo name|vtable) for (.*)", symbol)
    path = re.sub(r"\[abi:\w+\]|\(.*", "", of_class[1] if of_class else symbol).split("::")
    if of_class:
        return any(all(defines(header, scope) for scope in path) for header in HEADERS)
    *scopes, name = path
    declaration = rf"(?<!\w){re.escape(name)}(\(| =|;)"
    return any(re.search(declaration, header) and all(defines(header, s) for s in scopes) for header in HEADERS)


def test_only_the_public_api_is_exported():
    command = ["nm", "--dynamic", "--extern-only", "--defined-only", "--demangle", "--just-symbols"]
    symbols = subprocess.check_output([*command, ROOT / "build/dev/libtenon.so"], text=True).splitlines()
    assert "tenon_load_file" in symbols
    assert [symbol for symbol in symbols if not is_public(symbol)] == []


@pytest.mark.parametrize(
    "symbol",
    [
        "tenon::ModelState::factory(std::string_view) const",
        "tenon::Arena::State::bytes() const",
        "tenon::Session::no_such_method()",
        "tenon::passes::simplify(tenon::Graph)",
        "vtable for tenon::HostProgram::Runner",
        "tenon_no_such_function",
        "fmt::v9::vformat[abi:cxx11](fmt::v9::string_view)",
        "std::vector<long, std::allocator<long> >::~vector()",
    ],
)
def test_a_private_name_is_noticed(symbol):
    assert not is_public(symbol)
