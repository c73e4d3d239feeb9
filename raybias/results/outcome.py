"""What a trial's workers measure: a report at some steps, and an outcome at the end."""

from typing import Any

from raybias.scoring.by_position import Scores
from raybias.strict import Record


class StepReport(Record):
    """One step's training figures, and its val scores if it has any."""

    step: int
    train: dict[str, float]  # `loss`, `grad_norm`, `learning_rate` and `tokens_per_second`
    val: Scores | None = None
    time: float  # Unix time
    evaluation_seconds: float = 0.0  # so far


class History(Record):
    reports: list[StepReport]


class Perplexity(Record):
    """Perplexity on unrelated text, before and after training. None: too high to count."""

    before: float | None
    after: float | None


class Fit(Record):
    """How well the model predicts its training text, with no noise or dropout. A loss is the mean over tokens."""

    document_loss: float | None = None
    document_accuracy: float | None = None  # the percentage of tokens that it gives as its first choice
    question_loss: float | None = None
    question_accuracy: float | None = None  # the percentage of training questions that it answers exactly


class Outcome(Record):
    """A trial's costs and final scores. A refit has no scores."""

    steps: int
    tokens: int
    seconds: dict[str, float]  # spent to `train` and to `evaluate`
    hosts: list[str]
    val: Scores | None = None
    test: Scores | None = None
    fit: Fit | None = None
    unrelated_perplexity: Perplexity | None = None
    analysis: dict[str, Any] | None = None
    recipe_scores: dict[str, dict[str, float | None]] = {}  # what recipes measure themselves, by recipe and name
    remarks: list[str] = []  # the same in sentences
