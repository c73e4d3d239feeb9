"""What a finished sweep leaves for the user: its report and its best model."""

from raybias.errors import InputError
from raybias.reporting.store import command_line
from raybias.reporting.terminal import Terminal
from raybias.storage import Location, remove, write_bytes
from raybias.sweep import folder as layout
from raybias.sweep.exporting import export_trial, fits_in_memory
from raybias.sweep.report import report_on
from raybias.sweep.stored import StoredSweep


def hand_over(terminal: Terminal, out: Location, export: bool) -> None:
    sweep = StoredSweep(out)
    write_bytes(out / layout.REPORT, report_on([sweep]).html().encode())
    remove(out / layout.MODEL)  # before a resume, another trial may have been the best
    best = sweep.scored_trial(None)
    if not (export and best.settings["training.checkpoint_every"]):
        return
    try:
        if not fits_in_memory(sweep, best):
            command = command_line("export", str(out), "--out", "model")
            raise InputError(f"it needs more memory than this machine has free; on a larger one, run {command}")
        export_trial(sweep, best, out / layout.MODEL)
    except InputError as error:
        terminal.say(f"Warning: the best model is not exported: {error}", "yellow")
