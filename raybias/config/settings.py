"""The settings of a sweep, as one typed tree with dotted keys."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

from pydantic import Discriminator, Field, Tag, create_model, field_validator, model_validator

from raybias.hardware.resources import Resources
from raybias.reporting.mlflow.uri import Tracking
from raybias.results.traits import Traits
from raybias.strict import Settings
from raybias.tasks.registry import TASKS
from raybias.tasks.settings import Params, TrialSettings
from raybias.tasks.spec import TaskSpec

# fmt: off
Objective = Literal[
    "auto",
    "exact_mean", "exact_overall", "exact_worst", "exact_later",
    "partial_mean", "partial_overall", "partial_worst", "partial_later",
    "em_mean", "em_overall", "em_worst", "em_later",
    "f1_mean", "f1_overall", "f1_worst", "f1_later",
    "match_mean", "match_overall", "match_worst", "match_later",
    "overlap_mean", "overlap_overall", "overlap_worst", "overlap_later",
]
# fmt: on


def is_whole(kind: Any) -> bool:
    if get_origin(kind) is Annotated:
        return is_whole(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return all(is_whole(one) for one in get_args(kind) if one is not NoneType)
    return kind is int


def as_type(kind: Any, number: float) -> float:
    return int(number) if is_whole(kind) and number.is_integer() else number


class Range(Settings):
    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be below high")
        if self.log and self.low <= 0:
            raise ValueError("a log range must start above 0")
        return self

    def ends(self, kind: Any) -> list[float]:
        """As values of a setting of this type."""
        return [as_type(kind, end) for end in (self.low, self.high)]


Dimension = Annotated[
    Annotated[Range, Tag("range")] | Annotated[list[Any], Field(min_length=1), Tag("choices")],
    Discriminator(lambda value: "range" if isinstance(value, dict | Range) else "choices"),
]


class Search(Settings):
    method: Literal["optuna", "grid"] = "optuna"
    """`optuna` chooses each trial from the scores so far. `grid` tries every combination."""
    trials: int | None = Field(None, ge=1, le=10_000)
    """How many trials to run, the first baselines included. `null` is 12, or the whole grid."""
    objective: Objective = "auto"
    """The val score that ranks trials: `em`, `f1`, `match` or `overlap`, then `_mean`, `_overall`, `_worst` or
    `_later`. `exact` and `partial` mean MATCH and OVERLAP on your own corpus, and else EM and F1. `auto` is
    `exact_mean`."""
    early_stopping: bool = False
    """End trials that fall behind. It needs `evaluation.every`."""
    baselines: bool = True
    """Run the baselines. Without them, there may be no gain to report."""
    seeds: int = Field(1, ge=1, le=100)
    """On how many seeds each configuration runs: `seed` and the numbers after it."""
    confirm: bool | None = None
    """Run the two leaders on a further seed. `null` does so if the search chose any trial."""
    finalists: int = Field(0, ge=0, le=100)
    """How many top trials run again, beside their baselines, before one is named best."""
    reruns: int = Field(3, ge=2, le=100)
    """Fresh seeds for each finalist."""
    reuse: bool = False
    """Copy equal trials from sweeps in neighbouring folders."""
    start_with: list[Params] = Field(default_factory=list)
    """Points to try first, such as `[{recipe.shuffle: true}]`."""
    space: dict[str, Dimension] = Field(default_factory=dict)
    """The settings to search, each with a list of values or a range."""


class SweepSettings(TrialSettings):
    name: str = Field("sweep", pattern=r"^\w[\w.+-]*$", max_length=100)
    """The output goes to `runs/NAME`, then `runs/NAME-2`. A preset gives its own name. `RAYBIAS_STORAGE` replaces
    `runs`."""
    export: bool = True
    """Write the best model at the end."""
    retrieval: bool = False
    """Also score retrieval, which searches the documents and needs no training."""
    keep_checkpoints: bool = True
    """`false` removes a trial's checkpoint once it is scored, and needs `export=false`."""
    unrelated_text: str | None = Field(None, pattern=r"\.(txt|md)$")
    """A `.txt` or `.md` file of a few pages on which to measure forgetting. It needs the whole vocabulary."""
    search: Search = Search()
    resources: Resources = Resources()
    tracking: Tracking = Tracking()

    @model_validator(mode="before")
    @classmethod
    def _with_the_tasks_groups(cls, tree: dict[str, Any]) -> dict[str, Any]:
        own = {name: value for name, value in tree.items() if name not in cls.model_fields}
        return tree | dict(_task_groups(tuple(TASKS)).model_validate(own))

    @field_validator("task")
    @classmethod
    def _is_a_task(cls, name: str) -> str:
        if name not in TASKS:
            raise ValueError(f"should be {' or '.join(TASKS)}, not {name!r}")
        return name

    @property
    def spec(self) -> TaskSpec:
        return TASKS[self.task]

    @property
    def recipe_name(self) -> str:
        return self.spec.recipe_name(self)

    @property
    def traits(self) -> Traits:
        values = self.of_trial()
        traits = self.spec.traits(self, values.keys())
        budget = next(filter(values.get, self.spec.budget_keys), None)
        return replace(traits, derived_keys=["training.steps"], budget_key=budget) if budget else traits

    def with_params(self, params: Mapping[str, Any]) -> Self:
        tree, spec = self.model_dump(), TASKS.get(params.get("task", self.task), self.spec)
        for key in sorted(params, key=spec.is_users_key):
            *groups, leaf = key.split(".")
            if spec.is_users_key(key):
                spec.set_users_value(tree, key, params[key])
            else:
                (tree[groups[0]] if groups else tree)[leaf] = params[key]
        return self.model_validate(tree)

    def identity(self, params: Mapping[str, Any]) -> str:
        """Equal for any two sets of params that make the same trial."""
        return json.dumps(self.with_params(params).of_trial())

    def flat(self) -> Params:
        """With no password."""
        return super().flat() | {"tracking.uri": self.tracking.without_secrets().uri}

    def of_trial(self) -> Params:
        """The settings that decide a trial's result, leaving out those of recipes that are switched off."""
        flat = self.flat()
        acting = {key: value for key, value in flat.items() if varies_by_trial(key) and is_active(key, flat)}
        del acting["evaluation.batch_size"]
        return acting | self.spec.users_values(self)


def default_settings() -> Params:
    return SweepSettings(model="none").flat()


@cache
def varies_by_trial(key: str) -> bool:
    """Trials share the corpus, so that their answers can be paired, and the machines."""
    shared = ("task", "corpus", "synthlang", *(SweepSettings.model_fields.keys() - TrialSettings.model_fields.keys()))
    return key.split(".")[0] not in shared


def is_active(key: str, values: Mapping[str, Any]) -> bool:
    return serves(key, values["task"]) and TASKS[values["task"]].lacking(key, values) is None


def serves(key: str, task: str) -> bool:
    """Whether this task reads the setting."""
    owners = [name for name, spec in TASKS.items() if key in spec.own_keys or key.split(".")[0] in spec.groups]
    return not owners or task in owners


def key_types() -> Mapping[str, Any]:
    """The type of every setting, by dotted key."""
    return _key_types(tuple(TASKS))


def is_group(name: str) -> bool:
    return any(key.startswith(f"{name}.") for key in key_types())


@cache
def _task_groups(tasks: tuple[str, ...]) -> type[Settings]:
    groups: dict[str, Any] = {name: group for task in tasks for name, group in TASKS[task].groups.items()}
    return create_model("TaskGroups", __base__=Settings, **groups)


@cache
def _key_types(tasks: tuple[str, ...]) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for name, field in (SweepSettings.model_fields | _task_groups(tasks).model_fields).items():
        if isinstance(field.default, Settings):
            keys |= {f"{name}.{k}": f.annotation for k, f in type(field.default).model_fields.items()}
        else:
            keys[name] = field.annotation
    return keys
