"""Text leaves only for an endpoint that the user named, or once they agree. A local server stands in for OpenAI."""

import io

import pytest

from raybias.corpus.questions import endpoint
from raybias.corpus.rewriting.rewriter import Rewriter
from raybias.errors import InputError
from raybias.scoring.predictions import Prediction, write_predictions
from tests.commands import write_lines
from tests.corpus.servers import scripted

REPLY = {"choices": [{"message": {"content": "Q: Where did Morven stop?\nA: Oslo"}, "finish_reason": "stop"}]}
COMMANDS = [("corpus", "generate", "d.jsonl", "--out", "c", "--model", "m"), ("judge", "p.jsonl", "--model", "m")]


class Typing(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def default_endpoint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    write_lines(tmp_path / "d.jsonl", {"title": "Morven", "text": "It stopped in Oslo."})
    write_predictions(tmp_path / "p.jsonl", [Prediction("1", "d", "Where?", ["Oslo"], 1, "1", 1, "Norway")])
    with scripted(lambda *_: (200, {}, REPLY)) as server:
        monkeypatch.setattr(endpoint, "_OPENAI", server.url)
        yield server


@pytest.mark.parametrize("command", [*COMMANDS, ("study", "judge", "--judge", "m")], ids=lambda command: command[0])
def test_with_no_terminal_and_no_endpoint_nothing_is_sent(cli, default_endpoint, command):
    assert "nothing was sent" in cli(*command, status=2).stderr
    assert default_endpoint.requests == []


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
@pytest.mark.parametrize("consent", ["--yes", "--endpoint", "variable", "typed"])
def test_consent_is_a_named_endpoint_or_a_yes(cli, default_endpoint, monkeypatch, command, consent):
    if consent == "variable":
        monkeypatch.setenv("OPENAI_BASE_URL", default_endpoint.url)
    if consent == "typed":
        monkeypatch.setattr("sys.stdin", Typing("\ny\n"))
        cli(*command, status=1)
        assert default_endpoint.requests == []
    cli(*command, *{"--yes": ["--yes"], "--endpoint": ["--endpoint", default_endpoint.url]}.get(consent, []))
    assert len(default_endpoint.requests) == 1


def test_a_decontextualizer_sends_nothing_without_a_named_endpoint(default_endpoint, corpus):
    with pytest.raises(InputError, match="nothing was sent"):
        Rewriter("openai:m").rewrite(corpus.documents)
    assert default_endpoint.requests == []
