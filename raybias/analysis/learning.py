"""Val scores by position, as training went on."""

from statistics import fmean

from raybias.analysis.stored import StoredSweep
from raybias.reporting.table import Interval, interval_of
from raybias.scoring.by_position import PositionScores

History = dict[int, dict[str, dict[str, Interval | None]]]  # by step, position and metric


def history_of(sweep: StoredSweep, each_seed: bool = False) -> dict[str, History]:
    """By the name of each configuration, or of each trial.

    An interval is over documents. Over several seeds it reaches from the lowest of theirs to the highest.
    """
    results = sweep.results
    rows = {own.name: own.trials for own in results.configurations}
    if each_seed:
        rows = {trial.name: [trial.name] for trial in results.trials if trial.val}
    histories = {}
    for name, trials in rows.items():
        found: dict[int, dict[str, list[PositionScores]]] = {}
        for trial in map(results.trial, trials):
            scored = {report.step: report.val for report in sweep.folder(trial.name).read_history()}
            for step, val in (scored | {trial.steps or 0: trial.val}).items():
                for row in val.by_position if val else ():
                    found.setdefault(step, {}).setdefault(row.position, []).append(row)
        metrics = trial.val.metrics if trial.val else ()
        histories[name] = {
            step: {position: {m: _mean(seeds, m) for m in metrics} for position, seeds in found[step].items()}
            for step in sorted(found)
        }
    return histories


def _mean(seeds: list[PositionScores], metric: str) -> Interval | None:
    if not (own := list(filter(None, (interval_of(row, metric) for row in seeds)))):
        return None
    return Interval(fmean(one.value for one in own), min(one.low for one in own), max(one.high for one in own))
