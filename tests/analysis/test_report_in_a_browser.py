"""The report on a desktop, on a phone and on paper."""

import re
import shutil

import pypdfium2
import pytest
from playwright.sync_api import sync_playwright

from raybias.analysis.report import report_on
from raybias.corpus.synthetic.people import generate
from raybias.corpus.synthetic.synthlang import SynthLang
from raybias.results.outcome import Fit, Perplexity
from raybias.scoring.wrong_answers import with_errors
from raybias.tasks.recall.inference.predictions import prediction_for
from tests.commands import require
from tests.made_up import AR, DROPOUT, NOISE, SHUFFLE, made_up_sweep
from tests.ray_backend.test_smoke_sweep import OFFLINE_CHROMIUM

pytestmark = pytest.mark.slow
CORPUS = generate(SynthLang(people=30, val_people=2, test_people=12))
ASKED = CORPUS.questions_in("test")


def answers(reach):
    """Right up to that position. After it, the answer is the document's first fact."""
    first = {q.document_id: q.answers[0] for q in ASKED if q.position == 1}
    said = [prediction_for(CORPUS, q, q.answers[0] if q.position <= reach else first[q.document_id]) for q in ASKED]
    return with_errors(said, CORPUS)


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    require("chromium")
    everything = NOISE | SHUFFLE | DROPOUT | {"recipe.order": "documents_first", "recipe.dropout_rate": 0.347}
    rows = [(AR, 10, answers(1)), (NOISE, 90, answers(4)), (everything, 50, answers(3))]
    sweep = made_up_sweep(tmp_path_factory.mktemp("sweep"), rows, "seed=41", corpus=CORPUS)
    for trial, row in zip(sweep.results.trials, sweep.results.configurations, strict=True):
        row.fit, trial.tokens = Fit(document_accuracy=99.0, question_accuracy=98.0), 1_700_000
        trial.unrelated_perplexity = Perplexity(before=30.0, after=4321.0)
    (report := sweep.out / "report.html").write_text(report_on([sweep]).html())
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE_CHROMIUM)

        def opened(width=1280, **options):
            page = browser.new_page(viewport={"width": width, "height": 800}, **options)
            page.goto(report.as_uri())
            return page

        yield opened


def test_it_opens_with_the_advice_and_explains_each_abbreviation_where_it_first_appears(opened):
    text = opened().locator("article").inner_text()
    assert text.splitlines()[2].startswith("Use D-AR (")
    for term, meaning in {"AR": "autoregressive", "D-AR": "denoising", "EM": "exact match"}.items():
        assert meaning in text[re.search(rf"(?<![\w-]){term}\b", text).end() :][:25].lower()
    assert all(fact in text for fact in ("Began: 1970-01-01", "Seeds: 41"))


@pytest.mark.parametrize("width", [1280, 1920])
def test_on_a_desktop_no_column_is_cut_off(opened, width):
    hidden = opened(width).locator(".wide").evaluate_all("all => all.map(one => one.scrollWidth - one.clientWidth)")
    assert set(hidden) == {0}


def test_on_a4_every_figure_is_printed(opened):
    page = opened()
    cells = {text for text in page.locator("td:not(.text)").all_inner_texts() if text}
    printed = " ".join(
        sheet.get_textpage().get_text_bounded() for sheet in pypdfium2.PdfDocument(page.pdf(format="A4"))
    )
    assert "4,321.0" in cells
    assert [cell for cell in cells if cell not in printed] == []
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 680, "height": 1000})  # A4 less margins of 15 mm, so that nothing is shrunk to fit
    assert page.evaluate("document.documentElement.scrollWidth") == 680


def test_on_a_phone_a_name_stays_beside_its_scores(opened):
    page = opened(375)
    table = page.locator(".wide").first
    gain = table.locator("tbody tr").nth(1).locator("td", has_text=re.compile(r"^\+"))
    gain.evaluate("cell => cell.scrollIntoView({inline: 'end', block: 'center'})")
    name, score = table.locator("tbody tr").nth(1).locator("td").first.bounding_box(), gain.bounding_box()
    assert 0 <= name["x"] < name["x"] + name["width"] <= score["x"] < score["x"] + score["width"] <= 375
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def grades(page):
    spans = page.locator(".documents .pair").first.locator("p span")
    return "".join(span.get_attribute("class")[0] for span in spans.all())


def test_after_back_the_answers_are_those_of_the_trials_that_are_named(opened):
    page = opened()
    page.locator("[name=left]").select_option(index=1)
    chosen = grades(page)
    page.goto("about:blank")
    page.go_back()
    page.wait_for_timeout(300)
    assert (
        (page.locator("[name=left]").input_value()[:3], grades(page)) == ("03-", chosen) == ("03-", "rrrww" + "rrrrw")
    )


def test_documents_are_filtered_by_position_by_wrong_answers_and_by_a_questions_words(opened):
    page = opened()

    def positions():
        return {text.split(":")[0][-1] for text in page.locator(".documents li").all_inner_texts()}

    page.get_by_label("Answers").select_option("wrong on the left")
    assert positions() == set("2345")
    page.get_by_label("Position").select_option("3")
    assert positions() == {"3"}
    assert "(another fact of this document; should be" in page.locator(".documents li").first.inner_text()
    page.get_by_label("Answers").select_option("wrong on both")
    assert page.get_by_role("status").inner_text() == "No document matches."
    page = opened()
    page.get_by_label("Find").fill(ASKED[-1].text)
    assert [ASKED[-1].text in text for text in page.locator(".documents li").all_inner_texts()] == [True, True]


@pytest.mark.parametrize(("scheme", "dark"), [("light", False), ("dark", True)])
def test_the_page_follows_the_readers_theme(opened, scheme, dark):
    page = opened(color_scheme=scheme)
    paper, ink = (page.evaluate(f"getComputedStyle(document.body).{part}") for part in ("backgroundColor", "color"))
    assert [int(re.search(r"\d+", colour)[0]) < 128 for colour in (paper, ink)] == [dark, not dark]
