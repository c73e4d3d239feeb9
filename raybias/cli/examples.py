"""`raybias examples`."""

from pathlib import Path
from typing import Annotated

import typer

from raybias.io.destinations import claim_folder, new_folder
from raybias.io.examples import copy_examples
from raybias.reporting.terminal import Terminal


def examples(out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")]) -> None:
    """Copy out the example documents and recipes, the experiment scripts and the cluster files."""
    claim = claim_folder(out)
    with new_folder(claim) as scratch:
        copy_examples(scratch)
    Terminal().say(f"Wrote {claim.folder}. The manual's commands run from there.")
