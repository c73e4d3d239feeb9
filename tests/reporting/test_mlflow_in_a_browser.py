"""`raybias ui` on a sweep of twelve trials, which is more than MLflow shows by default."""

import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.commands import RAYBIAS, require
from tests.made_up import AR, DROPOUT, NOISE, made_up_sweep
from tests.ray_backend.servers import running
from tests.ray_backend.test_smoke_sweep import OFFLINE_CHROMIUM
from tests.ray_backend.watched import free_port

pytestmark = [pytest.mark.slow, pytest.mark.extra]


def test_the_charts_and_every_trial_outlast_a_reload_and_back(project):
    require("chromium")
    rates = [NOISE | DROPOUT | {"recipe.noise_ratio": n / 50, "recipe.dropout_rate": n / 25} for n in range(1, 12)]
    sweep = made_up_sweep(project / "sweep", [(params, 5 * n, 5 * n) for n, params in enumerate([AR, *rates], start=1)])
    labels = set(map(sweep.results.label, sweep.results.trials))
    command = [*RAYBIAS, "ui", "sweep", "--port", free_port()]
    with running(command, project, lambda ui: "Ctrl-C" in ui.output) as ui, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE_CHROMIUM)
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.set_default_timeout(120_000)

        def check_charts():
            for rate in ("recipe.noise_ratio", "recipe.dropout_rate"):
                card = page.get_by_test_id("experiment-view-compare-runs-card").filter(has_text=f"{rate} vs.").first
                card.scroll_into_view_if_needed()
                card.locator(".scatterlayer .point").nth(11).wait_for(state="attached")
                (points,) = card.locator(".js-plotly-plot").evaluate("plot => plot.data")
                assert sorted(points["y"]) == list(range(5, 65, 5))
                assert (set(points["text"]), len(set(points["marker"]["color"]))) == (labels, 12)

        page.goto(re.search(r"MLflow: (http\S+)", ui.output)[1])
        check_charts()
        page.reload()
        check_charts()
        page.get_by_role("link", name="12-dar+dropout").first.click()
        page.wait_for_url(re.compile(r"/runs/\w+"))
        page.go_back()
        check_charts()
        assert [line.split()[0] for line in ui.output.splitlines()] == ["Starting", "MLflow:"]
