"""Chooses a decontextualizer by name, rejects rewrites that lose facts, and rewrites no paragraph twice."""

import re
from collections.abc import Callable, Sequence
from typing import Annotated

from pydantic import AfterValidator

from raybias.corpus.records import Document
from raybias.corpus.rewriting.protocol import Decontextualizer, Rewrite, Unchanged
from raybias.documents.lines import words
from raybias.errors import InputError
from raybias.io.storage import typed_path

_NAME = r"^(rules|none|(file|seq2seq|openai):.+)$"
_NAMES = "rules, none, file:PATH, seq2seq:MODEL or openai:MODEL"

_MOST_KEPT = 10_000  # paragraphs, in a reader that serves for long
_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+")
# Capitalised at the start of a sentence, and just what a rewrite should replace or drop.
_NO_NAME = re.compile(
    "(?i)an?|the|he|she|it|they|we|his|her|its|their|our|this|that|these|those|such|both|each|another|others?|there"
    "|here|then|also|but|and|so|yet|however|thus|therefore|hence|instead|meanwhile|moreover|furthermore|additionally"
    "|nevertheless|nonetheless|similarly|likewise|consequently|finally|later|for|in|on|at|as|by"
)


def _known(name: str) -> str:
    if not re.match(_NAME, name):
        raise ValueError(f"expected {_NAMES}")
    return name


Name = Annotated[str, AfterValidator(_known)]  # of a decontextualizer, as a setting


class Rewriter:
    def __init__(self, name: str, checked: bool = True, note: Callable[[str], None] = lambda _: None) -> None:
        self._decontextualizer, self._checked = _named(name, note), checked
        self._known: dict[Document, list[Rewrite]] = {}
        self.rejected = 0

    def rewrite(self, documents: Sequence[Document]) -> list[list[Rewrite]]:
        if len(self._known) > _MOST_KEPT:
            self._known.clear()
        if new := [document for document in dict.fromkeys(documents) if document not in self._known]:
            for document, rewrites in zip(new, self._decontextualizer.rewrite(new), strict=True):
                self._known[document] = self._check(document, rewrites) if self._checked else rewrites
        return [self._known[document] for document in documents]

    def _check(self, document: Document, rewrites: list[Rewrite]) -> list[Rewrite]:
        kept = []
        for position, sentence in enumerate(document.sentences, start=1):
            own = [rewrite for rewrite in rewrites if rewrite.position == position]
            good = keeps_facts(sentence, " ".join(rewrite.text for rewrite in own))
            kept += own if good else [Rewrite(position, sentence)]
            self.rejected += not good
        return kept


def keeps_facts(sentence: str, rewrite: str) -> bool:
    """Whether the rewrite holds every name and number of its sentence."""
    if rewrite == sentence or not rewrite.strip():
        return rewrite == sentence
    found = _WORD.findall(sentence)
    own = found[1:] if found and _NO_NAME.fullmatch(found[0]) else found
    facts = " ".join(word for word in own if not word.islower())
    return set(words(facts)) <= set(words(" ".join(_WORD.findall(rewrite))))


def _named(name: str, note: Callable[[str], None]) -> Decontextualizer:
    from raybias.corpus.rewriting import by_endpoint, by_rules, by_seq2seq, from_file

    if not re.match(_NAME, name):
        raise InputError(f'decontextualizer "{name}": expected {_NAMES}')
    kind, _, argument = name.partition(":")
    if kind == "file":
        return from_file.Precomputed(typed_path(argument))
    if kind == "seq2seq":
        return by_seq2seq.Seq2Seq(argument, note)
    if kind == "openai":
        return by_endpoint.ChatRewriter(argument, note)
    return by_rules.Rules() if kind == "rules" else Unchanged()
