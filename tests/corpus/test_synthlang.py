import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from raybias.corpus.store import load_corpus
from raybias.corpus.synthetic.people import MAX_PEOPLE, generate, name_of, save_people
from raybias.corpus.synthetic.synthid import SynthId
from raybias.corpus.synthetic.synthlang import SynthLang


def test_the_published_size_has_unique_names_and_the_published_splits():
    corpus = generate(SynthLang(people=3000, val_people=500, test_people=500))
    assert len({document.title for document in corpus.documents}) == 3000
    assert Counter(q.split for q in corpus.questions) == {"train": 10_000, "val": 2500, "test": 2500}
    assert len({q.answers[0] for q in corpus.questions}) == 363


@given(people=st.integers(1, 30), facts=st.integers(1, 23), seed=st.integers(0, 1))
def test_each_answer_stands_in_its_own_sentence_and_no_other(people, facts, seed):
    corpus = generate(SynthLang(people=people, facts=facts, languages=30, seed=seed))
    documents = {document.id: document for document in corpus.documents}
    assert len(corpus.questions) == people * facts
    for question in corpus.questions:
        document = documents[question.document_id]
        holding = [k for k, s in enumerate(document.sentences, 1) if s.endswith(f" is {question.answers[0]}.")]
        assert holding == [question.position]
        assert question.split == document.split
        assert corpus.group_of(question.position) == str(question.position)


def test_only_the_first_sentence_names_the_person():
    corpus = generate(SynthLang(people=1, facts=22))
    name, sentences = corpus.documents[0].title, corpus.documents[0].sentences
    assert [name in sentence for sentence in sentences] == [True] + [False] * 21
    assert [sentences[k - 1].split()[1] for k in (2, 3, 11, 12, 21, 22)] == [
        "2nd",
        "3rd",
        "11th",
        "12th",
        "21st",
        "22nd",
    ]
    assert corpus.questions[0].text == f"What is {name}'s 1st language?"


def test_the_seed_decides_the_corpus():
    first, again, other = (generate(SynthLang(people=20, seed=seed)).fingerprint for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize("sizes", [{"people": 10, "val_people": 5, "test_people": 5}, {"facts": 6, "languages": 5}])
def test_impossible_sizes_are_refused(sizes):
    with pytest.raises(ValidationError, match=r"leave none|at least as many"):
        SynthLang(**sizes)


def test_each_fact_gets_one_true_and_one_false_statement_about_the_same_documents():
    settings = SynthLang(people=30, languages=5, yes_no=True)
    corpus, plain = generate(settings), generate(settings.model_copy(update={"yes_no": False}))
    assert corpus.documents == plain.documents
    assert len({question.id for question in corpus.questions}) == 300
    for fact, true, false in zip(plain.questions, corpus.questions[::2], corpus.questions[1::2], strict=True):
        stated = [f" is {fact.answers[0]}. Is it correct?" in question.text for question in (true, false)]
        assert (stated, true.answers, false.answers) == ([True, False], ("Yes",), ("No",))
        assert true.position == false.position == fact.position


def test_synthid_gives_each_person_ten_ids_of_ten_characters():
    corpus = generate(SynthId(people=20))
    assert len({q.answers[0] for q in corpus.questions if re.fullmatch("[A-Za-z0-9]{10}", q.answers[0])}) == 200
    fourth = corpus.questions[3]
    assert (fourth.text[-4:], corpus.documents[0].sentences[3]) == ("ID3?", f"ID3: {fourth.answers[0]}.")


def test_names_stay_unique_beyond_the_pairs_of_first_and_last_names():
    numbers = [number + turn for turn in range(0, MAX_PEOPLE, 500_000) for number in range(300)]
    assert len({name_of(0, number)[0] for number in numbers}) == len(numbers)


@given(facts_per_part=st.integers(1, 60), yes_no=st.booleans())
def test_any_cut_into_parts_stores_the_same_corpus(tmp_path_factory, facts_per_part, yes_no):
    settings, folder = SynthLang(people=11, yes_no=yes_no), tmp_path_factory.mktemp("parts")
    save_people(settings, folder, facts_per_part=facts_per_part)
    assert load_corpus(folder) == generate(settings)
