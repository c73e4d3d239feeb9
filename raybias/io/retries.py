"""Tries a request again while a server is busy or away, and no sooner than it asks."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential_jitter

from raybias.errors import RunError

T = TypeVar("T")

TRIES = 6
TRIES_WHEN_RATE_LIMITED = 9  # their pauses add up to two minutes, and a rate is counted by the minute
BACK_OFF = wait_exponential_jitter(max=30)
_LONGEST_WAIT = 600  # seconds


class TryLater(RunError):
    def __init__(self, cause: str, headers: Mapping[str, str] | None = None, rate_limited: bool = False) -> None:
        super().__init__(cause)
        self.seconds = _asked_for(headers or {})
        self.tries = TRIES_WHEN_RATE_LIMITED if rate_limited else TRIES


class Patience:
    """Threads that share one all pause when a server tells any of them to."""

    def __init__(self) -> None:
        self._not_before = 0.0
        self._given_up = threading.Event()

    def insist(self, request: Callable[[], T]) -> T:
        for attempt in Retrying(
            sleep=self._sleep,
            retry=retry_if_exception_type(TryLater),
            stop=lambda state: state.attempt_number >= _failure(state).tries,
            wait=self._heed,
            reraise=True,
        ):
            while (left := self._not_before - time.monotonic()) > 0:
                self._sleep(left)
            with attempt:
                answer = request()
        return answer

    def give_up(self) -> None:
        self._given_up.set()

    def _heed(self, state: RetryCallState) -> float:
        error = _failure(state)
        if error.seconds is None:
            return BACK_OFF(state)
        if error.seconds > _LONGEST_WAIT:
            raise RunError(f"{error}, and asks for a pause of {error.seconds / 60:,.0f} minutes")
        self._not_before = max(self._not_before, time.monotonic() + error.seconds)
        return 0 if state.attempt_number == 1 else BACK_OFF(state)  # short pauses alone would use up the tries

    def _sleep(self, seconds: float) -> None:
        if self._given_up.wait(seconds):
            raise RunError("stopped")


def _failure(state: RetryCallState) -> TryLater:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, TryLater)
    return error


def _asked_for(headers: Mapping[str, str]) -> float | None:
    """In seconds. Retry-After holds seconds or a date, and OpenAI and Azure send milliseconds too."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            if 0 <= (seconds := float(headers.get(name, "")) / per_second) < math.inf:
                return seconds
    with suppress(ValueError):
        return parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time()
    return None
