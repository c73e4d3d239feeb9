"""Estimates a worker's peak memory from the model's size and the settings alone."""

import math
from dataclasses import dataclass

from raybias.training.settings import Training

GIB = 2**30
_PROCESS = 1 * GIB  # the libraries, or CUDA's context
_BUCKET = 500_000_000  # numbers in one of DeepSpeed's buffers on a GPU
_ADAPTED = 23  # an adapter's numbers per rank, layer and hidden unit, with a gated block four times as wide
_ACTIVATIONS = 17  # numbers kept per token, layer and hidden unit: Korthikanti et al. 2022, without attention maps


@dataclass(frozen=True)
class ModelSize:
    parameters: int
    hidden: int
    layers: int
    vocabulary: int  # 0 for a model that predicts no tokens


@dataclass(frozen=True)
class Memory:
    device: float  # bytes on the worker's GPU, or in its node's memory when it has none
    offloaded: float  # bytes that a GPU worker keeps in its node's memory


def estimate_memory(size: ModelSize, training: Training, workers: int, sample_tokens: float, cuda: bool) -> Memory:
    """On CUDA, `auto` precision is taken to be bf16."""
    stage = training.zero_stage or 0
    bf16 = training.precision == "bf16" or (training.precision == "auto" and cuda and training.zero_stage is not None)
    width = 2 if bf16 else 4

    trained = _ADAPTED * training.lora_rank * size.hidden * size.layers if training.lora_rank else size.parameters

    def held(numbers: int, sharded_from_stage: int) -> float:
        return numbers / (workers if stage >= sharded_from_stage else 1)

    weights, gradients = width * held(size.parameters, 3), width * held(trained, 2)
    # Adam's two moments. In bf16 also an fp32 copy of the weights and, during the update, of the gradients.
    optimizer = (16 if bf16 else 8) * held(trained, 1)
    buffers = 3 * width * min(trained, _BUCKET) if cuda and stage else 0

    tokens = sample_tokens * math.ceil(training.batch_size / (workers * training.micro_batches(workers)))
    kept = size.layers + _ACTIVATIONS if training.activation_checkpointing else size.layers * _ACTIVATIONS
    activations = tokens * size.hidden * kept * width
    logits = tokens * size.vocabulary * 12  # in fp32, with their log-softmax and its gradient

    offloaded = {"none": 0, "optimizer": optimizer + gradients, "all": optimizer + gradients + weights}
    moved = offloaded[training.offload] if cuda else 0
    return Memory(_PROCESS + weights + gradients + optimizer + buffers + activations + logits - moved, moved)
