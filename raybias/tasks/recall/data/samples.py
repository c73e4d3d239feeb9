"""Builds the training samples of a step, as a pure function of (seed, step, slot)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from raybias.errors import InputError
from raybias.modeling.piece import Piece, cut_into_pieces, room_for_sentences
from raybias.recipes.built_in import BuiltIn
from raybias.recipes.hooks.arguments import Kind, Sentence, Visit
from raybias.recipes.hooks.part import RecipePart, overriding
from raybias.recipes.hooks.training_data import TrainingData
from raybias.tasks.recall.data.mixture import Mixture
from raybias.tasks.recall.data.tokens import Tokens
from raybias.training.settings import Training

_RECIPE_STREAM = 0  # apart from the streams of `mixing`


def bodies_of(
    tokens: Tokens, title: np.ndarray, sentences: Sequence[np.ndarray]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """A passage's labels and their sentences' positions, in pieces that fit under the title, then the end token."""
    cuts = cut_into_pieces([len(s) for s in sentences], room_for_sentences(tokens.max_tokens, len(title)))
    bodies = []
    for parts in cuts:
        ids = [np.asarray(sentences[n])[start:end] for n, start, end in parts]
        if parts is cuts[-1]:
            ids[-1] = np.append(ids[-1], tokens.document_end)
        positions = [getattr(sentences[n], "position", 0) for n, _, _ in parts]
        bodies.append((np.concatenate(ids), np.repeat(positions, list(map(len, ids)))))
    return bodies


def _numbered(ids: np.ndarray, position: int) -> np.ndarray:
    sentence = ids.view(Sentence)
    sentence.position = position
    return sentence


class Samples:
    def __init__(
        self,
        tokens: Tokens,
        data: TrainingData,
        parts: Sequence[RecipePart],
        question_share: float | None,
        training: Training,
        seed: int,
    ) -> None:
        self._data, self._tokens, self._steps, self._seed = data, tokens, training.steps, seed
        sizes = len(tokens.titles), len(tokens.questions)
        self.mixture = Mixture(*sizes, question_share, parts, training, seed, tokens.held_out)
        self._cutting, self._corrupting = overriding(parts, "passages"), overriding(parts, "corrupt")
        self._writable, self._has_other_titles = tokens.writable(), len(tokens.other_titles.flat) > 0
        self._build: Callable[[Visit], list[Piece]] = self._plain
        for part in overriding(parts, "sample"):  # so a later part's `usual` is what the earlier ones build
            self._build = partial(self._by_hook, part, self._build)
        self._by_tokens = training.loss_mean == "tokens" and not any(p.recipe_rules().weighs_labels for p in parts)
        self._slots = range(training.batch_size)
        self._whole_batch = lru_cache(1)(self._weighed_by_tokens)

    def at(self, step: int, slot: int) -> list[Piece]:
        if self._by_tokens:
            return self._whole_batch(step)[slot]
        return self.of(*self.mixture.draw(step, slot), step, slot)

    def _weighed_by_tokens(self, step: int) -> list[list[Piece]]:
        """A sample weighs as many times as it has labels. Each worker builds them all, to know the batch's total."""
        samples = [self.of(*self.mixture.draw(step, slot), step, slot) for slot in self._slots]
        counts = [sum(np.count_nonzero(np.ones(len(p.labels)) * p.weight) for p in pieces) for pieces in samples]
        mean = max(1, sum(counts)) / len(counts)
        return [
            [replace(piece, weight=piece.weight * count / mean) for piece in pieces]
            for pieces, count in zip(samples, counts, strict=True)
        ]

    def of(self, kind: Kind, number: int, step: int, slot: int) -> list[Piece]:
        rng = np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=(_RECIPE_STREAM, step, slot)))
        return self._build(Visit(rng, step / self._steps, self._tokens.ordinary, kind, number, self._data))

    def _plain(self, visit: Visit) -> list[Piece]:
        tokens, number = self._tokens, visit.number
        if visit.kind == "question":
            return [Piece.of(tokens.questions[number], tokens.answers[number])]
        version = int(visit.rng.choice(tokens.versions[number])) if len(tokens.versions) else number
        passages = [[_numbered(tokens.sentences[row], n) for n, row in enumerate(tokens.documents[version], 1)]]
        as_labels = replace(visit, ordinary_tokens=self._writable)
        for part in self._cutting:
            passages = [passage for whole in passages for passage in part.passages(whole, as_labels)]
            if not isinstance(part, BuiltIn):
                if not all(np.ndim(sentence) == 1 for passage in passages for sentence in passage):
                    raise _mistake(part, "passages", "must return lists of sentences, in a list")
                if not any(len(sentence) for passage in passages for sentence in passage):
                    raise _mistake(part, "passages", "leaves nothing of a document to train on")
        title = tokens.titles[number]
        if self._has_other_titles:
            title = [title, *tokens.other_titles[number]][visit.rng.integers(1 + len(tokens.other_titles[number]))]
        bodies = [body for passage in passages for body in bodies_of(tokens, title, passage)]
        weight, pieces = 1 / sum(len(labels) for labels, _ in bodies), []
        for labels, positions in bodies:
            read = self._corrupted(labels[:-1], replace(visit, token_positions=positions[:-1]))
            pieces.append(Piece(np.concatenate([title, read]), labels, weight, label_positions=positions))
        return pieces

    def _corrupted(self, clean: np.ndarray, visit: Visit) -> np.ndarray:
        read = clean.copy()  # a user's part may write into it, and the labels must not follow
        for part in self._corrupting:
            read = np.asarray(part.corrupt(read, visit))
            if read.shape != clean.shape:
                raise _mistake(part, "corrupt", "must return as many tokens as it gets")
            self._check_ids(part, "corrupt", read, self._data.readable)
        return read

    def _by_hook(self, part: RecipePart, usual: Callable[[Visit], list[Piece]], visit: Visit) -> list[Piece]:
        pieces = part.sample(usual, visit)
        if isinstance(part, BuiltIn):
            return pieces
        if not (isinstance(pieces, list) and pieces and all(isinstance(piece, Piece) for piece in pieces)):
            raise _mistake(part, "sample", "must return a list of at least one raybias.Piece")
        for piece in pieces:
            if not (isinstance(piece.inputs, np.ndarray) and isinstance(piece.labels, np.ndarray)):
                raise _mistake(part, "sample", "must give a piece its ids as NumPy arrays; wrap a list in np.array")
            if not 0 < len(piece.labels) <= len(piece.inputs) or np.shape(piece.weight) not in ((), piece.labels.shape):
                raise _mistake(part, "sample", "a piece needs a prompt, labels, and one weight or one for each label")
            if piece.attends is not None and (piece.attends.shape, piece.attends.dtype) != (
                piece.inputs.shape * 2,
                bool,
            ):
                raise _mistake(part, "sample", "`attends` must hold true or false for each pair of the piece's inputs")
            self._check_ids(part, "sample", piece.inputs, self._data.readable)
            self._check_ids(part, "sample", piece.labels, len(self._tokens.vocabulary))
        return pieces

    def _check_ids(self, part: RecipePart, hook: str, ids: np.ndarray, limit: int) -> None:
        if not isinstance(part, BuiltIn) and len(ids) and not 0 <= ids.min() <= ids.max() < limit:
            cut = ", which is cut to the training text; set encoding.cut_vocabulary=false" * self._tokens.cut_vocabulary
            raise _mistake(part, hook, f"must keep to the ids of the vocabulary{cut}")


def _mistake(part: RecipePart, hook: str, what: str) -> InputError:
    return InputError(f"recipe.custom: {type(part).__name__}.{hook} {what}")
