"""Keeps the manual's leaderboards equal to the sweeps that they come from.

`record` stores a finished sweep's figures in benchmarks/results/. `draw` rewrites the tables and pictures from them.
"""

import argparse
import json
import re
from pathlib import Path

import raybias
from raybias.reporting import plot
from raybias.reporting.table import Row, Table, interval_of
from raybias.scoring.by_position import Scores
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
    RESULTS.mkdir(exist_ok=True)
    rounded = json.loads(result.model_dump_json(exclude_defaults=True), parse_float=lambda text: round(float(text), 3))
    (RESULTS / f"{name}.json").write_text(json.dumps(rounded, separators=(",", ":")) + "\n", "utf-8")


def load(name: str) -> Result:
    return Result.model_validate_json((RESULTS / f"{name}.json").read_bytes())


def table(result: Result) -> str:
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
        (ROOT / "docs" / f"{path.stem}.png").write_bytes(picture(load(path.stem)))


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
