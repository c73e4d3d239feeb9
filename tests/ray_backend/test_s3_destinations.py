"""The rules for an output folder hold on a real S3 server too."""

from dataclasses import replace

import pytest

from raybias.corpus.store import load_corpus, save_corpus
from raybias.errors import InputError
from raybias.io import s3
from raybias.io.storage import files_under, typed_location, write_bytes
from tests.ray_backend.servers import s3_server

pytestmark = pytest.mark.slow


def test_a_corpus_on_s3_is_replaced_whole_and_nothing_else_is(corpus, tmp_path, monkeypatch):
    with s3_server(tmp_path / "s3") as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        s3._shared_client.cache_clear()
        out, smaller = typed_location("s3://sweeps/c"), replace(corpus, questions=())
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
    s3._shared_client.cache_clear()
