"""Writes questions on sentences with no key: a small model asks, and a reader keeps what it can answer."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa

from raybias.corpus.default_models import READER, WRITER
from raybias.corpus.mapping import Mapper, map_rows
from raybias.corpus.records import Document
from raybias.corpus.rewriting.protocol import text_at
from raybias.corpus.rewriting.rewriter import Rewriter
from raybias.corpus.writing.chat import default_cache
from raybias.corpus.writing.phrases import phrases
from raybias.corpus.writing.rules import content_words, share_in
from raybias.io.hub import ModelSource, find_model
from raybias.io.storage import make_folder, write_bytes
from raybias.modeling.precision import fast_bf16

WORDINGS = 4
_VERSION = 2  # of how questions are written; a change must raise it, or the cache would hide the change
_SENTENCES_PER_CHUNK = 4
_MOST_TOKENS_IN, _MOST_TOKENS_OUT = 256, 32
_SAMPLING = {"do_sample": True, "temperature": 0.8, "top_k": 20}
_MORE_WORDS = 3  # that the reader's answer may have beyond the phrase that the question was written for
MOST_OF_THE_SENTENCE = 0.75  # a reader gives all of it when the question is on something else

Pairs = list[tuple[str, str]]  # questions, each with its answer


def write_questions(
    documents: Sequence[Document],
    writer: str = WRITER,
    reader: str = READER,
    wordings: int = WORDINGS,
    mapper: Mapper = map,
    on_progress: Callable[[int, int], None] = lambda *_: None,
    cache: Path | None = None,
    confirmed_only: bool = True,
) -> list[list[Pairs]]:
    """The questions on each sentence of each document. A sentence that the cache holds is not written on again.

    A question is confirmed if the reader answers it with the phrase that it was written for.
    """
    stage = _Stage(find_model(writer, kind="seq2seq"), find_model(reader, kind="extractive"), wordings)
    models = [source.revision or source.fingerprint() for source in (stage.writer, stage.reader)]
    waiting, paths, cache = {}, [], cache or default_cache()
    for document, rewrites in zip(documents, Rewriter("rules").rewrite(documents), strict=True):
        paths.append(list[Path]())
        for position, sentence in enumerate(document.sentences, start=1):
            alone = text_at(rewrites, position) or sentence
            key = hashlib.sha256(json.dumps([_VERSION, models, wordings, document.title, sentence, alone]).encode())
            paths[-1].append(path := cache / "questions" / f"{key.hexdigest()}.json")
            if not path.is_file():
                waiting[path.name] = {"name": path.name, "title": document.title, "sentence": sentence, "alone": alone}
    rows = list(waiting.values())
    chunks = [
        pa.Table.from_pylist(rows[n : n + _SENTENCES_PER_CHUNK]) for n in range(0, len(rows), _SENTENCES_PER_CHUNK)
    ]
    if chunks:
        make_folder(cache / "questions")
        for source in (stage.writer, stage.reader):
            source.fetch_weights()
        on_progress(0, len(rows))
        for done, row in enumerate(map_rows(mapper, stage, chunks), start=1):
            write_bytes(cache / "questions" / row["name"], row["pairs"].encode())
            on_progress(done, len(rows))
    stored = [[json.loads(path.read_bytes()) for path in own] for own in paths]
    return [
        [[(q, a) for q, a, confirmed in found if confirmed or not confirmed_only] for found in own] for own in stored
    ]


@dataclass(frozen=True)
class _Stage:
    """Each worker loads the models once. A sentence is a batch with its own seed, so workers change no question."""

    writer: ModelSource
    reader: ModelSource
    wordings: int
    uses_gpu: ClassVar[bool] = True

    def __call__(self, chunk: pa.Table) -> pa.Table:
        pairs = [self._pairs(row["title"], row["sentence"], row["alone"]) for row in chunk.to_pylist()]
        return pa.table({"name": chunk["name"], "pairs": [json.dumps(own) for own in pairs]})

    @cached_property
    def _models(self) -> tuple[Any, Any, Any]:
        import torch
        from transformers import AutoModelForSeq2SeqLM

        from raybias.tasks.reader.api import LoadedReader

        device = "cuda" if torch.cuda.is_available() else "cpu"
        model = self.writer.load(AutoModelForSeq2SeqLM, dtype=torch.bfloat16 if fast_bf16(device) else torch.float32)
        model.to(device).eval()
        return model, self.writer.tokenizer(), LoadedReader(self.reader, unit="paragraph", force=True)

    def _pairs(self, title: str, sentence: str, alone: str) -> list[tuple[str, str, bool]]:
        """Questions, the reader's answers, and whether each is confirmed. `alone` names the sentence's subject."""
        import torch
        from spacy.lang.en.stop_words import STOP_WORDS

        asked = self._ask(alone, phrases(sentence, title, STOP_WORDS))
        writer, _, reader = self._models
        with torch.autocast(writer.device.type, torch.bfloat16, enabled=writer.dtype == torch.bfloat16):
            answers = reader.read([(question, alone) for question in asked])
        return [
            (question, answer, _confirms(answer, question, sought, sentence))
            for (question, sought), answer in zip(asked.items(), answers, strict=True)
            if share_in(answer, sentence) == 1
        ]

    def _ask(self, sentence: str, sought: list[str]) -> dict[str, set[str]]:
        """Each distinct question, with the words of the phrases that it was written for."""
        import torch

        if not sought:
            return {}
        model, tokenizer, _ = self._models
        prompts = [
            f"Context: {sentence}\nAnswer: {phrase}\nGenerate the question for this answer." for phrase in sought
        ]
        encoded = tokenizer(prompts, padding=True, return_tensors="pt", verbose=False).to(model.device)
        if encoded["input_ids"].shape[1] > _MOST_TOKENS_IN:
            return {}
        with torch.random.fork_rng([model.device] if model.device.type == "cuda" else []):
            torch.manual_seed(int.from_bytes(hashlib.sha256(sentence.encode()).digest()[:4]))
            rows = model.generate(
                **encoded, **_SAMPLING, num_return_sequences=self.wordings, max_new_tokens=_MOST_TOKENS_OUT
            ).tolist()
        asked: dict[str, set[str]] = {}
        for number, row in enumerate(rows):
            question = " ".join(tokenizer.decode(row, skip_special_tokens=True).split())
            if tokenizer.eos_token_id in row[1:] and tokenizer.unk_token_id not in row and question.endswith("?"):
                asked.setdefault(question, set()).update(content_words(sought[number // self.wordings]))
        return asked


def _confirms(answer: str, question: str, sought: set[str], sentence: str) -> bool:
    own = content_words(answer)
    is_sought = bool(own & sought) and len(own - sought) <= _MORE_WORDS
    return is_sought and share_in(sentence, answer) < MOST_OF_THE_SENTENCE and share_in(answer, question) < 1
