import gzip
import json

import pytest

from raybias.corpus.extractive import build_corpus, load_squad
from raybias.corpus.records import NO_ANSWER
from raybias.corpus.splits import SplitShares, draw_splits
from raybias.corpus.store import load_corpus, save_corpus
from raybias.corpus.text.sentences import Splitter
from raybias.errors import InputError
from tests import tiny_reader as tiny

TEXT = "Zoë left Oslo.\r\nShe saw Lima. Then Oslo again."
ASKED = {"id": "q", "question": "What did she see?"}
LIMA = {"text": "Lima", "answer_start": 24}
COLUMNS = {"text": ["Lima"], "answer_start": [24]}
MRQA = {"qid": "q", "question": ASKED["question"], "answers": ["Lima"]}


def nested(*questions, text=TEXT):
    return json.dumps({"version": "v2.0", "data": [{"paragraphs": [{"context": text, "qas": questions}]}]}, indent=1)


LAYOUTS = {
    "1.1": nested(ASKED | {"answers": [LIMA]}),
    "2.0": nested(ASKED | {"answers": [LIMA], "is_impossible": False}),
    "flat": json.dumps(ASKED | {"context": TEXT, "answers": COLUMNS}),
    "flat, in a list": json.dumps({"data": [ASKED | {"context": TEXT, "answers": COLUMNS}]}),
    "pandas": json.dumps(ASKED | {"context": TEXT, "answers": COLUMNS | {"answer_start": [24.0]}}),
    "mrqa": '{"header": {"split": "dev"}}\n'
    + json.dumps({"context": TEXT, "qas": [MRQA | {"detected_answers": [{"text": "Lima", "char_spans": [[24, 27]]}]}]}),
}
SAVED = {
    "d.json": str.encode,
    "d.jsonl.gz": lambda text: gzip.compress(text.encode()),
    "windows.json": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "wide.json": lambda text: text.encode("utf-16"),
}


@pytest.fixture
def load(tmp_path):
    def load(content, name="d.json"):
        (tmp_path / name).write_bytes(SAVED[name](content))
        return load_squad(tmp_path / name, Splitter(), load.notes.append)

    load.notes = []
    return load


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_however_saved_gives_the_same_question(layout, name, load):
    corpus = load(LAYOUTS[layout], name)
    ((document,), (question,)) = corpus.documents, corpus.questions
    assert (document.text, load.notes) == (TEXT, [])
    assert (question.id, question.answers, question.span, question.position) == ("q", ("Lima",), (24, 28), 2)


def test_an_unanswerable_question_has_no_position_whatever_is_plausible(load):
    (question,) = load(nested(ASKED | {"answers": [], "plausible_answers": [LIMA], "is_impossible": True})).questions
    assert (question.answers, question.position, question.answerable) == (NO_ANSWER, None, False)


@pytest.mark.parametrize(
    ("text", "start", "span"),
    [("Lima", 0, (24, 28)), ("Oslo", 36, (35, 39)), ("Oslo", 22, None), ("Oslo", None, None), ("aw", 0, None)],
)
def test_a_wrong_offset_is_repaired_if_unambiguous_and_otherwise_reported_by_id(text, start, span, load):
    (question,) = load(nested(ASKED | {"id": "q7", "answers": [{"text": text, "answer_start": start}]})).questions
    assert (question.span, question.position is None) == (span, span is None)
    (note,) = load.notes
    assert note.endswith("q7")
    assert ("repaired" in note) == (span is not None)


def mrqa(context, *spans, text="Lima"):
    return json.dumps({"context": context, "qas": [MRQA | {"detected_answers": [{"text": text, "char_spans": spans}]}]})


@pytest.mark.parametrize(
    ("context", "sentences"),
    [
        ("[DOC] [TLE] Ports [PAR] Oslo is cold [PAR] Lima is dry.", ["Ports", "Oslo is cold", "Lima is dry."]),
        ("[PAR] [TLE] Ports [SEP] Oslo is cold.\n[PAR] Lima", ["Ports", "Oslo is cold.", "Lima"]),
        ('<P> Ports </P> <Tr> <Th colspan="2"> Dry </Th> <Td> Lima </Td> </Tr>', ["Ports", "Dry | Lima"]),
    ],
)
def test_mrqas_markers_go_and_its_spans_follow(context, sentences, load):
    corpus = load(mrqa(context, [context.index("Lima"), context.index("Lima") + 3]))
    ((document,), (question,)) = corpus.documents, corpus.questions
    assert (document.sentences, question.position, question.located_by) == (sentences, len(sentences), "offset")
    assert document.text[slice(*question.span)] == "Lima"
    assert load(nested(ASKED | {"answers": [LIMA]}, text=context)).documents[0].text == context


@pytest.mark.parametrize(
    ("text", "spans", "span"),
    [
        ("Oslo", [[9, 12], [35, 38]], None),
        ("Oslo", [[35, 38]], (35, 39)),
        ("saw  Lima", [[20, 27], [24, 27]], (20, 28)),
        ("Lima", [[20, 27]], (20, 28)),
        ("saw Lima", [[21, 28]], (20, 28)),
    ],
)
def test_an_mrqa_span_keeps_its_end_and_the_first_of_several_is_not_preferred(text, spans, span, load):
    assert load(mrqa(TEXT, *spans, text=text)).questions[0].span == span


def test_the_hubs_mrqa_is_read_as_the_original(load):
    detected = {"text": ["Lima"], "char_spans": [{"start": [24], "end": [27]}]}
    assert load(json.dumps(MRQA | {"context": TEXT, "detected_answers": detected})) == load(LAYOUTS["mrqa"])


def test_titles_are_decoded_and_articles_are_dealt_as_before(tmp_path):
    path = tiny.squad(tmp_path / "s.json")
    path.write_text(path.read_text().replace("Fleet_", "A_%26_%C3%A9_").replace("A_%26_%C3%A9_0", "100%_Love_50%de"))
    corpus = build_corpus({"train": path}, SplitShares(), Splitter(), print)
    assert [d.title for d in corpus.documents[1:3]] == ["100% Love 50%de", "A & é 1"]
    written = ["100% Love 50%de", *(f"A %26 %C3%A9 {n}" for n in range(1, 20))]
    drawn = draw_splits(zip(written, written, strict=True), SplitShares(), ())
    assert [d.split for d in corpus.documents[::2]] == [drawn[title] for title in written]


def test_an_estimated_start_is_not_trusted(load):
    (question,) = load(nested(ASKED | {"answers": [LIMA], "start_estimated": True})).questions
    assert (question.span, question.position, question.answers) == (None, None, ("Lima",))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "d.json: is empty"),
        (json.dumps(ASKED | {"context": TEXT, "answers": COLUMNS | {"text": []}}), "lists of one length"),
        (mrqa(TEXT, [1]), 'item 1 of "char_spans" cannot be'),
        ('{"data": []}', "holds no questions"),
        ('{"data": [\n{', "d.json:2: broken JSON"),
        (nested(ASKED), r'd.json:1, item 1, paragraph 1, question 1 \(id "q"\): "answers" is missing'),
        (nested(*[ASKED | {"answers": [LIMA]}] * 2), 'question 2: the id "q" is already used'),
        (nested(ASKED | {"answers": [LIMA | {"answer_start": "24"}]}), '"answer_start" cannot be "24"'),
        (nested(ASKED | {"answers": [LIMA | {"text": " "}]}), "its answer is blank"),
        (nested(ASKED | {"answers": [], "is_impossible": False}), "has no answers"),
        (nested(ASKED | {"answers": [LIMA]}, text=" "), '"context" must hold 1 to'),
    ],
)
def test_a_bad_file_is_named_with_its_place_and_cause(content, message, load):
    with pytest.raises(InputError, match=message):
        load(content)


def test_whole_articles_are_held_out_and_spans_survive_storage(tmp_path):
    corpus = tiny.corpus(tmp_path)
    assert len({(document.title, document.split) for document in corpus.documents}) == 20
    assert [len(corpus.questions_in(split)) for split in ("train", "val", "test")] == [96, 12, 12]
    save_corpus(corpus, tmp_path / "c", {})
    assert load_corpus(tmp_path / "c") == corpus


def test_a_share_too_small_to_hold_out_an_article_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"--val-share 0.01 of 20 article\(s\) holds out none"):
        build_corpus({"train": tiny.squad(tmp_path / "s.json")}, SplitShares(val_share=0.01), Splitter(), print)


def test_training_paragraphs_that_the_test_file_repeats_are_left_out(tmp_path):
    files, notes = {"train": tiny.squad(tmp_path / "s.json"), "test": tiny.squad(tmp_path / "t.json", ships=4)}, []
    corpus = build_corpus(files, SplitShares(), Splitter(), notes.append)
    assert (len({d.text for d in corpus.documents}), len(corpus.documents)) == (40, 40)
    assert (len(corpus.questions), len(corpus.questions_in("test"))) == (120, 12)
    assert "4 paragraph(s) are in the test file too, and are left out of train with their 12" in notes[0]
    with pytest.raises(InputError, match="every train paragraph is in the test file too"):
        build_corpus(dict.fromkeys(files, files["train"]), SplitShares(), Splitter(), print)


def test_articles_that_share_a_paragraph_share_a_split(tmp_path):
    path = tiny.squad(tmp_path / "s.json", ships=60)
    articles = json.loads(path.read_text())["data"]
    for number in range(0, 60, 6):  # chains of three articles
        for first in (number + 1, number + 3):
            articles[first + 1]["paragraphs"][0]["context"] = articles[first]["paragraphs"][0]["context"].upper()
    path.write_text(json.dumps({"data": articles}))
    corpus = build_corpus({"train": path}, SplitShares(), Splitter(), lambda _: None)
    assert len({(number // 6, d.split) for number, d in enumerate(corpus.documents)}) == 10
    assert len(corpus.questions) == 180
