"""A sweep's own copies of what its trials read: the corpus, and its tokens or rewrites."""

import hashlib
import shutil
from pathlib import Path
from typing import Any

from raybias.corpus.records import Corpus
from raybias.corpus.store import load_corpus
from raybias.errors import InputError
from raybias.io.destinations import new_folder
from raybias.io.storage import Location, files_under, local_copy, scratch_folder
from raybias.results import layout
from raybias.sweep.plan import Plan


def own_corpus(out: Location) -> Corpus:
    """Refuses a copy that is not the one on which the sweep began."""
    corpus, began = load_corpus(out / layout.CORPUS), layout.read_manifest(out)["corpus"]["fingerprint"]
    if corpus.fingerprint != began:
        raise InputError(
            f"{out / layout.CORPUS}: is not the corpus that this sweep trained on; its fingerprint was {began} "
            f"and is now {corpus.fingerprint}. Put the original back"
        )
    return corpus


def store_inputs(plan: Plan, corpus: Corpus, folder: Path) -> dict[str, Any]:
    """Writes the tokens or rewrites, and returns what the manifest says of them."""
    prepared, notes = plan.prepare(corpus)
    for name, inputs in prepared.items():
        inputs.save(folder / layout.TOKENS / name)
    return {"notes": notes, "tokens": {name: _digest(folder / layout.TOKENS / name) for name in prepared}}


def check_inputs(plan: Plan, out: Location) -> None:
    """Before a resume. Tokens are named for a local model's path, so a project that has moved gets them again."""
    corpus = own_corpus(out)
    for name, digest in layout.read_manifest(out).get("tokens", {}).items():
        if (place := out / layout.TOKENS / name).is_dir() and _digest(place) != digest:
            raise InputError(f"{place}: has changed since the sweep began; remove it, and it is made again")
    if missing := [name for name in plan.tokens_names() if not (out / layout.TOKENS / name).is_dir()]:
        prepared = plan.prepare(corpus)[0]
        for name in missing:
            with scratch_folder() as scratch:
                prepared[name].save(scratch / name)
                with new_folder(out / layout.TOKENS / name) as staged:
                    shutil.copytree(scratch / name, staged, dirs_exist_ok=True)


def _digest(folder: Location) -> str:
    digest = hashlib.sha256()
    with local_copy(folder) as local:
        for name in files_under(local):
            if name.endswith((".npy", ".json")) and not name.startswith("."):
                with (local / name).open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
