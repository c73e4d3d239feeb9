"""`raybias corpus show` and `export`."""

import json
from typing import Annotated

import typer

from raybias.cli.corpus.common import Folder, Out, Overwrite
from raybias.reporting.terminal import Terminal
from raybias.storage import typed_location


def show(
    folder: Folder, as_json: Annotated[bool, typer.Option("--json", help="Print one JSON value.")] = False
) -> None:
    """Count a corpus, show examples, and warn of what would spoil an experiment."""
    from raybias.corpus.checks import warnings_about
    from raybias.corpus.store import load_corpus
    from raybias.reporting.corpus_view import show_corpus

    corpus = load_corpus(typed_location(folder))
    if as_json:
        print(json.dumps(corpus.summary() | {"warnings": warnings_about(corpus)}))
    else:
        show_corpus(Terminal(), corpus)


def export(folder: Folder, out: Out, overwrite: Overwrite = False) -> None:
    """Write a corpus as documents.jsonl and questions.jsonl."""
    from raybias.corpus.exporting import DOCUMENTS, QUESTIONS, export_corpus
    from raybias.corpus.store import load_corpus

    target = typed_location(out)
    export_corpus(load_corpus(typed_location(folder)), target, overwrite)
    Terminal().say(f"Wrote {target / DOCUMENTS} and {target / QUESTIONS}")
