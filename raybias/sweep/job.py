"""Everything that a trial's workers are told."""

from dataclasses import dataclass
from pathlib import Path

from raybias.recall.hub import ModelSource
from raybias.sweep.settings import SweepSettings
from raybias.sweep.trials import TrialFolder


@dataclass(frozen=True)
class Job:
    settings: SweepSettings
    source: ModelSource
    corpus: Path
    tokens: Path
    folder: TrialFolder
