"""What a finished sweep leaves for the user: its report and its best model."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from raybias.analysis.report import report_on
from raybias.analysis.sweep import Sweep
from raybias.errors import InputError, damage_of
from raybias.export.trial_model import export_trial, is_exported, memory_to_export
from raybias.hardware.capacity import memory_here
from raybias.io.destinations import claim_folder
from raybias.io.file_record import RECORD, FileRecord
from raybias.io.storage import Location, write_bytes
from raybias.results import layout
from raybias.sweep.folder import keep_edited_report


def write_report(out: Location, say: Callable[[str], None]) -> None:
    page = report_on([Sweep(out)]).html().encode()
    keep_edited_report(out, say)
    with FileRecord(out).writing(layout.REPORT) as path:
        write_bytes(path, page)


def export_best(out: Location) -> None:
    """A model that is there already stays, whatever the user has added to it."""
    sweep, place = Sweep(out), out / layout.MODEL
    if not (name := sweep.results.to_export) or is_exported(out, name):
        return
    # Not a link to a folder elsewhere, nor a model that `raybias export` put here, which has no label.
    is_own = not damage_of(FileRecord(place).read) and FileRecord(place).label
    try:
        claim = claim_folder(place, (RECORD,), bool(is_own) and not (isinstance(place, Path) and place.is_symlink()))
    except InputError:
        raise InputError(f"{place} holds files that are not as the sweep wrote them; move it away") from None
    settings = sweep.settings(sweep.trials[name])
    if memory_to_export(settings, sweep.source(settings)) > memory_here()[1]:
        raise InputError("it needs more memory than this machine has free")
    FileRecord(out).update({f"{layout.MODEL}/{RECORD}": None})
    export_trial(sweep, sweep.trials[name], replace(claim, label=name))
