import math
from dataclasses import replace

import pytest

from raybias.corpus.records import NO_ANSWER, Corpus, Document, Question, join_sentences
from raybias.corpus.rewriting.protocol import numbered
from raybias.errors import RunError
from raybias.pretrained.reader.predictions import predict
from raybias.pretrained.reader.spans import Answer, Query, answer_all
from raybias.pretrained.reader.style import Style
from tests.tiny_reader import Scripted

SHIP = Document("d", "Ship", *join_sentences(["Doha left Oslo.", "It passed Lima, Rome.", "It reached Lima."]), "test")
REWRITES = numbered(["Doha left Oslo.", "Doha passed Lima, Rome.", "Doha reached Suva."])
BY_SENTENCE = Style(unit="sentence", force=False)


@pytest.fixture
def read(encoder):
    def read(script, style=BY_SENTENCE, question="Which port?", document=SHIP):
        query = Query(question, document, REWRITES if style.unit == "sentence" else None)
        return next(answer_all(Scripted(encoder.tokenizer(), style, script), style, [query], 2))

    return read


@pytest.mark.parametrize("style", [Style(), BY_SENTENCE, Style(unit="sentence", one_softmax=True)])
def test_an_answer_carries_its_sentence_and_its_offsets_in_the_original(style, read):
    answer, forced = read({"lima": (9, 0), "rome": (0, 9)}, style)
    assert answer == forced
    assert replace(answer, confidence=0) == Answer("Lima, Rome", 0, 2, "It passed Lima, Rome.", 26, 36)


def test_confidence_is_the_spans_probability(read):
    answer = read({"oslo": (math.log(4), math.log(4))})[0]
    assert (answer.text, answer.confidence) == ("Oslo", pytest.approx((4 / 8) ** 2))


def test_words_that_only_a_rewrite_has_get_no_offsets_and_those_it_borrowed_point_to_their_source(read):
    invented, borrowed = read({"suva": (9, 9)})[0], read({"doha": (9, 9), "left": (8, 0), "passed": (8, 0)})[0]
    assert (invented.text, invented.position, invented.start, invented.end) == ("Suva", 3, None, None)
    assert (borrowed.text, borrowed.position, borrowed.start, borrowed.end) == ("Doha", 3, 0, 4)


def test_it_abstains_only_if_every_sentence_does_and_forcing_gives_the_likeliest(read):
    script = {"[CLS]": (5, 5), "rome": (4, 4)}
    assert [answer.text for answer in read(script)] == ["", "Rome"]
    assert read(script, Style(unit="sentence"))[0].text == "Rome"
    assert read(script | {"oslo": (6, 6)})[0].text == "Oslo"


def test_a_span_never_lies_in_the_question_runs_backwards_or_grows_too_long(read):
    assert read({"perth": (9, 9), "oslo": (1, 1)}, question="Perth?")[0].text == "Oslo"
    assert read({"oslo": (9, 1), "left": (0, 8)}, Style())[0].text == "Oslo"
    script = {"oslo": (9, 1), "rome": (0, 8)}
    texts = [read(script, Style(max_answer_tokens=most))[0].text for most in (6, 7)]
    assert texts == ["Oslo", "Oslo. It passed Lima, Rome"]


def test_the_last_of_many_windows_is_read(read):
    long = Document("d", "", *join_sentences(["It left Oslo."] * 200 + ["It reached Suva."]), "test")
    answer = read({"suva": (9, 9)}, Style(), document=long)[0]
    assert (answer.text, answer.position, long.text[answer.start : answer.end]) == ("Suva", 201, "Suva")


def test_scores_that_are_not_numbers_are_an_error(read):
    with pytest.raises(RunError, match="not finite"):
        read({"oslo": (math.nan, 0)})


@pytest.mark.parametrize(
    ("gold", "position", "script", "outcome"),
    [
        (("Oslo",), 1, {"oslo": (9, 9)}, "right"),
        (("Oslo",), 1, {"left": (9, 9)}, "wrong span"),
        (("Oslo",), 1, {"rome": (9, 9)}, "wrong sentence"),
        (("Oslo",), 1, {"[CLS]": (9, 9)}, "abstained"),
        (("reached Lima",), 3, {"suva": (9, 9)}, "lost in rewriting"),
        (NO_ANSWER, None, {"[CLS]": (9, 9)}, "right"),
        (NO_ANSWER, None, {"oslo": (9, 9)}, "answered an unanswerable"),
    ],
)
def test_each_answer_is_told_how_it_went(gold, position, script, outcome, encoder):
    corpus = Corpus((SHIP,), (Question("q", "d", "Which port?", gold, position, position and "offset", "test"),))
    model = Scripted(encoder.tokenizer(), BY_SENTENCE, script)
    (prediction,) = predict(model, BY_SENTENCE, corpus, corpus.questions, {"d": REWRITES}, 8)
    assert prediction.reading["outcome"] == outcome
