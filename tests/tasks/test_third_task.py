"""A whole task in one file, which a sweep runs with no change above `tasks/`."""

import json

import pytest
import torch
from pydantic import Field

import raybias
from raybias.corpus.store import load_corpus
from raybias.reporting.model_card import CardText
from raybias.results.comparison import TaskResults
from raybias.results.traits import Traits, Wording
from raybias.scoring.predictions import Prediction
from raybias.strict import Settings
from raybias.tasks.registry import TASKS
from raybias.tasks.spec import Learner, TaskSpec
from raybias.training.engines import build_engine, saved_weights


class Lookup(Settings):
    reach: int = Field(1, ge=1)  # it learns the answers up to this position


class LookupTask:
    """The model is a table with a row of logits for each question. It is shown the answers, so scores are known."""

    def __init__(self, work, device):
        self.corpus = corpus = load_corpus(work.corpus)
        self.answers = sorted({question.answers[0] for question in corpus.questions})
        self.model = torch.nn.Embedding(len(corpus.questions), len(self.answers) + 1)
        self.model.weight.data = torch.eye(len(self.answers) + 1)[[-1] * len(corpus.questions)]
        self.engine = build_engine(self.model, work.settings.training, device)
        self.rows = [n for n, q in enumerate(corpus.questions) if (q.position or 99) <= work.settings.lookup.reach]

    def batch(self, step, slots):
        return torch.tensor(self.rows)

    def tokens(self, batch):
        return len(batch)

    def loss(self, model, batch):
        right = torch.tensor([self.answers.index(self.corpus.questions[row].answers[0]) for row in batch])
        return torch.nn.functional.cross_entropy(model(batch), right, reduction="sum")

    def predict(self, split):
        said = [[*self.answers, "unknown"][best] for best in self.model.weight.argmax(1)]
        return [
            Prediction(
                q.id, q.document_id, q.text, list(q.answers), q.position, self.corpus.group_of(q.position), None, text
            )
            for q, text in zip(self.corpus.questions, said, strict=True)
            if q.split == split
        ]


class LookupSpec(TaskSpec):
    name, model_kind, description = "lookup", "causal", "a table"
    groups = {"lookup": (Lookup, Lookup())}
    default_space = {"lookup.reach": [2, 4]}
    results = TaskResults(Wording("first only", "the first answers alone"))

    def recipe_name(self, settings):
        return f"reach{settings.lookup.reach}"

    def traits(self, settings, keys):
        role = "baseline" if settings.lookup.reach == 1 else "recipe"
        return Traits(role, self.recipe_name(settings), recipe_keys=["lookup.reach"], named_keys=["lookup.reach"])

    def baselines(self, real_text):
        return [{"lookup.reach": 1}]

    def learner(self, work, device):
        task = LookupTask(work, device)
        return Learner(task, task.engine, task.predict)

    def export(self, work, corpus, checkpoint, folder, merge):
        table = saved_weights(checkpoint, work.settings.training.zero_stage)["weight"]
        (folder / "table.json").write_text(json.dumps(table.tolist()))
        return CardText("question-answering", "from a table", "Read table.json.")


def test_a_third_task_is_swept_ranked_reported_and_exported(llama, corpus_folder, tmp_path, monkeypatch):
    monkeypatch.setitem(TASKS, "lookup", LookupSpec())
    monkeypatch.chdir(tmp_path)
    settings = {"task": "lookup", "model": llama.name, "corpus": corpus_folder, "search.method": "grid"}
    settings |= {"training.steps": 3, "training.learning_rate": 1.0, "training.zero_stage": None}
    sweep = raybias.run_sweep(settings=settings, out="run", executor=raybias.InProcessExecutor())

    board = sweep.leaderboard().set_index("recipe")
    assert (sweep.best, board["test_em_mean"].to_dict()) == ("03-reach4", {"reach4": 100, "reach2": 50, "reach1": 25})
    assert "over first only" in (tmp_path / "run/report.html").read_text()
    assert len(json.loads((tmp_path / "run/model/table.json").read_text())) == 27
    with pytest.raises(raybias.InputError, match=r"lookup\.reach: should be greater than or equal to 1"):
        raybias.run_sweep(settings=settings | {"lookup.reach": 0})
    with pytest.raises(raybias.InputError, match=r"recipe\.dar has no effect with task=lookup"):
        raybias.run_sweep(settings=settings | {"recipe.dar": True})
