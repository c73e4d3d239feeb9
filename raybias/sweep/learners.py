"""Builds a trial's task on a worker, with the way in which its model answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from raybias.corpus.records import Split
from raybias.corpus.store import load_corpus, load_for_scoring
from raybias.io.storage import local_copy
from raybias.scoring.predictions import Prediction
from raybias.sweep.job import Job
from raybias.tasks.reader import predicting
from raybias.tasks.reader.preparing import Rewrites
from raybias.tasks.reader.task import ReaderTask
from raybias.tasks.recall import answering, measures
from raybias.tasks.recall.asking import Asker, Manner
from raybias.tasks.recall.own_recipes import build_part
from raybias.tasks.recall.prompts import Prompts
from raybias.tasks.recall.settings import OPEN_BOOK
from raybias.tasks.recall.task import RecallTask
from raybias.tasks.recall.tokens import Tokens
from raybias.tasks.recall.variants import swapped
from raybias.training.engines import Engine
from raybias.training.task import Task


@dataclass(frozen=True)
class Learner:
    task: Task[Any]
    engine: Engine
    predict: Callable[[Split], list[Prediction]]
    unrelated_perplexity: Callable[[], float | None] | None = None
    analyse: Callable[[], dict[str, Any]] | None = None


def build_learner(job: Job, device: torch.device) -> Learner:
    """Every worker must call this."""
    return (_reader if job.settings.task == "reader" else _recall)(job, device)


def _recall(job: Job, device: torch.device) -> Learner:
    with local_copy(job.tokens) as local:
        tokens = Tokens.load(local)  # a mapping outlives its file
    settings, recipe, encoding = job.settings, job.settings.recipe, job.settings.encoding
    load = load_corpus if recipe.control else load_for_scoring  # a control's answers are as long as any question's
    corpus, tokenizer = swapped(load(job.corpus), encoding.swap), job.source.tokenizer()
    own = build_part(recipe.custom, job.recipe_file) if recipe.custom else None
    task = RecallTask(job.source, tokens, recipe, settings.training, settings.seed, device, own)

    def predict(split: Split) -> list[Prediction]:
        lm, evaluation = task.model.lm, settings.evaluation
        if not recipe.control:
            return answering.predict(lm, tokenizer, corpus, tokens, split, evaluation, settings.seed)
        manner = Manner(
            chat_template=encoding.chat_template, evaluation=evaluation, seed=settings.seed, first_line_only=True
        )
        return Asker(lm, tokenizer, manner).predict(corpus, corpus.questions_in(split), recipe.control == OPEN_BOOK)

    def unrelated_perplexity() -> float | None:
        text = measures.unrelated_text(Prompts(tokenizer, use_chat_template=False), encoding.max_tokens)
        return measures.perplexity(task.model, text, device)

    def analyse() -> dict[str, Any]:
        rows = [row for row, document in enumerate(corpus.documents) if document.split == "test"]
        rows = (rows or list(range(len(corpus.documents))))[: measures.MOST_DOCUMENTS]
        return measures.analyse(task.model, tokens, rows, encoding.swap, device)

    whole = not (tokens.cut_vocabulary or recipe.control)
    analysed = settings.evaluation.analyse
    return Learner(task, task.engine, predict, unrelated_perplexity if whole else None, analyse if analysed else None)


def _reader(job: Job, device: torch.device) -> Learner:
    settings, corpus, rewrites = job.settings, load_corpus(job.corpus), Rewrites.load(job.tokens).by_document
    style = settings.reader.style(settings.encoding.max_tokens)
    task = ReaderTask(job.source, corpus, settings.reader, style, settings.training, settings.seed, device)

    def predict(split: Split) -> list[Prediction]:
        questions = corpus.questions_in(split)
        return predicting.predict(task.model, style, corpus, questions, rewrites, settings.evaluation.batch_size)

    return Learner(task, task.engine, predict)
