"""Runs models on Ray, which does all scheduling and recovery. It needs `pip install tenon-runtime[ray]`.

dataset.map_batches(tenon.ray.Predictor, fn_constructor_args=[model], num_cpus=2)
ray.serve.run(tenon.ray.deployment(model, "classifier"))
"""

from tenon.ray._deployment import deployment
from tenon.ray._predictor import Predictor

__all__ = ["Predictor", "deployment"]
