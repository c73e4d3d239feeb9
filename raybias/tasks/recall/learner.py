"""A closed-book trial on a worker: its model, how that answers, and what else is measured of it."""

from typing import Any

import torch

from raybias.corpus.records import Split
from raybias.corpus.store import load_corpus, load_for_scoring
from raybias.io.storage import local_copy
from raybias.scoring.predictions import Prediction
from raybias.tasks.recall import answering, measures
from raybias.tasks.recall.asking import Asker, AskingStyle
from raybias.tasks.recall.conversation import chat_scores
from raybias.tasks.recall.prompts import Prompts
from raybias.tasks.recall.settings import OPEN_BOOK
from raybias.tasks.recall.swapping import swapped
from raybias.tasks.recall.task import RecallTask
from raybias.tasks.recall.tokens import Tokens
from raybias.tasks.recall.training_data import TrainingData
from raybias.tasks.spec import Learner, Work


def build_learner(work: Work, device: torch.device) -> Learner:
    with local_copy(work.inputs) as local:
        tokens = Tokens.load(local)  # a mapping outlives its file
    settings, recipe, encoding = work.settings, work.settings.recipe, work.settings.encoding
    load = load_corpus if recipe.control else load_for_scoring  # a control's answers are as long as any question's
    corpus, tokenizer = swapped(load(work.corpus), encoding.swap), work.source.tokenizer()
    data, parts = TrainingData(tokens, tokenizer, encoding.chat_template), recipe.parts(work.recipe_files)
    task = RecallTask(work.source, data, parts, recipe.question_share, settings.training, settings.seed, device)

    latest: dict[Split, list[Prediction]] = {}

    def predict(split: Split) -> list[Prediction]:
        lm, evaluation = task.model.lm, settings.evaluation
        if not recipe.control:
            latest[split] = answering.predict(lm, tokenizer, corpus, tokens, split, evaluation, settings.seed)
            return latest[split]
        style = AskingStyle(
            chat_template=encoding.chat_template, evaluation=evaluation, seed=settings.seed, first_line_only=True
        )
        return Asker(lm, tokenizer, style).predict(corpus, corpus.questions_in(split), recipe.control == OPEN_BOOK)

    def unrelated_perplexity() -> float | None:
        text = measures.unrelated_text(Prompts(tokenizer, use_chat_template=False), encoding.max_tokens)
        return measures.perplexity(task.model, text, device)

    def analyse() -> dict[str, Any]:
        rows = [row for row, document in enumerate(corpus.documents) if document.split == "test"]
        rows = (rows or list(range(len(corpus.documents))))[: measures.MOST_DOCUMENTS]
        return measures.analyse(task.model, tokens, rows, encoding.swap, device)

    def chat() -> dict[str, Any]:
        style = AskingStyle(chat_template=encoding.chat_template, answer_format=tokens.answer_format)
        return chat_scores(tokens.conversation, Asker(task.model.lm, tokenizer, style).replies, latest["test"])

    return Learner(
        task,
        task.engine,
        predict,
        trains=not recipe.control,
        unrelated_perplexity=None if tokens.cut_vocabulary or recipe.control else unrelated_perplexity,
        analyse=analyse if settings.evaluation.analyse else None,
        chat=chat if recipe.chat else None,
    )
