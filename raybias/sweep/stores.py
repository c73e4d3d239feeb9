"""Finds the MLflow store that the user means, and adds stored sweeps to it."""

import os
from contextlib import suppress

from raybias.errors import InputError
from raybias.io.storage import Location
from raybias.reporting.store import Tracking, database_of, resolve_uri
from raybias.reporting.tracker import Tracker
from raybias.results.layout import MANIFEST, REMOTE, read_manifest
from raybias.sweep.folder import RUNS
from raybias.sweep.tracking import copy_to_mlflow


def store_to_open(uri: str | None) -> str:
    """The one named, or else the one that the latest sweep in `runs/` logged to, if it needs no password."""
    latest = max(RUNS.glob(f"*/{MANIFEST}"), key=lambda path: path.stat().st_mtime, default=None)
    if latest and not (uri or os.environ.get("MLFLOW_TRACKING_URI") or latest.with_name(REMOTE).exists()):
        with suppress(InputError):
            used: str = read_manifest(latest.parent)["store"]
            database = database_of(used)
            if database.is_file() if database else "***" not in used:
                return used
    return resolve_uri(uri)


def add_to_store(out: Location, uri: str) -> str:
    """Returns the sweep's key in the store."""
    experiment = read_manifest(out)["settings"]["tracking.experiment"]
    return copy_to_mlflow(out, Tracker(Tracking(uri=uri, experiment=experiment)))
