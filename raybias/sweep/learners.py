"""Builds a trial's task on a worker, with the way in which its model answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from raybias.corpus.records import Split
from raybias.corpus.store import load_corpus
from raybias.reader import predicting
from raybias.reader.preparing import Rewrites
from raybias.reader.task import ReaderTask
from raybias.recall import answering
from raybias.recall.task import RecallTask
from raybias.recall.tokens import Tokens
from raybias.scoring.predictions import Prediction
from raybias.storage import local_copy
from raybias.sweep.job import Job
from raybias.training.engines import Engine
from raybias.training.task import Task


@dataclass(frozen=True)
class Learner:
    task: Task[Any]
    engine: Engine
    predict: Callable[[Split], list[Prediction]]


def build_learner(job: Job, device: torch.device) -> Learner:
    """Every worker must call this."""
    return (_reader if job.settings.task == "reader" else _recall)(job, device)


def _recall(job: Job, device: torch.device) -> Learner:
    with local_copy(job.tokens) as local:
        tokens = Tokens.load(local)  # a mapping outlives its file
    settings, corpus, tokenizer = job.settings, load_corpus(job.corpus), job.source.tokenizer()
    task = RecallTask(job.source, tokens, settings.recipe, settings.training, settings.seed, device)

    def predict(split: Split) -> list[Prediction]:
        return answering.predict(task.model.lm, tokenizer, corpus, tokens, split, settings.evaluation, settings.seed)

    return Learner(task, task.engine, predict)


def _reader(job: Job, device: torch.device) -> Learner:
    settings, corpus, rewrites = job.settings, load_corpus(job.corpus), Rewrites.load(job.tokens).by_document
    style = settings.reader.style(settings.encoding.max_tokens)
    task = ReaderTask(job.source, corpus, settings.reader, style, settings.training, settings.seed, device)

    def predict(split: Split) -> list[Prediction]:
        questions = corpus.questions_in(split)
        return predicting.predict(task.model, style, corpus, questions, rewrites, settings.evaluation.batch_size)

    return Learner(task, task.engine, predict)
