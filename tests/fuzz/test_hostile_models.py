import numpy as np
import pytest
from hostile_models import CASES, RUNS

import tenon


def run(content, backend):
    model = tenon.load(content, [backend], threads=1, memory_limit=8 << 20)
    model.run(*(np.ones(spec.shape, spec.dtype) for spec in model.inputs))


@pytest.mark.parametrize("backend", ["cpu", "ref"])
@pytest.mark.parametrize("name", CASES)
def test_a_hostile_model_runs_or_is_refused(name, backend):
    make, outcome = CASES[name]
    if outcome is RUNS:
        run(make(), backend)
    else:
        with pytest.raises(tenon.Error, match=outcome):
            run(make(), backend)
