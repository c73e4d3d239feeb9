"""Two machines share a folder, and each has its own temporary one."""

import errno
from unittest.mock import Mock

import pytest

from raybias.io.locks import Locked, lock_for


def test_a_lock_holds_on_another_machine_and_leaves_nothing(tmp_path, monkeypatch):
    for name in ("shared", "other"):
        (tmp_path / name).mkdir()
    with lock_for(place := tmp_path / "shared/run", "sweep"):
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "other"))
        with pytest.raises(Locked), lock_for(place, "sweep", wait=False):
            pass
        with lock_for(place.with_name("another"), "sweep", wait=False):
            assert len(list(place.parent.iterdir())) == 2
    assert list(place.parent.iterdir()) == []


def test_on_a_file_system_without_locks_it_still_holds_on_this_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "raybias.io.locks.fcntl", Mock(LOCK_EX=2, LOCK_NB=4, flock=Mock(side_effect=OSError(errno.ENOSYS, "")))
    )
    with lock_for(tmp_path / "run", "sweep"), pytest.raises(Locked), lock_for(tmp_path / "run", "sweep", wait=False):
        pass
    assert list(tmp_path.iterdir()) == []


def test_an_error_in_the_block_is_not_taken_for_the_locks(tmp_path):
    with pytest.raises(FileNotFoundError), lock_for(tmp_path / "run", "publish"):
        (tmp_path / "absent").read_text()
