"""How well a trained model predicts its clean documents and its training questions, whatever its recipe was."""

from collections.abc import Sequence

import numpy as np
import torch

from raybias.modeling.causal import CausalModel
from raybias.modeling.piece import Piece, room_for_sentences, shared_opening
from raybias.results.outcome import Fit
from raybias.tasks.recall.data.samples import bodies_of
from raybias.tasks.recall.data.tokens import Tokens
from raybias.tasks.recall.inference.measures import teacher_forced

_MOST_DOCUMENTS, _MOST_QUESTIONS = 64, 256


def training_fit(model: CausalModel, tokens: Tokens, device: torch.device) -> Fit:
    """On an even sample of the held-out documents, and of the questions. Every worker must call this."""
    held_out = np.flatnonzero(tokens.held_out) if tokens.held_out.any() else np.arange(len(tokens.titles))
    fit = _of_documents(model, tokens, _evenly(held_out, _MOST_DOCUMENTS), device)
    if not (tokens.answer_format.recites or tokens.answer_format.after):  # else a reply is more than its answer
        numbers = _evenly(np.arange(len(tokens.questions)), _MOST_QUESTIONS)
        pieces = [Piece.of(tokens.questions[number], tokens.answers[number]) for number in numbers]
        losses, right = teacher_forced(model, pieces, device)
        # With a frozen output layer a model may end its answers with another token, so the end does not count.
        answers = [own[:-1] for own in _split(np.arange(len(losses)), [piece.labels for piece in pieces])]
        fit.question_loss = float(losses[np.concatenate(answers)].mean())
        fit.question_accuracy = 100 * float(np.mean([right[own].all() for own in answers]))
    return fit


def _of_documents(model: CausalModel, tokens: Tokens, numbers: np.ndarray, device: torch.device) -> Fit:
    """A recipe may have shuffled the sentences or trained on each alone, and must not look worse for it.

    So a sentence is read in its place and straight after the title, and the lower loss counts. Its first tokens,
    which only say which sentence comes next, do not count.
    """
    in_place, alone, sentences, counted = [], [], [], []
    ends: list[int] = []  # the places of the documents' end tokens
    for number in numbers:
        title, own = tokens.titles[number], [tokens.sentences[row] for row in tokens.documents[number]]
        room = room_for_sentences(tokens.max_tokens, len(title))
        own = [sentence[:room] for sentence in own if len(sentence)]
        in_place += [Piece.of(title, body) for body, _ in bodies_of(tokens, title, own)]
        alone += [Piece.of(title, sentence) for sentence in own]
        for sentence in own:
            opening = max((shared_opening(sentence, other) + 1 for other in own if other is not sentence), default=0)
            counted.append(np.arange(len(sentence)) >= min(opening, len(sentence) - 1))
        sentences += own
        ends.append(sum(map(len, sentences)) + len(ends))
    readings = np.stack(
        [np.delete(teacher_forced(model, in_place, device), ends, 1), teacher_forced(model, alone, device)]
    )
    best = [
        min(readings[:, :, places[keep]], key=lambda reading: reading[0].sum())
        for places, keep in zip(_split(np.arange(readings.shape[2]), sentences), counted, strict=True)
    ]
    loss, accuracy = np.concatenate(best, 1).mean(1).tolist()
    return Fit(document_loss=loss, document_accuracy=100 * accuracy)


def _evenly(numbers: np.ndarray, most: int) -> np.ndarray:
    return numbers[np.linspace(0, len(numbers) - 1, min(most, len(numbers))).round().astype(int)]


def _split(values: np.ndarray, like: Sequence[np.ndarray]) -> list[np.ndarray]:
    return np.split(values, np.cumsum(list(map(len, like)))[:-1])
