"""Checkpoints that no step count calls for: by the clock, and when the sweep is about to be ended."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from raybias.io.storage import Location, write_bytes
from raybias.sweep.trial.job import Job

_SECONDS_BETWEEN_LOOKS = 2.0  # at the request's file, which may be on S3


class SaveClock:
    """Tells a trial's first worker when to save."""

    def __init__(self, job: Job) -> None:
        self._job, self._requested = job, False
        self._saved = self._looked = time.monotonic()

    def is_due(self) -> bool:
        now = time.monotonic()
        if now - self._looked >= _SECONDS_BETWEEN_LOOKS:
            self._looked, self._requested = now, _request(self._job).is_file()
        return self._requested or now - self._saved >= 60 * self._job.settings.resources.checkpoint_minutes

    def on_saved(self) -> None:
        """Removing the request tells the driver that it is met."""
        self._saved = time.monotonic()
        if self._requested:
            self._requested = False
            _request(self._job).unlink(missing_ok=True)


def ask_to_save(running: Callable[[], Sequence[Job]], seconds: float) -> None:
    """Has the jobs that now have workers save, and waits for that. Another interruption ends the wait."""
    deadline, asked = time.monotonic() + seconds, [job for job in running() if job.settings.training.checkpoint_every]

    def is_unsaved(job: Job) -> bool:
        """A trial saves before it scores."""
        return any(job is one for one in running()) and _request(job).is_file() and not job.folder.was_scoring

    with suppress(KeyboardInterrupt, OSError):
        for job in asked:
            write_bytes(_request(job), b"")
        while time.monotonic() < deadline and any(map(is_unsaved, asked)):
            time.sleep(0.5)
    with suppress(OSError):
        for job in asked:
            _request(job).unlink(missing_ok=True)


def _request(job: Job) -> Location:
    return job.folder.path / ".save.partial"  # so named, no record has to list it
