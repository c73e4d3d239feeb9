"""Rewrites that were made elsewhere, in the layout of Tran and Kretchmar 2023, with their own cuts into sentences."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from raybias.corpus.formats.json_rows import JsonObject, json_entries
from raybias.corpus.records import Document
from raybias.corpus.rewriting.protocol import Rewrite
from raybias.documents.lines import words
from raybias.errors import InputError

_LEAST_SHARED = 0.7  # of a typical paragraph's words


class _Rewritten(JsonObject):
    id: str
    context: str


class Precomputed:
    """Rows of `id` and `context`. An id is `<paragraph from 1>_<sentence from 0>`, in the file that is scored."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._texts: dict[str, dict[int, str]] = {}
        for entry in json_entries(path):
            for row in entry.each("data", "item") if "data" in entry.fields else [entry]:
                given = row.parse(_Rewritten)
                name = re.fullmatch(r"(\d{1,9})_(\d{1,9})", given.id)
                if not name:
                    raise InputError(f'{row.where}: "id" must be a paragraph and a sentence, such as 12_0')
                own = self._texts.setdefault(f"test-{int(name[1])}", {})
                if int(name[2]) in own:
                    raise InputError(f'{row.where}: the id "{name[0]}" is given twice')
                own[int(name[2])] = given.context

    def rewrite(self, documents: Sequence[Document]) -> list[list[Rewrite]]:
        found, shares = [], []
        for document in documents:
            if document.id not in self._texts:
                raise InputError(f"{self._path}: has no rewrites of paragraph {document.id}")
            texts = [text for _, text in sorted(self._texts[document.id].items())]
            found.append(list(_aligned(texts, document.sentences)))
            own = set(words(document.text))
            shares.append(len(own & set(words(" ".join(texts)))) / max(1, len(own)))
        if shares and median(shares) < _LEAST_SHARED:
            raise InputError(f"{self._path}: rewrites other paragraphs than these, or numbers them otherwise")
        return found


def _aligned(texts: Sequence[str], sentences: Sequence[str]) -> Iterator[Rewrite]:
    """A sentence's words are claimed once, since a rewrite may quote all of an earlier sentence before its own."""
    unclaimed = [set(words(sentence)) for sentence in sentences]
    for text in texts:
        own = set(words(text))
        likeness = [len(own & left) / max(1, len(own | left)) for left in unclaimed]
        number = likeness.index(max(likeness))
        unclaimed[number] -= own
        yield Rewrite(number + 1, text)
