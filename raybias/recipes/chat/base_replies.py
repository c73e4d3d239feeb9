"""How the model replied to general questions before it was first taught. Training holds it to those replies."""

import json
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from raybias.corpus.mapper import Mapper, map_rows
from raybias.io.cache import default_cache, read_entry, write_entry
from raybias.io.file_record import digest
from raybias.io.hub import ModelSource
from raybias.modeling.generation.settings import Evaluation
from raybias.modeling.prompts import Prompts
from raybias.recipes.chat.questions import REPLY_TOKENS, general_questions, general_right, general_test
from raybias.recipes.hooks import Piece
from raybias.strict import Record, Settings

FORMAT = 1
FILE = "base_replies.json"
_TRAINED_TOKENS, _LIKELY = 14, 32  # of a general reply, and the alternatives that are kept for each
_CHUNK, _ROWS = 160, 32  # questions for which the model is loaded, and those whose logits are held at once


class BaseReply(Settings):
    """How the base model begins its greedy reply."""

    tokens: list[int]
    likely: list[list[int]]  # the tokens that it finds likeliest at each place
    chances: list[list[float]]  # their probabilities


class BaseReplies(Record):
    general: dict[str, BaseReply]  # by question
    general_right: list[bool] = []  # for each question of the general test


def base_replies(source: ModelSource, chat_template: bool, mapper: Mapper) -> BaseReplies:
    """A model that was taught before has them in its folder, unless the general test has grown since."""
    if path := source.file(FILE):
        found = BaseReplies.read(path, FORMAT)
    else:
        replies = _own_replies(source, chat_template, general_questions(), _TRAINED_TOKENS, mapper)
        found = BaseReplies(general=dict(zip(general_questions(), replies, strict=True)))
    if len(found.general_right) != len(general_test()):
        scored = _own_replies(source, chat_template, list(general_test()), REPLY_TOKENS, mapper)
        found.general_right = general_right(source.tokenizer().batch_decode([reply.tokens for reply in scored]))
    return found


def _own_replies(
    source: ModelSource, chat_template: bool, questions: list[str], limit: int, mapper: Mapper
) -> list[BaseReply]:
    """With an end token unless they are cut off. They are cached, since no document decides them."""
    prompts = Prompts(source.tokenizer(), chat_template)
    asked, ends = list(map(prompts.question, questions)), (prompts.answer_end, prompts.document_end)
    key = digest(json.dumps([source.revision or source.fingerprint(), asked, limit, _LIKELY]))
    if (rows := read_entry(path := default_cache() / "replies" / f"{key}.json")) is None:
        chunks = [pa.table({"prompt": asked[n : n + _CHUNK]}) for n in range(0, len(asked), _CHUNK)]
        write_entry(path, rows := list(map_rows(mapper, _Replying(source, ends, limit), chunks)))
    return [BaseReply(**row) for row in rows]


@dataclass(frozen=True)
class _Replying:
    source: ModelSource
    ends: tuple[int, int]
    limit: int
    uses_gpu: ClassVar[bool] = True

    def __call__(self, chunk: pa.Table) -> pa.Table:
        import torch

        from raybias.modeling.causal import CausalModel
        from raybias.modeling.generation.batches import generate
        from raybias.modeling.loading import load_for_answering

        lm, prompts = load_for_answering(self.source).eval(), list(map(np.array, chunk["prompt"].to_pylist()))
        replies = generate(lm, prompts, list(self.ends), self.limit, Evaluation(), 0)
        pieces = [
            Piece.of(prompt, np.array([*(ids or ()), self.ends[0]][: self.limit]))
            for prompt, ids in zip(prompts, replies, strict=True)
        ]
        model, rows = CausalModel(lm), []
        for some in (pieces[n : n + _ROWS] for n in range(0, len(pieces), _ROWS)):
            with torch.no_grad():
                best = model(model.lay_out(some), lm.device).float().softmax(-1).topk(_LIKELY)
            lengths = [len(piece.labels) for piece in some]
            for piece, chances, likely in zip(some, *(part.split(lengths) for part in best), strict=True):
                short = chances.double().round(decimals=6).tolist()
                rows.append({"tokens": piece.labels.tolist(), "likely": likely.tolist(), "chances": short})
        return pa.Table.from_pylist(rows)
