import json

import pytest

from raybias import InputError, score
from raybias.scoring.audit import read_answers
from tests import tiny_reader as tiny
from tests.commands import SQUAD, needs_squad, write_lines


@needs_squad
def test_a_leaderboard_entry_gets_its_official_scores():
    scores = score(SQUAD / "dev-v1.1.json.gz", SQUAD / "dev-v1.1.predictions.bert-ensemble.json.gz", note=print)
    assert (round(scores.em_overall, 4), round(scores.f1_overall, 4)) == (86.2062, 92.1956)
    assert scores.by_position[0].n == pytest.approx(3435, rel=0.02)


def test_a_system_that_answers_only_first_sentences_is_shown_up_and_what_it_left_out_is_counted(tmp_path, cli):
    articles = json.loads(tiny.squad(tmp_path / "d.json", ships=4).read_text())["data"]
    first = [article["paragraphs"][0]["qas"][0] for article in articles]
    answers = {asked["id"]: asked["answers"][0]["text"] for asked in first} | {"0-1": "Nowhere", "stray": "Oslo"}
    done = cli("score", tmp_path / "d.json", write_lines(tmp_path / "p.json", answers), "--json")
    scores = json.loads(done.stdout)
    assert [scores[key] for key in ("n", "f1_first", "f1_later", "missing", "unknown")] == [12, 100, 0, 7, 1]
    assert "7 question(s) have no prediction" in done.stderr
    with pytest.warns(UserWarning, match="have no prediction"):
        assert score(tmp_path / "d.json", answers).as_json() == scores
    for given, said in [({"stray": "Oslo"}, "answers none of the question ids"), ({"0-1": 7}, "should be text")]:
        with pytest.raises(InputError, match=said):
            score(str(tmp_path / "d.json"), given)


def test_predictions_come_as_a_map_a_list_or_lines_and_may_not_contradict_themselves(tmp_path):
    answers, path = {"a": "Oslo", "7": ""}, tmp_path / "p.json"
    rows = [{"id": "a", "prediction_text": "Oslo"}, {"id": 7, "prediction_text": ""}]
    assert [read_answers(write_lines(path, *lines)) for lines in ([answers], [rows], rows)] == [answers] * 3
    with pytest.raises(InputError, match=r'p.json:3: a second, different prediction for "a"'):
        read_answers(write_lines(path, *rows, {"id": "a", "prediction_text": "Lima"}))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"a": NaN}', ':1: the prediction for "a" is NaN'),
        ('{"id": "a", "prediction_text": NaN}', ':1: the prediction for "a" is NaN'),
        ('{"a": [{"text": "Oslo", "probability": 0.9}]}', "expected one text for each question.*of n-best"),
        ('{"id": "a", "predictions": ["Oslo"]}', 'has id, predictions, but no "prediction_text"; expected one text'),
        ("id,prediction_text", r"is a \.out file, and does not hold JSON"),
    ],
)
def test_predictions_that_are_not_texts_are_refused_with_what_is_expected(tmp_path, content, cause):
    (tmp_path / "p.out").write_text(content)
    with pytest.raises(InputError, match=cause):
        read_answers(tmp_path / "p.out")
