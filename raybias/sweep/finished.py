"""A sweep that has run, read back from its folder."""

from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any

from raybias.corpus.records import Corpus
from raybias.errors import InputError
from raybias.io.hub import ModelSource, find_model
from raybias.io.storage import Location, typed_location
from raybias.results import layout
from raybias.results.building import chosen_model, read_results
from raybias.results.trials import Trial, TrialFolder, load_trials
from raybias.scoring.predictions import Prediction, read_predictions
from raybias.sweep.inputs import own_corpus
from raybias.sweep.settings import SweepSettings


@dataclass(frozen=True)
class Sweep:
    out: Location
    result_grid: Any = field(default=None, compare=False, repr=False)  # Ray Tune's, from `run_sweep` only

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return layout.read_manifest(self.out)

    @cached_property
    def results(self) -> dict[str, Any]:
        if not (self.manifest and (self.out / layout.RESULTS).is_file()):
            raise InputError(f"{self.out}: has no {layout.RESULTS} yet; finish the sweep with --resume")
        return read_results(self.out)

    @property
    def best(self) -> str | None:
        return self.results["best"]

    @cached_property
    def trials(self) -> dict[str, Trial]:
        return {trial.name: trial for trial in load_trials(self.out)}

    @cached_property
    def corpus(self) -> Corpus | None:
        """None where the sweep ran on a cluster, whose storage has it."""
        return own_corpus(self.out) if (self.out / layout.CORPUS).is_dir() else None

    def scored_trial(self, name: str | None) -> Trial:
        """With no name, the best."""
        done = (self.out / layout.RESULTS).is_file()
        scored = {name: trial for name, trial in self.trials.items() if self.manifest and trial.score is not None}
        name = name or (chosen_model(self.results) if self.manifest and done else None)
        if name is None or name not in scored:
            raise InputError(f"{self.out}: name a finished trial with --trial; there are {', '.join(scored) or 'none'}")
        return scored[name]

    def folder(self, name: str) -> TrialFolder:
        return TrialFolder.of(self.out, name)

    def on_test(self, name: str) -> list[Prediction]:
        return read_predictions(self.folder(name).predictions("test"))

    def settings(self, trial: Trial) -> SweepSettings:
        return SweepSettings(model="none").with_params(self.manifest["settings"] | trial.params | trial.settings)

    def source(self, settings: SweepSettings) -> ModelSource:
        """The model that the trial started from."""
        revision = self.manifest["model_revisions"][settings.model]
        return ModelSource(settings.model, revision) if revision else find_model(settings.model, kind=None)


def load_sweep(path: str | PathLike[str]) -> Sweep:
    """Opens a sweep's output folder or `s3://` URI."""
    return Sweep(typed_location(str(path)))
