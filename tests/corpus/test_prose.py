import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from raybias.corpus.formats import passages
from raybias.corpus.importer import Importer
from raybias.corpus.records import UNDER
from raybias.corpus.text.sentences import Splitter
from raybias.documents import formats
from raybias.documents.blocks import Block
from raybias.errors import InputError
from tests.commands import HANDBOOK, write_lines
from tests.documents.files import zipped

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
    corpus = Importer(passage_words=15, encoding="cp1252" if encoding != "utf-8" else None).run([tmp_path])
    assert shape(corpus) == EXPECTED
    assert corpus.documents[0].source == f"{name}:{2 if text == HTML else 6}"


@pytest.mark.parametrize(
    ("name", "text", "sentences"),
    [
        ("a.md", "Use no <script> or List<T>.\n\nIt is ~~40~~ 50.", ["Use no <script> or List<T>.", "It is 50."]),
        ("a.md", "+++\ntitle = 'x'\n\n+++\n|A|B|\n|-|-|\n||2|", ["B: 2", "A"]),
        ("a.html", "<head><main>It is 10<sup>3</sup><br>Or so</html><p>More.", ["It is 10^3", "Or so", "More."]),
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
        Block("", f"Head{n}", "heading", level)
        if level
        else Block("", " ".join(f"Word{n}x{k} goes here." for k in range(size)))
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
        {"question": "Who rules on cake?", "answer": "the cook"},
    ]
    asked = [(write_lines(tmp_path / "questions.jsonl", *rows), None)]
    corpus = Importer(passage_words=15).run([tmp_path], asked)
    assert [(q.document_id, q.position) for q in corpus.questions] == [
        ("rules.md#2", 2),
        ("rules.md#1", 2),
        ("rules.md#2", 1),
        ("rules.md#2", 2),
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
        ("a.pdf", formats.MAX_PROSE_BYTES + 1, "larger than the limit of 200 MiB"),
        ("a.csv", 2**31 + 1, "larger than the limit of 2 GiB"),
        ("a.pdf", 9, "cannot be read as a PDF"),
        ("a.docx", 9, "cannot be read as a Word document"),
        ("a.pptx", 9, "cannot be read as a PowerPoint file"),
        ("a.epub", 9, "cannot be read as an EPUB book"),
        ("a.zip", 9, "cannot be read as a zip file"),
        ("a.tex", 9, r"\.tex files cannot be read; these can: \.txt"),
        ("a.md", 9, "not a text file|is not valid"),
    ],
)
def test_a_file_that_is_too_large_or_damaged_is_refused_by_name(tmp_path, name, size, message):
    with (tmp_path / name).open("wb") as file:
        file.truncate(size)
    with pytest.raises(InputError, match=f"{name}.*({message})"):
        Importer().run([tmp_path / name])


def test_a_row_a_heading_and_code_are_one_sentence_each_and_an_item_keeps_its_number(tmp_path):
    (tmp_path / "a.html").write_text(
        "<p>Go. Stop.<h2>A. Why? So.</h2><table><tr><th>Tea<th>Note<tr><td>2<td>Hot. Sweet.</table>"
        "<pre>go(). Stop\n\n  on</pre><ol type=I start=4><li>Sit. Wait.</ol>"
    )
    assert Importer().run([tmp_path]).documents[0].sentences == [
        *("Go.", "Stop.", "A. Why? So.", "Tea: 2 | Note: Hot. Sweet."),
        *("go(). Stop\n\n  on", "IV. Sit.", "Wait."),
    ]


def test_code_that_is_longer_than_a_passage_is_cut_between_its_lines(tmp_path):
    lines = [f"{'  ' * (n % 2)}step(a.b, {n})" for n in range(9)]
    (tmp_path / "a.md").write_text("\n".join(["```", *lines, "```"]))
    documents = Importer(passage_words=12).run([tmp_path]).documents
    assert [document.text.split("\n") for document in documents] == [lines[:3], lines[3:6], lines[6:]]
    assert [len(document.spans) for document in documents] == [1, 1, 1]


@pytest.mark.parametrize(("name", "stop"), [("a.txt", ""), ("a.md", "."), ("a.txt", ".")])
def test_many_lines_without_a_blank_one_are_not_one_long_line(tmp_path, monkeypatch, name, stop):
    monkeypatch.setattr("raybias.io.text_files.MAX_LINE_CHARACTERS", 5000)
    lines = [f"The keeper of lock number {n} opened the upper gate for the mail boat{stop}" for n in range(400)]
    (tmp_path / name).write_text("\n".join(lines))
    assert [s for document in Importer().run([tmp_path]).documents for s in document.sentences] == lines


def test_text_is_utf_8_unless_its_encoding_is_named(tmp_path):
    (tmp_path / "a.txt").write_text("Tak.\nW Łodzi.", "cp1250")
    (tmp_path / "b.csv").write_text("title,text\nŁódź,Główny.", "cp1250")
    (tmp_path / "c.jsonl").write_text('{"title": "Łuk", "text": "Żółty."}', "cp1250")
    (tmp_path / "q.csv").write_text("title,question,answer\nŁódź,Jaki?,Główny", "cp1250")
    with pytest.raises(InputError, match=r"a\.txt:2: is not valid UTF-8; .*--encoding"):
        Importer().run([tmp_path])
    corpus = Importer(encoding="cp1250").run([tmp_path], [(tmp_path / "q.csv", None)])
    assert shape(corpus) == [("a", ["Tak.", "W Łodzi."]), ("Łódź", ["Główny."]), ("Łuk", ["Żółty."])]
    assert corpus.questions[0].answers == ("Główny",)
    for wrong in ("polish", "hex"):
        with pytest.raises(InputError, match=f"--encoding {wrong}: expected a name such as"):
            Importer(encoding=wrong).run([tmp_path])


def test_the_words_that_are_left_out_are_counted_over_all_files(tmp_path):
    (tmp_path / "a.md").write_text("It is ~~twenty one~~ 25.")
    (tmp_path / "b.html").write_text("<nav>Home</nav>It is <s>4</s> 5.")
    notes = []
    Importer(note=notes.append).run([tmp_path])
    assert notes == ["words left out: 3 struck or deleted, 1 in navigation"]


def test_a_text_file_with_a_table_s_header_is_a_table(tmp_path):
    (tmp_path / "a.txt").write_text("Mills\n\nTitle\tText\nAlder\tIt is old.\n")
    (tmp_path / "b.txt").write_text("Summary\tThe mill was sold to the town.\nOwner\tAnn\n")
    (tmp_path / "c.txt").write_text('"Title";"Text"\n"Cole";"It is new."\n')
    assert [title for title, _ in shape(Importer().run([tmp_path]))] == ["Alder", "b", "Cole"]


ID = "0123456789abcdef" * 2
NOTION = {
    f"Vats {ID}.csv": "Name,Litres\nWoad,9\n",
    f"Vats {ID}_all.csv": "Name,Litres\nWoad,9\nWeld,4\n",
    f"Vats {ID}/Woad {ID}.md": "# Woad\n\nIt is blue.",
    f"Vats {ID}/Woad {ID}/attached.json": "[1]",
}


@pytest.mark.parametrize("files", [NOTION, {"Export-Part-1.zip": zipped(NOTION)}], ids=["zip", "zip in a zip"])
def test_a_notion_export_is_read_as_it_comes_without_its_ids(tmp_path, files):
    (tmp_path / "a.zip").write_bytes(zipped(files))
    notes = []
    assert shape(Importer(note=notes.append).run([tmp_path / "a.zip"])) == [
        ("Vats/Woad", ["It is blue."]),
        ("Vats", ["Name: Woad | Litres: 9", "Name: Weld | Litres: 4"]),
    ]
    assert notes[0].startswith(f"{tmp_path}/a.zip: 2 file(s) of other kinds are not read")


def test_a_confluence_export_loses_its_page_ids_and_a_bad_file_is_named_within_its_zip(tmp_path):
    files = {
        "Radio-checks_65601.html": "<h1>Ops : Radio checks</h1>Call in.",
        "report_2024.html": "<h1>Report</h1>All well.",
        "attachments/65601/9.csv": "a,b",
    }
    (tmp_path / "a.zip").write_bytes(zipped(files))
    titles = [title for title, _ in shape(Importer().run([tmp_path / "a.zip"]))]
    assert titles == ["Radio-checks > Ops : Radio checks", "report_2024 > Report"]
    (tmp_path / "a.zip").write_bytes(zipped({"../bad.txt": b"\xe9"}))
    with pytest.raises(InputError, match=f"^{tmp_path}/a.zip/bad.txt:1: is not valid"):
        Importer().run([tmp_path / "a.zip"])
