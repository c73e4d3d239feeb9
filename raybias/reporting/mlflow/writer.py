"""Writes to an MLflow store. Every write can be repeated, by this process or a later one, and changes nothing more."""

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from filelock import FileLock

from raybias.errors import InputError, one_line
from raybias.io.cache import make_private
from raybias.io.damaged_files import set_aside_damaged_database
from raybias.io.storage import make_folder, scratch_folder
from raybias.reporting.mlflow.database import artifacts_beside, follow_move
from raybias.reporting.mlflow.uri import (
    DEFAULT_DATABASE,
    OFFLINE_ENVIRONMENT,
    Tracking,
    database_of,
    named_for_raybias,
    resolve_uri,
    without_secrets,
)

Rows = Sequence[Mapping[str, Any]]

KEY_TAG, KIND_TAG, _CONTENT_TAG = "raybias.key", "raybias.kind", "raybias.content"
_RUN_STATUS = {"finished": "FINISHED", "stopped": "FINISHED", "failed": "FAILED", "interrupted": "KILLED"}
# With MLflow's seven retries, a mistyped server address is silent for minutes.
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "30"}


@dataclass(frozen=True)
class Run:
    key: str  # finds the run again, in any store
    name: str
    params: Mapping[str, Any]
    tags: Mapping[str, str | None]
    started: float
    parent: str | None = None  # its key


def connect(uri: str) -> tuple[Any, str]:
    """A client, and its URI without a server's credentials."""
    for name, value in (OFFLINE_ENVIRONMENT | _IMPATIENT).items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient

    if database := database_of(uri):
        follow_move(database)
    uri = _credentials_moved_to_environment(uri)
    return MlflowClient(uri), uri


class MlflowWriter:
    def __init__(self, settings: Tracking, say: Callable[[str], None]) -> None:
        self.run_ids: dict[str, str] = {}
        self._whole: set[str] = set()  # runs that an earlier process finished
        self._steps: dict[tuple[str, str], set[int]] = {}  # that the store has, by run and metric
        uri = resolve_uri(settings.uri)
        database = database_of(uri)
        # Questions and answers go only where raybias was told to log.
        is_default = uri == resolve_uri(str(DEFAULT_DATABASE))
        self.takes_text = bool(named_for_raybias(settings.uri)) or is_default
        if not self.takes_text:
            say(f"Note: {without_secrets(uri)} gets only settings and metrics, unless tracking.uri names it.")
        if database:
            make_folder(database.parent)
            if database.is_dir():
                raise InputError(f"tracking.uri: {database} is a folder; name a SQLite file in it, or a server")
        try:
            # Two sweeps that start together would both create the tables, and the experiment.
            with FileLock(f"{database}.lock") if database else nullcontext():
                if database and (aside := set_aside_damaged_database(database)):
                    say(f"Note: {database} is damaged, and is now {aside}. `raybias ui SWEEP` adds a sweep back.")
                self._client, self.uri = connect(uri)
                if database and is_default:  # it gets every sweep's text, however private that sweep's folder is
                    artifacts_beside(database).mkdir(exist_ok=True)
                    make_private(artifacts_beside(database))
                    make_private(database)
                found = self._client.get_experiment_by_name(settings.experiment)
                artifacts = artifacts_beside(database).as_uri() if database else None
                self._experiment = (
                    found.experiment_id if found else self._client.create_experiment(settings.experiment, artifacts)
                )
        except Exception as error:  # each store raises its own types
            raise InputError(without_secrets(f"tracking.uri: cannot use {uri}: {one_line(error)}")) from None
        if found and found.lifecycle_stage != "active":
            raise InputError(f'tracking.experiment: "{settings.experiment}" was deleted in MLflow; name another')

    def answers(self) -> bool:
        try:
            self._client.get_experiment(self._experiment)
        except Exception:
            return False
        return True

    def start(self, run: Run, reopen: bool) -> None:
        """Without `reopen`, a run that the store has as finished is left alone by all later writes."""
        from mlflow.entities import Param, RunTag

        self._whole.discard(run.key)
        tags = {name: value for name, value in run.tags.items() if value}
        tags |= {KEY_TAG: run.key, KIND_TAG: "trial" if run.parent else "sweep"}
        tags[_CONTENT_TAG] = "all" if self.takes_text else "metrics"
        if run.parent:
            tags["mlflow.parentRunId"] = self.run_ids[run.parent]
        found = self._client.search_runs([self._experiment], f"tags.`{KEY_TAG}` = '{run.key}'")
        stored = found[0] if found else self._client.create_run(self._experiment, _ms(run.started), tags, run.name)
        run_id, known = stored.info.run_id, self.run_ids.get(run.key)
        if known != run_id:
            for name in stored.data.metrics:
                self._steps[run.key, name] = {point.step for point in self._client.get_metric_history(run_id, name)}
        self.run_ids[run.key] = run_id
        lacks_text = self.takes_text and stored.data.tags.get(_CONTENT_TAG) == "metrics"
        if stored.info.status == "FINISHED" and not (reopen or lacks_text):
            self._whole.add(run.key)
            return
        if reopen and stored.info.status != "RUNNING":
            self._client.update_run(run_id, status="RUNNING")
            for stale in {"status", "error"} & set(stored.data.tags):
                self._client.delete_tag(run_id, stale)
        params = {name: value for name, value in run.params.items() if name not in stored.data.params}
        self._client.log_batch(
            run_id,
            params=[Param(name, v if isinstance(v, str) else json.dumps(v)) for name, v in params.items()],
            tags=[RunTag(name, value) for name, value in tags.items()],
        )

    def tag_experiment(self, name: str, value: str) -> None:
        self._client.set_experiment_tag(self._experiment, name, value)

    def log(self, key: str, step: int, values: Mapping[str, float], when: float) -> None:
        """A step that is trained again after a restart keeps its first values."""
        from mlflow.entities import Metric

        new = [name for name in values if step not in self._steps.setdefault((key, name), set())]
        if new and key not in self._whole:
            self._client.log_batch(self.run_ids[key], [Metric(name, values[name], _ms(when), step) for name in new])
            for name in new:
                self._steps[key, name].add(step)

    def attach(self, key: str, name: str, content: Callable[[], bytes]) -> None:
        if self.takes_text and key not in self._whole:
            with scratch_folder() as folder:
                (folder / name).write_bytes(content())
                self._client.log_artifact(self.run_ids[key], str(folder / name))

    def attach_table(self, key: str, name: str, rows: Callable[[], Rows]) -> None:
        """In the layout of `log_table`, which itself appends to a table that is already there."""
        if key in self._whole or not (self.takes_text and (table := rows())):
            return
        split = {"columns": list(table[0]), "data": [list(row.values()) for row in table]}
        self.attach(key, name, lambda: json.dumps(split).encode())
        run_id, tag, entry = self.run_ids[key], "mlflow.loggedArtifacts", {"path": name, "type": "table"}
        listed = json.loads(self._client.get_run(run_id).data.tags.get(tag, "[]"))
        if entry not in listed:
            self._client.set_tag(run_id, tag, json.dumps([*listed, entry]))

    def end(self, key: str, status: str, tags: Mapping[str, Any], when: float) -> None:
        from mlflow.entities import RunTag

        if key in self.run_ids and key not in self._whole:
            given = [RunTag(name, value) for name, value in {"status": status, **tags}.items() if value]
            self._client.log_batch(self.run_ids[key], tags=given)
            self._client.set_terminated(self.run_ids[key], _RUN_STATUS[status], _ms(when))


def _ms(seconds: float) -> int:
    return int(seconds * 1000)


def _credentials_moved_to_environment(uri: str) -> str:
    """MLflow 3.18 prints a server's URI whole, in its links to runs and in its errors."""
    parts = re.fullmatch(r"(https?://)([^:@]*):?(.*)@(.*)", uri)
    if not parts:
        return uri
    scheme, user, password, address = parts.groups()
    os.environ.update(MLFLOW_TRACKING_USERNAME=unquote(user), MLFLOW_TRACKING_PASSWORD=unquote(password))
    return scheme + address
