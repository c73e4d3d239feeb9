"""Checks everything about a sweep that can be checked before it trains."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from raybias.corpus.records import SPLITS, Corpus
from raybias.corpus.store import load_corpus
from raybias.corpus.synthlang import SynthLang
from raybias.errors import InputError
from raybias.io.downloads import NotDownloaded
from raybias.io.hub import ModelSource, find_model
from raybias.io.storage import typed_location
from raybias.scoring.trained_on import TrainedOn
from raybias.sweep.search import Search
from raybias.sweep.settings import Params, Range, SweepSettings, is_whole
from raybias.tasks.lengths import Lengths, steps_for_budget, tokens_per_trial, typical_lengths
from raybias.tasks.reader.preparing import Rewrites, check_reader, rewrite_held_out
from raybias.tasks.recall.own_recipes import blaming, build_part, read_source
from raybias.tasks.recall.recipes import RecipePart
from raybias.tasks.recall.settings import OPEN_BOOK, own_recipe
from raybias.tasks.recall.tokenizing import RECIPE_KEYS, Tokenizing, tokens_name
from raybias.tasks.recall.tokens import Tokens

MEMORY_KEYS = [
    "model",
    *(f"training.{key}" for key in ("batch_size", "micro_batch_size", "zero_stage", "precision")),
    *(f"training.{key}" for key in ("activation_checkpointing", "offload", "lora_rank")),
]
_REWRITING_KEYS = ["reader.method", "reader.decontextualizer", "reader.check_rewrites"]


@dataclass(frozen=True)
class Plan:
    settings: SweepSettings
    search: Search
    corpus: Corpus | SynthLang | None  # None only in a dry run
    sources: dict[str, ModelSource]  # by the name in the settings
    unchecked: list[str]  # what a dry run could not look at
    first_sentence_questions: int | None = None  # that a reader can train on
    remarks: tuple[str, ...] = ()
    recipe_files: Mapping[str, str] = field(default_factory=dict)  # the text of users' recipes, by file or module

    @cached_property
    def lengths(self) -> Lengths | None:
        return typical_lengths(self.corpus)

    def trial(self, params: Params, tokens: Tokens | None = None) -> SweepSettings:
        """A trial's settings, with its budget counted in steps: roughly, unless its `tokens` are given."""
        settings = self.settings.with_params(params)
        if (settings.training.tokens or settings.training.passes) and (known := tokens or self.lengths):
            # With no documents to pass over, the questions alone train for as long as AR does.
            shares = (settings.recipe.question_share, self.settings.recipe.question_share, None)
            share = next(share for share in shares if share != 1)
            steps = steps_for_budget(settings, known, share, self.own_part(settings))
            return settings.with_params({"training.steps": steps})
        reader, questions = settings.reader, settings.reader.questions or self.first_sentence_questions
        if settings.task != "reader" or not (reader.epochs and questions):
            return settings
        samples = reader.epochs * (questions + reader.unanswerables_for(questions))
        return settings.with_params({"training.steps": math.ceil(samples / settings.training.batch_size)})

    @property
    def notes(self) -> list[str]:
        training = self.trial(self.search.first).training
        short = f"training ends before its {training.warmup_steps} warm-up steps do, short of the full learning rate"
        return [*self.remarks, *[short] * (training.warmup_steps > training.steps)]

    def variants(self, keys: list[str]) -> list[SweepSettings]:
        """The settings under every combination of values that trials may give these keys."""
        return _variants(self.settings, self.search, keys)

    def recipe_file(self, settings: SweepSettings) -> str | None:
        return self.recipe_files[own_recipe(settings.recipe.custom)[0]] if settings.recipe.custom else None

    def own_part(self, settings: SweepSettings) -> RecipePart | None:
        return build_part(settings.recipe.custom, self.recipe_file(settings)) if settings.recipe.custom else None

    def tokens_name(self, settings: SweepSettings) -> str:
        return tokens_name(settings, self.sources[settings.model])

    def tokens_names(self) -> set[str]:
        """Of every folder that `prepare` fills."""
        keys = [key for key in self.settings.flat() if key == "model" or key.startswith("encoding.")]
        return set(map(self.tokens_name, self.variants([*keys, *RECIPE_KEYS, *_REWRITING_KEYS])))

    def prepare(self, corpus: Corpus) -> tuple[Mapping[str, Tokens | Rewrites], list[str]]:
        """What trials read beside the corpus, by `tokens_name`, and the sweep's notes for the user."""
        if self.settings.task != "reader":
            return self.tokenize(corpus)
        variants = self.variants(_REWRITING_KEYS)
        notes = self.notes
        prepared = {
            name: rewrite_held_out(corpus, variant.reader, notes.append) if variant.reader.by_sentence else Rewrites({})
            for name, variant in {self.tokens_name(variant): variant for variant in variants}.items()
        }
        return prepared, list(dict.fromkeys(notes))

    def tokenize(self, corpus: Corpus, dry_run: bool = False) -> tuple[dict[str, Tokens], list[str]]:
        """The tokens by `tokens_name`, and the sweep's notes for the user. A dry run rewrites by rules alone."""
        keys = [key for key in self.settings.flat() if key == "model" or key.startswith("encoding.")]
        tokenizing, encoded = Tokenizing(corpus), {}
        for variant in self.variants([*keys, *RECIPE_KEYS, "recipe.custom", "recipe.control"]):
            recipe, source = variant.recipe, self.sources.get(variant.model)
            if recipe.control and variant.encoding.cut_vocabulary:
                raise InputError(f"recipe.control={recipe.control} needs encoding.cut_vocabulary=false")
            if source is None or (dry_run and recipe.rewrite and recipe.decontextualizer != "rules"):
                continue
            if (name := self.tokens_name(variant)) not in encoded:
                encoded[name] = tokenizing.tokens(variant, source)
                limits = _extremes(self.settings, self.search, "evaluation.max_new_tokens")
                tokenizing.check_fit(encoded[name], source, limits)
            if recipe.custom:
                with blaming(recipe.custom):  # a mistake shows now, and not when its trial's turn comes
                    tokens_per_trial(variant, encoded[name], self.own_part(variant))
        return encoded, list(dict.fromkeys(self.notes + tokenizing.notes))


def read_recipe_files(settings: SweepSettings) -> dict[str, str]:
    named = filter(None, _extremes(settings, Search(settings, real_text=False), "recipe.custom"))
    return {place: read_source(place) for place, _, _ in map(own_recipe, named)}


def make_plan(settings: SweepSettings, dry_run: bool = False, recipe_files: Mapping[str, str] | None = None) -> Plan:
    """A dry run downloads nothing, and lists what it therefore left unchecked.

    `recipe_files` are those of `read_recipe_files`, if they came from another machine.
    """
    unchecked = []
    corpus = _corpus(settings)
    if corpus is None:
        if not dry_run:
            command = "squad" if settings.task == "reader" else "import"
            raise InputError(f"this preset has no corpus of its own; pass corpus=DIR (see `raybias corpus {command}`)")
        unchecked.append("the corpus: this preset needs corpus=DIR")
    search = Search(settings, real_text=not (isinstance(corpus, SynthLang) or (corpus and corpus.synthetic)))
    for variant in _variants(settings, search, MEMORY_KEYS):
        variant.training.check(settings.resources.workers or 1)
        if settings.task == "reader" and variant.training.zero_stage == 3:
            raise InputError("training.zero_stage=3: a reader's workers make unequal numbers of passes; use 0, 1 or 2")

    if isinstance(corpus, Corpus) and OPEN_BOOK in _extremes(settings, search, "recipe.control"):
        loose = [question.id for question in corpus.questions if question.split != "train" and not question.document_id]
        if loose:
            raise InputError(
                f'{settings.corpus}: {len(loose):,} val or test question(s), first "{loose[0]}", name no document, '
                f"which recipe.control={OPEN_BOOK} must show; import the corpus without them"
            )

    files = read_recipe_files(settings) if recipe_files is None else recipe_files
    for custom in filter(None, _extremes(settings, search, "recipe.custom")):
        build_part(custom, files[own_recipe(custom)[0]])

    sources = {}
    for name in _extremes(settings, search, "model"):
        try:
            sources[name] = find_model(name, not dry_run, "extractive" if settings.task == "reader" else "causal")
        except NotDownloaded:
            unchecked.append(f"model {name}: not in the cache, so it may be misspelt or gated, or not fit the corpus")
    for variant in _variants(settings, search, ["model", "recipe.dropout"]):
        if variant.recipe.dropout and variant.model in sources:
            sources[variant.model].config(attention_dropout=variant.recipe.dropout_rate)
    if isinstance(corpus, Corpus):
        for name, source in sources.items():
            if dry_run and source.revision:  # it would ask the hub
                continue
            _check_unseen(name, source, corpus)
    plan = Plan(settings, search, corpus, sources, unchecked, recipe_files=files)
    return _with_readers_checked(plan, corpus) if settings.task == "reader" and isinstance(corpus, Corpus) else plan


def _check_unseen(name: str, source: ModelSource, corpus: Corpus) -> None:
    held_out = [question for question in corpus.questions if question.split != "train"]
    if seen := len(held_out) - len(TrainedOn.of_model(source).unseen(corpus, held_out)):
        raise InputError(
            f"model {name}: was trained on {seen:,} of the corpus's val and test questions, so their scores would "
            "mean nothing; start from its base model"
        )


def _with_readers_checked(plan: Plan, corpus: Corpus) -> Plan:
    notes: list[str] = []
    keys = ["model", "encoding.max_tokens", "reader.overlap", "reader.questions", "reader.dropout"]
    # A context beside the question leaves the least room.
    context = next((c for c in _extremes(plan.settings, plan.search, "reader.context") if c != "none"), "none")
    tightest = {"method": "shared", "context": context}
    counts = [
        check_reader(
            plan.sources[v.model], corpus, v.reader.model_copy(update=tightest), v.encoding.max_tokens, notes.append
        )
        for v in plan.variants(keys)
        if v.model in plan.sources
    ]
    return replace(plan, first_sentence_questions=min(counts, default=None), remarks=tuple(dict.fromkeys(notes)))


def _corpus(settings: SweepSettings) -> Corpus | SynthLang | None:
    if settings.corpus is None:
        generated = settings.seeded_synthlang if settings.task == "recall" else None
        if generated and min(generated.held_out) == 0:
            raise InputError("synthlang: a sweep needs at least one person each in val_people and test_people")
        return generated
    corpus = load_corpus(typed_location(settings.corpus))
    if settings.task == "reader" and not corpus.extractive:
        raise InputError(f"{settings.corpus}: its answers have no offsets; build it with `raybias corpus squad`")
    if settings.task == "recall" and not all(question.answerable for question in corpus.questions):
        raise InputError(
            f"{settings.corpus}: has unanswerable questions, which only a reader can use; try --preset reader"
        )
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
            f"so {objective} does not exist; give questions an index, or set search.objective=em_overall"
        )
    return corpus


def _extremes(settings: SweepSettings, search: Search, key: str) -> list[Any]:
    """The values that some trial may give a setting; of a range, its ends."""
    return [point[0] for point in _points(settings, search, [key])]


def _variants(settings: SweepSettings, search: Search, keys: list[str]) -> list[SweepSettings]:
    return [settings.with_params(dict(zip(keys, point, strict=True))) for point in _points(settings, search, keys)]


def _points(settings: SweepSettings, search: Search, keys: list[str]) -> list[tuple[Any, ...]]:
    base = settings.flat()
    points = [tuple(proposal.params.get(key, base[key]) for key in keys) for proposal in search.fixed]
    if len(search.fixed) < search.trials:
        space = {key: settings.search.space.get(key, [base[key]]) for key in keys}
        points += itertools.product(*(d.ends(is_whole(key)) if isinstance(d, Range) else d for key, d in space.items()))
    return list(dict.fromkeys(points))
