"""A sweep's folder, read back: its manifest, results, trials and corpus. `Sweep` adds what users ask of it."""

from functools import cached_property
from typing import TYPE_CHECKING

from raybias.corpus.records import Corpus
from raybias.errors import InputError
from raybias.io.file_record import FileRecord
from raybias.io.storage import Location
from raybias.results import layout
from raybias.results.comparison import build_results, read_results
from raybias.results.manifest import read_manifest
from raybias.results.records import SweepResult
from raybias.results.trials import Trial, TrialFolder, load_trials
from raybias.scoring.predictions import Prediction
from raybias.version import METHOD_VERSION

if TYPE_CHECKING:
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


class StoredSweep:
    def __init__(self, out: Location) -> None:
        self.out, self.manifest = out, read_manifest(out)

    @cached_property
    def results(self) -> SweepResult:
        """The contents of `results.json`, as typed records."""
        from raybias.tasks.registry import TASKS

        task = TASKS[self.manifest.settings["task"]].results
        if (self.out / layout.RESULTS).is_file():
            return read_results(task, self.out)
        if self.manifest.method_version == METHOD_VERSION:
            raise InputError(f"{self.out}: has no {layout.RESULTS} yet; finish the sweep with --resume")
        # It can no longer be finished, so these are the results of the trials that were.
        return build_results(task, list(self.trials.values()), self.out, self.manifest.seconds)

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

    def settings(self, trial: Trial | None = None) -> "SweepSettings":
        """The trial's, or else the sweep's own."""
        from raybias.config.settings import SweepSettings

        return SweepSettings(model="none").with_params(
            self.manifest.settings | (trial.params | trial.settings if trial else {})
        )

    def source(self, settings: "SweepSettings") -> "ModelSource":
        """The model that the trial started from."""
        from raybias.io.hub import ModelSource, find_model

        revision = self.manifest.model_revisions[settings.model]
        place = self.manifest.model_place(settings.model, self.out)
        source = ModelSource(settings.model, revision) if revision else find_model(place, kind=None)
        if not revision and source.fingerprint() != self.manifest.model_files[settings.model]:
            raise InputError(f"model {settings.model}: has changed since {self.out} was trained from it; put it back")
        return source
