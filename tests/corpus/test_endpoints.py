import hashlib
import json
import sqlite3
from contextlib import closing

import pytest

from raybias.corpus.questions.endpoint import Ask, Chat
from raybias.corpus.questions.endpoint_replies import read_completion
from raybias.corpus.records import Document, join_sentences
from raybias.corpus.rewriting.by_endpoint import ChatRewriter
from raybias.errors import InputError, RunError
from raybias.io import retries
from tests.corpus.servers import scripted

ASK = Ask((("system", "Be brief."), ("user", "Where?")), 16)
BACK_OFF = retries.BACK_OFF


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(retries, "BACK_OFF", lambda _: 0)


def said(content, finish="stop"):
    return 200, {}, {"choices": [{"message": {"content": content}, "finish_reason": finish}]}


def ask(endpoint, cache, *asks):
    return list(Chat("m", endpoint, cache, concurrency=1).replies(asks or [ASK], lambda *_: None).values())


@pytest.mark.parametrize(
    ("content", "answer", "fault"),
    [
        ([{"type": "text", "text": "Li"}, {"type": "text", "text": "ma"}], "Lima", None),
        ([{"type": "thinking", "thinking": [{"text": "Oslo?"}]}, {"type": "text", "text": "Lima"}], "Lima", None),
        ([{"type": "refusal", "refusal": "No."}], "", "refused"),
        ([], "", "empty"),
        ("<think>\nOslo?\n</think>\n\nLima", "Lima", None),
        ("Oslo?\n</think>Lima", "Lima", None),
        ("<think>Oslo?</think>", "", "empty"),
        ("<think>Oslo?", "", "empty"),
        ("```text\nQ: Where?\nA: Lima\n```", "Q: Where?\nA: Lima", None),
        ("<think>Hm.</think>\n```\nLima\n```", "Lima", None),
        ("```Lima```", "Lima", None),
        ("```a``` or ```b```", "```a``` or ```b```", None),
    ],
)
def test_the_answer_is_read_out_of_parts_thoughts_and_fences(content, answer, fault):
    reply = read_completion(json.dumps(said(content)[2]))
    assert (reply.answer, reply.fault) == (answer, fault)


def test_a_rewrite_holds_no_thoughts(tmp_path, monkeypatch):
    document = Document("d", "Morven", *join_sentences(["It sank."]), "train")
    with scripted(lambda *_: said("<think>It is the ship.</think>\n```text\nMorven sank.\n```")) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        ((rewrite,),) = ChatRewriter("m", print).rewrite([document])
    assert rewrite.text == "Morven sank."


def test_a_generation_that_broke_off_is_asked_again_and_never_cached(tmp_path):
    with scripted(lambda number, _: said("Lima") if number > retries.TRIES + 1 else said("Li", "error")) as server:
        with pytest.raises(RunError, match="0 of 1 replies are kept"):
            ask(server.url, tmp_path)
        assert [ask(server.url, tmp_path)[0].answer for _ in range(2)] == ["Lima", "Lima"]
    assert len(server.requests) == retries.TRIES + 2


def test_what_the_first_release_cached_is_not_served_since_it_may_have_broken_off(tmp_path):
    with scripted(lambda *_: said("Lima")) as server:
        name = hashlib.sha256(json.dumps([server.url, "m", ASK.messages, 0.0, 0]).encode()).hexdigest()
        with closing(sqlite3.connect(tmp_path / "replies.sqlite")) as database, database:
            database.execute("CREATE TABLE replies (name TEXT PRIMARY KEY, reply TEXT)")
            database.execute("INSERT INTO replies VALUES (?, ?)", [name, json.dumps(["Li", None, 16])])
        assert ask(server.url, tmp_path)[0].answer == "Lima"


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, "Unsupported value: 'messages[0].role' does not support 'system' with this model."),
        (400, "Developer instruction is not enabled for this model"),
        (422, "Conversation roles must alternate user/assistant/user/assistant/..."),
        (500, "System role not supported"),
    ],
)
def test_what_a_model_refuses_is_left_out_from_then_on(status, words, tmp_path):
    bodies = []

    def script(_, body):
        bodies.append(body)
        if "temperature" in body:
            return 400, {}, {"error": {"message": "Unsupported value: 'temperature' does not support 0."}}
        if "max_tokens" in body:
            return 400, {}, {"error": {"message": "Use 'max_completion_tokens' instead."}}
        return (status, {}, {"error": {"message": words}}) if body["messages"][0]["role"] == "system" else said("Lima")

    with scripted(script) as server:
        replies = ask(server.url, tmp_path, ASK, Ask(ASK.messages, 16, turn=1))
    assert ([reply.answer for reply in replies], len(bodies)) == (["Lima", "Lima"], 5)
    messages = [{"role": "user", "content": "Be brief.\n\nWhere?"}]
    assert bodies[-1] == {"model": "m", "messages": messages, "max_completion_tokens": 16}


def test_a_refusal_that_nothing_mends_is_shown(tmp_path):
    with (
        scripted(lambda *_: (400, {}, {"error": {"message": "Set a temperature."}})) as server,
        pytest.raises(InputError, match="answers 400: Set a temperature"),
    ):
        ask(server.url, tmp_path)
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (422, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000"),
        (422, {"message": "Input is too long."}),
        (400, {"message": "prompt is too long: 9000 tokens > 8192 maximum"}),
    ],
)
def test_a_text_that_is_too_long_is_counted_and_not_cached(status, error, tmp_path):
    with scripted(lambda number, _: (status, {}, {"error": error}) if number == 1 else said("Lima")) as server:
        assert [ask(server.url, tmp_path)[0].fault for _ in range(2)] == ["too long for the model", None]


@pytest.mark.parametrize(
    ("typed", "path", "header"),
    [
        ("", "/openai/deployments/m", "api-key"),
        ("/openai/deployments/d", "/openai/deployments/d", "api-key"),
        ("/openai/deployments/d/chat/completions", "/openai/deployments/d", "api-key"),
        ("/openai/v1/", "/openai/v1", "Authorization"),
    ],
)
def test_azure_gets_its_api_version_and_its_key(typed, path, header, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    with scripted(lambda *_: said("Lima")) as server:
        ask(f"{server.url}{typed}?api-version=2024-10-21", tmp_path)
    assert server.paths == [f"{path}/chat/completions?api-version=2024-10-21"]
    assert server.requests[0][1][header].endswith("not-a-real-key")


@pytest.mark.parametrize("query", ["key=secret", "api-version=1&api-key=secret", "api-version="])
def test_no_other_parameter_may_stand_in_an_endpoint(query, tmp_path):
    with pytest.raises(InputError, match="a key goes in OPENAI_API_KEY"):
        Chat("m", f"http://127.0.0.1/v1?{query}", tmp_path)


def test_a_pause_in_milliseconds_is_heeded(tmp_path):
    busy = 429, {"retry-after-ms": 300, "Retry-After": 100_000}, {}
    with scripted(lambda number, _: busy if number == 1 else said("Lima")) as server:
        ask(server.url, tmp_path)
    assert server.requests[1][0] - server.requests[0][0] >= 0.3


@pytest.mark.parametrize("headers", [{}, {"retry-after-ms": 0}])
def test_the_tries_outlast_a_rate_window_of_a_minute(headers, tmp_path, monkeypatch):
    pauses = []
    monkeypatch.setattr(retries, "BACK_OFF", BACK_OFF)
    monkeypatch.setattr(retries.Patience, "_sleep", lambda _, seconds: pauses.append(seconds))
    with scripted(lambda *_: (429, headers, {}) if sum(pauses) < 100 else said("Lima")) as server:
        assert ask(server.url, tmp_path)[0].answer == "Lima"
