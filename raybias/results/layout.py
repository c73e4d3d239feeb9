"""The names in a sweep's folder, and its manifest."""

from typing import Any

from raybias.errors import InputError
from raybias.io.storage import Location, read_stored, write_json
from raybias.results.format_1 import MANIFEST_DEFAULTS

FORMAT = 1
MANIFEST, RESULTS, PLOT, LOG = "sweep.json", "results.json", "by_position.png", "sweep.log"
CORPUS, TOKENS, REPORT, MODEL, REFITS = "corpus", "tokens", "report.html", "model", "refits"
RETRIEVAL = "retrieval.jsonl"  # its answers to the test questions
REMOTE = "remote.json"  # in a folder whose sweep runs on a cluster


def write_manifest(out: Location, manifest: dict[str, Any]) -> None:
    write_json(out / MANIFEST, {"format": FORMAT, **manifest})


def read_manifest(out: Location) -> dict[str, Any]:
    if not (out / MANIFEST).is_file():
        raise InputError(f"{out}: is not a sweep's folder (no {MANIFEST})")
    return MANIFEST_DEFAULTS | read_stored(out / MANIFEST, FORMAT)
