"""How many tokens samples hold, and so how many a trial reads."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from raybias.corpus.people import generate
from raybias.corpus.records import Corpus
from raybias.corpus.synthlang import SynthLang
from raybias.corpus.words import CHARACTERS_PER_TOKEN
from raybias.recall.samples import Samples
from raybias.recall.tokens import Tokens
from raybias.sweep.settings import SweepSettings

_FRAME = 12  # tokens that a prompt's template adds
_EXAMPLES = 2000


@dataclass(frozen=True)
class Lengths:
    """In tokens, judged from characters, since a dry run may have no tokenizer."""

    document: float
    long_document: float  # the 90th percentile
    question: float
    question_share: float  # of the union of documents and training questions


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
    return Lengths(fmean(texts), float(np.percentile(texts, 90)), question, asked / (asked + total))


def tokens_per_trial(settings: SweepSettings, known: Tokens | Lengths | None) -> float:
    """From a draw of real samples, or from lengths; with neither, the most that there can be."""
    training, share = settings.training, settings.recipe.question_share
    if isinstance(known, Tokens):
        samples = Samples(known, settings.recipe, training.batch_size, settings.seed)
        steps = range(min(training.steps, -(-_EXAMPLES // training.batch_size)))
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
