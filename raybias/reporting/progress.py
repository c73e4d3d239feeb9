"""A sweep's progress with its time remaining: a bar on a terminal, a line now and then in a file."""

import heapq
import time
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Self

from rich.progress import BarColumn, Progress, TextColumn

from raybias.reporting.score_tables import show_sections
from raybias.reporting.sections import score_sections
from raybias.reporting.terminal import Terminal
from raybias.results.records import SweepResult

_SECONDS_BETWEEN_LINES = 30
_SECONDS_BEFORE_ASKING = 120  # why a trial has no workers


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


@dataclass
class Pace:
    """How fast a trial goes: its first and latest reports, each a time and the share of its steps done by then."""

    launched: float
    first: tuple[float, float] | None = None
    latest: tuple[float, float] | None = None
    ended: bool = False

    @property
    def share(self) -> float:
        return 1.0 if self.ended else self.latest[1] if self.latest else 0.0


def seconds_left(paces: list[Pace], waiting: int, concurrent: int, now: float) -> float | None:
    """Times start-up and steps apart, because start-up would swamp an early estimate. None before it can tell."""
    steps, start_ups = [], []
    for pace in paces:
        if pace.first and pace.latest and pace.latest[1] > pace.first[1]:
            steps.append((pace.latest[0] - pace.first[0]) / (pace.latest[1] - pace.first[1]))
            start_ups.append(max(0.0, pace.first[0] - pace.launched - steps[-1] * pace.first[1]))
    if not steps:
        return None
    training, start_up = fmean(steps), fmean(start_ups)
    slots = [
        (1 - pace.share) * training + (0.0 if pace.first else max(0.0, start_up - (now - pace.launched)))
        for pace in paces
        if not pace.ended
    ]
    slots = sorted(slots + [0.0] * (concurrent - len(slots)))
    for _ in range(waiting):
        heapq.heapreplace(slots, slots[0] + start_up + training)
    return max(slots)


class SweepProgress:
    def __init__(self, terminal: Terminal, trials: int, concurrent: int) -> None:
        self._terminal = terminal
        self._trials = trials
        self._concurrent = concurrent
        self._paces: dict[str, Pace] = {}
        self._unplaced: dict[str, float] = {}  # when to say that a trial is still without workers
        self._outage: str | None = None
        self._last_line = time.monotonic() - _SECONDS_BETWEEN_LINES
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
        """Corrects the total, which grows with a matched baseline and shrinks when the search runs dry."""
        self._trials = trials

    def say(self, text: str) -> None:
        self._terminal.say(text)

    def show_so_far(self, results: SweepResult) -> None:
        table = next(section for section in score_sections(results, narrow=True) if section.name == "leaderboard")
        show_sections(self._terminal, [replace(table, heading=f"So far. {table.heading}", note=f"{table.note}\n")])

    def log(self, text: str) -> None:
        self._terminal.log(text)

    def launch(self, name: str) -> None:
        self._paces[name] = Pace(time.monotonic())
        self._unplaced[name] = time.monotonic() + _SECONDS_BEFORE_ASKING

    def placed(self, name: str) -> None:
        self._unplaced.pop(name, None)

    def tick(self, mlflow_outage: str | None) -> None:
        """Says what is being waited for."""
        now = time.monotonic()
        if late := [name for name, due in self._unplaced.items() if now >= due]:
            waited = now - min(self._paces[name].launched for name in late)
            self._unplaced |= dict.fromkeys(late, now + waited)
            self._terminal.say(f"  waited {duration(waited)} for workers for {', '.join(late)}; `ray status` shows why")
        if bool(mlflow_outage) != bool(self._outage):
            down = "MLflow does not answer. Training goes on, and its metrics are kept for later."
            self._terminal.say(f"  {down if mlflow_outage else 'MLflow answers again.'}", "yellow")
        self._outage = mlflow_outage

    def skip(self, name: str) -> None:
        """Counts a trial that an earlier launch finished."""
        self._paces[name] = Pace(time.monotonic(), ended=True)

    def advance(self, name: str, share: float) -> None:
        pace, now = self._paces[name], time.monotonic()
        pace.latest = (now, share)
        pace.first = pace.first or pace.latest
        paces = list(self._paces.values())
        done = sum(pace.share for pace in paces) / self._trials
        left = seconds_left(paces, self._trials - len(paces), self._concurrent, now)
        text = f"{done:.0%}, {sum(pace.ended for pace in paces)} of {self._trials} trials done"
        if len(paces) == self._trials and all(pace.share == 1 for pace in paces):
            # The estimate counts only training, and a reader on a CPU may take as long again.
            text += ", answering the val and test questions"
            if self._bar.disable:
                self._terminal.say(f"  {text}")
        elif left is not None:
            text += f", about {duration(left)} left"
            if self._bar.disable and now - self._last_line >= _SECONDS_BETWEEN_LINES:
                self._last_line = now
                self._terminal.say(f"  {text}")
        self._bar.update(self._task, completed=done, description=text)

    def finish(self, name: str, outcome: str, for_good: bool = True) -> None:
        self._paces[name].ended = for_good
        self.placed(name)
        self._terminal.say(f"{name} {outcome}")
