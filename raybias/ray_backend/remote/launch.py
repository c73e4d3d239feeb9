"""A submitted sweep on the head: a Ray job, and a folder with its corpus."""

import os
import shlex
import signal
import sys
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from raybias.io.storage import remove
from raybias.ray_backend.remote.jobs import Jobs
from raybias.ray_backend.remote.messages import Message, decode, encode, save_file

_SECONDS_TO_STOP, _SECONDS_TO_HEAR = 30, 120


class Launch:
    def __init__(self, name: str) -> None:
        self.name, self._folder = name, Path.home() / ".raybias" / "launches" / name
        self.corpus = self._folder / "corpus"
        self._job_file = self._folder / "job"  # the name of its latest job
        self._seen = self._folder / "seen"  # the user knows how that ended
        # The request may hold keys. The dashboard shows all that a job is submitted with, and a pipe stores nothing.
        self._pipe = self._folder / "request"

    @cached_property
    def _jobs(self) -> Jobs:
        return Jobs("auto")

    @property
    def _job(self) -> str:
        return self._job_file.read_text() if self._job_file.is_file() else ""

    def is_running(self) -> bool:
        return self._jobs.is_running(self._job)

    def has_news(self) -> bool:
        """It ended, other than by a refusal, while nobody was following."""
        job = self._jobs.details(self._job)
        return bool(job and job.status.is_terminal() and job.driver_exit_code != 2 and not self._seen.exists())

    def mark_seen(self) -> None:
        self._seen.touch()

    def start(self, request: Message, corpus: Iterable[Message]) -> None:
        remove(self._folder)
        self._folder.mkdir(parents=True)
        for message in corpus:
            save_file(message, self.corpus)
        os.mkfifo(self._pipe, 0o600)
        self._job_file.write_text(f"raybias-sweep-{uuid.uuid4().hex[:8]}")
        command = shlex.join([sys.executable, "-m", "raybias.ray_backend.remote.driver", self.name])
        patience = {"RAY_JOB_STOP_WAIT_TIME_S": str(_SECONDS_TO_STOP)}
        self._jobs.submit(self._job, f"cd {shlex.quote(str(Path.cwd()))} && exec {command}", env_vars=patience)
        while self.is_running():
            with suppress(OSError), os.fdopen(os.open(self._pipe, os.O_WRONLY | os.O_NONBLOCK), "wb") as pipe:
                os.set_blocking(pipe.fileno(), True)  # it opens only once the job reads it
                pipe.write(encode(request))
                return
            time.sleep(0.2)

    def request(self) -> Message:
        """For the job, which ends if the connection broke before its request was handed over."""
        signal.alarm(_SECONDS_TO_HEAR)
        with self._pipe.open("rb") as pipe:
            (request,) = decode(pipe)
        signal.alarm(0)
        self._pipe.unlink()
        return request

    def follow(self, offset: int) -> Iterator[Message]:
        """Each line of the job's output after so many, and last how it ended. Without a status, it was killed."""
        ending: Message = {"status": None, "error": None}
        seen = 0
        for lines in self._jobs.output(self._job):
            for line in lines:
                seen += 1
                if said := list(decode([f"{line}\n".encode()])):
                    (ending,) = said
                elif seen > offset:
                    yield {"line": line, "offset": seen}
            yield {}  # fails once nobody listens, which ends this process
        yield ending

    def stop(self) -> None:
        if self.is_running():
            self._jobs.stop(self._job)
            self.mark_seen()
