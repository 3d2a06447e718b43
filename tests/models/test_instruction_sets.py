"""Integer models give the same bits on each of this processor's instruction sets, at every thread count."""

import functools
from pathlib import Path

import pytest
import runtimes
import trained

import tenon

# The feature that marks each set in /proc/cpuinfo. The better sets come later.
FEATURES = {
    "sse4": "sse4_2",
    "avx2": "avx2",
    "avx_vnni": "avx_vnni",
    "avx512": "avx512bw",
    "avx512_vnni": "avx512_vnni",
    "neon": "asimd",
    "neon_dot": "asimddp",
    "neon_i8mm": "i8mm",
}
PRESENT = [name for name, feature in FEATURES.items() if feature in Path("/proc/cpuinfo").read_text().split()]

samples_of = functools.cache(trained.samples)


def results(test_data, name, threads):
    """One session runs all the samples, so that recurrent state counts too."""
    samples = samples_of(test_data, name, 6)
    run = runtimes.start_tenon(runtimes.Job(test_data / "models" / name, [], threads))
    return [trained.bits(run(sample)) for sample in samples]


@pytest.mark.parametrize("instruction_set", FEATURES)
def test_the_environment_caps_the_set(cli, monkeypatch, instruction_set):
    monkeypatch.setenv("TENON_CPU_ISA", instruction_set)
    if instruction_set.startswith("neon") != PRESENT[0].startswith("neon"):
        with pytest.raises(tenon.Error, match=f'TENON_CPU_ISA is "{instruction_set}", but must be one of'):
            tenon.load(Path(__file__).parents[2] / "examples/fashion/fashion_int8.tflite")
        return
    allowed = list(FEATURES)[: list(FEATURES).index(instruction_set) + 1]
    best = [name for name in allowed if name in PRESENT][-1]
    assert f" {best}, " in cli("backends", "--backends", "cpu").stdout


@pytest.mark.parametrize("name", trained.SAME_BITS)
def test_integer_models_give_the_same_bits(test_data, monkeypatch, name):
    expected = results(test_data, name, 1)
    assert any(outputs != expected[0] for outputs in expected), "the samples show nothing"
    for instruction_set in PRESENT:
        monkeypatch.setenv("TENON_CPU_ISA", instruction_set)
        for threads in trained.THREAD_COUNTS:
            assert results(test_data, name, threads) == expected, f"{instruction_set} on {threads} threads"
