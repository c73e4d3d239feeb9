"""A sweep that has run, read back from its folder. Opening one imports neither torch nor Ray."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from raybias.analysis.advice import Advice, advice_on, findings_of
from raybias.analysis.effects import Findings
from raybias.analysis.learning import history_of
from raybias.analysis.pooling import pool_each
from raybias.analysis.stored import StoredSweep
from raybias.errors import InputError
from raybias.io.destinations import write_among_others
from raybias.io.storage import Location, typed_location, typed_path
from raybias.reporting.leaderboard import error_rows, leaderboard
from raybias.reporting.table import Row, Table, interval_of

if TYPE_CHECKING:
    from pandas import DataFrame


class Sweep(StoredSweep):
    """The results of a sweep. `load_sweep` and `run_sweep` return one, and `out` is its folder."""

    def __init__(self, out: Location, result_grid: Any = None) -> None:
        super().__init__(out)
        self.result_grid = result_grid  # Ray Tune's, from `run_sweep` only

    def __repr__(self) -> str:
        return f"Sweep({str(self.out)!r})"

    @property
    def best(self) -> str | None:
        """The name of the best trial on val. None if no trial that could be recommended finished."""
        return self.results.best

    @cached_property
    def advice(self) -> Advice:
        """What to use, and how sure that is: `text` says it, and `settings` has it by dotted key."""
        return advice_on(self, self.findings)

    @cached_property
    def findings(self) -> Findings | None:
        """The model behind `advice` and `effects`. It is internal."""
        return findings_of(self)

    def effects(self) -> "DataFrame":
        """A row for each setting that varies: its `effect` on val from `before` to `after`, with `low` and `high`.

        The effect is `clear` if that interval leaves out zero. The intervals allow for the number of settings.
        """
        from pandas import DataFrame

        found = self.findings.effects if self.findings else []
        rows = [(e.setting, e.points.value, e.points.low, e.points.high, e.is_clear, e.before, e.after) for e in found]
        return DataFrame(rows, columns=["setting", "effect", "low", "high", "clear", "before", "after"])

    def compare(self, against: str | None = None, recipes: Sequence[str] | None = None) -> "DataFrame":
        """A row for each configuration: its `recipe`, `seeds`, `test`, and `gain` with `gain_low` and `gain_high`.

        `against` and each of `recipes` is a recipe's name, such as `dar`, or a trial's. By default every row is shown,
        and compared with plain training under its own other settings. The gains' intervals allow for their number.
        """
        board = Table.of(pool_each([self], against, recipes).as_rows(self.results)).dataframe()
        ends = [f"{figure}{end}" for figure in ("test", "gain") for end in ("", "_low", "_high")]
        first = ["name", "recipe", "settings", "seeds", "val", *ends, "baseline", "still_learning"]
        return board.reindex(columns=first).astype(dict.fromkeys(ends, float))

    def save_comparison(
        self,
        out: str | PathLike[str],
        against: str | None = None,
        recipes: Sequence[str] | Mapping[str, str] | None = None,
        *,
        overwrite: bool = False,
    ) -> None:
        """Writes `compare` for a paper, into the folder `out`: `comparison.tex`, `.md`, `.csv`, and a figure, `.pdf`.

        `recipes` may map each name to the one that the paper uses, as in `{"dar": "D-AR", "Windows": "Ours"}`.
        """
        names = list(recipes) if isinstance(recipes, Mapping) else recipes
        section = pool_each([self], against, names).for_a_paper(self, recipes)
        write_among_others(typed_path(str(out)), dict(section.files()), overwrite)

    def history(self, each_seed: bool = False) -> "DataFrame":
        """A row for each configuration, step and position group at which val was scored: `em` and `f1`."""
        rows: list[Row] = [
            Row(name=name, step=step, position=position) | figures
            for name, steps in history_of(self, each_seed).items()
            for step, positions in steps.items()
            for position, figures in positions.items()
        ]
        return Table.of(rows).dataframe()

    def errors(self) -> "DataFrame":
        """A row for each configuration: how many of its `wrong` test answers are a fact of the `same_document`, of
        an `other_document`, or `neither`."""
        return Table.of(error_rows(self.results.ranked)).dataframe()

    def leaderboard(self, each_seed: bool = False) -> "DataFrame":
        """A row for each configuration, best on val first: `name`, `recipe`, `val_em_mean`, `test_em_mean` and so on.

        Each setting that differs between them has a column too, under its dotted key. With `each_seed`, a row is
        one trial.
        """
        board = Table.of(leaderboard(self.results, each_seed)).dataframe()
        shown = set(board["name"])
        by_name = {trial.name: trial.settings for trial in self.results.trials if trial.name in shown}
        settings = [by_name.get(name, {}) for name in board["name"]]  # retrieval has none
        for key in dict.fromkeys(key for own in settings for key in own):
            values = [own.get(key) for own in settings]
            if key not in board and any(own.get(key) != values[0] for own in by_name.values()):
                board[key] = values
        return board

    def by_position(self, each_seed: bool = False) -> "DataFrame":
        """A row for each configuration, split and position group: `n`, `em`, `f1`, and intervals such as `em_low`."""
        rows: list[Row] = [
            Row(name=trial.name, split=split, position=row.position, n=row.n)
            | {metric: interval_of(row, metric) for metric in scores.metrics}
            for trial in sorted(self.results.rows(each_seed), key=lambda trial: int(trial.name.partition("-")[0]))
            for split, scores in {"val": trial.val, "test": trial.test}.items()
            if scores
            for row in scores.by_position
        ]
        return Table.of(rows).dataframe()

    def predictions(self, name: str | None, split: Literal["val", "test"] = "test") -> "DataFrame":
        """A row for each question that the named trial was asked: its `position`, `prediction`, `em` and `f1`."""
        from pandas import DataFrame

        if split not in ("val", "test"):
            raise InputError(f"split: should be 'val' or 'test', not {split!r}")
        answers = self.folder(self.scored_trial(name).name).read_predictions(split)
        return DataFrame([answer.as_row() for answer in answers])


def load_sweep(path: str | PathLike[str]) -> Sweep:
    """Opens a sweep's output folder or `s3://` URI, written by any release. Raises `InputError` if it holds none."""
    return Sweep(typed_location(str(path)))
