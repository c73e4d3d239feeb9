"""The collected documents that an import once misread. They lie beside the checkout, with their right values."""

import json
from pathlib import Path

import pytest

from raybias.corpus.importer import Importer
from raybias.corpus.text.sentences import Splitter

FOLDER = Path(__file__).parents[3] / "shared" / "cases"
CASES = [
    {"must": [], "must_not": []} | case | {"file": str(listed.parent.relative_to(FOLDER) / case["file"])}
    for listed in sorted(FOLDER.glob("**/expected.json"))
    for case in json.loads(listed.read_text("utf-8"))
]


@pytest.mark.skipif(not CASES, reason="there is no ../shared/cases beside the checkout")
@pytest.mark.parametrize("case", CASES, ids=[case["file"] for case in CASES])
def test_a_collected_document_gives_its_right_value(case):
    importer = Importer(splitter=Splitter(case.get("language", "en")), encoding=case.get("encoding"))
    documents = importer.run([FOLDER / case["file"]]).documents
    sentences = [sentence for document in documents for sentence in document.sentences]
    text, titles = " ".join(" ".join(sentences).split()), "\n".join(document.title for document in documents)
    assert [wanted for wanted in case["must"] if wanted not in text] == [], text
    assert [wrong for wrong in case["must_not"] if wrong in text or wrong in titles] == [], text
    assert [choices for choices in case.get("any_of", []) if not any(one in text for one in choices)] == [], text
    assert set(case.get("sentences", [])) <= set(sentences)
    for parts in case.get("together", []):
        assert any(all(part in sentence for part in parts) for sentence in sentences), sentences
    assert set(case.get("lines", [])) <= {line.strip() for sentence in sentences for line in sentence.split("\n")}
    assert case.get("title", "") in titles


@pytest.mark.skipif(not CASES, reason="there is no ../shared/cases beside the checkout")
@pytest.mark.parametrize("name", ["struck_questions.xlsx", "alpaca.json"])
def test_a_collected_sheet_gives_its_three_questions(name):
    questions = Importer().run([FOLDER / "more/ferry.md"], [(FOLDER / "more" / name, "test")]).questions
    assert [(q.answers[0], q.position) for q in questions] == [("25 days", 1), ("at six", 2), ("on Fridays", 3)]
    assert "deckhands" in questions[0].text
