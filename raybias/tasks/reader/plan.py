"""What the driver checks and computes for a reader's trials, before any of them starts."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from raybias.corpus.records import Corpus
from raybias.corpus.rewriting.protocol import Rewrite
from raybias.corpus.rewriting.rewriter import Rewriter
from raybias.errors import InputError
from raybias.io.file_record import digest
from raybias.io.hub import ModelSource
from raybias.io.storage import Location, read_stored, write_json
from raybias.pretrained.reader.encoders import encoder_config, longest_input
from raybias.pretrained.reader.windows import Framer
from raybias.tasks.plan import Note, TaskPlan
from raybias.tasks.reader.settings import Reading
from raybias.tasks.reader.training_sets import usable_questions
from raybias.tasks.settings import TrialSettings

FORMAT = 1
_FILE = "rewrites.json"


@dataclass(frozen=True)
class Rewrites:
    """Of the val and test documents. They are stored, so that workers need no key and a resume reads the same."""

    by_document: dict[str, list[Rewrite]]

    def save(self, folder: Path) -> None:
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


class ReaderPlan(TaskPlan):
    input_keys = ("reader.method", "reader.decontextualizer", "reader.check_rewrites")
    _first_sentence_questions: int | None = None  # that a reader can train on

    def check_corpus(self, corpus: Corpus) -> None:
        if not corpus.extractive:
            name = self.setup.settings.corpus
            raise InputError(f"{name}: its answers have no offsets; build it with `raybias corpus squad`")

    def check_trials(self, note: Note) -> None:
        corpus, sources, variants = self.setup.corpus, self.setup.sources, self.setup.variants
        if any(variant.training.zero_stage == 3 for variant in variants(["training.zero_stage"])):
            raise InputError("training.zero_stage=3: a reader's workers make unequal numbers of passes; use 0, 1 or 2")
        # A context beside the question leaves the least room.
        contexts = (variant.reader.context for variant in variants(["reader.context"]))
        tightest = {"method": "shared", "context": next((one for one in contexts if one != "none"), "none")}
        counts = [
            check_reader(sources[v.model], corpus, v.reader.model_copy(update=tightest), v.encoding.max_tokens, note)
            for v in variants(["model", "encoding.max_tokens", "reader.overlap", "reader.questions", "reader.dropout"])
            if v.model in sources and isinstance(corpus, Corpus)
        ]
        self._first_sentence_questions = min(counts, default=None)

    def inputs_name(self, settings: TrialSettings) -> str:
        reader = settings.reader
        return digest(json.dumps(reader.by_sentence and [reader.decontextualizer, reader.check_rewrites]))

    def prepare(self, settings: TrialSettings, corpus: Corpus, note: Note) -> Rewrites:
        return rewrite_held_out(corpus, settings.reader, note) if settings.reader.by_sentence else Rewrites({})

    def too_costly_for_a_dry_run(self, settings: TrialSettings) -> str:
        return "the decontextualizer"

    def steps(self, settings: TrialSettings, inputs: object) -> int:
        reader, questions = settings.reader, settings.reader.questions or self._first_sentence_questions
        if not (reader.epochs and questions):
            return settings.training.steps
        samples = reader.epochs * (questions + reader.unanswerables_for(questions))
        return math.ceil(float(samples) / settings.training.batch_size)


def check_reader(source: ModelSource, corpus: Corpus, settings: Reading, max_tokens: int, note: Note) -> int:
    """Returns how many train questions are answered in a first sentence."""
    encoder_config(source, settings.dropout)
    if max_tokens > (longest := longest_input(source)):
        raise InputError(f"model {source.name}: reads at most {longest} tokens; lower encoding.max_tokens")
    framer = Framer(source.tokenizer(), settings.style(max_tokens))
    framer.note_long_questions(corpus.questions, note)
    return len(usable_questions(corpus, settings, framer, note)[1])
