import pytest
from hypothesis import given
from hypothesis import strategies as st

from raybias.corpus.locate import TitleIndex, locate_answer
from raybias.corpus.sentences import sentence_spans


def split(text, title="Title"):
    return [text[start:end] for start, end in sentence_spans(text, title)]


@pytest.mark.parametrize(
    "sentences",
    [
        ["It was made by George C. Wolfe.", "Dr. No liked it."],
        ["He left.", '"Rustin" came next.', "(It won.)"],
        ["Are You There God? It's Me, Margaret. is a film.", "It is long."],
    ],
)
def test_sentences_end_where_a_reader_would_end_them(sentences):
    assert split(" ".join(sentences), "Are You There God? It's Me, Margaret. (film)") == sentences


def test_a_missing_space_after_a_full_stop_still_ends_the_sentence():
    assert split("They play roles.The music is new.") == ["They play roles.", "The music is new."]


@given(st.text(alphabet='aB .?!"(\n\u00e9', max_size=60))
def test_no_text_is_lost(text):
    assert "".join("".join(split(text)).split()) == "".join(text.split())


@pytest.mark.parametrize(
    ("answer", "position"),
    [("ANNA  lind", 1), ("Oslo.", 2), ("2023", None), ("Ann", None), ("5", None), ("1.5 million", 3), ("?", None)],
)
def test_an_answer_is_located_only_where_its_words_stand_in_one_sentence(answer, position):
    sentences = ["A 2023 film by Anna Lind.", "It opened in Oslo in 2023.", "It cost $1.5 million."]
    assert locate_answer(sentences, [answer]) == position


def test_a_question_mentions_the_longest_title_unless_two_tie():
    index = TitleIndex([("a", "Cobweb (2023 film)"), ("b", "Cobweb (Korean film)"), ("c", "Air"), ("d", "Air Force")])
    asked = ["Who made Air Force?", "Who made 'air'?", "Who made Cobweb?", "Who made the chair?"]
    assert [index.mentioned_in(question) for question in asked] == ["d", "c", None, None]
