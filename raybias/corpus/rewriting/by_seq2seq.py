"""Rewrites with a sequence-to-sequence model that reads and writes the format of Choi et al. 2021."""

from collections.abc import Callable, Sequence
from typing import Any

from raybias.corpus.records import UNDER, Document
from raybias.corpus.rewriting.protocol import Rewrite, numbered
from raybias.hardware.devices import best_device
from raybias.io.hub import find_model

MAX_TOKENS = 512
BEFORE_REWRITE = "####"
_NEIGHBOURHOOD = 700  # characters on each side, so that the limit does not cut off the sentence itself
_BATCH = 16


def choi_input(title: str, section: str, before: str, sentence: str, after: str) -> str:
    parts = (title, section, before[-_NEIGHBOURHOOD:], sentence, after[:_NEIGHBOURHOOD])
    return " [SEP] ".join(part.strip() for part in parts)


def choi_rewrite(output: str) -> str | None:
    """Empty where the model finds a rewrite unnecessary or impossible, and None if the output is malformed."""
    category, mark, rewrite = output.partition(BEFORE_REWRITE)
    return "" if category.strip() in ("UNNECESSARY", "IMPOSSIBLE") else rewrite.strip() if mark else None


class Seq2Seq:
    def __init__(self, name: str, note: Callable[[str], None]) -> None:
        import torch
        from transformers import AutoModelForSeq2SeqLM

        source, self._note = find_model(name, kind="seq2seq"), note
        self._tokenizer: Any = source.tokenizer()
        self._model = source.load(AutoModelForSeq2SeqLM, dtype=torch.float32)
        self._model.to(best_device()).eval()

    def rewrite(self, documents: Sequence[Document]) -> list[list[Rewrite]]:
        inputs = [_inputs(document) for document in documents]
        waiting = sorted({pair for own in inputs for pair in own}, key=lambda pair: (len(pair[1]), pair))
        done: dict[tuple[str, str], str | None] = {}
        for first in range(0, len(waiting), _BATCH):
            batch = waiting[first : first + _BATCH]
            done |= zip(batch, self._generate(batch), strict=True)
        if malformed := sum(rewrite is None for rewrite in done.values()):
            self._note(
                f"{malformed:,} of {len(done):,} sentence(s) stay as they were, because the model's output "
                f'was cut off or had no "{BEFORE_REWRITE}"'
            )
        return [numbered([done[pair] or pair[1] for pair in own]) for own in inputs]

    def _generate(self, batch: list[tuple[str, str]]) -> list[str | None]:
        texts, sentences = map(list, zip(*batch, strict=True))
        encoded = self._tokenizer(texts, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt")
        limit = min(MAX_TOKENS, 48 + max(map(len, self._tokenizer(sentences)["input_ids"])))
        rows = self._model.generate(**encoded.to(self._model.device), max_new_tokens=limit, do_sample=False).tolist()
        outputs = self._tokenizer.batch_decode(rows, skip_special_tokens=True)
        ended = [self._tokenizer.eos_token_id in row[1:] for row in rows]
        return [choi_rewrite(output) if whole else None for output, whole in zip(outputs, ended, strict=True)]


def _inputs(document: Document) -> list[tuple[str, str]]:
    text, (title, _, section) = document.text, document.title.partition(UNDER)
    return [(choi_input(title, section, text[:a], text[a:b], text[b:]), text[a:b]) for a, b in document.spans]
