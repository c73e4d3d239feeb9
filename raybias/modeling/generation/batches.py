"""Generates replies in batches, spread over the workers."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from raybias.modeling.generation.greedy import decodes_exactly, greedy
from raybias.modeling.generation.lookup import greedy_alone
from raybias.modeling.generation.settings import Evaluation
from raybias.training import ranks
from raybias.training.sharded import gathered_once, is_sharded


def generate(
    lm: Any,
    prompts: Sequence[np.ndarray],
    ends: list[int],
    max_new_tokens: int,
    settings: Evaluation,
    seed: int,
    quotable: ArrayLike = (),
) -> list[list[int] | None]:
    """Each prompt's continuation, without its end token; None for an empty prompt.

    A single prompt is answered sooner where the model repeats it or the `quotable` tokens.
    """
    order = sorted((n for n, prompt in enumerate(prompts) if len(prompt)), key=lambda n: len(prompts[n]))
    # Batches and their seeds are fixed before they are dealt, so the number of workers changes no answer.
    batches = [order[start : start + settings.batch_size] for start in range(0, len(order), settings.batch_size)]
    lm.generation_config = generation_config(ends, max_new_tokens, settings)
    was_training = lm.training
    lm.eval()
    plain = settings.temperature == 0 and settings.repetition_penalty == 1 and not is_sharded(lm)
    longest = max(map(len, prompts), default=0) + max_new_tokens
    ours = plain and decodes_exactly(lm, longest)
    answers: dict[int, list[int]] = {}
    with gathered_once(lm, settings.batch_size * longest):
        for first in range(0, len(batches), ranks.world_size()):
            # Under ZeRO-3 every worker takes part in every call, so one with no batch left repeats the last.
            number = min(first + ranks.rank(), len(batches) - 1)
            torch.manual_seed(int(np.random.SeedSequence([seed, number]).generate_state(1)[0]))
            batch = [prompts[n] for n in batches[number]]
            if ours and len(prompts) == 1:
                continuations = [greedy_alone(lm, batch[0], ends, max_new_tokens, quotable)]
            else:
                continuations = greedy(lm, batch, ends, max_new_tokens) if ours else _continue(lm, batch)
            for n, ids in zip(batches[number], continuations, strict=True):
                answers[n] = list(takewhile(lambda token: token not in ends, ids))
    lm.train(was_training)
    everyone = {n: ids for share in ranks.gather(answers) for n, ids in share.items()}
    return [everyone.get(n) for n in range(len(prompts))]


@torch.no_grad()
def _continue(lm: Any, prompts: list[np.ndarray]) -> list[list[int]]:
    width = max(map(len, prompts))
    # Padding repeats the prompt's first token. The repetition penalty counts padding, and would
    # otherwise punish the end token in padded rows only.
    ids = np.stack([np.pad(prompt, (width - len(prompt), 0), mode="edge") for prompt in prompts])
    mask = np.stack([np.arange(width) >= width - len(prompt) for prompt in prompts])
    sharded = is_sharded(lm)
    # With its weights offloaded, a model says that it is on the CPU.
    device = "cuda" if sharded and ranks.on_cuda() else lm.device
    output = lm.generate(
        input_ids=torch.tensor(ids, dtype=torch.long, device=device),
        attention_mask=torch.tensor(mask, dtype=torch.long, device=device),
        repetition_penalty=1.0,
        logits_processor=[_penalty(lm.generation_config.repetition_penalty)],
        synced_gpus=sharded and ranks.world_size() > 1,
    )
    return output[:, width:].tolist()


def _penalty(penalty: float) -> Callable[[torch.Tensor, torch.Tensor], torch.Tensor]:
    """transformers' repetition penalty, for prompts that may hold tokens which a cut vocabulary cannot write."""
    from transformers import RepetitionPenaltyLogitsProcessor

    def penalised(ids: Any, scores: Any) -> torch.Tensor:
        rows = scores.shape[1]
        spare = torch.nn.functional.pad(scores, (0, 1))
        return RepetitionPenaltyLogitsProcessor(float(penalty))(ids.clamp(max=rows), spare)[:, :rows]

    return penalised


def generation_config(ends: list[int], max_new_tokens: int | None, settings: Evaluation) -> Any:
    """Replaces the model's own, whose sampling defaults would otherwise fill whatever is left unset."""
    from transformers import GenerationConfig

    sampling = {"temperature": settings.temperature, "top_k": settings.top_k, "top_p": settings.top_p}
    return GenerationConfig(
        max_new_tokens=max_new_tokens,
        eos_token_id=ends,
        pad_token_id=ends[0],
        use_cache=True,
        repetition_penalty=settings.repetition_penalty,
        do_sample=settings.temperature > 0,
        **(sampling if settings.temperature > 0 else {}),
    )
