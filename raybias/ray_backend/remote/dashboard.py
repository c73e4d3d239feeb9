"""Reaches the head of a running cluster through its dashboard, as KubeRay's users do."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from urllib.parse import urlsplit

from raybias.errors import InputError, RunError
from raybias.io.storage import scratch_folder
from raybias.ray_backend.remote.jobs import Disconnected, Jobs
from raybias.ray_backend.remote.messages import AGENT, Message, answers_in, encode


class Dashboard:
    """Each request is a short Ray job. Ray stores what a job is given, so this way carries no key."""

    is_private = False
    to_update = "install this one on all its nodes"

    def __init__(self, address: str) -> None:
        parts = urlsplit(address)
        if parts.scheme not in ("http", "https") or not parts.netloc or "@" in address or parts.query:
            raise InputError(  # and not quoted, since what is wrong with it may be a key
                "--cluster: expected a file for `ray up`, or a Ray dashboard's address such as http://127.0.0.1:8265, "
                "with no key in it; a token goes in RAY_AUTH_TOKEN"
            )
        self.cluster = address.rstrip("/")

    @cached_property
    def _jobs(self) -> Jobs:
        try:
            return Jobs(self.cluster)
        except Disconnected as error:
            raise InputError(str(error)) from None

    def ask(self, messages: Iterable[Message], forward: tuple[int, int] | None = None) -> Iterator[Message]:
        """As `Head.ask`, but it can forward no port."""
        name, last = f"raybias-request-{uuid.uuid4().hex[:8]}", "it printed nothing"
        with scratch_folder() as folder:
            with (folder / "request").open("wb") as request:
                request.writelines(map(encode, messages))
            self._jobs.submit(name, f"(cd && exec python -m {AGENT}) < request", working_dir=str(folder))
        try:
            for lines in self._jobs.output(name):
                last = next(filter(None, reversed(lines)), last)
                yield from answers_in(f"{line}\n".encode() for line in lines)
            job = self._jobs.details(name)
        finally:
            with suppress(Disconnected):
                self._jobs.stop(name)
        if not job or job.driver_exit_code != 0:
            raise RunError(f"raybias failed on the head of {self.cluster}: {last[:300]}; {self.to_update}")
