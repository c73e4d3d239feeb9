"""How many tokens samples hold, and so how many a trial reads, or how many steps a budget buys."""

import math
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from raybias.corpus.people import generate
from raybias.corpus.records import Corpus
from raybias.corpus.synthlang import SynthLang
from raybias.corpus.words import CHARACTERS_PER_TOKEN
from raybias.sweep.settings import SweepSettings
from raybias.tasks.recall.recipes import RecipePart
from raybias.tasks.recall.samples import Samples
from raybias.tasks.recall.tokens import Tokens

_FRAME = 12  # tokens that a prompt's template adds
_EXAMPLES = 2000


@dataclass(frozen=True)
class Lengths:
    """In tokens, judged from characters, since a dry run may have no tokenizer."""

    document: float
    long_document: float  # the 90th percentile
    question: float
    question_share: float  # of the union of documents and training questions
    documents: int


def typical_lengths(corpus: Corpus | SynthLang | None) -> Lengths | None:
    if corpus is None:
        return None
    if isinstance(corpus, SynthLang):
        some = generate(corpus, range(min(corpus.people, 50)))
        documents, questions = list(some.documents), list(some.questions)
        asked, total = (corpus.people - sum(corpus.held_out)) * len(questions) // len(documents), corpus.people
    else:
        documents, questions = list(corpus.documents), list(corpus.questions_in("train"))
        asked, total = len(questions), len(documents)
    texts = [len(document.title + document.text) / CHARACTERS_PER_TOKEN for document in documents]
    question = _FRAME + fmean(len(q.text + q.answers[0]) for q in questions) / CHARACTERS_PER_TOKEN
    return Lengths(fmean(texts), float(np.percentile(texts, 90)), question, asked / (asked + total), total)


def steps_for_budget(
    settings: SweepSettings, known: Tokens | Lengths, question_share: float | None, own: RecipePart | None
) -> int:
    """`question_share` is that of the mixture in which passes over the documents are counted."""
    training = settings.training
    if training.passes:
        documents = len(known.titles) if isinstance(known, Tokens) else known.documents
        if question_share is None and isinstance(known, Tokens):
            question_share = len(known.questions) / (len(known.questions) + documents)
        elif question_share is None and isinstance(known, Lengths):
            question_share = known.question_share
        samples = training.passes * documents / (1 - (question_share or 0.0))
        return math.ceil(round(samples / training.batch_size, 6))
    assert training.tokens
    # The budget, and not `training.steps`, must decide the count.
    nominal = settings.with_params({"training.steps": _steps_to_draw(training.batch_size)})
    return max(1, round(training.tokens * nominal.training.steps / tokens_per_trial(nominal, known, own)))


def _steps_to_draw(batch_size: int) -> int:
    return math.ceil(_EXAMPLES / batch_size)


def tokens_per_trial(settings: SweepSettings, known: Tokens | Lengths | None, own: RecipePart | None = None) -> float:
    """From a draw of real samples, or from lengths; with neither, the most that there can be."""
    training, share = settings.training, settings.recipe.question_share
    if isinstance(known, Tokens):
        # On one seed, so that reruns train as long as their trial did, and mixed, since a draw sees only the start.
        recipe = settings.recipe.model_copy(update={"order": "mixed"})
        steps = range(min(training.steps, _steps_to_draw(training.batch_size)))
        samples = Samples(known, recipe, training.model_copy(update={"steps": len(steps)}), 0, own)
        drawn = (samples.at(step, slot) for step in steps for slot in range(training.batch_size))
        sample = fmean(sum(len(piece.inputs) for piece in pieces) for pieces in drawn)
    elif known and settings.task == "reader":
        sample = known.question + known.document
    elif known:
        share = known.question_share if share is None else share
        sample = share * known.question + (1 - share) * known.document
    else:
        sample = settings.encoding.max_tokens
    return training.steps * training.batch_size * sample
