"""Finds copies of a text, and keeps what is tested out of what is trained on."""

import hashlib
import unicodedata
from collections.abc import Iterable
from dataclasses import replace

import regex

from raybias.corpus.records import SPLITS, Corpus, Question, Split

_UNSEEN = regex.compile(r"[\s\p{Default_Ignorable_Code_Point}]+")
_QUOTES = regex.compile(r"[\p{Quotation_Mark}`]+")
_DASHES = regex.compile(r"\p{Dash}+")


def copy_key(text: str) -> bytes:
    """A digest that texts share if they differ only in spacing, case, Unicode form, or style of quotes and dashes."""
    text = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", _UNSEEN.sub("", text)).casefold())
    return hashlib.sha256(_DASHES.sub("-", _QUOTES.sub("'", text.replace(" ", ""))).encode()).digest()


def furthest_splits(placed: Iterable[tuple[bytes, Split]]) -> dict[bytes, Split]:
    """For each key, the one of its splits that is furthest from training: test, then val."""
    furthest: dict[bytes, Split] = {}
    for key, split in placed:
        furthest[key] = max(furthest.get(key, split), split, key=SPLITS.index)
    return furthest


def join_copies(corpus: Corpus) -> tuple[Corpus, list[Question]]:
    """Moves each document to the furthest split of its copies. Also returns the questions that this leaves out.

    A moved document's questions do not move with it, so that a published test set stays as it was published.
    """
    keys = [copy_key(document.text) for document in corpus.documents]
    furthest = furthest_splits((key, d.split) for key, d in zip(keys, corpus.documents, strict=True))
    moved = {d.id: furthest[key] for key, d in zip(keys, corpus.documents, strict=True) if d.split != furthest[key]}
    kept: list[Question] = []
    left_out: list[Question] = []
    for question in corpus.questions:
        behind = SPLITS.index(question.split) < SPLITS.index(moved.get(question.document_id or "", "train"))
        (left_out if behind else kept).append(question)
    documents = tuple(replace(d, split=moved[d.id]) if d.id in moved else d for d in corpus.documents)
    return replace(corpus, documents=documents, questions=tuple(kept)), left_out


def drop_repeats(corpus: Corpus) -> tuple[Corpus, list[Question]]:
    """Leaves out, and also returns, each question that gives away a held-out one or would be scored twice."""

    def facts(question: Question) -> list[bytes]:
        return [copy_key(f"{question.text}\0{answer}") for answer in question.answers]

    furthest = furthest_splits((fact, q.split) for q in corpus.questions if q.split != "train" for fact in facts(q))
    scored = set()
    kept: list[Question] = []
    left_out: list[Question] = []
    for question in corpus.questions:
        own = facts(question)
        repeats = any(furthest.get(fact, question.split) != question.split for fact in own)
        if question.split != "train" and not repeats:
            key = (question.document_id, question.position, *own)
            repeats = key in scored
            scored.add(key)
        (left_out if repeats else kept).append(question)
    return replace(corpus, questions=tuple(kept)), left_out
