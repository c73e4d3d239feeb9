"""Finds the user's copies and edits among the files that bear a sweep's own names."""

import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from raybias.errors import InputError
from raybias.io.destinations import Claim, Occupied
from raybias.io.storage import Location, move, names_in, read_stored
from raybias.reporting.report.seal import is_intact
from raybias.results import layout
from raybias.results.trials import FORMAT, TRIALS, TrialFolder

_COPYING_SECONDS = 5  # files that are copied together get times a little apart


def refuse_users_files(claim: Claim) -> None:
    """Refuses to replace a sweep that holds a copy of a trial, or an edited report or model."""
    out = claim.folder
    trials = _own_trials(out)
    for name, digest in claim.replaces.items():
        top, _, below = name.partition("/")
        if top in (TRIALS, layout.REFITS) and below.partition("/")[0] not in trials:
            raise Occupied(f"{out}: holds files that this command did not write ({name}); choose another --out")
        # A model with no record is the first release's, which writes the model's plot last.
        changed = top == layout.MODEL and not digest and _is_later(out / name, out / layout.MODEL / layout.PLOT)
        if changed or (name == layout.REPORT and _report_is_edited(out)):
            raise Occupied(f"{out}: {name} was changed after raybias wrote it; choose another --out")


def set_aside_edited_report(out: Location, say: Callable[[str], None]) -> None:
    """Makes way for a new report, if the user has edited the old one."""
    if (out / layout.REPORT).is_file() and _report_is_edited(out):
        kept = out / f"report-edited-{uuid.uuid4().hex[:8]}.html"
        move(out / layout.REPORT, kept)
        say(f"Note: {layout.REPORT} was edited, and is kept as {kept}")


def _own_trials(out: Location) -> set[str]:
    """The folders whose record names them, and the next trial's, if the sweep was killed before it had a record."""
    own, unrecorded = set(), []
    for name in names_in(out / TRIALS):
        record = TrialFolder.of(out, name).record
        if not record.is_file():
            unrecorded.append(name)
        with suppress(InputError):
            if read_stored(record, FORMAT).get("name") == name:
                own.add(name)
    return own | {name for name in unrecorded if name.startswith(f"{len(own) + 1:02d}-")}


def _report_is_edited(out: Location) -> bool:
    """The first release's report has no checksum, and is written before the manifest's last update."""
    intact = is_intact((out / layout.REPORT).read_bytes())
    return _is_later(out / layout.REPORT, out / layout.MANIFEST) if intact is None else not intact


def _is_later(file: Location, other: Location) -> bool:
    if not (isinstance(file, Path) and isinstance(other, Path) and other.is_file()):
        return False
    return file.stat().st_mtime > other.stat().st_mtime + _COPYING_SECONDS
