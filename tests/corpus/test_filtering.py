import random
from dataclasses import replace

import openpyxl
import pytest

from raybias.corpus.default_models import ENCODER
from raybias.corpus.questions.filters import filter_questions
from raybias.corpus.questions.label_sheet import read_labels, write_sheet
from raybias.corpus.synthetic.people import generate
from raybias.corpus.synthetic.synthlang import SynthLang
from raybias.errors import InputError

SOUND = generate(SynthLang(people=20))
SPOILT = {question.id for question in random.Random(0).sample(SOUND.questions, 40)}


def spoilt(**change):
    return replace(SOUND, questions=tuple(replace(q, **change) if q.id in SPOILT else q for q in SOUND.questions))


def test_without_labels_rules_and_similarity_drop_answers_that_their_sentence_lacks():
    kept, precision = filter_questions(spoilt(answers=("Klingon",)), 0.6, ENCODER, None, 0)
    assert (kept.questions, precision) == (tuple(q for q in SOUND.questions if q.id not in SPOILT), None)


def test_a_labelled_sheet_teaches_what_no_rule_knows_and_random_labels_show_no_precision(tmp_path):
    corpus = spoilt(answers=("is",))
    write_sheet(corpus, tmp_path / "sheet.xlsx", 80, 0)
    book = openpyxl.load_workbook(tmp_path / "sheet.xlsx")
    for row in list(book.active.rows)[2:]:
        row[5].value = "No" if row[0].value in SPOILT else "yes"
    book.save(tmp_path / "sheet.xlsx")
    notes = []
    labels = read_labels(corpus, tmp_path / "sheet.xlsx", notes.append)
    kept, precision = filter_questions(corpus, 0.5, ENCODER, labels, 0)
    assert (len(labels), len(notes), len(kept.questions)) == (79, 1, 50)
    assert {question.id for question in kept.questions} & SPOILT == set()
    assert precision.before < precision.low < precision.value

    coin = random.Random(1)
    _, precision = filter_questions(SOUND, 0.5, ENCODER, {q.id: coin.random() < 0.5 for q in SOUND.questions}, 0)
    assert precision.low < precision.before < precision.high
    with pytest.raises(InputError, match=r"row \d+: this corpus has no such question"):
        read_labels(generate(SynthLang(people=20, seed=1)), tmp_path / "sheet.xlsx", print)
    with pytest.raises(InputError, match="has 1 yes and 0 no"):
        filter_questions(corpus, 0.5, ENCODER, {"person-0-1": True}, 0)


@pytest.mark.parametrize("answer", ["=1+1", "007", "#N/A", "@SUM(A1)"])
def test_cells_stay_text(tmp_path, answer):
    write_sheet(
        replace(SOUND, questions=(replace(SOUND.questions[0], answers=(answer,)),)), tmp_path / "s.xlsx", 500, 0
    )
    cell = openpyxl.load_workbook(tmp_path / "s.xlsx").active["E2"]
    assert (cell.value, cell.data_type, cell.number_format) == (answer, "s", "@")
