"""One model's answer to one question, with all that is needed to score it again."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import Any

from raybias.errors import InputError, LaterFormat, one_line
from raybias.io.storage import Location, write_json_lines
from raybias.scoring.answers import exact_match, f1, match, overlap

FORMAT = 1
# Each rule of scoring has an exact metric and one that gives partial credit. `answers.py` has the rules.
OFFICIAL, OWN = ("em", "f1"), ("match", "overlap")
METRICS = (*OFFICIAL, *OWN)
ERRORS = ("same_document", "other_document", "neither")  # whose fact a wrong answer is
_RECITING = ("recitation", "recited", "open_book")
_EXPLAINING = ("sentence", "answer_log_prob", "sentence_log_prob", "error")


def rule_of(metric: str) -> tuple[str, str]:
    """The two metrics of the rule that a metric, or an objective such as `f1_later`, belongs to."""
    return OWN if metric.partition("_")[0] in OWN else OFFICIAL


def under_rule(objective: str, rule: tuple[str, str]) -> str:
    """With the rule's own metric, where the objective leaves that to the corpus, as `auto` and `exact_later` do."""
    metric, summary = objective.replace("auto", "exact_mean").split("_")
    return f"{dict(zip(('exact', 'partial'), rule, strict=True)).get(metric, metric)}_{summary}"


@dataclass(frozen=True)
class Prediction:
    id: str
    document_id: str | None
    question: str
    answers: list[str]
    position: int | None
    group: str | None
    position_in_piece: int | None  # differs from `position` when the length limit cut the document
    prediction: str | None  # None: the question could not be asked
    located_by: str | None = None
    generator: str | None = None
    reading: dict[str, Any] | None = None  # a reader's sentence, confidence, offsets, forced answer and outcome
    recitation: str | None = None  # the text that the model wrote from memory, before the answer
    recited: bool | None = None  # whether that text holds the answer's sentence, word for word
    open_book: str | None = None  # what the same reader answers from the true text
    sentence: str | None = None  # the one that holds the right answer
    answer_log_prob: float | None = None  # of the right answer's tokens together, after the question, in nats
    sentence_log_prob: float | None = None  # of that sentence in its document, as the mean over its tokens
    error: str | None = None  # one of `ERRORS`, if the answer is wrong

    @property
    def row(self) -> str:
        """Its row in a table by position."""
        return self.group or ("unlocated" if any(self.answers) else "unanswerable")

    @cached_property
    def em(self) -> float:
        return exact_match(self.prediction, self.answers)

    @cached_property
    def f1(self) -> float:
        return f1(self.prediction, self.answers)

    @cached_property
    def match(self) -> float:
        return match(self.prediction, self.answers)

    @cached_property
    def overlap(self) -> float:
        return overlap(self.prediction, self.answers)

    def answered_otherwise(self, answer: str) -> "Prediction":
        """Another system's answer to the same question, without what describes this model's."""
        own: dict[str, Any] = dict.fromkeys((*_RECITING, *_EXPLAINING, "position_in_piece"))
        return replace(self, prediction=answer, **own)

    def as_row(self) -> dict[str, Any]:
        unused = _RECITING * (self.recitation is None)
        unused += _EXPLAINING * all(getattr(self, key) is None for key in _EXPLAINING)
        return {key: value for key, value in asdict(self).items() if key not in unused} | {
            metric: getattr(self, metric) for metric in METRICS
        }


def write_predictions(path: Location, predictions: Iterable[Prediction]) -> None:
    write_json_lines(path, ({"format": FORMAT, **p.as_row()} for p in predictions))


def read_predictions(path: Location) -> list[Prediction]:
    try:
        rows = [json.loads(line) for line in path.read_bytes().splitlines()]
        if (newest := max((row["format"] for row in rows if "format" in row), default=FORMAT)) > FORMAT:
            raise LaterFormat(f"{path}: has format {newest}, from a later release; upgrade raybias")
        return [Prediction(**{f.name: row[f.name] for f in fields(Prediction) if f.name in row}) for row in rows]
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path}: cannot be read as predictions: {one_line(error)}") from None
