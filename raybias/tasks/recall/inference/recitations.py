"""Takes the answer out of a model's reply, and judges the text that the reply recites."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from raybias.corpus.records import Corpus, Document
from raybias.io.hub import find_model
from raybias.recipes.hooks.arguments import AnswerFormat
from raybias.scoring.predictions import Prediction
from raybias.training import ranks

if TYPE_CHECKING:
    from raybias.pretrained.reader.reader import LoadedReader


def with_answers(replies: Sequence[Prediction], corpus: Corpus, answer_format: AnswerFormat) -> list[Prediction]:
    """Each prediction comes with the whole reply. Every worker must call this, and gets them all."""
    if not answer_format.recites:
        return [replace(p, prediction=p.prediction and answer_format.answer_in(p.prediction)) for p in replies]
    documents = {document.id: document for document in corpus.documents}
    own = [documents.get(p.document_id or "") for p in replies]
    texts = [answer_format.recitation_in(p.prediction or "")[1] for p in replies]
    open_book: Sequence[str | None]
    if answer_format.reader:
        true_texts = [" ".join(document.sentences) if document else "" for document in own]
        found = read(
            answer_format.reader, list(zip([p.question for p in replies] * 2, texts + true_texts, strict=True))
        )
        answers, open_book = found[: len(replies)], found[len(replies) :]
    else:
        answers, open_book = [answer_format.answer_in(p.prediction or "") for p in replies], [None] * len(replies)
    return [
        replace(
            p,
            prediction=None if p.prediction is None else answer,
            recitation=text,
            recited=_is_recited(text, document, p.position),
            open_book=ceiling,
        )
        for p, answer, text, document, ceiling in zip(replies, answers, texts, own, open_book, strict=True)
    ]


def read(reader: str, asked: Sequence[tuple[str, str]]) -> list[str]:
    """The reader's answer to each question from its text. A text that was recited exactly is read only once."""
    share = list(dict.fromkeys(asked))[ranks.rank() :: ranks.world_size()]
    answers = dict(zip(share, _loaded(reader).read(share), strict=True))
    everyone = {pair: answer for some in ranks.gather(answers) for pair, answer in some.items()}
    return [everyone[pair] for pair in asked]


@lru_cache(1)
def _loaded(name: str) -> "LoadedReader":
    from raybias.pretrained.reader.reader import LoadedReader

    return LoadedReader(find_model(name, kind="extractive"), force=True)


def _is_recited(text: str, document: Document | None, position: int | None) -> bool:
    """Whether the text holds the answer's sentence word for word, or the whole document if nobody knows which."""
    if document is None:
        return False
    wanted = document.sentences[position - 1 : position] if position else document.sentences
    return all(squeezed(sentence) in squeezed(text) for sentence in wanted)


def squeezed(text: str) -> str:
    """Without spaces, and with characters composed, since tokenizers do not keep either as they were."""
    return "".join(unicodedata.normalize("NFKC", text).split())
