"""What moving the first sentence back costs each trial of a sweep with `encoding.swap`, beside one without.

python benchmarks/swap.py PLAIN_SWEEP SWAPPED_SWEEP
"""

import sys

import raybias
from raybias.reporting.table import Cell, Table
from raybias.results.trials import Trial
from raybias.studies.exhibits import Run, change, exact_match

_CHANGED = ("encoding.swap", "training.steps")


def _twin(trial: Trial, plain: raybias.Sweep) -> Trial:
    """A swap changes the documents' tokens a little, and with them the number of steps."""
    for own in plain.trials.values():
        if own.settings | {key: trial.settings[key] for key in _CHANGED} == trial.settings:
            return own
    sys.exit(f"{plain.out}: has no trial with the settings and seed of {trial.name}")


def main(plain: raybias.Sweep, swapped: raybias.Sweep) -> None:
    rows: list[list[Cell]] = []
    for trial in swapped.trials.values():
        runs = Run(plain, _twin(trial, plain).name), Run(swapped, trial.name)
        for label, sentence in (("the sentence that was first", 1), ("every sentence", None)):
            before, after = ([run.answers(sentence)] for run in runs)
            figures = exact_match(before), exact_match(after), change(after, before)
            rows.append([swapped.settings(trial).recipe.label, label, *figures])
    print(Table(["recipe", "test questions on", "EM", "EM after the swap", "change"], rows).markdown())


if __name__ == "__main__":
    main(*map(raybias.load_sweep, sys.argv[1:]))
