"""Sends runs to MLflow from a thread of its own, so that a store that is slow or down holds nothing up."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from raybias.errors import one_line
from raybias.reporting.mlflow.uri import Tracking, without_secrets
from raybias.reporting.mlflow.view import VIEW_TAG
from raybias.reporting.mlflow.writer import MlflowWriter, Rows, Run

_SECONDS_BETWEEN_TRIES = 1.0
_REFUSALS = 3  # by a store that does answer, before one write is given up


class Tracker:
    """Writes wait in order for as long as the store is down. Runs are named by a key of the caller's."""

    def __init__(self, settings: Tracking, say: Callable[[str], None] = lambda _: None) -> None:
        self._writer = MlflowWriter(settings, say)
        self.uri, self.takes_text = self._writer.uri, self._writer.takes_text
        self.outage: str | None = None  # why the store cannot be reached now
        self.refusal: str | None = None  # why a write was given up
        self._writes: deque[Callable[[], None]] = deque()
        self._changed = threading.Condition()
        threading.Thread(target=self._send, name="mlflow", daemon=True).start()

    def start(self, run: Run, reopen: bool) -> None:
        self._add(partial(self._writer.start, run, reopen))

    def save_view(self, key: str, view: str) -> None:
        self._add(partial(self._writer.tag_experiment, VIEW_TAG + key, view))

    def log(self, key: str, step: int, values: Mapping[str, float], when: float) -> None:
        self._add(partial(self._writer.log, key, step, values, when))

    def attach(self, key: str, name: str, content: Callable[[], bytes]) -> None:
        self._add(partial(self._writer.attach, key, name, content))

    def attach_table(self, key: str, name: str, rows: Callable[[], Rows]) -> None:
        self._add(partial(self._writer.attach_table, key, name, rows))

    def end(self, key: str, status: str, tags: Mapping[str, Any] | None = None, when: float | None = None) -> None:
        self._add(partial(self._writer.end, key, status, tags or {}, when or time.time()))

    def run_id(self, key: str) -> str | None:
        return self._writer.run_ids.get(key)

    def flush(self, patience: float) -> bool:
        """Waits for every write, and gives up once none has gone through for this many seconds."""
        with self._changed:
            while self._writes:
                if not self._changed.wait(patience):
                    return False
        return True

    def _add(self, write: Callable[[], None]) -> None:
        with self._changed:
            self._writes.append(write)
            self._changed.notify_all()

    def _send(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._writes)
            self._insist(self._writes[0])
            with self._changed:
                self._writes.popleft()
                self._changed.notify_all()

    def _insist(self, write: Callable[[], None]) -> None:
        refusals = 0
        while refusals < _REFUSALS:
            try:
                write()
            except Exception as error:  # each store raises its own types
                cause = without_secrets(one_line(error))
            else:
                self.outage = None
                return
            self.outage = None if self._writer.answers() else cause
            refusals = 0 if self.outage else refusals + 1
            time.sleep(_SECONDS_BETWEEN_TRIES if self.outage else _SECONDS_BETWEEN_TRIES / 5)
        self.refusal = self.refusal or cause
