"""Saves and restores the state of a training run, on all its workers. Only the newest checkpoint is kept."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from raybias.errors import StorageError
from raybias.io.file_record import FileRecord, file_digest
from raybias.io.storage import (
    Location,
    adding_to,
    files_under,
    flush,
    is_full,
    local_copy,
    remove,
    write_json,
)
from raybias.training import ranks
from raybias.training.checkpoint_files import (
    FORMAT,
    MANIFEST,
    UNFINISHED,
    Progress,
    newest_checkpoint,
    progress_at,
    remove_checkpoints,
)
from raybias.training.engines import Engine

_NEARLY_FULL = 2**20  # bytes free


def save_checkpoint(engine: Engine, folder: Location, progress: Progress) -> None:
    """Every worker must call this. The checkpoint before it goes only after this one is whole."""
    name = f"step-{progress.step}"
    partial = folder / (UNFINISHED if isinstance(folder, Path) else name)  # S3 cannot rename
    record, first = FileRecord(folder), ranks.rank() == 0
    if first:
        remove(partial)
    ranks.barrier()
    with adding_to(partial) as local, _reporting_a_full_disk(local):
        engine.save(local)
        ranks.barrier()
        if local == partial:  # and not a scratch folder on its way to S3
            _flush(local)
        # Only listed files are ever removed, so they are listed before a kill could leave any under this name.
        files = [f"{name}/{file}" for own in ranks.gather([*files_under(local), MANIFEST]) for file in own]
        if first:
            record.update(dict.fromkeys(files), FileRecord(folder.parent).label, without=name)
        ranks.barrier()
    ranks.barrier()
    if first:
        write_json(partial / MANIFEST, {"format": FORMAT, **asdict(progress)})
        record.update({f"{name}/{MANIFEST}": file_digest(partial / MANIFEST)})
        if isinstance(partial, Path):
            partial.rename(partial.with_name(name))
            flush(partial.parent)
        remove_checkpoints(folder, keep=name)
    ranks.barrier()


def restore_checkpoint(engine: Engine, folder: Location) -> Progress:
    """Loads the newest checkpoint, if there is one."""
    # One worker looks, since a network file system may show the others an older listing.
    newest = ranks.gather(newest_checkpoint(folder) if ranks.rank() == 0 else None)[0]
    if newest is None:
        return Progress()
    with local_copy(newest, _is_not_another_workers) as local:
        engine.load(local)
    return progress_at(newest)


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
