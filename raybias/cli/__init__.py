"""The `raybias` command. Commands import what they need when they run, so that `--help` is quick."""

import sys
from collections.abc import Sequence
from typing import NoReturn

import typer

from raybias.cli import corpus, models, outputs, reading, study, sweep, ui
from raybias.errors import InputError, RunError
from raybias.io.storage import describe_os_error
from raybias.reporting.terminal import printable

__all__ = ["main"]

_app = typer.Typer(
    help="Measure a language model's bias by answer position, and search for the recipe that removes it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_app.command("sweep")(sweep.sweep)
_app.command("train")(sweep.train)
_app.command("study")(study.study)
_app.command("report")(outputs.report)
_app.command("pool")(outputs.pool)
_app.command("export")(outputs.export)
_app.command("ui")(ui.ui)
_app.command("score")(reading.score)
_app.command("judge")(reading.judge)
_app.command("evaluate")(models.evaluate)
_app.command("ask")(models.ask)
_app.command("train-decontextualizer")(reading.train_decontextualizer)
_app.add_typer(corpus.app, name="corpus")


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Runs a command and exits: 0 when done, 2 on bad input or settings, 1 on any other failure."""
    try:
        _app(args=arguments, prog_name="raybias")
    except (InputError, RunError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        print(f"error: {printable(describe_os_error(error))}", file=sys.stderr)
        sys.exit(1)
    sys.exit(0)
