"""Real servers on loopback, for as long as a block runs."""

import os
import signal
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from raybias.reporting.mlflow.uri import OFFLINE_ENVIRONMENT
from tests.commands import require
from tests.ray_backend.watched import Watched, fetch, free_port

RAY = [str(Path(sys.executable).with_name("ray"))]


def kill(watched):
    """Outright, with all that it started."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(watched.process.pid)
        watched.started |= {parent, *parent.children(recursive=True)}
    for process in watched.started:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGKILL)
    watched.process.wait()


@contextmanager
def running(command, folder, ready, extra=()):
    folder.mkdir(exist_ok=True)
    server = Watched(command, folder=folder, extra=extra)
    try:
        server.wait(until=lambda: ready(server), timeout=180)
        assert server.process.poll() is None, server.output
        yield server
    finally:
        kill(server)


def mlflow_server(folder, port):
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1]
    quiet = OFFLINE_ENVIRONMENT | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    return running(command, folder, lambda _: fetch(port, "health"), quiet)


@contextmanager
def s3_server(folder):
    """Yields the environment that reaches its bucket, `sweeps`."""
    require("weed")
    import boto3

    ports = {name: free_port() for name in ("master", "volume", "filer", "s3")}
    command = ["weed", "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=30", "-master.telemetry=false", "-s3.port.iceberg=0"]
    for name, port in ports.items():
        command += [f"-{name}.port={port}", f"-{name}.port.grpc={free_port()}"]
    keys = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "hunter2-for-s3"}
    with running(command, folder, lambda _: fetch(ports["s3"], "status") is not None, keys):
        endpoint = f"http://127.0.0.1:{ports['s3']}"
        client = boto3.client("s3", endpoint_url=endpoint, **{name.lower(): key for name, key in keys.items()})
        client.create_bucket(Bucket="sweeps")
        yield keys | {"AWS_ENDPOINT_URL": endpoint}


class RayCluster:
    """A head with no CPU, to which nodes of one CPU come and go. All of them share this machine's files."""

    def __init__(self, folder):
        self._folder, self._count = folder, 0
        self.port = free_port()
        self.environment = {
            "RAY_ADDRESS": f"127.0.0.1:{self.port}",
            "RAY_AUTH_TOKEN": os.urandom(16).hex(),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_worker_niceness": "0",
        }

    def head(self):
        return self._node("--head", f"--port={self.port}", "--num-cpus=0", "--include-dashboard=false")

    def node(self):
        return self._node(f"--address=127.0.0.1:{self.port}", "--num-cpus=1", joins=True)

    def _node(self, *options, joins=False):
        self._count += 1
        folder = self._folder / f"node-{self._count}"
        (folder / "home").mkdir(parents=True)
        (folder / "home/ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")  # no metadata requests
        ports = ["--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"]
        command = [*RAY, "start", "--block", "--object-store-memory=200000000", *ports, *options]
        extra = self.environment | {"PYTHONUNBUFFERED": "1", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": str(int(joins))}
        return running(command, folder, lambda node: "Ray runtime started" in node.output, extra)
