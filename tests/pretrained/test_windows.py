import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from raybias.errors import InputError
from raybias.io.hub import ModelSource
from raybias.pretrained.reader.style import Style
from raybias.pretrained.reader.windows import Framer
from tests import tiny

SMALL = Style(max_tokens=48, overlap=12)


@pytest.fixture(scope="module", params=["wordpiece", "bytes"])
def framer(request, encoder):
    if request.param == "wordpiece":
        return Framer(encoder.tokenizer(), SMALL)
    from tokenizers.processors import RobertaProcessing

    tokenizer = tiny.tokenizer()
    tokenizer.backend_tokenizer.post_processor = RobertaProcessing(("</s>", 1), ("<s>", 0), add_prefix_space=False)
    return Framer(tokenizer, SMALL)


def labelled(window, text):
    first, last = (window.offsets[place - window.first] for place in window.label)
    return text[first[0] : last[1]]


def test_every_token_of_a_long_context_is_in_a_window_and_its_last_answer_is_labelled(framer):
    text = "Oslo Lima Rome. " * 40 + "Stop was Suva."
    windows = framer.windows("Stop?", text, answer=(len(text) - 5, len(text) - 1))
    assert len(windows) >= 5
    assert {tuple(span) for w in windows for span in w.offsets} == set(map(tuple, framer.tokens(text)[1]))
    assert [w.label for w in windows[:-2]] == [None] * (len(windows) - 2)
    assert labelled(windows[-1], text) == "Suva"


def test_an_answer_across_an_edge_is_labelled_only_in_the_window_that_holds_it_all(framer):
    text = "Oslo Lima Rome " * 30
    edge = framer.windows("Stop?", text)[0].offsets
    span = int(edge[-1, 0]), text.index(" ", int(edge[-1, 1]) + 1)
    first, second, *_ = framer.windows("Stop?", text, answer=span)
    assert first.label is None
    assert labelled(second, text) == text[slice(*span)]


def test_spaces_before_a_question_change_nothing(framer):
    plain, spaced = (framer.windows(question, "Oslo Lima.") for question in ("Stop?", " " * 1000 + "Stop?"))
    assert [(w.ids, w.types, w.first) for w in plain] == [(w.ids, w.types, w.first) for w in spaced]


def test_a_question_that_would_fill_the_window_is_shortened_and_named(framer, corpus):
    question, notes = replace(corpus.questions[0], id="long", text="Oslo " * 500), []
    windows = framer.windows(question.text, "Lima " * 100)
    assert max(len(window.ids) for window in windows) == SMALL.max_tokens
    assert windows[-1].offsets[-1, 1] >= 499
    framer.note_long_questions([question, replace(question, id="short", text="Oslo?")], notes.append)
    assert notes == [f"1 question(s) are cut to {framer.question_tokens} tokens: long"]


def test_an_overlap_that_leaves_no_room_is_refused(encoder):
    with pytest.raises(InputError, match="leave no room for a question"):
        Framer(encoder.tokenizer(), Style(max_tokens=48, overlap=40))


def test_a_window_is_what_the_tokenizer_makes_of_the_pair(framer):
    (window,) = framer.windows("Stop 2?", "Stop 2 was Lima.")
    expected = framer._tokenizer("Stop 2?", "Stop 2 was Lima.", return_token_type_ids=True)
    assert (window.ids, window.types) == (expected["input_ids"], expected["token_type_ids"])


def test_a_cased_model_without_a_tokenizer_config_keeps_its_case(encoder, tmp_path):
    shutil.copy(Path(encoder.name, "config.json"), tmp_path)
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nthe\nThe\n")
    assert ModelSource(str(tmp_path)).tokenizer().tokenize("The the") == ["The", "the"]


def test_a_special_token_in_a_text_is_text(encoder):
    tokenizer = encoder.tokenizer()
    (window,) = Framer(tokenizer, SMALL).windows("[SEP]?", "a [SEP] b")
    assert window.ids.count(tokenizer.sep_token_id) == 2


@given(st.lists(st.sampled_from(tiny.PLACES), min_size=1, max_size=150), st.data())
def test_any_short_answer_is_labelled_exactly_in_some_window(framer, words, data):
    first = data.draw(st.integers(0, len(words) - 1))
    text, answer, start = " ".join(words), " ".join(words[first : first + 2]), sum(len(w) + 1 for w in words[:first])
    windows = framer.windows("Stop?", text, answer=(start, start + len(answer)))
    assert {labelled(window, text) for window in windows if window.label} == {answer}
