"""Ray's Jobs interface, with its failures as our own errors."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from raybias.errors import RunError, one_line
from raybias.io.environment import environment

_SECONDS_BETWEEN_LOOKS = 0.5


class Disconnected(RunError):
    """The head cannot be reached now."""


class Jobs:
    def __init__(self, address: str) -> None:
        """`address` is a dashboard's, or `auto` for the cluster that this machine is in."""
        from ray.job_submission import JobSubmissionClient

        self._address = address
        # Ray 2.61 lets this variable and RAY_ADDRESS overrule the argument.
        with self._reaching(), environment({"RAY_API_SERVER_ADDRESS": address}):
            self._client = JobSubmissionClient(address)

    def submit(self, name: str, command: str, **runtime: Any) -> None:
        """The dashboard shows all three, so none may hold a key."""
        with self._reaching():
            self._client.submit_job(submission_id=name, entrypoint=command, runtime_env=runtime)

    def details(self, name: str) -> Any:
        """None for a job that Ray does not know, as after it was started again."""
        with self._reaching():
            return next((job for job in self._client.list_jobs() if job.submission_id == name), None)

    def is_running(self, name: str) -> bool:
        return bool((job := self.details(name)) and not job.status.is_terminal())

    def output(self, name: str) -> Iterator[list[str]]:
        """The whole lines that the job has printed since the last look, until it ends. Ray's own are left out."""
        skipped = 0
        while job := self.details(name):
            with self._reaching():
                printed = self._client.get_job_logs(name).partition(f"{name}: {job.entrypoint}\n")[2]
            lines = printed.split("\n")[skipped:-1]
            skipped += len(lines)
            yield lines
            if job.status.is_terminal():
                return
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    def stop(self, name: str) -> None:
        """Returns once it has ended."""
        if self.is_running(name):
            with self._reaching():
                self._client.stop_job(name)
            while self.is_running(name):
                time.sleep(_SECONDS_BETWEEN_LOOKS)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Ray raises its own types, and those of requests
            raise Disconnected(f"cannot reach Ray's dashboard at {self._address}: {one_line(error)}") from None
