"""What `results.json` holds for readers alone: forced answers, and the distance to the biased and normal readers."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

from raybias.results.ranking import differ_in_recipe_alone
from raybias.results.trials import Trial
from raybias.scoring.bootstrap import share_of_gap
from raybias.scoring.by_position import paired_gain, score
from raybias.scoring.predictions import Prediction
from raybias.tasks.reader.settings import BIASED, NORMAL


def reader_entry(trial: Trial, trials: Sequence[Trial], on_test: Callable[[str], list[Prediction]]) -> dict[str, Any]:
    own = on_test(trial.name)
    bounds = [_twin(trial, method, trials) for method in (BIASED, NORMAL)]
    floor, ceiling = (on_test(twin.name) if twin else None for twin in bounds)

    def compared(run: list[Prediction]) -> dict[str, Any]:
        between = floor and ceiling and trial not in bounds
        return {
            "test_recovered": asdict(share_of_gap(run, floor or [], ceiling or [])) if between else None,
            "test_against_normal": paired_gain((run, ceiling)) if ceiling and trial is not bounds[1] else None,
        }

    if trial.settings.get("reader.force", True):
        return compared(own) | {"forced": None}
    forced = [replace(p, prediction=(p.reading or {})["forced"], reading=None) for p in own]
    return compared(own) | {"forced": {"test": score(forced), **compared(forced)}}


def _twin(trial: Trial, method: str, trials: Sequence[Trial]) -> Trial | None:
    """The finished trial of this method that has the same model, seed and tuning."""
    twins = (t for t in trials if (t.recipe, t.status) == (method, "finished") and differ_in_recipe_alone(t, trial))
    return next(twins, None)
