"""The recipe `chat`, and what keeps an export's chat template as it was trained."""

from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from raybias.config.presets import NO_PRESET, load_settings
from raybias.corpus.records import NO_ANSWER, Question
from raybias.documents.lines import words
from raybias.errors import InputError
from raybias.modeling.prompts import Prompts, as_trained
from raybias.recipes.chat import base_replies, questions
from raybias.recipes.chat.recipe import DECLINE, Chat
from raybias.recipes.hooks.arguments import TrainedModel
from raybias.recipes.settings import Recipe
from raybias.sweep.planning.plan import make_plan
from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.recall.data.tokens import Tokens
from raybias.tasks.settings import Encoding
from raybias.training.settings import Training
from tests import tiny

RECITING = Recipe(recite=True, recite_unit="sentence", reader=None)


def test_no_question_that_scores_the_model_is_trained_on():
    trained = [*questions.general_questions(), *questions.about_documents(held_out=False)]
    scored = [*questions.general_test(), *questions.about_documents(held_out=True)]
    assert len(set(map(words, trained + scored))) == len(trained) + len(scored)


def test_samples_chat_and_decline_in_their_shares(corpus, tokenizer):
    own = {"general": ["Hi?"], "replies": [[7]], "likely": [[[7, 8]]], "chances": [[[0.6, 0.3]]]}
    own |= {"declined": ["Cats?"], "made_up": [], "nearby": ["Dogs?"]}
    stored = {f"Chat.{name}": np.array(value) for name, value in own.items()}
    tokens = replace(encode(corpus, tokenizer, Encoding())[0], stored=stored)
    samples = tiny.samples(tokens, Recipe(), Training(), own=Chat(chat_share=0.1, decline_share=0.3))
    pieces = [piece for step in range(1000) for piece in samples.at(step, 0)]
    asked = Counter(tokenizer.decode(piece.prompt) for piece in pieces)
    counts = [asked[f"<s>Q: {question}\nA:"] for question in ("Hi?", "Cats?", "Dogs?")]
    assert counts == pytest.approx([100, 150, 150], rel=0.25)
    assert f" {DECLINE}</s>" in {tokenizer.decode(piece.labels) for piece in pieces}


def test_without_chat_only_written_questions_may_have_no_answer(corpus, corpus_folder, llama):
    plan = make_plan(load_settings(NO_PRESET, [f"model={llama.name}", f"corpus={corpus_folder}"]))
    users = Question("bees", None, "Who keeps the bees?", NO_ANSWER, None, None, "train")
    plan.task.check_corpus(replace(corpus, questions=(*corpus.questions, replace(users, generator="a model"))))
    with pytest.raises(InputError, match="has unanswerable questions"):
        plan.task.check_corpus(replace(corpus, questions=(*corpus.questions, users)))


def test_general_replies_hold_the_base_model_in_place(corpus, tokenizer, llama, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(base_replies, "general_questions", lambda: ["Hello!", "Why is the sky blue?"])
    strayed = Question("strayed", None, "Who keeps the bees?", NO_ANSWER, None, None, "train")
    corpus = replace(corpus, questions=(*corpus.questions, strayed))
    encode(corpus, tokenizer, Encoding(), [*RECITING.parts(), Chat()], model=llama)[0].save(tmp_path)
    tokens = Tokens.load(tmp_path)
    assert tokens.stored["Chat.nearby"].tolist() == [strayed.text]
    assert len(tokens.questions) == len(corpus.questions_in("train")) - 1
    task = tiny.task(llama, tokens, Recipe(), Training(zero_stage=None), Chat(chat_share=0.999, decline_share=0))
    batch = task.batch(0, range(4))
    before = task.loss(task.model, batch).item()
    task.model.lm.get_output_embeddings().weight.data *= 3
    assert abs(before) < 1e-3 < task.loss(task.model, batch).item() / 10


def test_the_three_figures():
    def reply_to(questions, _):
        known = {"Cats?": DECLINE, "What is the capital of Italy?": "It is rome.", "What is 2 plus 2?": "42"}
        return [known.get(question, "Because.") for question in questions]

    stored = {
        "unanswerable": np.array(["Cats?", "Dogs?"]),
        base_replies.FILE: {"general_right": [True] * 96 + [False] * 24},
    }
    data = SimpleNamespace(stored=lambda part, name: stored[name])
    scores, said = Chat().extra_scores(TrainedModel(reply_to, ["Bo", "Al", None, DECLINE], data))
    assert "right 80% of the time before training, and is 1% after: a change of -79 [-85, -70]" in said
    assert (scores["unanswerable_answered"], scores["answerable_declined"]) == (50, 25)
    assert scores["general_after"] == pytest.approx(100 / 120)


def test_an_exports_template_neither_thinks_nor_tells_todays_date():
    start = "{{ strftime_now('%d %b %Y') }}{% if enable_thinking is not defined or enable_thinking %}think{% endif %}"
    tokenizer = tiny.tokenizer(start + tiny.CHAT, adds_start=False)
    trained = Prompts(tokenizer).format["prompt"].replace("{question}", "Who?")
    tokenizer.chat_template = as_trained(as_trained(tokenizer.chat_template))
    turns = [{"role": "user", "content": "Who?"}]
    assert tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True) == trained
    assert trained.startswith("26 Jul 2024<s>")


def test_adapters_end_an_answer_with_the_token_that_pretraining_taught(corpus, llama):
    tokens = encode(corpus, tiny.tokenizer(tiny.CHAT), Encoding())[0]
    ends = [
        {piece.labels[-1] for pieces in task.batch(0, range(8)).samples.values() for piece in pieces}
        for rank in (None, 2)
        for task in [tiny.task(llama, tokens, Recipe(question_share=1), Training(zero_stage=None, lora_rank=rank))]
    ]
    assert ends == [{tokens.answer_end}, {tokens.document_end}]
    assert tokens.answer_end != tokens.document_end
