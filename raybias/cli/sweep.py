"""`raybias sweep` and `raybias pool`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from raybias.errors import RunError
from raybias.reporting.terminal import Terminal, quiet_terminal


def sweep(
    overrides: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE]...", help="Settings, such as corpus=DIR or training.steps=500."),
    ] = None,
    preset: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="laptop, smoke, synthlang, wiki2023, or a YAML file.")
    ] = "laptop",
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The output folder. [default: runs/NAME]")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the sweep in the output folder.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the sweep in the output folder.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan and every setting, and stop.")] = False,
) -> None:
    """Fine-tune a model under several recipes, and score each by answer position."""
    from raybias.sweep.folder import MANIFEST, claimed_folder
    from raybias.sweep.presets import load_settings

    settings = load_settings(preset, overrides or ())
    with claimed_folder(settings, out, resume=resume, overwrite=overwrite) as folder:
        try:
            with quiet_terminal() as terminal:
                from raybias.distributed.dry_run import show_plan
                from raybias.distributed.sweeping import run_sweep

                (show_plan if dry_run else run_sweep)(terminal, preset, settings, folder, resume)
        except KeyboardInterrupt:
            hint = f"; to continue, repeat the command with --resume --out {shlex.quote(str(folder))}"
            raise RunError("interrupted" + hint * (folder / MANIFEST).exists()) from None


def pool(
    runs: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Sweeps that differ only in their seed.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON value.")] = False,
) -> None:
    """Average AR, the best trial and its gain over sweeps, with intervals over seeds and documents."""
    from raybias.reporting.leaderboard import show_pooled
    from raybias.sweep.results import pool_over_seeds

    rows = pool_over_seeds(runs)
    if as_json:
        print(json.dumps(rows))
    else:
        show_pooled(Terminal(), rows)
