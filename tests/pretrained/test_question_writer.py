"""Questions from a real local model, checked by a real reader."""

import pytest

from raybias.corpus.questions.phrases import phrases
from raybias.corpus.records import Corpus, Document, Question, join_sentences
from raybias.corpus.store import load_corpus, save_corpus
from raybias.corpus.text.titles import naming_its_subject, quoting
from raybias.pretrained.question_writer import write_questions
from raybias.recipes.settings import Recipe
from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.settings import Encoding

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
NOON = Document(
    "n", "Noon (film)", *join_sentences(["Noon is a film by Ada Quill.", "It opened on 3 May 1987."]), "test"
)


def test_phrases_are_names_and_numbers_first_and_never_the_subject():
    stop_words = {"is", "a", "by", "and", "in", "the", "are"}
    assert phrases("Noon is a silent comedy by Ada Quill and Bo Reed.", NOON.title, stop_words) == [
        "Ada Quill and Bo Reed",
        "silent comedy",
    ]
    assert phrases("Oars are in the red boat shed.", "Guide", stop_words) == ["red boat shed", "Oars"]


@pytest.mark.parametrize(
    ("question", "title", "expected"),
    [
        ("When did it open?", NOON.title, "When did Noon open?"),
        ("Who is the director?", NOON.title, "Who is the director in Noon?"),
        ("Who made noon?", NOON.title, "Who made noon?"),
        ("When did it open?", "notes", "When did it open?"),
    ],
)
def test_a_question_on_an_article_names_its_subject(question, title, expected):
    assert naming_its_subject(question, Document("n", title, NOON.text, NOON.spans, "test")) == expected


def test_a_title_is_quoted_once():
    assert quoting(quoting("Is Noon at Noonan's?", NOON.title), NOON.title) == 'Is "Noon" at Noonan\'s?'


def test_questions_are_written_once_for_the_command_and_the_recipe(cli, tokenizer, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "plain").mkdir()
    save_corpus(Corpus((NOON,), ()), tmp_path / "plain", {})
    cli("corpus", "generate", tmp_path / "plain", "--writer", SMALL, "--wordings", "12", "--out", tmp_path / "asked")
    questions = load_corpus(tmp_path / "asked").questions
    assert {(1, "Ada Quill"), 2} <= {(q.position, q.answers[0]) for q in questions} | {q.position for q in questions}
    assert all(q.answers[0] in NOON.sentences[q.position - 1] and "noon" in q.text.lower() for q in questions)
    assert len(questions) > 4

    def no_worker(*_):
        raise AssertionError("the cache has them")

    (written,) = write_questions([NOON], writer=SMALL, wordings=12, mapper=no_worker)
    own = (
        Question("a", "n", "Why?", ("x",), 1, "given", "train"),
        Question("b", "n", "Who?", ("Ada Quill",), 1, "given", "test"),
    )
    tokens, notes = encode(
        Corpus((NOON,), own), tokenizer, Encoding(), Recipe(written=True, writer=SMALL, wordings=12).parts()
    )
    assert len(tokens.questions) == 1 + sum(map(len, written))
    assert tokens.asks_about_held_out
    assert any("1 of 1 test questions" in note for note in notes)
