"""Compares sentence splitters on SQuAD, on German XQuAD and on spaCy's example sentences in many languages.

pip install blingfire icu4py pysbd sentencesplit
python benchmarks/sentences.py dev-v1.1.json.gz xquad.de.json.gz
"""

import gzip
import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib import import_module
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import sentencex
import spacy

from raybias.corpus.text.sentences import Splitter
from raybias.documents.lines import ends_in_stop

Split = Callable[[str, str], Iterable[str]]  # from a language and a text to its sentences
Case = tuple[str, list[str]]  # a language, and true sentences

HARD_CASES = Path(__file__).parents[1] / "tests" / "corpus" / "sentences.tsv"


@cache
def segmenter(library: str, language: str) -> Any:
    known = import_module(f"{library}.languages").LANGUAGE_CODES
    return import_module(library).Segmenter(language=language if language in known else "en")


SPLITTERS: dict[str, Split] = {
    "raybias": lambda language, text: [text[start:end] for start, end in Splitter(language).spans(text, "")],
    "sentencex": sentencex.segment,
    "spaCy's sentencizer": lambda language, text: [s.text for s in Splitter(language).nlp(text).sents],
    "blingfire": lambda _, text: import_module("blingfire").text_to_sentences(text).split("\n"),
    "ICU": lambda language, text: import_module("icu4py.breakers").SentenceBreaker(text, f"{language}@ss=standard"),
    "pysbd": lambda language, text: segmenter("pysbd", language).segment(text),
    "sentencesplit": lambda language, text: segmenter("sentencesplit", language).segment(text),
}


def size(text: str) -> int:
    """Offsets leave out white space, which some splitters change."""
    return len("".join(text.split()))


def borders(sentences: Iterable[str]) -> set[int]:
    return set(accumulate(map(size, sentences))) - {0}


def answers_cut(split: Split, language: str, paragraphs: list[Any]) -> int:
    count = 0
    for paragraph in paragraphs:
        found = borders(split(language, paragraph["context"]))
        for answer in (asked["answers"][0] for asked in paragraph["qas"]):
            start = size(paragraph["context"][: answer["answer_start"]])
            count += any(start < border < start + size(answer["text"]) for border in found)
    return count


def ends_missed(split: Split, language: str, paragraphs: list[Any]) -> int:
    """A paragraph's end is a true border, and is hidden by running the next paragraph on."""
    texts = [paragraph["context"].strip() for paragraph in paragraphs]
    pairs = [(one[-300:], other[:100]) for one, other in pairwise(texts) if ends_in_stop(one)]
    return sum(size(one) not in borders(split(language, f"{one} {other}")) for one, other in pairs)


def borders_wrong(split: Split, cases: list[Case]) -> int:
    return sum(
        len(borders(split(language, ("" if language in ("ja", "zh") else " ").join(sentences))) ^ borders(sentences))
        for language, sentences in cases
    )


def spacy_examples() -> Iterator[Case]:
    for path in sorted(Path(spacy.__file__).parent.glob("lang/??/examples.py")):
        sentences = list(filter(ends_in_stop, import_module(f"spacy.lang.{path.parent.name}.examples").sentences))
        if len(sentences) > 1 and path.parent.name != "xx":
            yield path.parent.name, sentences


def read_paragraphs(path: Path) -> list[Any]:
    return [p for article in json.loads(gzip.decompress(path.read_bytes()))["data"] for p in article["paragraphs"]]


def main(english: Path, german: Path) -> None:
    files = {"en": read_paragraphs(english), "de": read_paragraphs(german)}
    examples = list(spacy_examples())
    hard = [(line[:2], line[3:].split("|")) for line in HARD_CASES.read_text("utf-8").splitlines()]
    for name, cases in {"examples": examples, "hard cases": hard}.items():
        print(f"{name}: {sum(len(own) for _, own in cases)} sentences in {len(dict(cases))} languages")
    print("\n| | answers cut, en | de | ends missed, en | de | wrong in examples | in hard cases | CPU seconds |")
    for name, split in SPLITTERS.items():
        wrong, start = [borders_wrong(split, cases) for cases in (examples, hard)], time.process_time()
        counts = [count(split, *file) for count in (answers_cut, ends_missed) for file in files.items()]
        print("", name, *counts, *wrong, f"{time.process_time() - start:.1f}", "", sep=" | ", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
