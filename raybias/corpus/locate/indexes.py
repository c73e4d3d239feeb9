"""Checks the sentence numbers that a user's questions give against their documents' text."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from raybias.corpus.formats.fields import DocumentRow, QuestionRow, by_table
from raybias.corpus.locate.in_document import positions_holding
from raybias.corpus.records import Corpus, Document, Question, Split
from raybias.corpus.text.words import spaced
from raybias.errors import first_few

Q = TypeVar("Q", QuestionRow, Question)
Withheld = tuple[str, list[tuple[QuestionRow, QuestionRow]]]  # a table, and each row with a copy of it as it was given

# A paraphrased answer may have its words in another sentence by chance. So many may, however short or long the table.
_FEW, _SMALL_SHARE = 4, 0.05


def check_indexes(asked: Sequence[QuestionRow], note: Callable[[str], None]) -> None:
    """Refuses a file or sheet that counts wrongly, and leaves a question unlocated if the text contradicts its index.

    Each table is judged by its own rows, so that a right one cannot hide a wrong one.
    """
    for question in asked:
        _check_range(question)
    for rows in by_table(question for question in asked if question.located_by == "given").values():
        wrong, fault = _compare_with_text((row, row.document) for row in rows if row.document)
        if fault:
            raise wrong[0].error(fault)
        for question in wrong:
            question.position = question.located_by = None
        if wrong:
            note(
                f"{len(wrong):,} question(s) are left unlocated, since their answer stands in another sentence "
                f'than their "index" says: {first_few([question.where for question in wrong])}'
            )


def withhold_row_numbers(asked: Sequence[QuestionRow]) -> list[Withheld]:
    """Takes the positions from each table whose "index" may only number its rows, for the text to decide."""
    withheld = []
    for table, rows in by_table(question for question in asked if question.position and question.bare_index).items():
        numbers = [row.position or 0 for row in rows]
        if (numbers[1:] and numbers == sorted(set(numbers))) or len(set(numbers)) > max(2, 0.8 * len(rows)):
            withheld.append((table, [(row, replace(row)) for row in rows]))
            for row in rows:
                row.position = row.located_by = None
    return withheld


def borne_out(withheld: list[Withheld], longest: int, note: Callable[[str], None]) -> list[QuestionRow]:
    """The rows that get their positions back, now that they are located without. `longest` is in sentences."""
    restored = []
    for table, rows in withheld:
        agree = [row.position == given.position for row, given in rows if row.position]
        fit = all((given.position or 0) <= longest for _, given in rows)
        if not fit or agree.count(False) >= agree.count(True):
            note(f'{table}: "index" may number the rows, so it is not read; call positions "sentence_index"')
            continue
        for row, given in rows:
            row.position, row.located_by, row.document, row.searched = given.position, given.located_by, None, False
            restored.append(row)
    return restored


def check_searched(asked: Sequence[QuestionRow], elsewhere: Sequence[QuestionRow]) -> None:
    """Refuses a table if a search found most of its answers `elsewhere` than their index says."""
    linked = by_table(question for question in asked if question.document and question.located_by == "given")
    for table, wrong in by_table(elsewhere).items():
        if len(wrong) > len(linked.get(table, ())):
            raise wrong[0].error(
                f'{len(wrong):,} answer(s), such as this, stand in another sentence than their "index" says, '
                "counted from 0; correct the column, or rename it"
            )


def doubtful_positions(corpus: Corpus, splits: Collection[Split]) -> Iterator[tuple[list[Question], bool]]:
    """For each split of a stored corpus, the given positions that cannot be trusted, and whether it counts wrongly."""
    documents = {document.id: document for document in corpus.documents}
    for split in splits:
        given = [q for q in corpus.questions_in(split) if q.located_by == "given" and q.document_id]
        wrong, fault = _compare_with_text((q, documents[q.document_id or ""]) for q in given)
        yield (given if fault else wrong), bool(fault)


def _check_range(question: QuestionRow) -> None:
    document = question.document
    if document and question.position and question.position > len(document.spans or ()):
        if question.names_document:
            raise question.error(
                f'"index" is {question.position - 1}, but "{document.title}" has {len(document.spans or ())} '
                "sentences, counted from 0"
            )
        question.document = None  # the title in its text was another document's


def _compare_with_text(rows: Iterable[tuple[Q, DocumentRow | Document]]) -> tuple[list[Q], str | None]:
    """The questions whose answer is in another sentence than they say, and the table's fault, if they show one."""
    right, wrong, one_past, has_zero = 0, [], [], False
    current, sentences = None, []
    for question, document in rows:
        assert question.position
        if document is not current:
            current, sentences = document, [spaced(document.text[start:end]) for start, end in document.spans or ()]
        has_zero |= question.position == 1
        holding = {k for answer in question.answers for k in positions_holding(sentences, [answer])}
        if question.position in holding:
            right += question.position - 1 not in holding  # an answer in both fits either way of counting
        elif holding:
            wrong.append(question)
            if question.position - 1 in holding:
                one_past.append(question)
    before = f'"index" must count from 0, but {len(one_past):,} answer(s), such as this, stand in the sentence before'
    if len(one_past) > right and (len(one_past) > _FEW or not has_zero):
        return one_past, f'{before} their "index"; subtract 1 from the column, or remove it'
    # Among rows that count from 1, those with paraphrased answers are wrong too, and nothing shows which they are.
    if len(one_past) > max(_FEW, _SMALL_SHARE * right, 2 * (len(wrong) - len(one_past))):
        return one_past, f'{before} their "index"; correct the rows that count from 1, or remove the column'
    if len(wrong) > max(right, _FEW):
        return wrong, (
            f'{len(wrong):,} answers, such as this, stand in another sentence than their "index" says; '
            'remove the column, or give each "text" as the list of sentences that it counts'
        )
    return wrong, None
