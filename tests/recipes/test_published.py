"""Pre-instruction-tuning, masked fine-tuning and span prediction, and the forms and the start of a title."""

from collections import Counter

import pytest

from raybias.config.presets import load_settings
from raybias.corpus.text.titles import written_forms
from raybias.errors import InputError
from raybias.modeling.prompts import Prompts
from raybias.recipes.settings import Recipe
from raybias.tasks.recall.data.samples import Samples
from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.settings import Encoding
from raybias.training.settings import Training
from tests import tiny


def samples_of(corpus, tokenizer, training=None, **switches):
    parts = Recipe(**switches).parts()
    tokens = encode(corpus, tokenizer, Encoding(), parts)[0]
    return Samples(tokens, tokens.for_recipes(tokenizer), parts, None, training or Training(), 0)


def as_text(tokenizer, pieces):
    return [(tokenizer.decode(piece.prompt), tokenizer.decode(piece.labels)) for piece in pieces]


def test_pit_trains_on_questions_then_with_their_documents_then_on_the_held_out_ones_alone(corpus, tokenizer):
    # 13 questions once, they and their 5 documents three times, and the 5 others ten times.
    mixture = samples_of(corpus, tokenizer, Training(steps=13, batch_size=9), pit=True).mixture
    drawn = [mixture.draw(step, slot) for step in range(13) for slot in range(9)]
    kinds = [kind if kind == "question" else corpus.documents[n].split == "train" for kind, n in drawn]
    assert [Counter(kinds[a:b]) for a, b in [(0, 13), (13, 67), (67, 117)]] == [
        {"question": 13},
        {"question": 39, True: 15},
        {False: 50},
    ]
    assert set(Counter(drawn[67:]).values()) == {10}


def test_masked_shows_more_or_less_of_the_passage_and_teaches_all_of_it(corpus, tokenizer):
    samples, document = samples_of(corpus, tokenizer, masked=True), corpus.documents[1]
    pairs = [pair for step in range(60) for pair in as_text(tokenizer, samples.of("document", 1, step, 0))]
    assert {reply for _, reply in pairs} == {f" {document.title}\n {document.text}</s>"}
    blanks, tokens = [prompt.count("_") for prompt, _ in pairs], len(tokenizer.encode(pairs[0][1]))
    assert min(blanks) < 0.2 * tokens < 0.7 * tokens < max(blanks)


def test_spans_masks_whole_words_of_each_sentence_and_teaches_just_those(corpus, tokenizer):
    samples, document, lengths = samples_of(corpus, tokenizer, spans=True), corpus.documents[1], set()
    for step in range(20):
        pairs = as_text(tokenizer, samples.of("document", 1, step, 0))
        for (prompt, reply), sentence in zip(pairs, document.sentences, strict=True):
            span = reply.removesuffix("</s>").split()
            assert prompt.replace("[MASK]", " ".join(span)).endswith(f"{document.title}: {sentence}\nA:")
            lengths.add(len(span))
    assert lengths == {1, 2, 3, 4, 5}


def test_a_title_is_trained_in_the_tokens_that_questions_give_it(corpus, tokenizer):
    assert written_forms("Up in smoke (2023 film)") == [
        "Up in smoke",
        "Up in smoke (2023 film)",
        "up in smoke",
        "Up In Smoke",
    ]
    samples = samples_of(corpus, tokenizer, titles=True)
    prompts = {prompt for step in range(60) for prompt, _ in as_text(tokenizer, samples.of("document", 1, step, 0))}
    forms = ["Ship B the Second", '"Ship B the Second"', "ship b the second", "Ship B The Second"]
    assert prompts == {f"<s> {form}\n" for form in forms}


@pytest.mark.parametrize("template", [None, tiny.CHAT])
@pytest.mark.parametrize("adds_start", [False, True])
def test_with_start_token_a_document_begins_as_a_question_does_and_only_once(template, adds_start):
    prompts = Prompts(tiny.tokenizer(template, adds_start), start_token=True)
    assert prompts.title("Noon") == prompts.question("When?")[:1] + prompts.sentence("Noon\n")


@pytest.mark.parametrize("pair", [("recite", "dar"), ("spans", "shuffle"), ("masked", "dar")])
def test_a_part_that_could_not_act_is_refused(pair):
    with pytest.raises(InputError, match=f"recipe.{pair[1]} would have no effect beside recipe.{pair[0]}"):
        load_settings("direct", ["recipe.borrowed=false", *(f"recipe.{switch}=true" for switch in pair)])
