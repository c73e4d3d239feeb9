"""A sweep's output folder: choosing and claiming it, and replacing the sweep that was there."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from raybias.config.settings import SweepSettings
from raybias.errors import InputError, Stopped
from raybias.hardware import slurm
from raybias.io.destinations import Claim, claim_folder, holds
from raybias.io.file_record import FileRecord
from raybias.io.locks import Locked, lock_for
from raybias.io.publishing import Occupied, contents, publish
from raybias.io.storage import (
    Location,
    for_a_while,
    move,
    names_in,
    remove,
    resolved,
    typed_location,
)
from raybias.reporting.mlflow.uri import Tracking, database_of, named_for_raybias, resolve_uri
from raybias.results.layout import MANIFEST, REMOTE, REPLACEMENT, REPORT, home_of

RUNS = Path("runs")
_MARKERS = (REMOTE, MANIFEST)


def storage_root() -> Location:
    """Where sweeps go unless `--out` says otherwise. A cluster's file sets it."""
    named = os.environ.get("RAYBIAS_STORAGE")
    return typed_location(named) if named else RUNS


@contextmanager
def claimed_folder(
    settings: SweepSettings, out: Location | None, *, resume: bool, overwrite: bool, remote: bool = False
) -> Iterator[Location]:
    """The folder to work in, which no other sweep can take until the block or the process ends.

    A sweep that overwrites another works in a subfolder, until `replace_earlier` puts it in the other's place.
    """
    if resume and overwrite:
        raise InputError("--resume and --overwrite contradict each other")
    with _as_bad_input():
        root = resolved(RUNS if remote else storage_root())
        if out or overwrite or resume:
            out = resolved(out or (latest_folder(settings.name, remote) if resume else root / settings.name))
            lock = _lock(out)
        else:
            free = (folder for folder in map(resolved, _numbered(root, settings.name)) if not folder.exists())
            out, lock = next((folder, lock) for folder in free if (lock := _lock(folder)))
    if lock is None:
        raise InputError(f"{out}: another sweep is running in this folder")
    try:
        with _as_bad_input():
            _check_usable(settings, out, resume, overwrite, remote)
            replacing = overwrite and any(contents(out))
        yield home_of(out) / REPLACEMENT if replacing else newest_sweep_in(out) if resume else out
    finally:
        lock.close()


@contextmanager
def _as_bad_input() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be used for the output: {error.strerror}") from None


def _numbered(root: Location, name: str) -> Iterator[Location]:
    return (root / (name if number == 1 else f"{name}-{number}") for number in count(1))


def latest_folder(name: str, remote: bool) -> Location:
    """The folder that `--resume` takes when there is no `--out`."""
    root = resolved(RUNS if remote else storage_root())
    numbers = [found.removeprefix(f"{name}-") for found in names_in(root) if found.startswith(f"{name}-")]
    later = [int(number) for number in numbers if number.isdecimal()]
    return root / (f"{name}-{max(later)}" if later else name)


def _lock(out: Location) -> ExitStack | None:
    with ExitStack() as held:
        held.enter_context(for_a_while(home_of(out).parent))  # where other machines find the lock
        try:
            held.enter_context(lock_for(home_of(out), "sweep", wait=False))
        except Locked:
            return None
        return held.pop_all()


def _check_usable(settings: SweepSettings, out: Location, resume: bool, overwrite: bool, remote: bool) -> None:
    database = database_of(resolve_uri(settings.tracking.uri))
    if database and isinstance(out, Path) and database.is_relative_to(out.resolve()):
        raise InputError(f"{out}: would hold the MLflow store {database}; choose another --out or tracking.uri")
    if resume:
        check_resumable(newest_sweep_in(out), remote)
    elif not overwrite and holds_a_sweep(newest_sweep_in(out)):
        raise InputError(f"{out}: already holds a sweep; pass --resume or --overwrite, or choose another --out")
    else:
        claim_folder(out, _MARKERS, overwrite, _inputs(settings.model_dump()))


def store_of_a_job(tracking: Tracking, out: Location) -> Tracking:
    """In a Slurm job, a sweep has its own MLflow store, since SQLite is not safe with writers on several nodes."""
    if not slurm.job_id() or named_for_raybias(tracking.uri) or os.environ.get("MLFLOW_TRACKING_URI"):
        return tracking
    home = home_of(out)
    beside = home.resolve().parent if isinstance(home, Path) else RUNS
    return tracking.model_copy(update={"uri": str(beside / f"{home.resolve().name}.mlflow" / "mlflow.db")})


def check_resumable(out: Location, remote: bool) -> None:
    with _as_bad_input():
        was_remote = holds(out, REMOTE)
        if not holds_a_sweep(out):
            raise InputError(f"{out}: holds no sweep to resume")
    if was_remote != remote:
        raise InputError(f"{out}: its sweep was started {'with' if was_remote else 'without'} --cluster")


def holds_a_sweep(out: Location) -> bool:
    return any(holds(out, marker) for marker in _MARKERS)


def newest_sweep_in(out: Location) -> Location:
    """The sweep that is to replace the one in this folder, if one has begun, or else the folder itself."""
    return out / REPLACEMENT if holds_a_sweep(out / REPLACEMENT) else out


def claim_for_new_sweep(out: Location) -> Claim:
    """An earlier attempt to replace the same sweep goes."""
    if out.name == REPLACEMENT:
        remove(out)
    return claim_folder(out, _MARKERS)


def replace_earlier(out: Location) -> Location:
    """Moves a sweep that has succeeded to where the user asked for it, and returns that folder."""
    if (home := home_of(out)) != out:
        try:
            with lock_for(home, "publish"):
                publish(out, home, FileRecord(home).all_files(), _MARKERS)
        except Occupied as error:
            raise Stopped(f"{error}. The new sweep waits in {out}; move that file away") from None
    return home


def keep_edited_report(out: Location, say: Callable[[str], None]) -> None:
    """Makes way for a new report, unless the old one is as raybias wrote it."""
    record = FileRecord(out)
    if (out / REPORT).is_file() and (REPORT not in record.files or any(record.faults(REPORT))):
        move(out / REPORT, kept := out / f"report-edited-{uuid.uuid4().hex[:8]}.html")
        say(f"Note: {REPORT} was edited, and is kept as {kept}")


def _inputs(value: Any, key: str = "") -> Iterator[str]:
    """Every model and corpus that the settings name, in the search too."""
    if isinstance(value, dict):
        for own_key, own in value.items():
            yield from _inputs(own, key if key == "model" else own_key)
    elif isinstance(value, list | tuple):
        for own in value:
            yield from _inputs(own, key)
    elif isinstance(value, str) and key in ("model", "corpus"):
        yield value
