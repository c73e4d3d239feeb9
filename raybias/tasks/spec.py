"""`TaskSpec`: all that a sweep and the commands need to know about a task. It is internal."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from raybias.corpus.records import Corpus, Document, Question, Split
from raybias.corpus.synthetic.synthlang import SynthLang
from raybias.corpus.text.sentences import Splitter
from raybias.errors import InputError
from raybias.io.hub import Kind, ModelSource
from raybias.io.storage import Location
from raybias.reporting.model_card import CardText
from raybias.results.comparison import TaskResults
from raybias.results.traits import Traits
from raybias.scoring.predictions import Prediction
from raybias.strict import Settings
from raybias.tasks.plan import Note, Setup, TaskPlan
from raybias.tasks.settings import Params, TrialSettings

if TYPE_CHECKING:
    import torch

    from raybias.training.engines import Engine
    from raybias.training.task import Task

UNRECORDED = "unrecorded"  # stands for the name of a trial's inputs, which the first release did not store
# From a question, any text to read and its title, to the answer as JSON and as lines to print.
Ask = Callable[[str, str | None, str], tuple[dict[str, Any], list[str]]]


@dataclass(frozen=True)
class Work:
    """One trial, as its workers and its export see it."""

    settings: TrialSettings
    source: ModelSource
    corpus: Location
    inputs: Location  # the folder of what `TaskPlan.prepare` made
    recipe_files: Mapping[str, str] = field(default_factory=dict)  # the text of the user's own code, by file


@dataclass(frozen=True)
class Learner:
    """A trial's model on a worker. Every worker must make each call."""

    task: "Task[Any]"
    engine: "Engine"
    predict: Callable[[Split], list[Prediction]]
    trains: bool = True
    unrelated_perplexity: Callable[[], float | None] | None = None
    measure: Callable[[bool], dict[str, Any]] = lambda _: {}  # further fields of `Outcome`, given if test was scored
    explain: Callable[[list[Prediction], Split], list[Prediction]] = lambda found, _: found  # the final predictions


class TaskSpec(Protocol):
    """A task extends this, and is listed in `registry.py`. Reading its settings must not import torch."""

    name: str
    model_kind: Kind
    description: str  # of its models, as in "a causal model"
    groups: Mapping[str, tuple[Any, Settings]] = {}  # of its own settings: each one's type and default
    own_keys: Collection[str] = ()  # the keys of shared groups that no other task reads
    budget_keys: Sequence[str] = ()  # that say how long to train, in place of `training.steps`
    default_space: Mapping[str, Any] = {}
    results: TaskResults  # how outputs speak of its baseline, and any further figures
    baseline_is_usable: bool = True  # False: it only shows the worst case, so the advice avoids it
    corpus_command: str = "import"  # of `raybias corpus`, which builds a corpus for it
    reads_the_text: bool = False  # its models answer with the document before them
    asking_options: Collection[str] = ()  # the flags of `ask` and `evaluate` that it takes

    # Settings. `values` are flat, by dotted key.

    def recipe_name(self, settings: TrialSettings) -> str: ...

    def traits(self, settings: TrialSettings, keys: Collection[str]) -> Traits:
        """`keys` are those of the settings that act in this trial."""

    def baselines(self, real_text: bool) -> list[Params]:
        """The trials that run first. Gains are over the first of them."""

    def switch_of(self, key: str) -> str | None:
        """The setting that must be true for this one to act."""
        return None

    def depends_on_others(self, key: str) -> bool:
        return bool(self.switch_of(key))

    def lacking(self, key: str, values: Mapping[str, Any]) -> str | None:
        """What this setting needs in order to act, if that is not there."""
        return f"{switch}: true" if (switch := self.switch_of(key)) and not values[switch] else None

    def mistakes(
        self, settings: TrialSettings, recipe_files: Mapping[str, str] | None = None, with_baselines: bool = False
    ) -> Iterator[tuple[str, str]]:
        """Settings that contradict each other: the key at fault, and why. Given its files, a user's code has a say."""
        return iter(())

    def is_users_key(self, key: str) -> bool:
        """Whether the key names a field of the user's own code, whose type shows only once that is loaded."""
        return False

    def users_values(self, settings: TrialSettings) -> Params:
        return {}

    def set_users_value(self, tree: dict[str, Any], key: str, value: Any) -> None:
        """In the nested settings."""
        raise KeyError(key)

    def recipe_files(self, settings: TrialSettings) -> list[str]:
        """The files or modules of the user's own code that this trial runs."""
        return []

    def generated_corpus(self, settings: TrialSettings) -> SynthLang | None:
        """What a sweep with no `corpus` trains on."""
        return None

    def can_stop_early(self, settings: TrialSettings, recipe_files: Mapping[str, str]) -> bool:
        return True

    def is_repeatable(self, settings: TrialSettings, recipe_files: Mapping[str, str]) -> bool:
        """Whether the settings, the corpus and the model decide the result, so that another sweep may reuse it."""
        return True

    def helper_models(self, settings: TrialSettings, recipe_files: Mapping[str, str]) -> list[str]:
        """Those that a trial loads beside the one that it trains."""
        return []

    # A sweep.

    def plan(self, setup: Setup) -> TaskPlan:
        return TaskPlan(setup)

    def learner(self, work: Work, device: "torch.device") -> Learner:
        """Every worker must call this."""

    def export(self, work: Work, corpus: Corpus, checkpoint: Path, folder: Path, merge: bool) -> CardText:
        """Writes the trained model. It runs none of the user's code. Without `merge`, adapters stay apart."""

    # An exported model. `options` holds those of `asking_options` that the user gave.

    def splitter(self, source: ModelSource, language: str | None, pipeline: str | None) -> Splitter:
        return Splitter(language or "en", pipeline)

    def documents(self, source: ModelSource) -> list[Document]:
        """Those that it was trained on, if it keeps them."""
        return []

    def evaluate(
        self, source: ModelSource, corpus: Corpus, questions: Sequence[Question], note: Note, **options: Any
    ) -> list[Prediction]:
        raise InputError(f"model {source.name}: is {self.description}, which only its sweep can score")

    def asker(self, source: ModelSource, note: Note, **options: Any) -> Ask:
        """Loads the model, once for any number of questions."""
        raise InputError(f"model {source.name}: is {self.description}, which cannot be asked")
