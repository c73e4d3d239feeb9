"""One trial's settings, corpus and tokens, prepared as a sweep prepares them, for a trainer that is not ours."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from raybias.api import as_arguments
from raybias.config.presets import CUT_VOCABULARY, NO_PRESET, ONE_TRIAL, load_settings
from raybias.config.settings import SweepSettings
from raybias.corpus.checks import refuse_spoiled
from raybias.corpus.records import Corpus
from raybias.corpus.store import load_corpus
from raybias.corpus.synthetic.people import generate
from raybias.errors import InputError
from raybias.io.hub import ModelSource, find_model
from raybias.io.storage import typed_location, typed_path
from raybias.recipes.hooks.part import RecipePart
from raybias.sweep.planning.plan import read_recipe_files
from raybias.tasks.plan import Setup
from raybias.tasks.recall.data.tokens import Tokens
from raybias.tasks.recall.plan import RecallPlan

Place = str | os.PathLike[str]
_UNNAMED = "unnamed"  # the model of a tokenizer that was made in memory, or saved alone


@dataclass(frozen=True)
class _WithTokenizer(ModelSource):
    """The user's tokenizer may differ from the one in the model's files."""

    given: Any = None

    def tokenizer(self) -> Any:
        return self.given

    def own_config(self) -> Any:
        from transformers import PreTrainedConfig

        return PreTrainedConfig(vocab_size=len(self.given)) if self.name == _UNNAMED else super().own_config()

    def fetch_weights(self) -> Any:
        if self.name == _UNNAMED:
            raise InputError('the tokenizer does not say which model it is for; pass settings={"model": NAME}')
        return super().fetch_weights()


@dataclass(frozen=True)
class Trial:
    settings: SweepSettings  # with its budget counted in steps
    corpus: Corpus
    source: ModelSource
    parts: list[RecipePart]
    tokens: Tokens


def prepare_trial(corpus: Place | None, tokenizer: Any, preset: Place | None, typed: Mapping[str, Any]) -> Trial:
    settings = _settings(corpus, tokenizer, preset, typed)
    generated = None if settings.corpus else settings.spec.generated_corpus(settings)
    if not (settings.corpus or (generated and (preset or any(key.startswith("synthlang") for key in typed)))):
        raise InputError('name a corpus folder, or a preset that generates its corpus, such as preset="laptop"')
    found = generate(generated) if generated else load_corpus(typed_location(str(settings.corpus)))
    refuse_spoiled(found, settings.corpus)
    model = ModelSource(_UNNAMED) if settings.model == _UNNAMED else find_model(settings.model)
    source = _WithTokenizer(model.name, model.revision, model.tokenizer() if tokenizer is None else tokenizer)
    files = read_recipe_files(settings)
    for _, problem in settings.spec.mistakes(settings, files):
        raise InputError(problem)
    plan = RecallPlan(Setup(settings, generated or found, {settings.model: source}, lambda _: [settings], files))
    plan.check_corpus(found)
    tokens = plan.prepare(settings, found, warnings.warn)
    settings = settings.with_params({"training.steps": plan.steps(settings, tokens)})
    return Trial(settings, found, source, settings.recipe.parts(files), tokens)


def _settings(corpus: Place | None, tokenizer: Any, preset: Place | None, typed: Mapping[str, Any]) -> SweepSettings:
    if typed.get(CUT_VOCABULARY):
        raise InputError(f"{CUT_VOCABULARY}: only a sweep can cut a model's vocabulary")
    own: dict[str, Any] = {"corpus": corpus} if corpus else {}
    if tokenizer is None and not (preset or "model" in typed):
        raise InputError("give a tokenizer, or name a preset or a model")
    if tokenizer is not None and "model" not in typed:
        name = tokenizer.name_or_path
        alone = not name or (typed_path(name).is_dir() and not (typed_path(name) / "config.json").is_file())
        own["model"] = _UNNAMED if alone else name
    settings = load_settings(str(preset or NO_PRESET), [*ONE_TRIAL, *as_arguments({**own, **typed})])
    if settings.task != "recall" or settings.recipe.control:
        raise InputError("the collator trains a causal model to recall documents; these settings do something else")
    return settings.with_params({CUT_VOCABULARY: False})
