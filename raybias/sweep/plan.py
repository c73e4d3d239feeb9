"""Checks everything about a sweep that can be checked before it trains."""

import hashlib
import itertools
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from raybias.corpus.records import SPLITS, Corpus
from raybias.corpus.store import load_corpus
from raybias.corpus.synthlang import SynthLang
from raybias.errors import InputError
from raybias.hub import ModelSource, NotDownloaded, find_model
from raybias.reader.preparing import Rewrites, check_reader, rewrite_held_out
from raybias.recall.encoding import encode
from raybias.recall.tokens import Tokens
from raybias.storage import typed_location
from raybias.sweep.search import Search
from raybias.sweep.settings import Params, Range, SweepSettings, is_whole

MEMORY_KEYS = [
    "model",
    *(f"training.{key}" for key in ("batch_size", "micro_batch_size", "zero_stage", "precision")),
    *(f"training.{key}" for key in ("activation_checkpointing", "offload")),
]


@dataclass(frozen=True)
class Plan:
    settings: SweepSettings
    search: Search
    corpus: Corpus | SynthLang | None  # None only in a dry run
    sources: dict[str, ModelSource]  # by the name in the settings
    unchecked: list[str]  # what a dry run could not look at
    first_sentence_questions: int | None = None  # that a reader can train on
    remarks: tuple[str, ...] = ()

    def trial(self, params: Params) -> SweepSettings:
        """A trial's settings, with a reader's epochs counted in steps."""
        settings = self.settings.with_params(params)
        reader, questions = settings.reader, settings.reader.questions or self.first_sentence_questions
        if settings.task != "reader" or not (reader.epochs and questions):
            return settings
        samples = reader.epochs * (questions + reader.unanswerables_for(questions))
        return settings.with_params({"training.steps": math.ceil(samples / settings.training.batch_size)})

    @property
    def notes(self) -> list[str]:
        training = self.trial(self.search.fixed[0].params).training
        short = f"training ends before its {training.warmup_steps} warm-up steps do, short of the full learning rate"
        return [*self.remarks, *[short] * (training.warmup_steps > training.steps)]

    def variants(self, keys: list[str]) -> list[SweepSettings]:
        """The settings under every combination of values that trials may give these keys."""
        return _variants(self.settings, self.search, keys)

    def encodings(self) -> list[SweepSettings]:
        """One set of settings for each way in which some trial tokenizes the corpus."""
        keys = [key for key in self.settings.flat() if key == "model" or key.startswith("encoding.")]
        return [variant for variant in self.variants(keys) if variant.model in self.sources]

    def tokens_name(self, settings: SweepSettings) -> str:
        source, reader = self.sources[settings.model], settings.reader
        if settings.task == "reader":
            described = json.dumps(reader.by_sentence and [reader.decontextualizer, reader.check_rewrites])
        else:
            described = json.dumps([source.name, source.revision, settings.encoding.model_dump()])
        return hashlib.sha256(described.encode()).hexdigest()[:16]

    def prepare(self, corpus: Corpus) -> tuple[Mapping[str, Tokens | Rewrites], list[str]]:
        """What trials read beside the corpus, by `tokens_name`, and the sweep's notes for the user."""
        if self.settings.task != "reader":
            return self.tokenize(corpus)
        variants = self.variants(["reader.method", "reader.decontextualizer", "reader.check_rewrites"])
        notes = self.notes
        prepared = {
            name: rewrite_held_out(corpus, variant.reader, notes.append) if variant.reader.by_sentence else Rewrites({})
            for name, variant in {self.tokens_name(variant): variant for variant in variants}.items()
        }
        return prepared, list(dict.fromkeys(notes))

    def tokenize(self, corpus: Corpus) -> tuple[dict[str, Tokens], list[str]]:
        """The tokens by `tokens_name`, once for each model and encoding, and the sweep's notes for the user."""
        encoded = {self.tokens_name(variant): self._encode(corpus, variant) for variant in self.encodings()}
        notes = self.notes + [note for _, found in encoded.values() for note in found]
        return {name: tokens for name, (tokens, _) in encoded.items()}, list(dict.fromkeys(notes))

    def _encode(self, corpus: Corpus, variant: SweepSettings) -> tuple[Tokens, list[str]]:
        source = self.sources[variant.model]
        tokens, notes = encode(corpus, source.tokenizer(), variant.encoding)
        limits = _extremes(self.settings, self.search, "evaluation.max_new_tokens")
        limits = [limit or tokens.longest_answer for limit in limits]
        if min(limits) < tokens.longest_answer - 1:
            notes.append(
                f"evaluation.max_new_tokens={min(limits)} is less than the longest answer's "
                f"{tokens.longest_answer - 1} tokens; longer answers cannot be matched exactly"
            )
        config = source.config().get_text_config()
        if tokens.vocabulary.max() >= config.vocab_size:
            raise InputError(f"model {variant.model}: its tokenizer has more tokens than its embedding has rows")
        prompt = max(len(rows[n]) for rows in (tokens.val_prompts, tokens.test_prompts) for n in range(len(rows)))
        context = getattr(config, "max_position_embeddings", None)
        if context and max(tokens.max_tokens, prompt + max(limits)) > context:
            raise InputError(
                f"model {variant.model}: reads at most {context} tokens; lower encoding.max_tokens "
                f"({tokens.max_tokens}) or evaluation.max_new_tokens ({max(limits)}, after a prompt of {prompt})"
            )
        return tokens, notes


def make_plan(settings: SweepSettings, dry_run: bool = False) -> Plan:
    """A dry run downloads nothing, and lists what it therefore left unchecked."""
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

    sources = {}
    for name in _extremes(settings, search, "model"):
        try:
            sources[name] = find_model(name, not dry_run, "extractive" if settings.task == "reader" else "causal")
        except NotDownloaded:
            unchecked.append(f"model {name}: not in the cache, so it may be misspelt or gated, or not fit the corpus")
    for variant in _variants(settings, search, ["model", "recipe.dropout"]):
        if variant.recipe.dropout and variant.model in sources:
            sources[variant.model].config(attention_dropout=variant.recipe.dropout_rate)
    plan = Plan(settings, search, corpus, sources, unchecked)
    return _with_readers_checked(plan, corpus) if settings.task == "reader" and isinstance(corpus, Corpus) else plan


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
        generated = settings.synthlang if settings.task == "recall" else None
        if generated and min(generated.held_out) == 0:
            raise InputError("synthlang: a sweep needs at least one person each in val_people and test_people")
        if generated and generated.seed is None:
            return generated.model_copy(update={"seed": settings.seed})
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
    base = settings.flat()[key]
    values = [proposal.params.get(key, base) for proposal in search.fixed]
    if len(search.fixed) < search.trials:
        dimension = settings.search.space.get(key, [base])
        values += dimension.ends(is_whole(key)) if isinstance(dimension, Range) else dimension
    return list(dict.fromkeys(values))


def _variants(settings: SweepSettings, search: Search, keys: list[str]) -> list[SweepSettings]:
    points = itertools.product(*(_extremes(settings, search, key) for key in keys))
    return [settings.with_params(dict(zip(keys, point, strict=True))) for point in points]
