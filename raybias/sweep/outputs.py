"""What a finished sweep leaves for the user: its report and its best model."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from raybias.errors import InputError, one_line
from raybias.io.destinations import Layout, Occupied, claim_folder, read_record
from raybias.io.storage import Location, names_in, write_bytes
from raybias.reporting.mlflow_uri import command_line
from raybias.reporting.table import as_markdown
from raybias.reporting.terminal import Terminal
from raybias.results import layout
from raybias.sweep.exporting import export_trial, fits_in_memory
from raybias.sweep.finished import Sweep
from raybias.sweep.missed import show_missed
from raybias.sweep.report import report_on
from raybias.sweep.users_files import set_aside_edited_report

_CARD = "README.md"
_MODEL = Layout((_CARD,))  # with no names, so a model that has no record is never replaced here


def hand_over(terminal: Terminal, out: Location, export: bool) -> None:
    """Writes the report and exports the best model. A failure of either is a warning."""
    sweep, place, exported = Sweep(out), out / layout.MODEL, False
    with as_warning(terminal, "the report is not written"):
        page = report_on([sweep]).html().encode()
        set_aside_edited_report(out, terminal.say)
        write_bytes(out / layout.REPORT, page)
    show_missed(terminal, sweep)
    best, earlier = sweep.trials.get(sweep.results.to_export or ""), set(names_in(place))
    if best and is_exported(place, best.name):
        return
    if export and best and best.settings["training.checkpoint_every"]:
        with as_warning(terminal, "the best model is not exported"):
            command = command_line("export", str(out), "--out", "DIR")
            try:
                claim = claim_folder(place, _MODEL, overwrite=_may_replace(place))
            except Occupied:
                raise InputError(f"{place} holds files that are not the sweep's to replace; run {command}") from None
            if not fits_in_memory(sweep, best):
                raise InputError(f"it needs more memory than this machine has free; on a larger one, run {command}")
            export_trial(sweep, best, replace(claim, label=best.name))
            exported = True
    if earlier and not exported:
        terminal.say(f"Warning: {place} is from before, and may be another trial's.", "yellow")


def is_exported(place: Location, trial: str) -> bool:
    """Whether this trial's model is there already, whatever the user has added or edited since."""
    with suppress(InputError):  # a damaged record
        if record := read_record(place):
            return record["label"] == trial and all((place / name).is_file() for name in record["files"])
    card = place / _CARD
    return card.is_file() and f"these weights: trial {as_markdown(trial)} of".encode() in card.read_bytes()


def _may_replace(place: Location) -> bool:
    """Not a link to a folder elsewhere, nor a model that `raybias export` put here, which has no label."""
    record = read_record(place)
    return bool(record and record["label"]) and not (isinstance(place, Path) and place.is_symlink())


@contextmanager
def as_warning(terminal: Terminal, what: str) -> Iterator[None]:
    """Turns an error into a warning. The scores are saved by now, and a command can make either output again."""
    try:
        yield
    except Exception as error:
        terminal.log(traceback.format_exc())
        terminal.say(f"Warning: {what}: {error if isinstance(error, InputError) else one_line(error)}", "yellow")
