"""Scores one answer as SQuAD's official script does (Rajpurkar et al. 2016), in percent."""

import re
import string
from collections import Counter
from collections.abc import Sequence

_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")


def normalise(text: str) -> list[str]:
    return _ARTICLE.sub(" ", text.lower().translate(_WITHOUT_PUNCTUATION)).split()


def exact_match(prediction: str | None, answers: Sequence[str]) -> float:
    if prediction is None:
        return 0.0
    return 100.0 * (normalise(prediction) in map(normalise, answers))


def f1(prediction: str | None, answers: Sequence[str]) -> float:
    if prediction is None:
        return 0.0
    return max(_overlap(normalise(prediction), normalise(answer)) for answer in answers)


def _overlap(predicted: list[str], gold: list[str]) -> float:
    if not predicted or not gold:
        return 100.0 * (predicted == gold)
    shared = (Counter(predicted) & Counter(gold)).total()
    return 200.0 * shared / (len(predicted) + len(gold))
