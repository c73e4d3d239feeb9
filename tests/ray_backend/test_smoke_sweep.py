"""Two trials of the smoke preset, run once for all of these: real Ray, DeepSpeed, MLflow and a pretrained model."""

import json
import os
import re
import shutil
import signal

import psutil
import pytest
from playwright.sync_api import sync_playwright

from raybias.corpus.store import load_corpus
from raybias.corpus.synthetic.people import generate
from raybias.corpus.synthetic.synthlang import SynthLang
from raybias.scoring.by_position import score
from raybias.scoring.predictions import read_predictions
from raybias.version import code_version
from tests.commands import RAYBIAS, TUNE_DAR, require
from tests.ray_backend.servers import running
from tests.ray_backend.watched import Watched, fetch, free_port

pytestmark = pytest.mark.slow

OFFLINE_CHROMIUM = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    sweep = Watched(TUNE_DAR, "--preset", "smoke", "search.trials=2", folder=tmp_path_factory.mktemp("smoke")).wait()
    # Every process of the sweep inherits its home, also one that has lost its parent.
    homes = {p: (p.info["environ"] or {}).get("HOME") for p in psutil.process_iter(["environ"])}
    sweep.left_running = [process for process, home in homes.items() if home == str(sweep.home)]
    assert sweep.process.returncode == 0, sweep.output
    sweep.out = sweep.folder / "runs" / "smoke"
    sweep.results = json.loads((sweep.out / "results.json").read_text())
    return sweep


def test_the_user_sees_our_output_and_no_library_logs(sweep):
    lines = sweep.output.splitlines()
    assert lines[0].startswith("raybias: preset smoke, model EleutherAI/pythia-14m, ")
    for expected in ("CPU(s)", "writes only the", " left", "gain over AR", f"Best on val: {sweep.results['best']}"):
        assert expected in sweep.output
    assert lines[-1].endswith("raybias ui")
    assert not any(word in sweep.output for word in ("INFO", "WARNING", "pid="))
    assert "pid=" in (sweep.out / "sweep.log").read_text()
    assert (sweep.out / "by_position.png").read_bytes().startswith(b"\x89PNG")


def test_results_hold_every_trial_and_follow_from_the_saved_predictions(sweep):
    results, trials = sweep.results, sweep.results["trials"]
    assert (results["format"], results["baseline"], len(trials)) == (1, "01-ar", 2)
    assert results["best"] == max(trials, key=lambda trial: trial["val"]["em_mean"])["name"]
    assert [trial["chosen_by"] for trial in trials] == ["baseline", "preset"]
    corpus = load_corpus(sweep.out / "corpus")
    for trial in trials:
        assert (trial["status"], trial["seed"], trial["steps"]) == ("finished", 0, 60)
        assert trial["seconds"]["train"] + trial["seconds"]["evaluate"] < trial["seconds"]["total"] < results["seconds"]
        folder = sweep.out / "trials" / trial["name"]
        assert sorted(path.stem for path in (folder / "predictions").iterdir()) == ["test", "val", "val-step-30"]
        assert [path.name for path in (folder / "checkpoints").glob("step-*")] == ["step-60"]
        for split in ("val", "test"):
            predictions = read_predictions(folder / "predictions" / f"{split}.jsonl")
            assert [p.id for p in predictions] == [q.id for q in corpus.questions_in(split)]
            assert score(predictions).as_json() == trial[split]


def test_ray_data_builds_the_corpus_that_one_process_builds(sweep):
    expected = generate(SynthLang(people=40, languages=30, val_people=10, test_people=10))
    assert load_corpus(sweep.out / "corpus") == expected


def test_mlflow_holds_a_parent_and_a_child_for_each_trial_with_metrics_over_steps(sweep):
    client, runs = sweep.mlflow()
    assert set(runs) == {"smoke", *(trial["name"] for trial in sweep.results["trials"])}
    assert {run.info.status for run in runs.values()} == {"FINISHED"}
    assert runs["02-dar+shuffle+dropout"].info.run_name == "02-dar+shuffle+dropout (noise_ratio=0.2, dropout_rate=0.2)"
    assert [runs[name].data.params["recipe.noise_ratio"] for name in sorted(runs)[:2]] == ["0.0", "0.2"]
    parent = runs["smoke"].info.run_id
    assert {file.path for file in client.list_artifacts(parent)} == {
        "results.json",
        "leaderboard.json",
        "by_position.png",
    }
    for trial in sweep.results["trials"]:
        child = runs[trial["name"]]
        assert child.data.tags["mlflow.parentRunId"] == parent
        assert {file.path for file in client.list_artifacts(child.info.run_id)} == {
            "by_position.png",
            "val_predictions.json",
            "test_predictions.json",
        }
        assert child.data.tags["corpus"] == sweep.results["corpus"]["fingerprint"]
        assert (child.data.tags["code_version"], child.data.params["seed"]) == (code_version(), "0")
        assert child.data.params["encoding.cut_vocabulary"] == "true"
        assert child.data.metrics["test/em/pos_5"] == trial["test"]["by_position"][4]["em"]
        history = {name: client.get_metric_history(child.info.run_id, name) for name in child.data.metrics}
        assert [point.step for point in history["val/em/pos_1"]] == [30, 60]
        assert [point.step for point in history["test/em_mean"]] == [60]
        assert [point.step for point in history["train/tokens_per_second"]] == [10, 20, 30, 40, 50, 60]
        assert history["train/loss"][-1].value < history["train/loss"][0].value


def test_ray_asks_no_metadata_service_and_writes_nothing_into_the_home(sweep):
    assert sweep.spied == ["described"]
    assert [path for path in sweep.home.rglob("*") if "ray" in path.name] == []


def test_every_process_that_the_sweep_started_has_ended(sweep):
    assert len(sweep.started) > 10
    assert sweep.survivors == []
    assert sweep.left_running == []


@pytest.fixture(scope="module")
def ui(sweep, tmp_path_factory):
    """`raybias ui` as typed after the sweep."""
    folder, port = tmp_path_factory.mktemp("ui"), free_port()
    (folder / "runs").symlink_to(sweep.folder / "runs")
    with running([*RAYBIAS, "ui", "--port", port], folder, lambda ui: "Ctrl-C" in ui.output) as server:
        assert fetch(port, "health") == b"OK"
        server.port = port
        yield server


def test_in_a_browser_the_printed_link_leads_to_the_rates_against_the_score_and_to_the_curves(sweep, ui, tmp_path):
    require("chromium")
    plain, noised = (trial["val"]["em_mean"] for trial in sweep.results["trials"])
    curves = [[row["em"] for row in trial["test"]["by_position"]] for trial in sweep.results["trials"]]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE_CHROMIUM)
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.set_default_timeout(90_000)
        page.goto(re.search(r"MLflow: (http\S+)", ui.output)[1])

        def plotted(card):
            plot = page.get_by_test_id("experiment-view-compare-runs-card").filter(has_text=card).first
            plot.scroll_into_view_if_needed()
            plot.locator(".scatterlayer .trace").first.wait_for(state="attached")
            return plot.locator(".js-plotly-plot").evaluate("plot => plot.data")

        for rate in ("recipe.noise_ratio", "recipe.dropout_rate"):
            (points,) = plotted(f"{rate} vs.")
            assert dict(zip(points["x"], points["y"], strict=True)) == {"0.0": plain, "0.2": noised}
        assert {tuple(line["y"]) for line in plotted("test/em_by_position")} == set(map(tuple, curves))

        page.get_by_role("columnheader").get_by_role("checkbox").first.check()
        page.get_by_role("button", name="Compare", exact=True).click()
        page.get_by_role("heading", name="Comparing 2 Runs").wait_for()
        axes = page.locator(".js-plotly-plot").evaluate("plot => plot.data[0].dimensions")
        values = {axis["label"]: axis["values"] for axis in axes}
        lines = zip(values["Noise ratio"], values["Attention dropout"], values["objective"], strict=True)
        assert sorted(lines) == [(0, 0, plain), (0.2, 0.2, noised)]
        page.get_by_role("link", name="test/em/pos_1", exact=True).scroll_into_view_if_needed()
        page.screenshot(path=tmp_path / "comparison.png")
        metrics, values = (grid.inner_text().split() for grid in page.get_by_role("grid").all())

    shown = {metric: sorted(map(float, values[2 * row : 2 * row + 2])) for row, metric in enumerate(metrics)}
    for k in range(5):
        assert shown[f"test/em/pos_{k + 1}"] == pytest.approx(sorted(curve[k] for curve in curves))


def test_the_ui_serves_the_sweeps_plot_and_ends_on_ctrl_c(sweep, ui):
    plot = fetch(ui.port, f"get-artifact?path=by_position.png&run_uuid={sweep.results['mlflow_run_id']}")
    os.killpg(ui.process.pid, signal.SIGINT)
    assert plot == (sweep.out / "by_position.png").read_bytes()
    assert psutil.wait_procs(ui.wait(timeout=60).survivors, timeout=20)[1] == []
