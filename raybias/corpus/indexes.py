"""Checks the sentence numbers that a user's questions give against their documents' text."""

import re
from collections import defaultdict
from collections.abc import Sequence

from raybias.corpus.locate import positions_holding
from raybias.corpus.reading.fields import QuestionRow
from raybias.corpus.words import spaced

_FEW = 4  # so many paraphrased answers may have their words in another sentence, however short the table


def check_indexes(asked: Sequence[QuestionRow]) -> None:
    """Judges each file or sheet by its own rows, so that a right one cannot hide a wrong one."""
    tables = defaultdict(list)
    for question in asked:
        _check_range(question)
        if question.document and question.located_by == "given":
            tables[re.sub(r"(:|, row |, item )\d+( of .*)?$", "", question.where)].append(question)
    for questions in tables.values():
        _check_agreement(questions)


def _check_range(question: QuestionRow) -> None:
    document = question.document
    if document and question.position and question.position > len(document.spans or ()):
        if question.names_document:
            raise question.error(
                f'"index" is {question.position - 1}, but "{document.title}" has {len(document.spans or ())} '
                "sentences, counted from 0"
            )
        question.document = None  # the title in its text was another document's


def _check_agreement(questions: Sequence[QuestionRow]) -> None:
    right, wrong, one_past = 0, [], []
    document, sentences = None, []
    for question in questions:
        assert question.document
        assert question.position
        if question.document is not document:
            document = question.document
            sentences = [spaced(document.text[start:end]) for start, end in document.spans or ()]
        holding = positions_holding(sentences, question.answers)
        if question.position in holding:
            right += question.position - 1 not in holding  # an answer in both fits either way of counting
        elif holding:
            wrong.append(question)
            if question.position - 1 in holding:
                one_past.append(question)
    if len(one_past) > right and (len(one_past) > _FEW or all(question.position != 1 for question in questions)):
        raise one_past[0].error(
            f'"index" must count from 0, but {len(one_past):,} answer(s), such as this, stand in the sentence before '
            'their "index"; subtract 1 from the column, or remove it'
        )
    if len(wrong) > max(right, _FEW):
        raise wrong[0].error(
            f'{len(wrong):,} answers, such as this, stand in another sentence than their "index" says; '
            'remove the column, or give each "text" as the list of sentences that it counts'
        )
