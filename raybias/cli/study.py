"""`raybias study`."""

from typing import Annotated

import typer

from raybias.cli.consent import Endpoint, Yes, get_consent
from raybias.cli.sweep import Cluster, DryRun, Overrides
from raybias.errors import InputError
from raybias.io.storage import typed_location
from raybias.reporting.terminal import Terminal

_STUDIES = "recipes, models, swap, perplexity, lengths, attention, yes-no, ablations, controls or judge."


def study(
    name: Annotated[str, typer.Argument(metavar="STUDY", help=_STUDIES)],
    overrides: Overrides = None,
    preset: Annotated[str, typer.Option(metavar="laptop|paper", help="The scale.")] = "laptop",
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Studies in one folder share trials. [default: runs/studies]")
    ] = None,
    compare: Annotated[
        list[str] | None, typer.Option(metavar="MODEL", help="A model to set beside the main one; may repeat.")
    ] = None,
    seeds: Annotated[int | None, typer.Option(min=1, max=100, help="For the studies recipes and swap.")] = None,
    judge: Annotated[str | None, typer.Option(metavar="NAME", help="The judge, as its endpoint names it.")] = None,
    endpoint: Endpoint = None,
    max_tokens: Annotated[int, typer.Option(min=1, help="For a verdict; a reasoning model needs far more.")] = 16,
    dry_run: DryRun = False,
    yes: Yes = False,
    cluster: Cluster = None,
) -> None:
    """Reproduce tables and figures of Saito et al. 2025. The same command continues a study that stopped."""
    from raybias.studies.plan import Design

    design = Design(name, preset, overrides or (), compare or (), seeds)
    if name != "judge" and (judge or endpoint):
        raise InputError("--judge and --endpoint have no effect outside the study judge")
    if name == "judge" and not (judge or dry_run):
        raise InputError("the study judge needs --judge NAME, and its --endpoint URL")

    from raybias import api
    from raybias.corpus.questions.endpoint import Chat
    from raybias.io.cache import default_cache
    from raybias.studies.driver import run_study, show_study_plan
    from raybias.studies.exhibits import Judge
    from raybias.sweep.folder import RUNS, storage_root

    folder = typed_location(out) if out else (RUNS if cluster else storage_root()) / "studies"
    if dry_run:
        show_study_plan(design, folder, api.ray_executor(verbose=True), cluster)
        return
    chat = Chat(judge, endpoint, default_cache()) if judge else None
    if chat:
        get_consent(Terminal(), chat, yes)
    run_study(design, folder, Judge(chat, max_tokens) if chat else None, api.ray_executor(verbose=True), cluster)
