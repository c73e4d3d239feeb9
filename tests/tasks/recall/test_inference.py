from dataclasses import replace

import numpy as np
import pytest
import torch

from raybias.modeling.generation.batches import generate
from raybias.modeling.generation.settings import Evaluation
from raybias.modeling.loading import load_model
from raybias.recipes.hooks.ragged import Ragged
from raybias.recipes.settings import Recipe
from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.recall.inference.predictions import predict
from raybias.tasks.settings import Encoding
from raybias.training.checkpoint_files import Progress
from raybias.training.loop import train
from raybias.training.settings import Training
from tests import tiny

PROMPTS = [np.arange(20, 29), np.arange(40, 42), np.arange(60, 65)]


def greedy(lm, prompt, end, steps):
    ids = prompt.tolist()
    for _ in range(steps):
        token = int(lm(torch.tensor([ids])).logits[0, -1].argmax())
        if token == end:
            break
        ids.append(token)
    return ids[len(prompt) :]


@pytest.mark.parametrize("architecture", ["gpt2", "gpt_neox", "llama", "mistral", "bloom"])
def test_prompts_of_different_lengths_get_the_greedy_answers_that_they_get_alone(architecture, tmp_path):
    lm = load_model(tiny.model(architecture, tmp_path), hooks=tiny.dropout(0.5)).lm.eval()
    end = greedy(lm, PROMPTS[0], None, 3)[-1]
    expected = [greedy(lm, prompt, end, 6) for prompt in PROMPTS]
    lm.train()
    lm.generation_config.do_sample = True  # as Llama's own config has it
    assert generate(lm, PROMPTS, [end], 6, Evaluation(), seed=0) == expected
    assert lm.training


def test_padding_does_not_draw_the_repetition_penalty(llama):
    lm = load_model(llama).lm
    end = greedy(lm, PROMPTS[1], None, 1)[0]
    together, alone = (
        generate(lm, PROMPTS, [end], 6, Evaluation(repetition_penalty=5.0, batch_size=size), seed=0) for size in (3, 1)
    )
    assert together == alone
    assert together[1] == []


def test_sampling_follows_its_seed(llama):
    lm = load_model(llama).lm
    first, again, other = (generate(lm, PROMPTS, [1], 6, Evaluation(temperature=0.6, top_k=50), s) for s in (0, 0, 1))
    assert first == again != other


def test_a_prediction_records_its_position_in_the_piece_and_an_unasked_question_scores_zero(corpus, tokenizer, llama):
    tokens, _ = encode(corpus, tokenizer, Encoding(max_tokens=33))
    prompts = [tokens.val_prompts[n] for n in range(len(tokens.val_prompts))]
    tokens = replace(tokens, val_prompts=Ragged.of([[], *prompts[1:]]))
    predictions = predict(load_model(llama).lm, tokenizer, corpus, tokens, "val", Evaluation(), 0)
    # The title takes 15 of the 33 tokens and the end token 1, so two of these sentences fit in a piece.
    assert [len(tokens.titles[5]), *(len(tokens.sentences[row]) for row in tokens.documents[5])] == [15, 6, 7, 5, 7]
    assert [(p.position, p.position_in_piece) for p in predictions[:3]] == [(1, 1), (2, 2), (3, 1)]
    assert (predictions[0].prediction, predictions[0].em) == (None, 0)


@pytest.mark.parametrize("chat", [None, tiny.CHAT])
def test_a_model_that_has_learnt_its_questions_answers_them_exactly(corpus, tmp_path, chat):
    llama = tiny.model("llama", tmp_path, hidden_size=64, num_hidden_layers=1, initializer_range=0.05)
    tokenizer = tiny.tokenizer(chat)
    tokens, _ = encode(corpus, tokenizer, Encoding(cut_vocabulary=True))
    # Swapping the splits makes `predict` ask what was trained on.
    asked = replace(corpus, questions=tuple(replace(q, split="val") for q in corpus.questions_in("train")))
    settings = Training(steps=80, batch_size=13, learning_rate=0.015, optimizer="muon", zero_stage=None)
    task = tiny.task(llama, tokens, Recipe(question_share=1.0), settings)
    list(train(task, task.engine, settings, 0, Progress()))
    tokens = replace(tokens, val_prompts=tokens.questions)
    predictions = predict(task.model.lm, tokenizer, asked, tokens, "val", Evaluation(), 0)
    assert [p.prediction for p in predictions] == [q.answers[0] for q in asked.questions]
