"""The table and the figure for a paper, as LaTeX and a PDF reader see them."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import raybias
from raybias import InputError
from raybias.reporting.table import Interval, Table
from raybias.results.records import TrialResult
from tests.commands import ROOT, require
from tests.made_up import AR, NOISE, SHUFFLE, made_up_sweep

OURS = {"recipe.custom": "examples/recipes.py:Windows"}


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    rows = [(AR, 20), (NOISE, 40), (SHUFFLE, 50), (OURS, 80)]
    rows = [(params | {"seed": seed}, right, right + seed) for seed in range(3) for params, right in rows]
    sweep = made_up_sweep(tmp_path_factory.mktemp("sweep"), rows)
    sweep.save_comparison(out := tmp_path_factory.mktemp("paper"), "dar", {"Windows": "Ours & 50%", "dar": "D-AR"})
    return sweep, out


def test_the_table_holds_the_chosen_recipes_under_their_own_names(paper):
    head, _, baseline, ours = (paper[1] / "comparison.md").read_text().splitlines()
    assert head == "| recipe | seeds | 1 | 2 | EM (mean) | gain over D-AR |"
    assert baseline.startswith("| D-AR | 3 | 41.3 | 40.7 | 41.0 [")
    assert re.fullmatch(r"\| Ours \\& 50% \| 3 \| 81.3 \| 80.7 \| 81.0 \[.*\] \| \+40.0 \[2\d.\d, [45]\d.\d\] \|", ours)
    with pytest.raises(InputError, match="Window: names no finished trial or recipe"):
        paper[0].compare(recipes=["Window"])


def test_a_row_says_what_makes_its_gain_unfair(tmp_path, monkeypatch):
    monkeypatch.setattr(TrialResult, "still_learning", property(lambda trial: trial.recipe == "ar"))
    rows = [(AR, 20, 20), (NOISE, 40, 40), (SHUFFLE | {"training.batch_size": 5}, 50, 50)]
    sweep = made_up_sweep(tmp_path / "sweep", rows)
    sweep.save_comparison(tmp_path / "paper", "dar", {"shuffle": "Ours", "ar": "AR"})
    names = [row.split(",")[0] for row in (tmp_path / "paper/comparison.csv").read_text().splitlines()[1:]]
    assert names == ["D-AR", "Ours (batch_size=5)", "AR (still learning)"]
    assert list(sweep.compare()["still_learning"]) == [False, False, True]


def test_the_figure_has_no_type_3_font(paper):
    figure = (paper[1] / "comparison.pdf").read_bytes()
    assert (b"/FontFile2" in figure, b"/Type3" in figure) == (True, False)


def test_the_command_writes_the_same(paper, cli, tmp_path):
    cli("pool", paper[0].out, "--against", "dar", "--only", "Windows", "--files", tmp_path)
    assert [row.split(",")[:2] for row in (tmp_path / "comparison.csv").read_text().splitlines()[1:]] == [
        ["D-AR", "3"],
        ["Windows", "3"],
    ]


def test_any_table_compiles_and_fits_a_page(paper, tmp_path):
    require("pdflatex")
    name = "08-standalone+dar+shuffle+dropout+documents_first"
    row = [name, "[Zoë] 東京 → 5% $x_1$ \\input{y} " * 4, *[Interval(-100, -100, 100, "+")] * 4, *[100.0] * 20]
    wide = Table(["trial", "a remark", *(f"gain over AR in measure {n}" for n in range(24))], [row] * 30)
    body = f"\\input{{{paper[1] / 'comparison.tex'}}}\n\n{wide.latex()}"
    Path(tmp_path, "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{graphicx}}\begin{{document}}{body}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, text=True, input=""
    )
    assert (done.returncode, re.findall("Overfull.*", done.stdout)) == (0, []), done.stdout


@pytest.mark.slow
def test_the_manuals_script_gives_three_seeds_of_a_users_recipe_against_dar(base, monkeypatch):
    """It trains a tiny model for three steps, in this process."""
    guide = (ROOT / "docs/guides/choosing-a-recipe.md").read_text()
    script = guide.partition("## A table and a figure")[2].split("```")[1]
    tiny, run_sweep = {key: value for key, value in base.items() if "search" not in key}, raybias.run_sweep

    def shrunk(preset, settings, **options):
        return run_sweep(preset, tiny | settings, executor=raybias.InProcessExecutor(), **options)

    monkeypatch.setattr(raybias, "run_sweep", shrunk)
    shutil.copy(ROOT / "examples/recipes.py", "mine.py")
    exec(script.removeprefix("python"), {})
    assert len(script.splitlines()) - 1 <= 15
    rows = [line.split(" | ")[:2] for line in Path("paper/comparison.md").read_text().splitlines()[2:]]
    assert rows == [[f"| {name} (still learning)", "3"] for name in ("D-AR", "AR", "Ours")]
    assert Path("paper/comparison.pdf").read_bytes().startswith(b"%PDF")
