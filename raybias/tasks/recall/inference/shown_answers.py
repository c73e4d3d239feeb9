"""What `raybias ask` shows of a causal model's answer: from memory alone, or assisted by a search."""

from collections.abc import Sequence
from typing import Any

from raybias.corpus.default_models import SEARCH_READER
from raybias.corpus.records import Document
from raybias.io.hub import ModelSource
from raybias.pretrained.retriever import Retriever
from raybias.recipes.chat.base_replies import FILE
from raybias.recipes.chat.recipe import DECLINE, declines
from raybias.scoring.answers import states_answer
from raybias.tasks.recall.inference.asker import Reply
from raybias.tasks.recall.inference.evidence import Sources, place_of

Shown = tuple[dict[str, Any], list[str]]  # as JSON, and as lines


def search_of(source: ModelSource, documents: Sequence[Document], reader: str | None) -> Retriever | None:
    """Over the documents of a model that `raybias teach` made. Any other model has none."""
    return Retriever(documents, reader or SEARCH_READER) if documents and source.file(FILE) else None


def from_memory(reply: Reply, sources: Sources) -> Shown:
    evidence, place = sources.evidence_for(reply) or (None, None)
    where = f"Source:   {place}" if place else "Warning: the documents do not say this, so do not trust it."
    lines = [f"Recalled: {evidence}", where] if evidence else []
    if evidence and place and not states_answer(evidence, [reply.answer]):
        lines.append("Warning: the answer does not stand in that sentence, so trust only the sentence.")
    return _as_json(reply.answer, evidence, place, reply), [reply.answer, *lines]


def assisted(question: str, reply: Reply, search: Retriever) -> Shown:
    """The answer and its evidence are the documents' own words."""
    (found,) = search.assisted([question], [reply.recitation])
    if not found:
        return _as_json(DECLINE, None, None, reply) | {"doubtful": False}, [DECLINE]
    evidence, place = " ".join(found.sentences), place_of(found.document)
    lines = [found.answer, f"Sentence: {evidence}", f"Source:   {place}"]
    if doubtful := found.log_odds < 0:
        lines.append("Warning: that sentence is on the subject, but may not answer your question.")
    return _as_json(found.answer, evidence, place, reply) | {"doubtful": doubtful}, lines


def _as_json(answer: str, evidence: str | None, place: str | None, reply: Reply) -> dict[str, Any]:
    found = {"text": answer, "answer": answer, "evidence": evidence, "source": place}
    return found | {"declined": declines(answer), "reply": reply.whole}
