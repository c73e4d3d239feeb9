"""Checkpoints of one run: `step-N/` folders that count only once their manifest is there. The newest is kept."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from raybias.errors import StorageError
from raybias.storage import Location, adding_to, is_full, local_copy, names_in, read_stored, remove, write_json
from raybias.training import ranks
from raybias.training.engines import Engine

FORMAT = 1
_MANIFEST = "checkpoint.json"
_NEARLY_FULL = 2**20  # bytes free


@dataclass(frozen=True)
class Progress:
    step: int = 0  # updates made so far
    tokens: int = 0
    seconds: float = 0.0


def save_checkpoint(engine: Engine, folder: Location, progress: Progress) -> None:
    """Every worker must call this. The checkpoint before it goes only after this one is whole."""
    name = f"step-{progress.step}"
    partial = folder / ("partial" if isinstance(folder, Path) else name)  # S3 cannot rename
    if ranks.rank() == 0:
        remove(partial)
    ranks.barrier()
    with adding_to(partial) as local, _reporting_a_full_disk(local):
        engine.save(local)
        ranks.barrier()
        _flush(local)
    ranks.barrier()
    if ranks.rank() == 0:
        write_json(partial / _MANIFEST, {"format": FORMAT, **asdict(progress)})
        if isinstance(partial, Path):
            partial.rename(partial.with_name(name))
        for older in _steps(folder):
            if older != name:
                remove(folder / older / _MANIFEST)
                remove(folder / older)
    ranks.barrier()


def restore_checkpoint(engine: Engine, folder: Location) -> Progress:
    """Loads the newest checkpoint, if there is one."""
    # One worker looks, since a network file system may show the others an older listing.
    newest = ranks.gather(newest_checkpoint(folder) if ranks.rank() == 0 else None)[0]
    if newest is None:
        return Progress()
    manifest = read_stored(newest / _MANIFEST, FORMAT)
    with local_copy(newest, _is_not_another_workers) as local:
        engine.load(local)
    return Progress(manifest["step"], manifest["tokens"], manifest["seconds"])


def newest_checkpoint(folder: Location) -> Location | None:
    whole = (folder / name for name in reversed(_steps(folder)) if (folder / name / _MANIFEST).is_file())
    return next(whole, None)


def _steps(folder: Location) -> list[str]:
    names = [name for name in names_in(folder) if re.fullmatch(r"step-\d+", name)]
    return sorted(names, key=lambda name: int(name.removeprefix("step-")))


def _is_not_another_workers(name: str) -> bool:
    shard = re.search(r"zero_pp_rank_(\d+)_", name)
    return not shard or int(shard[1]) == ranks.rank()


def _flush(folder: Path) -> None:
    """A node may lose power just after the older checkpoint has gone."""
    for path in folder.rglob("*"):
        if path.is_file() and _is_not_another_workers(path.name):
            with path.open("rb") as file:
                os.fsync(file.fileno())


@contextmanager
def _reporting_a_full_disk(partial: Path) -> Iterator[None]:
    """`torch.save` reports one as a failed assertion about a position in its file."""
    disk = partial.parent
    try:
        yield
    except (OSError, RuntimeError) as error:
        if not (is_full(error) or is_full(error.__context__ or error) or shutil.disk_usage(disk).free < _NEARLY_FULL):
            raise
        shutil.rmtree(partial, ignore_errors=True)
        raise StorageError(f"{disk}: the disk is full, so no checkpoint could be written; the last is whole") from None
