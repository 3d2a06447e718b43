"""The proof is about the graph. A kernel could still carry a value into the next row, if only with a weight of 0."""

import itertools
from collections import Counter

import numpy as np
from sweep import families, to_onnx
from sweep.network import Network

import tenon


class SmallDraw(families.Draw):
    """Its sizes seldom fill a vector, so that one may hold the ends of two rows."""

    def size(self, low, high):
        return super().size(low, max(low, min(high, 24)))

    def channels(self, low=4, high=768):
        return self.size(low, high)


def small_batches():
    for family, seed in itertools.product(families.FLOAT.values(), range(20)):
        network = Network(quantized=False, channels_first=True)
        family(network, SmallDraw(seed))
        shape = network.inputs[0].shape
        if shape[0] > 1 and network.layers[-1].output.shape[0] == shape[0] and network.products < 2e6:
            yield network


def test_cpu_carries_no_value_into_a_row_that_ref_keeps_apart():
    verdicts = Counter()
    for network in small_batches():
        content = to_onnx.write(network)
        models = [tenon.load(content, [backend], threads=1) for backend in ("ref", "cpu")]
        x, *others = (
            network.rng.standard_normal(value.shape, np.float32) if value.data is None else value.data
            for value in network.inputs
        )
        row = len(x) // 2
        for value in np.nan, np.inf:
            spoiled = np.full_like(x, value)
            spoiled[row] = x[row]
            by_ref, by_cpu = (
                np.array_equal(model.run(x, *others)[row], model.run(spoiled, *others)[row]) for model in models
            )
            assert by_cpu or not by_ref, str(network)
            verdicts[by_ref] += 1
    assert verdicts[True] > 500
    assert verdicts[False] > 0  # Some do mix rows, and the trial shows it.
