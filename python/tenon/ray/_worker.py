"""Loading a model in one of Ray's workers."""

import logging

import ray

from tenon._arguments import Path
from tenon._model import Model, load


def granted_threads() -> int:
    """One for each whole CPU that Ray granted, and at least one. Outside a worker it is 0, which takes every core."""
    if not ray.is_initialized() or (context := ray.get_runtime_context()).worker.mode != ray.WORKER_MODE:
        return 0
    return max(1, int(context.get_assigned_resources().get("CPU", 0)))


def load_here(model: Model | Path) -> Model:
    """The model on the threads that Ray granted, unless it was loaded with a number of its own."""
    threads = granted_threads()
    if not isinstance(model, Model):
        return load(model, threads=threads)
    model = model._with_default_threads(threads)
    if threads and not model.threads:
        logging.getLogger("tenon.ray").warning(
            "the model runs on every core, not on the %d that Ray granted, since what it was loaded from is gone; "
            "load it with threads or with keep_source=True",
            threads,
        )
    return model
