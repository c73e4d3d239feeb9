"""`raybias corpus`."""

import json
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from pydantic import ValidationError

from raybias.corpus.records import Corpus, Split
from raybias.errors import InputError
from raybias.reporting.corpus_view import show_corpus
from raybias.reporting.terminal import Terminal, quiet_terminal
from raybias.storage import typed_location
from raybias.strict import Settings, first_problem

app = typer.Typer(help="Build, inspect and export corpora.", no_args_is_help=True, rich_markup_mode=None)

# Below this size, starting Ray takes longer than the work.
_PEOPLE_WORTH_RAY = 50_000

Out = Annotated[str, typer.Option(metavar="DIR", help="The folder to write, or an s3:// URI.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what this command wrote there before.")]
Folder = Annotated[str, typer.Argument(metavar="DIR", help="A corpus folder, or its s3:// URI.")]
S = TypeVar("S", bound=Settings)


def _files(text: str) -> Any:
    return typer.Option(metavar="PATH", help=f"{text} May repeat.")


@app.command()
def synthlang(
    people: Annotated[int, typer.Option(help="How many people, and so documents.")],
    out: Out,
    seed: int = 0,
    facts: Annotated[int, typer.Option(help="Languages, and so sentences, for each person.")] = 5,
    languages: Annotated[int, typer.Option(help="How many languages to draw from.")] = 363,
    val_people: Annotated[int | None, typer.Option(help="[default: a tenth]")] = None,
    test_people: Annotated[int | None, typer.Option(help="[default: a tenth]")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Generate invented people and the languages they speak."""
    from raybias.corpus.store import check_corpus_destination, save_corpus
    from raybias.corpus.synthlang import SynthLang, generate

    sizes = {"people": people, "facts": facts, "languages": languages}
    settings = _from_flags(SynthLang, **sizes, val_people=val_people, test_people=test_people, seed=seed)
    check_corpus_destination(typed_location(out), overwrite)
    if people < _PEOPLE_WORTH_RAY:
        corpus = generate(settings)
        save_corpus(corpus, typed_location(out), {"synthlang": settings.model_dump()})
    else:
        with quiet_terminal():
            from raybias.distributed.cluster import connected, running_cluster
            from raybias.distributed.data import build_synthlang

            with connected(running_cluster()):
                corpus = build_synthlang(settings, typed_location(out))
    _announce(corpus, out)


@app.command("import")
def import_(
    docs: Annotated[list[Path], _files("JSON Lines with title and text.")],
    out: Out,
    questions: Annotated[list[Path] | None, _files("JSON Lines with question and answer, to be split.")] = None,
    val_questions: Annotated[list[Path] | None, _files("Questions that form the val split.")] = None,
    test_questions: Annotated[list[Path] | None, _files("Questions that form the test split.")] = None,
    val_share: Annotated[float, typer.Option(help="Share of documents for val, unless val is given.")] = 0.1,
    test_share: Annotated[float, typer.Option(help="Share of documents for test, unless test is given.")] = 0.1,
    seed: Annotated[int, typer.Option(help="Seed of the split.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Build a corpus from your documents and questions."""
    from raybias.corpus.importing import import_corpus
    from raybias.corpus.splits import SplitShares
    from raybias.corpus.store import check_corpus_destination, save_corpus

    shares = _from_flags(SplitShares, val_share=val_share, test_share=test_share, seed=seed)
    check_corpus_destination(typed_location(out), overwrite)
    by_split: dict[Split | None, list[Path] | None] = {
        None: questions,
        "val": val_questions,
        "test": test_questions,
    }
    files = [(path, split) for split, paths in by_split.items() for path in paths or ()]
    corpus = import_corpus(docs, files, shares)
    names = [path.name for path in [*docs, *(path for path, _ in files)]]
    save_corpus(corpus, typed_location(out), {"files": names, **shares.model_dump()})
    _announce(corpus, out)


@app.command()
def show(
    folder: Folder, as_json: Annotated[bool, typer.Option("--json", help="Print one JSON value.")] = False
) -> None:
    """Count a corpus's documents, sentences and questions by position."""
    from raybias.corpus.store import load_corpus

    corpus = load_corpus(typed_location(folder))
    if as_json:
        print(json.dumps(corpus.summary()))
    else:
        show_corpus(Terminal(), corpus)


@app.command()
def export(folder: Folder, out: Out, overwrite: Overwrite = False) -> None:
    """Write a corpus as documents.jsonl and questions.jsonl."""
    from raybias.corpus.exporting import DOCUMENTS, QUESTIONS, export_corpus
    from raybias.corpus.store import load_corpus

    target = typed_location(out)
    export_corpus(load_corpus(typed_location(folder)), target, overwrite)
    Terminal().say(f"Wrote {target / DOCUMENTS} and {target / QUESTIONS}")


def _from_flags(kind: type[S], **values: Any) -> S:
    try:
        return kind(**values)
    except ValidationError as error:
        key, problem = first_problem(error)
        raise InputError(f"--{key.replace('_', '-')}: {problem}" if key else problem) from None


def _announce(corpus: Corpus, out: str) -> None:
    terminal = Terminal()
    show_corpus(terminal, corpus)
    terminal.say(f"Wrote {out}")
