"""No wrong position is stored, and a corpus that the first release stored spoiled is refused until it is repaired."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from raybias.corpus.checks import refuse_spoiled
from raybias.corpus.formats.fields import DocumentRow, QuestionRow
from raybias.corpus.importer import Importer
from raybias.corpus.records import join_sentences
from raybias.corpus.store import load_corpus, save_corpus
from raybias.errors import InputError
from tests.io.test_destinations import raybias

FACTS = ("Year", "Port", "Cargo")
TRUTH = [1, 2, 3] * 30


def ships(shifted=(), answers=lambda fact, ship: (f"{fact}{ship}",)):
    """30 documents and 90 questions with an index, which is one too high in the `shifted` rows."""
    texts = [join_sentences([*(f"It has {fact}{ship}." for fact in FACTS), "It sank."]) for ship in range(30)]
    documents = [[DocumentRow("d", f"d{n}", f"Ship {n}", *text, None)] for n, text in enumerate(texts)]
    asked = []
    for row, position in enumerate(TRUTH):
        ship, fact = row // 3, FACTS[row % 3]
        stated = (f"{fact} of {ship}?", answers(fact, ship), position + (row in shifted), "given", None, None)
        asked.append(QuestionRow(f"q.jsonl:{row + 1}", None, f"d{ship}", None, *stated))
    return Importer().build(documents, asked)


def test_a_file_of_which_a_part_counts_from_one_is_refused():
    with pytest.raises(InputError, match=r"q\.jsonl:49: .* 42 answer.* correct the rows that count from 1"):
        ships(range(48, 90))


@settings(max_examples=25)
@given(st.sets(st.integers(0, 89), max_size=8))
def test_no_wrong_position_is_stored(shifted):
    if len(shifted) > 4:
        with pytest.raises(InputError, match="must count from 0"):
            ships(shifted)
    else:
        expected = [None if row in shifted else position for row, position in enumerate(TRUTH)]
        assert [question.position for question in ships(shifted).questions] == expected


@pytest.mark.parametrize("answers", [lambda fact, ship: ("reworded",), lambda fact, ship: ("sank", f"{fact}{ship}")])
def test_an_index_is_kept_for_a_paraphrase_or_if_any_answer_bears_it_out(answers):
    assert [question.position for question in ships(answers=answers).questions] == TRUTH


def with_a_twin(corpus):
    test, train = (next(d for d in corpus.documents if d.split == split) for split in ("test", "train"))
    documents = [replace(d, text=test.text.upper(), spans=test.spans) if d is train else d for d in corpus.documents]
    return replace(corpus, documents=tuple(documents))


def counted_from_one(corpus, splits=("train", "val", "test")):
    questions = [replace(q, position=q.position + (q.split in splits)) for q in corpus.questions]
    return replace(corpus, questions=tuple(questions))


@pytest.mark.parametrize(
    ("spoil", "cause", "left"),
    [
        (with_a_twin, "3 question.s. are about a copy of a held-out document", 87),
        (counted_from_one, "other sentences", 90),
        (lambda corpus: counted_from_one(corpus, ["test"]), "other sentences", 90),
    ],
)
def test_a_spoiled_corpus_is_refused_with_commands_that_repair_it(spoil, cause, left, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    refuse_spoiled(ships(), "old")
    save_corpus(replace(spoil(ships()), language="de"), Path("old"), {})
    with pytest.raises(InputError, match=cause) as refusal:
        refuse_spoiled(load_corpus(Path("old")), "old")
    export, import_ = (" ".join(shlex.split(line)) for line in re.findall("`raybias (.*?)`", str(refusal.value)))
    assert raybias(export) == raybias(f"{import_} --encoder none --workers 0") == 0
    repaired = load_corpus(Path("DIR"))
    refuse_spoiled(repaired, "DIR")
    assert ([question.position for question in repaired.questions], repaired.language) == (TRUTH[:left], "de")


@pytest.mark.usefixtures("released")
def test_a_new_sweep_refuses_a_spoiled_corpus(cli):
    save_corpus(with_a_twin(load_corpus(Path("corpus"))), Path("twins"), {})
    assert "To repair it" in cli("sweep", "--preset", "recall.yaml", "corpus=twins", "--dry-run", status=2).stderr
