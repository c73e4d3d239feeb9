import json
from pathlib import Path

import pytest

from raybias.corpus.records import Corpus
from raybias.corpus.store import MANIFEST, load_corpus, load_for_scoring, make_part, save_corpus
from raybias.errors import InputError
from raybias.io.destinations import claim_folder, new_folder


def test_a_corpus_loads_as_it_was_saved(corpus, corpus_folder, tmp_path):
    assert load_corpus(corpus_folder) == corpus
    save_corpus(Corpus(corpus.documents, ()), tmp_path, {})
    assert load_corpus(tmp_path) == Corpus(corpus.documents, ())


def test_for_scoring_the_training_questions_are_left_out_but_still_checked(corpus, tmp_path):
    save_corpus(corpus, tmp_path, {})
    held_out = tuple(question for question in corpus.questions if question.split != "train")
    assert 0 < len(held_out) < len(corpus.questions)
    assert load_for_scoring(tmp_path) == Corpus(corpus.documents, held_out, corpus.synthetic)
    (tmp_path / "questions" / "0.parquet").write_bytes(make_part((), held_out, 0, 0).files["questions"])
    with pytest.raises(InputError, match="do not match the fingerprint"):
        load_for_scoring(tmp_path)


def test_a_corpus_stored_in_format_1_still_opens(corpus):
    assert load_corpus(Path(__file__).parent / "format_1") == corpus


def test_a_lost_file_or_a_later_format_is_refused(corpus, tmp_path):
    save_corpus(corpus, tmp_path, {})
    (tmp_path / "questions" / "0.parquet").unlink()
    with pytest.raises(InputError, match="do not match the fingerprint"):
        load_corpus(tmp_path)
    (tmp_path / "corpus.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="later release"):
        load_corpus(tmp_path)


def test_a_failed_write_leaves_the_old_folder_and_nothing_else(corpus, tmp_path):
    save_corpus(corpus, tmp_path / "c", {})
    with pytest.raises(OSError, match="disk full"), new_folder(claim_folder(tmp_path / "c", (MANIFEST,), True)):
        raise OSError("disk full")
    assert [path.name for path in tmp_path.iterdir()] == ["c"]
    assert load_corpus(tmp_path / "c") == corpus


def test_writing_into_an_empty_current_folder_keeps_that_folder(corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_corpus(corpus, Path(), {})
    assert load_corpus(Path()) == corpus
