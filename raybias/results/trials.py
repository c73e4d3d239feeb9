"""A trial's record, and the folder that the driver and the trial's workers share."""

from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from raybias.errors import InputError, one_line
from raybias.io.file_record import FileRecord
from raybias.io.storage import Location, names_in, read_stored, write_json
from raybias.results import earlier_formats
from raybias.results.layout import MANIFEST, TO_REPAIR, TRIALS
from raybias.results.outcome import History, Outcome, StepReport
from raybias.results.traits import Traits
from raybias.scoring.predictions import Prediction, read_predictions

FORMAT = 1
_RECORD, OUTCOME, HISTORY, CHECKPOINTS = "trial.json", "outcome.json", "history.json", "checkpoints"

Status = Literal["running", "finished", "stopped", "failed"]


@dataclass
class Trial:
    name: str
    recipe: str
    params: dict[str, Any]  # what differs from the sweep's settings
    chosen_by: str
    status: Status = "running"
    error: str | None = None
    curve: dict[int, float] = field(default_factory=dict)  # the objective on val, by step
    seconds: float = 0.0  # from launch to end, over all launches
    restarts: int = 0  # after losing a worker
    micro_batch_size: int | None = None  # where it was fitted to a GPU, or lowered for lack of memory
    evaluation_batch_size: int | None = None  # where it was lowered for lack of memory
    settings: dict[str, Any] = field(default_factory=dict)  # all that decides its result
    code: dict[str, str | None] = field(default_factory=dict)  # the version and commit of its latest launch
    started: float | None = None  # Unix times
    ended: float | None = None
    rerun_of: str | None = None  # the trial that it repeats on another seed
    copy_of: str | None = None  # the trial of another sweep that it was taken over from
    method_version: int = 1  # of the code that trained it
    tokens_folder: str | None = None  # its name in the sweep; format 1 did not store it
    traits: Traits = field(default_factory=lambda: Traits("recipe", label=""))

    @property
    def score(self) -> float | None:
        return self.curve[max(self.curve)] if self.status in ("finished", "stopped") else None

    def save(self, folder: "TrialFolder") -> None:
        with folder.drivers_file(_RECORD) as path:
            write_json(path, {"format": FORMAT, **asdict(self)})

    @classmethod
    def load(cls, folder: "TrialFolder") -> Self:
        stored = read_stored(folder.record, FORMAT) if folder.record.is_file() else {}
        FileRecord(folder.sweep).checked(folder.in_sweep(_RECORD), TO_REPAIR)
        try:
            curve, traits = (
                {int(step): score for step, score in stored.pop("curve").items()},
                stored.pop("traits", None),
            )
            traits = Traits(**traits) if traits else earlier_formats.traits_of(stored["recipe"], stored["settings"])
            return cls(**{key: value for key, value in stored.items() if key != "format"}, curve=curve, traits=traits)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{folder.record}: is damaged: {one_line(error)}") from None


def trial_folders(out: Location) -> list["TrialFolder"]:
    """Those that the sweep lists. Without a list, those whose record names them, which a user's copy does not."""
    if MANIFEST in (files := FileRecord(out).files):
        listed = (name.split("/") for name in files)
        folders = [TrialFolder.of(out, path[1]) for path in listed if (path[0], path[-1]) == (TRIALS, _RECORD)]
    else:
        folders = [TrialFolder.of(out, name) for name in names_in(out / TRIALS)]
        folders = [one for one in folders if one.record.is_file() and Trial.load(one).name == one.path.name]
    return sorted(folders, key=lambda folder: int(folder.path.name.split("-")[0]))


def load_trials(out: Location) -> list[Trial]:
    return list(map(Trial.load, trial_folders(out)))


@dataclass(frozen=True)
class TrialFolder:
    """The driver's files in it are in the sweep's record, and the first worker's in the folder's own."""

    path: Location

    @classmethod
    def of(cls, out: Location, name: str) -> Self:
        return cls(out / TRIALS / name)

    @property
    def sweep(self) -> Location:
        return self.path.parent.parent

    @property
    def files(self) -> FileRecord:
        """Its label says which sweep and settings the files are the work of."""
        return FileRecord(self.path)

    @property
    def record(self) -> Location:
        return self.path / _RECORD

    @property
    def outcome(self) -> Location:
        """The scores and costs, which the first worker writes as its last act."""
        return self.path / OUTCOME

    @property
    def stop_request(self) -> Location:
        return self.path / "stop"

    @property
    def checkpoints(self) -> Location:
        return self.path / CHECKPOINTS

    @property
    def was_scoring(self) -> bool:
        """Whether its worker ended while it worked on scores, and not on training."""
        return any(not digest and name.endswith((".jsonl", OUTCOME)) for name, digest in self.files.files.items())

    def in_sweep(self, name: str) -> str:
        return f"{self.path.parent.name}/{self.path.name}/{name}"

    def drivers_file(self, name: str) -> AbstractContextManager[Location]:
        return FileRecord(self.sweep).writing(self.in_sweep(name))

    def read_predictions(self, name: str) -> list[Prediction]:
        return read_predictions(self.files.checked(predictions_file(name), TO_REPAIR))

    def read_outcome(self) -> Outcome:
        outcome = Outcome.read(self.files.checked(OUTCOME, TO_REPAIR), FORMAT)
        return earlier_formats.with_recipe_scores(outcome)

    def read_history(self) -> list[StepReport]:
        """Every report up to the last checkpoint, whether or not a driver was there to hear it."""
        path = self.files.checked(HISTORY, TO_REPAIR)
        return History.read(path, FORMAT).reports if path.is_file() else []

    def write_history(self, reports: list[StepReport]) -> None:
        with self.files.writing(HISTORY) as path:
            History(reports=reports).write(path, FORMAT)


def predictions_file(name: str) -> str:
    return f"predictions/{name}.jsonl"
