"""How much writing and training a set of documents gets, and how long that should take on this machine."""

import math
import time
from collections.abc import Iterable, Sequence
from statistics import fmean

from raybias.config.settings import SweepSettings
from raybias.corpus.questions.phrases import most_phrases
from raybias.corpus.records import Document
from raybias.documents.lines import words
from raybias.hardware.capacity import cpus_allowed
from raybias.hardware.devices import best_device, fast_bf16
from raybias.io.hub import find_model
from raybias.modeling.model_sizes import model_size

# Samples: for a sentence to learn, for one to keep in mind, and the fewest, which chatting and declining take.
_FOR_A_NEW_SENTENCE, _FOR_A_LEARNED_ONE, _FEWEST, _FEWEST_AGAIN = 32, 10, 2000, 500
_WORDINGS = {50: 14, 150: 3, math.inf: 2}  # for each fact, up to so many sentences
_FRAME_TOKENS, _WHOLE_SHARE = 22, 0.38  # of a sample beside its sentence, and of the samples that hold all of it
_TOKENS_TO_A_WORD = 1.4
# Operations, as a matrix product would take as long. Fitted to runs on two CPU cores.
_TO_READ_A_PROMPT, _TO_WRITE_A_WORDING, _TO_SEARCH, _TO_START = 5e10, 1e10, 1e11, 2.5e13
_OVERHEAD = 2.3
_GAIN_FROM_BF16 = 1.4  # in writing and in training, on a CPU that has it
_BESIDE_THE_PRODUCTS = 6e11  # operations a second on a CPU core, for the work that faster products do not speed up


def wordings_for(sentences: int) -> int:
    return next(wordings for most, wordings in _WORDINGS.items() if sentences <= most)


def steps_for(new: int, learned: int, batch_size: int, taught_before: bool) -> int:
    samples = _FOR_A_NEW_SENTENCE * new + _FOR_A_LEARNED_ONE * learned
    return math.ceil(max(samples, _FEWEST_AGAIN if taught_before else _FEWEST) / batch_size)


def expected_seconds(
    settings: SweepSettings, documents: Sequence[Document], to_write: Iterable[str], own_questions: int
) -> tuple[float, float]:
    """For writing the questions, and for all that follows."""
    size, speed = model_size(settings.model, find_model(settings.model)), _operations_a_second()
    assert size
    sentences = [sentence for document in documents for sentence in document.sentences]
    layers = size.parameters - size.hidden * size.vocabulary
    trained = 1 - settings.training.frozen_layers
    sentence = _TOKENS_TO_A_WORD * fmean(len(words(text)) for text in sentences)
    sample, test = _FRAME_TOKENS + _WHOLE_SHARE * sentence, own_questions or len(sentences)
    training = _tokens(settings, len(documents), len(sentences) * sentence, sample) * (2 + 4 * trained) * layers
    scoring = (len(sentences) + test) * (_FRAME_TOKENS + 2 * sentence) * 2 * size.parameters
    training, scoring = (_OVERHEAD * (settings.search.trials or 1) * own for own in (training, scoring))
    for_a_phrase = _TO_READ_A_PROMPT + wordings_for(len(sentences)) * _TO_WRITE_A_WORDING
    writing = sum(map(most_phrases, to_write)) * for_a_phrase
    rest = scoring + _TO_SEARCH * test * settings.retrieval + _TO_START
    in_bf16 = settings.training.precision not in ("auto", "fp32")
    return _seconds(writing, speed, True), _seconds(training, speed, in_bf16) + _seconds(rest, speed, False)


def _seconds(operations: float, speed: float, in_bf16: bool) -> float:
    if best_device() != "cpu":
        return operations / speed
    gain = _GAIN_FROM_BF16 if in_bf16 and fast_bf16("cpu") else 1
    return operations / speed / gain + operations / _BESIDE_THE_PRODUCTS / cpus_allowed()


def _tokens(settings: SweepSettings, documents: int, corpus_tokens: float, sample_tokens: float) -> float:
    """About how many a trial trains on, whichever setting gives its length."""
    training = settings.training
    if training.passes:
        return training.passes * documents / ((1 - (settings.recipe.question_share or 0)) or 1) * sample_tokens
    by_steps = training.steps * training.batch_size * sample_tokens
    return training.tokens or (training.corpus_multiple or 0) * corpus_tokens or by_steps


def _operations_a_second() -> float:
    """In fp32, through the linear layer that the models use."""
    import torch

    from raybias.hardware.cpu_linear import speed_up

    side = 4096 if best_device() == "cuda" else 768
    layer = speed_up(torch.nn.Linear(side, side, device=best_device()))
    matrix, fastest = torch.ones(side, side, device=best_device()), math.inf
    for _ in range(10):
        started = time.perf_counter()
        layer(matrix)[0, 0].item()
        fastest = min(fastest, time.perf_counter() - started)
    return 2 * side**3 / fastest
