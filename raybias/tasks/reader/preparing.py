"""What the driver checks and computes for a reader's trials, before any of them starts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from raybias.corpus.records import Corpus
from raybias.corpus.rewriting.protocol import Rewrite
from raybias.corpus.rewriting.rewriter import Rewriter
from raybias.errors import InputError
from raybias.io.hub import ModelSource
from raybias.io.storage import Location, read_stored, write_json
from raybias.tasks.reader.encoders import encoder_config, longest_input
from raybias.tasks.reader.settings import Reading
from raybias.tasks.reader.training_sets import usable_questions
from raybias.tasks.reader.windows import Framer

FORMAT = 1
_FILE = "rewrites.json"

Note = Callable[[str], None]


@dataclass(frozen=True)
class Rewrites:
    """Of the val and test documents. They are stored, so that workers need no key and a resume reads the same."""

    by_document: dict[str, list[Rewrite]]

    def save(self, folder: Location) -> None:
        write_json(folder / _FILE, {"format": FORMAT, "rewrites": self.by_document})

    @classmethod
    def load(cls, folder: Location) -> Self:
        stored = read_stored(folder / _FILE, FORMAT)["rewrites"]
        return cls({name: [Rewrite(*rewrite) for rewrite in own] for name, own in stored.items()})


def rewrite_held_out(corpus: Corpus, settings: Reading, note: Note) -> Rewrites:
    chosen = Rewriter(settings.decontextualizer, settings.check_rewrites, note)
    for_val = chosen
    if settings.decontextualizer.startswith("file:"):
        for_val = Rewriter("rules", settings.check_rewrites)
        note(f"{settings.decontextualizer} rewrites the test paragraphs; those of val are rewritten by rules")
    found: dict[str, list[Rewrite]] = {}
    for split, rewriter in {"test": chosen, "val": for_val}.items():
        documents = [document for document in corpus.documents if document.split == split]
        found |= zip((document.id for document in documents), rewriter.rewrite(documents), strict=True)
    if chosen.rejected:
        note(f"{chosen.rejected:,} rewrite(s) lost a name or a number, and their sentences stay as they were")
    return Rewrites(found)


def check_reader(source: ModelSource, corpus: Corpus, settings: Reading, max_tokens: int, note: Note) -> int:
    """Returns how many train questions are answered in a first sentence."""
    encoder_config(source, settings.dropout)
    if max_tokens > (longest := longest_input(source)):
        raise InputError(f"model {source.name}: reads at most {longest} tokens; lower encoding.max_tokens")
    framer = Framer(source.tokenizer(), settings.style(max_tokens))
    framer.note_long_questions(corpus.questions, note)
    return len(usable_questions(corpus, settings, framer, note)[1])
