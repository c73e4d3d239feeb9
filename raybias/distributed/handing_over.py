"""What a finished sweep leaves for the user: its report and its best model."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from raybias.errors import InputError, one_line
from raybias.reporting.store import command_line
from raybias.reporting.terminal import Terminal
from raybias.storage import Location, names_in, write_bytes
from raybias.sweep import folder as layout
from raybias.sweep.exporting import export_trial, fits_in_memory
from raybias.sweep.report import report_on
from raybias.sweep.stored import StoredSweep


def hand_over(terminal: Terminal, out: Location, export: bool) -> None:
    sweep, place, exported = StoredSweep(out), out / layout.MODEL, False
    with _warning(terminal, "the report is not written"):
        write_bytes(out / layout.REPORT, report_on([sweep]).html().encode())
    best, earlier = sweep.trials.get(sweep.results["best"]), set(names_in(place))
    if export and best and best.settings["training.checkpoint_every"]:
        with _warning(terminal, "the best model is not exported"):
            command = command_line("export", str(out), "--out", "DIR")
            if earlier and not earlier >= {"README.md", layout.PLOT}:
                raise InputError(f"{place} is not the sweep's to replace; run {command}")
            if not fits_in_memory(sweep, best):
                raise InputError(f"it needs more memory than this machine has free; on a larger one, run {command}")
            export_trial(sweep, best, place)
            exported = True
    if earlier and not exported:
        terminal.say(f"Warning: {place} is from before, and may be another trial's.", "yellow")


@contextmanager
def _warning(terminal: Terminal, what: str) -> Iterator[None]:
    """The scores are safe by now, and a command can make either again, so no failure here fails the sweep."""
    try:
        yield
    except Exception as error:
        traceback.print_exc()  # into the sweep's log
        terminal.say(f"Warning: {what}: {error if isinstance(error, InputError) else one_line(error)}", "yellow")
