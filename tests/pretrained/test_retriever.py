"""Retrieval and assisted answers, with the real encoder, ranker and reader."""

from pathlib import Path

import pytest

from raybias.corpus.importer import Importer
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


@pytest.fixture(scope="module")
def bakery():
    handbook = Path(__file__).parents[2] / "examples/bakery/handbook.md"
    return Retriever(Importer(encoder=None, note=print).run([handbook], []).documents)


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


def test_everyday_wordings_are_answered_though_they_share_few_words_with_their_sentence(bakery):
    found = bakery.assisted(["Who should I call if I am running late?", "How do I turn off the gas?"], ["", ""])
    assert [one.answer for one in found] == ["the duty baker", "with the yellow lever behind the proving cabinet"]
    assert all(one.log_odds > 0 for one in found)


def test_a_doubtful_answer_is_given_only_if_the_model_recalls_the_same_sentence(bakery):
    recalled = ["Salaries reach your account on the 25th of each month.", "Cuts are covered with blue plasters.", ""]
    found = bakery.assisted(["When is payday?"] * 3, recalled)
    assert [one and one.answer for one in found] == ["25th of each month", None, None]
    assert found[0].log_odds < 0


def test_a_sentence_that_search_and_model_agree_on_is_declined_if_it_answers_another_question(bakery):
    assert bakery.assisted(["How often is the cold room cleaned?"], ["The cold room is kept below 4 degrees."]) == [
        None
    ]


def test_a_question_with_no_words_is_declined(retriever):
    assert retriever.assisted(["?", "🙂"], ["", "!"]) == [None, None]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("When was Utrecht bombed?", True),
        ("Did Germany bomb Rotterdam before the Depart?", False),
        ("When was the HQ of the NATO staff bombed?", False),
        ("When was the B52 bombed?", True),
        ("When Was The City Attacked?", False),
        ("Hello there. Could I know when it was bombed?", False),
    ],
)
def test_a_name_that_the_passage_lacks_is_noticed(question, expected):
    passage = Document("d", "Rotterdam", *join_sentences(["The Germans bombed it.", "It held the Départ."]), "train")
    assert names_another(question, passage) == expected
