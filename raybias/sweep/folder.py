"""A sweep's output folder: claiming it, describing it, and reopening it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, Timeout

from raybias.corpus.records import Corpus
from raybias.errors import InputError
from raybias.io.destinations import Claim, Layout, claim_folder, holds
from raybias.io.storage import (
    Location,
    lock_for,
    names_in,
    resolved,
    typed_location,
)
from raybias.reporting.mlflow_uri import database_of, resolve_uri
from raybias.results.layout import MANIFEST, REMOTE
from raybias.sweep.file_names import RECORDED_FOLDERS, SWEEP_FILES
from raybias.sweep.plan import Plan
from raybias.sweep.settings import Resources, SweepSettings, default_settings
from raybias.sweep.users_files import refuse_users_files
from raybias.tasks.recipe_files import digest
from raybias.version import RESUMABLE_VERSIONS

RUNS = Path("runs")
_LAYOUT = Layout((REMOTE, MANIFEST), SWEEP_FILES, recorded=RECORDED_FOLDERS)

METHOD = "the version of the training method"
# These change no trial's result. A corpus is known by its fingerprint, not by its path.
_INCIDENTAL = {"name", "corpus", "export", "keep_checkpoints", "search.reuse", "tracking.uri", "tracking.experiment"}
_INCIDENTAL |= {"retrieval"} | {f"resources.{key}" for key in set(Resources.model_fields) - {"device", "workers"}}


def storage_root() -> Location:
    """Where sweeps go unless `--out` says otherwise. A cluster's file sets it."""
    named = os.environ.get("RAYBIAS_STORAGE")
    return typed_location(named) if named else RUNS


@contextmanager
def claimed_folder(
    settings: SweepSettings, out: Location | None, *, resume: bool, overwrite: bool, remote: bool = False
) -> Iterator[Location]:
    """The output folder, which no other sweep on this machine can take until the block or the process ends."""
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
        yield out
    finally:
        lock.release()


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


def _lock(out: Location) -> BaseFileLock | None:
    lock = lock_for(out, "sweep")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


def _check_usable(settings: SweepSettings, out: Location, resume: bool, overwrite: bool, remote: bool) -> None:
    database = database_of(resolve_uri(settings.tracking.uri))
    if database and isinstance(out, Path) and database.is_relative_to(out.resolve()):
        raise InputError(f"{out}: would hold the MLflow store {database}; choose another --out or tracking.uri")
    if resume:
        check_resumable(out, remote)
    elif not overwrite and (holds(out, REMOTE) or holds(out, MANIFEST)):
        raise InputError(f"{out}: already holds a sweep; pass --resume or --overwrite, or choose another --out")
    else:
        claim_for_new_sweep(settings, out, overwrite)


def check_resumable(out: Location, remote: bool) -> None:
    with _as_bad_input():
        was_remote = holds(out, REMOTE)
        if not (was_remote or holds(out, MANIFEST)):
            raise InputError(f"{out}: holds no sweep to resume")
    if was_remote != remote:
        raise InputError(f"{out}: its sweep was started {'with' if was_remote else 'without'} --cluster")


def claim_for_new_sweep(settings: SweepSettings, out: Location, overwrite: bool) -> Claim:
    claim = claim_folder(out, _LAYOUT, overwrite, _inputs(settings.model_dump()))
    refuse_users_files(claim)
    return claim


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


def describe(plan: Plan) -> dict[str, Any]:
    """The part of a manifest that is known before the folder is filled."""
    return {
        "settings": plan.settings.flat(),
        "method_version": plan.task.method_version,
        "corpus": {"fingerprint": plan.corpus.fingerprint if isinstance(plan.corpus, Corpus) else None},
        "model_revisions": {name: source.revision for name, source in plan.sources.items()},
        "model_files": {name: source.fingerprint() for name, source in plan.sources.items() if not source.revision},
        "recipe_files": {place: digest(text) for place, text in plan.recipe_files.items()},
    }


def continue_method(plan: Plan, manifest: Mapping[str, Any]) -> None:
    """Has a resumed sweep finish under its own version of the method, where this release still can."""
    if (version := manifest.get("method_version", 1)) in RESUMABLE_VERSIONS:
        plan.task.method_version = version


def deciding_facts(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """All that a sweep's results depend on. A setting that is newer than the sweep counts at its default."""
    settings = default_settings() | manifest["settings"]
    if settings["resources.device"] == "cpu" and settings["training.precision"] == "auto":
        settings["training.precision"] = "fp32"
    generated = not settings["corpus"]
    facts = {"the corpus": "generated" if generated else manifest["corpus"]["fingerprint"]}
    # The first release stored no version. It stays out of these facts, since a study's folders are named for them.
    if (method := manifest.get("method_version", 1)) != 1:
        facts[METHOD] = method
    facts |= {k: v for k, v in settings.items() if k not in _INCIDENTAL and (generated or "synthlang" not in k)}
    facts |= {f"the revision of {name}": found for name, found in manifest["model_revisions"].items()}
    files = manifest["model_files"] | manifest["recipe_files"]
    return facts | {f"the digest of {name}": found for name, found in files.items()}


def first_difference(one: Mapping[str, Any], other: Mapping[str, Any]) -> str | None:
    return next((key for key in {**one, **other} if one.get(key) != other.get(key)), None)


def check_unchanged(out: Location, earlier: Mapping[str, Any], current: Mapping[str, Any]) -> None:
    """Refuses to resume under other settings, or with another corpus or model."""
    before, now = deciding_facts(earlier), deciding_facts(current)
    if before.get(METHOD) != now.get(METHOD):
        raise InputError(
            f"{out}: cannot resume: {METHOD} was {before.get(METHOD, 1)} and is now {now.get(METHOD, 1)}, so old and "
            "new trials could not be compared; finish it with the raybias that began it, or choose another --out"
        )
    if key := first_difference(before, now):
        raise InputError(f"{out}: cannot resume: {key} was {before.get(key)} and is now {now.get(key)}")
