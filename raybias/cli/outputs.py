"""`raybias report`, `export` and `pool`: what is made from sweeps that have run."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from raybias.cli.options import AsJson
from raybias.errors import InputError
from raybias.io.destinations import claim_file, claim_folder, write_among_others
from raybias.io.file_record import FileRecord, file_digest
from raybias.io.storage import resolved, typed_location, typed_path
from raybias.reporting.terminal import Terminal, quiet_terminal
from raybias.version import method_fault


def report(
    runs: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="Sweeps' folders or s3:// URIs, or files of `evaluate --out`.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path("report.html"),
    files: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also write charts as PDF, and tables as CSV, Markdown and LaTeX."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the page, and what it wrote in DIR.")] = False,
) -> None:
    """Write one HTML page that opens offline: the best recipe, how sure that is, and every answer."""
    # A sweep's own page may be made again. Nothing else in its folder may be replaced.
    page = claim_file(out, overwrite, () if resolved(out).suffix == ".html" else runs)
    files = files and resolved(files)
    with quiet_terminal() as terminal:
        from raybias.analysis.prediction_files import chapter_on
        from raybias.analysis.report import report_on
        from raybias.analysis.sweep import load_sweep

        answers = [run for run in runs if typed_path(run).is_file()]
        made = report_on(sweeps := [load_sweep(run) for run in runs if run not in answers])
        if answers:
            made = replace(made, chapters=[*made.chapters, chapter_on(list(map(typed_path, answers)))])
        written = dict(made.files()) if files else {}
        with page.writing() as scratch:
            scratch.write_bytes(made.html().encode())
            if files:
                write_among_others(files, written, overwrite)
        if page.path.name in (record := FileRecord(page.path.parent)).files:  # a sweep's own page is still its own
            record.update({page.path.name: file_digest(page.path)})
        terminal.say("\n".join([made.chapters[0].verdict, *made.chapters[0].details]), "bold")
        for fault in dict.fromkeys(filter(None, (method_fault(sweep.manifest.method_version) for sweep in sweeps))):
            terminal.say(f"Warning: {fault}", "yellow")
        terminal.say(f"Wrote {page.path}" + (f", and {len(written)} files in {files}" if files else ""))


def export(
    sweep: Annotated[str, typer.Argument(metavar="SWEEP", help="A sweep's output folder or s3:// URI.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    trial: Annotated[str | None, typer.Option(metavar="NAME", help="[default: the best on val]")] = None,
    refit: Annotated[bool, typer.Option("--refit", help="First train its recipe again, on all questions.")] = False,
    adapters: Annotated[bool, typer.Option("--adapters", help="Write LoRA's adapters alone, unmerged.")] = False,
    format_: Annotated[
        Literal["transformers", "gguf"], typer.Option("--format", help="gguf is for Ollama and llama.cpp.")
    ] = "transformers",
    quantize: Annotated[
        Literal["q8_0", "q4_0"] | None, typer.Option(help="Store a GGUF file in 8 or 4 bits a weight. [default: 16]")
    ] = None,
) -> None:
    """Write a trial's trained model as a folder for transformers, or as a GGUF file."""
    if adapters and format_ == "gguf":
        raise InputError("--adapters: a GGUF file holds a whole model; leave out one of the two")
    if quantize and format_ != "gguf":
        raise InputError("--quantize: is for a GGUF file; add --format gguf")
    claim = claim_folder(out)
    with quiet_terminal() as terminal:
        from raybias.analysis.sweep import Sweep
        from raybias.export.gguf import check_gguf, export_gguf
        from raybias.export.trial_model import export_trial

        stored, refitted = Sweep(typed_location(sweep)), None
        chosen = stored.scored_trial(trial) if refit else stored.trained_trial(trial)
        if adapters and not chosen.settings.get("training.lora_rank"):
            raise InputError(f"--adapters: {chosen.name} has none; it was trained without training.lora_rank")
        if format_ == "gguf":
            check_gguf(stored, chosen)
        if refit:
            from raybias import api
            from raybias.sweep import refit as refitting

            refitted = refitting.refit(terminal, stored, chosen, api.ray_executor(verbose=True))
        if format_ == "gguf":
            export_gguf(stored, chosen, claim, refitted, quantize)
        else:
            export_trial(stored, chosen, claim, not adapters, refitted)
        terminal.say(f"Wrote {chosen.name}{', refitted,' * refit} to {claim.folder}")


def pool(
    runs: Annotated[
        list[str], typer.Argument(metavar="DIR...", help="A sweep, or several that differ only in their seed.")
    ],
    as_json: AsJson = False,
    each: Annotated[
        bool, typer.Option("--each", help="A row for each trial that all ran; searches may differ.")
    ] = False,
    against: Annotated[
        str | None, typer.Option(metavar="TRIAL", help="As --each, with gains over this trial or recipe.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="TRIAL", help="As --each, with only this trial or recipe. Repeat it.")
    ] = None,
    files: Annotated[
        Path | None, typer.Option(metavar="DIR", help="As --each, and write a table and a figure for a paper.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace what it wrote in DIR.")] = False,
) -> None:
    """Compare recipes over their seeds, with intervals over seeds and documents."""
    from raybias.analysis.pooling import PooledTrials, pool_best, pool_each
    from raybias.analysis.sweep import load_sweep

    sweeps = list(map(load_sweep, runs))
    pooled = pool_each(sweeps, against, only) if each or against is not None or only or files else pool_best(sweeps)
    if files and isinstance(pooled, PooledTrials):
        write_among_others(resolved(files), dict(pooled.for_a_paper(sweeps[0]).files()), overwrite)
    fault = method_fault(sweeps[0].manifest.method_version)
    if as_json:
        print(json.dumps(pooled.as_json() | ({"warning": fault} if fault else {})))
    else:
        pooled.show(Terminal(), sweeps[0].results)
        if files:
            Terminal().say(f"Wrote comparison.tex, .md, .csv and .pdf in {files}")
    if fault:
        Terminal(sys.stderr if as_json else None).say(f"Warning: {fault}", "yellow")
