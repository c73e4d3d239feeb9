"""Trains a sequence-to-sequence decontextualizer on a file in the layout of Choi et al. 2021."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import torch
from pydantic import BeforeValidator

from raybias.corpus.formats.json_rows import JsonObject, json_entries
from raybias.corpus.formats.row import Row, Text
from raybias.corpus.rewriting.by_seq2seq import BEFORE_REWRITE, MAX_TOKENS, choi_input
from raybias.errors import InputError
from raybias.hardware.devices import best_device
from raybias.io.destinations import Claim, new_folder
from raybias.io.hub import find_model
from raybias.training.checkpoint_files import Progress
from raybias.training.engines import TorchEngine
from raybias.training.loop import train
from raybias.training.order import item_at
from raybias.training.settings import Training

_CATEGORIES = ("DONE", "UNNECESSARY", "IMPOSSIBLE")
_IGNORED = -100

Pair = tuple[str, str]  # what the model reads, and what it should write


class _Annotation(JsonObject):
    category: str
    decontextualized_sentence: str = ""


class _Example(JsonObject):
    original_sentence: Text
    paragraph_text: str
    sentence_start_byte_offset: int = 0
    page_title: str = ""
    section_title: Annotated[str, BeforeValidator(lambda v: " ; ".join(map(str, v)) if isinstance(v, list) else v)] = ""
    annotations: list[_Annotation]


def read_choi(path: Path) -> list[Pair]:
    """One pair for each example, from the first annotation of its most frequent category."""
    pairs = [_pair(entry) for entry in json_entries(path)]
    if not pairs:
        raise InputError(f"{path}: holds no examples")
    return pairs


def _pair(entry: Row) -> Pair:
    example = entry.parse(_Example)
    sentence, paragraph = example.original_sentence, example.paragraph_text
    skipped = paragraph.encode()[: example.sentence_start_byte_offset].decode(errors="ignore")
    start = max(paragraph.find(sentence, len(skipped)), paragraph.find(sentence))
    if start < 0:
        raise entry.error('its "original_sentence" is not in its "paragraph_text"')
    if not example.annotations or any(own.category not in _CATEGORIES for own in example.annotations):
        raise entry.error(f'needs "annotations", each with a "category" of {", ".join(_CATEGORIES)}')
    ((category, _),) = Counter(own.category for own in example.annotations).most_common(1)
    chosen = next(own for own in example.annotations if own.category == category)
    if not (rewrite := chosen.decontextualized_sentence if category == "DONE" else sentence):
        raise entry.error('an annotation is DONE, but has no "decontextualized_sentence"')
    before, after = paragraph[:start], paragraph[start + len(sentence) :]
    read = choi_input(example.page_title, example.section_title, before, sentence, after)
    return read, f"{category} {BEFORE_REWRITE} {rewrite}"


class RewritingTask:
    def __init__(self, pairs: Sequence[Pair], tokenizer: Any, batch_size: int, seed: int, device: torch.device) -> None:
        self._pairs, self._tokenizer, self._batch_size, self._seed = pairs, tokenizer, batch_size, seed
        self._device = device

    def batch(self, step: int, slots: Sequence[int]) -> dict[str, torch.Tensor]:
        numbers = [item_at(self._seed, 0, len(self._pairs), step * self._batch_size + slot) for slot in slots]
        inputs, targets = map(list, zip(*(self._pairs[number] for number in numbers), strict=True))
        options = {"padding": True, "truncation": True, "max_length": MAX_TOKENS, "return_tensors": "pt"}
        read, written = self._tokenizer(inputs, **options), self._tokenizer(text_target=targets, **options)
        labels = written["input_ids"].masked_fill(written["attention_mask"] == 0, _IGNORED)
        return {"input_ids": read["input_ids"], "attention_mask": read["attention_mask"], "labels": labels}

    def tokens(self, batch: dict[str, torch.Tensor]) -> int:
        return int(batch["attention_mask"].sum() + (batch["labels"] != _IGNORED).sum())

    def loss(self, model: torch.nn.Module, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        batch = {name: values.to(self._device) for name, values in batch.items()}
        logits, labels = model(**batch).logits.float(), batch["labels"]
        losses = torch.nn.functional.cross_entropy(logits.transpose(1, 2), labels, reduction="none")
        return (losses.sum(1) / (labels != _IGNORED).sum(1)).sum()


def train_decontextualizer(
    pairs: Sequence[Pair], name: str, settings: Training, seed: int, out: Claim | Path, say: Callable[[str], None]
) -> None:
    from transformers import AutoModelForSeq2SeqLM

    source, device = find_model(name, kind="seq2seq"), torch.device(best_device())
    tokenizer, model = source.tokenizer(), source.load(AutoModelForSeq2SeqLM, dtype=torch.float32)
    if cut := sum(max(map(len, tokenizer(list(pair), verbose=False)["input_ids"])) > MAX_TOKENS for pair in pairs):
        say(f"Note: {cut:,} example(s) are cut at {MAX_TOKENS} tokens")
    task = RewritingTask(pairs, tokenizer, settings.batch_size, seed, device)
    with new_folder(out) as scratch:
        for update in train(task, TorchEngine(model, settings, device), settings, seed, Progress()):
            if update.progress.step % settings.log_every == 0 or update.progress.step == settings.steps:
                say(f"  step {update.progress.step:,} of {settings.steps:,}: loss {update.loss:.3f}")
        model.save_pretrained(scratch)
        tokenizer.save_pretrained(scratch)
