"""The `raybias` command. Commands import what they need when they run, so that `--help` is quick."""

import gc
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from raybias.cli import corpus, doctor, download, examples, models, outputs, scores, study, sweep, teach, ui
from raybias.errors import InputError, RunError, Terminated
from raybias.hardware.shared_cores import sharing_cores
from raybias.io.storage import describe_os_error, typed_path
from raybias.reporting.terminal import printable
from raybias.version import code_version

__all__ = ["main"]

_SECONDS_TO_SAVE = 20  # of the 30 that Slurm and Kubernetes leave before they kill
_OBJECTS_BETWEEN_COLLECTIONS = 100_000

_app = typer.Typer(
    help="Measure a language model's bias by answer position, and search for the recipe that removes it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_app.command("teach")(teach.teach)
_app.command("sweep")(sweep.sweep)
_app.command("train", help=sweep.TRAIN_HELP)(sweep.sweep)
_app.command("study")(study.study)
_app.command("doctor")(doctor.doctor)
_app.command("download")(download.download)
_app.command("report")(outputs.report)
_app.command("pool")(outputs.pool)
_app.command("export")(outputs.export)
_app.command("ui")(ui.ui)
_app.command("score")(scores.score)
_app.command("judge")(scores.judge)
_app.command("evaluate")(models.evaluate)
_app.command("ask")(models.ask)
_app.command("train-decontextualizer")(scores.train_decontextualizer)
_app.command("examples")(examples.examples)
_app.add_typer(corpus.app, name="corpus")


def _wrapped(command: Callable[..., Any]) -> Callable[..., Any]:
    """Expands the `~` of every path, which a shell leaves alone in `--out=~/x`. Typer would hide a Ctrl-C."""

    @wraps(command)
    def run(**values: Any) -> Any:
        try:
            return command(**values | {key: typed_path(str(v)) for key, v in values.items() if isinstance(v, Path)})
        except KeyboardInterrupt:
            raise RunError("interrupted") from None

    return run


for _command in (*_app.registered_commands, *corpus.app.registered_commands):
    _command.callback = _command.callback and _wrapped(_command.callback)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"raybias {code_version()}")
        raise typer.Exit


@_app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", help="Print the version, and stop.", callback=_print_version, is_eager=True)
    ] = False,
) -> None: ...


def _terminate(*_: object) -> NoReturn:
    raise Terminated(_SECONDS_TO_SAVE)


@contextmanager
def _ending_as_on_ctrl_c() -> Iterator[None]:
    """Makes SIGTERM and SIGHUP interrupt a command, so that it saves, ends its processes and closes its runs."""
    numbers = (signal.SIGTERM, signal.SIGHUP) if threading.current_thread() is threading.main_thread() else ()
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    handlers = {number: signal.signal(number, _terminate) for number in heeded}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)


@contextmanager
def _collecting_garbage_seldom() -> Iterator[None]:
    """Imports make millions of objects and little garbage. Python would scan them again and again."""
    before = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Runs a command and exits: 0 when done, 2 on bad input or settings, 1 on any other failure."""
    try:
        with _ending_as_on_ctrl_c(), _collecting_garbage_seldom(), sharing_cores():
            _app(args=arguments, prog_name="raybias")
    except (InputError, RunError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        print(f"error: {printable(describe_os_error(error))}", file=sys.stderr)
        sys.exit(1)
    sys.exit(0)


def program() -> NoReturn:
    """The installed command, which exits a second sooner. A caller of `main` may have files that still need closing."""
    try:
        main()
    finally:
        gc.freeze()
