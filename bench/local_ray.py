"""A Ray cluster on this machine that listens on loopback alone, and contacts no other host."""

import os
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

LOOPBACK = "127.0.0.1"
SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Even so, a cluster that ray.init did not start reports that it does not report.
    "RAY_USAGE_STATS_REPORT_URL": "",
    # On Linux too, this makes a node's address loopback. Ray otherwise finds it by the route to a public name server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # On a busy machine, Ray must not take the slow for dead.
    "RAY_worker_niceness": "0",
    "RAY_agent_register_timeout_ms": "300000",
    "RAY_health_check_timeout_ms": "300000",
    "RAY_worker_register_timeout_seconds": "300",
    "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "300",
    "RAY_SERVE_PROXY_HEALTH_CHECK_TIMEOUT_S": "300",
    # These only save time.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "OPENBLAS_NUM_THREADS": "1",
}

# Unless it is given these, a node waits for its agents to choose them, and gives up after 15 seconds.
AGENT_PORTS = ["metrics_agent_port", "metrics_export_port", "dashboard_agent_listen_port", "runtime_env_agent_port"]
CANDIDATE_PORTS = iter(range(20_000 + os.getpid() % 500 * 20, 32_000))


def free_port() -> int:
    """From below the range that the system hands out, so that no connection takes one before its server starts."""
    for port in CANDIDATE_PORTS:
        with suppress(OSError), socket.create_server((LOOPBACK, port)):
            return port
    raise RuntimeError("no port is free")


def keep_replicas_on_loopback() -> None:
    """Runs in each new worker. A replica of Serve opens a gRPC port on every interface, and has no setting for it."""
    from ray._common import tls_utils

    add_port: Any = tls_utils.add_port_to_grpc_server
    tls_utils.add_port_to_grpc_server = lambda server, address: add_port(server, address.replace("[::]", LOOPBACK))


@contextmanager
def local_cluster(nodes: int, cpus: int) -> Iterator[None]:
    """Starts it and connects this process, whose environment stays changed."""
    if "ray" in sys.modules:
        raise RuntimeError("Ray reads its settings as it is imported, so import it only once the cluster has started")
    with tempfile.TemporaryDirectory(prefix="ray") as home:
        # Unless this file names the provider, Ray asks the metadata addresses of three clouds, reporting or not.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        os.environ.update(SETTINGS, HOME=home, RAY_TMPDIR=home, PYTHONPATH=os.pathsep.join(sys.path))
        import ray
        from ray.cluster_utils import Cluster

        cluster = Cluster(shutdown_at_exit=True)
        try:
            for _ in range(nodes):
                ports: dict[str, Any] = {name: free_port() for name in AGENT_PORTS}
                cluster.add_node(
                    num_cpus=cpus,
                    num_gpus=0,
                    resources={"TPU": 0},  # Ray asks Google's metadata server about any that it detects.
                    node_ip_address=LOOPBACK,
                    include_dashboard=False,
                    include_log_monitor=False,
                    no_monitor=True,
                    **ports,
                )
            ray.init(cluster.address, runtime_env={"worker_process_setup_hook": "local_ray.keep_replicas_on_loopback"})
            yield
        finally:
            ray.shutdown()
            cluster.shutdown()


def start_serve() -> int:
    """Starts Serve's proxy on a free port of its default host, and returns the port."""
    from ray import serve

    port = free_port()
    serve.start(proxy_location="HeadOnly", http_options={"port": port})
    return port
