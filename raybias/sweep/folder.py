"""A sweep's output folder: claiming it, filling it before training, and reopening it."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from raybias.corpus.records import Corpus
from raybias.errors import InputError
from raybias.reporting.store import database_of, resolve_uri
from raybias.storage import check_destination, read_stored, write_json
from raybias.sweep.plan import Plan
from raybias.sweep.settings import SweepSettings

FORMAT = 1
RUNS = Path("runs")
MANIFEST, RESULTS, PLOT, LOG = "sweep.json", "results.json", "by_position.png", "sweep.log"
CORPUS, TOKENS, RAY = "corpus", "tokens", "ray"
_ENTRIES = {MANIFEST, RESULTS, PLOT, LOG, CORPUS, TOKENS, RAY, "trials"}

# These change no trial's result. A corpus is known by its fingerprint, not by its path.
_INCIDENTAL = ("name", "corpus", "resources.concurrent_trials", "tracking.uri", "tracking.experiment")


@contextmanager
def claimed_folder(settings: SweepSettings, out: Path | None, *, resume: bool, overwrite: bool) -> Iterator[Path]:
    """The output folder, which no other sweep on this machine can take until the block or the process ends."""
    if resume and overwrite:
        raise InputError("--resume and --overwrite contradict each other")
    if out or overwrite or resume:
        out = out or (_latest(settings.name) if resume else RUNS / settings.name)
        lock = _lock(out)
    else:
        free = (folder for folder in _numbered(settings.name) if not folder.exists())
        out, lock = next((folder, lock) for folder in free if (lock := _lock(folder)))
    if lock is None:
        raise InputError(f"{out}: another sweep is running in this folder")
    try:
        _check_usable(settings, out, resume, overwrite)
        yield out
    finally:
        lock.release()


def _numbered(name: str) -> Iterator[Path]:
    return (RUNS / (name if number == 1 else f"{name}-{number}") for number in count(1))


def _latest(name: str) -> Path:
    numbers = [path.name.removeprefix(f"{name}-") for path in RUNS.glob(f"{name}-*")]
    later = [int(number) for number in numbers if number.isdecimal()]
    return RUNS / (f"{name}-{max(later)}" if later else name)


def _lock(out: Path) -> FileLock | None:
    # Not inside the folder, which may not exist yet and which --overwrite replaces.
    name = hashlib.sha256(os.fsencode(out.resolve())).hexdigest()[:16]
    lock = FileLock(Path(tempfile.gettempdir(), f"raybias-{name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


def _check_usable(settings: SweepSettings, out: Path, resume: bool, overwrite: bool) -> None:
    database = database_of(resolve_uri(settings.tracking.uri))
    if database and database.is_relative_to(out.resolve()):
        raise InputError(f"{out}: would hold the MLflow store {database}; choose another --out or tracking.uri")
    if resume:
        if not (out / MANIFEST).is_file():
            raise InputError(f"{out}: holds no sweep to resume")
    elif (out / MANIFEST).is_file() and not overwrite:
        raise InputError(f"{out}: already holds a sweep; pass --resume or --overwrite, or choose another --out")
    else:
        check_destination(out, overwrite=overwrite, entries=_ENTRIES, marker=MANIFEST)


def write_tokens(plan: Plan, corpus: Corpus, out: Path) -> list[str]:
    """Tokenizes the corpus once for each model and encoding, and returns the notes for the user."""
    notes = []
    for variant in plan.encodings():
        tokens, found = plan.tokenize(corpus, variant)
        tokens.save(out / TOKENS / plan.tokens_name(variant))
        notes += found
    return list(dict.fromkeys(notes))


def describe(plan: Plan) -> dict[str, Any]:
    revisions = {name: source.revision for name, source in plan.sources.items()}
    return {"settings": plan.settings.flat(), "model_revisions": revisions}


def write_manifest(out: Path, manifest: dict[str, Any]) -> None:
    write_json(out / MANIFEST, {"format": FORMAT, **manifest})


def read_manifest(out: Path) -> dict[str, Any]:
    return read_stored(out / MANIFEST, FORMAT)


def deciding_facts(manifest: dict[str, Any]) -> dict[str, Any]:
    """All that a sweep's results depend on. A generated corpus follows from its settings."""
    settings = manifest["settings"]
    facts = {"the corpus": manifest["corpus"]["fingerprint"] if settings["corpus"] else "generated"}
    facts |= {key: value for key, value in settings.items() if key not in _INCIDENTAL}
    return facts | {f"the revision of {name}": found for name, found in manifest["model_revisions"].items()}


def check_unchanged(plan: Plan, out: Path) -> None:
    """Refuses to resume under other settings, or with another corpus or model."""
    fingerprint = plan.corpus.fingerprint if isinstance(plan.corpus, Corpus) else None
    now = deciding_facts(describe(plan) | {"corpus": {"fingerprint": fingerprint}})
    for key, value in deciding_facts(read_manifest(out)).items():
        if now.get(key) != value:
            raise InputError(f"{out}: cannot resume: {key} was {value} and is now {now.get(key)}")
