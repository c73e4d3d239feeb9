"""Supplies what earlier releases did not store. Their recipes are spelt out here, since later ones may change."""

from collections.abc import Mapping
from typing import Any, TypeVar

from raybias.results.traits import Role, Traits, Wording
from raybias.strict import Record

R = TypeVar("R", bound=Record)

_SWITCHES = ("standalone", "rewrite", "dar", "shuffle", "dropout", "paraphrases", "balance", "quiz")
_NAMED = {f"recipe.{key}" for key in (*_SWITCHES, "order", "control")}
_NAMED |= {"reader.method", "reader.context", "reader.force"}
_RATES = {"dar": "recipe.noise_ratio", "dropout": "recipe.dropout_rate"}
_OF_READERS = [
    f"reader.{key}" for key in ("method", "context", "decontextualizer", "check_rewrites", "negatives", "force")
]


def traits_of(recipe: str, settings: Mapping[str, Any]) -> Traits:
    role: Role = "apart" if settings.get("recipe.quiz") else "baseline" if recipe in ("ar", "biased") else "recipe"
    if recipe.startswith(("questions_only", "normal", "untrained", "open_book")):
        role = "yardstick"
    mixture = () if recipe.startswith("questions_only") else ("recipe.question_share",)
    # The name of a user's recipe leaves out its arguments.
    named = _NAMED | ({"recipe.custom"} if "(" not in (settings.get("recipe.custom") or "") else set())
    budgeted = any(map(settings.get, ("training.tokens", "training.passes", "reader.epochs")))
    return Traits(
        role,
        label="+".join(f"{part}{settings[_RATES[part]]:g}" if part in _RATES else part for part in recipe.split("+")),
        recipe_keys=[key for key in settings if key.startswith(("recipe.", *_OF_READERS)) and key not in mixture],
        named_keys=[key for key in settings if key in named or (key == "recipe.question_share" and not mixture)],
        shown_keys=[key for key in _RATES.values() if key in settings],
        derived_keys=["training.steps"] * budgeted,
        unused=dict.fromkeys(_RATES.values(), 0.0) if "recipe.dar" in settings else {},
    )


def wording_of(task: str) -> Wording:
    if task == "reader":
        return Wording("biased", "the biased reader")
    rates = {"recipe.noise_ratio": "noise ratio", "recipe.dropout_rate": "attention dropout"}
    return Wording(
        "AR", "plain training", "training.tokens", {"questions_only": "training on the questions alone"}, rates
    )


def kept_of_trials(results: Mapping[str, Any]) -> dict[str, dict[str, Any]] | None:
    """What still holds of each trial in the first release's `results.json`. None for a later release's.

    The first release ranked a quiz with the other recipes, and stated gains over a baseline with other settings.
    """
    if "wording" in results:
        return None
    kept = ("mlflow_run_id", "test_recovered", "test_against_normal", "forced")
    return {trial["name"]: {key: trial[key] for key in kept if key in trial} for trial in results["trials"]}


def with_recipe_scores(trial: R) -> R:
    """An outcome or a trial's result. The second release stored the scores of `chat` under that name."""
    if not (chat := (trial.model_extra or {}).get("chat")):
        return trial
    figures = ", ".join(f"{name} {value:.0f}" for name, value in chat.items() if value is not None)
    remark = f"As a chat model, in percent and numbers of questions: {figures.replace('_', ' ')}."
    return trial.model_copy(update={"recipe_scores": {"chat": chat}, "remarks": [remark]})
