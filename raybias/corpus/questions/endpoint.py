"""Asks an OpenAI-compatible endpoint, and keeps every reply on disk so that none is paid for twice."""

import hashlib
import json
import os
import re
import sqlite3
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

from raybias.corpus.questions.endpoint_replies import Reply, read_completion
from raybias.corpus.text.words import CHARACTERS_PER_TOKEN
from raybias.errors import InputError, RunError
from raybias.io.cache import make_cache_folder, make_private
from raybias.io.damaged_files import set_aside_damaged_database
from raybias.io.retries import Patience, TryLater
from raybias.io.urls import is_plain_url

_OPENAI = "https://api.openai.com/v1"
_UNPAID = "too long for the model"
_FILTERED = ("content_filter", "content_policy_violation", "invalid_prompt")
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|(prompt|input|message)s? (is |are )?too long|maximum model length"
    r"|tokens.{0,30} must be <=|must have less than \d+ tokens|exceeds the maximum number of tokens",
    re.IGNORECASE,
)
# What some models refuse in a request, and how their servers say so.
_REFUSALS = {
    "max_tokens": re.compile("max_completion_tokens"),
    "temperature": re.compile("temperature", re.IGNORECASE),
    "system": re.compile(
        r"\b(system|developer)\W{1,3}(role|message|prompt|instruction)|\broles?\b.*\b(system|alternate)\b",
        re.IGNORECASE,
    ),
}
# Part of each cached reply's name. A reply cached without it may have broken off, and nothing shows whether it did.
_CACHE_FORMAT = 2


@dataclass(frozen=True)
class Ask:
    messages: tuple[tuple[str, str], ...]  # roles and their words
    max_tokens: int
    temperature: float = 0.0
    turn: int = 0  # tells apart several samples for one prompt


@dataclass(frozen=True)
class Estimate:
    calls: int
    cached: int
    tokens_in: int
    most_tokens_out: int


class Chat:
    """Every call leaves from this process. So `concurrency` holds for a whole cluster, and the key stays here."""

    def __init__(
        self, model: str, endpoint: str | None, cache: Path, concurrency: int = 4, timeout: float = 120
    ) -> None:
        self.model, self.patience = model, Patience()
        named = endpoint or os.environ.get("OPENAI_BASE_URL")
        self.endpoint = (named or _OPENAI).rstrip("/")
        self.allowed = bool(named)  # text leaves only for an endpoint that the user has named, or has agreed to
        if not is_plain_url(self.endpoint, may_set="api-version"):
            raise InputError(
                "--endpoint: expected a URL such as http://127.0.0.1:8000/v1; a key goes in OPENAI_API_KEY"
            )
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        self._database, self._concurrency, self._timeout = cache / "replies.sqlite", concurrency, timeout
        self._writing = threading.Lock()
        self._refused: set[str] = set()  # the keys of _REFUSALS that this model has met

    def estimate(self, asks: Sequence[Ask]) -> Estimate:
        distinct = set(asks)
        new = distinct - set(self._stored(distinct))
        characters = sum(len(said) for ask in new for _, said in ask.messages)
        return Estimate(
            len(new), len(distinct) - len(new), characters // CHARACTERS_PER_TOKEN, sum(a.max_tokens for a in new)
        )

    def replies(self, asks: Sequence[Ask], on_progress: Callable[[int, int], None]) -> dict[Ask, Reply]:
        found = self._stored(set(asks))
        new = [ask for ask in dict.fromkeys(asks) if ask not in found]
        if not new:
            return found
        self.check_allowed()
        client, waiting, known = self._client(), iter(new), len(found)
        failures: list[Exception] = []

        def work(database: sqlite3.Connection) -> None:
            try:
                while not failures and (ask := next(waiting, None)):
                    reply = self.patience.insist(lambda ask=ask: self._call(client, ask))  # type: ignore[misc]
                    with self._writing, database:
                        row = (self._name(ask), json.dumps([reply.text, reply.fault, ask.max_tokens]))
                        if reply.fault != _UNPAID:
                            database.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", row)
                        found[ask] = reply
                        on_progress(len(found) - known, len(new))
            except Exception as error:
                failures.append(error)
                self.patience.give_up()

        with closing(self._open()) as database, ThreadPoolExecutor(self._concurrency) as pool:
            try:
                for worker in [pool.submit(work, database) for _ in range(self._concurrency)]:
                    worker.result()
            except KeyboardInterrupt:  # calls under way are paid for, so they are awaited and kept
                failures.append(RunError("interrupted"))
                self.patience.give_up()
        if failures and isinstance(failures[0], RunError | sqlite3.Error):
            kept = f"{len(found):,} of {known + len(new):,} replies are kept; the same command goes on from there"
            raise RunError(f"{failures[0]}\n{kept}")
        if failures:
            raise failures[0]
        return found

    def check_allowed(self, how_to_agree: str = "") -> None:
        if not self.allowed:
            raise InputError(
                f"model {self.model}: nothing was sent, because no endpoint is named; set OPENAI_BASE_URL"
                f"{how_to_agree}. OpenAI's is {_OPENAI}"
            )

    def _client(self) -> Any:
        from openai import AzureOpenAI, OpenAI

        if not self._key and self.endpoint == _OPENAI:
            raise InputError(f"model {self.model}: set OPENAI_API_KEY, or name another --endpoint or OPENAI_BASE_URL")
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("OPENAI_API_KEY: holds characters that no key has")
        # The client's own retries pause one thread only, cannot be interrupted, and are at most 8 seconds apart.
        options = {"api_key": self._key or "none", "timeout": self._timeout, "max_retries": 0}
        address, _, query = self.endpoint.partition("?")
        address = address.rstrip("/").removesuffix("/chat/completions")
        if not query:
            return OpenAI(base_url=address, **options)
        version = parse_qs(query)["api-version"][0]
        if address.endswith(("/v1", "/models")):  # here the model is named in the request alone
            return OpenAI(base_url=address, default_query={"api-version": version}, **options)
        where = "base_url" if "/deployments/" in address or address.endswith("/openai") else "azure_endpoint"
        return AzureOpenAI(api_version=version, **{where: address}, **options)

    def _call(self, client: Any, ask: Ask) -> Reply:
        import openai

        refused = set(self._refused)
        try:
            answer = client.chat.completions.with_raw_response.create(model=self.model, **_request(ask, refused))
        except openai.APIConnectionError as error:
            late = isinstance(error, openai.APITimeoutError)
            raise TryLater(f"{self.endpoint}: {'does not answer in time' if late else 'cannot be reached'}") from None
        except openai.APIStatusError as error:
            status = error.status_code
            detail = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
            said = f"{self.endpoint}: answers {status}: {self._without_key(str(detail))[:300]}"
            if error.code in _FILTERED:
                return Reply("", "refused")
            if status in (400, 413, 422) and _TOO_LONG.search(str(error.body)):
                return Reply("", _UNPAID)
            named = {part for part, words in _REFUSALS.items() if words.search(f"{error.param} {detail}")} - refused
            # A chat template's own refusal may come as a 500.
            if (named and status in (400, 422)) or (named == {"system"} and status == 500):
                self._refused |= named
                return self._call(client, ask)
            if error.code != "insufficient_quota" and (status in (408, 409, 429) or status >= 500):
                raise TryLater(said, error.response.headers, rate_limited=status == 429) from None
            if status == 404 and ".azure." in self.endpoint and "api-version" not in self.endpoint:
                said += "; Azure's address ends in ?api-version=VERSION, or in /openai/v1"
            raise InputError(said) from None
        if reply := read_completion(answer.text):
            return replace(reply, text=self._without_key(reply.text))
        raise TryLater(f"{self.endpoint}: answers with an error, or with something other than a chat completion")

    def _without_key(self, text: str) -> str:
        # Local servers are given keys such as "none", which are no secret and do occur in text.
        return text.replace(self._key, "***") if len(self._key) >= 12 else text

    def _name(self, ask: Ask) -> str:
        asked = [_CACHE_FORMAT, self.endpoint, self.model, ask.messages, ask.temperature, ask.turn]
        return hashlib.sha256(json.dumps(asked).encode()).hexdigest()

    def _stored(self, asks: set[Ask]) -> dict[Ask, Reply]:
        if not self._database.is_file():
            return {}
        with closing(self._open()) as database:
            query = "SELECT reply FROM replies WHERE name = ?"
            rows = {ask: database.execute(query, [self._name(ask)]).fetchone() for ask in asks}
        kept = ((ask, json.loads(row[0])) for ask, row in rows.items() if row)
        # Under a higher limit, only what the old one cut off is worth another call.
        return {
            ask: Reply(text, fault)
            for ask, (text, fault, limit) in kept
            if fault != "cut off" or ask.max_tokens <= limit
        }

    def _open(self) -> sqlite3.Connection:
        make_cache_folder(self._database.parent)
        set_aside_damaged_database(self._database)
        self._database.touch(0o600)
        make_private(self._database)
        try:
            database = sqlite3.connect(self._database, timeout=60, check_same_thread=False)
            database.execute("CREATE TABLE IF NOT EXISTS replies (name TEXT PRIMARY KEY, reply TEXT)")
        except sqlite3.Error as error:
            raise InputError(f"{self._database}: cannot be used ({error}); name another --cache") from None
        return database


def _request(ask: Ask, refused: set[str]) -> dict[str, Any]:
    messages = [{"role": role, "content": said} for role, said in ask.messages]
    if "system" in refused and messages[0]["role"] == "system":
        task = messages.pop(0)["content"]
        messages[0]["content"] = f"{task}\n\n{messages[0]['content']}"
    request = {
        "messages": messages,
        "max_completion_tokens" if "max_tokens" in refused else "max_tokens": ask.max_tokens,
    }
    return request if "temperature" in refused else request | {"temperature": ask.temperature}
