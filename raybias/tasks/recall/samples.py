"""Builds the training samples of a step, as a pure function of (seed, step, slot)."""

import math
from collections.abc import Sequence

import numpy as np

from raybias.errors import InputError
from raybias.modeling.packing import Piece
from raybias.tasks.recall.mixing import Mixture
from raybias.tasks.recall.pieces import cut_into_pieces, room_for_sentences
from raybias.tasks.recall.quiz import WORDINGS
from raybias.tasks.recall.recipes import Noise, RecipePart, Visit, parts_of
from raybias.tasks.recall.settings import Recipe
from raybias.tasks.recall.tokens import Tokens
from raybias.training.settings import Training

_RECIPE_STREAM = 0  # apart from the streams of `mixing`


def bodies_of(tokens: Tokens, title: np.ndarray, sentences: Sequence[np.ndarray]) -> list[np.ndarray]:
    """A passage's labels, in pieces that fit under the title. The last one ends with the end token."""
    cuts = cut_into_pieces([len(s) for s in sentences], room_for_sentences(tokens.max_tokens, len(title)))
    bodies = [np.concatenate([sentences[n][start:end] for n, start, end in parts]) for parts in cuts]
    return [*bodies[:-1], *(np.append(body, tokens.document_end) for body in bodies[-1:])]


class Samples:
    def __init__(
        self, tokens: Tokens, recipe: Recipe, training: Training, seed: int, own: RecipePart | None = None
    ) -> None:
        self._tokens, self._recipe, self._steps, self._seed = tokens, recipe, training.steps, seed
        pools = len(tokens.titles), len(tokens.questions)
        self._mixture = Mixture(*pools, training.batch_size, recipe.question_share, seed, recipe.order, training.steps)
        self._parts = parts_of(recipe, own)
        groups = tokens.question_groups if recipe.balance else np.zeros(0)
        self._groups = [np.flatnonzero(groups == group) for group in np.unique(groups[groups > 0])]

    def at(self, step: int, slot: int) -> list[Piece]:
        kind, number = self._mixture.draw(step, slot)
        recipe = self._recipe
        if kind == "document":
            return self._document(number, self._visit(step, slot))
        # Most questions need no randomness, and a generator takes longer to make than the sample.
        visit = self._visit(step, slot) if self._groups or (recipe.noise and recipe.noise_questions) else None
        return [self._question(number, visit)]

    def _visit(self, step: int, slot: int) -> Visit:
        key = np.random.SeedSequence(self._seed, spawn_key=(_RECIPE_STREAM, step, slot))
        return Visit(np.random.default_rng(key), step / self._steps, self._tokens.ordinary)

    def _question(self, number: int, visit: Visit | None) -> Piece:
        tokens, recipe = self._tokens, self._recipe
        if visit and self._groups and tokens.question_groups[number]:
            number = int(visit.rng.choice(self._groups[visit.rng.integers(len(self._groups))]))
        answer = tokens.answers[number]
        inputs = np.concatenate([tokens.questions[number], answer[:-1]])
        if visit and recipe.noise and recipe.noise_questions:
            ordinary = np.take(tokens.ordinary, np.searchsorted(tokens.ordinary, inputs), mode="clip") == inputs
            inputs = np.where(ordinary, Noise(ratio=recipe.noise).corrupt(inputs, visit), inputs)
        return Piece(inputs, answer, 1 / len(answer))

    def _document(self, number: int, visit: Visit) -> list[Piece]:
        tokens, recipe = self._tokens, self._recipe
        if recipe.quiz and len(tokens.quizzes[number]) and visit.rng.random() < recipe.quiz_share:
            return self._quiz(tokens.quizzes[number], visit)
        title = tokens.titles[number]
        version = int(visit.rng.choice(tokens.versions[number])) if recipe.paraphrases else number
        passages = [[tokens.sentences[row] for row in tokens.documents[version]]]
        for part in self._parts:
            passages = [passage for whole in passages for passage in part.passages(whole, visit)]
            if recipe.custom and not all(np.ndim(sentence) == 1 for passage in passages for sentence in passage):
                raise InputError(f"recipe.custom={recipe.custom}: `passages` must return lists of sentences, in a list")
        bodies = [body for passage in passages for body in bodies_of(tokens, title, passage)]
        if not bodies:
            raise InputError(f"recipe.custom={recipe.custom}: leaves nothing of a document to train on")
        pairs = [(self._corrupted(labels[:-1], visit), labels) for labels in bodies]
        counted = [np.ones(len(labels)) for labels in bodies]
        if recipe.noise and not recipe.noise_loss:
            counted = [np.append(read == labels[:-1], 1.0) for read, labels in pairs]
        total = sum(weights.sum() for weights in counted)
        return [
            Piece(np.concatenate([title, read]), labels, weights / total)
            for (read, labels), weights in zip(pairs, counted, strict=True)
        ]

    def _quiz(self, rows: np.ndarray, visit: Visit) -> list[Piece]:
        """One question for every two answers, which without a chat template is about as long as the text."""
        drawn = visit.rng.choice(rows, math.ceil(len(rows) / WORDINGS / 2), replace=False)
        pairs = [(self._tokens.quiz_questions[row], self._tokens.quiz_answers[row]) for row in drawn]
        return [
            Piece(np.concatenate([question, answer[:-1]]), answer, 1 / len(answer) / len(pairs))
            for question, answer in pairs
        ]

    def _corrupted(self, clean: np.ndarray, visit: Visit) -> np.ndarray:
        read = clean.copy()  # a user's part may write into it, and the labels must not follow
        for part in self._parts:
            read = np.asarray(part.corrupt(read, visit))
        if read.shape != clean.shape:
            raise InputError(f"recipe.custom={self._recipe.custom}: `corrupt` must return as many tokens as it gets")
        if self._recipe.custom and len(read) and not 0 <= read.min() <= read.max() < len(self._tokens.vocabulary):
            raise InputError(f"recipe.custom={self._recipe.custom}: must keep to the ids of the vocabulary")
        return read
