import pytest

from raybias.config.presets import load_settings
from raybias.sweep.planning.plan import make_plan
from tests.commands import ROOT

PRESETS = sorted((ROOT / "benchmarks" / "leaderboards").glob("*.yaml"))


@pytest.mark.parametrize("preset", PRESETS, ids=lambda path: path.stem)
def test_a_leaderboard_runs_every_row_once_and_all_on_one_token_budget(preset, monkeypatch):
    monkeypatch.chdir(ROOT)
    plan = make_plan(load_settings(str(preset)), dry_run=True)
    baselines = 1 if plan.settings.synthlang else 2  # real text also has the questions alone
    assert plan.search.trials == len(plan.settings.search.start_with) + baselines
    trainings = (plan.settings.with_params(proposal.params).training for proposal in plan.search.fixed)
    (budget,) = {training.tokens or training.corpus_multiple for training in trainings}
    assert budget
