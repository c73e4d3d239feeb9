import gzip
import json
import unicodedata
from collections import Counter

import pytest

from raybias.corpus.checks import warnings_about
from raybias.corpus.default_models import ENCODER
from raybias.corpus.export import export_corpus
from raybias.corpus.importer import Importer
from raybias.corpus.splits import SplitShares
from raybias.errors import InputError
from raybias.io import text_files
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
        return Importer().run([write_lines(tmp_path / "docs.jsonl", *documents)], files)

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


def test_rising_numbers_that_no_answer_bears_out_are_no_positions(build):
    asked = [{"wiki_id": 2, "question": f"Is it {n}?", "answer": "Yes", "index": n} for n in range(2)]
    assert [question.position for question in build(questions=asked).questions] == [None, None]


@pytest.mark.parametrize(
    ("name", "rest", "asked"),
    [("prompt", "Who?", "Say.\nWho?"), ("instruction", "<noinput>", "Say.")],
)
def test_an_input_follows_its_instruction(build, name, rest, asked):
    assert build(questions=[{name: "Say.", "input": rest, "output": "Lima"}]).questions[0].text == asked


def test_a_stray_index_is_not_trusted_and_repeated_training_questions_draw_a_warning(build, capsys):
    assert [w for w in warnings_about(build(questions=[STAR | {"index": 1}])) if "too few" not in w] == []
    corpus = build(questions=[STAR | {"index": 2}, *[STAR | {"index": 1}] * 2])
    assert [(q.position, q.located_by) for q in corpus.questions] == [(None, None), (2, "given"), (2, "given")]
    assert "1 question(s) are left unlocated" in capsys.readouterr().out
    assert warnings_about(corpus)[0].startswith("2 question(s) repeat")


@pytest.mark.parametrize("rows", [1, 2, 200])
def test_an_index_that_counts_from_one_is_refused_even_beside_a_right_file(build, rows):
    with pytest.raises(InputError, match=r'test.jsonl:1: "index" must count from 0'):
        build(
            questions=[{"wiki_id": 2, "question": "Where?", "answer": "Lima", "index": 1}] * 300,
            test=[STAR | {"index": 2}] * rows,
        )


def test_indexes_that_count_other_sentences_are_refused(build):
    with pytest.raises(InputError, match=r"qa.jsonl:1: 5 answers, such as this, stand in another sentence"):
        build(questions=[STAR | {"index": 0}] * 5)


def test_what_would_spoil_an_experiment_draws_a_warning(build):
    documents, questions = numbered(400)
    assert warnings_about(build(documents, questions)) == []
    twins = [*documents, documents[0] | {"title": "Twin"}, {"id": "x", "title": "film 399", "text": "Other."}]
    text, title, leak, *small = warnings_about(build(twins, questions[:4], test=[questions[8] | {"question": "a 0"}]))
    assert (text[:20], title[:19]) == ("1 document(s) repeat", "1 document(s) share")
    assert leak == '1 question(s) also stand in another split; the first is "a 0"'
    assert small[1].startswith("too few test questions to read a position's score: 1 at 1")


def test_similarity_locates_what_the_text_cannot_and_ignores_the_title(tmp_path):
    title = "The Glass Orchard of Valparaiso"
    text = f"{title} is a 2023 film. It earned $4 million in cinemas. Critics praised it. It opened in Lima in 2023."
    rows = [
        {"question": f"How did reviewers receive {title}?", "answer": "Positively"},
        {"question": f"When did {title} open in Lima?", "answer": "2023"},
        {"question": f"Where did {title} open?", "answer": "Lima"},
        {"title": title, "question": "Which enzyme digests starch?", "answer": "Amylase"},
    ]
    files = (
        [write_lines(tmp_path / "d.jsonl", {"title": title, "text": text})],
        [(write_lines(tmp_path / "q.jsonl", *rows), None)],
    )
    corpus = Importer(encoder=ENCODER).run(*files)
    found = [(q.position, q.located_by) for q in corpus.questions]
    assert found == [(3, "similarity"), (4, "similarity"), (4, "answer_text"), (None, None)]
    assert reimported(corpus, tmp_path).questions == corpus.questions


def test_numeric_answers_stay_as_typed(tmp_path):
    (tmp_path / "qa.jsonl").write_text('{"wiki_id": 1.0, "question": "How much?", "answer": 1.10}')
    docs = write_lines(tmp_path / "docs.jsonl", *DOCUMENTS)
    (question,) = Importer().run([docs], [(tmp_path / "qa.jsonl", None)]).questions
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
        ({"wiki_id": 1, "ask": "Q?", "answer": "A"}, '"question" is missing or empty; this line has: wiki_id, ask'),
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
        (b"[1]", "expected a JSON object"),
        (b'"text"', "expected a JSON object"),
        (b'{"title": "A", "Title": "B"}', '"title" is given twice'),
        (b'{"title": "\\ud83d", "text": "B"}', "holds half of a surrogate pair"),
        (b'{"title": "\xc3\xa9\xff"}', "is not valid UTF-8"),
        (b'{"title": "A", "text": ["B.", ""]}', 'item 2 of "text" is missing or empty'),
    ],
)
def test_a_broken_line_is_named_by_file_line_and_cause(tmp_path, line, cause):
    (tmp_path / "docs.jsonl").write_bytes(b'{"title": "T", "text": "Fine."}\n\n' + line)
    with pytest.raises(InputError, match=f"docs.jsonl:3: {cause}"):
        Importer().run([tmp_path / "docs.jsonl"], [])


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n\r\n").encode(),
        lambda text: text.replace('"title"', '"Title"').replace("wiki_id", "Wiki ID").rstrip().encode(),
        lambda text: unicodedata.normalize("NFD", text).replace("is a", "is\u00a0a").encode(),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_corpus(build, tmp_path, save):
    clean = build()
    (tmp_path / "saved").write_bytes(save((tmp_path / "docs.jsonl").read_text("utf-8")))
    assert Importer().run([tmp_path / "saved"], []) == clean


def test_input_past_a_limit_is_refused(build, monkeypatch):
    with pytest.raises(InputError, match=r"docs\.jsonl:1: the line is longer than the limit"):
        build([{"title": "T", "text": "a" * text_files.MAX_LINE_CHARACTERS}])
    monkeypatch.setattr(text_files, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        build()


def reimported(corpus, tmp_path):
    out = tmp_path / "export"
    export_corpus(corpus, out)
    return Importer(SplitShares(seed=9)).run([out / "documents.jsonl"], [(out / "questions.jsonl", None)])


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
    corpus = Importer().run(
        [FILM / "train.doc.jsonl", FILM / "test.doc.jsonl"],
        [(FILM / "train.qa.jsonl", None), (FILM / "test.qa.jsonl", "test")],
    )
    # One training film has the text of a test film.
    (copy,) = (d for d in corpus.documents if d.title == "Princess Principal: Crown Handler")
    rows = map(json.loads, (FILM / "train.qa.jsonl").read_text("utf-8").splitlines())
    twin = [row for row in rows if str(row["wiki_id"]) == copy.id]
    assert copy.split == "test"
    assert (len(corpus.documents), len(corpus.questions), len(corpus.questions_in("test"))) == (
        1976,
        13_346 - len(twin),
        1743,
    )
    sentences = {document.id: document.sentences for document in corpus.documents}
    holding = [[k for k, s in enumerate(sentences[q.document_id], 1) if q.answers[0] in s] for q in corpus.questions]
    located = [(q.position, found) for q, found in zip(corpus.questions, holding, strict=True) if q.position and found]
    assert len(located) > 7000
    assert sum(position in found for position, found in located) / len(located) > 0.995
    assert reimported(corpus, tmp_path).fingerprint == corpus.fingerprint
