import math

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from raybias.modeling.loading import load_model
from raybias.modeling.piece import Piece
from raybias.modeling.prompts import Prompts
from raybias.tasks.recall.data.swap import swapped
from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.recall.inference.likelihoods import Likelihoods
from raybias.tasks.recall.inference.measures import analyse, attention_entropy, perplexity, unrelated_text
from raybias.tasks.recall.inference.predictions import prediction_for
from raybias.tasks.settings import Encoding
from tests import tiny

CPU = torch.device("cpu")


def by_hand(lm, tokenizer, texts):
    """The perplexity of what follows each prompt."""
    surprises = []
    for prompt, rest in texts:
        ids, first = tokenizer.encode(prompt + rest), len(tokenizer.encode(prompt))
        chances = lm(torch.tensor([ids])).logits[0].softmax(-1)
        surprises += [-math.log(chances[place - 1, ids[place]].item()) for place in range(first, len(ids))]
    return math.exp(sum(surprises) / len(surprises))


def test_perplexity_of_documents_and_of_a_moved_sentence_alone_is_that_computed_by_hand(llama, corpus, tokenizer):
    tokens, _ = encode(swapped(corpus, 3), tokenizer, Encoding())
    found = analyse(load_model(llama, hooks=tiny.dropout(0.5)).train(), tokens, [1, 3], 3, CPU)
    lm = AutoModelForCausalLM.from_pretrained(llama.name)
    whole = [(f" {d.title}\n", f" {d.text}</s>") for d in swapped(corpus, 3).documents[1:4:2]]
    alone = [(f" {d.title}\n", f" {d.sentences[0]}") for d in corpus.documents[1:4:2]]
    assert found["document_perplexity"] == pytest.approx(by_hand(lm, tokenizer, whole), rel=1e-4)
    assert found["first_sentence_perplexity"] == pytest.approx(by_hand(lm, tokenizer, alone), rel=1e-4)


def test_even_attention_has_the_entropy_of_its_count_and_an_even_output_the_perplexity_of_its_vocabulary(llama):
    model = load_model(llama)
    pieces = [Piece(np.arange(9, 9 + length), np.array([7]), 1.0) for length in (3, 6)]
    uneven = attention_entropy(model, pieces, CPU)
    for name, weight in model.lm.named_parameters():
        if "q_proj" in name or "lm_head" in name:
            weight.data.zero_()
    even = [math.log(count) for count in range(1, 7)]
    assert attention_entropy(model, pieces, CPU) == pytest.approx(even, abs=1e-5)
    assert all(0 < own < most for own, most in zip(uneven[1:], even[1:], strict=True))
    assert perplexity(model, pieces, CPU) == pytest.approx(330, rel=1e-4)


def test_the_length_limit_drops_no_token_of_the_unrelated_text(tokenizer):
    short, long = (unrelated_text(Prompts(tokenizer), limit) for limit in (20, 5000))
    assert max(len(piece.inputs) for piece in short) == 19
    assert np.array_equal(*(np.concatenate([piece.labels for piece in pieces]) for pieces in (short, long)))


def test_the_log_probabilities_of_an_answer_and_of_its_sentence_are_those_computed_by_hand(
    llama, corpus, tokens, tokenizer
):
    questions, prompts = corpus.questions_in("test"), Prompts(tokenizer)
    asked = [prediction_for(corpus, question, "wrong") for question in questions]
    found = Likelihoods(load_model(llama), corpus, tokens, prompts, CPU).added_to(asked, "test")
    lm, documents = AutoModelForCausalLM.from_pretrained(llama.name), {d.id: d for d in corpus.documents}
    for question, prediction in zip(questions, found, strict=True):
        prompt, answer = prompts.question(question.text), prompts.answer(question.answers[0])[:-1]
        logits = lm(torch.tensor([prompt + answer])).logits[0, len(prompt) - 1 : -1].log_softmax(-1)
        assert prediction.answer_log_prob == pytest.approx(logits[range(len(answer)), answer].sum().item(), rel=1e-4)
        if question.position:
            document = documents[question.document_id]
            *before, own = (f" {sentence}" for sentence in document.sentences[: question.position])
            expected = -math.log(by_hand(lm, tokenizer, [(f" {document.title}\n{''.join(before)}", own)]))
            assert prediction.sentence_log_prob == pytest.approx(expected, rel=1e-4)
    assert any(prediction.sentence_log_prob for prediction in found)
