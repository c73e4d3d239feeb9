"""Training questions that are asked again of other documents, and answered by a real reader."""

from dataclasses import replace

import pytest

from raybias.corpus.records import Corpus, Document, Question, join_sentences
from raybias.errors import InputError
from raybias.tasks.recall.encoding import encode
from raybias.tasks.recall.recipes.borrowed import frames_of, questions_for
from raybias.tasks.recall.settings import Recipe
from raybias.tasks.recall.training_text import training_text
from raybias.tasks.settings import Encoding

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
        ('Who built "Tern"?', "Tern was built by Cy Moss."),
        ("When did Tern sink?", "Tern sank in 1954."),
    ]


def test_the_reader_answers_them_and_leaves_out_what_the_document_does_not_say():
    corpus, notes = Corpus((PETREL, TERN, PLOVER), tuple(LENT)), []
    texts = training_text(corpus, Recipe(borrowed=True).parts(), notes.append, LENT)
    assert [text.questions for text in texts] == [
        [],
        [('Who built "Tern"?', "Cy Moss"), ("When did Tern sink?", "1954")],
        [],
    ]
    assert notes == ["recipe.borrowed keeps 2 of 3 questions, on 1 of the 2 documents that had none"]


def test_one_that_repeats_a_test_question_is_not_trained_on_and_the_overlap_is_told(tokenizer):
    corpus = Corpus((PETREL, TERN), (*LENT, asked("Who built Tern?", "Cy Moss", TERN), asked("Sunk?", "1954", TERN)))
    tokens, notes = encode(corpus, tokenizer, Encoding(), Recipe(borrowed=True).parts())
    assert len(tokens.questions) == len(LENT) + 1
    assert tokens.asks_about_held_out
    assert any("1 of 2 test questions" in note for note in notes)


def test_questions_that_name_no_title_are_refused():
    unnamed = [replace(LENT[0], text="Who built it?")]
    with pytest.raises(InputError, match="no training question names its document's title"):
        training_text(Corpus((PETREL, TERN), tuple(unnamed)), Recipe(borrowed=True).parts(), print, unnamed)
