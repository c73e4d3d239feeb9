"""Text that is not English never goes through an English model unasked."""

import json
from dataclasses import replace

import pytest

from raybias.corpus.store import load_corpus, save_corpus
from raybias.corpus.text.language import language_of
from tests.commands import ROOT

GERMAN = (
    "Die Bäcker beginnen um vier Uhr morgens mit der Arbeit. Das Gehalt kommt am 25. jedes Monats. "
    "Unverkauftes Brot wird an ein Heim gegeben."
)
RUSSIAN = ["Паром отходит в полдень.", "Билет стоит девять крон.", "Собак перевозят на верхней палубе."]
ENGLISH = (ROOT / "examples/bakery/handbook.md").read_text()


@pytest.mark.parametrize(
    ("texts", "language"),
    [
        ([GERMAN], "de"),
        ([" ".join(RUSSIAN)], "ru"),
        (["渡轮中午出发。船票九克朗。狗只能在上层甲板。"], "zh"),
        ([ENGLISH[:200], GERMAN], "de"),
        ([ENGLISH, GERMAN], "en"),
        (["for (i = 0; i < n; i++) { x[i] = des_der(y, und); }"], "en"),
        (["Boot: Ketsch | Sitze: 6", "Jürgen Müller, Ana García, Zoë Brontë, Søren Ødegård"], "en"),
        (["Stop 1 was far Oslo."], "en"),
        ([], "en"),
    ],
)
def test_prose_shows_its_language_and_code_or_names_show_none(texts, language):
    assert language_of(texts) == language


@pytest.mark.parametrize("flags", [["--language", "ru"], []])
def test_russian_questions_are_located_at_their_own_sentences(flags, cli, project):
    asked = {"Сколько платить за проезд?,9 kr": 2, "Где едут животные?,наверху": 3, "Когда отплытие?,в 12:00": 1}
    (project / "ferry.md").write_text(" ".join(RUSSIAN))
    (project / "sheet.csv").write_text("\n".join(["question,answer", *asked]))
    cli("corpus", "import", "--docs", "ferry.md", "--test-questions", "sheet.csv", *flags, "--out", "c")
    assert [question.position for question in load_corpus(project / "c").questions] == list(asked.values())
    assert "multilingual" in json.loads((project / "c/corpus.json").read_text())["source"]["encoder"]


@pytest.mark.usefixtures("without_ray")
def test_teach_refuses_another_language_by_name(cli, project):
    (project / "handbuch.md").write_text(GERMAN)
    done = cli("teach", "handbuch.md", "--out", "taught", status=2)
    assert ("the text is in German" in done.stderr, "Writing" in done.stdout) == (True, False)


@pytest.mark.parametrize("setting", ["retrieval", "recipe.recite", "recipe.written", "recipe.rewrite"])
def test_a_sweep_refuses_what_knows_only_english(setting, cli, project, corpus, llama):
    save_corpus(replace(corpus, language="de"), project / "c", {})
    said = cli("train", f"model={llama.name}", "corpus=c", f"{setting}=true", "--dry-run", status=2).stderr
    assert ("the text is in German" in said, setting in said) == (True, True)
