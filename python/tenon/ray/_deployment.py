"""The application for Ray Serve."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tenon import _arguments
from tenon._arguments import Path
from tenon._model import Model
from tenon.ray._runner import require_independent_rows

if TYPE_CHECKING:
    from ray.serve import Application


def deployment(
    model: Model | Path,
    name: str = "model",
    *,
    num_cpus: float = 1,
    independent_rows: bool | None = None,
    trial_shapes: Mapping[str, Sequence[int]] | None = None,
    max_batch_rows: int = 16,
    max_request_bytes: int = 32 << 20,
    timeout: float | None = 60,
    **serve_options: Any,
) -> "Application":
    """An application for `ray.serve.run`, which serves the model at /v2/models/`name` by the Open Inference Protocol.

    A `Model` travels to the replicas, and a path must exist on their nodes. Each replica is granted `num_cpus`.
    A run takes `timeout` seconds at most. Requests share runs of up to `max_batch_rows` rows if the model's graph
    proves that each row of the outputs depends on the same row of the inputs alone. With `independent_rows=False` they
    never do. With `True` you vouch for it, and a trial on noise, of `trial_shapes` if they are given, refuses a claim
    that it finds false.
    Further keywords, such as `num_replicas`, go to `ray.serve.deployment`.
    """
    # Serve takes a second to import, which the workers of Ray Data are spared.
    from ray import serve

    from tenon.ray._replica import Replica

    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        _arguments.refuse(name, "a model's name must be of letters, digits, underscores, dots and hyphens")
    _arguments.choice(independent_rows, "independent_rows must be True, False or None")
    _arguments.positive(max_batch_rows, "max_batch_rows must be a positive count")
    _arguments.positive(max_request_bytes, "max_request_bytes must be a positive count")
    if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
        _arguments.refuse(timeout, "timeout must be a positive number of seconds")
    shapes = dict(trial_shapes or {})
    if independent_rows and isinstance(model, Model):
        require_independent_rows(model, shapes)  # here, and not only after Serve has tried to start replicas
    options = {"max_ongoing_requests": 2 * max_batch_rows, **serve_options}
    options["ray_actor_options"] = {"num_cpus": num_cpus, **options.get("ray_actor_options", {})}
    replicas = serve.deployment(Replica, name=name, **options)
    return replicas.bind(model, name, independent_rows, shapes, max_batch_rows, max_request_bytes, timeout)
