"""Estimates a worker's peak memory, and its traffic with other workers, from the model's size and the settings."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from raybias.training.settings import Training

GIB = 2**30
PROCESS = 1 * GIB  # the libraries, or CUDA's context
EXPORTED_FILE = 2 * 10**9  # the most bytes in one
# DeepSpeed's defaults on a GPU, in numbers: a bucket of gradients, the weights that ZeRO-3 keeps gathered, and the
# gradients that it converts to fp32 at once.
_BUCKET, _GATHERED, _UPDATED = 500_000_000, 1_000_000_000, 1_000_000_000
_LOSS_CHUNK = 2**26  # logits that the loss holds in fp32, three times over


@dataclass(frozen=True)
class ModelSize:
    parameters: int
    hidden: int
    layers: int
    vocabulary: int  # 0 for a model that predicts no tokens
    activations: int  # numbers that one layer keeps of each token
    adapted: int  # numbers in LoRA's adapters, for each unit of their rank
    tied: bool  # the output layer is the embedding
    heads: int  # of attention, in one layer
    cached: int  # numbers that one layer keeps of each token while the model writes
    experts: int = 0  # parameters in the fused experts of a mixture
    frozen_experts: int = 0  # those of them that LoRA cannot reach

    def trained_layers(self, frozen_share: float) -> int:
        return self.layers - int(frozen_share * self.layers)

    def trained(self, training: "Training") -> int:
        """Frozen layers take the embedding and the output layer with them."""
        share = self.trained_layers(training.frozen_layers) / self.layers
        if training.lora_rank:
            return round(training.lora_rank * self.adapted * share)
        in_layers = self.parameters - (2 - self.tied) * self.hidden * self.vocabulary
        return round(in_layers * share) if training.frozen_layers else self.parameters


@dataclass(frozen=True)
class Memory:
    device: float  # bytes on the worker's GPU, or in its node's memory when it has none
    host: float  # bytes of a GPU worker in its node's memory: the model as it is loaded, or what is offloaded


def estimate_memory(
    size: ModelSize, training: "Training", workers: int, sample_tokens: float, cuda: bool, answering: float = 0
) -> Memory:
    """`answering` is the `generation_memory`, which comes between steps. On CUDA, `auto` precision counts as bf16."""
    stage, trained, width = training.zero_stage or 0, size.trained(training), width_of(training, cuda)

    def held(numbers: int, sharded_from_stage: int) -> float:
        return numbers / (workers if stage >= sharded_from_stage else 1)

    weights, gradients = width * held(size.parameters, 3), width * held(trained, 2)
    # Adam's two moments. In bf16, and under ZeRO, also fp32 copies of the weights and of the gradients being applied.
    applied = min(held(trained, 1), _UPDATED if stage == 3 else math.inf)
    optimizer = 12 * held(trained, 1) + 4 * applied if width == 2 or stage else 8 * trained
    # ZeRO's bucket has its full size however small the model. Exchanging it takes a copy of what it holds.
    bucket = _BUCKET * bool(stage) + min(trained, _BUCKET) * bool(stage or workers > 1)
    buffers = width * (bucket * cuda + min(size.parameters, _GATHERED) * (stage == 3))

    tokens = sample_tokens * training.samples_at_once(workers)
    step = step_memory(size, tokens, width, training.activation_checkpointing, training.frozen_layers)
    if not cuda:  # there attention with dropout keeps its weights, the mask and their product
        layers = 1 if training.activation_checkpointing else size.trained_layers(training.frozen_layers)
        step += 3 * width * tokens * sample_tokens * (layers + 1) * size.heads
    offloaded = {"none": 0, "optimizer": optimizer + gradients, "all": optimizer + gradients + weights}
    moved = offloaded[training.offload] if cuda else 0
    loaded = 4 * size.parameters * (cuda and stage < 3)  # only ZeRO-3 reads the weights one at a time
    return Memory(
        PROCESS + weights + gradients + optimizer + buffers + max(step, answering) - moved, max(moved, loaded)
    )


def step_memory(size: ModelSize, tokens: float, width: int, checkpointing: bool, frozen: float = 0) -> float:
    """The bytes that one forward and backward pass takes beside the weights and their gradients."""
    kept = tokens * (size.layers * size.hidden if checkpointing else size.trained_layers(frozen) * size.activations)
    # The backward pass is in the head or in one layer. Either holds its gradients, and that of one weight.
    in_a_layer = tokens * size.activations * (0.5 + checkpointing) + 4 * size.hidden**2
    logits = tokens * size.vocabulary  # twice, since some models scale or cap them
    in_the_head = width * (2 * logits + size.hidden * size.vocabulary) + 12 * min(logits, _LOSS_CHUNK)
    return width * kept + max(width * in_a_layer, in_the_head)


def generation_memory(size: ModelSize, answers: int, prompt: float, reply: float, width: int) -> float:
    """The bytes beside the weights, for writing so many answers at once. A prompt and a reply are in tokens."""
    if not size.vocabulary:
        return width * answers * prompt * size.activations
    cache = (prompt + reply) * size.cached * (size.layers + 1)  # a layer's is copied as it grows
    return answers * (width * (cache + prompt * size.activations) + 12 * size.vocabulary)


def export_memory(size: ModelSize) -> float:
    """The bytes that an export holds: a few fp32 copies of one weight, and one file of the model as it is written.

    transformers also copies experts when it fuses them, and when it takes them apart again.
    """
    largest = size.hidden * max(size.vocabulary, 4 * size.hidden)
    return 12 * largest + min(4 * size.parameters, EXPORTED_FILE) + 8 * size.experts


def exchanged_bytes(size: ModelSize, training: "Training", workers: int, cuda: bool) -> float:
    """What each worker receives from the others in one step, over a ring."""
    stage, trained, passes = training.zero_stage or 0, size.trained(training), training.micro_batches(workers)
    if stage == 3:  # every micro-batch gathers the weights going forward and back, and scatters their gradients
        again = bool(training.lora_rank and training.activation_checkpointing)  # frozen ones, also to recompute
        numbers = passes * ((2 + again) * size.parameters + trained)
    else:  # adding the gradients up takes two rounds, and gathering the new weights one
        numbers = trained * (2 * (passes if stage == 2 else 1) + bool(stage))
    return width_of(training, cuda) * numbers * (workers - 1) / workers


def width_of(training: "Training", cuda: bool) -> int:
    """The bytes of one number."""
    return 2 if training.in_bf16(cuda) else 4
