"""Keeps the manual's tables equal to the runs that they come from.

Four actions store figures in benchmarks/results/: `record` those of sweeps, `tables` some tables of one sweep's report,
`study` those of a study, and `printed` what a benchmark pipes to it. `draw` rewrites the tables and pictures from them.
"""

import argparse
import json
import re
import sys
from pathlib import Path

from pydantic import TypeAdapter

import raybias
from raybias.analysis.pooling import pool_each
from raybias.reporting import plot
from raybias.reporting.sections import score_sections
from raybias.reporting.table import Interval, Row, Table, interval_of
from raybias.scoring.by_position import Scores
from raybias.scoring.intervals import Estimate
from raybias.strict import Record
from raybias.studies.catalogue import STUDIES
from raybias.studies.scales import SCALES
from raybias.version import METHOD_VERSION

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "benchmarks" / "results"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TABLE = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end of table -->)", re.DOTALL)
_WORDS = {"ar": "plain training (AR)", "questions_only": "guessing: questions alone"}
_IN_A_PICTURE = 5


class Configuration(Record):
    label: str
    tokens: int
    val: float
    test: Scores
    gain: Scores | None


class OneSweep(Record):
    seed: int
    minutes: float | None = None
    best: str | None = None  # on val
    worst_position: float | None = None  # its EM on test
    advised: str | None = None
    retrained: Estimate | None = None  # the advised recipe less the best, once `retrain.py` has trained both again


class Result(Record):
    command: str
    method_version: int
    machine: str
    measure: str  # of val, test and the gain
    rows: list[Configuration]  # best on val first
    sweeps: list[OneSweep]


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


class Printed(Record):
    """What a benchmark printed, or a study's tables."""

    command: str
    method_version: int
    machine: str
    markdown: str


def printed(name: str, command: str, machine: str, markdown: str | None = None) -> None:
    text = sys.stdin.read() if markdown is None else markdown
    if not text.strip():
        raise SystemExit(f"{command}: printed nothing")
    store(name, Printed(command=command, method_version=METHOD_VERSION, machine=machine, markdown=text.strip()))


def study(folder: Path, command: str, machine: str) -> None:
    name, parts = folder.name.rpartition("-")[0], []
    for exhibit in STUDIES[name].exhibits(SCALES["laptop"]):
        for path in (folder / f"{exhibit.name}.md", folder / f"{exhibit.name}-em.md"):
            parts += [f"**{exhibit.heading}**\n\n{path.read_text('utf-8')}"] if path.is_file() else []
    printed(f"study-{name}", command, machine, "\n".join(parts))


def tables(name: str, folder: str, sections: list[str], command: str, machine: str) -> None:
    sweep = raybias.load_sweep(folder)
    found = {own.name: own for own in score_sections(sweep.results, narrow=True)}
    if missing := set(sections) - set(found):
        raise SystemExit(f"{folder}: has no table {', '.join(sorted(missing))}; there are {', '.join(found)}")
    shown = map(found.__getitem__, sections)
    parts = [f"**{own.heading}**\n\n{own.table.markdown()}\n{own.note}" for own in shown if own.table]
    markdown = "\n\n".join(map(str.strip, parts))
    version = sweep.manifest.method_version
    store(name, Printed(command=command, method_version=version, machine=machine, markdown=markdown))


def record(name: str, folders: list[str], command: str, machine: str) -> None:
    """Several sweeps differ only in their seed. Their rows are the configurations that all of them ran."""
    sweeps = list(map(raybias.load_sweep, folders))
    first, pooled = sweeps[0], pool_each(sweeps)
    rows = [
        Configuration(
            label=_label(first, row.name), tokens=round(row.tokens or 0), val=row.val, test=row.test, gain=row.test_gain
        )
        for row in pooled.rows
    ]
    how = {"command": command, "method_version": first.manifest.method_version, "machine": machine}
    own = {"measure": first.results.gain_measure, "rows": rows, "sweeps": list(map(_summary, sweeps))}
    store(name, Result.model_validate(how | own))


def _label(sweep: raybias.Sweep, trial: str) -> str:
    return str(sweep.settings().with_params(sweep.trials[trial].params).recipe.label)


def _summary(sweep: raybias.Sweep) -> OneSweep:
    best, advised = sweep.results.ranked[0], sweep.advice.trial
    assert best.test
    return OneSweep(
        seed=sweep.settings().seed,
        minutes=sweep.results.seconds / 60,
        best=_label(sweep, best.name),
        worst_position=best.test.em_worst,
        advised=advised and _label(sweep, advised),
        retrained=retrained_gain(sweep),
    )


def retraining_of(sweep: raybias.Sweep) -> Path:
    return Path(f"{sweep.out}-again")


def retrained_gain(sweep: raybias.Sweep) -> Estimate | None:
    """Of the advised recipe over the best trial, which `retrain.py` has trained again in that order."""
    if not retraining_of(sweep).is_dir():
        return None
    again = raybias.load_sweep(retraining_of(sweep))
    advised, best = (own.name for own in sorted(again.results.configurations, key=lambda own: own.name))
    row = again.compare(against=best).set_index("name").loc[advised]
    return Estimate(row.gain, row.gain_low, row.gain_high)


def store(name: str, result: Record) -> None:
    rounded = json.loads(result.model_dump_json(exclude_defaults=True), parse_float=lambda text: round(float(text), 3))
    (RESULTS / f"{name}.json").write_text(json.dumps(rounded, separators=(",", ":")) + "\n", "utf-8")


def load(name: str) -> Result | Taught | Printed:
    return TypeAdapter[Result | Taught | Printed](Result | Taught | Printed).validate_json(
        (RESULTS / f"{name}.json").read_bytes()
    )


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


def table(result: Result | Taught | Printed) -> str:
    if isinstance(result, Printed):
        return f"```sh\n{result.command}\n```\n\n{result.markdown}\n\nIt ran on {result.machine}.\n"
    if isinstance(result, Taught):
        return articles_table(result)
    metric, rows = result.measure.partition("_")[0], list[Row]()
    for own in result.rows:
        row: Row = {"recipe": _WORDS.get(own.label, own.label), "seeds": own.test.seeds, "val": own.val}
        row |= {f"at {at.position}": round(getattr(at, metric)) for at in own.test.by_position}
        row["test"] = interval_of(own.test, result.measure)
        row["gain over AR"] = interval_of(own.gain, result.measure, "+")
        rows.append(row)
    counts = ", ".join(f"{at.n // result.rows[0].test.seeds:,}" for at in result.rows[0].test.by_position)
    return (
        f"```sh\n{result.command}\n```\n\n{Table.of(rows).markdown()}\n"
        f"The columns `at` are {metric.upper()} on test by the answer's sentence, and have {counts} questions a seed. "
        f"Val, test and the gain are in `{result.measure}`. "
        f"It ran on {result.machine}.{each_sweep(result.sweeps)}"
    )


def each_sweep(sweeps: list[OneSweep]) -> str:
    if len(sweeps) == 1:
        return f" It took {sweeps[0].minutes:.0f} minutes.\n"
    rows: list[Row] = [
        {
            "seed": own.seed,
            "minutes": own.minutes,
            "best on val": own.best,
            "its worst position on test": own.worst_position,
            "advised": own.advised,
            "advised less best, trained again": Interval.of(own.retrained, "+"),
        }
        for own in sweeps
    ]
    return f"\n\n{Table.of(rows).without_empty_columns().markdown()}"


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
    storing = {action: actions.add_parser(action.__name__) for action in (record, tables, printed, study)}
    for action, own in storing.items():
        own.set_defaults(action=action)
        own.add_argument("--command", required=True, help="the one that ran")
        own.add_argument("--machine", required=True, help="its processor and cores")
        if action is not study:
            own.add_argument("name", help="as in the manual's <!-- table: NAME -->")
    storing[record].add_argument("folders", nargs="+", help="finished sweeps that differ only in their seed")
    storing[tables].add_argument("folder", help="a finished sweep")
    storing[tables].add_argument("sections", nargs="+", help="such as leaderboard, readers or recitation")
    storing[study].add_argument("folder", type=Path, help="the one with a study's report")
    asked = vars(parser.parse_args())
    asked.pop("action")(**asked)
