"""What a task checks and prepares for one sweep, before its trials start."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from raybias.corpus.mapper import Mapper
from raybias.corpus.records import Corpus
from raybias.corpus.synthetic.synthlang import SynthLang
from raybias.errors import InputError
from raybias.io.hub import ModelSource
from raybias.tasks.lengths import Lengths, typical_lengths
from raybias.tasks.settings import TrialSettings

Note = Callable[[str], None]


class Inputs(Protocol):
    """What a trial reads beside the corpus, such as its tokens."""

    def save(self, folder: Path) -> None: ...


@dataclass(frozen=True)
class Setup:
    settings: TrialSettings  # the sweep's own
    corpus: Corpus | SynthLang | None  # None only in a dry run
    sources: Mapping[str, ModelSource]  # by the name in the settings; a dry run has only those in the cache
    # The settings under each combination of values that trials may give some keys. A range gives its two ends.
    variants: Callable[[Sequence[str]], Sequence[TrialSettings]]
    recipe_files: Mapping[str, str] = field(default_factory=dict)
    download: bool = True  # False in a dry run


class TaskPlan:
    """Serves as it is for a task that trains for `training.steps` straight from the corpus."""

    input_keys: Sequence[str] = ()  # the settings that `inputs_name` depends on

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.mapper: Mapper = map  # the driver sets its executor's

    @cached_property
    def lengths(self) -> Lengths | None:
        return typical_lengths(self.setup.corpus)

    def check_corpus(self, corpus: Corpus) -> None:
        """Raises an `InputError` if the task cannot use it."""

    def check_trials(self, note: Note) -> None:
        """Raises an `InputError` if some trial could not run with these settings and models."""

    def users_type(self, key: str) -> Any:
        """The type of a field of the user's own code."""
        raise KeyError(key)

    def inputs_name(self, settings: TrialSettings) -> str:
        """Equal for trials that share their inputs."""
        return "none"

    def prepare(self, settings: TrialSettings, corpus: Corpus, note: Note) -> Inputs | None:
        return None

    def load(self, folder: Path) -> Inputs | None:
        return None

    def too_costly_for_a_dry_run(self, settings: TrialSettings) -> str | None:
        """What `prepare` would have to call or download, if anything."""
        return None

    def steps(self, settings: TrialSettings, inputs: Any) -> int:
        """What its budget buys: roughly, if there are no inputs yet."""
        return settings.training.steps

    def tokens_read(self, settings: TrialSettings, inputs: Any) -> float:
        """By one trial. With no corpus, the most that there can be."""
        sample = self.lengths.question + self.lengths.document if self.lengths else settings.encoding.max_tokens
        return settings.training.steps * settings.training.batch_size * sample

    def is_apart(self, settings: TrialSettings, inputs: Any) -> bool:
        """Whether the trial trains on questions about the tested facts."""
        return False

    def refit(self, settings: TrialSettings, corpus: Corpus) -> tuple[Inputs, int]:
        """The inputs and the steps with which to train a trial again, on every question."""
        raise InputError("--refit: this is not a model that is trained to answer from memory")
