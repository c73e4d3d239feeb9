import json
from dataclasses import replace

import pytest

from raybias.corpus.questions.endpoint import Chat
from raybias.corpus.questions.endpoint_replies import Reply
from raybias.scoring.judging import asks_for, judge, read_verdict
from raybias.scoring.predictions import Prediction, write_predictions
from tests.commands import RAYBIAS, run
from tests.corpus.servers import scripted


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        (Reply("**Correct.** Both name Lima."), "correct"),
        (Reply("Incorrect"), "wrong"),
        (Reply("Verdict: partially correct"), "partly"),
        (Reply("wrong, since the", "cut off"), "wrong"),
        (Reply("<think>\nWrong, or partly? No.\n</think>\n\ncorrect"), "correct"),
        (Reply("```text\nwrong\n```"), "wrong"),
        (Reply("<think>\nCorrect. But wait", "cut off"), "unreadable"),
        (Reply("Correct answer is Lima, so no."), "unreadable"),
        (Reply("Correct: no"), "unreadable"),
        (Reply("Not correct"), "unreadable"),
        (Reply("correct, partly or wrong?"), "unreadable"),
        (Reply("correct", "refused"), "unreadable"),
    ],
)
def test_only_a_verdict_that_leads_the_reply_counts(reply, verdict):
    assert read_verdict(reply) == verdict


def test_the_judge_is_asked_about_what_only_squads_rule_takes_for_a_match(tmp_path):
    pairs = [("25", "2.5"), ("C", "C#"), (" ", "A"), ("d\u2019Arc", "d'Arc"), ("", ""), ("the", "")]
    predictions = [Prediction("", None, "Which?", [answer], 1, "1", None, said) for said, answer in pairs]
    assert [bool(ask) for ask in asks_for(predictions, 16)] == [True, True, False, False, False, False]
    with scripted(lambda *_: (200, {}, {"choices": [{"message": {"content": "partly"}}]})) as server:
        verdicts = judge(predictions, Chat("m", server.url, tmp_path), 16, lambda *_: None)
    assert verdicts == ["partly", "partly", "wrong", "correct", "correct", "wrong"]


def test_an_unreadable_verdict_is_counted_apart_and_no_call_is_paid_for_twice(tmp_path):
    said = {"Peru's capital": "correct", "Peru": "partly", "Oslo": "wrong", "Bern": "Hmm."}
    asked = Prediction("", None, "Where?", ["Lima"], 1, "1", None, None)
    answers = [*said, "lima", "", None, "Oslo"]
    write_predictions(tmp_path / "p.jsonl", [replace(asked, id=str(n), prediction=a) for n, a in enumerate(answers)])

    def script(_, body):
        verdict = said[json.loads(body["messages"][1]["content"])["candidate"]]
        return 200, {}, {"choices": [{"message": {"content": verdict}, "finish_reason": "stop"}]}

    with scripted(script) as server:
        command = ["judge", "p.jsonl", "--model", "m", "--endpoint", server.url, "--cache", "cache"]
        first, second = (run(RAYBIAS, *command, *flags, cwd=tmp_path) for flags in (["--json"], []))
    shares = json.loads(first.stdout)
    assert [shares[name] for name in ("correct", "partly", "wrong", "unreadable")] == [25, 12.5, 50, 12.5]
    assert (len(server.requests), "25.0 [" in second.stdout, "4 more are cached" in second.stderr) == (4, True, True)
