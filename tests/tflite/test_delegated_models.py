"""Every trained .tflite model in TENON_TEST_DATA, through LiteRT with and without the delegate."""

import itertools

import agreement
import trained
from delegation import Delegated, run
from tflite_models import TUNED, start_litert

import tenon

KERNELS = ["AUTO", TUNED, "BUILTIN_REF"]  # LiteRT's three sets, the quickest first


def by_output(model, samples):
    """For each output, its value in each run. State carries over from one run to the next."""
    runs = [run(model, feeds) for feeds in samples]
    return [[[array] for array in output] for output in zip(*runs, strict=True)]


def excess(ours, theirs, floor):
    """The error from the nearest of their answers, over the floor or twice their errors from each other."""
    spreads = [agreement.difference(*pair) for pair in itertools.combinations(theirs, 2)]
    allowed = max([floor, *(min(2 * spread, 0.5) for spread in spreads if spread < float("inf"))])
    return min(agreement.difference(ours, answer) for answer in theirs) / allowed


def excess_over_litert(content, samples, is_quantized):
    """The worst output's. A further set of kernels can only lower it, so none is run once it is within 1."""
    ours, theirs, worst = by_output(Delegated(content), samples), [], float("inf")
    for kernels in KERNELS:
        try:
            theirs.append(by_output(start_litert(content, kernels), samples))
        except (RuntimeError, ValueError):  # The set lacks one of the model's operators.
            continue
        outputs = zip(ours, *theirs, strict=True)
        worst = max(excess(own, others, 2e-2 if is_quantized else 1e-4) for own, *others in outputs)
        if worst <= 1:
            break
    return worst


def paths_in(test_data):
    paths = sorted(test_data.glob("models/*.tflite"))
    assert paths
    return paths


def test_each_agrees_with_plain_litert(test_data):
    excesses = {}
    for path in paths_in(test_data):
        is_quantized = not path.stem.endswith(("_f32", "_f16"))
        samples = trained.samples(test_data, path.name, 16 if is_quantized else 4)
        excesses[path.name] = excess_over_litert(path.read_bytes(), samples, is_quantized)
    assert {name: excess for name, excess in excesses.items() if excess > 1} == {}


def test_each_is_one_partition_with_tenons_own_results(test_data):
    for path in paths_in(test_data):
        delegated, own = Delegated(path.read_bytes()), tenon.load(path, threads=1)
        assert delegated.plan == ["DELEGATE"], path.name
        session = own.session()
        for feeds in trained.samples(test_data, path.name, 2):
            expected = session.run({spec.name: x for spec, x in zip(own.inputs, feeds, strict=True)})
            assert agreement.difference([run(delegated, feeds)], [list(expected.values())]) <= 1e-5, path.name
