"""`raybias ui`."""

from pathlib import Path
from typing import Annotated

import typer

from raybias.errors import InputError
from raybias.io.storage import typed_location
from raybias.reporting.terminal import Terminal, quiet_terminal


def ui(
    sweeps: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SWEEP]...", help="Output folders or s3:// URIs to add to the store first."),
    ] = None,
    uri: Annotated[
        str | None, typer.Option(help="The store. [default: MLFLOW_TRACKING_URI, or that of the last sweep in runs/]")
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to serve on.")] = 5000,
    cluster: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Forward the server on this cluster's head.")
    ] = None,
) -> None:
    """Serve the MLflow UI on 127.0.0.1, and print a link to the last sweep."""
    from raybias.reporting.mlflow.ui import HOST, check_port, last_sweep_page, serve_ui
    from raybias.reporting.mlflow.uri import is_server, resolve_uri, without_secrets
    from raybias.sweep.tracking import add_to_store, store_to_open

    if cluster:
        if sweeps or uri:
            raise InputError("--cluster opens the head's own store, so it takes no --uri and no sweep")
        with quiet_terminal() as terminal:
            from raybias.ray_backend.remote.client import forward_mlflow

            forward_mlflow(terminal, cluster, port)
        return
    named = store_to_open(uri)
    uri = resolve_uri(named)
    if not is_server(uri):
        check_port(port)
    with quiet_terminal():
        keys = [add_to_store(typed_location(sweep), named) for sweep in sweeps or ()]
        page = last_sweep_page(uri, keys[-1] if keys else None)
    if is_server(uri):
        Terminal().say(f"MLflow: {without_secrets(uri).replace('***@', '').rstrip('/')}{page}")
    else:
        Terminal().say("Starting MLflow")
        serve_ui(uri, port, lambda: Terminal().say(f"MLflow: http://{HOST}:{port}{page}  (Ctrl-C ends it)"))
