import json
import sqlite3

import pytest

from raybias.errors import InputError
from raybias.io.cache import default_cache, read_entry, write_entry
from raybias.io.damaged_files import set_aside_damaged_database


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_only_its_owner_can_read_the_cache_even_if_it_was_open(tmp_path):
    (tmp_path / "raybias").mkdir(0o755)
    write_entry(default_cache() / "questions" / "a.json", ["Who?"])
    assert [path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")] == [0, 0, 0]


def test_an_entry_has_a_format_number_and_a_later_one_is_refused():
    write_entry(path := default_cache() / "a.json", [])
    assert (json.loads(path.read_text())["format"], read_entry(path)) == (1, [])
    path.write_text('{"format": 2}')
    with pytest.raises(InputError, match="from a later release"):
        read_entry(path)


def test_a_cut_off_entry_is_set_aside():
    write_entry(path := default_cache() / "a.json", ["Who?"])
    path.write_text(cut := path.read_text()[:-4])
    assert (read_entry(path), path.with_name("a.json.damaged-1").read_text()) == (None, cut)


def test_only_a_database_that_is_damaged_is_set_aside(tmp_path):
    with sqlite3.connect(whole := tmp_path / "whole.db") as database:
        database.execute("create table t (x)")
    (notes := tmp_path / "notes.txt").write_text("Not a database at all, and so not ours to move.")
    (cut := tmp_path / "cut.db").write_bytes(whole.read_bytes()[:5000])
    assert list(map(set_aside_damaged_database, (whole, notes, cut))) == [None, None, tmp_path / "cut.db.damaged-1"]
