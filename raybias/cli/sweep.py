"""`raybias sweep`, `raybias pool` and `raybias export`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from raybias.cli.corpus.common import AsJson
from raybias.reporting.terminal import Terminal, quiet_terminal
from raybias.storage import typed_location

_PRESETS = (
    "laptop, smoke, gpu, synthlang, wiki2023, llama2-7b, llama2-13b, llama2-70b, llama3.1-8b, mistral-7b, zephyr-7b, "
    "reader, reader-methods, bert-base, bert-large, roberta-base, roberta-large, spanbert-base, spanbert-large, "
    "or a YAML file. [default: gpu on a cluster with GPUs, else laptop]"
)


def sweep(
    overrides: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE]...", help="Settings, such as corpus=DIR or training.steps=500."),
    ] = None,
    preset: Annotated[str | None, typer.Option(metavar="NAME|FILE", help=_PRESETS)] = None,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="The output folder, or an s3:// URI. [default: runs/NAME]")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the sweep in the output folder.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the sweep in the output folder.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan and every setting, and stop.")] = False,
    cluster: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Run on the cluster that `ray up FILE` started.")
    ] = None,
) -> None:
    """Fine-tune a model under several recipes, and score each by answer position."""
    from raybias.sweep.request import Request

    request = Request(preset, tuple(overrides or ()), typed_location(out) if out else None, resume, overwrite, cluster)
    if preset:
        request.choose(cluster_has_gpus=False)  # refuses a mistake before any machine is asked
    with quiet_terminal() as terminal:
        if dry_run:
            from raybias.distributed.dry_run import show_plan

            show_plan(terminal, request)
        elif cluster:
            from raybias.distributed.remote.client import sweep_on_cluster

            sweep_on_cluster(terminal, request)
        else:
            from raybias.distributed.sweeping import sweep_here

            sweep_here(terminal, request)


def export(
    sweep: Annotated[str, typer.Argument(metavar="SWEEP", help="A sweep's output folder or s3:// URI.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    trial: Annotated[str | None, typer.Option(metavar="NAME", help="[default: the best on val]")] = None,
) -> None:
    """Write a trial's trained model as a folder that transformers loads."""
    with quiet_terminal() as terminal:
        from raybias.sweep.exporting import export_trial

        terminal.say(f"Wrote {export_trial(typed_location(sweep), trial, out)} to {out}")


def pool(
    runs: Annotated[list[str], typer.Argument(metavar="DIR...", help="Sweeps that differ only in their seed.")],
    as_json: AsJson = False,
) -> None:
    """Average the baseline, the best trial and its gain over sweeps, with intervals over seeds and documents."""
    from raybias.reporting.leaderboard import show_pooled
    from raybias.sweep.results import pool_over_seeds

    rows = pool_over_seeds([typed_location(run) for run in runs])
    if as_json:
        print(json.dumps(rows))
    else:
        show_pooled(Terminal(), rows)
