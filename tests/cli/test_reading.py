"""What each command makes of sheets, folders and oversized files as people have them."""

import gzip
import json
import tarfile
import tracemalloc
import zipfile
from pathlib import Path

import pytest

from raybias.corpus.importer import Importer
from raybias.corpus.store import load_corpus

FERRY = "# Ferry\n\nDeckhands get 25 days of leave. The canteen opens at six. Uniforms are washed on Fridays.\n"
ASKED = ["When are uniforms washed?,on Fridays", "How long is the leave?,25 days", "When does the canteen open?,at six"]
PLACES = [("ferry.md", 3), ("ferry.md", 1), ("ferry.md", 2)]


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.fixture
def imported(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("ferry.md", FERRY)

    def imported(*arguments, status=0):
        done = cli("corpus", "import", *arguments, "--encoder", "none", "--out", "C", "--overwrite", status=status)
        return (None if status else load_corpus(Path("C").resolve())), " ".join((done.stdout + done.stderr).split())

    return imported


def sheet(column, cells, rows=ASKED):
    write("q.csv", "\n".join([f"{column},Question,Answer", *map("{},{}".format, cells, rows)]))
    return "--docs", "ferry.md", "--test-questions", "q.csv"


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("Index", (1, 2, 3)),
        ("index", (0, 1, 2)),
        ("INDEX", (103, 101, 102)),
        ("Index,File", ("0,ferry.md", "1,ferry.md", "2,ferry.md")),
        ("Subject", ("Clothes", "Ferry", "Food")),
        ("Name", ("Ann", "Bo", "Ann")),
    ],
)
def test_a_column_that_numbers_or_groups_the_rows_changes_nothing(imported, column, cells):
    corpus, said = imported(*sheet(column, cells))
    assert [(q.document_id, q.position) for q in corpus.questions] == PLACES
    assert "not read" in said


def test_numbers_that_start_again_in_each_group_are_refused_by_their_column(imported):
    assert 'another sentence than their "index" says' in imported(*sheet("Index", (1, 2, 2)), status=2)[1]


@pytest.mark.parametrize(("column", "cells"), [("Index", (2, 0, 1)), ("sentence_index", (2, 0, 1))])
def test_an_index_that_the_text_bears_out_is_kept(imported, column, cells):
    corpus, _ = imported(*sheet(column, cells, [*ASKED[:2], "When is breakfast?,early"]))
    assert [(q.position, q.located_by) for q in corpus.questions] == [(3, "given"), (1, "given"), (2, "given")]


def test_subjects_that_are_all_titles_name_their_documents(imported):
    write("tram.md", "The canteen opens at six.")
    corpus, _ = imported(*sheet("Subject", ("Ferry", "ferry", "Tram")), "--docs", "tram.md")
    assert [q.document_id for q in corpus.questions] == ["ferry.md", "ferry.md", "tram.md"]


@pytest.mark.usefixtures("without_ray")
def test_teach_reads_such_a_sheet_and_such_folders(cli, project, monkeypatch):
    def stop(documents, *_):
        raise SystemExit(len(documents))

    monkeypatch.setattr("raybias.teach.driver.written_questions", stop)
    write("hr/README.md", FERRY)
    write("it/README.md", "Laptops are lent for a week.")
    write("it/stock.csv", "item,count\nmouse,4\n")
    sheet("Index,Subject", ("1,Clothes", "2,Leave", "3,Food"))
    said = cli("teach", "hr", "it", "--questions", "q.csv", "--out", "taught", status=2).stdout
    assert "3 are located" in said
    assert "stock.csv" in said
    assert "--column" not in said


def test_evaluate_reads_such_a_sheet(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tarfile.open(Path(__file__).parents[1] / "released" / "0bed0af.tar.xz") as archive:
        archive.extractall(members=[one for one in archive if one.name.startswith("./taught/model")], filter="data")
    sheet(
        "Index,Subject", ("1,Money", "2,Times"), ["How much is a ticket?,nine crowns", "When is the boat to Oslo?,noon"]
    )
    scores = json.loads(cli("evaluate", "taught/model", "q.csv", "--json").stdout)
    assert [(row["position"], row["n"]) for row in scores["by_position"]] == [("1", 1), ("3", 1)]
    write("q.csv", "ask,gold\nQ?,a")
    assert "--column" not in cli("evaluate", "taught/model", "q.csv", status=2).stderr


def test_files_of_one_name_are_told_apart_by_their_folders(imported):
    write("hr/docs/README.md", FERRY)
    write("it/docs/README.md", "Laptops are lent for a week.")
    folders = ("--docs", "hr/docs", "--docs", "it/docs", "--docs", "./ferry.md", "--docs", "ferry.md")
    corpus, _ = imported(*folders)
    assert [d.id for d in corpus.documents] == ["hr/docs/README.md", "it/docs/README.md", "ferry.md"]
    _, said = imported(*folders, *sheet("File", ["README.md"] * 3)[2:], status=2)
    assert 'add a "document_id", such as hr/docs/README.md' in said
    corpus, _ = imported(*folders, *sheet("File", ["hr/docs/README.md"] * 3)[2:])
    assert [q.position for q in corpus.questions] == [3, 1, 2]


@pytest.mark.parametrize(
    ("first", "then", "kept"),
    [
        (["hr", "it"], ["it"], {"hr/README.md": "Old hr.", "it/README.md": "New it."}),
        (["hr", "it"], ["hr/README.md"], {"hr/README.md": "New hr.", "it/README.md": "Old it."}),
        (["hr"], ["hr", "it"], {"hr/README.md": "New hr.", "it/README.md": "New it."}),
        (["hr"], ["hr"], {"README.md": "New hr."}),
    ],
)
def test_a_changed_file_replaces_its_own_earlier_text(tmp_path, monkeypatch, first, then, kept):
    monkeypatch.chdir(tmp_path)
    corpus = None
    for age, paths in (("Old", first), ("New", then)):
        for folder in ("hr", "it"):
            write(f"{folder}/README.md", f"{age} {folder}.")
        corpus = Importer().run(paths, earlier=corpus)
    assert {document.id: document.text for document in corpus.documents} == kept


@pytest.mark.parametrize(("name", "text"), [("stock.csv", "item,count\nmouse,4"), ("package.json", '{"name": "a"}')])
def test_a_stray_table_is_passed_over_in_a_folder_and_refused_by_name(imported, name, text):
    write("docs/ferry.md", FERRY)
    write(f"docs/{name}", text)
    corpus, said = imported("--docs", "docs")
    assert len(corpus.documents) == 1
    assert f"is not read: docs/{name}:1" in said
    assert "--column text=NAME" in imported("--docs", f"docs/{name}", status=2)[1]


@pytest.mark.usefixtures("project", "without_ray")
@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"ask,gold\nQ?,a", "rename your columns"),
        (b"question,answer,split\nQ?,a,train", "remove the row"),
        (b"question,answer\nQ\xe9?,a", "as in --encoding"),
    ],
)
def test_teach_is_advised_only_of_its_own_options(cli, content, advice):
    write("ferry.md", FERRY)
    Path("q.csv").write_bytes(content)
    said = " ".join(cli("teach", "ferry.md", "--questions", "q.csv", "--out", "taught", status=2).stderr.split())
    assert advice in said
    assert {word for word in said.split() if word.startswith("--")} <= {"--encoding"}
    assert "corpus import" not in said


@pytest.mark.parametrize("options", [(), ("--column", "question=instruction", "--column", "answer=output")])
def test_an_alpaca_file_keeps_both_parts_of_its_questions(imported, options):
    rows = [("Use the handbook.", "How long is the leave?", "25 days"), ("When are uniforms washed?", "", "Fridays")]
    write("q.json", json.dumps([dict(zip(("instruction", "input", "output"), row, strict=True)) for row in rows]))
    corpus, _ = imported("--docs", "ferry.md", "--test-questions", "q.json", *options)
    assert [q.text for q in corpus.questions] == ["Use the handbook.\nHow long is the leave?", rows[1][0]]


@pytest.mark.parametrize("name", ["a.txt", "a.md.gz", "a.docx", "a.zip"])
def test_a_file_past_the_limit_is_refused_before_it_is_loaded(imported, name):
    imported("--docs", "ferry.md")  # loads the libraries
    if name == "a.txt":
        with Path(name).open("wb") as file:
            file.truncate(201 * 2**20)
    elif name == "a.md.gz":
        Path(name).write_bytes(gzip.compress(bytes(2**20)) * 201)
    else:
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr("a.html", "Words.")
            archive.infolist()[0].file_size = 201 * 2**20
    tracemalloc.start()
    try:
        _, said = imported("--docs", name, status=2)
        assert tracemalloc.get_traced_memory()[1] < 50 * 2**20
    finally:
        tracemalloc.stop()
    assert name in said
    assert "larger than the limit of 200 MiB" in said
