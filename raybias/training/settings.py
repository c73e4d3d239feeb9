"""How a model is optimised."""

import math
from typing import Literal, Self

from pydantic import Field

from raybias.errors import InputError
from raybias.strict import Settings


class Training(Settings):
    init: Literal["pretrained", "random"] = "pretrained"
    """`random` starts from random weights, and reads only the model's config and tokenizer."""
    steps: int = Field(1000, ge=1)
    """Updates of the weights."""
    tokens: int | None = Field(None, ge=1)
    """Tokens to read, in place of steps."""
    passes: float | None = Field(None, gt=0)
    """Visits to each document, in place of steps."""
    corpus_multiple: float | None = Field(None, gt=0)
    """Read so many times the documents' tokens, in place of steps."""
    batch_size: int = Field(32, ge=1)
    """Samples in one step, over all workers."""
    micro_batch_size: int | None = Field(None, ge=1)
    """The most samples in one forward pass. On a GPU, `null` is as many as fit."""
    loss_mean: Literal["samples", "tokens"] = "samples"
    """Which of the two weigh alike in the loss. `recipe.recite` has weights of its own."""
    optimizer: Literal["adamw", "muon"] = "adamw"
    """Muon needs ZeRO stage 0, and on a CPU suits only tiny models. Under it, embeddings and a causal model's output
    layer keep AdamW."""
    embedding_rate_multiple: float = Field(4.0, gt=0)
    """Under Muon, the rate of the embeddings and the output layer, as a multiple of `learning_rate`."""
    learning_rate: float = Field(1e-5, gt=0)
    """The peak rate."""
    warmup_steps: int = Field(0, ge=0)
    """Steps of linear warm-up."""
    decay: Literal["linear", "none"] = "linear"
    """How the rate falls after the warm-up."""
    beta1: float = Field(0.9, ge=0, lt=1)
    """AdamW's first beta, and Muon's momentum."""
    beta2: float = Field(0.999, ge=0, lt=1)
    """AdamW's second beta."""
    weight_decay: float = Field(0.0, ge=0)
    """It applies to every parameter."""
    max_grad_norm: float = Field(1.0, ge=0)
    """The norm at which gradients are clipped. 0 is no clipping."""
    frozen_layers: float = Field(0.0, ge=0, lt=1)
    """The share of layers, from the first, that is not trained. Above 0, embeddings and the output layer are frozen
    too."""
    lora_rank: int | None = Field(None, ge=1, le=1024)
    """Train only LoRA adapters of this rank, on every linear layer but the output."""
    lora_alpha: int | None = Field(None, ge=1)
    """The adapters' scale is alpha over rank. `null` is the rank."""
    zero_stage: int | None = Field(0, ge=0, le=3)
    """DeepSpeed's ZeRO stage, 0 to 3. `null` trains in fp32 without DeepSpeed."""
    precision: Literal["auto", "fp32", "bf16", "mixed"] = "auto"
    """`auto` is bf16 on a GPU that has it. `mixed` is fp32, except that a CPU with bf16 instructions uses them for
    the matrix products of training."""
    activation_checkpointing: bool = False
    """Recompute activations in the backward pass, to save memory."""
    offload: Literal["none", "optimizer", "all"] = "none"
    """Under ZeRO-3, the state that a GPU worker keeps in its node's memory."""
    log_every: int = Field(25, ge=1)
    """Steps between training metrics."""
    checkpoint_every: int = Field(500, ge=0)
    """Steps between checkpoints. A trial also saves before it scores val. 0 saves only what an export needs."""

    def learning_rate_at(self, step: int) -> float:
        """The rate of the update with this number, from 0. It is never zero, so every step counts."""
        if step < self.warmup_steps:
            return self.learning_rate * (step + 1) / self.warmup_steps
        if self.decay == "none":
            return self.learning_rate
        return self.learning_rate * (self.steps - step) / (self.steps - self.warmup_steps)

    def in_bf16(self, cuda: bool) -> bool:
        """On CUDA, `auto` is taken to be bf16."""
        return self.precision == "bf16" or (self.precision == "auto" and cuda and self.zero_stage is not None)

    def micro_batches(self, workers: int) -> int:
        """How many forward passes each worker makes in one step. ZeRO needs as many on every worker."""
        return math.ceil(self.batch_size / (workers * (self.micro_batch_size or self.batch_size)))

    def samples_at_once(self, workers: int) -> int:
        """The most that one forward pass holds."""
        return math.ceil(self.batch_size / (workers * self.micro_batches(workers)))

    def with_micro_batches(self, size: int | None) -> Self:
        return self.model_copy(update={"micro_batch_size": size or self.micro_batch_size})

    def smaller_micro_batches(self, workers: int) -> Self | None:
        """With about half as many samples in each, or None if the batch cannot be cut further."""
        now = self.samples_at_once(workers)
        smaller = (self.with_micro_batches(size) for size in range(math.ceil(now / 2), now))
        return next((training for training in smaller if training.fills(workers)), None)

    def fills(self, workers: int) -> bool:
        return self.micro_batches(workers) * workers <= self.batch_size

    def check(self, workers: int) -> None:
        if not self.fills(workers):
            raise InputError(
                f"training.batch_size={self.batch_size} cannot fill {self.micro_batches(workers)} "
                f"micro-batch(es) on each of {workers} workers; make it a multiple of resources.workers"
            )
        if self.zero_stage is None and self.precision == "bf16":
            raise InputError("training.precision=bf16 needs DeepSpeed; set training.zero_stage to 0, 1, 2 or 3")
        if self.optimizer == "muon" and self.zero_stage:
            raise InputError(
                f"training.optimizer=muon needs whole matrices, which training.zero_stage={self.zero_stage} divides; "
                "set training.optimizer=adamw, or training.zero_stage=0"
            )
        if self.offload != "none" and self.zero_stage != 3:
            raise InputError(f"training.offload={self.offload} needs training.zero_stage=3")
