"""The manual's links lead somewhere, and its leaderboards are those of today's method."""

import re

import pytest

from benchmarks import publish
from raybias.version import METHOD_VERSION
from tests.commands import ROOT

EACH_PAGE = pytest.mark.parametrize("page", [*publish.PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@EACH_PAGE
def test_every_link_leads_to_a_file_and_a_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    assert [link for link in links if not leads_somewhere(link, page)] == []


@EACH_PAGE
def test_a_table_agrees_with_its_result_file(page):
    text = page.read_text("utf-8")
    assert publish.redrawn(text) == text, "run python benchmarks/publish.py draw"


def test_every_result_file_is_shown_and_is_of_todays_method():
    shown = {found[2] for page in publish.PAGES for found in publish.TABLE.finditer(page.read_text("utf-8"))}
    assert shown == {path.stem for path in publish.RESULTS.glob("*.json")}
    assert {publish.load(name).method_version for name in shown} == {METHOD_VERSION}
