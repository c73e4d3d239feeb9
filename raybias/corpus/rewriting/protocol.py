"""What every decontextualizer is."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from raybias.corpus.records import Document


class Rewrite(NamedTuple):
    position: int  # of the sentence that it stands for, from 1
    text: str


class Decontextualizer(Protocol):
    def rewrite(self, documents: Sequence[Document]) -> list[list[Rewrite]]:
        """For each document, its sentences made to stand alone."""
        ...


class Unchanged:
    def rewrite(self, documents: Sequence[Document]) -> list[list[Rewrite]]:
        return [numbered(document.sentences) for document in documents]


def numbered(texts: Sequence[str]) -> list[Rewrite]:
    return [Rewrite(position, text) for position, text in enumerate(texts, start=1)]


def text_at(rewrites: Sequence[Rewrite], position: int) -> str:
    """What the sentence at this position became. It is empty if no rewrite stands for it."""
    return " ".join(rewrite.text for rewrite in rewrites if rewrite.position == position)
