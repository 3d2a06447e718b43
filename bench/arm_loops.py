#!/usr/bin/env python3
"""Estimates the Arm kernels' innermost multiply-accumulate loops with llvm-mca, and prints a Markdown table.

A cell has the multiply-accumulates in each cycle, and their share of the core's peak: its rate on nothing but
independent copies of the loop's commonest multiplying instruction. Every load is taken to hit the nearest cache.
"""

import argparse
import functools
import re
import statistics
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# For each core, LLVM's name for its pipeline and the instructions that it lacks. LLVM times "cortex-a76" as a
# Cortex-A57, but has a model of Neoverse N1, which is the A76 for servers.
CORES = {
    "Cortex-A53": ("cortex-a53", ("dot", "mmla")),
    "Cortex-A55": ("cortex-a55", ("mmla",)),
    "Cortex-A76": ("neoverse-n1", ("mmla",)),
    "Neoverse N2": ("neoverse-n2", ()),
    "Neoverse V2": ("neoverse-v2", ()),
}
MULTIPLY = re.compile(r"(fmla|mla|[su]mlal2?|[su]mull2?|[su]+dot|[su]+mmla) v\d+\.(\d+)")
BRANCH = re.compile(r"(?:b\.\w+|[ct]bn?z) .*?\b([0-9a-f]+) <")
JUMP = re.compile(r"(b|bl|blr|br|ret)( |$)")
USUAL_LOOPS = r"neon::(strip<Dense(Real|Narrow)|dot_strip|slide_panel<\w+, 3, 1, 2, f)|strip<DenseBytes, [46]"
ITERATIONS = 200


@dataclass(frozen=True)
class Loop:
    function: str
    body: tuple[str, ...]

    @property
    def macs(self) -> int:
        return sum(map(macs_of, self.body))


def macs_of(instruction: str) -> int:
    if not (found := MULTIPLY.match(instruction)):
        return 0
    return int(found[2]) * (4 if found[1].endswith("dot") else 8 if found[1].endswith("mmla") else 1)


def output_of(*command: str | Path, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def innermost_loops(code: dict[int, str]) -> Iterator[tuple[str, ...]]:
    """The stretches that end in a conditional branch to their start, and hold no jump, call or other such branch."""
    barrier = -1
    for address, instruction in code.items():
        branch = BRANCH.match(instruction)
        start = int(branch[1], 16) if branch else address + 4
        if barrier < start <= address:
            yield tuple(re.sub(r"\b[0-9a-f]+ <.*", ".", code[place]) for place in range(start, address + 4, 4))
        if start <= address or JUMP.match(instruction):
            barrier = address


def find_loops(object_file: Path) -> Iterator[Loop]:
    listing = output_of("aarch64-linux-gnu-objdump", "--disassemble", "--demangle", "--no-show-raw-insn", object_file)
    for name, text in re.findall(r"^\w+ <[^\n]*?tenon::cpu::([^\n(]*)[^\n]*:\n(.*?)(?=\n\n|\Z)", listing, re.M | re.S):
        lines = re.findall(r"^ *(\w+):\t(.*?)(?://.*)?$", text, re.M)
        code = {int(address, 16): " ".join(instruction.split()) for address, instruction in lines}
        # The last template argument chooses the epilogue, which is outside the loop.
        function = re.sub(r", \w*Choices.*", ">", re.sub(r"tenon::cpu::(\w+::)?", "", name))
        yield from (Loop(function, body) for body in innermost_loops(code) if any(map(macs_of, body)))


@functools.cache
def macs_per_cycle(llvm_mca: str, pipeline: str, body: tuple[str, ...]) -> float:
    options = ["-mtriple=aarch64", f"-mcpu={pipeline}", f"-iterations={ITERATIONS}", "-all-views=0", "-summary-view"]
    (cycles,) = re.findall(r"Total Cycles: *(\d+)", output_of(llvm_mca, *options, text="\n".join(body)))
    return ITERATIONS * sum(map(macs_of, body)) / int(cycles)


def estimate(loop: Loop, llvm_mca: str, pipeline: str, lacking: tuple[str, ...]) -> str:
    multiplies = list(filter(macs_of, loop.body))
    if any(instruction.split()[0].endswith(lacking) for instruction in multiplies):
        return ""
    commonest = statistics.mode(re.sub(r"v\d+", "v0", instruction) for instruction in multiplies)
    ideal = tuple(commonest.replace("v0", f"v{register}", 1) for register in range(1, 32))
    rate, peak = (macs_per_cycle(llvm_mca, pipeline, body) for body in (loop.body, ideal))
    return f"{rate:.1f} ({rate / peak:.0%})"


def largest_of_each_step(loops: list[Loop]) -> list[Loop]:
    """For functions that differ only in numbers, the loop that does the most. Of equals, the longest."""
    ordered = sorted(loops, key=lambda loop: (loop.macs, len(loop.body)))
    return list({re.sub(r"\b\d+\b", "", loop.function): loop for loop in ordered}.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("objects", nargs="*", type=Path, help="by default, the kernels in build/arm64")
    parser.add_argument(
        "--match", default=USUAL_LOOPS, help="a regular expression for functions; by default, the main ones"
    )
    parser.add_argument("--all", action="store_true", help="every size of tile, and not only the largest")
    parser.add_argument("--show", action="store_true", help="also print each loop")
    parser.add_argument("--llvm-mca", default="llvm-mca-22", help="the program (default: %(default)s)")
    options = parser.parse_args()

    objects = options.objects or (Path(__file__).parent.parent / "build/arm64/backends/cpu").glob("**/kernels/*.o")
    loops = [loop for file in objects for loop in find_loops(file) if re.search(options.match, loop.function)]
    if not loops:
        parser.error("no such loop was found; `cmake --build --preset arm64` builds the kernels")
    loops = sorted(set(loops) if options.all else largest_of_each_step(loops), key=lambda it: (it.function, it.body))

    print("| Loop | Instructions | MACs |", " | ".join(CORES), "|")
    print("| --- |" + " ---: |" * (2 + len(CORES)))
    for loop in loops:
        cells = [estimate(loop, options.llvm_mca, *core) for core in CORES.values()]
        print(f"| `{loop.function}` | {len(loop.body)} | {loop.macs} |", " | ".join(cells), "|")
    for loop in loops if options.show else []:
        print(f"\n{loop.function}:", *loop.body, sep="\n    ")


if __name__ == "__main__":
    main()
