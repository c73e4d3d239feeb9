"""Scores any system's answers to a corpus or a SQuAD-style file."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from raybias.corpus.formats.json_rows import JsonObject, Name, is_nan, json_entries
from raybias.corpus.formats.row import Row, shown
from raybias.corpus.records import Corpus, Question, Split
from raybias.corpus.text.sentences import Splitter
from raybias.corpus.to_score import questions_to_score
from raybias.errors import InputError
from raybias.io.storage import typed_path
from raybias.scoring import by_position
from raybias.scoring.answers import squad2_answers
from raybias.scoring.by_position import Scores
from raybias.scoring.predictions import Prediction

_TEXT = ("prediction_text", "prediction")
_EXPECTED = 'expected one text for each question, as in {"ID": "answer"} or rows of "id" and "prediction_text"'


class _Identified(JsonObject):
    id: Name


def read_answers(path: Path) -> dict[str, str | None]:
    """From a map of ids to answers, or from rows of `id` and `prediction_text`. A null is a missing answer."""
    answers: dict[str, str | None] = {}
    for entry in json_entries(path):
        for name, text in _pairs(entry):
            if is_nan(text):
                raise entry.error(
                    f'the prediction for "{name}" is NaN; write "" for no answer, or null if it is missing'
                )
            if not isinstance(text, str | None):
                hint = "; of n-best predictions, keep the best one's text" * isinstance(text, list | dict)
                raise entry.error(f'the prediction for "{name}" is {shown(text)}; {_EXPECTED}{hint}')
            if answers.setdefault(name, text) != text:
                raise entry.error(f'a second, different prediction for "{name}"')
    return answers


def _pairs(entry: Row) -> Iterator[tuple[str, Any]]:
    texts = [entry.fields[name] for name in _TEXT if name in entry.fields]
    if texts:
        yield entry.parse(_Identified).id, next((text for text in texts if text is not None), None)
    elif "id" in entry.fields:
        raise entry.error(f'has {", ".join(entry.fields)}, but no "prediction_text"; {_EXPECTED}')
    else:
        yield from entry.fields.items()


def answered(corpus: Corpus, question: Question, text: str | None) -> Prediction:
    answers = squad2_answers(question.answers) if corpus.has_unanswerable else list(question.answers)
    position, group = question.position, corpus.group_of(question.position)
    return Prediction(
        question.id, question.document_id, question.text, answers, position, group, position, text, question.located_by
    )


def score(
    data: str | PathLike[str],
    predictions: str | PathLike[str] | Mapping[str, str | None],
    *,
    split: Split | None = None,
    language: str = "en",
    pipeline: str | None = None,
    note: Callable[[str], None] = warnings.warn,
) -> Scores:
    """Scores any system's answers by their position, as `raybias score` does.

    `data` is a file in the layout of SQuAD or MRQA, or a corpus folder or its export, whose `split` is test by default.
    `predictions` is a file, or a mapping of question ids to answers.
    A question with no answer scores 0. `language` and `pipeline` say how spaCy splits the text into sentences.
    `note` is told of missing answers, and of offsets in the data that were repaired.
    """
    corpus, questions = questions_to_score(str(data), split, Splitter(language, pipeline), note)
    return score_answers(corpus, questions, str(data), predictions, note)


def score_answers(
    corpus: Corpus,
    questions: Sequence[Question],
    data: str,
    predictions: str | PathLike[str] | Mapping[str, str | None],
    note: Callable[[str], None],
) -> Scores:
    if isinstance(predictions, Mapping):
        source, answers = "predictions", {str(name): text for name, text in predictions.items()}
        if wrong := [name for name, text in answers.items() if not isinstance(text, str | None)]:
            raise InputError(f'predictions: the answer to "{wrong[0]}" should be text or None')
    else:
        source, answers = str(predictions), read_answers(typed_path(str(predictions)))
    run = [answered(corpus, question, answers.get(question.id)) for question in questions]
    missing, unknown = sum(p.prediction is None for p in run), len(answers.keys() - {p.id for p in run})
    if missing == len(run):
        raise InputError(f"{source}: answers none of the question ids in {data}")
    if missing or unknown:
        note(
            f"{source}: {missing:,} question(s) have no prediction and score 0; "
            f"{unknown:,} prediction(s) are for no question in {data}"
        )
    return by_position.score(run).model_copy(update={"missing": missing, "unknown": unknown})
