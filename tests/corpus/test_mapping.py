"""Workers that see the storage use it, the others go through the driver, and the corpus is the same."""

from dataclasses import replace
from itertools import cycle

import pytest

from raybias.corpus import mapper as mapping
from raybias.corpus.mapper import StorageStage
from raybias.corpus.questions.cloze import cloze, clozes
from raybias.corpus.store import load_corpus
from raybias.corpus.synthetic.people import generate, save_people
from raybias.corpus.synthetic.synthlang import SynthLang
from raybias.corpus.text.sentences import Splitter
from raybias.io.storage import files_under

PEOPLE = SynthLang(people=20, seed=4)


def nodes(places, traffic):
    """Takes turns among nodes. Each finds the driver's location (None) or another folder under its name."""

    def mapper(stage, chunks):
        for chunk, place in zip(chunks, cycle(places)):
            result = (replace(stage, location=place) if place and isinstance(stage, StorageStage) else stage)(chunk)
            traffic.append((chunk, result))
            yield result

    return mapper


@pytest.mark.parametrize(("seeing", "sent"), [((True,), 0), ((True, False), 2), ((False,), 6)])
def test_only_parts_that_a_node_cannot_write_pass_through_the_driver(seeing, sent, tmp_path):
    out, plain, traffic = tmp_path / "out", tmp_path / "plain", []
    save_people(PEOPLE, plain, facts_per_part=35)
    save_people(SynthLang(people=30), out, facts_per_part=35)
    save_people(PEOPLE, out, nodes([None if sees else tmp_path / "absent" for sees in seeing], traffic), 35)
    assert sum(file["content"] is not None for _, result in traffic for file in result["files"][0].as_py()) == sent
    assert load_corpus(out) == generate(PEOPLE)
    assert {n: (out / n).read_bytes() for n in files_under(out)} == {
        n: (plain / n).read_bytes() for n in files_under(plain)
    }
    assert len(files_under(out)) == 8
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "plain"]


def test_a_part_that_the_driver_does_not_see_publishes_nothing(tmp_path):
    def losing(stage, chunks):
        yield from map(stage, chunks)
        (stage.location / "questions/1.parquet").unlink()

    with pytest.raises(OSError, match=r"a worker wrote questions/1\.parquet"):
        save_people(PEOPLE, tmp_path / "out", losing, 35)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("found", "sent"), [([None], 0), ([None, "absent"], 5), (["other"], 20)])
def test_a_node_is_sent_only_the_documents_that_it_cannot_read(found, sent, tmp_path, monkeypatch):
    monkeypatch.setattr(mapping, "_SENTENCES_PER_CHUNK", 25)  # 5 and 2 documents of a part of 7
    save_people(PEOPLE, tmp_path / "corpus", facts_per_part=35)
    save_people(SynthLang(people=20, seed=5), tmp_path / "other", facts_per_part=35)
    documents, traffic = generate(PEOPLE).documents, []
    mapper = nodes([name and tmp_path / name for name in found], traffic)
    written = clozes(Splitter(), documents, mapper, tmp_path / "corpus")
    assert written == [cloze(Splitter(), d.title, sentence) for d in documents for sentence in d.sentences]
    assert sum(len(chunk) for chunk, _ in traffic if "text" in chunk.column_names) == sent
