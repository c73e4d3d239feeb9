"""Scores any system's answers to a SQuAD-style file."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from raybias.corpus.reading.squad import Entry, json_entries
from raybias.corpus.records import Corpus, Question
from raybias.errors import InputError
from raybias.scoring.answers import normalise
from raybias.scoring.by_position import Scores, score
from raybias.scoring.predictions import Prediction

_TEXT = ("prediction_text", "prediction")


def read_answers(path: Path) -> dict[str, str | None]:
    """From a map of ids to answers, or from rows of `id` and `prediction_text`. A null is a missing answer."""
    answers: dict[str, str | None] = {}
    for entry in json_entries(path):
        for name, text in _pairs(entry):
            if answers.setdefault(name, text) != text:
                raise InputError(f'{entry.where}: a second, different prediction for "{name}"')
    return answers


def _pairs(entry: Entry) -> Iterator[tuple[str, str | None]]:
    if isinstance(entry.fields, dict) and not entry.has("id") and not any(map(entry.has, _TEXT)):
        yield from ((name, entry.get(str, name, default=None)) for name in entry.fields)
    else:
        name = str(entry.get((str, int), "id"))
        yield name, entry.get(str, *_TEXT, default=None if any(map(entry.has, _TEXT)) else ...)


def answered(corpus: Corpus, question: Question, text: str | None) -> Prediction:
    # As in SQuAD 2.0's script. A gold answer such as "." would otherwise reward saying nothing.
    answers = [answer for answer in question.answers if normalise(answer)] or list(question.answers)
    position, group = question.position, corpus.group_of(question.position)
    return Prediction(
        question.id, question.document_id, question.text, answers, position, group, position, text, question.located_by
    )


def audit(corpus: Corpus, answers: Mapping[str, str | None]) -> Scores:
    predictions = [answered(corpus, question, answers.get(question.id)) for question in corpus.questions]
    missing = sum(prediction.prediction is None for prediction in predictions)
    return score(predictions) | {"missing": missing, "unknown": len(answers.keys() - {p.id for p in predictions})}
