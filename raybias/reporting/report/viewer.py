"""What the document viewer shows: the test documents, their questions, and every trial's answers."""

import json
import math
import random
from collections.abc import Iterable, Sequence
from typing import Any

from raybias.corpus.records import Corpus
from raybias.scoring.predictions import OFFICIAL, Prediction

WRONG, PARTLY, RIGHT = range(3)
_LONGEST_ANSWER = 200  # characters


def viewer_data(
    corpus: Corpus, runs: Iterable[tuple[str, Sequence[Prediction]]], most_bytes: int, rule: Sequence[str] = OFFICIAL
) -> dict[str, Any]:
    """A seeded sample of the documents, if all of them would take more than `most_bytes`."""
    asked = [question for question in corpus.questions_in("test") if question.document_id]
    answers: dict[str, dict[str | None, tuple[int, int, str | None]]] = {question.id: {} for question in asked}
    given: dict[str, list[int]] = {question.id: [] for question in asked}
    groups, labels = {question.id: corpus.group_of(question.position) or "unlocated" for question in asked}, []
    for label, run in runs:
        labels.append(label)
        for prediction in run:
            # Trials often agree, so each distinct answer is graded and stored once.
            if (known := answers.get(prediction.id)) is not None:
                if prediction.prediction not in known:
                    known[prediction.prediction] = len(known), _grade(prediction, rule), prediction.error
                given[prediction.id].append(known[prediction.prediction][0])

    questions: dict[str | None, list[dict[str, Any]]] = {}
    for question in asked:
        distinct = [[_shortened(text), *judged] for text, (_, *judged) in answers[question.id].items()]
        shown = {"text": question.text, "gold": question.answers[0], "position": question.position}
        questions.setdefault(question.document_id, []).append(
            shown | {"group": groups[question.id], "answers": distinct, "given": given[question.id]}
        )
    documents = [
        {"title": document.title, "sentences": document.sentences, "questions": questions[document.id]}
        for document in corpus.documents
        if document.id in questions
    ]
    kept, room = [], most_bytes
    for number in random.Random(0).sample(range(len(documents)), len(documents)):
        if (size := len(as_script(documents[number]).encode()) + 1) <= room:
            kept.append(number)
            room -= size
    in_order = dict.fromkeys(groups[q.id] for q in sorted(asked, key=lambda question: question.position or math.inf))
    sample = [documents[number] for number in sorted(kept)]
    return {"trials": labels, "groups": list(in_order), "documents": sample, "total": len(documents)}


def as_script(value: Any) -> str:
    """JSON in which no text can close the element that holds it."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _grade(prediction: Prediction, rule: Sequence[str]) -> int:
    exact, partial = (getattr(prediction, metric) for metric in rule)
    return RIGHT if exact else PARTLY if partial >= 50 else WRONG


def _shortened(text: str | None) -> str | None:
    return text[:_LONGEST_ANSWER] + "\u2026" if text and len(text) > _LONGEST_ANSWER else text
