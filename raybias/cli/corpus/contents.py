"""`raybias corpus show`, `passages` and `export`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from raybias.cli.options import AsJson, Folder, Language, Out, Overwrite, noting
from raybias.io.destinations import claim_folder
from raybias.io.storage import typed_location
from raybias.reporting.terminal import Terminal, printable


def show(
    source: Annotated[str, typer.Argument(metavar="DIR", help="A corpus folder or s3:// URI, or a SQuAD-style file.")],
    as_json: AsJson = False,
    language: Language = "en",
) -> None:
    """Count a corpus, show examples, and warn of what would spoil an experiment."""
    from raybias.corpus.checks import warnings_about
    from raybias.corpus.extractive import load_squad
    from raybias.corpus.store import load_corpus
    from raybias.corpus.text.sentences import Splitter
    from raybias.reporting.corpus_view import show_corpus

    place = typed_location(source)
    if isinstance(place, Path) and (place.is_file() or (place.suffix and not place.exists())):
        corpus = load_squad(place, Splitter(language), noting(Terminal(sys.stderr)), "train")
    else:
        corpus = load_corpus(place)
    if as_json:
        print(json.dumps(corpus.summary() | {"warnings": warnings_about(corpus)}))
    else:
        show_corpus(Terminal(), corpus)


def passages(folder: Folder) -> None:
    """Print every document as a model will read it, with its sentences numbered by position."""
    from raybias.corpus.store import load_corpus

    for document in load_corpus(typed_location(folder)).documents:
        about = ", ".join(filter(None, (document.source, document.split)))
        lines = [f"{number:>4}  {text}".replace("\n", "\n      ") for number, text in enumerate(document.sentences, 1)]
        print(printable("\n".join([f"{document.title} ({about})", *lines, ""])))


def export(folder: Folder, out: Out, overwrite: Overwrite = False) -> None:
    """Write a corpus as documents.jsonl and questions.jsonl."""
    from raybias.corpus.export import DOCUMENTS, QUESTIONS, export_corpus, import_command
    from raybias.corpus.store import load_corpus

    claim = claim_folder(typed_location(out), (DOCUMENTS,), overwrite, [folder])
    corpus = load_corpus(typed_location(folder))
    export_corpus(corpus, claim)
    if corpus.extractive:
        noting(Terminal())("this layout has no offsets, so a reader cannot train on it; keep the SQuAD-style files")
    Terminal().say(f"Wrote {claim.folder / DOCUMENTS} and {claim.folder / QUESTIONS}")
    if not corpus.extractive:
        Terminal().say(f"To import them: {import_command(corpus, claim.folder)}")
