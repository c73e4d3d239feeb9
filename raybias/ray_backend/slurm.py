"""A Ray cluster on the nodes of a Slurm job. It shares no port, folder or token with any other job's."""

import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import ray

from raybias.errors import InputError, RunError
from raybias.hardware import slurm
from raybias.io.environment import environment
from raybias.ray_backend.cluster import daemons_environment, local_ray, node_resources, short_temporary_folder

_SECONDS_TO_JOIN, _SECONDS_TO_LEAVE = 600, 15


@contextmanager
def job_cluster(say: Callable[[str], None]) -> Iterator[None]:
    """This process starts the head, and `ray start` runs on every other node. Only those processes are ended."""
    if (others := slurm.nodes() - 1) and "SLURMD_NODENAME" not in os.environ:
        raise InputError(
            "--slurm: this is not one of the job's nodes; submit it with sbatch, as in examples/slurm.sbatch"
        )
    with local_ray(verbose=True, reachable=bool(others)):
        if not others:
            yield
            return
        say(f"Starting Ray on the job's {others + 1} nodes")
        with tempfile.TemporaryFile("a+") as output, _on_the_other_nodes(others, output.fileno()) as step:
            deadline = time.monotonic() + _SECONDS_TO_JOIN
            while (lacking := others + 1 - sum(node["Alive"] for node in ray.nodes())) > 0:
                if step.poll() is not None or time.monotonic() > deadline:
                    output.seek(0)
                    raise RunError(f"{lacking} node(s) did not join Ray. They printed:\n{output.read()[-2000:]}")
                time.sleep(0.5)
            yield


@contextmanager
def _on_the_other_nodes(count: int, output: int) -> Iterator[subprocess.Popen[bytes]]:
    # srun does not take this from the job, and would give each node one CPU.
    cpus = [f"--cpus-per-task={own}"] if (own := os.environ.get("SLURM_CPUS_PER_TASK")) else []
    places = [
        f"--nodes={count}",
        f"--ntasks={count}",
        "--ntasks-per-node=1",
        f"--exclude={os.environ['SLURMD_NODENAME']}",
    ]
    join = [sys.executable, "-m", __name__, ray.get_runtime_context().gcs_address]
    # The token travels in the environment, since other users can read a command.
    token = {"RAY_AUTH_TOKEN": Path(os.environ["RAY_AUTH_TOKEN_PATH"]).read_text()}
    variables = {name: value for name, value in os.environ.items() if name != "RAY_AUTH_TOKEN_PATH"} | token
    command = ["srun", *places, *cpus, "--export=ALL", "--kill-on-bad-exit=0", "--wait=0", *join]
    with subprocess.Popen(command, env=variables, stdin=subprocess.PIPE, stdout=output, stderr=output) as step:
        try:
            yield step
        finally:
            with suppress(subprocess.TimeoutExpired):
                step.communicate(timeout=_SECONDS_TO_LEAVE)  # which closes the nodes' input
            step.terminate()


def _join(address: str) -> int:
    """Keeps this node in the cluster until its input ends."""
    sizes = [f"--{name.strip('_').replace('_', '-')}={value}" for name, value in node_resources().items()]
    # 0 is any free port. Ray's defaults are the same for every job on a node.
    ports = [f"--{name}-port=0" for name in ("min-worker", "max-worker", "dashboard-agent-listen")]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        tempfile.TemporaryDirectory(prefix="r", dir=short_temporary_folder(), ignore_cleanup_errors=True) as folder,
        environment(daemons_environment(Path(folder))),
    ):
        start = ["start", "--block", f"--address={address}", f"--temp-dir={folder}", *sizes, *ports]
        with subprocess.Popen([sys.executable, "-m", "ray.scripts.scripts", *start], stdin=subprocess.DEVNULL) as node:
            with suppress(KeyboardInterrupt):
                while node.poll() is None and not select.select([sys.stdin], [], [], 1)[0]:
                    pass
            failed = node.poll()
            node.terminate()
    return failed or 0


if __name__ == "__main__":
    sys.exit(_join(sys.argv[1]))
