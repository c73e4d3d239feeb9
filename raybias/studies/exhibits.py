"""Computes each kind of exhibit from its arms' stored predictions and figures."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from raybias.analysis.sweep import Sweep
from raybias.corpus.questions.endpoint import Chat
from raybias.reporting.leaderboard import positions_of
from raybias.reporting.plot import by_position, lines
from raybias.reporting.report.page import Section
from raybias.reporting.table import Cell, Interval, Row, Table, TwoDecimals, interval_of
from raybias.results.records import LEARNED, TrialResult
from raybias.scoring import judging
from raybias.scoring.by_position import gain, score
from raybias.scoring.predictions import Prediction
from raybias.studies.design import GUESSING, Arm, Exhibit

_MOVED_TO = "place of the sentence that was first"
_ENTROPY_COLUMNS = 4
_REMARKS = {
    "yes-no": " Chance is 50.",
    "controls": " An untrained model answers in sentences, which this punishes; the study judge is fairer to it.",
}


@dataclass(frozen=True)
class Judge:
    chat: Chat
    max_tokens: int

    def verdicts(self, answers: Sequence[Prediction]) -> list[str]:
        return judging.judge(answers, self.chat, self.max_tokens, lambda *_: None)

    def try_out(self) -> None:
        """One call, so that a wrong key, name or address shows before the training and not after it."""
        self.verdicts([Prediction("", None, "What is two and two?", ["4"], None, None, None, "Four")])


@dataclass(frozen=True)
class Run:
    sweep: Sweep
    trial: str

    def answers(self, sentence: int | None = None) -> list[Prediction]:
        """On test: all, or those about the sentence with this number in the corpus, wherever the trial put it."""
        assert self.sweep.corpus
        wanted = {question.id for question in self.sweep.corpus.questions if sentence in (None, question.position)}
        return [answer for answer in self.sweep.on_test(self.trial) if answer.id in wanted]

    @property
    def result(self) -> TrialResult:
        return self.sweep.results.trial(self.trial)

    @property
    def analysis(self) -> dict[str, Any]:
        return dict(self.sweep.folder(self.trial).read_outcome().analysis or {})


RunsOf = Callable[[Arm], Sequence[Run]]  # one for each seed


def sections_of(exhibit: Exhibit, runs_of: RunsOf, judge: Judge | None) -> Iterator[Section]:
    """A row that has not learned its training text says so in its label, which every file of the table carries."""
    learning = [(arm, run.result) for arm in exhibit.arms for run in runs_of(arm) if run.result.still_learning]
    marked = {arm.label: f"{arm.label} (still learning)" for arm, _ in learning}
    exhibit = replace(exhibit, arms=[replace(arm, label=marked.get(arm.label, arm.label)) for arm in exhibit.arms])
    if exhibit.kind == "verdicts":
        assert judge
        sections = _verdicts(exhibit, runs_of, judge)
    else:
        others = {"moved": _moved, "front": _front, "perplexity": _perplexity, "entropy": _entropy}
        sections = others.get(exhibit.kind, _positions)(exhibit, runs_of)
    caution = _too_early(*learning[0]) if learning else ""
    return (replace(section, note=section.note + caution) for section in sections)


def _too_early(arm: Arm, trial: TrialResult) -> str:
    key, budget = trial.longer_budget
    return (
        f" A row that is still learning gets under {LEARNED}% of its documents' tokens or of its training questions "
        f"right, so it cannot be ranked yet. Try {key}={budget / arm.times:.10g} or more."
    )


def _positions(exhibit: Exhibit, runs_of: RunsOf) -> Iterator[Section]:
    answers = {arm.label: [run.answers() for run in runs_of(arm)] for arm in exhibit.arms}
    scores = {label: score(*seeds) for label, seeds in answers.items()}
    firsts = {(arm.data, arm.model): arm.label for arm in reversed(exhibit.arms)}
    gains = {
        arm.label: gain(answers[arm.label], answers[first])
        for arm in exhibit.arms
        if (first := firsts[arm.data, arm.model]) != arm.label
    }
    positions = positions_of(scores.values())
    partly_right = any(own.f1_overall - own.em_overall > 1 for own in scores.values())
    chance = 50.0 if exhibit.kind == "yes-no" else None
    for metric in ("em", "f1")[: 1 + partly_right]:
        name, mean = metric.upper(), f"{metric}_mean"
        headings = {"arm": "arm", **{at: f"{name} at {at}" for at in positions}, "mean": "mean", "gain": "gain"}
        rows = [
            Row(arm=label, mean=interval_of(own, mean), gain=interval_of(gains.get(label), mean, "+"))
            | {row.position: getattr(row, metric) for row in own.by_position}
            for label, own in scores.items()
        ]
        if GUESSING in scores:
            rows.append(Row(arm="test questions") | {row.position: row.n for row in scores[GUESSING].by_position})
        note = _intervals(exhibit) + " A gain is paired, over the first row of the same model and corpus." * bool(gains)
        yield Section(
            f"{exhibit.name}-{metric}",
            f"{exhibit.heading} ({name})",
            note + _REMARKS.get(exhibit.kind, ""),
            by_position(scores, metric, chance=chance),
            Table.of(rows, headings).without_empty_columns(),
        )


def _moved(exhibit: Exhibit, runs_of: RunsOf) -> Iterator[Section]:
    points: dict[str, dict[int, Interval | None]] = {}
    rows: list[list[Cell]] = []
    for label, arms in _by_label(exhibit).items():
        answers = {place: [run.answers(sentence=1) for run in runs_of(arm)] for place, arm in arms.items()}
        points[label] = {place: exact_match(seeds) for place, seeds in answers.items()}
        rows.append([label, *points[label].values(), change(answers[max(arms)], answers[1])])
    places = list(next(iter(points.values())))
    table = Table(["arm", *(f"EM at {place}" for place in places), f"{places[-1]} minus 1"], rows)
    note = f"Only the first sentence is asked about; in a shorter document it moves to the end. {_intervals(exhibit)}"
    yield Section(exhibit.name, exhibit.heading, note, lines(points, _MOVED_TO, "EM on test (%)"), table)


def _front(exhibit: Exhibit, runs_of: RunsOf) -> Iterator[Section]:
    rows: list[list[Cell]] = []
    for label, arms in _by_label(exhibit).items():
        for place in list(arms)[1:]:
            stays, moves = ([run.answers(sentence=place) for run in runs_of(arms[swap])] for swap in (1, place))
            rows.append([label, place, len(stays[0]), exact_match(stays), exact_match(moves), change(moves, stays)])
    table = Table(["arm", "sentence", "questions", "EM in its place", "EM at the front", "gain"], rows)
    yield Section(exhibit.name, exhibit.heading, _intervals(exhibit), table=table)


def _perplexity(exhibit: Exhibit, runs_of: RunsOf) -> Iterator[Section]:
    found = {
        label: {place: runs_of(arm)[0].analysis for place, arm in arms.items()}
        for label, arms in _by_label(exhibit).items()
    }
    alone, whole = (
        {label: {place: _two_decimals(one.get(key)) for place, one in line.items()} for label, line in found.items()}
        for key in ("first_sentence_perplexity", "document_perplexity")
    )
    columns = [f"{what} at {place}" for what in ("sentence alone", "document") for place in next(iter(alone.values()))]
    rows: list[list[Cell]] = [[label, *alone[label].values(), *whole[label].values()] for label in found]
    note = "Perplexity of the sentence that was first, under its title alone, and of documents as trained. "
    note += _analysed(exhibit, runs_of)
    chart = lines(alone, _MOVED_TO, "its perplexity with no context", log=True)
    yield Section(exhibit.name, exhibit.heading, note, chart, Table(["arm", *columns], rows))


def _entropy(exhibit: Exhibit, runs_of: RunsOf) -> Iterator[Section]:
    found = {arm.label: runs_of(arm)[0].analysis for arm in exhibit.arms}
    # Further on, a mean would rest on a few long documents.
    curves = {label: (one["attention_entropy"] or [])[: one["median_tokens"]] for label, one in found.items()}
    points = {label: dict(enumerate(curve, start=1)) for label, curve in curves.items() if curve}
    if len(points) < len(curves):
        yield Section(exhibit.name, exhibit.heading, "No attention weights were recorded for this model.")
        return
    length = min(map(len, points.values()))
    places = sorted({max(1, length * step // (_ENTROPY_COLUMNS + 1)) for step in range(1, _ENTROPY_COLUMNS + 1)})
    rows: list[list[Cell]] = [
        [label, *(TwoDecimals(line[place]) for place in places)] for label, line in points.items()
    ]
    note = f"In nats, over all layers and heads, from the title to the median length. {_analysed(exhibit, runs_of)}"
    table = Table(["arm", *(f"token {place}" for place in places)], rows)
    yield Section(exhibit.name, exhibit.heading, note, lines(points, "token's place", "entropy (nats)"), table)


def _verdicts(exhibit: Exhibit, runs_of: RunsOf, judge: Judge) -> Iterator[Section]:
    rows: list[list[Cell]] = []
    for arm in exhibit.arms:
        answers = runs_of(arm)[0].answers()
        shares = judging.shares(answers, judge.verdicts(answers))
        correct = Interval(shares["correct"], shares["correct_low"], shares["correct_high"])
        others = (shares[verdict] for verdict in judging.VERDICTS[1:])
        rows.append([arm.label, score(answers).em_overall, correct, *others])
    note = f"Model-labelled by {judge.chat.model}, in percent. An unreadable reply held no verdict. "
    yield Section(
        exhibit.name, exhibit.heading, note + _intervals(exhibit), table=Table(["arm", "EM", *judging.VERDICTS], rows)
    )


def _analysed(exhibit: Exhibit, runs_of: RunsOf) -> str:
    return f"On {runs_of(exhibit.arms[0])[0].analysis['documents']} test documents and one seed."


def _by_label(exhibit: Exhibit) -> dict[str, dict[int, Arm]]:
    found: dict[str, dict[int, Arm]] = {}
    for arm in exhibit.arms:
        found.setdefault(arm.label, {})[arm.swap] = arm
    return found


def exact_match(seeds: Sequence[Sequence[Prediction]]) -> Interval | None:
    return interval_of(score(*seeds), "em_overall") if seeds[0] else None


def change(after: Sequence[Sequence[Prediction]], before: Sequence[Sequence[Prediction]]) -> Interval | None:
    return interval_of(gain(after, before), "em_overall", "+") if after[0] else None


def _two_decimals(value: float | None) -> TwoDecimals | None:
    return None if value is None else TwoDecimals(value)


def _intervals(exhibit: Exhibit) -> str:
    seeds = exhibit.arms[0].seeds
    over = f" and {seeds} seeds" if seeds > 1 else ", on one seed; those of gains add the chance in training"
    return f"On test, with 95% intervals over documents{over}."
