"""Checks everything about a sweep that can be checked before it trains."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from raybias.config.settings import Range, SweepSettings
from raybias.corpus.records import SPLITS, Corpus
from raybias.corpus.store import load_corpus
from raybias.corpus.synthetic.people import generate
from raybias.corpus.synthetic.synthlang import SynthLang
from raybias.corpus.text.language import require_english
from raybias.errors import InputError
from raybias.export.trial_model import check_exportable
from raybias.io.downloads import NotDownloaded
from raybias.io.file_record import digest
from raybias.io.hub import ModelSource, find_model
from raybias.io.storage import Location, typed_location
from raybias.modeling.model_sizes import model_size
from raybias.recipes.hooks.user_code import read_source
from raybias.results.manifest import Definition, read_manifest
from raybias.scoring.predictions import OFFICIAL, OWN, under_rule
from raybias.scoring.trained_on import TrainedOn
from raybias.sweep.planning.search import Search
from raybias.tasks.plan import Inputs, Setup, TaskPlan
from raybias.tasks.settings import Params
from raybias.version import METHOD_VERSION

MEMORY_KEYS = [
    "model",
    *(f"training.{key}" for key in ("batch_size", "micro_batch_size", "zero_stage", "precision")),
    *(f"training.{key}" for key in ("activation_checkpointing", "offload", "lora_rank", "optimizer", "frozen_layers")),
]


@dataclass(frozen=True)
class Plan:
    settings: SweepSettings
    search: Search
    task: TaskPlan
    corpus: Corpus | SynthLang | None  # None only in a dry run
    sources: dict[str, ModelSource]  # by the name in the settings
    recipe_files: Mapping[str, str]  # the text of users' recipes, by file or module
    unchecked: list[str] = field(default_factory=list)  # what a dry run could not look at
    notes: list[str] = field(default_factory=list)  # for the user

    def trial(self, params: Params, inputs: Inputs | None = None) -> SweepSettings:
        """A trial's settings, with its budget counted in steps: roughly, unless its `inputs` are given."""
        settings = self.settings.with_params(params)
        return settings.with_params({"training.steps": self.task.steps(settings, inputs)})

    @property
    def definition(self) -> Definition:
        """The part of a manifest that is known before the folder is filled."""
        return Definition(
            settings=self.settings.flat(),
            method_version=METHOD_VERSION,
            corpus={"fingerprint": self.corpus.fingerprint if isinstance(self.corpus, Corpus) else None},
            model_revisions={name: source.revision for name, source in self.sources.items()},
            model_files={name: source.fingerprint() for name, source in self.sources.items() if not source.revision},
            recipe_files={place: digest(text) for place, text in self.recipe_files.items()},
        )

    def variants(self, keys: Sequence[str]) -> list[SweepSettings]:
        return _variants(self.settings, self.search, keys)

    def prepare(self, corpus: Corpus, dry_run: bool = False) -> tuple[dict[str, Inputs | None], list[str]]:
        """What trials read beside the corpus, by `TaskPlan.inputs_name`, and the sweep's notes for the user."""
        prepared: dict[str, Inputs | None] = {}
        notes = list(self.notes)
        for variant in self.variants(self.task.input_keys):
            if variant.model not in self.sources or (dry_run and self.task.too_costly_for_a_dry_run(variant)):
                continue
            if (name := self.task.inputs_name(variant)) not in prepared:
                prepared[name] = self.task.prepare(variant, corpus, notes.append)
            if self.settings.spec.recipe_files(variant):  # a mistake in them shows now, and not in its trial's turn
                self.task.tokens_read(variant, prepared[name])
        return prepared, list(dict.fromkeys(notes))


def named_recipe_files(settings: SweepSettings) -> list[str]:
    search = settings.search
    choices = [{key: value} for key, values in search.space.items() if isinstance(values, list) for value in values]
    trials = (settings.with_params(params) for params in [{}, *search.start_with, *choices])
    return [place for trial in trials for place in settings.spec.recipe_files(trial)]


def read_recipe_files(settings: SweepSettings) -> dict[str, str]:
    return {place: read_source(place) for place in named_recipe_files(settings)}


def make_plan(
    settings: SweepSettings,
    dry_run: bool = False,
    recipe_files: Mapping[str, str] | None = None,
    resumed: Location | None = None,
) -> Plan:
    """A dry run downloads nothing, and lists what it therefore left unchecked.

    `recipe_files` are those of `read_recipe_files`, if they came from another machine. A `resumed` sweep's folder
    says where its models lie.
    """
    spec, corpus = settings.spec, _corpus(settings)
    if corpus is None and not dry_run:
        raise InputError(
            f"this preset has no corpus of its own; pass corpus=DIR (see `raybias corpus {spec.corpus_command}`)"
        )
    rule = OWN if isinstance(corpus, Corpus) and corpus.is_users_own else OFFICIAL
    settings = settings.with_params({"search.objective": under_rule(settings.search.objective, rule)})
    files, sources = read_recipe_files(settings) if recipe_files is None else recipe_files, dict[str, ModelSource]()
    real_text = not (isinstance(corpus, SynthLang) or (corpus and corpus.synthetic))
    if settings.retrieval and (spec.reads_the_text or not real_text):
        raise InputError("retrieval: is compared only with a model that answers questions on real text from memory")
    if settings.retrieval and isinstance(corpus, Corpus):
        require_english(corpus, "the models of retrieval know only English; set retrieval=false")
    search = Search(settings, real_text, files)
    task = spec.plan(Setup(settings, corpus, sources, partial(_variants, settings, search), files, not dry_run))
    plan = Plan(settings, search, task, corpus, sources, files)
    search.types |= {key: task.users_type(key) for key in settings.search.space if spec.is_users_key(key)}
    _check_quotes(settings, task)
    if isinstance(corpus, Corpus):
        task.check_corpus(corpus)
        _check_splits(settings, corpus)
    elif corpus is None:
        plan.unchecked.append("the corpus: this preset needs corpus=DIR")
    for variant in plan.variants(MEMORY_KEYS):
        variant.training.check(settings.resources.workers or 1)
    for name in (variant.model for variant in plan.variants(["model"])):
        try:
            place = read_manifest(resumed).model_place(name, resumed) if resumed else name
            sources[name] = find_model(place, not dry_run, spec.model_kind)
        except NotDownloaded:
            plan.unchecked.append(
                f"model {name}: not in the cache, so it may be misspelt or gated, or not fit the corpus"
            )
    for name, source in sources.items():
        if settings.export:
            check_exportable(name, source, ", or set export=false")
        # A dry run asks the hub nothing.
        if corpus and not (dry_run and source.revision) and (trained := TrainedOn.of_model(source)) != TrainedOn():
            _check_unseen(name, trained, generate(corpus) if isinstance(corpus, SynthLang) else corpus)
    task.check_trials(plan.notes.append)
    for variant in plan.variants(["model", "training.lora_rank"]):
        size = variant.training.lora_rank and model_size(variant.model, sources.get(variant.model))
        if size and size.frozen_experts:
            plan.notes.append(
                f"LoRA cannot adapt the experts of {variant.model}, so {size.frozen_experts / size.parameters:.0%} of "
                "its weights get no adapter; training.lora_rank=null trains them"
            )
    if search.left_out:
        plan.notes.append(f"{len(search.left_out):,} planned trial(s) are left out: {search.left_out[0]}")
    if settings.search.early_stopping:
        plan.notes.append(
            "early stopping compares a trial with those finished by then, so which ones stop depends on timing"
        )
    training = plan.trial(search.first).training
    if training.warmup_steps > training.steps:
        plan.notes.append(
            f"training ends before its {training.warmup_steps} warm-up steps do, short of the full learning rate"
        )
    return plan


def _corpus(settings: SweepSettings) -> Corpus | SynthLang | None:
    if settings.corpus:
        return load_corpus(typed_location(settings.corpus))
    generated = settings.spec.generated_corpus(settings)
    if generated and min(generated.held_out) == 0:
        raise InputError("synthlang: a sweep needs at least one person each in val_people and test_people")
    return generated


def _check_quotes(settings: SweepSettings, task: TaskPlan) -> None:
    """A search stores its values as numbers, so a field that holds text would get 1.1 for 1.10."""
    search = settings.search
    values = [(key, value) for key, own in search.space.items() if isinstance(own, list) for value in own]
    for key, value in [*values, *(item for start in search.start_with for item in start.items())]:
        if settings.spec.is_users_key(key) and isinstance(value, float) and task.users_type(key) in (str, str | None):
            raise InputError(f"{key}: holds text, so in a search put a value such as {value} in quotes")


def _check_splits(settings: SweepSettings, corpus: Corpus) -> None:
    for split in SPLITS:
        if not corpus.questions_in(split):
            raise InputError(
                f"{settings.corpus}: has no {split} questions; a sweep needs some in train, val and test. "
                "Import more documents with questions, or raise --val-share and --test-share"
            )
    objective = settings.search.objective
    later = objective.endswith("_later")
    if not objective.endswith("_overall") and not any((q.position or 0) > later for q in corpus.questions_in("val")):
        raise InputError(
            f"{settings.corpus}: no val question is located{' past sentence 1' * later}, "
            f"so {objective} does not exist; give questions an index, "
            f"or set search.objective={objective.split('_')[0]}_overall"
        )


def _check_unseen(name: str, trained: TrainedOn, corpus: Corpus) -> None:
    held_out = [question for question in corpus.questions if question.split != "train"]
    if seen := len(held_out) - len(trained.unseen(corpus, held_out)):
        raise InputError(
            f"model {name}: was trained on {seen:,} of the corpus's val and test questions, so their scores would "
            "mean nothing; start from its base model"
        )
    if (
        trained.quizzed
        and not corpus.quizzes_on_held_out
        and len(trained.unseen(corpus, corpus.questions)) < len(corpus.questions)
    ):
        raise InputError(
            f"model {name}: was quizzed on this corpus's val and test documents; start from its base model"
        )


def _variants(settings: SweepSettings, search: Search, keys: Sequence[str]) -> list[SweepSettings]:
    """The settings under each combination of values that trials may give these keys. A range gives its two ends.

    A field of the user's own recipe varies with the other keys of its group, once its type is known.
    """
    spec, groups = settings.spec, {key.split(".")[0] for key in keys}

    def counts(key: str) -> bool:
        return key in keys or (spec.is_users_key(key) and key.split(".")[0] in groups)

    points: list[dict[str, Any]] = [{k: v for k, v in fixed.params.items() if counts(k)} for fixed in search.fixed]
    if len(search.fixed) < search.trials:
        space = {key: values for key, values in settings.search.space.items() if counts(key) and key in search.types}
        ends = (
            values.ends(search.types[key]) if isinstance(values, Range) else values for key, values in space.items()
        )
        points += [dict(zip(space, point, strict=True)) for point in itertools.product(*ends)]
    base = settings.flat()
    distinct = {
        str(sorted((k, v) for k, v in point.items() if k not in base or base[k] != v)): point for point in points
    }
    return [settings.with_params(point) for point in distinct.values()]
