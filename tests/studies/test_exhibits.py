"""Exhibits from runs whose answers are known, so that each figure can be worked out by hand."""

from types import SimpleNamespace

import pytest

from raybias.corpus.questions.endpoint import Chat
from raybias.corpus.synthetic.people import generate
from raybias.corpus.synthetic.synthlang import SynthLang
from raybias.reporting.plot import saved
from raybias.studies.exhibits import Judge, Run, sections_of
from raybias.studies.plan import Design
from raybias.tasks.recall.data.swap import swapped
from raybias.tasks.recall.inference.predictions import prediction_for
from tests.corpus.servers import scripted
from tests.corpus.test_generating import said

CORPUS = generate(SynthLang(people=12, val_people=1, test_people=10))


def runs_of(arm, still_learning=False):
    """Plain training knows only what stands first, and anything else what stands first to third."""
    corpus, known = swapped(CORPUS, arm.swap), 3 if arm.params else 1
    answers = [
        prediction_for(corpus, question, question.answers[0] if question.position <= known else "Nothing")
        for question in corpus.questions_in("test")
    ]
    analysis = {
        "first_sentence_perplexity": 2.0 * arm.swap,
        "document_perplexity": 1.014,
        "attention_entropy": [place / known for place in range(99)],
        "median_tokens": 10,
        "documents": 10,
    }
    folder = SimpleNamespace(read_outcome=lambda: SimpleNamespace(analysis=analysis))
    trial = SimpleNamespace(still_learning=still_learning, longer_budget=("training.steps", 200 * arm.times))
    results = SimpleNamespace(trial=lambda _: trial)
    sweep = SimpleNamespace(corpus=CORPUS, on_test=lambda _: answers, folder=lambda _: folder, results=results)
    return [Run(sweep, "t")] * arm.seeds


def shown(study, number, judge=None):
    (section,) = sections_of(Design(study, "laptop", []).exhibits[number], runs_of, judge)
    assert section.chart is None or saved(section.chart, "pdf").startswith(b"%PDF")
    return section, {row[0]: [getattr(cell, "value", cell) for cell in row[1:]] for row in section.table.rows}


def test_a_table_by_position_pairs_each_arm_with_the_first_of_its_model():
    _, rows = shown("models", 0)
    assert rows["pythia-31m, AR"] == [100, 0, 0, 0, 0, 20, None]
    assert rows["pythia-31m, D-AR"] == [100, 100, 100, 0, 0, 60, 40]
    assert "and 3 seeds" in shown("recipes", 0)[0].note


def test_models_whose_folders_have_one_name_keep_their_own_rows():
    (exhibit,) = Design("models", "laptop", ["model=a/model"], ["b/model"]).exhibits
    (section,) = sections_of(exhibit, runs_of, None)
    assert [row[0] for row in section.table.rows] == [f"{m}/model, {r}" for m in "ab" for r in ("AR", "D-AR")]


def test_a_moved_sentence_is_scored_by_its_own_questions_and_not_by_those_that_took_its_place():
    _, rows = shown("swap", 0)
    assert (rows["AR"], rows["D-AR"]) == ([100, 0, 0, -100], [100, 100, 0, -100])


def test_a_later_sentence_at_the_front_is_compared_with_itself():
    section, _ = shown("swap", 3)
    cells = [[getattr(cell, "value", cell) for cell in row[1:]] for row in section.table.rows]
    assert cells == [[3, 10, 0, 100, 100], [5, 10, 0, 100, 100]]


def test_perplexity_keeps_two_decimals_and_entropy_counts_tokens_from_one():
    assert "| AR | 2.00 | 6.00 | 10.00 | 1.01 | 1.01 | 1.01 |" in shown("perplexity", 0)[0].table.markdown()
    section, rows = shown("attention", 0)
    assert (section.table.columns[1], rows["AR"]) == ("token 2", [1, 3, 5, 7])


def test_a_row_is_marked_if_any_of_its_trials_is_still_learning_and_the_note_names_a_budget_for_the_study():
    def one_is_learning(arm):
        return runs_of(arm, still_learning=bool(arm.params) and (arm.times, arm.swap) == (2, 5))

    (section,) = sections_of(Design("swap", "laptop", []).exhibits[2], one_is_learning, None)
    labels = ["AR", "AR, twice as long", "D-AR", "D-AR, twice as long (still learning)"]
    assert [row[0] for row in section.table.rows] == labels
    assert section.note.endswith("cannot be ranked yet. Try training.steps=200 or more.")
    assert "still learning" not in shown("swap", 2)[0].note


def test_chance_is_drawn_for_yes_or_no():
    lines = {line.get_label(): line.get_ydata() for line in shown("yes-no", 0)[0].chart.axes[0].lines}
    assert list(lines["chance"]) == [50, 50]


def test_an_unreadable_verdict_is_counted_apart(tmp_path):
    with scripted(lambda _, body: said("Partly." if "4th" in body["messages"][1]["content"] else "Hmm")) as server:
        _, rows = shown("judge", 0, Judge(Chat("m", server.url, tmp_path), 16))
    assert rows["pythia-14m, D-AR"] == pytest.approx([60, 60, 20, 0, 20])
