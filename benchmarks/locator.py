"""How often the locator finds the sentence of a SQuAD answer whose offset it is not told.

python benchmarks/locator.py dev-v1.1.json.gz [--encoder NAME] [--every 10]
python benchmarks/locator.py train-v1.1.json.gz --encoder NAME --every 10 --thresholds
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

from raybias.corpus.default_models import ENCODER
from raybias.corpus.locate.in_document import THRESHOLDS, Query, by_similarity, locate, nearest
from raybias.corpus.text.sentences import Splitter
from raybias.io.text_files import read_text


def read_squad(path: Path, every: int) -> tuple[list[Query], np.ndarray, np.ndarray]:
    """Each question with its first answer, that answer's true position, and its paragraph's number."""
    queries, truth, paragraphs = [], [], []
    listed = [(a["title"].replace("_", " "), p) for a in json.loads(read_text(path))["data"] for p in a["paragraphs"]]
    for number, (title, paragraph) in enumerate(listed[::every]):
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


def show_thresholds(queries: list[Query], truth: np.ndarray, encoder: str) -> None:
    """Those that turn away as many questions as the default encoder's do.

    The least similarity is there for questions that no sentence answers, so it is set on ones from another article.
    """
    strangers = [replace(q, sentences=queries[n - len(queries) // 2].sentences) for n, q in enumerate(queries)]
    anywhere: list[list[int]] = [[] for _ in queries]
    (own, strange), (its_own, its_strange) = (
        np.array(nearest(queries + strangers, anywhere * 2, name)).reshape(2, -1, 3) for name in (ENCODER, encoder)
    )
    unsure, unrelated = np.mean(own[:, 2] < THRESHOLDS.lead), np.mean(strange[:, 1] < THRESHOLDS.similarity)
    lead, similarity = np.quantile(its_own[:, 2], unsure), np.quantile(its_strange[:, 1], unrelated)
    sure = (its_own[:, 2] >= lead) & (its_own[:, 1] >= similarity)
    print(f"A lead of {lead:.4f} turns away {unsure:.1%} of {len(queries):,} questions.")
    print(f"A similarity of {similarity:.3f} turns away {unrelated:.1%} of those from another article.")
    print(f"Together they locate {sure.mean():.1%}, of which {np.mean((its_own[:, 0] == truth)[sure]):.1%} are right.")
    print(f"The default thresholds would locate {np.mean(its_own[:, 2] >= THRESHOLDS.lead):.1%} at most.")


def main(path: Path, encoder: str = ENCODER, every: int = 1, thresholds: bool = False) -> None:
    """--every 10 reads each tenth paragraph."""
    queries, truth, paragraphs = read_squad(path, every)
    if thresholds:
        show_thresholds(queries, truth, encoder)
        return
    print(f"{len(queries):,} questions\n\n| located by | located | of those, right | put on sentence 1 | truly there |")
    print("|---|--:|--:|--:|--:|")
    anywhere: list[list[int]] = [[] for _ in queries]
    show("text, then similarity", [position for position, _ in locate(queries, encoder)], truth, paragraphs)
    show("text alone", [position for position, _ in locate(queries, None)], truth, paragraphs)
    show("similarity alone", by_similarity(queries, anywhere, encoder), truth, paragraphs)
    untitled = [replace(query, title="") for query in queries]
    show("similarity alone, title left in", by_similarity(untitled, anywhere, encoder), truth, paragraphs)


if __name__ == "__main__":
    typer.run(main)
