"""Reading sweeps from Python, and the outputs that must agree with one another."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest

import raybias
from raybias.analysis.report import report_on
from raybias.io.file_record import RECORD, FileRecord
from raybias.io.storage import write_json
from raybias.reporting import plot
from raybias.reporting.score_tables import show_leaderboard
from raybias.reporting.terminal import Terminal
from raybias.sweep.tracking import SweepTracking
from tests.made_up import AR, ASKED, NOISE, SHUFFLE, made_up_sweep, right
from tests.ray_backend.servers import s3_server


def printed_by(program, *arguments, env=None):
    return subprocess.check_output([sys.executable, "-c", program, *arguments], text=True, env=env).splitlines()


def test_a_sweep_is_read_as_dataframes(tmp_path):
    sweep = made_up_sweep(tmp_path, [(AR, 10, 21), (NOISE, None, None), (SHUFFLE, 50, 60)])
    board = sweep.leaderboard()
    assert (sweep.best, list(board.name)) == ("03-shuffle", ["03-shuffle", "01-ar", "02-dar"])
    columns = ["recipe", "val_em_mean", "test_em_mean", "test_em_at_1", "gain_em_mean", "baseline"]
    assert list(board.loc[0, columns]) == ["shuffle", 50, 60, 60, pytest.approx(39), "01-ar"]
    assert (list(board["recipe.shuffle"]), "training.steps" in board) == ([True, False, False], False)
    assert board.gain_em_mean_low[0] < 39 < board.gain_em_mean_high[0]
    assert (list(board.test_em_mean.isna()), board.error[2]) == ([False, False, True], "out of memory")
    curve = sweep.by_position().query("name == '01-ar' and split == 'test'")
    assert curve[["position", "n", "em", "f1"]].to_numpy().tolist() == [["1", 50, 22, 22], ["2", 50, 20, 20]]
    assert all(curve.em_low < curve.em)
    assert [sweep.predictions("01-ar", split=split).em.mean() for split in ("val", "test")] == [10, 21]
    for name, split, said in [("02-dar", "test", "there are 01-ar, 03-shuffle"), ("01-ar", "train", "not 'train'")]:
        with pytest.raises(raybias.InputError, match=said):
            sweep.predictions(name, split)
    with pytest.raises(raybias.InputError, match="not a sweep's folder"):
        raybias.load_sweep(tmp_path / "trials")


@pytest.mark.usefixtures("released")
def test_released_sweeps_load_without_torch_or_ray():
    program = """
import sys, raybias
for sweep in map(raybias.load_sweep, ["runs/recall", "runs/reader"]):
    print(sweep.best, len(sweep.leaderboard()), len(sweep.by_position()), len(sweep.predictions(sweep.best)))
print({"torch", "ray", "mlflow"} & set(sys.modules))"""
    assert printed_by(program) == ["01-ar 4 32 7", "01-biased 3 18 12", "set()"]


@pytest.mark.usefixtures("released")
def test_a_released_reader_keeps_its_own_figures(capsys):
    stored, results = (
        json.loads(Path("runs/reader/results.json").read_text()),
        raybias.load_sweep("runs/reader").results,
    )
    for before, now in zip(stored["trials"], results.as_json()["trials"], strict=True):
        assert {key: now[key] for key in before if key != "test_gain"} == {
            key: value for key, value in before.items() if key != "test_gain"
        }
    show_leaderboard(Terminal(), results)
    shown = capsys.readouterr().out
    assert all(words in shown for words in ("gain over biased (f1_overall)", ", forced"))
    row = results.row("03-unanswerable")
    assert row.forced.test.estimate("f1_later") == row.test.estimate("f1_later")
    assert row.test_recovered.value is None  # so few questions cannot tell the biased reader from the normal one


def test_a_readers_figures_lie_between_the_biased_and_the_normal_reader(tmp_path):
    def read(count):
        return [replace(p, reading={"outcome": "right", "forced": "yes"}) for p in right(count)]

    rows = [
        ({"reader.method": name}, 0, read(n)) for name, n in {"biased": 20, "normal": 80, "unanswerable": 50}.items()
    ]
    ours = made_up_sweep(tmp_path, rows, "corpus=c", preset="reader").results.trials[2]
    assert (ours.test_recovered.value, ours.test_against_normal.f1_first) == pytest.approx((50, -30))
    assert (ours.forced.test.em_overall, ours.test_gain.em_overall) == pytest.approx((100, 30))


@pytest.mark.parametrize("as_in_the_second_release", [False, True])
def test_forced_answers_have_the_same_kind_of_interval_as_the_row_above_them(tmp_path, as_in_the_second_release):
    never_abstains = [replace(p, reading={"outcome": "right", "forced": p.prediction}) for p in right(50)]
    rows = [({"reader.method": "unanswerable"}, 0, never_abstains)]
    sweep = made_up_sweep(tmp_path, rows, "corpus=c", preset="reader")
    if as_in_the_second_release:
        stored = json.loads((sweep.out / "results.json").read_text())
        del stored["configurations"]
        with FileRecord(sweep.out).writing("results.json") as path:
            path.write_text(json.dumps(stored))
    results = raybias.load_sweep(sweep.out).results
    model, recipe = results.trials[0], results.ranked[0]
    assert recipe.test.f1_overall_low < model.test.f1_overall_low
    for own in (model, recipe):
        assert own.forced.test.estimate("f1_overall") == own.test.estimate("f1_overall")


@pytest.fixture
def on_f1(tmp_path):
    """Shuffling is half right on later sentences: it gains 50 in `f1_later`, 25 in `f1_mean` and nothing in EM."""
    asked = [replace(p, answers=["yes sir"]) for p in ASKED]
    half = [replace(p, prediction="yes madam") if p.position == 2 else p for p in asked]
    return made_up_sweep(tmp_path, [(AR, asked, asked), (SHUFFLE, half, half)], "search.objective=f1_later")


def test_every_output_states_one_gain_in_the_objective(on_f1, cli, capfd):
    heading, tracker = "gain over AR (f1_later)", Mock()
    gain = "+50.0 [{0.gain_low:.1f}, {0.gain_high:.1f}]".format(on_f1.compare().iloc[0])
    show_leaderboard(Terminal(), on_f1.results)
    printed = [capfd.readouterr().out, cli("pool", on_f1.out).stdout, cli("pool", on_f1.out, "--each").stdout]
    report = report_on([on_f1])
    for output in [*printed, next(s.table for s in report.chapters[0].sections if s.table).markdown()]:
        assert (output.replace("\\", "").count(heading), output.count(gain), output.count("+")) == (1, 1, 1)
    assert all("F1 by answer position" in output.strip().splitlines()[0] for output in printed)
    assert gain in on_f1.advice.text
    SweepTracking(tracker, on_f1.out).close("finished", on_f1.results)
    assert tracker.attach_table.call_args.args[2]()[0][heading] == on_f1.leaderboard().gain_f1_later[0] == 50


def test_plots_show_the_objectives_metric(on_f1, monkeypatch):
    monkeypatch.setattr(plot, "saved", lambda figure, kind: figure.axes[0])
    tracker = Mock()
    SweepTracking(tracker, on_f1.out).record(on_f1.trials["02-shuffle"])
    for axes in (plot.plot_by_position(on_f1.results), tracker.attach.call_args.args[2]()):
        assert (axes.get_ylabel(), list(axes.lines[0].get_ydata())) == ("F1 on test (%)", [0, 50])


def test_each_file_is_checked_against_its_own_format_number(on_f1, monkeypatch):
    answers, results = on_f1.folder("01-ar").path / "predictions/test.jsonl", on_f1.out / "results.json"
    answers.write_text(answers.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(raybias.InputError, match=r"test\.jsonl: has format 2, from a later release"):
        on_f1.predictions("01-ar")
    monkeypatch.setattr("raybias.results.manifest.FORMAT", 2)
    (on_f1.out / RECORD).unlink()
    stored = json.loads(results.read_text())
    for change, said in [({"format": 2}, "has format 2"), ({"trials": 3}, "is damaged: trials")]:
        write_json(results, stored | change)
        with pytest.raises(raybias.InputError, match=rf"results\.json: {said}"):
            raybias.load_sweep(on_f1.out).leaderboard()


@pytest.mark.slow
def test_a_sweep_is_read_from_s3(on_f1, tmp_path_factory):
    program = """
import sys, raybias
from raybias.io.storage import files_under, typed_location, write_bytes
local = raybias.load_sweep(sys.argv[1])
for name in files_under(local.out):
    write_bytes(typed_location("s3://sweeps/mine") / name, (local.out / name).read_bytes())
sweep = raybias.load_sweep("s3://sweeps/mine")
print(sweep.best, sweep.leaderboard().equals(local.leaderboard()), sweep.predictions(sweep.best).f1.mean())"""
    with s3_server(tmp_path_factory.mktemp("s3") / "data") as environment:
        assert printed_by(program, on_f1.out, env=os.environ | environment) == ["02-shuffle True 25.0"]
