"""`raybias sweep` and `raybias train`."""

from pathlib import Path
from typing import Annotated

import typer

from raybias.errors import InputError
from raybias.io.storage import typed_location
from raybias.reporting.terminal import quiet_terminal

_PRESETS = (
    "laptop, smoke, laptop-study, one-gpu, gpu, synthlang, wiki2023, llama2-7b, llama2-13b, llama2-70b, llama3.1-8b, "
    "mistral-7b, zephyr-7b, reader, reader-methods, bert-base, bert-large, roberta-base, roberta-large, "
    "spanbert-base, spanbert-large, or a YAML file. [default: gpu on a cluster with GPUs, else laptop]"
)
_ONE_TRIAL = (
    *("search.baselines=false", "search.space={}", "search.start_with=[{}]"),
    *("search.trials=1", "search.finalists=0"),
)

Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Settings, such as corpus=DIR or training.steps=500."),
]
Preset = Annotated[str | None, typer.Option(metavar="NAME|FILE", help=_PRESETS)]
Out = Annotated[
    str | None, typer.Option(metavar="DIR", help="The output folder, or an s3:// URI. [default: runs/NAME]")
]
Resume = Annotated[bool, typer.Option("--resume", help="Continue the run in the output folder.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the run in the output folder.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the plan and every setting, and stop.")]
Cluster = Annotated[Path | None, typer.Option(metavar="FILE", help="Run on the cluster that `ray up FILE` started.")]


def sweep(
    overrides: Overrides = None,
    preset: Preset = None,
    out: Out = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    dry_run: DryRun = False,
    cluster: Cluster = None,
) -> None:
    """Fine-tune a model under several recipes, and score each by answer position."""
    from raybias.sweep.request import Request

    request = Request(preset, tuple(overrides or ()), typed_location(out) if out else None, resume, overwrite, cluster)
    if preset:
        request.choose(cluster_has_gpus=False)  # refuses a mistake before any machine is asked
    with quiet_terminal() as terminal:
        if dry_run:
            from raybias.sweep.dry_run import show_plan

            show_plan(terminal, request)
        elif cluster:
            from raybias.ray_backend.remote.client import sweep_on_cluster

            sweep_on_cluster(terminal, request)
        else:
            from raybias.sweep.driver import sweep_here

            sweep_here(terminal, request)


def train(
    overrides: Overrides = None,
    preset: Preset = None,
    out: Out = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    dry_run: DryRun = False,
    cluster: Cluster = None,
) -> None:
    """Fine-tune a model under one recipe, such as recipe.shuffle=true, and score it by answer position."""
    typed = overrides or []
    if searching := next((one for one in typed if one.startswith("search") and "search.objective=" not in one), None):
        raise InputError(f"{searching}: `raybias train` runs one recipe; to search, use `raybias sweep`")
    sweep([*_ONE_TRIAL, "name=train", *typed], preset, out, resume, overwrite, dry_run, cluster)
