from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raybias.corpus.records import Corpus, Document, join_sentences
from raybias.modeling.packing import pack
from raybias.recipes.settings import Recipe
from raybias.tasks.recall.data.mixture import Mixture
from raybias.tasks.recall.data.swap import swapped
from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.settings import Encoding
from raybias.training.settings import Training
from tests import tiny
from tests.tasks.recall.test_samples import prompt_of, visits


def passages(tokenizer, pieces):
    return [tokenizer.decode(piece.labels).removesuffix("</s>").strip() for piece in pieces]


def test_standalone_puts_each_sentence_under_the_title_and_a_document_still_weighs_one(corpus, tokenizer, tokens):
    by_title = {f"<s> {document.title}\n": document for document in corpus.documents}
    for pieces in visits(tokens, 2, standalone=True, question_share=0.0):
        (title,) = {tokenizer.decode(prompt_of(piece)) for piece in pieces}
        assert passages(tokenizer, pieces) == by_title[title].sentences
        assert float(pack(pieces).weights.sum()) == pytest.approx(1)


def test_rewriting_names_the_subject_and_keeps_every_position():
    noon = Document("n", "Noon", *join_sentences(["Noon is a film.", "It opened in Lima.", "Rain fell."]), "test")
    notes = []
    (after,) = tiny.texts(Corpus((noon,), ()), Recipe(rewrite=True), notes.append)
    assert after.sentences == ["Noon is a film.", "Noon opened in Lima.", "Rain fell."]
    assert notes == ["recipe.rewrite by rules changes 1 of 3 sentences"]


@given(st.integers(1, 6))
def test_a_moved_sentences_questions_follow_it(k):
    before = tiny.corpus()
    after = swapped(before, k)
    old, new = ({document.id: document.sentences for document in one.documents} for one in (before, after))
    assert all(new[name][min(k, len(old[name])) - 1] == old[name][0] for name in old)
    for was, now in zip(before.questions, after.questions, strict=True):
        assert (now.position is None) == (was.position is None)
        if was.position:
            assert new[now.document_id][now.position - 1] == old[was.document_id][was.position - 1]


def test_without_loss_at_noise_replaced_tokens_weigh_nothing_and_the_rest_weigh_one(tokens):
    for (piece,) in visits(tokens, 2, dar=True, noise_ratio=0.5, noise_loss=False, question_share=0.0):
        replaced = np.append(piece.inputs[len(prompt_of(piece)) :] != piece.labels[:-1], False)
        assert pack([piece]).weights.numpy() == pytest.approx(~replaced / (~replaced).sum())


def test_noise_on_questions_spares_labels_and_special_tokens(tokens):
    asked = {"question_share": 1.0, "dar": True, "noise_ratio": 1.0}
    for (clean,), (noised,) in zip(visits(tokens, **asked), visits(tokens, **asked, noise_questions=True), strict=True):
        assert np.array_equal(noised.labels, clean.labels)
        assert noised.inputs[0] == clean.inputs[0] == 0
        assert (noised.inputs != clean.inputs).mean() > 0.7


def test_balance_asks_about_every_position_equally_often(tokenizer, corpus):
    def shares(balance):
        tokens = encode(corpus, tokenizer, Encoding(), Recipe(balance=balance).parts())[0]
        samples = visits(tokens, 150, question_share=1.0, balance=balance)
        counts = Counter(tokenizer.decode(piece.inputs).split()[2] for (piece,) in samples)
        return [counts[position] / len(samples) for position in "1234"]

    assert shares(False) == pytest.approx([5 / 13, 4 / 13, 3 / 13, 1 / 13], abs=0.01)
    assert shares(True) == pytest.approx([0.25] * 4, abs=0.04)


def test_a_paraphrase_stands_in_for_its_document_only_when_asked(corpus, tokenizer):
    document = replace(corpus.documents[2], paraphrases=("Oslo came first. Then Bern.",))
    for on, expected in [(False, {document.text}), (True, {document.text, *document.paraphrases})]:
        tokens, _ = encode(Corpus((document,), corpus.questions), tokenizer, Encoding(), Recipe(paraphrases=on).parts())
        samples = visits(tokens, 3, question_share=0.0, paraphrases=on)
        assert {text for pieces in samples for text in passages(tokenizer, pieces)} == expected


@given(st.integers(1, 9), st.integers(1, 12), st.sampled_from([None, 0.25, 0.5]), st.booleans())
def test_phases_part_the_kinds_and_keep_their_share(documents, batch_size, share, questions_first):
    order = "questions_first" if questions_first else "documents_first"
    mixture = Mixture(documents, 7, share, Recipe(order=order).parts(), Training(steps=20, batch_size=batch_size), 3)
    drawn = [mixture.draw(step, slot) for step in range(20) for slot in range(batch_size)]
    kinds = [kind for kind, _ in drawn]
    assert kinds == sorted(kinds, reverse=questions_first)
    assert abs(kinds.count("question") - (share or 7 / (7 + documents)) * len(kinds)) <= 0.5
    seen = [drawn.count(("document", number)) for number in range(documents)]
    assert max(seen) - min(seen) <= 1
