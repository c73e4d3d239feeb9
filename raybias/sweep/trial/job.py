"""Everything that a trial's workers are told."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from raybias.config.settings import SweepSettings
from raybias.io.hub import ModelSource
from raybias.io.storage import Location
from raybias.results.trials import TrialFolder


@dataclass(frozen=True)
class Job:
    settings: SweepSettings
    source: ModelSource
    corpus: Location
    tokens: Location
    folder: TrialFolder
    recipe_files: Mapping[str, str] = field(default_factory=dict)  # the text of the user's own recipes
    scored: bool = True  # False for a model that trains on its val and test questions
    one_node: bool = False  # its workers wait for room on one node, and never spread over several

    @property
    def name(self) -> str:
        """The trial's name."""
        return self.folder.path.name
