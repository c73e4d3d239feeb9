"""Serves the MLflow UI on this machine only."""

import os
import socket
import sys
from typing import NoReturn

from raybias.errors import InputError
from raybias.reporting.store import OFFLINE_ENVIRONMENT, database_of, is_server, resolve_uri, without_secrets

HOST = "127.0.0.1"


def serve_ui(uri: str | None, port: int) -> NoReturn:
    """Becomes the MLflow server, so that Ctrl-C reaches it directly."""
    uri = resolve_uri(uri)
    if is_server(uri):
        raise InputError(f"{without_secrets(uri)} is a tracking server with a UI of its own; open it in a browser")
    database = database_of(uri)
    if database and not database.is_file():
        raise InputError(f"{database}: no MLflow database here; run a sweep first, or pass --uri")
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError as error:
            raise InputError(f"port {port}: {error.strerror}; choose another with --port") from None
    print(
        f"MLflow: http://{HOST}:{port}/#/experiments?workflowType=machine_learning  (Ctrl-C ends it)",
        flush=True,
    )
    # The store travels in the environment, where no process list shows its password. Job execution,
    # which only MLflow's LLM judges use, would start a dozen more processes.
    ours = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--host",
        HOST,
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    command += ["--uvicorn-opts", "--log-level warning"]
    os.execve(sys.executable, command, OFFLINE_ENVIRONMENT | dict(os.environ) | ours)
