"""Opens the questions that a model or a file of predictions is scored on."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from raybias.corpus.export import DOCUMENTS, QUESTIONS
from raybias.corpus.extractive import load_squad
from raybias.corpus.records import Corpus, Question, Split
from raybias.corpus.store import MANIFEST, load_corpus
from raybias.corpus.text.sentences import Splitter
from raybias.errors import InputError
from raybias.io.storage import Location, typed_location


def questions_to_score(
    data: str, split: Split | None, splitter: Splitter, note: Callable[[str], None]
) -> tuple[Corpus, list[Question]]:
    """One split of a corpus folder or of its export, by default test; or all of a SQuAD-style file."""
    place = typed_location(data)
    if export := export_at(place):
        from raybias.corpus.importer import Importer

        corpus = Importer(splitter=splitter, note=note).run([export / DOCUMENTS], [(export / QUESTIONS, None)])
    elif isinstance(place, Path) and not place.is_dir():
        if split and place.exists():
            raise InputError(f"--split: {data} is a file, which is scored whole")
        corpus = replace(load_squad(place, splitter, note), published=True)
        return corpus, list(corpus.questions)
    else:
        corpus = load_corpus(place)
    if not (questions := corpus.questions_in(split := split or "test")):
        raise InputError(f"{data}: has no {split} questions; name another --split")
    return corpus, questions


def export_at(place: Location) -> Path | None:
    """The folder that `raybias corpus export` wrote, given that or its file of questions."""
    if not isinstance(place, Path):
        return None
    folder = place.parent if place.name == QUESTIONS else place
    is_export = (folder / DOCUMENTS).is_file() and (folder / QUESTIONS).is_file() and not (folder / MANIFEST).exists()
    return folder if is_export else None
