"""Answers a corpus's questions on all workers, and says how each wrong answer went wrong."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from raybias.corpus.records import Corpus, Question
from raybias.corpus.rewriting.protocol import Rewrite
from raybias.corpus.text.words import spaced
from raybias.pretrained.reader.model import SpanModel
from raybias.pretrained.reader.spans import Answer, Query, answer_all
from raybias.pretrained.reader.style import Style
from raybias.scoring.audit import answered
from raybias.scoring.predictions import Prediction
from raybias.training import ranks


def predict(
    model: SpanModel,
    style: Style,
    corpus: Corpus,
    questions: Sequence[Question],
    rewrites: Mapping[str, Sequence[Rewrite]],
    batch_size: int,
) -> list[Prediction]:
    """Every worker must call this, and each gets all the predictions. `rewrites` are by document id."""
    documents = {document.id: document for document in corpus.documents}
    workers = ranks.world_size()
    own = questions[ranks.rank() :: workers]
    about = [documents[question.document_id or ""] for question in own]
    queries = [
        Query(question.text, document, rewrites[document.id] if style.unit == "sentence" else None)
        for question, document in zip(own, about, strict=True)
    ]
    found = []
    for question, query, (answer, forced) in zip(
        own, queries, answer_all(model, style, queries, batch_size), strict=True
    ):
        prediction = answered(corpus, question, answer.text)
        place = {"sentence": answer.position, "start": answer.start, "end": answer.end}
        verdict = {
            "confidence": answer.confidence,
            "forced": forced.text,
            "outcome": outcome(prediction, query, answer),
        }
        found.append(replace(prediction, reading=place | verdict))
    shares = ranks.gather(found)
    return [shares[number % workers][number // workers] for number in range(len(questions))]


def outcome(prediction: Prediction, query: Query, answer: Answer) -> str:
    """The first that applies."""
    if prediction.em:
        return "right"
    if prediction.row == "unanswerable":
        return "answered an unanswerable"
    if query.rewrites is not None:
        read = " ".join(rewrite.text for rewrite in query.rewrites)
        if _holds(query.document.text, prediction.answers) and not _holds(read, prediction.answers):
            return "lost in rewriting"
    if not answer.text:
        return "abstained"
    if prediction.position is None:
        return "wrong, and unlocated"
    return "wrong span" if answer.position == prediction.position else "wrong sentence"


def _holds(text: str, answers: Sequence[str]) -> bool:
    return any(spaced(answer) in spaced(text) for answer in answers)
