"""What a task says of its trials, so that results can be compared and shown without knowing the task."""

from dataclasses import dataclass, field
from typing import Any, Literal

# A yardstick shows a floor or a ceiling, and is no recipe to recommend. A trial that trains on questions about the
# tested facts is ranked apart.
Role = Literal["recipe", "baseline", "yardstick", "apart"]


@dataclass(frozen=True)
class Traits:
    """The lists hold keys of the trial's settings."""

    role: Role
    label: str  # the recipe's name with its rates, as in `dar0.2+shuffle`
    recipe_keys: list[str] = field(default_factory=list)  # in which it may differ from its baseline
    named_keys: list[str] = field(default_factory=list)  # that the recipe's name already spells out
    shown_keys: list[str] = field(default_factory=list)  # that always stand beside its name
    derived_keys: list[str] = field(default_factory=list)  # that follow from a budget, and are no choice
    budget_key: str = "training.steps"  # the setting that says how long it trains
    judged_by_fit: bool = True  # False: its recipe does not train on the text that `Fit` is measured on
    unused: dict[str, Any] = field(default_factory=dict)  # values for settings that are off, for charts that need one
    readers: list[str] = field(default_factory=list)  # models that answer from what the trained one writes
    answers_by: str = ""  # what gives the answer, if that is not the trained model alone


@dataclass(frozen=True)
class Wording:
    """How outputs speak of a task's trials."""

    baseline: str  # in headings, as in "gain over AR"
    baseline_in_prose: str  # as in "plain training"
    token_budget: str | None = None  # the setting that makes trials read equally many tokens
    floors: dict[str, str] = field(default_factory=dict)  # the yardsticks that a recipe should beat, each in prose
    heat_map: dict[str, str] = field(default_factory=dict)  # the two rates to chart against each other, each in prose
