"""What reading sentence by sentence costs beside reading paragraphs, and what finding unanswerables costs.

python benchmarks/reader.py dev-v1.1.json.gz train-v1.1.json.gz
"""

import resource
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from raybias.corpus.default_models import ENCODER
from raybias.corpus.extractive import load_squad
from raybias.corpus.records import Document, Question
from raybias.corpus.rewriting.rewriter import Rewriter
from raybias.corpus.text.sentences import Splitter
from raybias.hardware.devices import best_device
from raybias.io.hub import find_model
from raybias.pretrained.reader.encoders import load_encoder
from raybias.pretrained.reader.model import SpanModel
from raybias.pretrained.reader.spans import Query, answer_all
from raybias.pretrained.reader.style import Style
from raybias.pretrained.reader.windows import Framer
from raybias.tasks.reader.negatives import nearest_without_answer

ROUNDS = 5
EVERY = 25  # a round reads each 25th paragraph, with all of its questions


def retrieval(path: Path) -> None:
    corpus = load_squad(path, Splitter(), lambda _: None, "train")
    started, sentences = time.perf_counter(), [document.sentences[0] for document in corpus.documents]
    pairs = sum(map(len, nearest_without_answer(corpus.questions, sentences)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{pairs:,} unanswerables for {len(corpus.questions):,} questions among {len(sentences):,} first sentences: "
        f"{time.perf_counter() - started:.0f} s, and the process's peak is {peak:.2f} GiB"
    )


def seconds(model: SpanModel, style: Style, documents: Sequence[Document], questions: Sequence[Question]) -> float:
    """From empty caches. Only the sentence reader pays for splitting and rewriting."""
    model.framer.tokens.cache_clear()
    started, by_id = time.perf_counter(), {document.id: document for document in documents}
    rewrites = {}
    if style.unit == "sentence":
        split = [replace(document, spans=Splitter().spans(document.text, document.title)) for document in documents]
        rewrites = dict(zip(by_id, Rewriter("rules").rewrite(split), strict=True))
    queries = [Query(q.text, by_id[name], rewrites.get(name)) for q in questions if (name := q.document_id) in by_id]
    list(answer_all(model, style, queries, 64))
    return time.perf_counter() - started


def reading(path: Path) -> None:
    corpus, source = load_squad(path, Splitter(), lambda _: None), find_model(ENCODER, kind="extractive")
    model = SpanModel(load_encoder(source, trained=False), Framer(source.tokenizer(), Style()))
    model.to(best_device())
    styles = Style(), Style(unit="sentence", force=False)
    seconds(model, styles[0], corpus.documents[:5], corpus.questions)  # warms up
    rounds = []
    for number in range(ROUNDS):
        documents, order = corpus.documents[number::EVERY], styles[:: (-1) ** number]
        taken = {style.unit: seconds(model, style, documents, corpus.questions) for style in order}
        rounds.append((taken["paragraph"], taken["sentence"]))
    paragraphs, sentences = map(sum, zip(*rounds, strict=True))
    ratios = [by_sentence / whole for whole, by_sentence in rounds]
    print(
        f"paragraphs {paragraphs:.1f} s, sentences {sentences:.1f} s: {sentences / paragraphs:.2f} times "
        f"(rounds from {min(ratios):.2f} to {max(ratios):.2f})"
    )


if __name__ == "__main__":
    retrieval(Path(sys.argv[2]))
    reading(Path(sys.argv[1]))
