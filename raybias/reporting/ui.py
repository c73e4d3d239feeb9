"""Links into the MLflow UI, and serves it on this machine only."""

import os
import socket
import sys
from typing import NoReturn
from urllib.parse import urlencode

from raybias.errors import InputError, one_line
from raybias.reporting.mlflow_uri import OFFLINE_ENVIRONMENT, database_of, without_secrets
from raybias.reporting.mlflow_writer import KEY_TAG, KIND_TAG, connect

HOST = "127.0.0.1"
_VIEW = {"workflowType": "machine_learning"}  # MLflow 3 otherwise opens its view of LLM traces
RUNS_PAGE = f"/#/experiments?{urlencode(_VIEW)}"


def last_sweep_page(uri: str, key: str | None = None) -> str:
    """What follows a server's address, for the runs of the store's latest sweep or of the one with this key."""
    database = database_of(uri)
    if database and not database.is_file():
        raise InputError(f"{database}: no MLflow database here; run a sweep first, or pass --uri")
    wanted = f"tags.`{KEY_TAG}` = '{key}'" if key else f"tags.`{KIND_TAG}` = 'sweep'"
    try:
        client, _ = connect(uri)
        experiments = [experiment.experiment_id for experiment in client.search_experiments()]
        found = experiments and client.search_runs(experiments, wanted, max_results=1, order_by=["start_time DESC"])
    except Exception as error:  # each store raises its own types
        raise InputError(without_secrets(f"cannot use {uri}: {one_line(error)}")) from None
    if not found:
        return RUNS_PAGE
    children = {"searchFilter": f"tags.sweep = '{found[0].data.tags[KEY_TAG]}'"}
    return f"/#/experiments/{found[0].info.experiment_id}/runs?{urlencode(_VIEW | children)}"


def check_port(port: int) -> None:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError as error:
            raise InputError(f"port {port}: {error.strerror}; choose another with --port") from None


def serve_ui(uri: str, port: int) -> NoReturn:
    """Becomes the MLflow server, so that Ctrl-C reaches it directly."""
    # The store travels in the environment, where no process list shows its password. Job execution,
    # which only MLflow's LLM judges use, would start a dozen more processes.
    ours = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port), "--workers", "1"]
    command += ["--uvicorn-opts", "--log-level warning"]
    sys.stdout.flush()
    os.execve(sys.executable, command, OFFLINE_ENVIRONMENT | dict(os.environ) | ours)
