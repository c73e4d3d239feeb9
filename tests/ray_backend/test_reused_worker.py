"""A CPU worker that goes on to a second trial trains it as a new process would."""

import json

import pytest

import raybias
from tests.commands import TUNE_DAR
from tests.ray_backend.watched import Watched

pytestmark = pytest.mark.slow

RECIPE = """
import os
from raybias import RecipePart

class Where(RecipePart):
    def corrupt(self, tokens, visit):
        return tokens

    def extra_scores(self, model):
        return {"process": os.getpid()}, "It ran."
"""


def test_the_second_trial_has_the_first_ones_process_and_nothing_else_of_it(llama, synthetic_folder, project, undrawn):
    (project / "where.py").write_text(RECIPE)
    settings = {
        "model": llama.name,
        "corpus": str(synthetic_folder),
        "export": False,
        "recipe.custom": "where.py:Where",
    }
    settings |= {"training.steps": 6, "training.batch_size": 4, "training.log_every": 2, "resources.device": "cpu"}
    settings |= {"search.baselines": False, "search.method": "grid", "search.space": {}}
    both = {"search.start_with": [{"recipe.dropout": True}, {}], "resources.concurrent_trials": 1}
    (project / "two.yaml").write_text(json.dumps(settings | both))
    command = Watched(TUNE_DAR, "--preset", "two.yaml", "--out", "two", folder=project).wait()
    assert command.process.returncode == 0, command.output
    first, second = raybias.load_sweep("two").results.trials
    assert first.recipe_scores["Where"] == second.recipe_scores["Where"]

    raybias.run_sweep(None, settings | {"search.start_with": [{}]}, out="one", executor=raybias.InProcessExecutor())
    reused, alone = (
        [report["train"]["loss"] for report in json.loads((project / trial / "history.json").read_text())["reports"]]
        for trial in (f"two/trials/{second.name}", "one/trials/01-Where")
    )
    assert len(reused) >= 3
    assert reused == pytest.approx(alone, rel=1e-5)
