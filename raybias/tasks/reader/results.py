"""What results and model cards say of a reader: forced answers, and its place between the biased and normal ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from raybias.reporting.model_card import CardText
from raybias.results.comparison import OnTest, TaskResults
from raybias.results.ranking import differ_in_recipe_alone
from raybias.results.traits import Wording
from raybias.results.trials import Trial
from raybias.scoring.by_position import gain, score, valued
from raybias.scoring.intervals import share_of_gap
from raybias.scoring.predictions import Prediction
from raybias.tasks.reader.settings import BIASED, NORMAL


def _figures(trial: Trial, trials: Sequence[Trial], on_test: OnTest, of_recipe: bool) -> dict[str, Any]:
    own = on_test(trial.name)
    bounds = [_twin(trial, method, trials) for method in (BIASED, NORMAL)]
    floor, ceiling = (on_test(twin.name) if twin else None for twin in bounds)

    def compared(runs: list[list[Prediction]]) -> dict[str, Any]:
        between = floor and ceiling and trial not in bounds
        scores = (valued(one or [], "f1") for one in (runs, floor, ceiling))
        has_ceiling = ceiling and trial is not bounds[1]
        return {
            "test_recovered": share_of_gap(*scores) if between else None,
            "test_against_normal": gain(runs, ceiling or [], of_recipe=False) if has_ceiling else None,
        }

    if trial.settings.get("reader.force", True):
        return compared(own) | {"forced": None}
    forced = [[replace(p, prediction=(p.reading or {})["forced"], reading=None) for p in run] for run in own]
    return compared(own) | {"forced": {"test": score(*forced, of_recipe=of_recipe), **compared(forced)}}


def _twin(trial: Trial, method: str, trials: Sequence[Trial]) -> Trial | None:
    """The finished trial of this method that has the same model, seed and tuning."""
    twins = (t for t in trials if (t.recipe, t.status) == (method, "finished") and differ_in_recipe_alone(t, trial))
    return next(twins, None)


READER_RESULTS = TaskResults(Wording("biased", "the biased reader"), _figures)
READER_CARD = CardText(
    "question-answering",
    "from a text",
    "`raybias ask FOLDER QUESTION --text TEXT` reads as its sweep did. transformers loads it too.",
)
