"""No command loses a file of the user's, wherever `--out` points."""

import json
import os
import shutil
import stat
import tempfile
from contextlib import chdir
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from raybias.cli import main
from raybias.corpus import store
from raybias.errors import InputError
from raybias.io.destinations import claim_file
from tests.commands import write_lines

FORMAT_1 = Path(__file__).parents[1] / "corpus" / "format_1"
IMPORT = "corpus import --encoder none --workers 0 --docs"


def raybias(line):
    with pytest.raises(SystemExit) as ended:
        main(line.split())
    return ended.value.code


def contents(folder="."):
    """Every file's bytes and every link's target."""
    found = (path for path in Path(folder).rglob("*") if path.is_symlink() or path.is_file())
    return {str(path): path.readlink() if path.is_symlink() else path.read_bytes() for path in found}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    with chdir(folder):
        Path("docs").mkdir()
        write_lines(Path("docs/documents.jsonl"), *({"title": f"Ship {n}", "text": f"{n} masts."} for n in "234"))
        shutil.copytree(FORMAT_1, "old")
        assert raybias(f"{IMPORT} docs --out made") == raybias("corpus export old --out lines") == 0
    return folder


@pytest.fixture
def here(project, tmp_path, monkeypatch):
    shutil.copytree(project, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def meanwhile(monkeypatch, act):
    """Acts once, after the next command has checked its destination and before it publishes."""
    real = store.make_part

    def make_part(*arguments):
        monkeypatch.setattr(store, "make_part", real)
        act()
        return real(*arguments)

    monkeypatch.setattr(store, "make_part", make_part)


FOLDERS = ["docs", "made", "old", "lines", "new", "made/documents", "."]
COMMANDS = [f"{IMPORT} docs", f"{IMPORT} lines/documents.jsonl", f"{IMPORT} made/documents/mine.txt"]
COMMANDS += ["corpus export old", "corpus export made", "corpus generate made --blanks --workers 0"]


@settings(max_examples=60)
@given(
    command=st.sampled_from(COMMANDS),
    target=st.sampled_from(FOLDERS),
    route=st.sampled_from(["{}", "absent/../{}", "link", "link/.", "deep/../../{}", "dangling/../{}", "{}/absent/.."]),
    added=st.lists(st.sampled_from(["mine.txt", "documents/mine.txt", "documents/a/0.parquet", "@link"]), max_size=1),
    edited=st.sampled_from([None, None, "made/corpus.json", "lines/questions.jsonl"]),
    overwrite=st.booleans(),
)
@example(COMMANDS[0], "docs", "absent/../{}", [], None, False)
@example(COMMANDS[2], "made", "{}", ["documents/mine.txt"], None, True)
@example(COMMANDS[3], "docs", "{}", [], None, True)
@example(COMMANDS[3], "lines", "link", [], "lines/questions.jsonl", True)
@example(COMMANDS[5], "made", "deep/../../{}", [], None, True)
def test_no_output_path_loses_a_file(project, command, target, route, added, edited, overwrite):
    with tempfile.TemporaryDirectory() as top, chdir(shutil.copytree(project, Path(top, "project"))):
        for name, to in {"link": target, "deep": "made/documents", "dangling": "nowhere"}.items():
            Path(name).symlink_to(to)
        for name in added:
            path = Path(target, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(project) if name == "@link" else path.write_text("The mast is mine.")
        if edited:
            Path(edited).write_text(Path(edited).read_text() + "\n")
        before = contents()
        status = raybias(f"{command} --out {route.format(target)}" + " --overwrite" * overwrite)
        after = contents()

    same_kind = ["lines"] if "export" in command else ["made"]
    untouched = not added and not (edited or "").startswith(target) and f" {target}" not in command
    replaceable = overwrite and target in same_kind and untouched
    changed = [name for name in before if after.get(name) != before[name]]
    assert [name for name in changed if not (replaceable and name.startswith(f"{target}/"))] == []
    if status:
        assert after == before
    if command in (COMMANDS[0], COMMANDS[3]) and (replaceable or (target == "new" and not added)):
        assert status == 0
        assert f"{target}/{'documents.jsonl' if 'export' in command else 'corpus.json'}" in after


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize(
    "line",
    [
        "export sweep --out absent/../docs",
        "train-decontextualizer examples.jsonl --out absent/../docs",
        "report sweep --out absent/../docs/documents.jsonl",
        "report made --out made/corpus.json --overwrite",
        "evaluate model old --out absent/../docs/documents.jsonl",
        "evaluate model old --out old/documents/0.parquet --overwrite",
        "corpus sheet old --out absent/../labels.xlsx",
        "corpus synthlang --people 10 --out absent/../made",
    ],
)
def test_every_command_checks_the_path_that_it_would_write(line, capfd):
    Path("labels.xlsx").write_text("labels")
    before = contents()
    assert raybias(line) == 2
    assert "already exists" in capfd.readouterr().err
    assert contents() == before


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize(("out", "cause"), [("loop/x", "form a loop"), ("old/corpus.json/x", "cannot write here")])
def test_a_path_that_leads_nowhere_is_refused(out, cause, capfd):
    Path("loop").symlink_to("loop")
    assert raybias(f"corpus export old --out {out}") == 2
    assert cause in capfd.readouterr().err


@pytest.mark.usefixtures("here")
def test_a_replaced_file_keeps_its_mode_and_its_link():
    Path("private.html").touch(0o600)
    Path("link.html").symlink_to("private.html")
    with claim_file(Path("link.html"), overwrite=True).writing() as scratch:
        scratch.write_text("new")
    assert contents()["link.html"] == Path("private.html")
    assert (Path("private.html").read_text(), stat.S_IMODE(Path("private.html").stat().st_mode)) == ("new", 0o600)


@pytest.mark.usefixtures("here")
def test_a_file_that_appears_after_the_check_is_not_replaced():
    claim = claim_file(Path("answers.jsonl"), overwrite=True)
    Path("answers.jsonl").write_text("mine")
    with pytest.raises(InputError, match="was written while this command ran"), claim.writing() as scratch:
        scratch.write_text("new")
    assert Path("answers.jsonl").read_text() == "mine"


@pytest.mark.usefixtures("here")
def test_output_that_has_no_record_is_not_replaced(capfd):
    before = contents()
    assert (raybias(f"{IMPORT} docs --out old --overwrite"), contents()) == (2, before)
    assert "has no record of which files raybias wrote; delete it" in capfd.readouterr().err


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize("out", ["docs/corpus", "docs/made"])
def test_an_import_passes_over_the_output_folders_among_its_documents(out):
    shutil.copytree("old", "docs/old")
    shutil.copytree("made", "docs/made")
    shutil.copytree("lines", "docs/deep/lines")
    assert [raybias(f"{IMPORT} docs --out {out} --overwrite") for _ in range(2)] == [0, 0]
    assert store.load_corpus(Path(out)) == store.load_corpus(Path("made"))


@pytest.mark.usefixtures("released")
def test_every_kind_of_path_expands_a_tilde(monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    assert raybias("export ~/runs/reader --out ~/model") == raybias("corpus sheet ~/corpus --out=~/s.xlsx") == 0
    assert raybias(f"{IMPORT} ~/documents.jsonl --questions ~/questions.jsonl --out ~/new") == 0
    assert [Path(name).exists() for name in ("model", "s.xlsx", "new", "~")] == [True, True, True, False]


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize("out", ["made", "new"])
def test_a_file_added_during_an_import_survives_beside_the_corpus(out, monkeypatch):
    def add():
        Path(out, "documents").mkdir(parents=True, exist_ok=True)
        Path(out, "documents/notes.txt").write_text("mine")

    meanwhile(monkeypatch, add)
    assert raybias(f"{IMPORT} lines/documents.jsonl --out {out} --overwrite") == 0
    assert Path(out, "documents/notes.txt").read_text() == "mine"
    assert len(store.load_corpus(Path(out)).documents) == len(store.load_corpus(FORMAT_1).documents)


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize("out", ["new", "made --overwrite"])
def test_of_two_imports_into_one_folder_only_one_writes(out, monkeypatch):
    statuses = []
    meanwhile(monkeypatch, lambda: statuses.append(raybias(f"{IMPORT} docs --seed 7 --out {out}")))
    statuses.append(raybias(f"{IMPORT} docs --seed 8 --out {out}"))
    assert statuses == [0, 2]
    assert json.loads(Path(out.split()[0], "corpus.json").read_text())["source"]["seed"] == 7
    assert list(Path().rglob("*.partial")) == []


@pytest.mark.usefixtures("here")
def test_folders_and_replaced_files_keep_their_modes():
    Path("empty").mkdir()
    modes = {"empty": 0o700, "made": 0o2750, "made/documents": 0o700, "made/corpus.json": 0o600}
    for name, mode in modes.items():
        Path(name).chmod(mode)
    assert raybias(f"{IMPORT} docs --out empty") == raybias(f"{IMPORT} docs --seed 1 --out made --overwrite") == 0
    assert {name: stat.S_IMODE(Path(name).stat().st_mode) for name in modes} == modes


@pytest.mark.usefixtures("here")
def test_a_crash_at_any_point_leaves_the_old_corpus_or_the_new(project, monkeypatch):
    """From the crash on, every change to the disk fails, so no cleaning up can help."""
    old, new = store.load_corpus(Path("made")), store.load_corpus(FORMAT_1)
    seen = []
    for crash in range(100):
        folder, budget = Path(shutil.copytree(project / "made", f"crash-{crash}")), iter(range(crash))

        def failing(real, budget=budget):
            def call(*arguments, **options):
                if next(budget, None) is None:
                    raise KeyboardInterrupt
                return real(*arguments, **options)

            return call

        with monkeypatch.context() as patch:
            for name in ("rename", "replace", "unlink", "rmdir"):
                patch.setattr(os, name, failing(getattr(os, name)))
            try:
                store.save_corpus(new, folder, {})
                break
            except KeyboardInterrupt:
                pass
        seen.append([old, new].index(store.load_corpus(folder)))
        assert raybias(f"{IMPORT} docs --out {folder} --overwrite") == 0
    assert seen == sorted(seen)
    assert set(seen) == {0, 1}
