"""Keeps the best share of a corpus's questions, by a classifier or, without labels, by rules and similarity."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from raybias.corpus.questions.label_sheet import with_sentences
from raybias.corpus.questions.rules import flaws, share_in
from raybias.corpus.records import Corpus
from raybias.corpus.text.embeddings import embed, without_title
from raybias.documents.lines import words
from raybias.errors import InputError

FOLDS = 5
_FEWEST_OF_EACH_LABEL = 10


@dataclass(frozen=True)
class Precision:
    """The valid share of the labelled questions that are kept when each is ranked without its own label."""

    value: float
    low: float  # Wilson's 95% interval
    high: float
    before: float  # the valid share of all that are labelled
    labels: int


def filter_questions(
    corpus: Corpus, share: float, encoder: str, labels: Mapping[str, bool] | None, seed: int
) -> tuple[Corpus, Precision | None]:
    """A question with no sentence cannot be judged, and stays. One that is labelled invalid never does."""
    located = with_sentences(corpus)
    if not located:
        raise InputError("the corpus has no located question to rank; write some with `raybias corpus generate`")
    if labels is not None and min(valid := sum(labels.values()), len(labels) - valid) < _FEWEST_OF_EACH_LABEL:
        raise InputError(
            f"--labels: has {valid} yes and {len(labels) - valid} no, and needs {_FEWEST_OF_EACH_LABEL} of each"
        )
    triples = [(q.text, q.answers[0], sentence, title) for q, title, sentence in located]
    broken = np.array([list(flaws(*triple).values()) for triple in triples], dtype=float)
    asked = embed(encoder, [without_title(f"{question} {answer}", title) for question, answer, _, title in triples])
    closeness = (asked * embed(encoder, [without_title(sentence, title) for _, _, sentence, title in triples])).sum(1)
    scores, precision = closeness - broken.sum(1), None
    if labels is not None:
        sizes = [(share_in(a, s), np.log1p(len(words(q))), np.log1p(len(words(a)))) for q, a, s, _ in triples]
        whole = embed(encoder, [f"Question: {q} Answer: {a} Sentence: {s}" for q, a, s, _ in triples])
        features = np.column_stack([broken, closeness, np.array(sizes), whole])
        rows = [number for number, (question, _, _) in enumerate(located) if question.id in labels]
        truth = np.array([labels[located[number][0].id] for number in rows])
        scores, precision = _classified(features, rows, truth, share, seed)
        scores[rows] = np.where(truth, scores[rows], -np.inf)
    best = [number for number in _best(scores, share, seed) if scores[number] > -np.inf]
    dropped = {question.id for question, _, _ in located} - {located[number][0].id for number in best}
    return replace(corpus, questions=tuple(q for q in corpus.questions if q.id not in dropped)), precision


def _classified(
    features: np.ndarray, rows: list[int], truth: np.ndarray, share: float, seed: int
) -> tuple[np.ndarray, Precision]:
    from scipy.stats import binomtest
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    model, folds = LogisticRegression(C=3, max_iter=1000), StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
    unseen = cross_val_predict(model, features[rows], truth, cv=folds, method="decision_function")
    kept = truth[_best(unseen, share, seed)]
    low, high = binomtest(int(kept.sum()), len(kept)).proportion_ci(method="wilson")
    precision = Precision(float(kept.mean()), float(low), float(high), float(truth.mean()), len(truth))
    return model.fit(features[rows], truth).decision_function(features), precision


def _best(scores: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Ties fall at random, so that they favour no position."""
    order = np.lexsort((np.random.default_rng(seed).random(len(scores)), -scores))
    return order[: max(1, round(share * len(scores)))]
