"""Writes files into a folder that may also hold the user's, under names that the user did not choose."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from raybias.io.destinations import Occupied, claim_file
from raybias.io.storage import read_stored, write_json

FORMAT = 1
_RECORD = ".raybias-loose-files.json"  # not a folder's own record, which says that all of the folder is raybias's


def write_loose_files(folder: Path, files: Mapping[str, bytes], overwrite: bool) -> None:
    """Writes all or, if one is in the way, none. `overwrite` covers only what an earlier call wrote, unedited."""
    record = folder / _RECORD
    digests = read_stored(record, FORMAT)["files"] if record.is_file() else {}
    for name, content in files.items():
        path = folder / name
        if path.is_file() and _digest(path.read_bytes()) not in (digests.get(name), _digest(content)):
            raise Occupied(f"{path}: raybias has no record of writing this file as it is; choose another folder")
    claims = {name: claim_file(folder / name, overwrite) for name in files}
    for name, claim in claims.items():
        with claim.writing() as scratch:
            scratch.write_bytes(files[name])
        digests[name] = _digest(files[name])
        write_json(record, {"format": FORMAT, "files": digests})


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
