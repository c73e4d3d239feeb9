import csv
import io
import shutil
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

from raybias.analysis.report import report_on
from raybias.corpus.records import join_sentences
from raybias.corpus.synthetic.people import generate
from raybias.corpus.synthetic.synthlang import SynthLang
from raybias.reporting.report.charts import heat_map
from raybias.reporting.report.viewer import as_script, viewer_data
from raybias.reporting.table import Interval, Table
from raybias.tasks.recall.inference.predictions import prediction_for
from tests.commands import require
from tests.made_up import DROPOUT, NOISE, SHUFFLE, made_up_sweep
from tests.ray_backend.test_smoke_sweep import OFFLINE_CHROMIUM

HOSTILE = "</script><script>document.title='run'</script><img src=x onerror=document.title='run'> <!--"


@pytest.fixture(scope="module")
def people():
    corpus = generate(SynthLang(people=30, val_people=2, test_people=12))
    first = next(document for document in corpus.documents if document.split == "test")
    text, spans = join_sentences([HOSTILE, *first.sentences[1:]])
    changed = replace(first, title=HOSTILE, text=text, spans=spans)
    return replace(corpus, documents=tuple(changed if d is first else d for d in corpus.documents))


def answers(corpus, reach):
    """Right up to that position."""
    return [
        prediction_for(corpus, q, q.answers[0] if q.position <= reach else HOSTILE) for q in corpus.questions_in("test")
    ]


def stored(out, corpus, rows, *overrides):
    """A row's third value is the last position that the trial gets right on test."""
    rows = [(params, val, answers(corpus, reach), *more) for params, val, reach, *more in rows]
    return made_up_sweep(out, rows, *overrides, corpus=corpus, notes=[HOSTILE])


def test_finalists_overrule_a_lucky_trial_and_their_gain_is_over_the_fresh_seeds_alone(people, tmp_path):
    rows = [({}, 10, 1), (SHUFFLE, 60, 5), (NOISE, 55, 5)]
    for params, name, val, reach in [({}, "01-ar", 10, 2), (SHUFFLE, "02-shuffle", 42, 5), (NOISE, "03-dar", 60, 4)]:
        rows += [(params | {"seed": seed}, val, reach, {"rerun_of": name}) for seed in (1000, 1001)]
    chapter = report_on([stored(tmp_path, people, rows, "search.finalists=2", "search.reruns=2")]).chapters[0]
    assert chapter.verdict.startswith("Use D-AR (denoising")
    assert all(words in chapter.details[0] for words in ("03-dar", "on 2 seeds", "gains +40.0 [", "a clear gain"))
    assert [
        len(section.table.rows) for section in chapter.sections if section.name in ("finalists", "leaderboard")
    ] == [3, 4]  # the leaderboard's last row counts the questions


def test_only_sweeps_that_differ_in_nothing_but_their_seed_are_pooled(people, tmp_path):
    def sweep(name, reach, *overrides):
        return stored(tmp_path / name, people, [({}, 10, 1), (SHUFFLE, 50, reach)], *overrides)

    first = sweep("a", 2)
    pooled = report_on([first, sweep("b", 4, "seed=1")]).chapters
    assert (len(pooled), "gains +40.0 [" in pooled[0].details[0]) == (3, True)
    assert [c.title for c in report_on([first, sweep("c", 4, "seed=1", "training.steps=5")]).chapters] == ["a", "c"]


def test_the_heat_map_holds_the_val_scores_of_the_right_trials(people, tmp_path):
    both = NOISE | {"recipe.dropout": True}
    results = stored(tmp_path, people, [({}, 10, 1), (NOISE, 20, 1), (both, 45, 1), (SHUFFLE, 85, 1)]).results
    panels = {axes.get_title(): axes.images[0].get_array().tolist() for axes in heat_map(results).axes[:2]}
    assert panels == {"with nothing else": [[10, 20], [None, 45]], "with shuffle": [[85, None], [None, None]]}


def test_close_rates_share_a_row_of_the_heat_map_and_distant_ones_do_not(tmp_path):
    rates = [0.067, 0.255, 0.37, 0.381, 0.389, 0.444, 0.457, 0.475]
    results = made_up_sweep(tmp_path, [(DROPOUT | {"recipe.dropout_rate": rate}, 50, 0) for rate in rates]).results
    rows = [label.get_text() for label in heat_map(results).axes[0].get_yticklabels()]
    assert rows == ["0.067", "0.255", "0.37\nto 0.389", "0.444\nto 0.475"]


def test_the_viewer_samples_whole_documents_to_stay_within_its_size_and_says_so(people, tmp_path, monkeypatch):
    whole, some = (viewer_data(people, [("a", answers(people, 2))], room) for room in (10**6, 6000))
    assert 0 < len(some["documents"]) < len(whole["documents"]) == some["total"] == 12
    assert all(document in whole["documents"] for document in some["documents"])
    assert len(as_script(some["documents"]).encode()) <= 6001
    monkeypatch.setattr("raybias.analysis.report._VIEWER_BYTES", 6000)
    assert (
        f"a random sample of {len(some['documents'])} of the 12"
        in report_on([stored(tmp_path, people, [({}, 1, 2)])]).html()
    )


def test_text_stays_text_in_every_kind_of_table():
    text = "=1+1 | <b>*a*</b> 5% $x_1$ \\input{y}"
    table = Table(["name", "gain"], [[text, Interval(-1.25, -2, 0.5, "+")]])
    assert list(csv.reader(io.StringIO(table.csv()))) == [
        ["name", "gain", "gain low", "gain high"],
        [f"'{text}", "-1.25", "-2", "0.5"],
    ]
    assert text.replace("<", "&lt;").replace(">", "&gt;") in MarkdownIt().enable("table").render(table.markdown())
    assert all(part in table.latex() for part in (r"5\%", r"\$x\_1\$ \textbackslash{}input\{y\}", "-1.2 [-2.0, 0.5]"))


def test_in_a_browser_the_viewer_compares_two_trials_and_shows_markup_as_text(people, tmp_path, cli, monkeypatch):
    require("chromium")
    stored(tmp_path / "s", people, [({}, 10, 1), (SHUFFLE, 50, 4), (NOISE, 20, 1)])
    monkeypatch.chdir(tmp_path)
    done = cli("report", "s", "--files", "parts")
    assert (tmp_path / "parts" / "by_position.pdf").read_bytes().startswith(b"%PDF")
    assert {path.suffix for path in (tmp_path / "parts").glob("leaderboard.*")} == {".csv", ".md", ".tex"}
    assert "pass --overwrite" in cli("report", "s", status=2).stderr
    assert "named twice" in cli("report", "s", "./s", "--overwrite", status=2).stderr
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE_CHROMIUM)
        page, asked = browser.new_page(), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())

        def grades():
            spans = page.locator(".documents .pair").first.locator("p span")
            return "".join(span.get_attribute("class")[0] for span in spans.all())

        assert page.locator(".verdict").inner_text() == done.stdout.splitlines()[0]
        assert grades() == "rwwww" + "rrrrw"
        assert page.locator(".documents h3").first.inner_text() == HOSTILE
        assert page.locator(".documents li").nth(1).locator("span").inner_text() == HOSTILE
        page.get_by_role("button", name="Next").click()
        assert page.get_by_role("status").inner_text() == "6 to 10 of 12"
        page.get_by_label("Find").fill(" ".join(next(d for d in people.documents if d.title == HOSTILE).sentences[:2]))
        assert page.get_by_role("status").inner_text() == "1 to 1 of 1"
        page.locator("[name=right]").select_option(label="03-dar (noise_ratio=0.1)")
        assert grades() == "rwwww" * 2
        page.get_by_label("Only where the two differ").check()
        assert page.get_by_role("status").inner_text() == "No document matches."
        assert (page.title(), page.locator("script").count()) == ("raybias: s", 2)
        assert all(image.evaluate("image => image.naturalWidth") for image in page.locator("img").all())
    assert [url for url in asked if not url.startswith("data:")] == [(tmp_path / "report.html").as_uri()]
