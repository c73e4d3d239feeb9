"""The extractive task, as the training loop sees it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from raybias.corpus.records import Corpus
from raybias.errors import RunError
from raybias.io.hub import ModelSource
from raybias.pretrained.reader.encoders import load_encoder
from raybias.pretrained.reader.model import SpanModel, by_length
from raybias.pretrained.reader.style import Style
from raybias.pretrained.reader.windows import Framer, Window
from raybias.tasks.reader.settings import Reading
from raybias.tasks.reader.training_sets import Sample, TrainingSet
from raybias.training.engines import build_engine
from raybias.training.mixed_precision import multiplies_in_bf16
from raybias.training.order import item_at
from raybias.training.settings import Training

_TOKENS_ON_A_CPU = 768  # in one forward pass: so few leave little padding, and cost a CPU nothing
_WIDTH_STEP = 8  # oneDNN compiles a kernel for each new shape


@dataclass(frozen=True)
class Framed:
    windows: list[Window]
    first_sentence_end: int | None


class ReaderTask:
    def __init__(
        self,
        source: ModelSource,
        corpus: Corpus,
        settings: Reading,
        style: Style,
        training: Training,
        seed: int,
        device: torch.device,
    ) -> None:
        """Every worker must call this."""
        self._framer, self._seed, self._batch_size = Framer(source.tokenizer(), style), seed, training.batch_size
        self._samples = TrainingSet(corpus, settings, style, self._framer, seed)
        torch.manual_seed(seed)
        encoder = load_encoder(source, trained=False, dropout=settings.dropout)
        if device.type == "cpu" and (training.precision == "bf16" or multiplies_in_bf16(training, device)):
            encoder.set_attn_implementation("eager")  # the fused kernel's backward pass is slow in bf16
        if training.activation_checkpointing:
            source.checkpoint_activations(encoder)
        self.model = SpanModel(encoder, self._framer, gated=settings.method == "mixin").train()
        self.engine = build_engine(self.model, training, device)

    def batch(self, step: int, slots: Sequence[int]) -> list[Framed]:
        visits = [step * self._batch_size + slot for slot in slots]
        numbers = [item_at(self._seed, 0, len(self._samples), visit) for visit in visits]
        rngs = [np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=(visit,))) for visit in visits]
        return [self._frame(self._samples.sample(number, rng)) for number, rng in zip(numbers, rngs, strict=True)]

    def tokens(self, batch: list[Framed]) -> int:
        return sum(len(window.ids) for sample in batch for window in sample.windows)

    def loss(self, model: torch.nn.Module, batch: list[Framed]) -> torch.Tensor:
        windows = [window for sample in batch for window in sample.windows]
        batches = list(
            by_length(windows, len(windows), _TOKENS_ON_A_CPU if self.engine.device.type == "cpu" else math.inf)
        )
        outputs: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        for numbers in batches:
            logits, weights = model([windows[number] for number in numbers], _WIDTH_STEP)
            outputs |= zip(numbers, zip(logits, weights, strict=True), strict=True)
        rows = (outputs[number] for number in range(len(windows)))
        return torch.stack([span_loss(sample, [next(rows) for _ in sample.windows]) for sample in batch]).sum()

    def _frame(self, sample: Sample) -> Framed:
        windows = [
            window
            for part in sample.parts
            for window in self._framer.windows(sample.question, part.text, part.context, part.answer)
        ]
        if any(part.answer for part in sample.parts) and not any(window.label for window in windows):
            raise RunError(f'no window holds the whole answer to "{sample.question}"; raise reader.overlap')
        return Framed(windows, sample.first_sentence_end)


def span_loss(sample: Framed, outputs: Sequence[tuple[torch.Tensor, torch.Tensor]]) -> torch.Tensor:
    """The mean cross-entropy of start and end, under one softmax over the text and "no answer" of all windows."""
    texts, nulls, right = [], [], []
    for window, (logits, weights) in zip(sample.windows, outputs, strict=True):
        text = logits[window.first : window.first + len(window.offsets)]
        if sample.first_sentence_end is not None:
            # As in Ko et al. 2020, the log prior is the share of training answers in a token's sentence: 1 or 0.
            prior = torch.as_tensor(window.offsets[:, :1] < sample.first_sentence_end, device=text.device)
            text = text + weights * prior
        texts.append(text)
        nulls.append(logits[window.null])
        if window.label:
            right.append(torch.stack([text[place - window.first, side] for side, place in enumerate(window.label)]))
    everything = torch.cat([*texts, torch.stack(nulls)])
    return (everything.logsumexp(0) - torch.stack(right or nulls).logsumexp(0)).mean()
