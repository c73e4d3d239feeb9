"""A sweep that has run, read back from its folder. Opening one imports neither torch nor Ray."""

from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from raybias.corpus.records import Corpus
from raybias.errors import InputError
from raybias.io.storage import Location, typed_location
from raybias.reporting.leaderboard import leaderboard
from raybias.reporting.table import Row, Table, interval_of
from raybias.results import layout
from raybias.results.building import read_results
from raybias.results.records import SweepResult
from raybias.results.trials import Trial, TrialFolder, load_trials
from raybias.scoring.predictions import Prediction, read_predictions

if TYPE_CHECKING:
    from pandas import DataFrame

    from raybias.io.hub import ModelSource
    from raybias.sweep.settings import SweepSettings


class Sweep:
    """The results of a sweep. `load_sweep` and `run_sweep` return one, and `out` is its folder."""

    def __init__(self, out: Location, result_grid: Any = None) -> None:
        self.out, self.manifest = out, layout.read_manifest(out)
        self.result_grid = result_grid  # Ray Tune's, from `run_sweep` only

    def __repr__(self) -> str:
        return f"Sweep({str(self.out)!r})"

    @cached_property
    def results(self) -> SweepResult:
        """The contents of `results.json`, as typed records."""
        if not (self.out / layout.RESULTS).is_file():
            raise InputError(f"{self.out}: has no {layout.RESULTS} yet; finish the sweep with --resume")
        return read_results(self.out)

    @property
    def best(self) -> str | None:
        """The name of the best trial on val. None if no trial that could be recommended finished."""
        return self.results.best

    def leaderboard(self) -> "DataFrame":
        """A row for each trial, best on val first: `name`, `recipe`, `val_em_mean`, `test_em_mean` and so on.

        Each setting that differs between trials has a column too, under its dotted key.
        """
        board = Table.of(leaderboard(self.results)).dataframe()
        by_name = {trial.name: trial.settings for trial in self.results.trials}
        settings = [by_name.get(name, {}) for name in board["name"]]  # retrieval has none
        for key in dict.fromkeys(key for own in settings for key in own):
            values = [own.get(key) for own in settings]
            if key not in board and any(own.get(key) != values[0] for own in by_name.values()):
                board[key] = values
        return board

    def by_position(self) -> "DataFrame":
        """A row for each trial, split and position group: `n`, `em`, `f1`, and intervals such as `em_low`."""
        rows: list[Row] = [
            Row(name=trial.name, split=split, position=row.position, n=row.n)
            | {metric: interval_of(row, metric) for metric in scores.metrics}
            for trial in self.results.trials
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
        answers = read_predictions(self.folder(self.scored_trial(name).name).predictions(split))
        return DataFrame([answer.as_row() for answer in answers])

    @cached_property
    def trials(self) -> dict[str, Trial]:
        return {trial.name: trial for trial in load_trials(self.out)}

    @cached_property
    def corpus(self) -> Corpus | None:
        """None where the sweep ran on a cluster, whose storage has it."""
        from raybias.sweep.inputs import own_corpus

        return own_corpus(self.out) if (self.out / layout.CORPUS).is_dir() else None

    def scored_trial(self, name: str | None) -> Trial:
        """The trial with this name, or with no name the best."""
        scored = {name: trial for name, trial in self.trials.items() if trial.score is not None}
        name = name or (self.results.to_export if (self.out / layout.RESULTS).is_file() else None)
        if name is None or name not in scored:
            raise InputError(f"{self.out}: name a finished trial with --trial; there are {', '.join(scored) or 'none'}")
        return scored[name]

    def folder(self, name: str) -> TrialFolder:
        return TrialFolder.of(self.out, name)

    def on_test(self, name: str) -> list[Prediction]:
        return read_predictions(self.folder(name).predictions("test"))

    def settings(self, trial: Trial) -> "SweepSettings":
        from raybias.sweep.settings import SweepSettings

        return SweepSettings(model="none").with_params(self.manifest["settings"] | trial.params | trial.settings)

    def source(self, settings: "SweepSettings") -> "ModelSource":
        """The model that the trial started from."""
        from raybias.io.hub import ModelSource, find_model

        revision = self.manifest["model_revisions"][settings.model]
        source = ModelSource(settings.model, revision) if revision else find_model(settings.model, kind=None)
        if not revision and source.fingerprint() != self.manifest["model_files"][settings.model]:
            raise InputError(f"model {settings.model}: has changed since {self.out} was trained from it; put it back")
        return source


def load_sweep(path: str | PathLike[str]) -> Sweep:
    """Opens a sweep's output folder or `s3://` URI, written by any release. Raises `InputError` if it holds none."""
    return Sweep(typed_location(str(path)))
