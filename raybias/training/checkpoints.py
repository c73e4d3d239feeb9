"""Checkpoints of one run: `step-N/` folders that appear whole or not at all. Only the newest is kept."""

import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

from raybias.storage import read_stored, write_json
from raybias.training import ranks
from raybias.training.engines import Engine

FORMAT = 1
_MANIFEST = "checkpoint.json"


@dataclass(frozen=True)
class Progress:
    step: int = 0  # updates made so far
    tokens: int = 0
    seconds: float = 0.0


def save_checkpoint(engine: Engine, folder: Path, progress: Progress) -> None:
    """Every worker must call this."""
    partial = folder / "partial"
    if ranks.rank() == 0:
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
    ranks.barrier()
    engine.save(partial)
    ranks.barrier()
    if ranks.rank() == 0:
        write_json(partial / _MANIFEST, {"format": FORMAT, **asdict(progress)})
        older = _saved(folder)
        partial.rename(folder / f"step-{progress.step}")
        for checkpoint in older:
            shutil.rmtree(checkpoint)
    ranks.barrier()


def restore_checkpoint(engine: Engine, folder: Path) -> Progress:
    """Loads the newest checkpoint, if there is one."""
    saved = _saved(folder)
    if not saved:
        return Progress()
    manifest = read_stored(saved[-1] / _MANIFEST, FORMAT)
    engine.load(saved[-1])
    return Progress(manifest["step"], manifest["tokens"], manifest["seconds"])


def _saved(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*"), key=lambda path: int(path.name.removeprefix("step-")))
