"""Trains a sweep's advised recipe and its best trial again, on the same corpus and fresh seeds, and compares them."""

import argparse

import raybias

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
    again = raybias.run_sweep(folder, settings, out=f"{str(sweep.out).rstrip('/')}-again", executor=executor)
    row = again.compare(against=again.results.trials[seeds].name).set_index("name").loc[again.results.trials[0].name]
    return (
        f"{folder}: the advised {advised} scores {row.gain:+.1f} [{row.gain_low:.1f}, {row.gain_high:.1f}] beside "
        f"{best}, on {seeds} fresh seed(s): {'within' if row.gain >= -WITHIN else 'NOT within'} {WITHIN} points"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", nargs="+", help="finished sweeps; each is trained again into FOLDER-again")
    parser.add_argument("--seeds", type=int, default=1)
    asked = parser.parse_args()
    print("\n".join([check(folder, asked.seeds) for folder in asked.sweeps]))
