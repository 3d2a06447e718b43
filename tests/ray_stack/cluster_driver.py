"""Runs a job on a cluster of two nodes, and then serves two models until its input closes. Takes a folder for results.

It is a process of its own, since Ray must be set up before it is imported, and leaves threads and handlers behind.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import row_models
from local_ray import local_cluster, start_serve

import tenon

FASHION = Path(__file__).parents[2] / "examples/fashion/fashion_int8.tflite"
FATAL_ID = 5300


def run_job(folder):
    import ray.data

    from tenon.ray import Predictor

    class Doomed(Predictor):
        """Logs each batch that it finishes. The first worker to finish the fatal picture's is killed on the spot."""

        def __call__(self, batch):
            result = super().__call__(batch)
            node = ray.get_runtime_context().get_node_id()
            entry = {"pid": os.getpid(), "node": node, "threads": self.model.threads, "ids": batch["id"].tolist()}
            with open(folder / f"worker-{os.getpid()}.log", "a") as log:
                print(json.dumps(entry), file=log)
            (folder / f"node-{node}").touch()
            while len(list(folder.glob("node-*"))) < 2:  # so that the first to start cannot do the whole job
                time.sleep(0.02)
            if FATAL_ID in batch["id"] and not (folder / "killed").exists():
                (folder / "killed").write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            return result

    ray.data.DataContext.get_current().enable_progress_bars = False
    rows = [{"id": index, "picture": picture} for index, picture in enumerate(np.load(folder / "pictures.npy"))]
    # A node of three CPUs has room for one such worker.
    workers = {"compute": ray.data.ActorPoolStrategy(size=2), "num_cpus": 2}
    pictures = ray.data.from_items(rows, override_num_blocks=20)
    results = pictures.map_batches(Doomed, fn_constructor_args=[tenon.load(FASHION)], batch_size=125, **workers)
    batches = list(results.iter_batches(batch_size=None))
    np.savez(folder / "results.npz", **{key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]})


def deploy():
    from ray import serve

    from tenon.ray import deployment

    port = start_serve()
    plain = deployment(tenon.load(FASHION), "fashion", num_cpus=2, max_request_bytes=100_000)
    batching = deployment(tenon.load(row_models.lookup()), "lookup", num_cpus=0.5)
    handles = serve.run_many([serve.RunTarget(plain), serve.RunTarget(batching, name="second", route_prefix="/second")])
    return {"port": port, "threads": [handle.threads.remote().result() for handle in handles]}


if __name__ == "__main__":
    report = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Ray prints.
    with local_cluster(nodes=2, cpus=3):
        run_job(Path(sys.argv[1]))
        print(json.dumps(deploy()), file=report, flush=True)
        sys.stdin.read()
