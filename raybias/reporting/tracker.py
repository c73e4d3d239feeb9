"""Logs a sweep to MLflow: one parent run, and a child for each trial. Only the driver does this."""

import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from raybias.errors import InputError, one_line
from raybias.reporting.store import OFFLINE_ENVIRONMENT, Tracking, database_of, resolve_uri, without_secrets
from raybias.scoring.by_position import METRICS, SUMMARIES, Scores
from raybias.storage import make_folder

_RUN_STATUS = {"finished": "FINISHED", "stopped": "FINISHED", "failed": "FAILED", "interrupted": "KILLED"}
_SECONDS_AFTER_FAILURE = 60  # without training metrics, since each failing call holds the workers up


class Tracker:
    """Once a sweep has started, a failing store costs its own records and no training: see `failure`."""

    def __init__(self, settings: Tracking) -> None:
        # With MLflow's seven retries, a mistyped server address is silent for minutes.
        for name, value in (OFFLINE_ENVIRONMENT | {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3"}).items():
            os.environ.setdefault(name, value)
        from mlflow import MlflowClient

        self.uri = _credentials_moved_to_environment(resolve_uri(settings.uri))
        self.failure: str | None = None
        self._quiet_until = 0.0
        self._parent: str | None = None
        database = database_of(self.uri)
        if database:
            make_folder(database.parent)
            if database.is_dir():
                raise InputError(f"tracking.uri: {database} is a folder; name a SQLite file in it, or a server")
        try:
            self._client = MlflowClient(self.uri)
            found = self._client.get_experiment_by_name(settings.experiment)
            artifacts = (database.parent / "mlflow-artifacts").as_uri() if database else None
            self._experiment = (
                found.experiment_id if found else self._client.create_experiment(settings.experiment, artifacts)
            )
        except Exception as error:  # each store raises its own types
            raise InputError(without_secrets(f"tracking.uri: cannot use {self.uri}: {one_line(error)}")) from None
        if found and found.lifecycle_stage != "active":
            raise InputError(f'tracking.experiment: "{settings.experiment}" was deleted in MLflow; name another')

    def start_sweep(self, name: str, run_id: str | None, params: Mapping[str, Any], **tags: str) -> str | None:
        with self._tolerating_failure():
            self._parent = self._start(name, run_id, params, tags)
        return self._parent or run_id

    def start_trial(self, name: str, run_id: str | None, params: Mapping[str, Any], **tags: str) -> str | None:
        parent = {"mlflow.parentRunId": self._parent} if self._parent else {}
        with self._tolerating_failure():
            return self._start(name, run_id, params, tags | parent)
        return run_id

    def log(
        self, run_id: str | None, step: int, train: Mapping[str, float] | None = None, **splits: Scores | None
    ) -> None:
        from mlflow.entities import Metric

        if train and time.monotonic() < self._quiet_until:
            return
        values = {f"train/{name}": value for name, value in (train or {}).items()}
        for split, scores in splits.items():
            values |= _metric_values(split, scores) if scores else {}
        now = int(time.time() * 1000)
        with self._tolerating_failure():
            self._client.log_batch(run_id, metrics=[Metric(name, value, now, step) for name, value in values.items()])

    def attach(self, run_id: str | None, *files: Path) -> None:
        with self._tolerating_failure():
            for file in files:
                self._client.log_artifact(run_id, str(file))

    def end(self, run_id: str | None, status: str, error: str | None = None, **tags: str) -> None:
        with self._tolerating_failure():
            for name, value in {"status": status, **tags, **({"error": error} if error else {})}.items():
                self._client.set_tag(run_id, name, value)
            self._client.set_terminated(run_id, _RUN_STATUS[status])

    @contextmanager
    def _tolerating_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failure = self.failure or without_secrets(one_line(error))
            self._quiet_until = time.monotonic() + _SECONDS_AFTER_FAILURE

    def _start(self, name: str, run_id: str | None, params: Mapping[str, Any], tags: dict[str, str]) -> str:
        """Continues the run with this id if the experiment has it, or creates one."""
        from mlflow.entities import Param

        found = run_id and self._client.search_runs([self._experiment], f"attributes.run_id = '{run_id}'")
        if run_id and found:
            self._client.update_run(run_id, status="RUNNING")
            for stale in {"status", "error"} & set(found[0].data.tags):
                self._client.delete_tag(run_id, stale)
            return run_id
        created: str = self._client.create_run(self._experiment, tags=tags, run_name=name).info.run_id
        texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in params.items()}
        self._client.log_batch(created, params=[Param(key, text) for key, text in texts.items()])
        return created


def _credentials_moved_to_environment(uri: str) -> str:
    """MLflow 3.18 prints a server's URI whole, in its links to runs and in its errors."""
    parts = re.fullmatch(r"(https?://)([^:@]*):?(.*)@(.*)", uri)
    if not parts:
        return uri
    scheme, user, password, address = parts.groups()
    os.environ.update(MLFLOW_TRACKING_USERNAME=unquote(user), MLFLOW_TRACKING_PASSWORD=unquote(password))
    return scheme + address


def _metric_values(split: str, scores: Scores) -> dict[str, float]:
    values: dict[str, float | None] = {}
    for metric in METRICS:
        values |= {f"{split}/{metric}_{summary}": scores[f"{metric}_{summary}"] for summary in SUMMARIES}
        for row in scores["by_position"]:
            values[f"{split}/{metric}/pos_{row['position'].replace('+', 'plus')}"] = row[metric]
        if scores["unlocated"]:
            values[f"{split}/{metric}/unlocated"] = scores["unlocated"][metric]
    return {name: value for name, value in values.items() if value is not None}
