"""Checks what an exported model recites against the documents that it was trained on, which its folder holds."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from raybias.corpus.records import Document, join_sentences
from raybias.io.hub import ModelSource
from raybias.io.storage import read_stored, write_json
from raybias.scoring.answers import states_answer
from raybias.tasks.recall.inference.asker import Reply
from raybias.tasks.recall.inference.recitations import squeezed

FORMAT = 1
FILE = "documents.json"


class Evidence(NamedTuple):
    text: str
    source: str | None  # its document's title and place. None: no document has this text


def save_documents(documents: Sequence[Document], folder: Path) -> None:
    listed = [{"id": d.id, "title": d.title, "source": d.source, "sentences": d.sentences} for d in documents]
    write_json(folder / FILE, {"format": FORMAT, "documents": listed})


def load_documents(source: ModelSource) -> list[Document]:
    path = source.exported_file(FILE)
    listed = read_stored(path, FORMAT)["documents"] if path else []
    return [Document(d["id"], d["title"], *join_sentences(d["sentences"]), "train", d["source"]) for d in listed]


def place_of(document: Document) -> str:
    return f"{document.title} ({document.source})" if document.source else document.title


class Sources:
    def __init__(self, documents: Sequence[Document]) -> None:
        self._sentences = [(d, text, squeezed(text)) for d in documents for text in d.sentences]

    def evidence_for(self, reply: Reply) -> Evidence | None:
        """The recited sentence that holds the answer. None if the reply recites nothing."""
        if not reply.recitation:
            return None
        recited = squeezed(reply.recitation)
        true = [(document, text, bare) for document, text, bare in self._sentences if bare in recited]
        true.sort(key=lambda found: (squeezed(found[0].title) != squeezed(reply.title), -len(found[2])))
        # A reply with no title is one sentence, which must be true as a whole.
        for document, text, bare in true:
            if bare == recited or (reply.title and reply.answer and states_answer(text, [reply.answer])):
                return Evidence(text, place_of(document))
        return Evidence(reply.recitation, None)
