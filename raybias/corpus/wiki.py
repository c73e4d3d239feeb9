"""Collects articles' lead sections, from a MediaWiki site or from a dump of Wikipedia."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from importlib.metadata import version
from itertools import islice, takewhile
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel

from raybias.corpus.formats.fields import DocumentRow, parse_document
from raybias.corpus.formats.row import Columns, OptionalText
from raybias.corpus.formats.tables import read_rows
from raybias.documents.lines import ends_in_stop
from raybias.errors import InputError, RunError
from raybias.io.retries import Patience, TryLater
from raybias.io.text_files import plain
from raybias.io.urls import is_plain_url

WIKIPEDIA = "https://en.wikipedia.org/w/api.php"
_ARTICLE, _CATEGORY = 0, 14
_EXTRACTS_AT_ONCE = 20  # the API's limit
_SECONDS_TO_ANSWER = 60
_FAILURES_IN_A_ROW = 3  # of single pages, which show that the wiki is at fault
_WIKIMEDIA = re.compile(r"(?:^|\.)(?:wiki(?:[pm]edia|books|news|quote|source|versity|voyage)|wiktionary)\.org$")


class _Refused(InputError):
    """The wiki answers one request with an error, and may still answer others."""


class Wiki:
    """Asks one thing at a time, as Wikimedia requests of robots."""

    def __init__(self, endpoint: str, contact: str | None, listed_at_once: int = 500) -> None:
        import requests

        if not is_plain_url(endpoint):
            raise InputError(f"--endpoint: expected the address of a wiki's api.php, such as {WIKIPEDIA}")
        if contact and not (contact.isascii() and contact.isprintable()):
            raise InputError("--contact: expected an e-mail address or a URL")
        self._endpoint, self._listed_at_once, self._patience = endpoint, listed_at_once, Patience()
        self._is_nameless_at_wikimedia = not contact and bool(_WIKIMEDIA.search(urlsplit(endpoint).hostname or ""))
        self._session = requests.Session()
        about = f"research corpus builder; {contact}" if contact else "research corpus builder"
        self._session.headers["User-Agent"] = f"raybias/{version('raybias')} ({about}) requests/{requests.__version__}"

    def leads(
        self, categories: list[str], depth: int, limit: int | None, note: Callable[[str], None]
    ) -> list[DocumentRow]:
        """A page that fails is left out by name. If the wiki stops answering, the pages so far are kept."""
        if self._is_nameless_at_wikimedia:
            note("Wikimedia limits the rate more for a client that gives no --contact, so this may be slow or refused")
        titles = self._articles_in([self._category(name) for name in categories], depth)
        found: dict[int, DocumentRow] = {}
        left_out: Counter[str] = Counter()
        try:
            while (limit is None or len(found) < limit) and (batch := list(islice(titles, _EXTRACTS_AT_ONCE))):
                for page in self._pages_that_load(batch, left_out, note):
                    if not (text := _paragraphs(page.get("extract", ""))):
                        left_out["have no lead section, or lead nowhere"] += 1
                    elif page["pageid"] not in found:
                        source = page.get("canonicalurl")
                        found[page["pageid"]] = DocumentRow(
                            page["title"], str(page["pageid"]), page["title"], text, None, None, source
                        )
        except (InputError, RunError) as error:
            if not found:
                raise
            note(f"{error}. The collection is incomplete: it stops after {len(found):,} article(s), which are kept")
        for cause, count in left_out.items():
            note(f"{count:,} page(s) {cause}, and are left out")
        if not found:
            raise InputError(f"{', '.join(categories)}: no article with a lead section, down to --depth {depth}")
        return list(found.values())[:limit]

    def _articles_in(self, categories: list[str], depth: int) -> Iterator[str]:
        """Level by level. Categories may hold each other, so none is entered twice."""
        level, seen = categories, set()
        for _ in range(depth + 1):
            below = []
            for category in level:
                if category in seen:
                    continue
                seen.add(category)
                asked = {"cmtitle": category, "cmnamespace": f"{_ARTICLE}|{_CATEGORY}", "cmlimit": self._listed_at_once}
                for part in self._query(list="categorymembers", **asked):
                    for member in part.get("categorymembers", ()):
                        if member["ns"] == _CATEGORY:
                            below.append(member["title"])
                        elif member["title"] not in seen:
                            seen.add(member["title"])
                            yield member["title"]
            level = below

    def _category(self, name: str) -> str:
        """Its title as the wiki writes it, with or without its prefix in any language."""
        for title in (name, f"Category:{name}"):
            for page in next(self._query(titles=f"\x1f{title}", prop="categoryinfo", redirects=1)).get("pages", ()):
                if page.get("ns") == _CATEGORY and page.get("categoryinfo", {}).get("size"):
                    return str(page["title"])
        raise InputError(f'{self._endpoint}: has no category "{name}", or it is empty; letter case matters')

    def _pages_that_load(
        self, titles: list[str], left_out: Counter[str], note: Callable[[str], None]
    ) -> Iterator[dict[str, Any]]:
        """One page can fail a request for twenty, which are then asked for one by one."""
        try:
            yield from self._pages(titles, left_out)
        except (TryLater, _Refused):
            failures = 0
            for title in titles:
                try:
                    yield from self._pages([title], left_out)
                    failures = 0
                except (TryLater, _Refused) as error:
                    if (failures := failures + 1) == _FAILURES_IN_A_ROW:
                        raise
                    note(f'"{title}" is left out: {error}')

    def _pages(self, titles: list[str], left_out: Counter[str]) -> Iterator[dict[str, Any]]:
        pages: dict[str, dict[str, Any]] = {}
        redirects: dict[str, dict[str, str]] = {}
        asked = {"prop": "extracts|info", "inprop": "url", "exintro": 1, "exlimit": "max"}
        for part in self._query(titles="|".join(titles), redirects=1, **asked):
            redirects |= {redirect["from"]: redirect for redirect in part.get("redirects", ())}
            for page in part.get("pages", ()):
                pages.setdefault(page["title"], {}).update(page)
        for title in titles:
            hops = []
            while title in redirects and redirects[title] not in hops:
                hops.append(redirects[title])
                title = redirects[title]["to"]
            if any(hop.get("tofragment") for hop in hops):  # that article's lead is about something else
                left_out["redirect to a section of another article"] += 1
            else:
                page = pages.get(title, {})
                yield page if page.get("ns") == _ARTICLE else {}

    def _query(self, **asked: Any) -> Iterator[dict[str, Any]]:
        asked |= {"action": "query", "format": "json", "formatversion": 2, "maxlag": 5}
        more: dict[str, Any] | None = {}
        while more is not None:
            answer = self._patience.insist(lambda more=more: self._get(asked | more))  # type: ignore[misc]
            if "exintro" in asked and "extracts" in str(answer.get("warnings", {}).get("query")):
                raise InputError(f"{self._endpoint}: gives no lead sections; it needs the TextExtracts extension")
            yield answer.get("query", {})
            more = answer.get("continue")

    def _get(self, parameters: dict[str, Any]) -> dict[str, Any]:
        import requests

        try:
            response = self._session.get(self._endpoint, params=parameters, timeout=_SECONDS_TO_ANSWER)
        except requests.RequestException as error:
            raise TryLater(f"{self._endpoint}: cannot be reached ({type(error).__name__})") from None
        if response.status_code in (408, 429) or response.status_code >= 500:
            limited = response.status_code == 429
            advice = (
                "; Wikimedia allows more requests with --contact" if limited and self._is_nameless_at_wikimedia else ""
            )
            raise TryLater(f"{self._endpoint}: answers {response.status_code}{advice}", response.headers, limited)
        if response.status_code == 403:
            raise InputError(f"{self._endpoint}: answers 403; Wikimedia may want to know who asks, by --contact")
        try:
            answer = dict(response.json())
        except (ValueError, TypeError):
            raise _Refused(f"{self._endpoint}: answers {response.status_code}, not as a wiki's api.php does") from None
        if problem := answer.get("error"):
            said = f"{self._endpoint}: {problem.get('info') if isinstance(problem, dict) else problem}"
            busy = isinstance(problem, dict) and problem.get("code") in ("maxlag", "ratelimited")
            raise TryLater(said, response.headers, rate_limited=True) if busy else _Refused(said)
        return answer


class _Article(BaseModel):
    text: OptionalText = None


def dump_leads(source: str, limit: int, note: Callable[[str], None]) -> list[DocumentRow]:
    """From rows of `title` and `text`, in which a heading is a line of its own, as in wikimedia/wikipedia."""
    found: list[DocumentRow] = []
    without = 0
    for row in read_rows(source, Columns((("text",),)), note):
        lines = filter(None, map(str.strip, (row.parse(_Article).text or "").split("\n")))
        lead = "\n\n".join(takewhile(lambda line: not _is_heading(line), lines))
        without += not lead
        if lead:
            row.fields.update(text=lead, source=row.fields.get("url"))
            found.append(parse_document(row))
        if len(found) == limit:
            break
    if without:
        note(f"{without:,} article(s) have no lead section, and are left out")
    if not found:
        raise InputError(f"{source}: holds no article with a lead section")
    return found


def _is_heading(line: str) -> bool:
    return len(line) < 80 and not (ends_in_stop(line) or line.endswith((":", "\uff1a")))


def _paragraphs(extract: str) -> str:
    """The text of an extract in HTML. The API's plain text has 104 for 10⁴, and a formula's symbols one to a line."""
    from lxml.html import fragment_fromstring

    root = fragment_fromstring(re.sub(r"\s+", " ", extract), create_parent=True)
    for formula in list(root.iter("math")):
        if tex := formula.get("alttext") or formula.findtext(".//annotation"):
            formula.clear(keep_tail=True)
            formula.text = "$" + re.sub(r"^\{\\(?:display|text)style (.*)\}$", r"\1", tex.strip()).strip() + "$"
    for script in reversed(list(root.iter("sup", "sub"))):
        text = script.text_content().strip()
        script.clear(keep_tail=True)
        script.text = _raised_or_lowered(text, script.tag)
    for block in root.iter("p", "li", "dd", "dt", "br", "blockquote", "pre"):
        block.text, block.tail = f"\n{block.text or ''}", f"\n{block.tail or ''}"
    return "\n\n".join(filter(None, (" ".join(line.split()) for line in plain(root.text_content()).split("\n"))))


def _raised_or_lowered(text: str, tag: str) -> str:
    if not text or (tag == "sup" and text in ("st", "nd", "rd", "th", "e", "er", "re")):  # the end of an ordinal
        return text
    if re.fullmatch(r"[0-9+\u2212-]+", text):
        return text.translate(str.maketrans("0123456789+-\u2212", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻" if tag == "sup" else "₀₁₂₃₄₅₆₇₈₉₊₋₋"))
    return ("^" if tag == "sup" else "_") + (text if len(text) == 1 else f"({text})")
