"""`raybias sweep` and `raybias train`."""

from contextlib import nullcontext
from typing import Annotated

import typer

from raybias.config.preset_names import preset_names
from raybias.errors import InputError
from raybias.io.storage import typed_location
from raybias.reporting.terminal import quiet_terminal

_PRESETS = (
    f"{', '.join(preset_names())}, a YAML file, or the folder of a sweep to run again. "
    "[default: gpu on a cluster with GPUs, else laptop]"
)
TRAIN_HELP = "Fine-tune a model under one recipe, such as recipe.shuffle=true, and score it by answer position."

Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Settings, such as corpus=DIR or training.steps=500."),
]
Preset = Annotated[str | None, typer.Option(metavar="NAME|FILE", help=_PRESETS)]
Out = Annotated[
    str | None, typer.Option(metavar="DIR", help="The output folder, or an s3:// URI. [default: runs/NAME]")
]
Resume = Annotated[bool, typer.Option("--resume", help="Continue the run in the output folder, with its settings.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the run in the output folder.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the plan and every setting, and stop.")]
Cluster = Annotated[
    str | None,
    typer.Option(
        metavar="FILE|URL", help="Run on the cluster that `ray up FILE` started, or whose dashboard is at URL."
    ),
]


def sweep(
    context: typer.Context,
    overrides: Overrides = None,
    preset: Preset = None,
    out: Out = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    dry_run: DryRun = False,
    cluster: Cluster = None,
    auto_resume: Annotated[
        bool, typer.Option("--auto-resume", help="Continue the run in --out, or start it if there is none.")
    ] = False,
    slurm: Annotated[
        bool, typer.Option("--slurm", help="In a batch job: --auto-resume on all its nodes, and requeue on SIGUSR1.")
    ] = False,
) -> None:
    """Fine-tune a model under several recipes, and score each by answer position."""
    from raybias import api
    from raybias.cli.slurm import as_a_job
    from raybias.sweep.folder import holds_a_sweep, newest_sweep_in
    from raybias.sweep.request import Request

    folder = typed_location(out) if out else None
    if slurm and cluster:
        raise InputError("--slurm and --cluster contradict each other")
    if auto_resume or slurm:
        if not folder or overwrite:
            flag = "--slurm" if slurm else "--auto-resume"
            raise InputError(f"{flag}: needs --out DIR and no --overwrite, so that every start finds the same sweep")
        resume = resume or holds_a_sweep(newest_sweep_in(folder))
    typed = _one_trial(overrides or [], resume and bool(out)) if context.command.name == "train" else overrides or []
    request = Request(preset or None, tuple(typed), folder, resume, overwrite, cluster)
    with quiet_terminal() as terminal, as_a_job(terminal, folder) if slurm and folder else nullcontext():
        executor = api.ray_executor(verbose=True)
        if dry_run:
            api.show_request(terminal, request, executor)
        else:
            api.run_request(terminal, request, executor)


def _one_trial(typed: list[str], stored: bool) -> list[str]:
    """The settings of `raybias train`, which is a sweep of one trial. A `stored` sweep has them already."""
    from raybias.config.presets import ONE_TRIAL

    allowed = ("search.objective=", "search.seeds=")
    if searching := next((one for one in typed if one.startswith("search") and not one.startswith(allowed)), None):
        raise InputError(f"{searching}: `raybias train` runs one recipe; to search, use `raybias sweep`")
    return typed if stored else [*ONE_TRIAL, "name=train", *typed]
