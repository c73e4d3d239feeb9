"""A trial's record, and the folder that the driver and the trial's workers share."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from raybias.errors import InputError, one_line
from raybias.io.storage import Location, names_in, read_stored, write_json
from raybias.results import format_1
from raybias.results.traits import Traits

FORMAT = 1
TRIALS = "trials"

Status = Literal["running", "finished", "stopped", "failed"]
Report = dict[str, Any]  # one step's training figures, and its val scores if it has any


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
    settings: dict[str, Any] = field(default_factory=dict)  # all that decides its result
    code: dict[str, str | None] = field(default_factory=dict)  # the version and commit of its latest launch
    started: float | None = None  # Unix times
    ended: float | None = None
    rerun_of: str | None = None  # the finalist that it repeats on a fresh seed
    copy_of: str | None = None  # the trial of another sweep that it was taken over from
    method_version: int = 1  # of the code that trained it
    tokens_folder: str | None = None  # its name in the sweep; format 1 did not store it
    traits: Traits = field(default_factory=lambda: Traits("recipe", label=""))

    @property
    def score(self) -> float | None:
        return self.curve[max(self.curve)] if self.status in ("finished", "stopped") else None

    def save(self, folder: "TrialFolder") -> None:
        write_json(folder.record, {"format": FORMAT, **asdict(self)})

    @classmethod
    def load(cls, folder: "TrialFolder") -> Self:
        stored = read_stored(folder.record, FORMAT)
        try:
            curve, traits = (
                {int(step): score for step, score in stored.pop("curve").items()},
                stored.pop("traits", None),
            )
            traits = Traits(**traits) if traits else format_1.traits_of(stored["recipe"], stored["settings"])
            return cls(**{key: value for key, value in stored.items() if key != "format"}, curve=curve, traits=traits)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{folder.record}: is damaged: {one_line(error)}") from None


def load_trials(out: Location) -> list[Trial]:
    folders = [TrialFolder.of(out, name) for name in names_in(out / TRIALS)]
    found = {folder.path.name: Trial.load(folder) for folder in folders if folder.record.is_file()}
    trials = [trial for name, trial in found.items() if trial.name == name]  # a user's copy is not another trial
    return sorted(trials, key=lambda trial: int(trial.name.split("-")[0]))


@dataclass(frozen=True)
class TrialFolder:
    path: Location

    @classmethod
    def of(cls, out: Location, name: str) -> Self:
        return cls(out / TRIALS / name)

    @property
    def record(self) -> Location:
        return self.path / "trial.json"

    @property
    def outcome(self) -> Location:
        """The scores and costs, which the first worker writes as its last act."""
        return self.path / "outcome.json"

    @property
    def history(self) -> Location:
        return self.path / "history.json"

    @property
    def stop_request(self) -> Location:
        return self.path / "stop"

    @property
    def checkpoints(self) -> Location:
        return self.path / "checkpoints"

    def predictions(self, name: str) -> Location:
        return self.path / "predictions" / f"{name}.jsonl"

    def read_outcome(self) -> dict[str, Any]:
        return read_stored(self.outcome, FORMAT)

    def write_outcome(self, outcome: dict[str, Any]) -> None:
        write_json(self.outcome, {"format": FORMAT, **outcome})

    def read_history(self) -> list[Report]:
        """Every report up to the last checkpoint, whether or not a driver was there to hear it."""
        return list(read_stored(self.history, FORMAT)["reports"]) if self.history.is_file() else []

    def write_history(self, reports: list[Report]) -> None:
        write_json(self.history, {"format": FORMAT, "reports": reports})
