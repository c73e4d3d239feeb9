"""Trains a sweep's advised recipe and its best trial again, on the same corpus and fresh seeds, and compares them."""

import argparse

from publish import retrained_gain, retraining_of

import raybias
from raybias.reporting.table import Interval

WITHIN = 3  # points on test
_FRESH = 5000  # beyond any seed that the sweep used


def check(folder: str, seeds: int, executor: raybias.InProcessExecutor | None = None) -> str:
    sweep = raybias.load_sweep(folder)
    if not (advised := sweep.advice.trial):
        return f"{folder}: advises no recipe. {sweep.advice.paragraphs[0]}"
    best = sweep.results.ranked[0].name
    if advised == best:
        return f"{folder}: advises its best trial, {best}"
    own = sweep.settings()
    settings = {"seed": own.seed + _FRESH, "export": False, "search.space": {}, "search.baselines": False}
    settings |= {"search.start_with": [sweep.trials[name].params for name in (advised, best)], "search.trials": 2}
    settings |= {"search.seeds": seeds, "search.finalists": 0, "search.confirm": False}
    settings |= {"corpus": str(sweep.out / "corpus")}
    raybias.run_sweep(folder, settings, out=retraining_of(sweep), executor=executor)
    gain = retrained_gain(sweep)
    assert gain
    verdict = "within" if (gain.value or 0) >= -WITHIN else "NOT within"
    return f"{folder}: the advised {advised} scores {Interval.of(gain, '+')} beside {best}: {verdict} {WITHIN} points"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", nargs="+", help="finished sweeps; each is trained again into FOLDER-again")
    parser.add_argument("--seeds", type=int, default=1)
    asked = parser.parse_args()
    print("\n".join([check(folder, asked.seeds) for folder in asked.sweeps]))
