"""A trial's record, and the folder that the driver and the trial's workers share."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from raybias.storage import read_stored, write_json

FORMAT = 1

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
    seconds: float = 0.0  # from launch to end
    mlflow_run_id: str | None = None

    @property
    def score(self) -> float | None:
        return self.curve[max(self.curve)] if self.status in ("finished", "stopped") else None

    def save(self, folder: "TrialFolder") -> None:
        write_json(folder.record, {"format": FORMAT, **asdict(self)})

    @classmethod
    def load(cls, folder: "TrialFolder") -> Self:
        stored = read_stored(folder.record, FORMAT)
        del stored["format"]
        stored["curve"] = {int(step): score for step, score in stored["curve"].items()}
        return cls(**stored)


@dataclass(frozen=True)
class TrialFolder:
    path: Path

    @classmethod
    def of(cls, out: Path, name: str) -> Self:
        return cls(out / "trials" / name)

    @property
    def record(self) -> Path:
        return self.path / "trial.json"

    @property
    def outcome(self) -> Path:
        """The scores and costs, which the first worker writes as its last act."""
        return self.path / "outcome.json"

    @property
    def error(self) -> Path:
        return self.path / "error.txt"

    @property
    def stop_request(self) -> Path:
        return self.path / "stop"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    def predictions(self, name: str) -> Path:
        return self.path / "predictions" / f"{name}.jsonl"

    def read_outcome(self) -> dict[str, Any]:
        return read_stored(self.outcome, FORMAT)

    def write_outcome(self, outcome: dict[str, Any]) -> None:
        write_json(self.outcome, {"format": FORMAT, **outcome})
