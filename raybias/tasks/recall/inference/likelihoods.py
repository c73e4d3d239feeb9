"""How likely a trained model finds each right answer, and the sentence that holds it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from raybias.corpus.records import Corpus, Split
from raybias.modeling.causal import CausalModel
from raybias.modeling.piece import Piece
from raybias.modeling.prompts import Prompts
from raybias.modeling.vocabulary import rows_of
from raybias.scoring.predictions import Prediction
from raybias.tasks.recall.data.samples import bodies_of
from raybias.tasks.recall.data.tokens import Tokens
from raybias.tasks.recall.inference.measures import teacher_forced


class Likelihoods:
    def __init__(self, model: CausalModel, corpus: Corpus, tokens: Tokens, prompts: Prompts, device: torch.device):
        self._model, self._corpus, self._tokens, self._prompts, self._device = model, corpus, tokens, prompts, device

    def added_to(self, predictions: Sequence[Prediction], split: Split) -> list[Prediction]:
        """There is one prediction for each question of the split. Every worker must call this."""
        answers, sentences = self._of_answers(predictions, split), self._of_sentences(predictions)
        return [
            replace(p, answer_log_prob=answers.get(p.id), sentence_log_prob=sentences.get((p.document_id, p.position)))
            for p in predictions
        ]

    def _of_answers(self, predictions: Sequence[Prediction], split: Split) -> dict[str, float]:
        """Without the end token. There is none where a reply is more than its answer, or the cut lacks a token."""
        tokens, pieces = self._tokens, {}
        if tokens.answer_format.recites or tokens.answer_format.after:
            return {}
        asked = {"val": tokens.val_prompts, "test": tokens.test_prompts}[split]
        for number, prediction in enumerate(predictions):
            answer = rows_of(self._prompts.answer(prediction.answers[0])[:-1], tokens.vocabulary)
            if len(asked[number]) and len(answer) and answer.max() < len(tokens.vocabulary):
                pieces[prediction.id] = Piece.of(asked[number], answer)
        losses = self._losses(list(pieces.values()), [len(piece.labels) for piece in pieces.values()])
        return {name: -float(own.sum()) for name, own in zip(pieces, losses, strict=True) if np.isfinite(own).all()}

    def _of_sentences(self, predictions: Sequence[Prediction]) -> dict[tuple[str | None, int | None], float]:
        """By document and position. Each is read in its place, as the trial's recipe wrote it."""
        tokens, wanted = self._tokens, {p.document_id for p in predictions if p.position}
        pieces, places, lengths = [], [], []
        for number, document in enumerate(self._corpus.documents):
            title, rows = tokens.titles[number], tokens.documents[number]
            # A recipe that adds or drops sentences leaves no way to tell which one holds the answer.
            if document.id in wanted and len(rows) == len(document.spans):
                sentences = [tokens.sentences[row] for row in rows]
                pieces += [Piece.of(title, body) for body, _ in bodies_of(tokens, title, sentences)]
                places += [(document.id, position) for position in (*range(1, len(rows) + 1), 0)]
                lengths += [*map(len, sentences), 1]  # the last is the end token
        found = zip(places, self._losses(pieces, lengths), strict=True)
        return {place: -float(own.mean()) for place, own in found if len(own) and np.isfinite(own).all()}

    def _losses(self, pieces: Sequence[Piece], lengths: Sequence[int]) -> list[np.ndarray]:
        return np.split(teacher_forced(self._model, pieces, self._device)[0], np.cumsum(lengths)[:-1]) if pieces else []
