"""Paths, output folders and Ray Data on a real S3 server."""

import errno
import os
import pickle
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import pytest
from botocore.client import BaseClient

from raybias.corpus.store import load_corpus, save_corpus
from raybias.corpus.synthetic.people import generate, save_people
from raybias.corpus.synthetic.synthlang import SynthLang
from raybias.errors import InputError
from raybias.io import s3
from raybias.io.file_record import RECORD
from raybias.io.storage import files_under, names_in, remove, typed_location, write_bytes
from raybias.results.trials import TrialFolder
from raybias.sweep.damage import Shelf, repair_files
from raybias.training.checkpoint_files import Progress, remove_checkpoints
from raybias.training.checkpoints import restore_checkpoint, save_checkpoint
from tests.ray_backend.servers import s3_server
from tests.ray_backend.watched import Watched

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as environment:
        yield environment | {"AWS_EC2_METADATA_DISABLED": "true"}


@pytest.fixture
def bucket(server, monkeypatch):
    for name, value in server.items():
        monkeypatch.setenv(name, value)
    return typed_location("s3://sweeps/")


def test_local_paths_load_no_boto3():
    program = "import sys, raybias.io.destinations as d; d.typed_location('runs'); sys.exit('boto3' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_objects_are_read_afresh_and_paths_carry_no_keys(bucket):
    folder = bucket / "night #1 [a]"
    path = folder / "deep/é%20.json"
    for content in (b"one", b"two"):
        write_bytes(path, content)
        assert pickle.loads(pickle.dumps(path)).read_bytes() == content
    assert b"hunter2" not in pickle.dumps([path, *folder.iterdir()])
    assert (names_in(folder), files_under(folder), path.parent.parent) == (["deep"], ["deep/é%20.json"], folder)
    write_bytes(bucket / "night #1 [a]2", b"")
    remove(folder)
    assert (folder.exists(), (bucket / "night #1 [a]2").is_file()) == (False, True)
    with pytest.raises(FileNotFoundError):
        path.read_bytes()


def test_a_failure_is_one_line_and_never_taken_for_a_missing_file(bucket, monkeypatch):
    def failure(action):
        with pytest.raises(OSError, match="s3://") as caught:
            action()
        assert caught.value.errno == errno.EIO
        assert not re.search("hunter|\n", str(caught.value) + caught.value.strerror)
        return caught.value.strerror

    path = bucket / "failing/file"
    write_bytes(path, b"here")
    assert "bucket" in failure(typed_location("s3://absent/x").exists)
    with monkeypatch.context() as patch:
        patch.setenv("AWS_SECRET_ACCESS_KEY", "hunter3")
        for action in (path.is_file, path.read_bytes, path.parent.iterdir, lambda: write_bytes(path, b"")):
            assert "signature" in failure(action)
    monkeypatch.setenv("AWS_CLIENT_OF_ITS_OWN", "1")
    events = path.client.client.meta.events
    events.register_first(
        "after-call.s3.HeadObject", lambda http_response, **_: setattr(http_response, "status_code", 503)
    )
    assert "503" in failure(path.is_file)


def test_a_profile_is_used_and_requests_stay_in_the_folder_with_no_new_checksum(bucket, server, tmp_path, monkeypatch):
    keys = "".join(f"{name.lower()} = {server[name]}\n" for name in server if "KEY" in name)
    (tmp_path / "credentials").write_text(f"[lab]\n{keys}")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.fspath(tmp_path / "credentials"))
    monkeypatch.setenv("AWS_PROFILE", "lab")
    headers, asked = set(), set()
    for client in (bucket.client.client, bucket.client.s3.meta.client):
        client.meta.events.register("before-send", lambda request, **_: headers.update(request.headers))
        client.meta.events.register(
            "before-parameter-build", lambda params, **_: asked.add(params.get("Key") or params["Prefix"])
        )
    for people in (3, 4):
        save_people(SynthLang(people=people), bucket / "profile")
    assert load_corpus(bucket / "profile") == generate(SynthLang(people=4))
    assert {name.partition("/")[0] for name in asked} == {"profile"}
    assert "Authorization" in headers
    assert not [name for name in headers if "checksum" in name.lower()]


def test_a_corpus_on_s3_is_replaced_whole_and_nothing_else_is(corpus, bucket, monkeypatch):
    out, smaller = bucket / "c", replace(corpus, questions=())
    save_corpus(corpus, out, {})
    names = files_under(out)
    assert names == [".raybias-files.json", "corpus.json", "documents/0.parquet", "questions/0.parquet"]

    with monkeypatch.context() as patch:
        patch.setattr(s3.S3Path, "unlink", lambda path: 1 / 0)  # between the two halves of the first move
        with pytest.raises(ZeroDivisionError):
            save_corpus(smaller, out, {})
    assert (load_corpus(out), files_under(out)) == (smaller, names)

    write_bytes(out / "documents/notes.txt", b"mine")
    with pytest.raises(InputError, match=r"did not write \(documents/notes\.txt\)"):
        save_corpus(corpus, out, {})
    with pytest.raises(InputError, match=r"without \. and \.\."):
        save_corpus(corpus, typed_location("s3://sweeps/absent/../c"), {})
    assert load_corpus(out) == smaller


def test_only_the_newest_checkpoint_is_kept_and_restored(bucket, monkeypatch):
    folder, loaded = bucket / "trial/checkpoints", []
    monkeypatch.setattr(os, "fsync", lambda _: pytest.fail("flushed a file that was only on its way to S3"))
    engine = SimpleNamespace(load=lambda local: loaded.append((local / "state.pt").read_text()))
    for step in (5, 10):
        engine.save = lambda local, step=step: (local / "state.pt").write_text(f"after {step}")
        save_checkpoint(engine, folder, Progress(step))
    assert files_under(folder) == [RECORD, "step-10/checkpoint.json", "step-10/state.pt"]
    assert (restore_checkpoint(engine, folder), loaded) == (Progress(10), ["after 10"])
    remove_checkpoints(folder)
    assert files_under(folder) == []


def test_a_save_that_is_killed_at_any_request_leaves_nothing_after_the_next(bucket, monkeypatch):
    engine = SimpleNamespace(save=lambda local: [(local / name).write_text("weights") for name in ("a.pt", "b.pt")])
    send = BaseClient._make_api_call
    for allowed in count():
        trial, writes = TrialFolder.of(bucket / f"killed-{allowed}", "01-ar"), count()
        folder = trial.checkpoints

        def dying(client, action, arguments, writes=writes, allowed=allowed):
            if action.startswith(("Put", "Delete")) and next(writes) >= allowed:
                raise ZeroDivisionError
            return send(client, action, arguments)

        save_checkpoint(engine, folder, Progress(1))
        with monkeypatch.context() as patch, suppress(ZeroDivisionError):
            patch.setattr(BaseClient, "_make_api_call", dying)
            save_checkpoint(engine, folder, Progress(2))
            break
        repair_files(trial, Shelf(trial.sweep, pytest.fail), reads_checkpoint=False)  # as a resume does
        save_checkpoint(engine, folder, Progress(3))
        assert files_under(folder) == [RECORD, "step-3/a.pt", "step-3/b.pt", "step-3/checkpoint.json"], allowed
    assert allowed > 5


def test_ray_data_workers_write_and_read_the_bucket_with_the_drivers_keys(bucket, server, tmp_path):
    program = f"""
import os
from raybias.corpus.mapper import map_documents
from raybias.corpus.synthetic.people import generate, save_people
from raybias.corpus.synthetic.synthlang import SynthLang
from raybias.errors import InputError
from raybias.io.storage import typed_location
from raybias.ray_backend.cluster import connected
from raybias.ray_backend.data import ray_map

people, out, seen = SynthLang(people=20), typed_location("s3://sweeps/ray"), []
documents = generate(people).documents

def watching(stage, chunks):
    tables = list(ray_map(stage, chunks, 1))
    seen.append((chunks, tables))
    return tables

def titles(table):
    if table["number"][0].as_py() == 7 and refusing:
        raise InputError("bad title")
    return table.select(["title"])

os.environ.pop("AWS_SECRET_ACCESS_KEY", None)
with connected(None):
    os.environ.update({server})
    save_people(people, out, watching, 35)
    assert [f["content"] for t in seen.pop()[1] for row in t.to_pylist() for f in row["files"]] == [None] * 6
    refusing = False
    mine = (*documents[:14], *documents[:6])  # the last part on S3 holds others
    assert map_documents(watching, titles, mine, out) == [{{"title": d.title}} for d in mine]
    assert [len(chunk) for chunk in seen[1][0]] == [6]
    refusing = True
    try:
        map_documents(watching, titles, documents, out)
    except InputError as error:
        print("refused:", error)
"""
    done = Watched([sys.executable, "-c", program], folder=tmp_path).wait()
    assert (done.process.returncode, done.survivors) == (0, []), done.output
    assert "refused: bad title" in done.output
    assert "hunter2" not in done.output
    assert load_corpus(bucket / "ray") == generate(SynthLang(people=20))
