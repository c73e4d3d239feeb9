"""Gathers the `Conversation` of a model and a corpus: the model's own replies, and the questions to decline."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from raybias.corpus.default_models import ENCODER
from raybias.corpus.mapper import Mapper, map_rows
from raybias.corpus.questions.endpoint import default_cache
from raybias.corpus.records import Corpus
from raybias.corpus.text.embeddings import embed
from raybias.corpus.text.words import words
from raybias.io.hub import ModelSource
from raybias.io.storage import make_folder, write_bytes
from raybias.modeling.piece import Piece
from raybias.tasks.recall import conversation
from raybias.tasks.recall.conversation import BaseReply, Conversation
from raybias.tasks.recall.prompts import Prompts
from raybias.tasks.recall.recipes.chat import as_document, everyday_requests
from raybias.tasks.recall.recipes.requests import examples_from
from raybias.tasks.recipe_files import digest
from raybias.tasks.settings import Evaluation

_TRAINED_TOKENS, _LIKELY = 14, 32  # of a general reply, and the alternatives that are kept for each
_CHUNK, _ROWS = 160, 32  # questions for which the model is loaded, and those whose logits are held at once
_WORDINGS = 3  # that are made up for each question to decline


def write_conversation(corpus: Corpus, source: ModelSource, chat_template: bool, mapper: Mapper) -> Conversation:
    held_out = {words(question.text) for question in corpus.questions if question.split != "train"}
    texts = [sentence for document in corpus.documents for sentence in document.sentences]
    sentences = embed(ENCODER, texts, as_documents=True)

    def far_from_the_documents(questions: Sequence[str]) -> list[str]:
        nearest = (embed(ENCODER, questions) @ sentences.T).max(axis=1)
        return [
            question
            for question, cosine in zip(questions, nearest, strict=True)
            if cosine < conversation.MAY_BE_ANSWERED
        ]

    def trainable(questions: Sequence[str]) -> list[str]:
        return [question for question in questions if words(question) not in held_out]

    base = base_conversation(source, chat_template, mapper)
    declined = far_from_the_documents(conversation.about_documents(held_out=False))
    # Worded as the training questions are, or the model would learn to decline by the wording alone.
    requests = everyday_requests(corpus.documents, examples_from(corpus.questions_in("train"), corpus.documents))
    known = {word for text in texts for word in words(text)}
    topics = (as_document(" ".join(word for word in q.split() if not known & set(words(word)))) for q in declined)
    made_up = [text for topic in topics if requests.has_words(topic) for text, _ in requests.to(topic, [_WORDINGS])]
    made_up += requests.with_one_known_word(declined)
    return Conversation(
        general={q: base.general[q] for q in trainable(far_from_the_documents(list(base.general)))},
        declined=trainable(declined),
        made_up=trainable(made_up),
        nearby=trainable([q.text for q in corpus.questions_in("train") if not q.answerable]),
        unanswerable=far_from_the_documents(conversation.about_documents(held_out=True)),
        general_before=base.general_before,
    )


def base_conversation(source: ModelSource, chat_template: bool, mapper: Mapper) -> Conversation:
    """The general replies and the score of the model, as it was before it was first taught."""
    if stored := Conversation.base_of(source):
        return stored
    general, test = conversation.general_questions(), list(conversation.general_test())
    scored = _own_replies(source, chat_template, test, conversation.REPLY_TOKENS, mapper)
    score = conversation.general_score(source.tokenizer().batch_decode([reply.tokens for reply in scored]))
    replies = _own_replies(source, chat_template, general, _TRAINED_TOKENS, mapper)
    return Conversation(general=dict(zip(general, replies, strict=True)), general_before=score)


def _own_replies(
    source: ModelSource, chat_template: bool, questions: list[str], limit: int, mapper: Mapper
) -> list[BaseReply]:
    """With an end token unless they are cut off. They are cached, since no document decides them."""
    prompts = Prompts(source.tokenizer(), chat_template)
    asked, ends = list(map(prompts.question, questions)), (prompts.answer_end, prompts.document_end)
    key = digest(json.dumps([source.revision or source.fingerprint(), asked, limit, _LIKELY]))
    if not (path := default_cache() / "replies" / f"{key}.json").is_file():
        chunks = [pa.table({"prompt": asked[n : n + _CHUNK]}) for n in range(0, len(asked), _CHUNK)]
        rows = list(map_rows(mapper, _Replying(source, ends, limit), chunks))
        make_folder(path.parent)
        write_bytes(path, json.dumps(rows).encode())
    return [BaseReply(**row) for row in json.loads(path.read_bytes())]


@dataclass(frozen=True)
class _Replying:
    source: ModelSource
    ends: tuple[int, int]
    limit: int
    uses_gpu: ClassVar[bool] = True

    def __call__(self, chunk: pa.Table) -> pa.Table:
        import torch

        from raybias.modeling.causal import CausalModel
        from raybias.tasks.recall.answering import generate
        from raybias.tasks.recall.exporting import load_to_ask

        lm, prompts = load_to_ask(self.source).eval(), list(map(np.array, chunk["prompt"].to_pylist()))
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
