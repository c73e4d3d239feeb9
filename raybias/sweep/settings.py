"""The settings of a sweep, as one typed tree with dotted keys."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from raybias.corpus.synthlang import SynthLang
from raybias.reporting.mlflow_uri import Tracking
from raybias.results.format_1 import traits_of
from raybias.results.traits import Traits
from raybias.strict import Settings
from raybias.tasks.reader.settings import METHODS_OF, Reading
from raybias.tasks.recall.settings import SWITCH_OF, Encoding, Evaluation, Recipe
from raybias.training.settings import Training

Params = dict[str, Any]  # dotted key to value

Objective = Literal["em_mean", "em_overall", "em_worst", "em_later", "f1_mean", "f1_overall", "f1_worst", "f1_later"]

# The settings that one task alone reads, by key or by group.
_TASK_OF = {"reader": "reader"} | dict.fromkeys(
    (
        *("recipe", "synthlang", "encoding.cut_vocabulary", "encoding.chat_template", "encoding.swap"),
        *(f"training.{key}" for key in ("tokens", "passes", "lora_rank", "lora_alpha")),
        *(f"evaluation.{key}" for key in set(Evaluation.model_fields) - {"every", "batch_size"}),
    ),
    "recall",
)


# Each of these says how long a trial trains, so only one of them can.
LENGTH_KEYS = ("training.steps", "training.tokens", "training.passes", "reader.epochs")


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

    def ends(self, whole: bool) -> list[float]:
        return [int(end) if whole and end.is_integer() else end for end in (self.low, self.high)]


Dimension = Annotated[
    Annotated[Range, Tag("range")] | Annotated[list[Any], Field(min_length=1), Tag("choices")],
    Discriminator(lambda value: "range" if isinstance(value, dict | Range) else "choices"),
]

DEFAULT_SPACE: dict[str, Any] = {
    "recipe.dar": [False, True],
    "recipe.noise_ratio": Range(low=0.02, high=0.3, log=True),
    "recipe.shuffle": [False, True],
    "recipe.dropout": [False, True],
    "recipe.dropout_rate": Range(low=0.05, high=0.5),
    "recipe.order": ["mixed", "documents_first"],
}


class Search(Settings):
    method: Literal["optuna", "grid"] = "optuna"
    trials: int | None = Field(None, ge=1, le=10_000)  # baselines included; None: 12, or the whole grid
    objective: Objective = "em_mean"
    early_stopping: bool = False
    baselines: bool = True
    finalists: int = Field(0, ge=0, le=100)  # top trials that run again, beside the baseline, before one is named best
    reruns: int = Field(3, ge=2, le=100)  # fresh seeds for each
    reuse: bool = False  # take over trials that sweeps in neighbouring folders have run
    start_with: list[Params] = Field(default_factory=list)
    space: dict[str, Dimension] = DEFAULT_SPACE


class Resources(Settings):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    workers: int | None = Field(None, ge=1)  # in each trial; None: one, or as many GPUs as its memory needs
    cpus_per_worker: int = Field(1, ge=1)
    concurrent_trials: int | None = Field(None, ge=1)  # None: as many as fit
    gpus_per_worker: float = Field(1.0, ge=0.01, le=1)  # below 1, trials share a GPU
    restarts: int = Field(3, ge=0)  # in a row, of a trial that loses a worker and gets no further
    wait_minutes: float = Field(30.0, gt=0)  # with no trial on any worker, before the sweep stops

    @model_validator(mode="after")
    def _one_worker_to_a_gpu(self) -> Self:
        if self.gpus_per_worker < 1 and (self.workers or 1) > 1:
            raise ValueError("only trials of one worker can share a GPU; set workers or gpus_per_worker to 1")
        return self


class SweepSettings(Settings):
    task: Literal["recall", "reader"] = "recall"
    model: str = Field(min_length=1)
    corpus: str | None = Field(None, min_length=1)  # None: generate `synthlang`
    seed: int = Field(0, ge=0, lt=2**32)
    name: str = Field("sweep", pattern=r"^\w[\w.+-]*$", max_length=100)
    export: bool = True  # the best model, at the end
    keep_checkpoints: bool = True  # False: a trial's goes once it is scored
    synthlang: SynthLang | None = SynthLang()
    encoding: Encoding = Encoding()
    recipe: Recipe = Recipe()
    reader: Reading = Reading()
    training: Training = Training()
    evaluation: Evaluation = Evaluation()
    search: Search = Search()
    resources: Resources = Resources()
    tracking: Tracking = Tracking()

    @property
    def recipe_name(self) -> str:
        return self.reader.name if self.task == "reader" else self.recipe.name

    @property
    def traits(self) -> Traits:
        return traits_of(self.recipe_name, self.of_trial())

    @property
    def seeded_synthlang(self) -> SynthLang | None:
        """With no seed of its own, it takes the sweep's."""
        if self.synthlang and self.synthlang.seed is None:
            return self.synthlang.model_copy(update={"seed": self.seed})
        return self.synthlang

    def with_params(self, params: Mapping[str, Any]) -> Self:
        tree = self.model_dump()
        for key, value in params.items():
            *groups, leaf = key.split(".")
            (tree[groups[0]] if groups else tree)[leaf] = value
        return self.model_validate(tree)

    def identity(self, params: Mapping[str, Any]) -> str:
        """Equal for any two sets of params that make the same trial."""
        return json.dumps(self.with_params(params).of_trial())

    def flat(self) -> Params:
        """Every setting by dotted key, with no password."""
        tree = self.model_dump() | {"tracking": self.tracking.without_secrets().model_dump()}
        flat: Params = {}
        for group, value in tree.items():
            flat |= {f"{group}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {group: value}
        return flat

    def of_trial(self) -> Params:
        """The settings that decide a trial's result, leaving out those of recipes that are switched off."""
        flat = self.flat()
        return {key: value for key, value in flat.items() if varies_by_trial(key) and is_active(key, flat)}


def default_settings() -> Params:
    return SweepSettings(model="none").flat()


def varies_by_trial(key: str) -> bool:
    """Trials share the corpus, so that their answers can be paired, and the machines."""
    return key.split(".")[0] in ("model", "seed", "encoding", "recipe", "reader", "training", "evaluation")


def switch_of(key: str) -> str | None:
    switch = SWITCH_OF.get(key.removeprefix("recipe."))
    return switch and f"recipe.{switch}"


def is_active(key: str, values: Mapping[str, Any]) -> bool:
    return lacking(key, values) is None and serves(key, values["task"])


def lacking(key: str, values: Mapping[str, Any]) -> str | None:
    """The setting without which this one has no effect, if it is not there."""
    switch, methods = switch_of(key), methods_of(key)
    if switch and not values[switch]:
        return f"{switch}: true"
    if methods and values["reader.method"] not in methods:
        return f"reader.method: {methods[0]} or the like"
    if key == "recipe.shuffle" and values["recipe.standalone"]:
        return "recipe.standalone: false"
    return "training.lora_rank" if key == "training.lora_alpha" and not values["training.lora_rank"] else None


def dependence(key: str) -> bool:
    """Whether other settings decide if this one acts."""
    return bool(switch_of(key) or methods_of(key) or key in ("recipe.shuffle", "training.lora_alpha"))


def methods_of(key: str) -> tuple[str, ...]:
    """The reader's methods that a setting acts under, if not all."""
    return METHODS_OF.get(key.removeprefix("reader."), ())


def serves(key: str, task: str) -> bool:
    return _TASK_OF.get(key, _TASK_OF.get(key.split(".")[0], task)) == task


def is_whole(key: str) -> bool:
    return KEY_TYPES[key] in (int, int | None)


def _keys() -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for name, field in SweepSettings.model_fields.items():
        if isinstance(field.default, Settings):
            keys |= {f"{name}.{k}": f.annotation for k, f in type(field.default).model_fields.items()}
        else:
            keys[name] = field.annotation
    return keys


KEY_TYPES = _keys()
GROUPS = {key.split(".")[0] for key in KEY_TYPES if "." in key}
