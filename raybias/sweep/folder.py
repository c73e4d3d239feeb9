"""A sweep's output folder: choosing it, filling it before training, and reopening it."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from raybias.corpus.records import Corpus
from raybias.errors import InputError
from raybias.storage import check_destination, read_stored, write_json
from raybias.sweep.plan import Plan

FORMAT = 1
RUNS = Path("runs")
MANIFEST, RESULTS, PLOT, LOG = "sweep.json", "results.json", "by_position.png", "sweep.log"
CORPUS, TOKENS, RAY = "corpus", "tokens", "ray"
_LOCK = ".lock"
_ENTRIES = {MANIFEST, RESULTS, PLOT, LOG, CORPUS, TOKENS, RAY, _LOCK, "trials"}

# These change no result, and are what one adjusts before resuming on a machine that ran out of memory.
_FREE_ON_RESUME = ("resources.concurrent_trials", "name", "corpus")


def choose_folder(name: str, out: Path | None, *, resume: bool, overwrite: bool) -> Path:
    """Without `--out`, a new sweep takes the first free of `runs/NAME`, `runs/NAME-2`, and so on."""
    if resume and overwrite:
        raise InputError("--resume and --overwrite contradict each other")
    if out is None:
        out = RUNS / name
        if not overwrite:
            for number in count(2):
                following = RUNS / f"{name}-{number}"
                if not (following if resume else out).exists():
                    break
                out = following
    if resume:
        if not (out / MANIFEST).is_file():
            raise InputError(f"{out}: holds no sweep to resume")
    elif (out / MANIFEST).is_file() and not overwrite:
        raise InputError(f"{out}: already holds a sweep; pass --resume or --overwrite, or choose another --out")
    else:
        check_destination(out, overwrite=overwrite, entries=_ENTRIES, marker=MANIFEST)
    if (out / _LOCK).exists():
        with locked(out):
            pass
    return out


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """Keeps a second sweep out of the folder. The lock ends with its process, however that ends."""
    try:
        lock = FileLock(out / _LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"{out}: another sweep is running in this folder") from None
    with lock:
        yield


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


def check_unchanged(plan: Plan, out: Path) -> None:
    """Refuses to resume under other settings, or with another corpus or model."""

    def compared(described: dict[str, Any], fingerprint: str) -> dict[str, Any]:
        revisions = {f"the revision of {name}": found for name, found in described["model_revisions"].items()}
        return described["settings"] | revisions | {"the corpus's fingerprint": fingerprint}

    manifest = read_manifest(out)
    fingerprint = manifest["corpus"]["fingerprint"]
    if (manifest["settings"]["corpus"] is None) != (plan.settings.corpus is None):
        raise InputError(
            f"{out}: cannot resume: the sweep began with corpus={manifest['settings']['corpus'] or 'null'}"
        )
    before = compared(manifest, fingerprint)
    now = compared(describe(plan), plan.corpus.fingerprint if isinstance(plan.corpus, Corpus) else fingerprint)
    for key, value in before.items():
        if key not in _FREE_ON_RESUME and now.get(key) != value:
            raise InputError(f"{out}: cannot resume: {key} was {value} and is now {now.get(key)}")
