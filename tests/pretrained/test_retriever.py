"""Retrieval and assisted answers, with the real encoder, ranker and reader."""

import pytest

from raybias.corpus.records import Document, join_sentences
from raybias.pretrained.retriever import Retriever, names_another

FERRY = [
    "The ferry to Oslo leaves at noon.",
    "Its captain is Ada Quill.",
    "A cabin costs 150 pounds.",
    "Dogs stay outside.",
]
GATES = {"north": "The gate opens at 8 am.", "south": "The gate opens at 9 am."}


@pytest.fixture(scope="module")
def retriever():
    gates = [Document(name, "Harbour", *join_sentences([text]), "train") for name, text in GATES.items()]
    return Retriever([Document("ferry", "Ferry", *join_sentences(FERRY), "train"), *gates])


def test_the_answer_is_from_the_true_sentence_whatever_the_model_recalled(retriever):
    recalled = ["A cabin costs 50 pounds.", "Dogs stay outside.", "Bees make honey.", "", "?"]
    found = retriever.assisted(["How much does a cabin cost?"] * len(recalled), recalled)
    assert {(one.answer, *one.sentences) for one in found} == {("150 pounds", FERRY[2])}


def test_a_question_near_the_topic_is_declined_though_plain_retrieval_answers_it(retriever):
    asked = ["In which year was the ferry built?"]
    assert retriever.assisted(asked, [FERRY[0]]) == [None]
    assert retriever.answer(asked) != [""]


def test_the_models_recall_decides_between_two_sentences_that_answer_equally_well(retriever):
    found = retriever.assisted(["When does the gate open?"] * 2, list(GATES.values()))
    assert [one.document.id for one in found] == list(GATES)


def test_a_question_with_no_words_is_declined(retriever):
    assert retriever.assisted(["?", "🙂"], ["", "!"]) == [None, None]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("When was Utrecht bombed?", True),
        ("Did Germany bomb Rotterdam before the Depart?", False),
        ("When Was The City Attacked?", False),
        ("Hello there. Could I know when it was bombed?", False),
    ],
)
def test_a_name_that_the_passage_lacks_is_noticed(question, expected):
    passage = Document("d", "Rotterdam", *join_sentences(["The Germans bombed it.", "It held the Départ."]), "train")
    assert names_another(question, passage) == expected
