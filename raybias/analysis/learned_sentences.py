"""The sentences that a sweep's best model does not recite. Only val questions decide that, never test ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from raybias.analysis.sweep import Sweep
from raybias.io.destinations import holds
from raybias.reporting.table import Table
from raybias.results import layout


class Tried(NamedTuple):
    title: str
    sentence: str
    question: str
    recited: bool
    reply: str


def tried(sweep: Sweep) -> list[Tried]:
    """Each sentence that a val question asks about. One question that it is recited for shows that it is learned."""
    if not (sweep.corpus and (name := sweep.results.to_export)):
        return []
    documents, found = {d.id: d for d in sweep.corpus.documents}, dict[tuple[str, int], Tried]()
    for one in sweep.folder(name).read_predictions("val"):
        if one.document_id and one.position and one.recited is not None:
            document, place = documents[one.document_id], (one.document_id, one.position)
            if one.recited or place not in found:
                sentence, reply = document.sentences[one.position - 1], one.recitation or one.prediction or ""
                found[place] = Tried(document.title, sentence, one.question, one.recited, reply)
    return list(found.values())


def missed(sweep: Sweep) -> list[Tried]:
    return [one for one in tried(sweep) if not one.recited]


def learned(sweep: Sweep) -> set[str]:
    return {one.sentence for one in tried(sweep) if one.recited}


def forgotten(sweep: Sweep) -> list[Tried] | None:
    """None unless it started from the model of another sweep, which is still there."""
    model = Path(sweep.manifest.model_place(sweep.manifest.settings["model"], sweep.out))
    if model.name != layout.MODEL or not holds(model.parent, layout.RESULTS):
        return None
    before = learned(Sweep(model.parent))
    return [one for one in missed(sweep) if one.sentence in before]


def sentence_table(sentences: Sequence[Tried]) -> Table:
    rows = [[one.title, one.sentence, one.question, one.reply] for one in sentences]
    return Table(["document", "sentence", "asked", "the model wrote"], rows)
