"""The contents of `results.json`: what each trial scored, and how the trials compare."""

from typing import Any, Self

from raybias.io.file_record import FileRecord
from raybias.io.storage import Location
from raybias.results.layout import RESULTS
from raybias.results.outcome import Fit, Perplexity
from raybias.results.ranking import in_order, to_export
from raybias.results.traits import Traits, Wording
from raybias.results.trials import Status, Trial, TrialFolder
from raybias.scoring.by_position import Scores
from raybias.scoring.intervals import Estimate
from raybias.strict import Record

FORMAT = 1
LEARNED = 95  # percent of the documents' tokens, and of the training questions


class Seconds(Record):
    total: float  # from the trial's launch to its end
    train: float | None
    evaluate: float | None


class Cost(Record):
    parameters: int | None
    seconds_per_answer: float  # in batches, on the sweep's machine


class Retrieval(Scores):
    """What searching the documents and then reading scores on the test questions, with no training."""

    unit: str  # what it searches for: a "sentence", or a "passage"
    models: list[str]
    cost: Cost
    trial: str  # the one that it is compared with
    trial_cost: Cost
    trial_gain: Scores  # over retrieval, paired by question
    on_written_questions: bool  # by a model, and not by people


class Assisted(Scores):
    """What `ask` scores by default with a taught model, whose recall joins the search. A refusal is a wrong answer."""

    declined: float  # percent of the questions
    gain: Scores  # over retrieval, paired by question


class TestFigures(Record):
    """Test scores, and their place between a task's lower and upper reference, if it has those."""

    test: Scores | None
    test_recovered: Estimate | None = None  # the percentage of the later F1 between the two references
    test_against_normal: Scores | None = None  # the paired gain over the upper one


class TrialResult(TestFigures):
    """One trial's settings, costs and scores. A failed trial has no scores."""

    name: str
    recipe: str
    traits: Traits
    settings: dict[str, Any]
    seed: int
    status: Status
    error: str | None
    chosen_by: str
    rerun_of: str | None
    copy_of: str | None
    ranked_apart: bool
    method_version: int
    restarts: int
    hosts: list[str] | None
    code: dict[str, str | None]
    steps: int | None
    tokens: int | None
    seconds: Seconds
    val: Scores | None
    fit: Fit | None = None
    unrelated_perplexity: Perplexity | None
    analysis: dict[str, Any] | None
    baseline: str | None  # the trial that differs from this one in the recipe alone
    test_gain: Scores | None  # over that baseline
    test_by: dict[str, dict[str, Scores]] | None
    recipe_scores: dict[str, dict[str, float | None]] = {}  # what recipes measure themselves, by recipe and name
    remarks: list[str] = []  # the same in sentences
    forced: TestFigures | None = None  # had a model that may abstain been forced to answer
    mlflow_run_id: str | None

    @property
    def still_learning(self) -> bool:
        """Whether it has yet to learn its training text, so that more training may change its rank."""
        if not (self.fit and self.traits.judged_by_fit and self.traits.role in ("recipe", "baseline")):
            return False
        return any(
            own is not None and own < LEARNED for own in (self.fit.document_accuracy, self.fit.question_accuracy)
        )

    @property
    def longer_budget(self) -> tuple[str, float]:
        """The setting and value to try, if it is still learning."""
        return self.traits.budget_key, 2 * self.settings[self.traits.budget_key]

    @classmethod
    def of(cls, trial: Trial, out: Location) -> Self:
        """The trial's own figures, not yet compared with any other's."""
        outcome = {} if trial.score is None else dict(TrialFolder.of(out, trial.name).read_outcome())
        fields = {name: getattr(trial, name, None) for name, field in cls.model_fields.items() if field.is_required()}
        fields |= {name: value for name, value in outcome.items() if name in cls.model_fields}
        seconds = {"total": trial.seconds, "train": None, "evaluate": None} | outcome.get("seconds", {})
        apart = trial.traits.role == "apart"
        return cls.model_validate(fields | {"seconds": seconds, "seed": trial.settings["seed"], "ranked_apart": apart})


class Configuration(TestFigures):
    """A trial together with its repeats on other seeds. Its intervals include the chance in training."""

    name: str  # the first trial's
    trials: list[str]
    val: Scores
    fit: Fit | None
    test_gain: Scores | None
    test_by: dict[str, dict[str, Scores]]
    forced: TestFigures | None = None


class Standing(Record):
    """A recipe's scores as the mean over several seeds: a finalist, or a row of a comparison."""

    name: str
    val: float | None  # the objective
    test: Scores
    test_gain: Scores | None
    reruns: tuple[str, ...] = ()  # a finalist has these, and a pooled trial the rest
    recipe: str | None = None
    settings: tuple[str, ...] = ()  # those that set it apart
    tokens: float | None = None
    seconds: float | None = None
    ranked_apart: bool = False
    baseline: str | None = None


class SweepResult(Record):
    """All that a sweep found. `best`, `best_apart` and `baseline` are names of trials."""

    seconds: float
    best: str | None
    best_apart: str | None
    baseline: str | None
    task: str
    objective: str
    wording: Wording
    machine: str
    corpus: dict[str, Any]
    notes: list[str]
    trials: list[TrialResult]
    configurations: list[Configuration] = []  # earlier releases did not store them
    finalists: list[Standing]
    retrieval: Retrieval | None = None
    assisted: Assisted | None = None
    mlflow_run_id: str | None

    def save(self, out: Location) -> None:
        with FileRecord(out).writing(RESULTS) as path:
            self.write(path, FORMAT)

    @property
    def metric(self) -> str:
        """The objective's metric, such as `em` or `match`."""
        return self.objective.partition("_")[0]

    @property
    def gain_measure(self) -> str:
        """What every output states gains in: the objective, or the mean where that is the worst position."""
        return self.objective.replace("worst", "mean")

    @property
    def ranked(self) -> list[TrialResult]:
        """Each scored trial of the search as the mean over its seeds, best on val first. Those apart come last."""
        trials = {trial.name: trial for trial in self.trials}
        return in_order([_over_seeds(trials[own.name], own) for own in self.configurations], self.on_val)

    @property
    def candidates(self) -> list[TrialResult]:
        """The finished trials that could be recommended."""
        return [t for t in self.ranked if t.status == "finished" and t.traits.role in ("recipe", "baseline")]

    @property
    def baselines(self) -> list[TrialResult]:
        return [trial for trial in self.ranked if trial.baseline == trial.name]

    @property
    def succeeded(self) -> bool:
        """A sweep of nothing but yardsticks names no best, and has still done what it was asked."""
        return bool(self.best or self.best_apart) or all(trial.status == "finished" for trial in self.trials)

    @property
    def to_export(self) -> str | None:
        """The trial whose model the sweep leaves."""
        return to_export(self.trials, self.best, self.best_apart)

    def trial(self, name: str | None) -> TrialResult:
        return next(trial for trial in self.trials if trial.name == name)

    def rows(self, each_seed: bool = False) -> list[TrialResult]:
        """`ranked`, then the trials that are in none of those means: finalists' reruns, and any that did not finish."""
        ranked = in_order([trial for trial in self.trials if trial.val], self.on_val) if each_seed else self.ranked
        shown = {name for own in self.configurations for name in own.trials[: 1 if each_seed else None]}
        return ranked + [trial for trial in self.trials if trial.name not in shown]

    def row(self, name: str | None) -> TrialResult:
        """A scored trial of the search, as the mean over its seeds."""
        return _over_seeds(self.trial(name), next(own for own in self.configurations if own.name == name))

    def on_val(self, trial: TrialResult) -> float:
        """A scored trial's objective."""
        return getattr(trial.val, self.objective)

    def distinguishing(self, trial: TrialResult) -> tuple[str, ...]:
        """The settings in which a trial differs from the sweep's first, and that its name does not spell out."""
        first, traits = self.trials[0].settings, trial.traits
        others = self.trials if trial.rerun_of else [other for other in self.trials if not other.rerun_of]
        return tuple(
            f"{key.split('.')[-1]}={value}"
            for key, value in trial.settings.items()
            if key not in (*traits.named_keys, *traits.derived_keys) and (key not in first or first[key] != value)
            if key in traits.shown_keys or any(other.settings.get(key, value) != value for other in others)
        )

    def label(self, trial: TrialResult) -> str:
        settings = ", ".join(self.distinguishing(trial))
        return f"{trial.name} ({settings})" if settings else trial.name


def _over_seeds(first: TrialResult, means: Configuration) -> TrialResult:
    return first.model_copy(update={key: getattr(means, key) for key in means.model_fields_set - {"trials"}})
