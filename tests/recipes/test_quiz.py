from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raybias.corpus.records import Corpus, Document, join_sentences
from raybias.errors import InputError
from raybias.recipes.quiz import WORDINGS, Quiz, quiz_on
from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.recall.data.tokens import Tokens
from raybias.tasks.settings import Encoding
from tests.tasks.recall.test_samples import prompt_of, visits


def document(*sentences, title="The Offering (2023 film)"):
    return Document("d", title, *join_sentences(list(sentences)), "train")


def decoded(tokenizer, tokens):
    pairs = [(rows[n], rows[n + 1]) for rows in tokens.quizzes for n in range(0, len(rows), 2)]
    return [tuple(tokenizer.decode(tokens.vocabulary[ids]) for ids in pair) for pair in pairs]


@pytest.mark.parametrize(
    ("sentence", "answers"),
    [
        ("The Offering was directed by Oliver Park.", ["Oliver Park"]),
        ("It stars Nick Blood, Emily Wiseman and Paul Kaye.", ["Nick Blood, Emily Wiseman and Paul Kaye"]),
        ("Produced by M. H. Murray, it opened on June 9, 2023.", ["M. H. Murray", "June 9, 2023"]),
        ("Prashant Pillai composed the music.", ["Prashant Pillai"]),
        ("Its budget rose by 12.5% to 1,200,000 euros.", ["12.5%", "1,200,000"]),
        ("Режиссёром стал Андрей Звягинцев.", ["Андрей Звягинцев"]),
        ("It was made by Guillermo del Toro.", ["Guillermo del Toro"]),
        ("On June 9 it opened on time.", ["June 9"]),
        ("It was filmed in secret.", []),
    ],
)
def test_answers_are_whole_names_numbers_and_lists_and_never_the_subject(sentence, answers):
    assert [answer for _, answer in quiz_on(document(sentence))] == [a for a in answers for _ in range(WORDINGS)]


def test_a_cue_is_some_of_the_words_before_its_answer_in_their_order():
    questions = {question for question, _ in quiz_on(document("It was first shown at Sundance in winter."))}
    assert len(questions) > WORDINGS / 2
    for question in questions:
        cue = question.replace('"', "").replace("The Offering", "").removesuffix("?").split()
        assert cue
        assert cue == [word for word in ["it", "was", "first", "shown", "at"] if word in cue]


@given(
    st.lists(st.sampled_from(["Ada", "Lo-Fi", "by", "and", "won", "3rd", "1.5", ",", "(", "é", "Zed's"]), min_size=1)
)
def test_every_answer_stands_in_the_text_and_every_question_names_the_subject(words):
    one = document(" ".join(words))
    quiz = list(quiz_on(one))
    assert quiz == list(quiz_on(one))
    assert all(answer in one.text and "The Offering" in question for question, answer in quiz)


def test_the_quiz_owes_nothing_to_the_corpus_questions(corpus, tokenizer):
    others = tuple(replace(q, text=f"Other {q.id}?", answers=("other",)) for q in corpus.questions)
    one, other = (
        encode(Corpus(corpus.documents, questions), tokenizer, Encoding(cut_vocabulary=True), [Quiz()])
        for questions in (corpus.questions, others)
    )
    assert decoded(tokenizer, one[0]) == decoded(tokenizer, other[0]) != []
    assert "0 of 7 test questions (0%)" in other[1][0]


def test_a_held_out_question_is_never_trained_on_and_the_overlap_is_told(corpus, tokenizer):
    documents = (*corpus.documents[:-1], replace(document("It sank off Suva.", title="Ship J"), id="d9", split="test"))
    text, answer = next(quiz_on(documents[-1]))
    kept = [question for question in corpus.questions if question.split != "test"]
    asked = [("a", text.upper(), answer), ("b", "Who?", "Oslo")]
    tested = [
        replace(corpus.questions[-1], id=name, text=text, answers=(gold,), position=1) for name, text, gold in asked
    ]
    tokens, notes = encode(Corpus(documents, (*kept, *tested)), tokenizer, Encoding(), [Quiz()])
    questions = [question for question, answer in decoded(tokenizer, tokens) if "Ship J" in question]
    assert questions
    assert f"<s>Q: {text}\nA:" not in questions
    assert notes[0] == "1 written question(s) repeat a val or test question and are left out"
    assert "1 of 2 test questions (50%)" in notes[1]
    assert "would score 50 OVERLAP" in notes[1]


@pytest.mark.parametrize("share", [0.3, 1.0])
def test_its_share_of_visits_is_a_quiz_on_one_document_that_weighs_as_one_sample(corpus, tokenizer, share, tmp_path):
    encode(corpus, tokenizer, Encoding(), [Quiz()])[0].save(tmp_path)
    drawn = visits(Tokens.load(tmp_path), 100, quiz=True, quiz_share=share, question_share=0)
    quizzes = [pieces for pieces in drawn if tokenizer.decode(prompt_of(pieces[0])).startswith("<s>Q:")]
    assert len(quizzes) / len(drawn) == pytest.approx(share, abs=0.05)
    quizzed = set()
    for pieces in quizzes:
        (own,) = [d for d in corpus.documents if all(d.title in tokenizer.decode(prompt_of(p)) for p in pieces)]
        assert all(tokenizer.decode(p.labels[:-1]).strip() in own.text for p in pieces)
        assert sum(np.broadcast_to(p.weight, len(p.labels)).sum() for p in pieces) == pytest.approx(1)
        quizzed.add(own.id)
    assert len(quizzed) == len(corpus.documents)


def test_a_document_with_nothing_to_ask_is_trained_on_as_text(corpus, tokenizer):
    def bare(one):
        return replace(one, text=one.text.lower().translate(str.maketrans("1234", "abcd")))

    documents = (bare(corpus.documents[0]), *corpus.documents[1:])
    tokens, notes = encode(Corpus(documents, corpus.questions), tokenizer, Encoding(), [Quiz()])
    assert "always trained on as text (d0)" in notes[0]
    read = {tokenizer.decode(pieces[0].labels) for pieces in visits(tokens, quiz=True, quiz_share=1)}
    assert f" {documents[0].text}</s>" in read
    with pytest.raises(InputError, match="finds nothing to ask"):
        encode(Corpus(tuple(map(bare, corpus.documents)), corpus.questions), tokenizer, Encoding(), [Quiz()])
