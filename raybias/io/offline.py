"""Finds out, once and within seconds, whether the hub answers. If it does not, models come from the cache alone.

Where packets are dropped, huggingface_hub 2.8 waits minutes for each file, and transformers then ignores its cache.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from raybias.io.environment import environment

UNREACHABLE = "the hub cannot be reached"
_OFFLINE = "HF_HUB_OFFLINE"
# How long the hub has to answer, if the cache holds the model, and if there is no other way to get it.
_SECONDS_IF_CACHED, _SECONDS_IF_NEEDED = 3.0, 15.0


class _Probe:
    """One request, in a thread, since no timeout covers looking up a name."""

    def __init__(self, model: str) -> None:
        self.failure: str | None = UNREACHABLE  # until it answers
        self._started, self._thread = time.monotonic(), threading.Thread(target=self._ask, args=[model], daemon=True)
        self._thread.start()

    def failure_within(self, seconds: float) -> str | None:
        self._thread.join(max(0.0, self._started + seconds - time.monotonic()))
        return self.failure

    @property
    def has_failed(self) -> bool:
        return bool(self.failure) and not self._thread.is_alive()

    def _ask(self, model: str) -> None:
        from huggingface_hub import constants, get_session

        url = f"{constants.ENDPOINT}/{model}/resolve/main/config.json"
        try:
            status = get_session().head(url, timeout=_SECONDS_IF_NEEDED, follow_redirects=False).status_code
            self.failure = f"the hub answers {status}" if status >= 500 else None
        except Exception as error:  # one that is not the network's shows again when the model is loaded
            self.failure = hub_failure(error)


_probes: dict[str, _Probe] = {}  # by the hub's address


def why_offline(model: str, patient: bool = False) -> str | None:
    """None if the hub answers. A model that is not in the cache gets a longer wait, and a second try."""
    from huggingface_hub import constants

    probe = _probes.get(constants.ENDPOINT)
    if constants.HF_HUB_OFFLINE or os.environ.get(_OFFLINE) == "1":
        return (probe and probe.failure) or f"{_OFFLINE} is set"
    patient = patient or not _is_cached(model)
    if probe is None or (patient and probe.has_failed):
        probe = _probes[constants.ENDPOINT] = _Probe(model)
    return probe.failure_within(_SECONDS_IF_NEEDED if patient else _SECONDS_IF_CACHED)


@contextmanager
def hub_or_cache(model: str) -> Iterator[str | None]:
    """For loading a model by name. If the hub does not answer, libraries are offline in the block; yields why."""
    from huggingface_hub import constants

    if Path(model).exists() or not (why := why_offline(model)):
        yield None
        return
    before, constants.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE, True
    try:
        with environment({_OFFLINE: "1"}):
            yield why
    finally:
        constants.HF_HUB_OFFLINE = before


def offline_variables() -> dict[str, str]:
    """For workers, so that they need not find out again. A hub that answers with an error may soon be back."""
    from huggingface_hub import constants

    probe = _probes.get(constants.ENDPOINT)
    return {_OFFLINE: "1"} if probe and probe.failure == UNREACHABLE else {}


def how_to_download(model: str) -> str:
    return f"to fetch it, run `raybias download --model {model}` where there is a network"


def hub_failure(error: BaseException | None) -> str | None:
    """What went wrong on the way to the hub, if that caused this error."""
    from huggingface_hub import errors
    from huggingface_hub.utils import httpx

    failure = None
    while error:
        if isinstance(error, errors.HfHubHTTPError):
            return f"the hub answers {error.response.status_code}"
        if isinstance(error, httpx.ProxyError):
            return "the proxy refuses the connection to the hub"
        if isinstance(error, httpx.HTTPError | errors.LocalEntryNotFoundError | errors.OfflineModeIsEnabled):
            failure = UNREACHABLE
        error = error.__cause__
    return failure


def _is_cached(model: str) -> bool:
    from huggingface_hub import errors, try_to_load_from_cache

    with suppress(errors.HFValidationError):
        return isinstance(try_to_load_from_cache(model, "config.json"), str)
    return False
