"""Checkpoints of one run: `step-N/` folders that count only once their manifest is there. The newest is kept."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from raybias.errors import StorageError
from raybias.io.storage import (
    Location,
    adding_to,
    entries_under,
    flush,
    is_full,
    local_copy,
    names_in,
    read_stored,
    remove_files,
    write_json,
)
from raybias.training import ranks
from raybias.training.checkpoint_files import CHECKPOINT_FILES, FORMAT, MANIFEST
from raybias.training.engines import Engine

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
        _remove(partial)
    ranks.barrier()
    with adding_to(partial) as local, _reporting_a_full_disk(local):
        engine.save(local)
        ranks.barrier()
        _flush(local)
    ranks.barrier()
    if ranks.rank() == 0:
        write_json(partial / MANIFEST, {"format": FORMAT, **asdict(progress)})
        if isinstance(partial, Path):
            partial.rename(partial.with_name(name))
            flush(partial.parent)
        for older in _steps(folder):
            if older != name:
                _remove(folder / older)
    ranks.barrier()


def remove_checkpoints(folder: Location) -> None:
    """Files that the user put among them stay."""
    for name in (*_steps(folder), "partial"):
        _remove(folder / name)
    _remove_if_empty(folder)


def _remove(checkpoint: Location) -> None:
    """The manifest goes first, so that what a crash leaves does not count as a checkpoint."""
    if isinstance(checkpoint, Path) and checkpoint.is_symlink():
        return
    own = [name for name in entries_under(checkpoint) if re.fullmatch(CHECKPOINT_FILES, name)]
    remove_files(checkpoint, sorted(own, key=lambda name: name != MANIFEST))
    _remove_if_empty(checkpoint)


def _remove_if_empty(folder: Location) -> None:
    if isinstance(folder, Path):
        with suppress(OSError):
            folder.rmdir()


def restore_checkpoint(engine: Engine, folder: Location) -> Progress:
    """Loads the newest checkpoint, if there is one."""
    # One worker looks, since a network file system may show the others an older listing.
    newest = ranks.gather(newest_checkpoint(folder) if ranks.rank() == 0 else None)[0]
    if newest is None:
        return Progress()
    manifest = read_stored(newest / MANIFEST, FORMAT)
    with local_copy(newest, _is_not_another_workers) as local:
        engine.load(local)
    return Progress(manifest["step"], manifest["tokens"], manifest["seconds"])


def newest_checkpoint(folder: Location) -> Location | None:
    whole = (folder / name for name in reversed(_steps(folder)) if (folder / name / MANIFEST).is_file())
    return next(whole, None)


def _steps(folder: Location) -> list[str]:
    names = [name for name in names_in(folder) if re.fullmatch(r"step-\d+", name)]
    return sorted(names, key=lambda name: int(name.removeprefix("step-")))


def _is_not_another_workers(name: str) -> bool:
    shard = re.search(r"zero_pp_rank_(\d+)_", name)
    return not shard or int(shard[1]) == ranks.rank()


def _flush(folder: Path) -> None:
    """A node may lose power just after the older checkpoint has gone."""
    for path in (*folder.rglob("*"), folder):
        if _is_not_another_workers(path.name):
            flush(path)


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
