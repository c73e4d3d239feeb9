"""Replays stopping rules on the curves of `curves.py`. It chooses on the first file, and checks on the second.

python benchmarks/stopping.py benchmarks/curves/100.jsonl benchmarks/curves/101.jsonl
"""

import json
import random
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from raybias.config.presets import load_settings
from raybias.results.trials import Trial
from raybias.sweep.planning.search import Search

REPLAYS, MOST_LOST, MOST_STEPS = 20, 2.0, 0.5
SIGNALS = {"em": 1, "likelihood": 1, "loss": -1}
PUBLISHED = {f"recipe.{key}" for key in ("dar", "noise_ratio", "shuffle", "dropout", "dropout_rate")}

Curve = dict[str, Any]
Seen = Sequence[tuple[Curve, int]]  # earlier trials, each with the number of points that it reached
Rule = Callable[[Curve, int, Seen], bool]


@dataclass(frozen=True)
class Halving:
    """From point `first` on, a trial goes on only while it is among the best `kept` of those that got as far."""

    signal: str
    first: int
    kept: float
    once: bool

    def __call__(self, curve: Curve, points: int, seen: Seen) -> bool:
        if points < self.first or (self.once and points > self.first):
            return False
        rivals = [other for other, reached in seen if reached >= points]
        own, *others = (SIGNALS[self.signal] * one[self.signal][points - 1] for one in (curve, *rivals))
        return bool(others) and bool(own < np.quantile(others, 1 - self.kept))


def shipped(search: Search, curve: Curve, points: int, seen: Seen) -> bool:
    def trial(one: Curve, reached: int) -> Trial:
        scores = dict(zip(one["step"][:reached], one["em"], strict=False))
        params = dict(part.split("=") for part in one["setting"].split() if part.startswith("recipe.order"))
        return Trial("", "", params, "random", "finished" if reached == len(one["em"]) else "stopped", curve=scores)

    return search.should_stop(trial(curve, points), [trial(*earlier) for earlier in seen])


def replay(rule: Rule, curves: list[Curve]) -> tuple[float, float]:
    """The points lost and the share of steps taken, as means over random orders. AR runs first, to its end."""
    (baseline, *others), lost, taken = curves, [], []
    whole = len(baseline["em"])
    for seed in range(REPLAYS):
        seen = [(baseline, whole)]
        for curve in random.Random(seed).sample(others, len(others)):
            seen.append((curve, next((points for points in range(1, whole) if rule(curve, points, seen)), whole)))
        found = max(curve["em"][-1] for curve, reached in seen if reached == whole)
        lost.append(max(curve["em"][-1] for curve in curves) - found)
        taken.append(fmean(reached / whole for _, reached in seen))
    return fmean(lost), fmean(taken)


def main(*files: str) -> None:
    chosen_on, checked_on = ([json.loads(line) for line in Path(file).read_text().splitlines()] for file in files)
    steps = chosen_on[0]["step"]
    settings = load_settings("laptop", ["search.early_stopping=true", f"search.trials={len(chosen_on)}"])
    rows: dict[str, Rule] = {"`search.early_stopping`": partial(shipped, Search(settings, real_text=False))}
    for signal in SIGNALS:
        shapes = product(range(1, len(steps)), (0.1, 0.25, 0.5, 0.75), (True, False))
        costs = {rule: replay(rule, chosen_on) for rule in (Halving(signal, *shape) for shape in shapes)}
        safest = min((rule for rule in costs if costs[rule][1] <= MOST_STEPS), key=costs.__getitem__)
        cheapest = min((rule for rule in costs if costs[rule][0] <= MOST_LOST), key=lambda r: costs[r][1], default=None)
        for rule in filter(None, (safest, cheapest)):
            rows[f"best {rule.kept:.0%} by {signal}, {'at' if rule.once else 'from'} step {steps[rule.first - 1]}"] = (
                rule
            )
    keys = [{part.split("=")[0] for part in curve["setting"].split()} for curve in checked_on]
    published = [curve for curve, used in zip(checked_on, keys, strict=True) if used <= PUBLISHED]
    print(f"| goes on | chosen on | checked on | checked on the {len(published)} settings of the published recipes |")
    for name, row in rows.items():
        cells = ("{:.1f}, {:.0%}".format(*replay(row, curves)) for curves in (chosen_on, checked_on, published))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
