"""Lets a SQLite store find its artifacts after its folder was moved or copied."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

_ARTIFACTS = "mlflow-artifacts"


def artifacts_beside(database: Path) -> Path:
    return database.parent / _ARTIFACTS


def follow_move(database: Path) -> None:
    """MLflow 3.18 stores absolute paths, and has no call that changes one. Files that stayed behind stay in use."""
    here = artifacts_beside(database).as_uri()
    # A store that is new has no tables yet, and one that is read-only can still be looked at.
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{database.as_uri()}?mode=rw", uri=True)) as store, store:
        ours = "select experiment_id, artifact_location from experiments where artifact_location like ?"
        for experiment, old in store.execute(ours, [f"file:%/{_ARTIFACTS}"]).fetchall():
            if old == here:
                continue
            store.execute("update experiments set artifact_location = ? where experiment_id = ?", [here, experiment])
            runs = store.execute("select run_uuid, artifact_uri from runs where experiment_id = ?", [experiment])
            for run, place in runs.fetchall():
                moved = here + place.removeprefix(old)
                if place.startswith(f"{old}/") and (_exists(moved) or not _exists(place)):
                    store.execute("update runs set artifact_uri = ? where run_uuid = ?", [moved, run])


def _exists(uri: str) -> bool:
    with suppress(OSError):  # the old place may be another user's
        return Path(url2pathname(urlsplit(uri).path)).exists()
    return False
