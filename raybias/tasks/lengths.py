"""How many tokens a corpus's documents and questions typically hold."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from raybias.corpus.records import Corpus
from raybias.corpus.synthetic.people import generate
from raybias.corpus.synthetic.synthlang import SynthLang
from raybias.corpus.text.words import CHARACTERS_PER_TOKEN

_FRAME = 12  # tokens that a prompt's template adds


@dataclass(frozen=True)
class Lengths:
    """In tokens, judged from characters, since a dry run may have no tokenizer."""

    document: float
    long_document: float  # the 90th percentile
    question: float
    documents: int
    held_out_documents: int
    questions: int  # that are trained on


def typical_lengths(corpus: Corpus | SynthLang | None) -> Lengths | None:
    if corpus is None:
        return None
    if isinstance(corpus, SynthLang):
        some = generate(corpus, range(min(corpus.people, 50)))
        documents, questions = list(some.documents), list(some.questions)
        asked, total = (corpus.people - sum(corpus.held_out)) * len(questions) // len(documents), corpus.people
        held_out = sum(corpus.held_out)
    else:
        documents, questions = list(corpus.documents), list(corpus.questions_in("train"))
        asked, total, held_out = len(questions), len(documents), sum(d.split != "train" for d in documents)
    texts = [len(document.title + document.text) / CHARACTERS_PER_TOKEN for document in documents]
    question = _FRAME + fmean(len(q.text + q.answers[0]) for q in questions) / CHARACTERS_PER_TOKEN
    return Lengths(fmean(texts), float(np.percentile(texts, 90)), question, total, held_out, asked)
