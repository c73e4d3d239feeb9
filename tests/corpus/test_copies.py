import hashlib
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from raybias.corpus.copies import copy_key
from raybias.corpus.formats.fields import DocumentRow, QuestionRow
from raybias.corpus.importer import Importer
from raybias.corpus.questions.generator import write_clozes
from raybias.corpus.records import SPLITS, join_sentences
from raybias.corpus.splits import SplitShares
from raybias.corpus.text.sentences import Splitter
from raybias.errors import InputError


def document(number, text, split=None):
    return DocumentRow(f"d:{number}", f"d{number}", f"Ship{number}", *join_sentences([text]), split)


def question(number, split=None, text=None):
    return QuestionRow(f"q:{number}", None, f"d{number}", None, text or f"{number}?", ("a",), None, None, split, None)


def build(documents, questions=(), note=lambda _: None):
    return Importer(note=note).build([[one] for one in documents], questions)


@pytest.mark.parametrize(
    "copy", ["ZOË'S  FILM-\n北京", "Zoe\u0308's \ufb01lm-北 京", "Zoë\u2019s fi\u00adlm \u2013 北京\u200b"]
)
def test_a_copy_may_differ_in_all_that_is_not_its_words(copy):
    assert copy_key(copy) == copy_key("Zoë's film-北京")


def test_numbers_and_signs_tell_texts_apart():
    assert len({copy_key(f"It is {word}.") for word in ("1.5", "15", "-15", "C", "C++")}) == 5


def test_documents_with_no_copies_are_dealt_by_the_hash_of_their_ids():
    corpus = build([document(n, f"Text {n}.") for n in range(30)], [question(n) for n in range(30)])
    order = sorted(corpus.documents, key=lambda d: hashlib.sha256(f"0 {d.id}".encode()).digest())
    assert [d.split for d in order] == ["test"] * 3 + ["val"] * 3 + ["train"] * 24


def test_copies_are_dealt_together_and_keep_their_questions():
    corpus = build([document(n, f"Text {n % 20}.") for n in range(60)], [question(n) for n in range(40)])
    assert len({(d.text, d.split) for d in corpus.documents}) == 20
    assert Counter(q.split for q in corpus.questions) == {"train": 32, "val": 4, "test": 4}


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from([None, *SPLITS]), st.booleans()), max_size=20))
def test_whatever_the_files_state_no_text_is_in_two_splits_and_no_test_question_is_lost(rows):
    rows = [*rows, *((10 + n, split, True) for n, split in enumerate(SPLITS))]
    documents = [document(n, f"Text {text}.", split if own else None) for n, (text, split, own) in enumerate(rows)]
    notes = []
    corpus = build(documents, [question(n, split) for n, (_, split, _) in enumerate(rows)], notes.append)
    texts = {d.id: d.text for d in corpus.documents}
    placed = {(d.text, d.split) for d in corpus.documents} | {(texts[q.document_id], q.split) for q in corpus.questions}
    assert len(placed) == len(set(texts.values()))
    assert {f"{n}?" for n, row in enumerate(rows) if row[1] == "test"} <= {q.text for q in corpus.questions_in("test")}
    assert len(corpus.questions) + sum(int(note.split()[0]) for note in notes) == len(rows)


def test_files_that_leave_a_split_no_question_are_refused():
    with pytest.raises(InputError, match="q:0: no train question can be used"):
        build([document(0, "Same."), document(1, "same.")], [question(0, "train"), question(1, "test")])


def test_a_held_out_question_is_neither_trained_on_nor_scored_twice():
    asked = [
        question(0, "train"),
        question(1, "train", "who?"),
        question(2, "test", "Who?"),
        question(2, "test", "Who?"),
    ]
    corpus = build([document(n, f"Text {n}.") for n in range(3)], asked)
    assert [(q.text, q.split) for q in corpus.questions] == [("0?", "train"), ("Who?", "test")]


@pytest.mark.parametrize("held_out", [0, 3])
def test_written_questions_about_copies_share_a_split(held_out):
    corpus = build([document(n, f"It sailed from the port of Lima in {1900 + n % 20}.") for n in range(40)])
    stored = tuple(replace(d, split="test") if n < held_out else d for n, d in enumerate(corpus.documents))
    corpus, _ = write_clozes(replace(corpus, documents=stored), SplitShares(), Splitter())
    texts = {d.id: d.text for d in corpus.documents}
    assert len(corpus.questions) == 40
    assert len({(texts[q.document_id], q.split) for q in corpus.questions}) == 20
    assert {q.split for q in corpus.questions} == set(SPLITS)
