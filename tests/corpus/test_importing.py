import gzip
import json
import unicodedata
from collections import Counter

import pytest

from raybias.corpus import jsonlines, text_files
from raybias.corpus.checks import warnings_about
from raybias.corpus.exporting import export_corpus
from raybias.corpus.importing import import_corpus
from raybias.corpus.splits import SplitShares
from raybias.errors import InputError
from tests.commands import ROOT, write_lines

FILM = ROOT.parent / "shared" / "data" / "wiki2023_film"
DOCUMENTS = [
    {"wiki_id": 1, "title": "Café", "text": "Café is a film. It stars Zoë. It earned 1.10 million."},
    {"wiki_id": 2, "title": "Noon (film)", "text": ["Noon is short.", "It opened in Lima."]},
]
STAR = {"wiki_id": 1, "question": "Who stars?", "answer": "Zoë"}


@pytest.fixture
def build(tmp_path):
    def build(documents=DOCUMENTS, questions=(), **by_split):
        files = [
            (write_lines(tmp_path / f"{split or 'qa'}.jsonl", *rows), split)
            for split, rows in {None: questions, **by_split}.items()
            if rows
        ]
        return import_corpus([write_lines(tmp_path / "docs.jsonl", *documents)], files, SplitShares())

    return build


def numbered(count):
    documents = [{"title": f"Film {n}", "text": f"It is number {n}."} for n in range(count)]
    questions = [{"title": f"Film {n}", "question": f"{w} {n}?", "answer": str(n)} for n in range(count) for w in "AB"]
    return documents, questions


def test_a_question_finds_its_document_by_id_then_title_then_mention(build):
    corpus = build(
        questions=[
            STAR,
            {"title": "Noon (film)", "question": "Where?", "answer": "Lima"},
            {"question": "How long is Noon?", "answer": "Brief", "index": 0},
            {"wiki_id": 2, "question": "Is it good?", "answer": "Yes"},
            {"question": "Who knows?", "answer": "Nobody"},
        ]
    )
    assert [(q.document_id, q.position, q.located_by) for q in corpus.questions] == [
        ("1", 2, "answer_text"),
        ("2", 2, "answer_text"),
        ("2", 1, "given"),
        ("2", None, None),
        (None, None, None),
    ]
    assert corpus.summary()["unlocated"] == 2


def test_indexes_counted_from_one_and_repeated_questions_draw_warnings(build):
    assert warnings_about(build(questions=[STAR | {"index": 1}])) == []
    shifted, repeated = warnings_about(build(questions=[STAR | {"index": 2}, STAR, STAR]))
    assert shifted.startswith("1 question(s) have their answer in another sentence")
    assert repeated.startswith("2 question(s) repeat")


def test_numeric_answers_stay_as_typed(tmp_path):
    (tmp_path / "qa.jsonl").write_text('{"wiki_id": 1.0, "question": "How much?", "answer": 1.10}')
    docs = write_lines(tmp_path / "docs.jsonl", *DOCUMENTS)
    (question,) = import_corpus([docs], [(tmp_path / "qa.jsonl", None)], SplitShares()).questions
    assert (question.answers, question.position) == (("1.10",), 3)


def test_splits_are_by_document_and_ignore_the_order_of_lines(build):
    documents, questions = numbered(50)
    corpus = build(documents, questions)
    splits = {document.id: document.split for document in corpus.documents}
    assert Counter(splits.values()) == {"train": 40, "val": 5, "test": 5}
    assert all(question.split == splits[question.document_id] for question in corpus.questions)
    assert {d.id: d.split for d in build(documents[::-1], questions[::-1]).documents} == splits


def test_a_given_test_file_is_the_whole_test_split(build):
    documents, questions = numbered(23)
    corpus = build(documents, questions[:40], test=questions[40:])
    assert [d.id for d in corpus.documents if d.split == "test"] == ["Film 20", "Film 21", "Film 22"]
    assert Counter(q.split for q in corpus.questions) == {"train": 36, "val": 4, "test": 6}


def test_files_that_name_no_documents_keep_their_own_splits_through_an_export(build, tmp_path):
    rows = [[{"question": f"{word} about Noon?", "answer": "Lima"}] for word in ("One", "Two", "Three")]
    corpus = build(questions=rows[0], val=rows[1], test=rows[2])
    assert [question.split for question in corpus.questions] == ["train", "val", "test"]
    assert reimported(corpus, tmp_path).fingerprint == corpus.fingerprint


def test_a_document_in_two_splits_is_refused(build):
    with pytest.raises(InputError, match=r"qa.jsonl:1: \"Café\" also has test questions"):
        build(questions=[STAR], test=[STAR])
    with pytest.raises(InputError, match=r"test.jsonl:1: this is a test question, but .*val.jsonl:1"):
        build(val=[STAR], test=[STAR])


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        (STAR | {"wiki_id": 9}, 'no document has the id "9"'),
        ({"title": "Nope", "question": "Q?", "answer": "A"}, 'no document has the title "Nope"'),
        (STAR | {"answer": " "}, '"answer" is missing or empty'),
        ({"wiki_id": 1, "query": "Q?", "answer": "A"}, '"question" is missing or empty; this line has: wiki_id, query'),
        (STAR | {"answer": True}, '"answer" must be text'),
        (STAR | {"index": 3}, '"index" is 3, but "Café" has 3 sentences'),
        (STAR | {"index": -1}, '"index" must be a sentence number'),
        (STAR | {"split": "tset"}, '"split" must be train, val or test'),
    ],
)
def test_a_bad_question_is_named_by_file_line_and_cause(build, question, cause):
    with pytest.raises(InputError, match=f"qa.jsonl:2: {cause}"):
        build(questions=[STAR, question])


def test_repeated_ids_and_ambiguous_titles_are_refused(build):
    with pytest.raises(InputError, match=r"docs.jsonl:3: .* already at .*docs.jsonl:1"):
        build([*DOCUMENTS, DOCUMENTS[0]])
    with pytest.raises(InputError, match='add a "document_id"'):
        build([*DOCUMENTS, DOCUMENTS[0] | {"wiki_id": 3}], [{"title": "Café", "question": "Q?", "answer": "A"}])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"title": "A", "text": "B"', "broken JSON at column 27"),
        (b"[1]", "expected JSON Lines"),
        (b'"text"', "expected a JSON object"),
        (b'{"title": "A", "Title": "B"}', '"title" is given twice'),
        (b'{"title": "\\ud83d", "text": "B"}', "holds half of a surrogate pair"),
        (b'{"title": "\xc3\xa9\xff"}', "is not valid UTF-8"),
        (b'{"title": "A", "text": ["B.", ""]}', 'item 2 of "text" is empty'),
    ],
)
def test_a_broken_line_is_named_by_file_line_and_cause(tmp_path, line, cause):
    (tmp_path / "docs.jsonl").write_bytes(b'{"title": "T", "text": "Fine."}\n\n' + line)
    with pytest.raises(InputError, match=f"docs.jsonl:3: {cause}"):
        import_corpus([tmp_path / "docs.jsonl"], [], SplitShares())


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp1252"),
        lambda text: text.replace("\n", "\r\n\r\n").encode(),
        lambda text: text.replace('"title"', '"Title"').replace("wiki_id", "Wiki ID").rstrip().encode(),
        lambda text: unicodedata.normalize("NFD", text).replace("is a", "is\u00a0a").encode(),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_corpus(build, tmp_path, save):
    clean = build()
    (tmp_path / "saved").write_bytes(save((tmp_path / "docs.jsonl").read_text("utf-8")))
    assert import_corpus([tmp_path / "saved"], [], SplitShares()) == clean


def test_input_past_a_limit_is_refused(build, monkeypatch):
    with pytest.raises(InputError, match=r"docs\.jsonl:1: the line is longer than the limit"):
        build([{"title": "T", "text": "a" * jsonlines.MAX_LINE_CHARACTERS}])
    monkeypatch.setattr(text_files, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        build()


def reimported(corpus, tmp_path):
    out = tmp_path / "export"
    export_corpus(corpus, out, overwrite=False)
    return import_corpus([out / "documents.jsonl"], [(out / "questions.jsonl", None)], SplitShares(seed=9))


def test_an_export_counts_from_zero_and_imports_back(build, tmp_path):
    corpus = build(questions=[STAR, STAR | {"answer": ["Nobody", "No one"]}])
    assert reimported(corpus, tmp_path).fingerprint == corpus.fingerprint
    rows = [json.loads(line) for line in (tmp_path / "export/questions.jsonl").read_text("utf-8").splitlines()]
    assert [(row["title"], row["answer"], row["index"]) for row in rows] == [
        ("Café", "Zoë", 1),
        ("Café", "Nobody", None),
    ]


@pytest.mark.skipif(not FILM.exists(), reason="the Wiki2023 film files are not beside the checkout")
def test_the_film_files_import_whole(tmp_path):
    corpus = import_corpus(
        [FILM / "train.doc.jsonl", FILM / "test.doc.jsonl"],
        [(FILM / "train.qa.jsonl", None), (FILM / "test.qa.jsonl", "test")],
        SplitShares(),
    )
    assert (len(corpus.documents), len(corpus.questions), len(corpus.questions_in("test"))) == (1976, 13_346, 1743)
    sentences = {document.id: document.sentences for document in corpus.documents}
    holding = [[k for k, s in enumerate(sentences[q.document_id], 1) if q.answers[0] in s] for q in corpus.questions]
    located = [(q.position, found) for q, found in zip(corpus.questions, holding, strict=True) if q.position and found]
    assert len(located) > 7000
    assert sum(position in found for position, found in located) / len(located) > 0.995
    assert reimported(corpus, tmp_path).fingerprint == corpus.fingerprint
