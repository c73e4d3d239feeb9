from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raybias import RecipePart
from raybias.corpus.records import Corpus, Document, join_sentences
from raybias.errors import InputError
from raybias.modeling.packing import pack
from raybias.modeling.piece import Piece, cut_into_pieces
from raybias.modeling.vocabulary import ids_of
from raybias.recipes.settings import Recipe
from raybias.tasks.recall.data.mixture import Mixture
from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.recall.data.tokens import Tokens
from raybias.tasks.settings import Encoding
from raybias.training.settings import Training
from tests import tiny

END = 1


def visits(tokens, steps=10, seed=0, own=None, **recipe):
    samples = tiny.samples(tokens, Recipe(**recipe), Training(steps=steps, batch_size=8), seed, own)
    return [samples.at(step, slot) for step in range(steps) for slot in range(8)]


def prompt_of(piece):
    return piece.inputs[: len(piece.inputs) - len(piece.labels) + 1]


def test_every_document_and_only_training_questions_are_trained_on(corpus, tokenizer, tokens):
    seen = {(tokenizer.decode(prompt_of(p)), tokenizer.decode(p.labels)) for (p,) in visits(tokens)}
    documents = {(f"<s> {d.title}\n", f" {d.text}</s>") for d in corpus.documents}
    questions = {(f"<s>Q: {q.text}\nA:", f" {q.answers[0]}</s>") for q in corpus.questions_in("train")}
    assert seen == documents | questions


def test_a_training_question_that_repeats_a_held_out_one_is_left_out_and_reported(corpus, tokenizer):
    held_out = corpus.questions_in("test")[0]
    copy = replace(corpus.questions[0], id="copy", text=held_out.text.upper())
    tokens, notes = encode(Corpus(corpus.documents, (*corpus.questions, copy)), tokenizer, Encoding())
    assert len(tokens.questions) == len(corpus.questions_in("train"))
    assert notes == ["1 train question(s) repeat a val or test question and are not trained on (copy)"]


def test_every_closing_token_has_a_label_though_it_is_also_the_padding_token(tokenizer, tokens):
    assert tokenizer.pad_token_id == tokenizer.eos_token_id == END
    pieces = [piece for (piece,) in visits(tokens, steps=2)]
    packed = pack(pieces)
    assert (packed.labels == END).sum() == len(pieces)
    assert float(packed.weights.sum()) == pytest.approx(len(pieces))


@pytest.mark.parametrize("ratio", [0.02, 0.2, 1.0])
def test_noise_changes_its_share_of_body_tokens_and_nothing_else(tokenizer, tokens, ratio):
    changed = body = 0
    for (clean,), (noised,) in zip(visits(tokens, 300), visits(tokens, 300, dar=True, noise_ratio=ratio), strict=True):
        assert np.array_equal(noised.labels, clean.labels)
        assert np.array_equal(prompt_of(noised), prompt_of(clean))
        differs = noised.inputs != clean.inputs
        if tokenizer.decode(clean.inputs).startswith("<s>Q:"):
            assert not differs.any()
        else:
            assert (noised.inputs[differs] >= len(tiny.SPECIALS)).all()
            changed, body = changed + differs.sum(), body + len(clean.labels) - 1
    expected = ratio * (1 - 1 / len(tokens.ordinary))  # a draw may be the token itself
    assert changed / body == pytest.approx(expected, abs=4 * np.sqrt(expected * (1 - expected) / body))


def test_a_noise_ratio_does_nothing_while_its_switch_is_off(tokens):
    for (piece,) in visits(tokens, noise_ratio=1.0):
        assert np.array_equal(piece.inputs[len(prompt_of(piece)) :], piece.labels[:-1])


def test_each_visit_shuffles_afresh_and_keeps_sentences_whole(corpus, tokenizer, tokens):
    document = next(d for d in corpus.documents if len(d.spans) == 3)
    orders = {
        tokenizer.decode(piece.labels[:-1])
        for (piece,) in visits(tokens, 80, shuffle=True, question_share=0.0)
        if tokenizer.decode(prompt_of(piece)) == f"<s> {document.title}\n"
    }
    assert len(orders) == 6
    assert all(sorted(f"{s.strip()}." for s in order.split(".")[:-1]) == document.sentences for order in orders)


def test_samples_depend_on_the_seed_and_on_nothing_that_came_before(tokens):
    recipe = {"dar": True, "shuffle": True}

    def inputs(seed):
        return [piece.inputs.tolist() for (piece,) in visits(tokens, seed=seed, **recipe)]

    assert (
        tiny.samples(tokens, Recipe(**recipe), Training(batch_size=8), 0).at(9, 7)[0].inputs.tolist() == inputs(0)[-1]
    )
    assert inputs(0) == inputs(0) != inputs(1)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 12), st.sampled_from([None, 0, 0.1, 0.5, 0.75, 1]))
def test_mixing_keeps_the_share_and_visits_everything_equally(documents, questions, batch_size, share):
    mixture = Mixture(documents, questions, share, [], Training(steps=20, batch_size=batch_size), seed=3)
    drawn = Counter(mixture.draw(step, slot) for step in range(20) for slot in range(batch_size))
    by_document = [drawn["document", n] for n in range(documents)]
    by_question = [drawn["question", n] for n in range(questions)]
    assert sum(by_document + by_question) == 20 * batch_size
    for pool in [by_document + by_question] if share is None else [by_document, by_question]:
        assert max(pool) - min(pool) <= 1
    if share is not None:
        assert abs(sum(by_question) - share * 20 * batch_size) < 1


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_long_document_is_cut_between_sentences_and_still_weighs_as_one_sample(corpus, tokenizer, shuffle):
    sentences = [f"Stop {k} was {place}." for k, place in enumerate(tiny.PLACES)]
    long = Document("long", "Ship A", *join_sentences(sentences), "train")
    tokens, notes = encode(Corpus((long,), corpus.questions), tokenizer, Encoding(max_tokens=30))
    assert notes == ["1 document(s) longer than encoding.max_tokens=30 are trained on in pieces (long)"]
    pieces = visits(tokens, 1, question_share=0.0, shuffle=shuffle)[0]
    bodies = [tokenizer.decode(piece.labels).removesuffix("</s>") for piece in pieces]
    assert len(pieces) > 2
    assert all(len(piece.inputs) < 30 and tokenizer.decode(prompt_of(piece)) == "<s> Ship A\n" for piece in pieces)
    assert sorted(f"{s.strip()}." for body in bodies for s in body.split(".") if s) == sorted(sentences)
    assert float(pack(pieces).weights.sum()) == pytest.approx(1)


@given(st.lists(st.integers(1, 30), min_size=1, max_size=10), st.integers(1, 20))
def test_cutting_keeps_every_token_in_order_and_splits_only_what_cannot_fit(lengths, room):
    pieces = cut_into_pieces(lengths, room)
    parts = [part for piece in pieces for part in piece]
    assert [(n, t) for n, start, end in parts for t in range(start, end)] == [
        (n, t) for n, length in enumerate(lengths) for t in range(length)
    ]
    assert all(sum(end - start for _, start, end in piece) <= room for piece in pieces)
    assert all(end - start == lengths[n] for n, start, end in parts if lengths[n] <= room)


def test_a_question_with_no_room_for_its_answer_is_counted_and_none_left_is_an_error(corpus, tokenizer):
    long = [replace(corpus.questions_in(s)[0], id=f"long-{s}", text=f"{s} why? " * 40) for s in ("train", "val")]
    tokens, notes = encode(Corpus(corpus.documents, (*corpus.questions, *long)), tokenizer, Encoding(max_tokens=64))
    assert [note[:7] + note[note.rindex("(") :] for note in notes] == ["1 train(long-train)", "1 val q(long-val)"]
    assert len(tokens.questions) == len(corpus.questions_in("train"))
    assert len(tokens.val_prompts[len(tokens.val_prompts) - 1]) == 0
    with pytest.raises(InputError, match="none of the 1 train questions fits"):
        encode(Corpus(corpus.documents, (long[0],)), tokenizer, Encoding(max_tokens=64))


@pytest.mark.parametrize("recipe", [{}, {"dar": True}, {"dar": True, "noise_questions": True, "noise_loss": False}])
def test_a_cut_vocabulary_spells_the_same_samples_and_survives_storage(corpus, tokenizer, tokens, tmp_path, recipe):
    encode(corpus, tokenizer, Encoding(cut_vocabulary=True))[0].save(tmp_path)
    cut = Tokens.load(tmp_path)
    assert len(cut.vocabulary) < len(tokenizer) / 2
    assert ids_of(cut.ordinary, cut.vocabulary).tolist() == list(range(len(tiny.SPECIALS), len(tokenizer)))
    for (small,), (full,) in zip(visits(cut, **recipe), visits(tokens, **recipe), strict=True):
        assert np.array_equal(ids_of(small.inputs, cut.vocabulary), full.inputs)
        assert np.array_equal(small.weight, full.weight)
        assert np.array_equal(cut.vocabulary[small.labels], full.labels)


def test_under_a_cut_an_own_recipe_reads_any_token_and_adds_only_labels_that_the_model_writes(corpus, tokenizer):
    class Filler(RecipePart):
        def passages(self, sentences, visit):
            return [[visit.rng.choice(visit.ordinary_tokens, 20), *sentences]]

        def corrupt(self, tokens, visit):
            return visit.rng.choice(visit.ordinary_tokens, len(tokens))

    cut = encode(corpus, tokenizer, Encoding(cut_vocabulary=True))[0]
    pieces = [piece for sample in visits(cut, own=Filler()) for piece in sample]
    assert max(p.labels.max() for p in pieces) < len(cut.vocabulary) < max(p.inputs.max() for p in pieces)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=20), st.booleans())
def test_packing_puts_each_label_after_its_own_input(lengths, share_rows):
    inputs = [100 * (n + 1) + np.arange(length) for n, length in enumerate(lengths)]
    packed = pack([Piece(ids, ids[len(ids) // 2 :] + 1, 1.0) for ids in inputs], share_rows)
    real = packed.input_ids > 0
    assert int(real.sum()) == packed.tokens == sum(lengths)
    assert (packed.position_ids[real] == packed.input_ids[real] % 100).all()
    assert (packed.input_ids.flatten()[packed.labelled] + 1 == packed.labels).all()


@pytest.mark.parametrize("recipe", [{}, {"standalone": True}, {"dar": True, "noise_loss": False}])
def test_a_mean_over_tokens_weighs_every_label_of_a_batch_alike(tokens, recipe):
    by_samples, by_tokens = (
        tiny.samples(tokens, Recipe(question_share=0.5, **recipe), Training(batch_size=8, loss_mean=mean), 0)
        for mean in ("samples", "tokens")
    )
    for step in range(3):
        usual, batch = (pack([p for slot in range(8) for p in one.at(step, slot)]) for one in (by_samples, by_tokens))
        counted = usual.weights > 0
        assert batch.labels.tolist() == usual.labels.tolist()
        assert batch.weights.tolist() == pytest.approx((8 * counted / counted.sum()).tolist())
        assert usual.weights.max() > 2 * usual.weights[counted].min()
