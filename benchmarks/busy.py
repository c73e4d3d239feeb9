"""The share of its trials' time, from launch to end, that a finished sweep spent training and evaluating.

python benchmarks/busy.py runs/laptop
"""

import sys
from pathlib import Path

from raybias.results.trials import TrialFolder, load_trials


def main(out: Path) -> None:
    trials = load_trials(out)
    costs = [TrialFolder.of(out, trial.name).read_outcome().seconds for trial in trials]
    whole, training, evaluating = (
        sum(t.seconds for t in trials),
        *(sum(c[key] for c in costs) for key in ("train", "evaluate")),
    )
    rest = (whole - training - evaluating) / len(trials)
    print(f"Of {whole:.0f} s, {training / whole:.1%} is training and {evaluating / whole:.1%} evaluation.")
    print(f"The rest is {rest:.0f} s for each of {len(trials)} trials.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
