"""Everything that a trial's workers are told."""

from dataclasses import dataclass

from raybias.io.hub import ModelSource
from raybias.io.storage import Location
from raybias.results.trials import TrialFolder
from raybias.sweep.settings import SweepSettings


@dataclass(frozen=True)
class Job:
    settings: SweepSettings
    source: ModelSource
    corpus: Location
    tokens: Location
    folder: TrialFolder
    recipe_file: str | None = None  # the text of the file that `recipe.custom` names
    scored: bool = True  # False for a model that trains on its val and test questions

    @property
    def name(self) -> str:
        """The trial's name."""
        return self.folder.path.name
