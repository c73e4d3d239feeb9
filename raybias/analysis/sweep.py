"""A sweep that has run, read back from its folder. Opening one imports neither torch nor Ray."""

from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from raybias.corpus.records import Corpus
from raybias.errors import InputError
from raybias.io.file_record import FileRecord
from raybias.io.storage import Location, typed_location
from raybias.reporting.leaderboard import leaderboard
from raybias.reporting.table import Row, Table, interval_of
from raybias.results import layout
from raybias.results.comparison import build_results, read_results
from raybias.results.manifest import read_manifest
from raybias.results.records import SweepResult
from raybias.results.trials import Trial, TrialFolder, load_trials
from raybias.scoring.predictions import Prediction
from raybias.version import METHOD_VERSION

if TYPE_CHECKING:
    from pandas import DataFrame

    from raybias.config.settings import SweepSettings
    from raybias.io.hub import ModelSource


def own_corpus(out: Location) -> Corpus:
    """A sweep's copy of its corpus. Refuses one that is not that on which the sweep began."""
    from raybias.corpus.store import load_corpus

    folder, began = out / layout.CORPUS, read_manifest(out).corpus["fingerprint"]
    if fault := next(FileRecord(folder).faults(), None):
        raise InputError(f"{fault}; put the original back")
    if (corpus := load_corpus(folder)).fingerprint != began:
        raise InputError(
            f"{folder}: is not the corpus that this sweep trained on; its fingerprint was {began} "
            f"and is now {corpus.fingerprint}. Put the original back"
        )
    return corpus


class Sweep:
    """The results of a sweep. `load_sweep` and `run_sweep` return one, and `out` is its folder."""

    def __init__(self, out: Location, result_grid: Any = None) -> None:
        self.out, self.manifest = out, read_manifest(out)
        self.result_grid = result_grid  # Ray Tune's, from `run_sweep` only

    def __repr__(self) -> str:
        return f"Sweep({str(self.out)!r})"

    @cached_property
    def results(self) -> SweepResult:
        """The contents of `results.json`, as typed records."""
        if (self.out / layout.RESULTS).is_file():
            return read_results(self.out)
        if self.manifest.method_version == METHOD_VERSION:
            raise InputError(f"{self.out}: has no {layout.RESULTS} yet; finish the sweep with --resume")
        from raybias.tasks.registry import TASKS

        # It can no longer be finished, so these are the results of the trials that were.
        task = TASKS[self.manifest.settings["task"]].results
        return build_results(task, list(self.trials.values()), self.out, self.manifest.seconds)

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
        answers = self.folder(self.scored_trial(name).name).read_predictions(split)
        return DataFrame([answer.as_row() for answer in answers])

    @cached_property
    def trials(self) -> dict[str, Trial]:
        return {trial.name: trial for trial in load_trials(self.out)}

    @cached_property
    def corpus(self) -> Corpus | None:
        """None where the sweep ran on a cluster, whose storage has it."""
        return own_corpus(self.out) if (self.out / layout.CORPUS).is_dir() else None

    def scored_trial(self, name: str | None) -> Trial:
        """The trial with this name, or with no name the best."""
        scored = {name: trial for name, trial in self.trials.items() if trial.score is not None}
        has_results = (self.out / layout.RESULTS).is_file() or self.manifest.method_version != METHOD_VERSION
        name = name or (self.results.to_export if has_results else None)
        if name is None or name not in scored:
            raise InputError(f"{self.out}: name a finished trial with --trial; there are {', '.join(scored) or 'none'}")
        return scored[name]

    def trained_trial(self, name: str | None) -> Trial:
        """Like `scored_trial`, but one that was cut off counts too, since it may have a checkpoint."""
        return self.trials[name] if name in self.trials else self.scored_trial(name)

    def folder(self, name: str) -> TrialFolder:
        return TrialFolder.of(self.out, name)

    def on_test(self, name: str) -> list[Prediction]:
        return self.folder(name).read_predictions("test")

    def settings(self, trial: Trial) -> "SweepSettings":
        from raybias.config.settings import SweepSettings

        return SweepSettings(model="none").with_params(self.manifest.settings | trial.params | trial.settings)

    def source(self, settings: "SweepSettings") -> "ModelSource":
        """The model that the trial started from."""
        from raybias.io.hub import ModelSource, find_model

        revision = self.manifest.model_revisions[settings.model]
        place = self.manifest.model_place(settings.model, self.out)
        source = ModelSource(settings.model, revision) if revision else find_model(place, kind=None)
        if not revision and source.fingerprint() != self.manifest.model_files[settings.model]:
            raise InputError(f"model {settings.model}: has changed since {self.out} was trained from it; put it back")
        return source


def load_sweep(path: str | PathLike[str]) -> Sweep:
    """Opens a sweep's output folder or `s3://` URI, written by any release. Raises `InputError` if it holds none."""
    return Sweep(typed_location(str(path)))
