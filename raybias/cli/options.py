"""The options and the ending that the corpus commands share."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

import typer
from pydantic import ValidationError

from raybias.corpus.records import Corpus
from raybias.errors import InputError
from raybias.io.destinations import Claim, claim_folder
from raybias.io.storage import typed_location
from raybias.reporting.terminal import Terminal, quiet_terminal
from raybias.strict import Settings, first_problem

S = TypeVar("S", bound=Settings)

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Out = Annotated[str, typer.Option(metavar="DIR", help="The folder to write, or an s3:// URI.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what this command wrote there before.")]
Folder = Annotated[str, typer.Argument(metavar="DIR", help="A corpus folder, or its s3:// URI.")]
Workers = Annotated[
    int | None, typer.Option(min=0, help="Ray workers; 0 starts no Ray. [default: all, if the input is large]")
]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="Of text files that name none, such as cp1252. [default: UTF-8]")
]
AllowOmissions = Annotated[
    bool, typer.Option("--allow-omissions", help="Go on where most of a file's text is hidden, struck or in notes.")
]
Language = Annotated[str, typer.Option(metavar="CODE", help="The text's language, as an ISO 639 code.")]
Pipeline = Annotated[str | None, typer.Option(metavar="NAME", help="An installed spaCy pipeline. [default: rules]")]
ValShare = Annotated[float, typer.Option(help="Share of documents for val, unless val is given.")]
TestShare = Annotated[float, typer.Option(help="Share of documents for test, unless test is given.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="For all that is drawn at random.")]


def from_flags(kind: type[S], **values: Any) -> S:
    try:
        return kind(**values)
    except ValidationError as error:
        key, problem = first_problem(error)
        raise InputError(f"--{key.replace('_', '-')}: {problem}" if key else problem) from None


@contextmanager
def writing_to(out: str, overwrite: bool, inputs: Iterable[object] = ()) -> Iterator[tuple[Terminal, Claim]]:
    """Refuses a used folder before any work, and keeps libraries' chatter off the terminal."""
    from raybias.corpus.store import MANIFEST

    claim = claim_folder(typed_location(out), (MANIFEST,), overwrite, inputs)
    with quiet_terminal() as terminal:
        yield terminal, claim


def noting(terminal: Terminal) -> Callable[[str], None]:
    return lambda note: terminal.say(f"Note: {note}")


def save_and_show(terminal: Terminal, corpus: Corpus, claim: Claim, source: dict[str, Any]) -> None:
    from raybias.corpus.store import save_corpus
    from raybias.reporting.corpus_view import show_corpus

    save_corpus(corpus, claim, source)
    show_corpus(terminal, corpus)
    terminal.say(
        f"\nWrote {claim.folder}" + ". It has no questions yet: see `raybias corpus generate`" * (not corpus.questions)
    )


def progress(terminal: Terminal, things: str) -> Callable[[int, int], None]:
    """Prints a line at each tenth."""

    def on_progress(done: int, total: int) -> None:
        if done * 10 // total > (done - 1) * 10 // total and total > 1:
            terminal.say(f"  {done:,} of {total:,} {things}")

    return on_progress
