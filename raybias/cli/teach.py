"""`raybias teach`."""

import os
import re
from functools import partial
from typing import Annotated

import typer

from raybias.cli.consent import confirm_long_job
from raybias.cli.options import AllowOmissions, Encoding, progress
from raybias.cli.sweep import Cluster, Overwrite, Resume
from raybias.corpus.default_models import WRITER
from raybias.errors import InputError
from raybias.io.storage import typed_location
from raybias.reporting.terminal import quiet_terminal


def teach(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH... [KEY=VALUE]...", help="Files and folders, and any settings of a sweep."),
    ] = None,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="The folder for the model, its scores and its report.")
    ] = None,
    questions: Annotated[
        str | None,
        typer.Option(metavar="FILE", parser=os.path.expanduser, help="Your questions and answers, to score it on."),
    ] = None,
    earlier: Annotated[
        str | None,
        typer.Option("--from", metavar="DIR", help="Go on from this output: teach what it missed, and any PATH."),
    ] = None,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="[default: teach-gpu if it fits a GPU, else teach]")
    ] = None,
    writer: Annotated[str, typer.Option(metavar="NAME", help="The model that writes questions.")] = WRITER,
    encoding: Encoding = None,
    allow_omissions: AllowOmissions = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan and its time, and start nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Start a job of over an hour without asking.")] = False,
    resume: Resume = False,
    overwrite: Overwrite = False,
    cluster: Cluster = None,
) -> None:
    """Teach a chat model your documents, score it beside retrieval, and export it."""
    if not (out or dry_run):
        raise InputError("--out: name the folder for the model, as in `raybias teach handbook.md --out runs/handbook`")
    typed = arguments or []
    overrides = tuple(one for one in typed if re.match(r"[\w.]+=", one) and not os.path.lexists(one))
    paths = [os.path.expanduser(one) for one in typed if one not in overrides]  # noqa: PTH111
    with quiet_terminal() as terminal:
        terminal.say("raybias teach: loading libraries")
        from raybias import api
        from raybias.teach import driver
        from raybias.teach.plan import Teaching

        asked = Teaching(
            paths,
            questions,
            typed_location(out) if out else None,
            typed_location(earlier) if earlier else None,
            preset,
            overrides,
            resume,
            overwrite,
            cluster,
            encoding,
            writer,
            allow_omissions,
        )
        executor = api.ray_executor(verbose=True)
        if dry_run:
            driver.dry_run(terminal, asked, executor)
        else:
            confirm = partial(confirm_long_job, terminal, yes)
            driver.teach(terminal, asked, executor, progress(terminal, "sentences"), confirm)
