"""Rebuilds the tokens of a sweep of the first release, whose checkpoints have a row for each token of its cut."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from raybias.corpus.records import Corpus
from raybias.tasks.recall.encoding import answer_format_of
from raybias.tasks.recall.prompts import Prompts
from raybias.tasks.recall.recipes.part import RecipePart
from raybias.tasks.recall.tokens import Tokens
from raybias.tasks.settings import Encoding


def held_out_tokens(corpus: Corpus, tokenizer: Any, encoding: Encoding, parts: Sequence[RecipePart]) -> set[int]:
    """That cut also held the tokens of the questions that were not trained on, and of their answers."""
    prompts = Prompts(tokenizer, encoding.chat_template, answer_format_of(parts).prompt)
    pairs = (prompts.question(question.text) + prompts.answer(question.answers[0]) for question in corpus.questions)
    return {token for pair in pairs if len(pair) <= encoding.max_tokens for token in pair}


def as_trained(tokens: Tokens) -> Tokens:
    """Noise came from the cut alone, and adapters learned the chat template's own end token."""
    return replace(tokens, ordinary=tokens.writable(), answer_end_with_adapters=tokens.answer_end)
