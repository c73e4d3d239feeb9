"""Training questions that are asked again of other documents, and answered by a real reader."""

from collections import Counter
from dataclasses import replace

import pytest

from raybias.corpus.records import UNDER, Corpus, Document, Question, join_sentences
from raybias.corpus.store import save_corpus
from raybias.errors import InputError
from raybias.recipes.borrowed import frames_of, questions_for
from raybias.recipes.settings import Recipe
from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.settings import Encoding
from tests import tiny

STOP_WORDS = {"who", "when", "was", "the", "of", "by", "in", "did", "is", "it"}


def ship(title, split, *sentences):
    return Document(title, title, *join_sentences(list(sentences)), split)


PETREL = ship(
    "Petrel (ship)", "train", "Petrel is a trawler built by Ada Quill.", "Bo Reed painted it.", "It sank in 1911."
)
TERN = ship("Tern (ship)", "test", "Tern is a ferry.", "It sank in 1954.", "It was built by Cy Moss.")
PLOVER = ship("Plover", "test", "Plover is a tug that was built in 1890.")


def asked(text, answer, document=PETREL):
    return Question(text, document.id, text, (answer,), 1, "given", document.split)


LENT = [
    asked('Who built "Petrel"?', "Ada Quill"),
    asked("Who painted Petrel?", "Bo Reed"),
    asked("When did Petrel sink?", "1911"),
    asked("What did Bo Reed do to Petrel?", "painted it"),
    asked("What sank in 1911?", "Petrel"),
]


def test_a_question_is_lent_only_if_it_names_its_title_alone_and_the_other_document_has_its_words():
    frames = frames_of(LENT, [PETREL, TERN], STOP_WORDS)
    assert len(frames) == 3
    assert questions_for(TERN, frames) == [
        ("When did Tern sink?", "Tern sank in 1954."),
        ('Who built "Tern"?', "Tern was built by Cy Moss."),
    ]


def test_a_passage_goes_by_its_last_heading():
    petrel, tern = (replace(one, title=f"ships{UNDER}{one.title}") for one in (PETREL, TERN))
    frames = frames_of([asked("May I ask who built Petrel?", "Ada Quill")], [petrel], STOP_WORDS)
    assert [question for question, _ in questions_for(tern, frames)] == ["May I ask who built Tern?"]


def test_many_questions_on_one_sentence_leave_room_for_a_rare_one_on_another():
    common = [asked(f"When{' then' * n} did Petrel sink?", "1911") for n in range(40)]
    found = questions_for(TERN, frames_of([*common, LENT[0]], [PETREL], STOP_WORDS))
    assert Counter(text for _, text in found) == {"Tern sank in 1954.": 16, "Tern was built by Cy Moss.": 1}


def test_no_question_is_taught_a_second_answer_also_when_all_are_trained_on():
    twin, notes = ship("Petrel (yacht)", "test", "Petrel is a yacht built by Ed Fox."), []
    trained = [*LENT, replace(asked("When did Tern sink?", "in 1954", TERN), split="train")]
    corpus = Corpus((PETREL, TERN, twin), tuple(trained))
    texts = tiny.texts(corpus, Recipe(borrowed=True), notes.append, trained)
    assert [text.questions for text in texts] == [[], [('Who built "Tern"?', "Cy Moss")], []]
    assert notes[0] == 'recipe.borrowed leaves out 1 document(s) that share a title, first "Petrel (yacht)"'


def test_a_corpus_in_another_language_is_refused(cli, corpus, llama, project):
    (project / "french").mkdir()
    save_corpus(replace(corpus, language="fr"), project / "french", {})
    done = cli("sweep", "--preset", "direct", f"model={llama.name}", "corpus=french", "--dry-run", status=2)
    assert "the text is in French, and recipe.borrowed knows only English" in done.stderr


def test_the_reader_answers_them_and_leaves_out_what_the_document_does_not_say():
    corpus, notes = Corpus((PETREL, TERN, PLOVER), tuple(LENT)), []
    texts = tiny.texts(corpus, Recipe(borrowed=True), notes.append, LENT)
    assert [text.questions for text in texts] == [
        [],
        [("When did Tern sink?", "1954"), ('Who built "Tern"?', "Cy Moss")],
        [],
    ]
    assert notes == ["recipe.borrowed asks 3 questions, and its reader answers 2, on 1 of the 3 documents"]


def test_one_that_repeats_a_test_question_is_not_trained_on_and_the_overlap_is_told(tokenizer):
    corpus = Corpus((PETREL, TERN), (*LENT, asked("Who built Tern?", "Cy Moss", TERN), asked("Sunk?", "1954", TERN)))
    tokens, notes = encode(corpus, tokenizer, Encoding(), Recipe(borrowed=True).parts())
    assert len(tokens.questions) == len(LENT) + 1
    assert tokens.asks_about_held_out
    assert "1 written question(s) repeat a val or test question and are left out" in notes
    assert any("1 of 2 test questions" in note for note in notes)


def test_questions_that_name_no_title_are_refused():
    unnamed = [replace(LENT[0], text="Who built it?")]
    with pytest.raises(InputError, match="no training question names its document's title"):
        tiny.texts(Corpus((PETREL, TERN), tuple(unnamed)), Recipe(borrowed=True), print, unnamed)
