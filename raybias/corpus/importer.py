"""Builds a corpus from documents and questions: reads, links, locates and splits."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from raybias.corpus.copies import drop_repeats, join_copies
from raybias.corpus.default_models import AUTO
from raybias.corpus.formats.fields import DOCUMENT_COLUMNS, QUESTION_COLUMNS, DocumentRow, QuestionRow, parse_question
from raybias.corpus.formats.folders import DocumentReader
from raybias.corpus.formats.row import Columns
from raybias.corpus.formats.tables import Source, read_rows
from raybias.corpus.locate.chunks import Work, analyse_chunks
from raybias.corpus.locate.in_corpus import search_corpus
from raybias.corpus.locate.indexes import borne_out, check_indexes, check_searched, withhold_row_numbers
from raybias.corpus.locate.linker import Link, Linker
from raybias.corpus.mapper import Mapper
from raybias.corpus.merge import as_rows, file_names, with_earlier_documents
from raybias.corpus.records import Corpus, Document, Question, Split
from raybias.corpus.splits import SplitShares, assign_splits
from raybias.corpus.text.language import encoder_for, language_of
from raybias.corpus.text.sentences import Splitter
from raybias.errors import InputError, first_few
from raybias.io.text_files import checked_encoding

PASSAGE_WORDS = 200
_CHARACTERS_PER_CHUNK = 1_000_000


@dataclass(frozen=True)
class Importer:
    shares: SplitShares = field(default_factory=SplitShares)
    splitter: Splitter = field(default_factory=Splitter)
    encoder: str | None = None  # None: locate by the answer's text alone. `AUTO`: one that knows the language
    columns: Mapping[str, str] | None = None  # the user's name for each of ours; None: the command has no --column
    passage_words: int = PASSAGE_WORDS
    mapper: Mapper = map
    note: Callable[[str], None] = print
    encoding: str | None = None  # of the text files that do not name their own; None: UTF-8
    allow_omissions: bool = False  # go on where most of a file's text is left out

    def run(
        self,
        documents: Sequence[Source],
        questions: Sequence[tuple[Source, Split | None]] = (),
        earlier: Corpus | None = None,
    ) -> Corpus:
        """Keeps the `earlier` corpus's documents that no new one replaces, and its questions if no file has any."""
        encoding = checked_encoding(self.encoding)
        met: set[str] = set()
        columns = Columns(DOCUMENT_COLUMNS, self.columns, met)
        reader = DocumentReader(columns, self.passage_words, self.splitter, self.note, encoding, self.allow_omissions)
        others = {Path(source).resolve() for source, _ in questions}
        groups = list(reader.read(documents, others, file_names(earlier.documents if earlier else ())))
        if counts := [f"{count:,} {reason}" for reason, count in reader.left_out.most_common()]:
            self.note(f"words left out: {', '.join(counts)}")
        if documents and not groups:
            raise InputError(f"{documents[0]}: holds no text")
        if earlier:
            groups = with_earlier_documents(groups, earlier.documents, self.note)
        columns = Columns(QUESTION_COLUMNS, self.columns, met)
        asked = [
            parse_question(row, split)
            for path, split in questions
            for row in read_rows(path, columns, self.note, encoding)
        ]
        for ours, theirs in (self.columns or {}).items():
            if ours not in met:
                raise InputError(f"--column {ours}={theirs}: no file has such a column")
        return self.build(groups, as_rows(earlier.questions) if earlier and not questions else asked)

    def _locate(self, groups: Sequence[Sequence[DocumentRow]], asked: Sequence[QuestionRow]) -> None:
        """Fills in the rows, in place: a copy of each would double what a large import holds."""
        linker = Linker(groups)
        linker.take_subjects(asked, self.note)
        about: list[list[tuple[QuestionRow, int | None]]] = [[] for _ in groups]
        loose = []
        for question in asked:
            if link := linker.find(question):
                self._attach(question, link, groups, about)
            else:
                loose.append(question)
        if linker.by_mention:
            self.note(f"{linker.by_mention:,} question(s) name no document, and go to the one whose title they contain")
        chunks = list(_chunks(groups, about))
        analysed = analyse_chunks(self.splitter, self.encoder, chunks, self.mapper)
        for group, questions, (spans, places) in zip(groups, about, analysed, strict=True):
            for document, own in zip(group, spans, strict=True):
                document.spans = own
            for (question, _), (number, position, how) in zip(questions, places, strict=True):
                question.document = None if number is None else group[number]
                question.position, question.located_by = position, how
        del chunks, about, linker
        check_indexes(asked, self.note)
        rows = [document for group in groups for document in group]
        check_searched(asked, search_corpus(rows, loose, self.encoder, self.note))

    def build(self, groups: Sequence[Sequence[DocumentRow]], asked: Sequence[QuestionRow] = ()) -> Corpus:
        if self.encoder == AUTO:
            language = language_of([row.text for group in groups for row in group], self.splitter.language)
            if language != "en" and self.splitter.language == "en":
                self.note(f"the text seems to be in the language {language}, but its sentences are cut as English ones")
            return replace(self, encoder=encoder_for(language)).build(groups, asked)
        withheld = [] if "index" in (self.columns or {}) else withhold_row_numbers(asked)
        self._locate(groups, asked)
        rows, ids = [document for group in groups for document in group], _question_ids(asked)
        if restored := borne_out(withheld, max((len(row.spans or ()) for row in rows), default=0), self.note):
            self._locate(groups, restored)
        of_documents, of_questions = assign_splits(rows, asked, ids, self.shares)
        corpus = Corpus(
            tuple(
                Document(d.id, d.title, d.text, d.spans or (), split, d.source, d.paraphrases)
                for d, split in zip(rows, of_documents, strict=True)
            ),
            tuple(
                Question(
                    own,
                    q.document.id if q.document else None,
                    q.text,
                    q.answers,
                    q.position,
                    q.located_by,
                    split,
                    q.generator,
                )
                for q, own, split in zip(asked, ids, of_questions, strict=True)
            ),
        )
        return self._without_leaks(corpus, dict(zip(ids, asked, strict=True)))

    def _without_leaks(self, corpus: Corpus, rows: Mapping[str, QuestionRow]) -> Corpus:
        for step, cause in (
            (join_copies, "their document has the same text as a held-out one"),
            (drop_repeats, "they repeat a held-out question and its answer"),
        ):
            corpus, left_out = step(corpus)
            remaining = {question.split for question in corpus.questions}
            if last := next((question for question in left_out if question.split not in remaining), None):
                raise rows[last.id].error(f"no {last.split} question can be used, since {cause}")
            if left_out:
                places = first_few([rows[question.id].where for question in left_out])
                self.note(f"{len(left_out):,} question(s) are left out, since {cause}: {places}")
        return corpus

    @staticmethod
    def _attach(
        question: QuestionRow,
        link: Link,
        groups: Sequence[Sequence[DocumentRow]],
        about: list[list[tuple[QuestionRow, int | None]]],
    ) -> None:
        group, number = link
        if question.position is None:
            about[group].append((question, number))
        elif number is not None:
            question.document = groups[group][number]
        elif question.names_document:
            first = groups[group][0]
            raise question.error(
                f'has an "index", but {first.file[0]} is cut into passages; name one, such as {first.id}, or remove it'
            )


def _chunks(
    groups: Sequence[Sequence[DocumentRow]], about: list[list[tuple[QuestionRow, int | None]]]
) -> Iterator[list[Work]]:
    """Their size does not depend on the workers, so neither does any batch of embeddings."""
    chunk, size = [], 0
    for group, questions in zip(groups, about, strict=True):
        chunk.append(Work([(d.title, d.text, d.spans) for d in group], [(n, q.text, q.answers) for q, n in questions]))
        size += sum(len(document.text) for document in group)
        if size >= _CHARACTERS_PER_CHUNK:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _question_ids(asked: Sequence[QuestionRow]) -> list[str]:
    """The files' own ids where every question has a different one, else numbers in order."""
    own = [question.id for question in asked if question.id]
    return own if len(set(own)) == len(asked) else [f"q{number}" for number in range(1, len(asked) + 1)]
