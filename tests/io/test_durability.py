"""What is new is on the disk, with its name, before anything older goes."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from raybias.corpus.store import save_corpus
from raybias.io.storage import write_json
from raybias.training.checkpoint_files import Progress
from raybias.training.checkpoints import save_checkpoint

ENGINE = SimpleNamespace(save=lambda folder: (folder / "state.pt").write_bytes(b"weights"))


@pytest.fixture
def events(monkeypatch):
    """Each flush, rename and removal, with the inode that it acts on. A rename also has the folder that it enters."""
    found = []

    def spy(name, describe):
        real = getattr(os, name)

        def call(*arguments, **options):
            if name == "fsync" or options or os.path.lexists(arguments[0]):
                found.append(describe(*arguments, **options))
            return real(*arguments, **options)

        monkeypatch.setattr(os, name, call)

    spy("fsync", lambda descriptor: ("flush", os.fstat(descriptor).st_ino))
    spy("unlink", lambda path, **options: ("remove", os.lstat(path, **options).st_ino))
    for name in ("rename", "replace"):
        spy(name, lambda source, target: ("rename", inode(source), inode(Path(target).parent)))
    return found


def inode(path):
    return Path(path).stat().st_ino


def test_a_record_is_flushed_then_renamed_and_then_its_folder_is_flushed(tmp_path, events):
    write_json(tmp_path / "trial.json", {})
    file, folder = inode(tmp_path / "trial.json"), inode(tmp_path)
    assert events == [("flush", file), ("rename", file, folder), ("flush", folder)]


def test_an_older_checkpoint_goes_only_after_the_new_one_and_its_name_are_flushed(tmp_path, events):
    save_checkpoint(ENGINE, tmp_path, Progress(1))
    events.clear()
    save_checkpoint(ENGINE, tmp_path, Progress(2))
    new = tmp_path / "step-2"
    renamed, removal = events.index(("rename", inode(new), inode(tmp_path))), [e[0] for e in events].index("remove")
    assert {("flush", inode(path)) for path in (new, *new.iterdir())} <= set(events[:renamed])
    assert ("flush", inode(tmp_path)) in events[renamed:removal]
    assert list(tmp_path.glob("*/")) == [new]


def test_a_users_file_in_an_older_checkpoint_stays(tmp_path):
    save_checkpoint(ENGINE, tmp_path, Progress(1))
    (tmp_path / "step-1" / "notes.txt").write_text("mine")
    save_checkpoint(ENGINE, tmp_path, Progress(2))
    assert [path.name for path in (tmp_path / "step-1").iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("replacing", [False, True])
def test_a_corpus_is_flushed_whole_before_any_of_it_is_in_place(corpus, tmp_path, events, replacing):
    out = tmp_path / "corpus"
    if replacing:
        save_corpus(corpus, out, {})
        events.clear()
    save_corpus(corpus, out, {})
    files = [path for path in out.rglob("*") if path.is_file()]
    moves = [events.index(("rename", inode(path), inode(path.parent))) for path in (files if replacing else [out])]
    assert {("flush", inode(path)) for path in files} <= set(events[: min(moves)])
    assert all(("flush", events[move][2]) in events[move:] for move in moves)
