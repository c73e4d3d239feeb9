import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from raybias.corpus.importing import Importer
from raybias.corpus.reading import passages
from raybias.corpus.reading.blocks import Block
from raybias.corpus.records import UNDER
from raybias.corpus.sentences import Splitter
from raybias.errors import InputError
from tests.commands import HANDBOOK, write_lines

EXPECTED = [
    ("rules > Pay", ["Staff at the Café get 30 coins.", "Bonus pay is rare."]),
    ("rules > Pay > Extras", ["Lunch is free", "Tea costs 2 coins"]),
]
MARKDOWN = """---
tags: [a]
---
# Rules
## Pay
Staff at the **Café** get
[30 coins](http://example.invalid). Bonus pay is rare.<!-- secret -->

### Extras
- Lunch is free
- Tea costs 2 coins
"""
TEXT = """Rules
=====

Pay
---
Staff at the Café get 30
coins. Bonus pay is rare.

Extras

- Lunch is free
- Tea costs 2 coins"""
HTML = """<html><head><title>T</title><style>p {}</style></head><body><nav><a>Home</a></nav><h1>Rules</h1><h2>Pay</h2>
<div>Staff at the Caf&eacute; get <b>30</b>&nbsp;coins.<script>go()</script> Bonus pay is rare.</div>
<h3><span>Extras</span></h3><ul><li>Lunch is free<li>Tea costs 2 coins</ul>"""


def shape(corpus):
    return [(d.title.replace(UNDER, " > "), [s.removeprefix("- ") for s in d.sentences]) for d in corpus.documents]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"), [("rules.md", MARKDOWN), ("rules.txt", TEXT), ("rules.HTML", HTML)], ids="mth"
)
def test_a_file_becomes_passages_under_its_headings_however_it_was_saved(tmp_path, name, text, encoding):
    (tmp_path / name).write_text(text, encoding, newline="\n" if encoding == "utf-8" else "\r\n")
    corpus = Importer(passage_words=15).run([tmp_path])
    assert shape(corpus) == EXPECTED
    assert corpus.documents[0].source == f"{name}:{2 if text == HTML else 6}"


@pytest.mark.parametrize(
    ("name", "text", "sentences"),
    [
        ("a.md", "Use no <script> or List<T>.\n\nIt is ~~40~~ 50.", ["Use no <script> or List<T>.", "It is 50."]),
        ("a.md", "+++\ntitle = 'x'\n\n+++\n|A|B|\n|-|-|\n||2|", ["A | B", "| 2"]),
        ("a.html", "<head><main>It is 10<sup>3</sup><br>Or so</html><p hidden>More.", ["It is 10^3", "Or so", "More."]),
        ("a.html", "<font size=2>Go.<br>" * 3000, ["Go."] * 3000),
    ],
    ids=["tags", "table", "loose", "deep"],
)
def test_markup_neither_swallows_nor_changes_text(tmp_path, name, text, sentences):
    (tmp_path / name).write_text(text)
    assert [s for document in Importer().run([tmp_path]).documents for s in document.sentences] == sentences


def test_a_word_file_gives_its_tables_and_tracked_insertions_but_not_its_deletions(tmp_path):
    document = docx.Document()
    document.add_heading("Pay", 1)
    paragraph = document.add_paragraph("Staff get ")
    for tag, text in {"del": "20", "ins": "30 coins."}.items():
        change = docx.oxml.OxmlElement(f"w:{tag}")
        change.append(paragraph.add_run(text)._r)
        paragraph._p.append(change)
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ("Tea", "2 coins"), strict=True):
        cell.text = text
    document.save(tmp_path / "rules.docx")
    assert shape(Importer().run([tmp_path / "rules.docx"])) == [
        ("rules > Pay", ["Staff get 30 coins.", "Tea | 2 coins"])
    ]


def test_each_section_of_the_handbook_is_a_passage_of_six_sentences():
    corpus = Importer().run([HANDBOOK])
    assert [len(document.spans) for document in corpus.documents] == [6] * 40
    assert dict(shape(corpus))["safety > Fire"][1] == "The roll is called by Emeka Strand."


SIZES = st.lists(st.tuples(st.sampled_from([0, 0, 1, 2, 3]), st.integers(1, 9)), min_size=1, max_size=12)


@given(SIZES, st.integers(10, 60))
def test_cutting_loses_no_word_keeps_to_the_limit_and_gives_each_passage_its_own_title(sizes, most):
    blocks = [
        Block("", f"Head{n}" if level else " ".join(f"Word{n}x{k} goes here." for k in range(size)), level)
        for n, (level, size) in enumerate(sizes)
    ]
    cut = passages.cut(blocks, "file", most, Splitter())
    body = [word for passage in cut for word in passage.text.split() if not word.startswith("Head")]
    assert body == [word for block in blocks if not block.level for word in block.text.split()]
    assert {b.text for b in blocks if b.level} <= {word for p in cut for word in f"{p.title} {p.text}".split()}
    assert max(len(passage.text.split()) for passage in cut) <= most
    assert len({passage.title for passage in cut}) == len(cut)


def test_a_question_that_names_a_file_goes_to_the_passage_that_holds_its_answer(tmp_path):
    (tmp_path / "rules.md").write_text(MARKDOWN, "utf-8")
    rows = [
        {"file": "rules.md", "question": "What is tea?", "answer": "2 coins"},
        {"title": "Rules", "question": "How common is a bonus?", "answer": "rare"},
        {"document_id": "rules.md#2", "question": "Lunch?", "answer": "gratis", "index": 0},
        {"question": "Who rules on tea?", "answer": "2"},
    ]
    asked = [(write_lines(tmp_path / "questions.jsonl", *rows), None)]
    corpus = Importer(passage_words=15).run([tmp_path], asked)
    assert [(q.document_id, q.position) for q in corpus.questions] == [
        ("rules.md#2", 2),
        ("rules.md#1", 2),
        ("rules.md#2", 1),
        (None, None),
    ]
    write_lines(tmp_path / "questions.jsonl", rows[0] | {"index": 0})
    with pytest.raises(InputError, match=r"questions.jsonl:1: has an \"index\", but rules.md is cut into passages"):
        Importer(passage_words=15).run([tmp_path], asked)


def test_what_a_folder_holds_beside_documents_is_named_and_a_scan_is_refused(tmp_path):
    (tmp_path / "hr").mkdir()
    for name, text in {
        "hr/pay.txt": "Staff get coins.",
        "empty.md": "",
        "old.doc": "x",
        ".hidden.md": "x",
        "~$a.docx": "x",
    }.items():
        (tmp_path / name).write_text(text)
    notes = []
    assert shape(Importer(note=notes.append).run([tmp_path])) == [("hr/pay", ["Staff get coins."])]
    assert notes == [
        f"{tmp_path}: 1 file(s) of other kinds are not read: old.doc",
        f"{tmp_path}/empty.md: holds no text",
    ]
    Image.new("L", (200, 200), 200).save(tmp_path / "scan.pdf")
    with pytest.raises(InputError, match=r"scan\.pdf: holds no text, as a scan does not"):
        Importer().run([tmp_path])


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("a.pdf", passages.MAX_PROSE_BYTES + 1, "larger than the limit of 200 MiB"),
        ("a.csv", 2**31 + 1, "larger than the limit of 2 GiB"),
        ("a.pdf", 9, "cannot be read as a PDF"),
        ("a.docx", 9, "cannot be read as a Word document"),
        ("a.md", 9, "not a text file|is not valid"),
    ],
)
def test_a_file_that_is_too_large_or_damaged_is_refused_by_name(tmp_path, name, size, message):
    with (tmp_path / name).open("wb") as file:
        file.truncate(size)
    with pytest.raises(InputError, match=f"{name}.*({message})"):
        Importer().run([tmp_path])
