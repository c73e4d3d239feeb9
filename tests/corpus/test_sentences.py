import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from raybias.corpus.locate.in_document import Query, locate
from raybias.corpus.text.sentences import Splitter
from raybias.corpus.text.words import TitleIndex
from raybias.documents.lines import looks_like_heading
from raybias.errors import InputError

CASES = [line.split("\t") for line in Path(__file__).with_name("sentences.tsv").read_text("utf-8").splitlines()]


def split(text, title="Title"):
    return [text[start:end] for start, end in Splitter().spans(text, title)]


@pytest.mark.parametrize(
    "sentences",
    [
        ["It was made by George C. Wolfe.", "Dr. No liked it."],
        ["He left.", '"Rustin" came next.', "(It won.)"],
        ["Are You There God? It's Me, Margaret. is a film.", "It is long."],
        ["J.R.R. Tolkien met Sgt. Pepper and É. Zola.", "See No. 5, approx. 3 ft. away.", "He said no.", "Fine."],
        ["He fought in World War I.", "He left the U.S.", "The fire was lit.", "Yahoo! is a firm."],
        ["Dada (lit. The Father) is a film.", "It won."],
        ["She has a Ph.D. in law, music, etc. and sings.", "Nobody minded."],
    ],
)
def test_sentences_end_where_a_reader_would_end_them(sentences):
    assert split(" ".join(sentences), "Are You There God? It's Me, Margaret. (film)") == sentences


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("# Leave\nStaff get leave.", ["# Leave", "Staff get leave."]),
        ("Annual leave\nStaff get 30 days\n\nAsk Ann.", ["Annual leave", "Staff get 30 days", "Ask Ann."]),
        (
            "Bring:\n- a rope\n- a map\n1. Go. Wait\n2. Return",
            ["Bring:", "- a rope", "- a map", "1. Go.", "Wait", "2. Return"],
        ),
        (
            "The sum of them all, when the year had come to its end, was\n15. Good.",
            ["The sum of them all, when the year had come to its end, was\n15.", "Good."],
        ),
        ("It was made by\nAnn Lee. It is\nlong.", ["It was made by\nAnn Lee.", "It is\nlong."]),
        (
            "今日は晴れ。「はい。」と言った。明天下雨\uff01好。",
            ["今日は晴れ。", "「はい。」と言った。", "明天下雨\uff01", "好。"],
        ),
    ],
)
def test_headings_list_items_and_ideographic_stops_are_boundaries_and_wrapped_lines_are_not(text, sentences):
    assert split(text) == sentences


@pytest.mark.parametrize(("language", "marked"), CASES, ids=[f"{n}-{case[0]}" for n, case in enumerate(CASES, 1)])
def test_borders_are_right_in_many_languages(language, marked):
    text = marked.replace("|", "" if language in ("ja", "zh") else " ")
    assert "|".join(text[start:end] for start, end in Splitter(language).spans(text, "Title")) == marked


def test_text_in_lower_case_is_still_cut():
    assert split("we came. it was shut! we left.") == ["we came.", "it was shut!", "we left."]


def test_a_long_paragraph_is_cut_as_its_parts_are():
    sentences = ["Zoë met Dr. Ruiz at the café.", "Guests left."] * 1000
    assert split(" ".join(sentences)) == sentences


def test_a_long_word_is_one_word_to_the_splitter_and_to_spacy():
    word = "ACGT" * 20000 + "-x"
    assert split(f"It reads {word}. Genes vary.") == [f"It reads {word}.", "Genes vary."]
    assert [token.text for token in Splitter().nlp(f"See {word} now.")] == ["See", word, "now", "."]


def test_cutting_by_rules_does_not_wait_for_spacy_to_load():
    code = "import sys, raybias.corpus.text.sentences as s; s.Splitter('de').spans('Ja.', '')"
    code += "; print('spacy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_a_short_line_that_ends_in_any_scripts_stop_is_no_heading():
    lines = ["यह एक किताब है।", "یہ کتاب ہے\u06d4", "„Es ist zu.“", "इतिहास"]
    assert [looks_like_heading(line, "") for line in lines] == [False, False, False, True]


def test_the_language_and_the_pipeline_can_be_chosen(tmp_path):
    import spacy

    text = "Er kam am 3. Mai; sie blieb."
    nlp = spacy.blank("de")
    nlp.add_pipe("sentencizer", config={"punct_chars": [";"]})
    nlp.to_disk(tmp_path)
    splitters = (Splitter("en"), Splitter("de-CH"), Splitter("de", str(tmp_path)))
    assert [text[: splitter.spans(text, "T")[0][1]] for splitter in splitters] == [
        "Er kam am 3.",
        text,
        "Er kam am 3. Mai;",
    ]
    for wrong, message in [
        (Splitter("english"), "--language english"),
        (Splitter(pipeline="nope"), "is not installed"),
    ]:
        with pytest.raises(InputError, match=message):
            wrong.spans(text, "T")


@pytest.mark.parametrize(
    "sentences",
    [
        ["They play roles.", "The music is new."],
        ["It stars two brothers in the lead roles.", "Filming began in early June."],
        ["Work on it began in January 2021.", "Northwind opened on 2 June."],
        ["It tells of Ana (Eva Lind).", "The cast is small."],
        ["It was made by Eva Lind.", "Half-Moon, her second film, won a prize."],
        ["Each of these steps returns a mylib.Frame with the same number of rows."],
        ["For counting words we prefer collections.Counter over a plain old dictionary."],
        ["In most programs the mylib.Frame class holds all of the data."],
        ["Pass max_rows to the mylib.Frame when you build it."],
        ["It was made together with Dr.Lind and her two sons."],
    ],
)
def test_a_missing_space_after_a_full_stop_still_ends_the_sentence_but_a_dotted_name_does_not(sentences):
    assert split("".join(sentences)) == sentences


@given(st.text(alphabet='aB .?!"(\n\u00e9#1-\u3002', max_size=60) | st.text(max_size=30))
def test_no_text_is_lost(text):
    assert "".join("".join(split(text)).split()) == "".join(text.split())


@pytest.mark.parametrize(
    ("answer", "position"),
    [("ANNA  lind", 1), ("Oslo.", 2), ("2023", None), ("Ann", None), ("5", None), ("1.5 million", 3), ("?", None)],
)
def test_an_answer_is_located_only_where_its_words_stand_in_one_sentence(answer, position):
    sentences = ["A 2023 film by Anna Lind.", "It opened in Oslo in 2023.", "It cost $1.5 million."]
    assert locate([Query("T", sentences, "Q?", [answer])], None)[0][0] == position


def test_words_that_differ_only_in_their_vowel_signs_do_not_match():
    queries = [Query("T", ["यह काम है।"], "Q?", [answer]) for answer in ("काम", "कीमा")]
    assert [position for position, _ in locate(queries, None)] == [1, None]


def test_a_question_mentions_the_longest_title_unless_two_tie():
    index = TitleIndex([("a", "Cobweb (2023 film)"), ("b", "Cobweb (Korean film)"), ("c", "Air"), ("d", "Air Force")])
    asked = ["Who made Air Force?", "Who made 'air'?", "Who made Cobweb?", "Who made the chair?"]
    assert [index.mentioned_in(question) for question in asked] == ["d", "c", None, None]
