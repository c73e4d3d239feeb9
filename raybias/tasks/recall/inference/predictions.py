"""Answers a split's questions during a trial, from their stored tokens."""

from typing import Any

import numpy as np

from raybias.corpus.records import Corpus, Question, Split
from raybias.modeling.generation.batches import generate
from raybias.modeling.generation.settings import Evaluation
from raybias.modeling.piece import positions_in_pieces, room_for_sentences
from raybias.scoring.predictions import Prediction
from raybias.tasks.recall.data.tokens import Tokens
from raybias.tasks.recall.inference.recitations import with_answers


def predict(
    lm: Any, tokenizer: Any, corpus: Corpus, tokens: Tokens, split: Split, settings: Evaluation, seed: int
) -> list[Prediction]:
    """One prediction for each question of `val` or `test`. Every worker must call this, and gets them all."""
    rows = {"val": tokens.val_prompts, "test": tokens.test_prompts}[split]
    ends = [tokens.answer_end, tokens.document_end]
    limit = settings.max_new_tokens or tokens.longest_answer
    answers = generate(lm, [rows[number] for number in range(len(rows))], ends, limit, settings, seed)
    numbers = {document.id: number for number, document in enumerate(corpus.documents)}
    predictions = []
    for question, ids in zip(corpus.questions_in(split), answers, strict=True):
        in_piece = None
        if question.position and question.document_id:
            in_piece = _positions_in_pieces(tokens, numbers[question.document_id]).get(question.position)
        reply = None if ids is None else decode(tokenizer, tokens.vocabulary, ids)
        predictions.append(prediction_for(corpus, question, reply, in_piece))
    return with_answers(predictions, corpus, tokens.answer_format)


def prediction_for(corpus: Corpus, question: Question, text: str | None, in_piece: int | None = None) -> Prediction:
    return Prediction(
        id=question.id,
        document_id=question.document_id,
        question=question.text,
        answers=list(question.answers),
        position=question.position,
        group=corpus.group_of(question.position),
        position_in_piece=in_piece,
        prediction=text,
        located_by=question.located_by,
        generator=question.generator,
    )


def decode(tokenizer: Any, vocabulary: np.ndarray, ids: list[int]) -> str:
    # A model's embedding is often padded with rows that the tokenizer has no text for.
    known = [int(vocabulary[token]) for token in ids if token < len(vocabulary)]
    return tokenizer.decode(known, clean_up_tokenization_spaces=False).strip()


def _positions_in_pieces(tokens: Tokens, document: int) -> dict[int, int]:
    lengths = [len(tokens.sentences[row]) for row in tokens.documents[document]]
    return positions_in_pieces(lengths, room_for_sentences(tokens.max_tokens, len(tokens.titles[document])))
