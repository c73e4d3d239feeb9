import csv
import datetime
import gzip
import io
import json
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font

from raybias.corpus.formats.fields import QUESTION_COLUMNS, column_names, parse_question
from raybias.corpus.formats.published import find_published
from raybias.corpus.formats.row import Columns
from raybias.corpus.formats.tables import read_rows
from raybias.corpus.importer import Importer
from raybias.errors import InputError
from tests.commands import write_lines

DOCUMENTS = [("title", "text"), ("Café", 'It scored 1.10; "NA", said 007.\n\nNone left.'), ("1917", "It is long.")]
ANSWERS = ["None", "NA", "007", "1.10"]
QUESTIONS = [("title", "question", "answer"), *(("Café", f"Qué, {n}?", answer) for n, answer in enumerate(ANSWERS))]


def objects(table):
    return [dict(zip(table[0], row, strict=True)) for row in table[1:]]


def delimited(table, delimiter=",", above="", **options):
    text = io.StringIO(above)
    text.seek(len(above))
    csv.writer(text, delimiter=delimiter, **options).writerows(table)
    return text.getvalue()


def workbook(*tables, formats=(), merged=()):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for table in tables:
        sheet = book.create_sheet()
        for row in table:
            sheet.append(row)
    for cell, number_format in dict(formats).items():
        sheet[cell].number_format = number_format
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(file)
    return file.getvalue()


def parquet(table):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(objects(table)), sink)
    return bytes(sink.getvalue())


def shouting(table):
    return [[f" {name.upper()} " for name in table[0]], *table[1:]]


SAVED = {
    "list.json": lambda table: json.dumps(objects(table), indent=2).encode(),
    "wrapped.json": lambda table: json.dumps({"version": 1, "data": objects(table)}).encode(),
    "plain.csv": lambda table: delimited(table, lineterminator="\n").encode(),
    "bom-crlf.csv": lambda table: delimited(table).replace("\n\n", "\r\n\r\n").encode("utf-8-sig"),
    "semicolons.CSV": lambda table: delimited(table, ";").encode(),
    "titled.csv": lambda table: delimited([(), *shouting(table), ("", "")], above="sep=,\nOur data; May\n").encode(),
    "utf-16.tsv": lambda table: delimited(table, "\t").encode("utf-16"),
    "zipped.csv.gz": lambda table: gzip.compress(delimited(table).encode()),
    "plain.xlsx": workbook,
    "titled.xlsx": lambda table: workbook([("Notes",)], [("Our data",), (), *shouting(table)[:2], (), *table[2:]]),
    "summary.xlsx": lambda table: workbook([("Summary",), *table], merged=["A1:B1"]),
    "summary.csv": lambda table: delimited(table, ";", above="Summary\n").encode(),
    "joined-bom.csv": lambda table: (
        delimited(table[:2]).encode() + delimited([shouting(table)[0], *table[2:]]).encode("utf-8-sig")
    ),
    "joined.csv": lambda table: delimited([*table[:2], *(row[::-1] for row in (table[0], *table[2:]))]).encode(),
    "plain.parquet": parquet,
}


@pytest.fixture
def build(tmp_path):
    def build(name, questions, documents=None, **options):
        (tmp_path / name).write_bytes(questions)
        docs = write_lines(tmp_path / "docs.jsonl", *objects(DOCUMENTS))
        if documents:
            docs = tmp_path / f"docs-{name}"
            docs.write_bytes(documents)
        return Importer(**options).run([docs], [(tmp_path / name, None)])

    return build


@pytest.fixture
def clean(build):
    return build("clean.jsonl", "\n".join(map(json.dumps, objects(QUESTIONS))).encode())


@pytest.mark.parametrize("name", SAVED)
def test_every_format_as_people_save_it_gives_the_same_corpus(build, clean, name):
    assert [question.answers[0] for question in clean.questions] == ANSWERS
    assert build(name, SAVED[name](QUESTIONS), SAVED[name](DOCUMENTS)) == clean


def test_a_spreadsheets_numbers_are_read_as_it_shows_them(build):
    shown = {"007": (7, "000"), "1.10": (1.1, "0.00"), "2023": (2023.0, "General"), "12.5%": (0.125, "0.0%")}
    shown |= {
        "-1,200": (-1200, "#,##0"),
        "0.3": (0.1 + 0.2, "General"),
        "25 %": (0.25, r"0\ %"),
        "$5.00": (5, '"$"0.00'),
    }
    table = [QUESTIONS[0], *((1917, "Q?", value) for value, _ in shown.values())]
    formats = {f"C{row}": form for row, (_, form) in enumerate(shown.values(), start=2)}
    assert [q.answers[0] for q in build("q.xlsx", workbook(table, formats=formats)).questions] == list(shown)


def test_what_is_struck_or_hidden_in_a_workbook_is_left_out_and_named(build):
    old, struck = TextBlock(InlineFont(strike=True), "20"), Font(strike=True)
    book, file, notes = openpyxl.Workbook(), io.BytesIO(), []
    sheet = book.active
    for row in [
        ("answers", "question", "answer"),
        ("old", "A?", CellRichText(old, "25 days")),
        *[("old", "B?", "b")] * 3,
    ]:
        sheet.append(row)
    sheet.row_dimensions[3].hidden = sheet.column_dimensions["A"].hidden = True
    sheet["B4"].font = sheet["C4"].font = struck
    book.save(file)
    questions = build("q.xlsx", file.getvalue(), note=notes.append).questions
    assert [(q.text, *q.answers) for q in questions] == [("A?", "25 days"), ("B?", "b")]
    assert [note.rpartition(": ")[2] for note in notes[:3]] == ["A", "C2, B4, C4", "3"]
    sheet["C5"].font = struck
    book.save(file := io.BytesIO())
    with pytest.raises(InputError, match='row 5: "answer" is struck through'):
        build("q.xlsx", file.getvalue())


def stored(book, cell):
    """The workbook with `cell` as the XML of its one formula's cell, after the coordinate."""
    source, file = zipfile.ZipFile(io.BytesIO(book)), io.BytesIO()
    with zipfile.ZipFile(file, "w") as changed:
        for name in source.namelist():
            changed.writestr(name, re.sub(rb"><f>.*?</c>", cell + b"</c>", source.read(name)))
    return file.getvalue()


def test_a_formula_with_no_stored_value_is_refused_by_its_cell(build):
    header, row = ("question", "answer", "split"), ("Q?", "a", "test")
    one = workbook([header, ("Q?", "a", "=Z1")])
    for book, cell in [
        (workbook([header, row, ("=A2", "=B2")]), "A3"),
        (workbook([(*header[:2], "=Z1"), row]), "C1"),
        (one, "C2"),
        (stored(one, b"><f>Z1</f><v>0</v>"), "C2"),
    ]:
        with pytest.raises(InputError, match=f"is a formula with no stored value, in cell {cell}"):
            build("q.xlsx", book)
    for book, split in [
        (stored(one, b' t="str"><f>Z1</f><v>test</v>'), "test"),
        (stored(one, b' t="str"><f>Z1</f><v></v>'), "train"),
        (workbook([(*header, "length"), (*row, "=LEN(A2)")]), "test"),
    ]:
        assert [question.split for question in build("q.xlsx", book).questions] == [split]


@pytest.mark.parametrize("source", ["{}/train.parquet", "hf:{}"])
def test_class_labels_are_read_by_name(tmp_path, source):
    from datasets import ClassLabel, Dataset, Features, List, Value

    label, split = ClassLabel(names=["no", "yes"]), ClassLabel(names=["test", "train"])
    docs = write_lines(tmp_path / "docs.jsonl", *objects(DOCUMENTS))
    for number, (feature, answers) in enumerate(
        [(label, [1, 0]), (List(label), [[1], [0]]), ({"text": List(label)}, [{"text": [1]}, {"text": [0]}])]
    ):
        features = Features(question=Value("string"), answer=feature, split=split)
        table = Dataset.from_dict({"question": ["A?", "B?"], "answer": answers, "split": [0, -1]}, features)
        (tmp_path / str(number)).mkdir()
        table.to_parquet(tmp_path / str(number) / "train.parquet")
        corpus = Importer().run([docs], [(source.format(tmp_path / str(number)), None)])
        assert [(q.answers, q.split) for q in corpus.questions] == [(("yes",), "test"), (("no",), "train")]


def test_lists_and_single_precision_numbers_as_pandas_writes_them_keep_their_meaning(build):
    table = [("question", "answer"), ("Q?", ["Lima", "Lima, Peru"])]
    assert build("q.csv", delimited(table).encode()).questions[0].answers == ("Lima", "Lima, Peru")
    assert build("q.parquet", parquet([table[0], ("Q?", np.float32(1.1))])).questions[0].answers == ("1.1",)


def test_a_tsv_that_a_script_wrote_keeps_its_quotes(build):
    (question,) = build("q.tsv", b'question\tanswer\n"Heroes" is what?\t"A" song\n').questions
    assert (question.text, question.answers) == ('"Heroes" is what?', ('"A" song',))


@pytest.mark.parametrize("script", [b'A\t"Heroes\nB\tb\nC\t12"\n', b'"Heroes\ta\nB\tb\n12"\tc', b'A\t"x\nB\tb\nC\tc'])
def test_a_tsv_loses_no_rows_between_two_quotes(build, script):
    questions = build("q.tsv", b"question\tanswer\n" + script).questions
    assert [[q.text, *q.answers] for q in questions] == [line.split("\t") for line in script.decode().splitlines()]


def test_a_spreadsheets_tsv_keeps_its_cells_of_several_lines(build):
    table = [("question", "answer"), ("How?", "if a:\n\tb()"), ("Two\nlines?", '12"')]
    assert [(q.text, *q.answers) for q in build("q.tsv", delimited(table, "\t").encode()).questions] == table[1:]


def answers_in(path):
    return [parse_question(row, None).answers for row in read_rows(path, Columns(QUESTION_COLUMNS), print)]


LONG = tuple(f'It\'s "no." {n} of many, and\nlong.' for n in range(9))


@pytest.mark.parametrize(
    ("cell", "answers"),
    [
        (np.array(["A.", "B."]), ("A.", "B.")),
        (np.array(LONG, dtype=object), LONG),
        (list(np.array(["A.", "B."])), ("A.", "B.")),
        ({"text": ["Lima"], "answer_start": [3]}, ("Lima",)),
        (
            {"text": np.array(["Lima", "Peru"], dtype=object), "answer_start": np.array([3, 9], "int32")},
            ("Lima", "Peru"),
        ),
        (np.array([{"text": "Lima", "answer_start": 3}, {"text": "Peru", "answer_start": 9}]), ("Lima", "Peru")),
        (json.dumps(["Lima \N{GRINNING FACE}"]), ("Lima \N{GRINNING FACE}",)),
        *((text, (text,)) for text in ("[1]", "['Heroes'] is a song", '{"text": "hi", "user": 1}', "('a')", "{'a'}")),
    ],
)
def test_what_pandas_prints_into_a_cell_is_read_back(tmp_path, cell, answers):
    pd.DataFrame([{"question": "['Q?']", "answers": cell}]).to_csv(tmp_path / "q.csv")
    assert answers_in(tmp_path / "q.csv") == [answers]


def test_a_printed_array_of_sentences_stays_apart(build):
    documents = delimited([("title", "text"), ("Café", np.array(["No stop", "B. C."]))]).encode()
    assert build("q.csv", delimited(QUESTIONS).encode(), documents).documents[0].sentences == ["No stop", "B. C."]


def test_a_merged_cell_holds_for_all_of_its_rows(build):
    table = [
        ("Where", None, "question", "answer"),
        ("document_id", "split"),
        ("Café", "test", "A?", "a"),
        (None, None, "B?", "b"),
        (),
        (None, None, "C?", "c"),
    ]
    book = workbook(table, merged=["A1:B1", "C1:C2", "D1:D2", "A3:A5", "B3:B5"])
    found = [(q.text, q.document_id, q.split) for q in build("q.xlsx", book).questions]
    assert found == [("A?", "Café", "test"), ("B?", "Café", "test"), ("C?", None, "train")]


PIECES = st.sampled_from([*"ab7é北 ,;|\"'\\#-", "\n", "\t", "None", "NA", "007", "1.10", "TRUE", "1e5"])
CELLS = st.lists(PIECES, min_size=1, max_size=6).map(lambda pieces: "".join(pieces).strip()).filter(bool)


@pytest.mark.parametrize(
    ("name", "save", "cells"),
    [
        ("q.csv", SAVED["plain.csv"], CELLS),
        ("q.csv", lambda table: delimited(table, ";", quoting=csv.QUOTE_ALL).encode(), CELLS),
        # A tab in a cell of several lines looks just like further rows.
        ("q.tsv", SAVED["utf-16.tsv"], CELLS.filter(lambda cell: "\t" not in cell or "\n" not in cell)),
        # A cell that a script wrapped in quotes looks just like a spreadsheet's.
        (
            "q.tsv",
            lambda table: "\n".join(map("\t".join, table)).encode(),
            CELLS.filter(lambda cell: not re.search('[\t\n]|^"', cell)),
        ),
        ("q.xlsx", workbook, CELLS),
        ("q.parquet", parquet, CELLS),
        ("q.json", SAVED["list.json"], CELLS),
        ("q.jsonl", lambda table: "\n".join(map(json.dumps, objects(table))).encode(), CELLS),
    ],
    ids=["csv", "semicolons", "tsv", "script", "xlsx", "parquet", "json", "jsonl"],
)
@settings(derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_every_cell_that_goes_in_comes_out(tmp_path, name, save, cells, data):
    rows = data.draw(st.lists(st.tuples(cells, cells, cells), min_size=1, max_size=5))
    (tmp_path / name).write_bytes(save([QUESTIONS[0], *rows]))
    found = (parse_question(row, None) for row in read_rows(tmp_path / name, Columns(QUESTION_COLUMNS), print))
    assert [(q.title, q.text, *q.answers) for q in found] == rows


def test_flags_map_other_columns_and_outrank_the_usual_names(build, clean):
    table = [("Film Name", "Ask", "Gold", "answers"), *((*row, "wrong") for row in QUESTIONS[1:])]
    columns = column_names(["title=film name", "question=ASK", "answer=Gold"])
    assert build("q.csv", delimited(table).encode(), columns=columns) == clean
    with pytest.raises(InputError, match="--column answer=glod: no file has such a column"):
        build("q.csv", delimited(table).encode(), columns=columns | {"answer": "glod"})
    with pytest.raises(InputError, match="expected FIELD=NAME"):
        column_names(["Gold=answer"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.csv", b"title,question,answer\n1917,Q?,a\n\nNope,Q?,b\n", 'q.csv:4: no document has the title "Nope"'),
        ("q.csv", b'question,answer\n"Two\nlines?",a\nHow many?,1,200\n', "q.csv:4: has 3 cells under a header of 2"),
        ("q.csv", b'question,answer\nQ?,a\n"Open,b\nQ?,c\n', "q.csv:3: broken CSV: a quote is never closed"),
        ("q.csv", b"question,answer,\nWhere?,Lima, Peru\n", "q.csv:2: has 3 cells under a header of 2"),
        ("q.csv", b"question,A,B,answer\nQ?,x,y,\n", 'q.csv:2: "answer" is missing'),
        ("q.csv", "question,answer\nx,индия\n".encode("cp1251"), "q.csv:2: is not valid UTF-8"),
        ("q.csv", b"question,answer\nQ?\n", 'q.csv:2: "answer" is missing'),
        ("q.csv", b"ask,gold\nQ?,a\n", 'q.csv:1: no header row names "question" and "answer"; rename your columns'),
        ("q.csv", b"question,answer\n", "q.csv: is empty"),
        ("q.json", b'[\n{"question": "Q?", "answer": "a"},\n{"question": "Q?"}\n]', 'q.json:3: "answer" is missing'),
        ("q.jsonl", b'{"question": "Q?",\n{"question": "Q?", "answer": "a"}\n', "q.jsonl:1: broken JSON"),
        ("q.xlsx", workbook([("question", "answer"), ("Q?", datetime.date(2023, 1, 2))]), "row 2: .* into a date"),
        ("q.xlsx", workbook([("question", "answer"), ("Q?", "#N/A")]), "row 2: .* holds the error #N/A"),
        ("q.xlsx", b"question,answer", "q.xlsx: cannot be read as an xlsx workbook"),
        ("q.parquet", b"PAR1", "q.parquet: cannot be read as Parquet"),
        ("q.csv", b"question,answer\nQ?,['a' ... 'z']", 'q.csv:2: item 2 of "answer" was shortened'),
        ("q.csv", b"question,answer\nQ?,\"{'text': [], 'answer_start': []}\"", 'q.csv:2: "answer" is missing'),
        ("q.yaml", b"- question: Q?", r"q.yaml: \.yaml files cannot be read as a table"),
        ("q", b"question,answer", "q: has no suffix to name its format"),
        ("q.xls", b"", "save it as .xlsx"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_broken_or_ambiguous_is_named_by_file_line_and_cause(build, name, content, message):
    with pytest.raises(InputError, match=message):
        build(name, content)


def test_a_dataset_is_read_through_the_datasets_library(clean, tmp_path):
    for name, table in {"docs": DOCUMENTS, "asked": QUESTIONS}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "train.parquet").write_bytes(parquet(table))
    assert Importer().run([f"hf:{tmp_path}/docs"], [(f"hf:{tmp_path}/asked::train", None)]) == clean
    with pytest.raises(InputError, match='has no split "test", only train'):
        Importer().run([f"hf:{tmp_path}/docs::test"])


@pytest.mark.parametrize(
    ("documents", "questions", "title", "text"),
    [("film_all", "film_qa_{}", "title", "text"), ("people", "qa_{}", "name", "data_list")],
)
def test_the_published_layouts_load_from_a_folder(tmp_path, documents, questions, title, text):
    names = {"train": "Ann Lee", "val": "Bo Wu", "test": "Cy Orr"}
    rows = [{title: name, text: ["One. Still one.", f"Two, said {name}."]} for name in names.values()]
    for file in (documents, "film_insert_2", *["film_doc_all", "manga_all"] * (text == "text")):
        write_lines(tmp_path / f"{file}.jsonl", *rows)
    for split, name in names.items():
        write_lines(
            tmp_path / f"{questions.format(split)}.jsonl", {"question": f"{name}'s?", "answer": "x", "index": 1}
        )
    found = find_published(str(tmp_path))
    corpus = Importer().run([found.documents], found.questions)
    assert (found.documents.stem, found.synthetic) == (documents, text == "data_list")
    assert {q.split: (q.document_id, q.position) for q in corpus.questions} == {s: (n, 2) for s, n in names.items()}
