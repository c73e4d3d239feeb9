"""Keeps the manual's leaderboards equal to the sweeps that they come from.

`record` stores a finished sweep's figures in benchmarks/results/. `draw` rewrites the tables and pictures from them.
"""

import argparse
import json
import re
from pathlib import Path

import raybias
from raybias.reporting import plot
from raybias.reporting.table import Interval, Row, Table, interval_of
from raybias.scoring.by_position import Scores
from raybias.scoring.intervals import Estimate
from raybias.strict import Record

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "benchmarks" / "results"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TABLE = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end of table -->)", re.DOTALL)
_WORDS = {"ar": "plain training (AR)", "questions_only": "guessing: questions alone"}
_IN_A_PICTURE = 4


class Configuration(Record):
    label: str
    seeds: list[int]
    tokens: int
    val: float
    test: Scores
    gain: Scores | None


class Result(Record):
    command: str
    method_version: int
    machine: str
    measure: str  # of val, test and the gain
    rows: list[Configuration]  # best on val first


class Article(Record):
    """What `teach.py` measures. Scores are F1, and the other figures percentages."""

    words: int
    questions: int
    minutes: float
    expected_minutes: float
    untrained: float
    closed_book: Estimate
    retrieval: Estimate
    assisted: Estimate
    gain: Estimate
    recited: float
    answerable_declined: float
    unanswerable: int
    unanswerable_declined: float
    general: dict[str, float]


class Taught(Record):
    method_version: int
    machine: str
    articles: dict[str, Article]


def record(name: str, folder: str, command: str, machine: str) -> None:
    sweep = raybias.load_sweep(folder)
    found = sweep.results
    seeds = {own.name: [found.trial(trial).seed for trial in own.trials] for own in found.configurations}
    rows = [
        Configuration(
            label=sweep.settings().with_params(sweep.trials[trial.name].params).recipe.label,
            seeds=seeds[trial.name],
            tokens=trial.tokens or 0,
            val=found.on_val(trial),
            test=trial.test,
            gain=None if trial.baseline == trial.name else trial.test_gain,
        )
        for trial in found.ranked
        if trial.test
    ]
    (version,) = {trial.method_version for trial in found.trials}
    how = {"method_version": version, "machine": machine}
    result = Result.model_validate(how | {"command": command, "measure": found.gain_measure, "rows": rows})
    store(name, result)


def store(name: str, result: Record) -> None:
    rounded = json.loads(result.model_dump_json(exclude_defaults=True), parse_float=lambda text: round(float(text), 3))
    (RESULTS / f"{name}.json").write_text(json.dumps(rounded, separators=(",", ":")) + "\n", "utf-8")


def load(name: str) -> Result | Taught:
    return (Taught if name == "teach" else Result).model_validate_json((RESULTS / f"{name}.json").read_bytes())


def articles_table(result: Taught) -> str:
    columns = [
        {
            "words, and test questions": f"{own.words:,}, {own.questions}",
            "minutes taken, and expected": f"{own.minutes:.1f}, {own.expected_minutes:.0f}",
            "F1, assisted": Interval.of(own.assisted),
            "F1, retrieval": Interval.of(own.retrieval),
            "F1, closed book": Interval.of(own.closed_book),
            "F1, the untrained model": f"{own.untrained:.1f}",
            "assisted minus retrieval": Interval.of(own.gain, "+"),
            "the right sentence recalled word for word": f"{own.recited:.0f}%",
            "questions with an answer that were declined": f"{own.answerable_declined:.0f}%",
            "questions with none that were declined": f"{own.unanswerable_declined:.0f}% of {own.unanswerable}",
            "general questions right, before and after": "{general_before:.0f}%, {general_after:.0f}%".format(
                **own.general
            ),
            "the interval of that change": "{general_change_low:.0f} to {general_change_high:.0f}".format(
                **own.general
            ),
        }
        for own in result.articles.values()
    ]
    rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
    return (
        f"{Table(['', *result.articles], rows).markdown()}\nEach column is one run, on seed 0 and {result.machine}.\n"
    )


def table(result: Result | Taught) -> str:
    if isinstance(result, Taught):
        return articles_table(result)
    metric, rows = result.measure.partition("_")[0], list[Row]()
    for own in result.rows:
        row: Row = {"recipe": _WORDS.get(own.label, own.label), "seeds": len(own.seeds), "val": own.val}
        row |= {f"at {at.position}": round(getattr(at, metric)) for at in own.test.by_position}
        row["test"] = interval_of(own.test, result.measure)
        row["gain over AR"] = interval_of(own.gain, result.measure, "+")
        rows.append(row)
    counts = ", ".join(f"{at.n // len(result.rows[0].seeds):,}" for at in result.rows[0].test.by_position)
    return (
        f"```sh\n{result.command}\n```\n\n{Table.of(rows).markdown()}\n"
        f"The columns `at` are {metric.upper()} on test by the answer's sentence, and have {counts} questions. "
        f"Val, test and the gain are in `{result.measure}`. "
        f"The first seed is {result.rows[0].seeds[0]}, and it ran on {result.machine}.\n"
    )


def redrawn(page: str) -> str:
    return TABLE.sub(lambda found: found[1] + table(load(found[2])) + found[3], page)


def picture(result: Result) -> bytes:
    """The best on val, plain training, guessing, and the simplest of the others."""
    others = sorted(result.rows[1:], key=lambda own: (own.label not in _WORDS, own.label != "dar0.2", len(own.label)))
    shown = [own for own in result.rows if own is result.rows[0] or own in others[: _IN_A_PICTURE - 1]]
    named = {_WORDS.get(own.label, own.label): own.test for own in shown}
    return plot.saved(plot.by_position(named, result.measure.partition("_")[0], baseline=_WORDS["ar"]), "png")


def draw() -> None:
    for page in PAGES:
        page.write_text(redrawn(page.read_text("utf-8")), "utf-8")
    for path in RESULTS.glob("*.json"):
        if isinstance(result := load(path.stem), Result):
            (ROOT / "docs" / f"{path.stem}.png").write_bytes(picture(result))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    actions = parser.add_subparsers(required=True)
    actions.add_parser("draw").set_defaults(action=draw)
    recording = actions.add_parser("record")
    recording.set_defaults(action=record)
    recording.add_argument("name", help="as in the manual's <!-- table: NAME -->")
    recording.add_argument("folder", help="a finished sweep")
    recording.add_argument("command", help="the one that ran it")
    recording.add_argument("machine", help="its processor and cores")
    asked = vars(parser.parse_args())
    asked.pop("action")(**asked)
