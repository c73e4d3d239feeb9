"""Runs a command as a new user would, and watches what it starts."""

import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import psutil
from huggingface_hub.constants import HF_HUB_CACHE
from mlflow import MlflowClient


class Watched:
    """The home is empty, and none of the variables that would make Ray behave is set."""

    def __init__(self, command, *arguments, folder, extra=()):
        self.folder, self.home = folder, folder / "home"
        self.home.mkdir(exist_ok=True)
        environment = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "MLFLOW_", "GLOO_", "XDG_"))}
        environment |= {
            "HOME": str(self.home),
            "HF_HUB_CACHE": HF_HUB_CACHE,
            "RAY_ADDRESS": "local",
            "PYTHONPATH": os.pathsep.join(
                [str(Path(__file__).parent / "spy"), *filter(None, [os.getenv("PYTHONPATH")])]
            ),
            "SPY_LOG": str(folder / "spy.log"),
        } | dict(extra)
        with (folder / "output.txt").open("w") as output:
            self.process = subprocess.Popen(
                [str(word) for word in (*command, *arguments)],
                cwd=folder,
                env=environment,
                stdout=output,
                stderr=output,
                process_group=0,
                # A background job ignores Ctrl-C, and its children would inherit that.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        self.started = set()

    def wait(self, until=lambda: False, timeout=1200):
        deadline = time.monotonic() + timeout
        while self.process.poll() is None and not until():
            with suppress(psutil.NoSuchProcess):
                self.started |= set(psutil.Process(self.process.pid).children(recursive=True))
            if time.monotonic() > deadline:
                self.process.terminate()
                logs = (log.read_text(errors="replace")[-4000:] for log in self.folder.glob("runs/*/sweep.log"))
                raise TimeoutError("\n".join([self.output, *logs]))
            time.sleep(0.3)
        self.survivors = [process for process in self.started if _alive(process)]
        return self

    @property
    def output(self):
        return (self.folder / "output.txt").read_text("utf-8")

    @property
    def spied(self):
        log = self.folder / "spy.log"
        return log.read_text().split() if log.exists() else []

    def mlflow(self, uri=None):
        """The client, and every run by the name of its trial or sweep."""
        client = MlflowClient(uri or f"sqlite:///{self.folder}/runs/mlflow.db")
        runs = client.search_runs([client.get_experiment_by_name("raybias").experiment_id])
        by_name = {run.data.tags.get("trial", run.info.run_name): run for run in runs}
        assert len(by_name) == len(runs)
        return client, by_name


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def fetch(port, path):
    """A local server's answer, or None while it is not up."""
    with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/{path}") as page:
        return page.read()
    return None


def _alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
