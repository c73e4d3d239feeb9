"""A closed-book trial on a worker: its model, how that answers, and what else is measured of it."""

from typing import Any

import torch

from raybias.corpus.records import Split
from raybias.corpus.store import load_corpus, load_for_scoring
from raybias.io.storage import local_copy
from raybias.modeling.generation.settings import Evaluation
from raybias.modeling.prompts import Prompts
from raybias.recipes.hooks.arguments import TrainedModel
from raybias.recipes.hooks.part import overriding
from raybias.recipes.settings import OPEN_BOOK
from raybias.scoring.predictions import Prediction
from raybias.scoring.wrong_answers import with_errors
from raybias.tasks.recall.data.swap import swapped
from raybias.tasks.recall.data.tokens import Tokens
from raybias.tasks.recall.inference import measures, predictions
from raybias.tasks.recall.inference.asker import Asker, AskingStyle
from raybias.tasks.recall.inference.fit import training_fit
from raybias.tasks.recall.inference.likelihoods import Likelihoods
from raybias.tasks.recall.task import RecallTask
from raybias.tasks.spec import Learner, Work


def build_learner(work: Work, device: torch.device) -> Learner:
    with local_copy(work.inputs) as local:
        tokens = Tokens.load(local)  # a mapping outlives its file
    settings, recipe, encoding = work.settings, work.settings.recipe, work.settings.encoding
    load = load_corpus if recipe.control else load_for_scoring  # a control's answers are as long as any question's
    corpus, tokenizer = swapped(load(work.corpus), encoding.swap), work.source.tokenizer()
    data, parts = tokens.for_recipes(tokenizer, encoding.chat_template), recipe.parts(work.recipe_files)
    task = RecallTask(work.source, tokens, data, parts, recipe.question_share, settings.training, settings.seed, device)

    latest: dict[Split, list[Prediction]] = {}

    def predict(split: Split) -> list[Prediction]:
        lm, evaluation = task.model.lm, settings.evaluation
        if not recipe.control:
            latest[split] = predictions.predict(lm, tokenizer, corpus, tokens, split, evaluation, settings.seed)
            return latest[split]
        style = AskingStyle(
            chat_template=encoding.chat_template, evaluation=evaluation, seed=settings.seed, first_line_only=True
        )
        return Asker(lm, tokenizer, style).predict(corpus, corpus.questions_in(split), recipe.control == OPEN_BOOK)

    def explain(found: list[Prediction], split: Split) -> list[Prediction]:
        if recipe.control:
            return found
        prompts = Prompts(tokenizer, encoding.chat_template, tokens.answer_format.prompt)
        return Likelihoods(task.model, corpus, tokens, prompts, device).added_to(with_errors(found, corpus), split)

    def unrelated_perplexity() -> float | None:
        own = work.recipe_files[settings.unrelated_text] if settings.unrelated_text else None
        text = measures.unrelated_text(Prompts(tokenizer, use_chat_template=False), encoding.max_tokens, own)
        return measures.perplexity(task.model, text, device)

    def measure(scored: bool) -> dict[str, Any]:
        found: dict[str, Any] = {"recipe_scores": {}, "remarks": []}
        if scored and not recipe.control:
            found["fit"] = training_fit(task.model, tokens, device)
        if settings.evaluation.analyse:
            rows = [row for row, document in enumerate(corpus.documents) if document.split == "test"]
            rows = (rows or list(range(len(corpus.documents))))[: measures.MOST_DOCUMENTS]
            found["analysis"] = measures.analyse(task.model, tokens, rows, encoding.swap, device)
        for part in overriding(parts, "extra_scores") if scored and not recipe.control else ():
            greedy = Evaluation(batch_size=settings.evaluation.batch_size)
            style = AskingStyle(
                chat_template=encoding.chat_template, evaluation=greedy, answer_format=tokens.answer_format
            )
            answers = [one.prediction for one in latest["test"]]
            figures, remark = part.extra_scores(
                TrainedModel(Asker(task.model.lm, tokenizer, style).replies, answers, data)
            )
            found["recipe_scores"][getattr(part, "switch", "") or type(part).__name__] = figures
            found["remarks"] += [remark] * bool(remark)
        return found

    forgetting = None if tokens.cut_vocabulary or recipe.control else unrelated_perplexity
    return Learner(task, task.engine, predict, not recipe.control, forgetting, measure, explain)
