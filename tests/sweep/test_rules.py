"""A user's own corpus is ranked by the rule that keeps signs and symbols, and a benchmark by its official one."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

import raybias
from raybias.config.presets import load_settings
from raybias.corpus.store import save_corpus
from raybias.sweep.planning.plan import make_plan
from tests.sweep.scripted import Scripted


class Careless(Scripted):
    """AR drops the point of every answer, which SQuAD's rule does not see. Shuffling gets three of each split right."""

    def _answers(self, job, questions):
        answers = super()._answers(job, questions)
        return answers if job.settings.recipe.shuffle else [replace(p, prediction="15") for p in answers]


@pytest.mark.parametrize(
    ("source", "objective", "best"), [({}, "match_mean", "shuffle"), ({"published": True}, "em_mean", "ar")]
)
def test_the_corpus_decides_the_rule_and_results_say_where_the_two_disagree(
    source, objective, best, sweep, corpus, project
):
    numbers = replace(corpus, questions=tuple(replace(question, answers=("1.5",)) for question in corpus.questions))
    save_corpus(numbers, project / "numbers", source)
    settings = {"corpus": "numbers", "search.trials": 3, "search.start_with": [{"recipe.shuffle": True}]}
    results = sweep(Careless(right=lambda job: 3), settings).results
    assert (results.objective, results.trial(results.best).recipe) == (objective, best)
    plain = results.trial("01-ar").test
    assert (plain.em_overall, plain.match_overall, plain.disagreements) == (100, 0, 7)
    assert ("disagree on 7 of 7 answers" in (project / "runs/sweep/report.html").read_text()) == (best == "ar")


def test_evaluate_prints_the_own_rule_for_a_users_corpus_and_squads_for_a_squad_file(cli, released):
    assert "MATCH" in cli("evaluate", "exported-model", "corpus").stdout.splitlines()[0]
    assert "EM" in cli("evaluate", "exported-reader", "squad.json").stdout.splitlines()[0]


@pytest.mark.parametrize(("unanswerable", "em"), [([], 100), ([{"id": "b", "question": "Why?", "answers": []}], 0)])
def test_only_squad_2_drops_a_gold_answer_that_is_punctuation_alone(unanswerable, em, tmp_path):
    golds = [{"text": "Oslo", "answer_start": 0}, {"text": ".", "answer_start": 9}]
    paragraph = {"context": "Oslo fell.", "qas": [{"id": "a", "question": "What?", "answers": golds}, *unanswerable]}
    (tmp_path / "dev.json").write_text(json.dumps({"data": [{"title": "T", "paragraphs": [paragraph]}]}))
    assert raybias.score(tmp_path / "dev.json", {"a": "", "b": ""}, note=print).by_position[0].em == em


def test_a_sheet_is_scored_by_the_own_rule(cli, released):
    (released / "sheet.csv").write_text("question,answer\nWhat does a ticket cost?,1.50 pounds\n")
    assert "MATCH" in cli("evaluate", "exported-model", "sheet.csv").stdout.splitlines()[0]


@pytest.mark.parametrize("preset", ["teach", "teach-gpu", "recite", "direct"])
def test_a_preset_for_ones_own_text_ranks_by_the_own_rule(preset, corpus_folder, llama):
    settings = load_settings(preset, [f"corpus={corpus_folder}", f"model={llama.name}"])
    assert make_plan(settings, dry_run=True).settings.search.objective in ("overlap_overall", "match_later")


def test_retrieval_is_compared_by_the_own_rule(sweep, corpus, project, monkeypatch, capsys):
    numbers = replace(corpus, questions=tuple(replace(question, answers=("1.5",)) for question in corpus.questions))
    save_corpus(numbers, project / "numbers", {})
    monkeypatch.setattr("raybias.sweep.retrieval._parameters", lambda name: 1)
    right = SimpleNamespace(answer=lambda questions: ["1.5"] * len(questions))
    monkeypatch.setattr("raybias.sweep.retrieval.Retriever", lambda documents: right)
    sweep(Careless(), {"corpus": "numbers", "retrieval": True})
    assert "on the same 7 questions 01-ar scores 0.0 OVERLAP and retrieval 100.0" in capsys.readouterr().out
