from collections import Counter

import pytest

from raybias.corpus.default_models import ENCODER
from raybias.corpus.export import export_corpus
from raybias.corpus.importer import Importer
from raybias.corpus.locate import in_corpus
from tests.commands import write_lines

DOCUMENTS = [
    {"title": "Alder", "text": ["The ferry leaves at noon.", "A ticket costs 12 euros.", "Dogs travel for free."]},
    {"title": "Birch", "text": ["The museum opens at noon.", "Its roof was mended in 1998.", "Coats go in room 3."]},
    {"title": "Cedar", "text": ["The pool is heated.", "Each swimmer may borrow three towels."]},
]
TICKET = {"question": "What is the fare?", "answer": "12 Euros"}
DOGS = {"question": "What do pets pay?", "answer": "free"}
OPENING = {"question": "When does the museum open?", "answer": "noon"}


@pytest.fixture
def build(tmp_path):
    def build(questions=(), documents=DOCUMENTS, encoder=None, **by_split):
        files = [
            (write_lines(tmp_path / f"{split or 'qa'}.jsonl", *rows), split)
            for split, rows in {None: questions, **by_split}.items()
            if rows
        ]
        return Importer(encoder=encoder).run([write_lines(tmp_path / "docs.jsonl", *documents)], files)

    return build


def places(corpus):
    return [(q.document_id, q.position, q.located_by) for q in corpus.questions]


def test_an_answer_in_one_sentence_is_located_and_the_rest_are_counted(build, capsys):
    mended = {"question": "When was it mended?", "answer": ["long ago", "1998"]}
    corpus = build([TICKET, mended, OPENING, {"question": "In what order?", "answer": "euros 12"}])
    assert places(corpus) == [("Alder", 2, "answer_text"), ("Birch", 2, "answer_text"), *[(None, None, None)] * 2]
    assert corpus.summary()["unlocated"] == 2
    located, lost = capsys.readouterr().out.splitlines()
    assert located.startswith("2 question(s) name no document, and are located")
    assert lost.startswith("2 question(s) name no document, and are left unlocated")
    assert [row in lost for row in ("qa.jsonl:2", "qa.jsonl:3", "qa.jsonl:4")] == [False, True, True]


def test_similarity_settles_shared_and_reworded_answers_and_embeds_sentences_once(build, monkeypatch):
    embedded, embed = [], in_corpus.embed
    monkeypatch.setattr(in_corpus, "embed", lambda e, texts, **how: embedded.extend(texts) or embed(e, texts, **how))
    monkeypatch.setattr(in_corpus, "_COSINES_AT_ONCE", 16)
    reworded = {"question": "What does it cost to travel with a dog?", "answer": "nothing"}
    corpus = build([OPENING, reworded, TICKET], encoder=ENCODER)
    assert places(corpus) == [("Birch", 1, "similarity"), ("Alder", 3, "similarity"), ("Alder", 2, "answer_text")]
    assert len(embedded) == 8 + 3


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("How many towels may a swimmer borrow?", "3"),
        ("How many sides has a triangle?", "three"),
        ("How do I sort a list in Python?", "call sorted"),
        ("When does the ferry leave?", "noon"),
    ],
)
def test_a_chance_match_another_subject_and_a_tie_stay_unlocated(build, question, answer):
    documents = [*DOCUMENTS, {"title": "Dogwood", "text": "The ferry leaves at noon."}]
    assert places(build([{"question": question, "answer": answer}], documents, ENCODER)) == [(None, None, None)]


def test_an_index_is_kept_and_gains_a_document_only_where_it_agrees(build):
    assert places(build([TICKET | {"index": 1}, DOGS | {"index": 0}])) == [("Alder", 2, "given"), (None, 1, "given")]


def test_located_questions_are_dealt_with_their_documents(build):
    documents = [{"title": f"Ship{n}", "text": [f"It is a{n}.", f"It is b{n}."]} for n in range(20)]
    corpus = build([{"question": f"{w}{n}?", "answer": f"{w}{n}"} for n in range(20) for w in "ab"], documents)
    splits = {document.id: document.split for document in corpus.documents}
    assert all(question.split == splits[question.document_id] for question in corpus.questions)
    assert Counter(question.split for question in corpus.questions) == {"train": 32, "val": 4, "test": 4}


def test_a_test_question_holds_its_document_out_and_is_never_trained_on(build):
    corpus = build([TICKET, {"question": "When was it mended?", "answer": "1998"}], test=[TICKET])
    assert [(q.document_id, q.split) for q in corpus.questions] == [("Birch", "train"), ("Alder", "test")]
    assert corpus.documents[0].split == "test"


def test_a_test_question_stays_one_beside_named_training_questions_and_through_an_export(build, tmp_path):
    corpus = build([DOGS | {"title": "Alder"}], test=[TICKET])
    assert [(q.document_id, q.split) for q in corpus.questions] == [("Alder", "train"), ("Alder", "test")]
    export_corpus(corpus, out := tmp_path / "export")
    again = Importer().run([out / "documents.jsonl"], [(out / "questions.jsonl", None)])
    assert again.fingerprint == corpus.fingerprint
