"""A sweep's progress with its time remaining: a bar on a terminal, a line now and then in a file."""

import time
from typing import Self

from rich.progress import BarColumn, Progress, TextColumn

from raybias.reporting.terminal import Terminal

_SECONDS_BETWEEN_LINES = 30


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


class SweepProgress:
    def __init__(self, terminal: Terminal, trials: int) -> None:
        self._terminal = terminal
        self._trials = trials
        self._done: dict[str, float] = {}  # each trial's share of its steps
        self._ended = 0
        self._done_before = 0
        self._started = time.monotonic()
        self._last_line = self._started - _SECONDS_BETWEEN_LINES
        self._bar = Progress(
            BarColumn(bar_width=24),
            TextColumn("{task.description}", markup=False),
            console=terminal.console,
            transient=True,
            refresh_per_second=1,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not terminal.console.is_terminal,
        )
        self._task = self._bar.add_task("starting the first trials", total=1)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def expect(self, trials: int) -> None:
        self._trials = trials

    def skip(self, name: str) -> None:
        """Counts a trial that an earlier launch finished."""
        self._done[name] = 1.0
        self._done_before += 1
        self._ended += 1

    def advance(self, name: str, share: float) -> None:
        self._done[name] = share
        done, now = sum(self._done.values()), time.monotonic()
        if done <= self._done_before:
            return
        left = (now - self._started) * (self._trials - done) / (done - self._done_before)
        text = f"{done / self._trials:.0%}, {self._ended} of {self._trials} trials done, about {duration(left)} left"
        self._bar.update(self._task, completed=done / self._trials, description=text)
        if self._bar.disable and now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            self._terminal.say(f"  {text}")

    def finish(self, name: str, outcome: str) -> None:
        self._ended += 1
        self._terminal.say(f"{name} {outcome}")
        self.advance(name, 1.0)
