"""How often the locator finds the sentence of a SQuAD answer whose offset it is not told.

python benchmarks/locator.py dev-v1.1.json.gz
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from raybias.cli.corpus.common import ENCODER
from raybias.corpus.locate import Query, by_similarity, locate
from raybias.corpus.sentences import Splitter
from raybias.corpus.text_files import read_text


def read_squad(path: Path) -> tuple[list[Query], np.ndarray, np.ndarray]:
    """Each question with its first answer, that answer's true position, and its paragraph's number."""
    queries, truth, paragraphs = [], [], []
    listed = [(a["title"].replace("_", " "), p) for a in json.loads(read_text(path))["data"] for p in a["paragraphs"]]
    for number, (title, paragraph) in enumerate(listed):
        spans = Splitter().spans(paragraph["context"], title)
        sentences = [paragraph["context"][start:end] for start, end in spans]
        for asked in paragraph["qas"]:
            answer = asked["answers"][0]
            queries.append(Query(title, sentences, asked["question"], [answer["text"]]))
            truth.append(1 + sum(end <= answer["answer_start"] for _, end in spans))
            paragraphs.append(number)
    return queries, np.array(truth), np.array(paragraphs)


def show(name: str, positions: list[int | None], truth: np.ndarray, paragraphs: np.ndarray) -> None:
    found = np.array([position or 0 for position in positions])
    located, right = np.bincount(paragraphs, found > 0), np.bincount(paragraphs, found == truth)
    draws = np.random.default_rng(0).integers(len(located), size=(2000, len(located)))
    low, high = np.percentile(right[draws].sum(1) / located[draws].sum(1), [2.5, 97.5])
    print(
        f"| {name} | {np.mean(found > 0):.1%} | {right.sum() / located.sum():.1%} [{low:.1%}, {high:.1%}] "
        f"| {np.mean(found[found > 0] == 1):.1%} | {np.mean(truth[found > 0] == 1):.1%} |",
        flush=True,
    )


def main(path: Path) -> None:
    queries, truth, paragraphs = read_squad(path)
    print(f"{len(queries):,} questions\n\n| | located | of those, right | put on sentence 1 | truly there |")
    anywhere: list[list[int]] = [[] for _ in queries]
    show("text, then similarity", [position for position, _ in locate(queries, ENCODER)], truth, paragraphs)
    show("text alone", [position for position, _ in locate(queries, None)], truth, paragraphs)
    show("similarity alone", by_similarity(queries, anywhere, ENCODER), truth, paragraphs)
    untitled = [replace(query, title="") for query in queries]
    show("similarity alone, title left in", by_similarity(untitled, anywhere, ENCODER), truth, paragraphs)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
