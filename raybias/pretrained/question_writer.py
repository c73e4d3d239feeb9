"""Writes questions on sentences with no key: a small language model asks, and a reader answers."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from raybias.corpus.default_models import ABSTAINING_READER, WRITER
from raybias.corpus.mapper import Mapper, map_rows
from raybias.corpus.questions.phrases import phrases
from raybias.corpus.questions.rules import share_in
from raybias.corpus.records import Document
from raybias.corpus.rewriting.protocol import text_at
from raybias.corpus.rewriting.rewriter import Rewriter
from raybias.errors import InputError, RunError
from raybias.hardware.devices import best_device, fast_bf16
from raybias.io.cache import default_cache, make_cache_folder, read_entry, write_entry
from raybias.io.hub import ModelSource, find_model

WORDINGS = 4
_VERSION = 3  # of how questions are written; a change must raise it, or the cache would hide the change
_SENTENCES_PER_CHUNK, _QUESTIONS_AT_ONCE = 8, 192
_MOST_TOKENS_IN, _MOST_TOKENS_OUT = 400, 22
_TEMPERATURE, _TOP_K = 0.8, 20
_SURE = 0.15  # the probability of an answer. It is low, since spans that differ by an article share it
_MOST_OF_THE_SENTENCE = 0.75  # a reader gives all of it when the question is on something else
_PROMPT = """\
Fact: Invoices are settled within thirty days.
Answer: thirty days
Question: How soon do bills get paid?

Fact: A faulty ladder must be handed to the foreman.
Answer: the foreman
Question: Who do I give a broken ladder to?

Fact: Bicycles are stored in the basement overnight.
Answer: the basement
Question: Where can I leave my bike?

Fact: The lease was signed in 1998 by Ana Ortiz.
Answer: 1998
Question: When was the lease signed?

Fact: Warnings are suppressed by the quiet option.
Answer: the quiet option
Question: What hides the warning messages?

Fact: {}
Answer: {}
Question:"""


class Draft(NamedTuple):
    question: str
    answer: str  # the reader's best; empty if that is no use as an answer
    confidence: float  # near 0 if the reader would rather abstain

    @property
    def is_sure(self) -> bool:
        return bool(self.answer) and self.confidence >= _SURE


def write_questions(documents: Sequence[Document], **options: Any) -> list[list[list[tuple[str, str]]]]:
    """Of `write_drafts`, the questions and answers that the reader is sure of."""
    return [
        [[(draft.question, draft.answer) for draft in drafts if draft.is_sure] for drafts in own]
        for own in write_drafts(documents, **options)
    ]


def write_drafts(
    documents: Sequence[Document],
    writer: str = WRITER,
    reader: str = ABSTAINING_READER,
    wordings: int = WORDINGS,
    mapper: Mapper = map,
    on_progress: Callable[[int, int], None] = lambda *_: None,
    cache: Path | None = None,
) -> list[list[list[Draft]]]:
    """The questions on each sentence of each document. A sentence that the cache holds is not written on again."""
    stage = _Stage(find_model(writer), find_model(reader, kind="extractive"), wordings)
    models = [source.revision or source.fingerprint() for source in (stage.writer, stage.reader)]
    waiting, paths, cache = {}, [], cache or default_cache()
    for document, rewrites in zip(documents, Rewriter("rules").rewrite(documents), strict=True):
        paths.append(list[Path]())
        for position, sentence in enumerate(document.sentences, start=1):
            alone = text_at(rewrites, position) or sentence
            key = hashlib.sha256(json.dumps([_VERSION, models, wordings, document.title, sentence, alone]).encode())
            paths[-1].append(path := cache / "questions" / f"{key.hexdigest()}.json")
            if read_entry(path) is None:
                waiting[path.name] = {"name": path.name, "title": document.title, "sentence": sentence, "alone": alone}
    rows = list(waiting.values())
    chunks = [
        pa.Table.from_pylist(rows[n : n + _SENTENCES_PER_CHUNK]) for n in range(0, len(rows), _SENTENCES_PER_CHUNK)
    ]
    if chunks:
        make_cache_folder(cache / "questions")
        for source in (stage.writer, stage.reader):
            source.fetch_weights()
        on_progress(0, len(rows))
        try:
            for done, row in enumerate(map_rows(mapper, stage, chunks), start=1):
                write_entry(cache / "questions" / row["name"], json.loads(row["drafts"]))
                on_progress(done, len(rows))
        except KeyboardInterrupt:
            raise RunError(
                "interrupted. The questions so far are cached; the same command goes on from there"
            ) from None
    return [[[Draft(*found) for found in read_entry(path)] for path in own] for own in paths]


@dataclass(frozen=True)
class _Stage:
    """Each worker loads the models once. Each prompt has its own seed, so workers change no question."""

    writer: ModelSource
    reader: ModelSource
    wordings: int
    uses_gpu: ClassVar[bool] = True

    def __call__(self, chunk: pa.Table) -> pa.Table:
        """`alone` is a sentence with its subject named."""
        from spacy.lang.en.stop_words import STOP_WORDS

        rows = chunk.to_pylist()
        prompts = [
            (number, _PROMPT.format(" ".join(row["alone"].split()), phrase))
            for number, row in enumerate(rows)
            for phrase in phrases(row["sentence"], row["title"], STOP_WORDS)
        ]
        asked = list(dict.fromkeys(self._questions(prompts)))
        answers = self._reader.answers([(question, rows[number]["alone"]) for number, question in asked])
        drafts: list[list[Draft]] = [[] for _ in rows]
        for (number, question), answer in zip(asked, answers, strict=True):
            usable = _is_usable(answer.text, question, rows[number]["sentence"])
            drafts[number].append(Draft(question, answer.text if usable else "", answer.confidence))
        return pa.table({"name": chunk["name"], "drafts": list(map(json.dumps, drafts))})

    def _questions(self, prompts: Sequence[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        """Each keeps the number of its prompt."""
        from raybias.modeling.generation.sampling import sample

        lm, tokenizer, ends = self._writer
        encoded = ((n, tokenizer.encode(text, split_special_tokens=True, verbose=False)) for n, text in prompts)
        fitting = [(number, np.array(ids)) for number, ids in encoded if len(ids) <= _MOST_TOKENS_IN]
        size = max(1, _QUESTIONS_AT_ONCE // self.wordings)
        for first in range(0, len(fitting), size):
            numbers, ids = zip(*fitting[first : first + size], strict=True)
            seeds = [int.from_bytes(hashlib.sha256(own.tobytes()).digest()[:8]) for own in ids]
            drawn = sample(lm, ids, seeds, self.wordings, ends, _MOST_TOKENS_OUT, _TEMPERATURE, _TOP_K)
            for number, own in zip(numbers, drawn, strict=True):
                texts = (" ".join(tokenizer.decode(tokens).split()) for tokens in own)
                yield from ((number, text) for text in texts if text.endswith("?") and " " in text)

    @cached_property
    def _writer(self) -> tuple[Any, Any, set[int]]:
        """The model, its tokenizer, and the tokens that end a question."""
        import torch

        from raybias.modeling.generation.greedy import decodes_exactly
        from raybias.modeling.loading import load_model
        from raybias.modeling.probes import share_prefixes_if_exact

        dtype = torch.bfloat16 if fast_bf16(best_device()) else torch.float32
        lm = load_model(self.writer, dtype=dtype).lm.to(best_device()).eval()
        share_prefixes_if_exact(lm, lm.device)
        if not decodes_exactly(lm, _MOST_TOKENS_IN + _MOST_TOKENS_OUT):
            raise InputError(f"model {self.writer.name}: cannot write questions, which needs attention like Llama's")
        tokenizer = self.writer.tokenizer()
        texts = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
        ends = {token for token, text in enumerate(texts) if "?" in text or "\n" in text}
        return lm, tokenizer, ends.union(tokenizer.all_special_ids)

    @cached_property
    def _reader(self) -> Any:
        from raybias.pretrained.reader.reader import LoadedReader

        return LoadedReader(self.reader, unit="paragraph", force=True)


def _is_usable(answer: str, question: str, sentence: str) -> bool:
    """Whether it is a part of the sentence that the question does not give away."""
    is_a_part = share_in(answer, sentence) == 1 and share_in(sentence, answer) < _MOST_OF_THE_SENTENCE
    return is_a_part and share_in(answer, question) < 1
