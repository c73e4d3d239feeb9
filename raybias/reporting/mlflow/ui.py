"""Links into the MLflow UI, and serves it on this machine only."""

import os
import socket
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlencode

import psutil

from raybias.errors import InputError, RunError, one_line
from raybias.io.damaged_files import set_aside_damaged_database
from raybias.io.storage import scratch_folder
from raybias.reporting.mlflow import app
from raybias.reporting.mlflow.uri import OFFLINE_ENVIRONMENT, database_of, without_secrets
from raybias.reporting.mlflow.view import VIEW_TAG
from raybias.reporting.mlflow.writer import KEY_TAG, KIND_TAG, connect

HOST = "127.0.0.1"
_LAST_LINES = 10
_VIEW = {"workflowType": "machine_learning"}  # MLflow 3 otherwise opens its view of LLM traces
RUNS_PAGE = f"/#/experiments?{urlencode(_VIEW)}"


def last_sweep_page(uri: str, key: str | None = None) -> str:
    """What follows a server's address, for the view of the store's latest sweep or of the one with this key."""
    database = database_of(uri)
    if database and (aside := set_aside_damaged_database(database)):
        raise InputError(f"{database}: is damaged, and is set aside as {aside}; `raybias ui SWEEP...` fills a new one")
    if database and not database.is_file():
        raise InputError(f"{database}: no MLflow database here; run a sweep, name one to add, or pass --uri")
    wanted = f"tags.`{KEY_TAG}` = '{key}'" if key else f"tags.`{KIND_TAG}` = 'sweep'"
    try:
        client, _ = connect(uri)
        tags = {experiment.experiment_id: experiment.tags for experiment in client.search_experiments()}
        found = tags and client.search_runs(list(tags), wanted, max_results=1, order_by=["start_time DESC"])
    except Exception as error:  # each store raises its own types
        raise InputError(without_secrets(f"cannot use {uri}: {one_line(error)}")) from None
    if not found:
        return RUNS_PAGE
    experiment, key = found[0].info.experiment_id, found[0].data.tags[KEY_TAG]
    charts, listing = {"viewStateShareKey": key, "compareRunsMode": "CHART"}, {"searchFilter": f"tags.sweep = '{key}'"}
    view = charts if f"{VIEW_TAG}{key}" in tags[experiment] else listing
    return f"/#/experiments/{experiment}/runs?{urlencode(_VIEW | view)}"


def check_port(port: int) -> None:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError as error:
            raise InputError(f"port {port}: {error.strerror}; choose another with --port") from None


def serve_ui(uri: str, port: int, on_ready: Callable[[], None]) -> None:
    """Runs the MLflow server until Ctrl-C, and calls `on_ready` once it answers."""
    # The store travels in the environment, where no process list shows its password. Job execution,
    # which only MLflow's LLM judges use, would start a dozen more processes.
    ours = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port), "--workers", "1"]
    command += ["--uvicorn-opts", "--log-level warning", "--app-name", app.NAME]
    # What it prints would scroll the link out of the terminal, so that is shown only if it fails.
    with scratch_folder() as folder, (folder / "log").open("wb") as log:
        app.register_in(folder)
        ours["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
        server = psutil.Popen(command, env=OFFLINE_ENVIRONMENT | dict(os.environ) | ours, stdout=log, stderr=log)
        started: list[psutil.Process] = [server]
        try:
            while server.poll() is None and not _answers(port):
                time.sleep(0.2)
            if server.poll() is None:
                started += server.children(recursive=True)
                on_ready()
            status, said = server.wait(), (folder / "log").read_text(errors="replace").splitlines()[-_LAST_LINES:]
            raise RunError(without_secrets("\n".join([f"the MLflow server ended with status {status}", *said])))
        except KeyboardInterrupt:
            pass
        finally:
            _end(started)


def _answers(port: int) -> bool:
    with suppress(OSError, HTTPException), closing(HTTPConnection(HOST, port, timeout=5)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


def _end(processes: list[psutil.Process]) -> None:
    """With their children, since `mlflow server` leaves its web server running when it is told to end."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            for member in (*process.children(recursive=True), process):
                member.terminate()
    psutil.wait_procs(processes, timeout=10)
