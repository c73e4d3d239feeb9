"""Checks a closed-book sweep, tokenizes its corpus for each way in which a trial reads it, and counts budgets."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any

from raybias.corpus.records import Corpus
from raybias.corpus.text.language import require_english
from raybias.errors import InputError
from raybias.io.downloads import NotDownloaded
from raybias.io.file_record import digest
from raybias.io.hub import find_model
from raybias.recipes import BUILT_IN
from raybias.recipes.hooks.arguments import Counts
from raybias.recipes.hooks.part import RecipePart, overriding
from raybias.recipes.hooks.training_data import TrainingData
from raybias.recipes.hooks.user_code import naming_the_line, own_recipes
from raybias.recipes.settings import OPEN_BOOK, key_of
from raybias.tasks.plan import Note, Setup, TaskPlan
from raybias.tasks.recall.data.mixture import phases_of
from raybias.tasks.recall.data.samples import Samples
from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.recall.data.tokens import Tokens
from raybias.tasks.settings import Encoding, TrialSettings

_TOKENIZING = ("text", "stored_arrays", "answer")  # the hooks that decide the stored tokens
_EXAMPLES = 2000  # samples, from which a trial's tokens are judged


def _keys_of(*hooks: str) -> list[str]:
    """The settings of the built-in recipes that have any of these hooks, and the one that names the user's own."""
    keys = (key for part in BUILT_IN if part.overrides(*hooks) for key in (part.switch, *part.model_fields))
    return [*(f"recipe.{key}" for key in keys), "recipe.custom"]


def _may_add_tokens(encoding: Encoding, parts: Sequence[RecipePart]) -> list[RecipePart]:
    """The parts that may tokenize further text at a visit, which a cut vocabulary must then hold."""
    return [p for p in overriding(parts, "sample") if encoding.cut_vocabulary and p.recipe_rules().encodes_text]


def _identity(part: RecipePart) -> str:
    """Its file's digest, its class and all its fields, also those that it keeps out of its `repr` or its dump."""
    return f"{type(part).__module__}:{type(part).__name__}:{dict(part) | part.model_dump()}"


class RecallPlan(TaskPlan):
    input_keys = ("model", *(f"encoding.{key}" for key in Encoding.model_fields), *_keys_of(*_TOKENIZING, "sample"))

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._tokenizer = cache(lambda model: setup.sources[model].tokenizer())
        self._corpus_tokens = cache(self._count_corpus_tokens)

    def check_corpus(self, corpus: Corpus) -> None:
        name = self.setup.settings.corpus
        trials = [self._parts(variant) for variant in self.setup.variants(_keys_of("recipe_rules"))]
        # Written ones are not the user's, so a recipe that has no use for them may pass over them.
        splits = {q.split for q in corpus.questions if not (q.answerable or (q.generator and q.split == "train"))}
        used = all(any(part.recipe_rules().uses_unanswerable for part in parts) for parts in trials)
        if splits and not (splits == {"train"} and used):
            users = " or ".join(key_of(kind()) for kind in BUILT_IN if kind().recipe_rules().uses_unanswerable)
            also = f", or {users} if they are training questions" * bool(users)
            raise InputError(f"{name}: has unanswerable questions, which a reader can use (--preset reader){also}")
        if why := next(filter(None, (part.recipe_rules().english_only for parts in trials for part in parts)), None):
            require_english(corpus, why)
        loose = [question.id for question in corpus.questions if question.split != "train" and not question.document_id]
        if loose and any(v.recipe.control == OPEN_BOOK for v in self.setup.variants(["recipe.control"])):
            raise InputError(
                f'{name}: {len(loose):,} val or test question(s), first "{loose[0]}", name no document, '
                f"which recipe.control={OPEN_BOOK} must show; import the corpus without them"
            )

    def check_trials(self, note: Note) -> None:
        for variant in self.setup.variants(["recipe.control", "encoding.cut_vocabulary"]):
            if variant.recipe.control and variant.encoding.cut_vocabulary:
                raise InputError(f"recipe.control={variant.recipe.control} needs encoding.cut_vocabulary=false")
            if (text := variant.unrelated_text) and variant.encoding.cut_vocabulary:
                raise InputError("unrelated_text needs encoding.cut_vocabulary=false")
            if text and not re.search(r"\S[^\S\n]+\S|\w{4}", self.setup.recipe_files[text]):
                raise InputError(f"{text}: has no text to measure forgetting on")
        parts = [part for variant in self.setup.variants(_keys_of("recipe_rules")) for part in self._parts(variant)]
        for reader in {reader for part in parts for reader in part.recipe_rules().readers}:
            with suppress(NotDownloaded):
                find_model(reader, self.setup.download, "extractive")
        for variant in self.setup.variants(["model", *_keys_of("model")]):
            parts = overriding(self._parts(variant), "model", "loss", "extra_head")
            if parts and variant.model in self.setup.sources:
                from raybias.tasks.recall.task import try_hooks

                with naming_the_line(self.setup.recipe_files):
                    try_hooks(self.setup.sources[variant.model], parts)
        for variant in self.setup.variants(["recipe.custom", "training.passes"]):
            if variant.recipe.custom and variant.training.passes:
                with naming_the_line(self.setup.recipe_files):
                    self.steps(variant, None)

    def users_type(self, key: str) -> Any:
        _, name, field = key.split(".")
        named = (own for v in self.setup.variants(["recipe.custom"]) for own in own_recipes(v.recipe.custom))
        if not (recipe := next((own for own in named if own.name == name), None)):
            return None  # no trial has it
        fields = recipe.kind(self.setup.recipe_files).model_fields
        if field not in fields:
            raise InputError(f"{key}: {name} has no such field; it has {', '.join(fields) or 'none'}")
        return fields[field].annotation

    def inputs_name(self, settings: TrialSettings) -> str:
        parts = self._parts(settings)
        deciding = overriding(parts, *_TOKENIZING) + _may_add_tokens(settings.encoding, parts)
        return digest(json.dumps([settings.model, settings.encoding.model_dump(), *map(_identity, deciding)]))

    def prepare(self, settings: TrialSettings, corpus: Corpus, note: Note) -> Tokens:
        parts, source, keep = self._parts(settings), self.setup.sources[settings.model], set[int]()
        encoded = partial(encode, corpus, self._tokenizer(settings.model), mapper=self.mapper, model=source)
        with naming_the_line(self.setup.recipe_files if settings.recipe.custom else ()):
            if _may_add_tokens(settings.encoding, parts):  # a visit to everything shows which the cut must keep
                whole = encoded(settings.encoding.model_copy(update={"cut_vocabulary": False}), parts)[0]
                data = self._data(settings, whole)
                samples = Samples(whole, data, parts, settings.recipe.question_share, settings.training, settings.seed)
                for number in range(max(_EXAMPLES, len(whole.titles), len(whole.questions))):
                    samples.of("document", number % len(whole.titles), number % settings.training.steps, number)
                    samples.of("question", number % len(whole.questions), number % settings.training.steps, number)
                keep = data.encoded
            tokens, notes = encoded(settings.encoding, parts, keep)
        for one in notes:
            note(one)
        self._check_fit(settings, tokens, note)
        rows = source.own_config().get_text_config().vocab_size
        return replace(tokens, ordinary=tokens.ordinary[tokens.ordinary < rows])

    def load(self, folder: Path) -> Tokens:
        return Tokens.load(folder)

    def too_costly_for_a_dry_run(self, settings: TrialSettings) -> str | None:
        return next(filter(None, (part.recipe_rules().slow_step for part in self._parts(settings))), None)

    def steps(self, settings: TrialSettings, inputs: Tokens | None) -> int:
        training, lengths, usual = settings.training, self.lengths, self.setup.settings.recipe.question_share
        if lengths and settings.recipe.question_share == 1 and settings.traits.derived_keys and usual not in (0, 1):
            # Guessing is plain training with the documents left out, so it visits each question as often.
            share = usual or lengths.questions / (lengths.questions + lengths.documents)
            return math.ceil(share * self.steps(settings.with_params({"recipe.question_share": usual}), inputs))
        if not (lengths and (training.tokens or training.passes or training.corpus_multiple)):
            return training.steps
        if not training.passes:
            budget = training.tokens or (training.corpus_multiple or 0) * self._corpus_tokens(settings.model)
            return max(1, round(budget / (training.batch_size * self._tokens_in_a_sample(settings, inputs))))
        # With no documents to pass over, the questions alone train for as long as AR does.
        questions = len(inputs.questions) if inputs else lengths.questions
        counts = Counts(questions, lengths.documents - lengths.held_out_documents, lengths.held_out_documents)
        shares = (settings.recipe.question_share, self.setup.settings.recipe.question_share, None)
        share = next(share for share in shares if share != 1)
        phases = phases_of(
            self._parts(settings), questions / (questions + lengths.documents) if share is None else share, counts
        )
        if not (document_share := sum(phase.length * (1 - phase.question_share) for phase in phases)):
            raise InputError(
                f"training.passes: counts passes over the documents, but the schedule of {settings.recipe.name} "
                "has none; set training.steps or training.tokens instead"
            )
        samples = (training.passes or 0) * lengths.documents / document_share
        return math.ceil(round(samples / training.batch_size, 6))

    def tokens_read(self, settings: TrialSettings, inputs: Tokens | None) -> float:
        return settings.training.steps * settings.training.batch_size * self._tokens_in_a_sample(settings, inputs)

    def is_apart(self, settings: TrialSettings, inputs: Tokens) -> bool:
        return inputs.asks_about_held_out or any(part.ranked_apart for part in self._parts(settings))

    def refit(self, settings: TrialSettings, corpus: Corpus) -> tuple[Tokens, int]:
        if settings.recipe.control:
            raise InputError(f"--refit: recipe.control={settings.recipe.control} trains nothing")
        everything = replace(corpus, questions=tuple(replace(q, split="train") for q in corpus.questions))
        tokens, steps = self.prepare(settings, everything, lambda _: None), settings.training.steps
        if settings.recipe.question_share is None:  # more questions in the pool would leave the documents fewer passes
            pool = len(tokens.titles) + len(tokens.questions)
            steps = math.ceil(steps * pool / (pool - len(corpus.questions) + len(corpus.questions_in("train"))))
        return tokens, steps

    def _count_corpus_tokens(self, model: str) -> float:
        """Of the stored documents, so that it is the same for every recipe."""
        corpus, lengths = self.setup.corpus, self.lengths
        if isinstance(corpus, Corpus) and model in self.setup.sources:
            texts = [f"{document.title}\n{document.text}" for document in corpus.documents]
            return sum(map(len, self._tokenizer(model)(texts, verbose=False)["input_ids"]))
        return lengths.documents * lengths.document if lengths else 0

    def _parts(self, settings: TrialSettings) -> list[RecipePart]:
        return list(settings.recipe.parts(self.setup.recipe_files))

    def _data(self, settings: TrialSettings, tokens: Tokens) -> TrainingData:
        return tokens.for_recipes(self._tokenizer(settings.model), settings.encoding.chat_template)

    def _tokens_in_a_sample(self, settings: TrialSettings, tokens: Tokens | None) -> float:
        share, size = settings.recipe.question_share, settings.training.batch_size
        if tokens is None:
            if not (lengths := self.lengths):
                return settings.encoding.max_tokens
            share = lengths.questions / (lengths.questions + lengths.documents) if share is None else share
            return float(share * lengths.question + (1 - share) * lengths.document)
        # On one seed, so that reruns train as long as their trial did, and mixed, so that an order changes no budget.
        training = settings.training.model_copy(update={"steps": math.ceil(_EXAMPLES / size)})
        parts = [part for part in self._parts(settings) if not part.recipe_rules().only_reorders]
        with naming_the_line(self.setup.recipe_files if settings.recipe.custom else ()):
            samples = Samples(tokens, self._data(settings, tokens), parts, share, training, 0)
            drawn = (samples.at(step, slot) for step in range(training.steps) for slot in range(size))
            return fmean(sum(len(piece.inputs) for piece in pieces) for pieces in drawn)

    def _check_fit(self, settings: TrialSettings, tokens: Tokens, note: Note) -> None:
        variants, source = self.setup.variants(["evaluation.max_new_tokens"]), self.setup.sources[settings.model]
        limits = [variant.evaluation.max_new_tokens or tokens.longest_answer for variant in variants]
        if min(limits) < tokens.longest_answer - 1:
            note(
                f"evaluation.max_new_tokens={min(limits)} is less than the longest answer's "
                f"{tokens.longest_answer - 1} tokens; longer answers cannot be matched exactly"
            )
        config = source.own_config().get_text_config()
        if tokens.highest_id() >= config.vocab_size:  # an unused one does no harm, as Gemma 3's for images
            raise InputError(f"model {source.name}: its embedding has no row for a token that this corpus needs")
        prompts = (tokens.val_prompts, tokens.test_prompts)
        prompt = max((len(row) for rows in prompts for row in rows), default=0)
        context = getattr(config, "max_position_embeddings", None)
        longest = max(
            (len(tokens.titles[n]) + sum(len(tokens.sentences[row]) for row in tokens.documents[n]))
            for n in range(len(tokens.titles))
        )
        stretch = max((part.recipe_rules().length_factor for part in self._parts(settings)), default=1)
        if (
            context
            and max(tokens.max_tokens, stretch * min(longest, tokens.max_tokens), prompt + max(limits)) > context
        ):
            raise InputError(
                f"model {source.name}: reads at most {context} tokens; lower encoding.max_tokens "
                f"({tokens.max_tokens}) or evaluation.max_new_tokens ({max(limits)}, after a prompt of {prompt})"
            )
