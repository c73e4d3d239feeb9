import json
import os
import subprocess
import sys
import threading
import time
from dataclasses import replace

import pytest

from raybias.corpus.importer import Importer
from raybias.corpus.questions.cloze import BLANK, cloze
from raybias.corpus.questions.endpoint import Chat
from raybias.corpus.questions.generator import ModelWriter, write_clozes
from raybias.corpus.questions.rules import first_flaw
from raybias.corpus.records import UNDER, Corpus, Document, join_sentences
from raybias.corpus.splits import SplitShares
from raybias.corpus.store import load_corpus, save_corpus
from raybias.corpus.text.sentences import Splitter
from raybias.errors import InputError, RunError
from raybias.io import retries
from tests.commands import HANDBOOK, RAYBIAS, run
from tests.corpus.servers import scripted
from tests.ray_backend.servers import running
from tests.ray_backend.watched import fetch, free_port

KEY = "sk-hunter2-not-a-real-key"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def ship(sentences):
    return Corpus(
        (Document("d", "Morven", *join_sentences([f"Stop {n} was Port{n}." for n in range(sentences)]), "train"),), ()
    )


def said(text, finish="stop", **message):
    return (
        200,
        {},
        {"choices": [{"message": {"role": "assistant", "content": text, **message}, "finish_reason": finish}]},
    )


def stop_in(body):
    return int(body["messages"][-1]["content"].split("Stop ")[1].split()[0])


def good(_, body):
    return said(f"Q: What was stop {stop_in(body)} of Morven?\nA: Port{stop_in(body)}.")


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr(retries, "BACK_OFF", lambda _: 0)

    def write(server, corpus, concurrency=1, timeout=60, **options):
        writer = ModelWriter(Chat("m", server.url, tmp_path, concurrency, timeout), **options)
        return writer.write(corpus, SplitShares(), lambda *_: None)

    return write


def test_bad_replies_are_counted_by_cause_and_never_stored(write):
    replies = {
        "kept": said("**Question:** Where did Morven start?\n**Answer:** Port0"),
        "malformed": said("Here is a question about Morven."),
        "empty": said(None),
        "cut off": said("Q: What was stop 3 of Morven?\nA: Port3", "length"),
        "refused": said("I'm sorry, I can't."),
        "refused ": said(None, refusal="No."),
        "refused  ": (400, {}, {"error": {"code": "content_filter", "message": "Filtered."}}),
        "too long for the model": (400, {}, {"error": {"code": 400, "type": "exceed_context_size_error"}}),
        "kept ": said("Q: What was that stop?\nA: Port8"),
        "not answered by its sentence": said("Q: Where did Morven sink?\nA: Oslo"),
        "giving away its answer": said("Q: Was Port10 a stop of Morven?\nA: Port10"),
        "repeated": said("Q: Where did Morven stop?\nA: Port11"),
        "repeated ": said("Q: Where did Morven stop?\nA: Port12"),
    }
    with scripted(lambda _, body: list(replies.values())[stop_in(body)]) as server:
        corpus, report = write(server, ship(len(replies)))
    assert sorted(report["questions"].elements()) == sorted(cause.strip() for cause in replies)
    question, unnamed = corpus.questions
    assert unnamed.text == "What was that stop?"
    assert (question.text, question.answers, question.position, question.generator) == (
        "Where did Morven start?",
        ("Port0",),
        1,
        "m",
    )


def test_a_busy_slow_or_broken_server_is_asked_again_and_no_sooner_than_it_says(write):
    def script(number, body):
        time.sleep(3 * (number == 2))
        return {1: (429, {"Retry-After": 1}, {}), 3: (503, {}, "down"), 4: (200, {}, "<html>")}.get(number) or good(
            0, body
        )

    with scripted(script) as server:
        corpus, _ = write(server, ship(2), timeout=2)
    assert (len(corpus.questions), len(server.requests)) == (2, 6)
    assert server.requests[1][0] - server.requests[0][0] >= 1


def test_a_higher_limit_pays_again_only_for_what_was_cut_off(write):
    def script(number, body):
        return said("Q: Wh", "length") if (stop_in(body), body["max_tokens"]) == (1, 100) else good(number, body)

    with scripted(script) as server:
        kept = [len(write(server, ship(3), max_tokens=limit)[0].questions) for limit in (100, 100, 300)]
    assert (kept, len(server.requests)) == ([2, 2, 3], 4)


@pytest.mark.parametrize("endpoint", ["http://127.0.0.1:80a/v1", "http://[::1", "127.0.0.1", "http://a:b@127.0.0.1"])
def test_a_mistyped_endpoint_is_refused(endpoint, tmp_path):
    with pytest.raises(InputError, match="--endpoint: expected a URL"):
        Chat("m", endpoint, tmp_path)


def test_a_question_need_not_repeat_folders_or_numbers_and_may_not_be_answered_by_the_title():
    title = f"hr/leave_policy{UNDER}3.1 Annual leave"
    assert first_flaw("How long is annual leave?", "30 days", "It is 30 days.", title) is None
    assert "subject's name" in first_flaw("Which film is Noon?", "Noon (film)", "Noon is a film.", "Noon (film)")


def test_calls_overlap_up_to_the_bound_and_no_further(write):
    together = threading.Barrier(3, timeout=30)
    with scripted(lambda number, body: (together.wait(), good(number, body))[1]) as server:
        corpus, _ = write(server, ship(12), concurrency=3)
    assert (server.most_open, [q.position for q in corpus.questions]) == (3, list(range(1, 13)))


def test_a_server_that_stays_down_or_refuses_the_key_stops_the_job_without_showing_the_key(write):
    with (
        scripted(lambda number, body: good(0, body) if number == 1 else (500, {}, {})) as server,
        pytest.raises(RunError, match=r"(?s)answers 500.*1 of 5 replies are kept"),
    ):
        write(server, ship(5))
    assert len(server.requests) == 1 + retries.TRIES
    with (
        scripted(lambda *_: (401, {}, {"error": {"message": f"Bad key {KEY}."}})) as server,
        pytest.raises(InputError, match=r"answers 401: Bad key \*\*\*\.$"),
    ):
        write(server, ship(5))
    assert len(server.requests) == 1


def test_a_models_sentences_and_paraphrases_are_used_only_where_they_keep_to_the_text(write):
    (document,) = ship(2).documents
    other = replace(document, id="e", text=document.text.replace("Port", "Dock"))
    rewrites = iter(
        ["Port0 came as stop 0, and Port1 as stop 1.", document.text, "It stopped at some ports and docks.", ""]
    )

    def script(_, body):
        task, text = (body["messages"][n]["content"] for n in (0, -1))
        if task.startswith("Copy"):
            return said(text.replace(" was Port1", "\nwas  Port1").replace("Dock0", "Pier0"))
        return said(next(rewrites)) if task.startswith("Rewrite") else said("")

    with scripted(script) as server:
        corpus, report = write(server, Corpus((document, other), ()), split_sentences=True, paraphrases=2)
    assert corpus.documents[0].sentences == ["Stop 0 was Port0. Stop 1", "was Port1."]
    assert (corpus.documents[1], corpus.documents[0].paraphrases) == (
        other,
        ("Port0 came as stop 0, and Port1 as stop 1.",),
    )
    assert report["sentence splits"] == {"kept": 1, "drifted from the text": 1}
    assert report["paraphrases"] == {"kept": 1, "repeated": 1, "drifted from the text": 1, "empty": 1}


def test_a_killed_job_resumes_without_paying_twice_and_the_cost_comes_first(tmp_path):
    save_corpus(ship(9), tmp_path / "c", {})
    environment = os.environ | {"OPENAI_API_KEY": KEY}

    def script(number, body):
        if number == 6:
            job.kill()
        return good(number, body)

    with scripted(script) as server:
        command = [*RAYBIAS, "corpus", "generate", "c", "--out", "q", "--model", "m", "--endpoint", server.url]
        command += ["--cache", "cache", "--concurrency", "1", "--yes"]
        assert run(command, "--dry-run", cwd=tmp_path).stdout.startswith("9 call(s) to m at ")
        assert (server.requests, (tmp_path / "cache").exists()) == ([], False)
        job = subprocess.Popen(command, cwd=tmp_path, env=environment)
        job.wait()
        assert not (tmp_path / "q").exists()
        done = run(command, cwd=tmp_path, env=environment)
    assert done.stdout.startswith("4 call(s)"), done.stderr
    assert (len(server.requests), server.requests[0][1]["Authorization"]) == (10, f"Bearer {KEY}")
    assert load_corpus(tmp_path / "q").summary()["by_generator"] == {"m": 9}
    assert [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()] == []


def test_every_cloze_is_its_own_sentence_with_the_answer_blanked_and_splits_are_by_document():
    corpus, report = write_clozes(Importer().run([HANDBOOK]), SplitShares(), Splitter())
    documents = {document.id: document for document in corpus.documents}
    assert (report["questions"]["kept"], corpus.summary()["by_split"]["test"]) == (
        240,
        {"documents": 4, "questions": 24},
    )
    for question in corpus.questions:
        document = documents[question.document_id]
        assert question.text.replace(BLANK, question.answers[0]).endswith(document.sentences[question.position - 1])
        assert (question.split, question.generator) == (document.split, "cloze")
    again, report = write_clozes(corpus, SplitShares(seed=5), Splitter())
    assert (again, report["questions"]["repeated"]) == (corpus, 240)


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("The kit is kept in Locker Nine.", "Locker Nine"),
        ("Jean-Luc Ney once sailed on Morven.", "Jean-Luc Ney"),
        ("It holds 4,500 litres of fuel.", "4,500"),
        ("船長は東京で生まれた。", "東京"),
        ("See below.", "too short"),
    ],
)
def test_a_cloze_blanks_a_whole_name_or_number_and_never_the_subject(sentence, expected):
    made = cloze(Splitter(), "Morven", sentence)
    assert (made if isinstance(made, str) else made[1]) == expected


@pytest.mark.slow
def test_a_real_server_writes_questions_that_the_cache_then_repeats(tmp_path):
    port, handbook = free_port(), Importer().run([HANDBOOK / "boats.md"])
    petrel = replace(handbook.documents[0], title="The Petrel")
    save_corpus(Corpus((petrel,), ()), tmp_path / "c", {})
    serve = [sys.executable, "-m", "transformers.cli.transformers", "serve", SMOL, "--dtype", "float32"]
    command = [*RAYBIAS, "corpus", "generate", "c", "--model", SMOL, "--endpoint", f"http://127.0.0.1:{port}/v1"]
    command += ["--cache", "cache", "--max-tokens", 40, "--concurrency", 2, "--yes"]
    with running([*serve, "--host", "127.0.0.1", "--port", port], tmp_path / "server", lambda _: fetch(port, "health")):
        first = run([], *command, "--out", "a", cwd=tmp_path)
    assert first.returncode == 0, first.stdout + first.stderr
    corpus = load_corpus(tmp_path / "a")
    (step,) = json.loads((tmp_path / "a/corpus.json").read_text())["source"]["steps"]
    assert (sum(step["report"]["questions"].values()), step["report"]["questions"]["kept"]) == (
        6,
        len(corpus.questions),
    )
    assert {question.generator for question in corpus.questions} == {SMOL}
    assert run([], *command, "--out", "b", cwd=tmp_path).stdout.startswith("0 call(s)")
    assert load_corpus(tmp_path / "b") == corpus
