"""The proof that a model keeps rows apart, against running each row alone."""

import os
from collections import Counter

import agreement
import numpy as np
import pytest
import row_models
import tiny_models
import trained
from random_networks import Network
from row_models import rows_of_noise

import tenon
from tenon.ray._rows import has_free_rows


def doubt(model, *shapes):
    """None if it is proved."""
    try:
        return model._loaded.prove_independent_rows(shapes)
    except tenon.Error as error:
        return str(error)


def mixes(model, x):
    together, alone = model.run(x), np.concatenate([model.run(row[np.newaxis]) for row in x])
    return together.shape != alone.shape or not np.allclose(together, alone, 1e-4, 1e-4)


def test_no_random_network_that_mixes_rows_is_proved():
    verdicts = Counter()
    for seed in range(600 * int(os.environ.get("TENON_TEST_SCALE", "1"))):
        network = Network(seed)
        model = tenon.load(network.content, ["ref"])
        x = network.noise(2 + seed % 3, *network.row_shape)  # as many rows as other axes have entries
        verdict = doubt(model, x.shape) is None, mixes(model, x)
        assert verdict != (True, True), f"seed {seed}"
        verdicts[verdict] += 1
    proved, mixing, missed = verdicts[True, False], verdicts[False, True], verdicts[False, False]
    assert min(proved, mixing) > verdicts.total() / 4
    assert missed < proved / 5


@pytest.mark.parametrize("kind", [*row_models.MIXING, *row_models.SLY])
def test_a_model_that_mixes_rows_is_not_proved(kind):
    model, x = tenon.load(row_models.mixing(kind)), rows_of_noise(3)
    x[0, 0] = row_models.TRIGGER
    assert mixes(model, x)
    assert doubt(model, x.shape)


def test_a_proof_holds_for_its_own_number_of_rows():
    model = tenon.load(row_models.mixing("three rows alone"))
    assert [doubt(model, (rows, 3)) is None for rows in (2, 3, 4)] == [True, False, True]


def test_a_doubt_names_its_cause():
    assert "Softmax" in doubt(tenon.load(row_models.mixing("softmax over rows")), (2, 3))
    assert '"y" may depend on the number of rows' in doubt(tenon.load(row_models.mixing("count of rows")), (2, 3))
    assert '"x" is not free' in doubt(tenon.load(row_models.dense(4)), (4, 3))
    pair = tenon.load(tiny_models.sum_and_difference((None, 3)))
    assert doubt(pair, (2, 3), (2, 3)) is None
    assert "takes 2 input(s)" in doubt(pair, (2, 3))
    assert "must be float32 [?, 3]" in doubt(pair, (2, 3), (2, 4))
    for rows in (1, 1), (0, 0), (2, 3):
        assert "same number of rows" in doubt(pair, *((count, 3) for count in rows))
    assert "same number of rows" in doubt(tenon.load(tiny_models.identity(None)), ())


def test_a_compiled_file_is_proved_from_its_source(tmp_path):
    for name, content in {"apart": row_models.dense(), "mixed": row_models.mixing("count of rows")}.items():
        (tmp_path / name).write_bytes(content)
        assert tenon.compile(tmp_path / name, tmp_path / "model.tenon", input_shapes=[(2, 3)]).has_graph
        assert (doubt(tenon.load(tmp_path / "model.tenon"), (2, 3)) is None) == (name == "apart")


def test_trained_models_with_free_rows_are_proved_and_give_each_row_its_own_result(test_data):
    models = {path.name: tenon.load(path, threads=1) for path in test_data.glob("models/*") if path.suffix != ".json"}
    models = {name: model for name, model in models.items() if has_free_rows(model.inputs)}
    assert models
    for name, model in models.items():
        (source,), session = model.inputs, model.session()
        x = np.concatenate([row for (row,) in trained.samples(test_data, name, 3)])
        assert doubt(model, x.shape) is None, name
        if x.dtype.kind == "f":
            x[1] = np.nan  # which would show in a neighbour, were it only multiplied by zero
        together = session.run({source.name: x}).values()
        for row in 0, 2:
            alone = list(session.run({source.name: x[row, np.newaxis]}).values())
            assert agreement.difference([[y[row, np.newaxis] for y in together]], [alone]) <= 1e-4, name
