"""Builds the training samples of a step, as a pure function of (seed, step, slot)."""

from dataclasses import dataclass

import numpy as np

from raybias.recall.mixing import Mixture
from raybias.recall.pieces import cut_into_pieces, room_for_sentences
from raybias.recall.recipes import sentence_transforms, token_transforms
from raybias.recall.settings import Recipe
from raybias.recall.tokens import Tokens

_RECIPE_STREAM = 0  # apart from the streams of `mixing`


@dataclass(frozen=True)
class Piece:
    """One unbroken sequence. `labels` are the tokens that follow its last `len(labels)` inputs."""

    inputs: np.ndarray
    labels: np.ndarray
    weight: float  # of each label; a sample's labels weigh 1 together, however many pieces it has


class Samples:
    def __init__(self, tokens: Tokens, recipe: Recipe, batch_size: int, seed: int) -> None:
        self._tokens = tokens
        self._seed = seed
        self._mixture = Mixture(len(tokens.titles), len(tokens.questions), batch_size, recipe.question_share, seed)
        self._sentence_transforms = sentence_transforms(recipe)
        self._token_transforms = token_transforms(recipe, tokens.ordinary)

    def at(self, step: int, slot: int) -> list[Piece]:
        kind, number = self._mixture.draw(step, slot)
        if kind == "question":
            answer = self._tokens.answers[number]
            return [Piece(np.concatenate([self._tokens.questions[number], answer[:-1]]), answer, 1 / len(answer))]
        key = np.random.SeedSequence(self._seed, spawn_key=(_RECIPE_STREAM, step, slot))
        return self._document(number, np.random.default_rng(key))

    def _document(self, number: int, rng: np.random.Generator) -> list[Piece]:
        tokens = self._tokens
        title = tokens.titles[number]
        sentences = [tokens.sentences[row] for row in tokens.documents[number]]
        for rearrange in self._sentence_transforms:
            sentences = rearrange(sentences, rng)
        cuts = cut_into_pieces([len(s) for s in sentences], room_for_sentences(tokens.max_tokens, len(title)))
        bodies = [np.concatenate([sentences[n][start:end] for n, start, end in parts]) for parts in cuts]
        bodies[-1] = np.append(bodies[-1], tokens.document_end)
        weight = 1 / sum(map(len, bodies))
        pieces = []
        for labels in bodies:
            read = labels[:-1]
            for corrupt in self._token_transforms:
                read = corrupt(read, rng)
            pieces.append(Piece(np.concatenate([title, read]), labels, weight))
        return pieces
