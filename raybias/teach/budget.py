"""How much writing and training a set of documents gets, and how long that should take on this machine."""

import math
import time
from collections.abc import Iterable, Sequence
from statistics import fmean

from raybias.config.settings import SweepSettings
from raybias.corpus.questions.phrases import most_phrases
from raybias.documents.lines import words
from raybias.hardware.devices import best_device
from raybias.io.hub import find_model
from raybias.modeling.model_sizes import model_size
from raybias.recipes.chat.questions import REPLY_TOKENS

# Samples: for chatting and declining, for a sentence to learn, and for one to keep in mind.
_FOR_ANY, _FOR_A_NEW_SENTENCE, _FOR_A_LEARNED_ONE = 1000, 40, 10
_WORDINGS = {50: 14, 150: 7, math.inf: 4}  # for each fact, up to so many sentences
_FRAME_TOKENS = 14  # of a sample, beside its sentence
_TOKENS_TO_A_WORD = 1.4
# Operations, as a matrix product would take as long. Fitted to runs on two CPU cores.
_TO_READ_A_PROMPT, _TO_WRITE_A_WORDING, _TO_START_AND_SCORE = 8e10, 1e10, 2e13
_OVERHEAD = 2


def wordings_for(sentences: int) -> int:
    return next(wordings for most, wordings in _WORDINGS.items() if sentences <= most)


def steps_for(new: int, learned: int, batch_size: int, taught_before: bool) -> int:
    for_any = _FOR_ANY // 4 if taught_before else _FOR_ANY
    return math.ceil((for_any + _FOR_A_NEW_SENTENCE * new + _FOR_A_LEARNED_ONE * learned) / batch_size)


def expected_seconds(settings: SweepSettings, sentences: Sequence[str], to_write: Iterable[str]) -> tuple[float, float]:
    """For writing the questions, and for all that follows."""
    size, speed = model_size(settings.model, find_model(settings.model)), _operations_a_second()
    assert size
    layers = size.parameters - size.hidden * size.vocabulary
    trained = 1 - settings.training.frozen_layers
    sentence = _TOKENS_TO_A_WORD * fmean(len(words(text)) for text in sentences)
    samples = settings.training.steps * settings.training.batch_size
    training = samples * (_FRAME_TOKENS + sentence) * (2 + 4 * trained) * layers
    scoring = 2 * len(sentences) * (REPLY_TOKENS + 2 * sentence) * 2 * size.parameters
    trials = settings.search.trials or 1
    writing = sum(map(most_phrases, to_write)) * (
        _TO_READ_A_PROMPT + wordings_for(len(sentences)) * _TO_WRITE_A_WORDING
    )
    return writing / speed, (_OVERHEAD * (training + scoring) * trials + _TO_START_AND_SCORE) / speed


def _operations_a_second() -> float:
    import torch

    side = 4096 if best_device() == "cuda" else 768
    matrix, fastest = torch.ones(side, side, device=best_device()), math.inf
    for _ in range(10):
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        fastest = min(fastest, time.perf_counter() - started)
    return 2 * side**3 / fastest
