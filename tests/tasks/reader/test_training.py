import math
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import torch

from raybias.corpus.records import Question
from raybias.errors import InputError
from raybias.pretrained.reader.windows import Framer, Window
from raybias.tasks.reader import negatives as retrieval
from raybias.tasks.reader.settings import Method, Reading
from raybias.tasks.reader.task import Framed, ReaderTask, span_loss
from raybias.tasks.reader.training_sets import TrainingSet
from raybias.training.settings import Training

METHODS = get_args(Method)


def drawn(corpus, encoder, seed=0, **chosen):
    settings = Reading(**chosen)
    style = settings.style(384)
    own = TrainingSet(corpus, settings, style, Framer(encoder.tokenizer(), style), seed)
    return own, [own.sample(number, np.random.default_rng(number)) for number in range(len(own))]


@pytest.mark.parametrize("method", METHODS)
def test_every_set_has_as_many_questions_labels_their_answers_and_only_normal_sees_later_ones(method, ships, encoder):
    own, samples = drawn(ships, encoder, method=method, questions=20)
    assert len(set(own.questions)) == 20
    assert {question.split for question in own.questions} == {"train"}
    assert {question.position for question in own.questions} == ({1, 2, 3} if method == "normal" else {1})
    labels = [[part.text[slice(*part.answer)] for part in sample.parts if part.answer] for sample in samples]
    negatives = [[]] * (10 if method in ("unanswerable", "negatives") else 0)
    assert labels == [[question.answers[0]] for question in own.questions] + negatives


def test_the_seed_chooses_the_questions_and_the_method_does_not(ships, encoder):
    def questions(method, seed):
        return drawn(ships, encoder, seed, method=method, questions=10)[0].questions

    assert questions("biased", 0) == questions("moved", 0) == questions("unanswerable", 0) != questions("biased", 1)


@pytest.mark.parametrize(("method", "own_paragraph"), [("unanswerable", False), ("negatives", True)])
def test_an_unanswerable_never_holds_its_answer(method, own_paragraph, ships, encoder):
    negatives = drawn(ships, encoder, method=method, negatives=1.5)[0].negatives
    assert len(negatives) == 48
    for question, document, number in negatives:
        assert question.answers[0] not in document.sentences[number]
        assert (document.split, document.id == question.document_id, number > 0) == ("train", *[own_paragraph] * 2)


def test_moving_keeps_the_paragraphs_sentences_and_reaches_every_place(ships, encoder):
    own, samples = drawn(ships, encoder, method="moved")
    documents = {document.id: document for document in ships.documents}
    for question, sample in zip(own.questions, samples, strict=True):
        assert sorted(sample.parts[0].text) == sorted(documents[question.document_id].text)
    assert {part.text[: part.answer[0]].count(".") for sample in samples for part in sample.parts} == {0, 1, 2}


@pytest.mark.parametrize(("context", "start"), [("title", "Fleet "), ("neighbour", "It ")])
def test_a_context_stands_beside_the_sentence(context, start, ships, encoder):
    samples = drawn(ships, encoder, method="single", context=context)[1]
    assert all(sample.parts[0].context.startswith(start) for sample in samples)


def test_asking_for_more_than_the_corpus_holds_is_refused(ships, encoder):
    with pytest.raises(InputError, match=r"reader.questions=33, but 32 train question"):
        drawn(ships, encoder, questions=33)
    with pytest.raises(InputError, match=r"reader.negatives asks for 160 samples"):
        drawn(ships, encoder, method="negatives", negatives=5)


@pytest.mark.parametrize("scores_at_once", [1, 1000])
def test_retrieval_gives_the_five_nearest_without_the_answer_in_chunks_of_any_size(scores_at_once, monkeypatch):
    monkeypatch.setattr(retrieval, "_SCORES_AT_ONCE", scores_at_once)
    words = ["red", "old", "tall", "ship", "left", "port", "today"]
    sentences = ["Nothing alike.", *(" ".join(words[:n]) for n in range(1, 8)), f"{' '.join(words)} OSLO"]
    question = Question("q", "d", " ".join(words), ("Oslo",), 1, "offset", "train")
    found = retrieval.nearest_without_answer([question, replace(question, text="unheard words")], sentences)
    assert list(found) == [[7, 6, 5, 4, 3], []]


def window(label=None):
    """[CLS] question [SEP] two tokens [SEP]"""
    return Window([0] * 6, [0] * 6, 0, 3, np.array([[0, 4], [5, 9]]), label)


def test_the_loss_is_one_softmax_over_the_texts_and_no_answer():
    even = (torch.zeros(6, 2), torch.ones(2))
    assert span_loss(Framed([window((3, 4))], None), [even]) == pytest.approx(math.log(3))
    assert span_loss(Framed([window((3, 4)), window()], None), [even, even]) == pytest.approx(math.log(6))
    sure_of_none = (torch.tensor([[9.0, 9.0]] + [[0.0, 0.0]] * 5), torch.ones(2))
    assert span_loss(Framed([window()], None), [sure_of_none]) == pytest.approx(2 * math.exp(-9), rel=0.01)


def test_the_prior_takes_credit_for_an_answer_in_the_first_sentence():
    loss = span_loss(Framed([window((3, 3))], 5), [(torch.zeros(6, 2), torch.full((2,), 2.0))])
    assert loss == pytest.approx(math.log(2 + math.e**2) - 2)


@pytest.mark.parametrize("method", ["moved", "shared", "mixin"])
def test_no_way_of_cutting_a_batch_changes_its_loss(method, ships, encoder):
    settings, training = Reading(method=method, dropout=0), Training(batch_size=6, zero_stage=None)
    task = ReaderTask(encoder, ships, settings, settings.style(384), training, 0, torch.device("cpu"))
    whole = task.loss(task.model, task.batch(3, range(6)))
    assert whole.item() == pytest.approx(sum(task.loss(task.model, task.batch(3, [n])).item() for n in range(6)))
    whole.backward()
    assert all(parameter.grad is not None for parameter in task.model.parameters())


@pytest.mark.parametrize("precision", ["bf16", "mixed"])
def test_in_bf16_on_a_cpu_plain_attention_gives_the_loss_and_gradient_of_fp32(precision, ships, encoder, monkeypatch):
    monkeypatch.setattr("raybias.training.mixed_precision.fast_bf16", lambda _: True)
    settings, losses, gradients = Reading(dropout=0), {}, {}
    for own in ("fp32", precision):
        training = Training(batch_size=6, zero_stage=None, precision=own)
        task = ReaderTask(encoder, ships, settings, settings.style(384), training, 0, torch.device("cpu"))
        model = task.model.bfloat16() if own == "bf16" else task.model  # as DeepSpeed casts it
        attention, loss = model.encoder.config._attn_implementation, task.loss(model, task.batch(3, range(6)))
        loss.backward()
        losses[attention] = loss.item()
        gradients[attention] = torch.cat([parameter.grad.float().flatten() for parameter in model.parameters()])
    assert losses["eager"] == pytest.approx(losses["sdpa"], rel=0.01)
    assert 1e-4 < (gradients["eager"] - gradients["sdpa"]).norm() / gradients["sdpa"].norm() < 0.05
