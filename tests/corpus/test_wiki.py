import json
import os
import re
import subprocess
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit
from urllib.request import urlopen

import pytest

from raybias.corpus import wiki
from raybias.corpus.store import load_corpus
from raybias.corpus.wiki import Wiki, dump_leads
from raybias.errors import InputError, RunError
from raybias.io import retries
from tests.commands import RAYBIAS, require, run, write_lines
from tests.corpus.servers import scripted
from tests.ray_backend.servers import running
from tests.ray_backend.watched import fetch, free_port

MEDIAWIKI = Path("/usr/share/mediawiki")
FILMS = [f"Film {number:02d}" for number in range(23)]
PAGES = {title: f"'''{title}''' is a [[film]]. It won.\n== Plot ==\nSecret. [[Category:Films]]" for title in FILMS} | {
    "Category:Films": "[[Category:Shorts]]",
    "Category:Shorts": "[[Category:Films]]",
    "Café & Co": "It is short.\n\nVery short. [[Category:Shorts]]",
    "Old name": "#REDIRECT [[New name]]\n[[Category:Films]]",
    "New name": "It was renamed 10<sup>4</sup> times &amp; holds H<sub>2</sub>O.",
    "Alias": "#REDIRECT [[Film 00]]\n[[Category:Films]]",
    "Unmade": "#REDIRECT [[Director#Plans]]\n[[Category:Films]]",
    "Director": "She directs.\n== Plans ==\nMany.",
    "No lead": "== Plot ==\nNone. [[Category:Films]]",
}


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    require("php", str(MEDIAWIKI / "maintenance/install.php"))
    folder, port = tmp_path_factory.mktemp("wiki"), free_port()
    install = [
        "php",
        MEDIAWIKI / "maintenance/install.php",
        "--dbtype=sqlite",
        f"--dbpath={folder}",
        f"--confpath={folder}",
    ]
    install += [
        f"--server=http://127.0.0.1:{port}",
        "--scriptpath=",
        "--extensions=TextExtracts",
        "--pass=only-for-this-test",
    ]
    settings = {"MW_CONFIG_FILE": str(folder / "LocalSettings.php")}
    subprocess.run([*install, "Films", "Admin"], check=True, env=os.environ | settings)
    with (folder / "LocalSettings.php").open("a") as file:
        file.write("$wgRateLimits = [];\n$wgPingback = false;\n")
    serve = ["php", "-d", "opcache.enable_cli=1", "-S", f"127.0.0.1:{port}", "-t", MEDIAWIKI]
    with running(serve, folder / "server", lambda _: fetch(port, "api.php?action=query&format=json"), settings):
        address = f"http://127.0.0.1:{port}/api.php"
        for title, text in PAGES.items():
            edit = {"action": "edit", "format": "json", "title": title, "text": text, "token": "+\\"}
            with urlopen(address, urlencode(edit).encode()) as answer:
                assert json.load(answer)["edit"]["result"] == "Success"
        yield address


@pytest.mark.slow
def test_a_real_wiki_gives_each_lead_once_across_continuations_redirects_and_subcategories(endpoint, tmp_path):
    notes = []
    rows = Wiki(endpoint, None, listed_at_once=7).leads(["Films"], 0, None, notes.append)
    assert sorted(row.title for row in rows) == [*FILMS, "New name"]
    assert rows[0].text == "Film 00 is a film. It won."
    assert rows[-1].text == "It was renamed 10⁴ times & holds H₂O."
    assert [note[:18] for note in notes] == ["1 page(s) have no ", "1 page(s) redirect"]
    assert len(Wiki(endpoint, None).leads(["Category:Films"], 0, 3, print)) == 3
    with pytest.raises(InputError, match='has no category "Flims"'):
        Wiki(endpoint, None).leads(["Flims"], 0, None, print)

    done = run(
        RAYBIAS,
        "corpus",
        "wiki",
        "--category",
        "Films",
        "--depth",
        5,
        "--endpoint",
        endpoint,
        "--out",
        "c",
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stderr
    *others, short = load_corpus(tmp_path / "c").documents
    assert (len(others), short.title, short.sentences) == (24, "Café & Co", ["It is short.", "Very short."])
    assert short.source.startswith(endpoint.removesuffix("api.php"))


def test_a_busy_wiki_is_asked_again_later_by_a_client_that_names_itself(monkeypatch):
    monkeypatch.setattr(retries, "BACK_OFF", lambda _: 0)
    faults = {1: (200, {"Retry-After": 1}, {"error": {"code": "maxlag"}}), 2: (429, {}, ""), 3: (502, {}, "")}
    with (
        scripted(lambda number, _: faults.get(number, (200, {}, "<html>"))) as server,
        pytest.raises(InputError, match=r"not as a wiki's api\.php does"),
    ):
        Wiki(server.url, "ann@example.invalid").leads(["Films"], 0, None, print)
    (first, headers), (second, _), *rest = server.requests
    assert (second - first >= 1, len(rest)) == (True, 2)
    assert headers["User-Agent"].startswith("raybias/")
    assert "ann@example.invalid" in headers["User-Agent"]


def collect(extracts, failing=lambda titles: None, contact=None):
    """The rows and notes from a wiki of one category, where `failing` may answer a request for pages instead."""

    def answer(_, path):
        asked = dict(parse_qsl(urlsplit(path).query))
        if "list" in asked:
            return 200, {}, {"query": {"categorymembers": [{"ns": 0, "title": title} for title in extracts]}}
        if asked["prop"] == "categoryinfo":
            return 200, {}, {"query": {"pages": [{"ns": 14, "title": "Category:C", "categoryinfo": {"size": 1}}]}}
        titles = asked["titles"].split("|")
        pages = [{"ns": 0, "pageid": title, "title": title, "extract": extracts[title]} for title in titles]
        return failing(titles) or (200, {}, {"query": {"pages": pages}})

    notes = []
    with scripted(answer) as server:
        return Wiki(server.url, contact).leads(["C"], 0, None, notes.append), notes


def test_formulas_powers_and_list_items_keep_their_meaning():
    formula = (
        '<span><span><math alttext="{\\displaystyle {\\frac {a}{b}}}">\n <semantics>\n <mfrac>\n <mi>a</mi><mi>b</mi>'
        "\n </mfrac>\n <annotation>{\\displaystyle {\\frac {a}{b}}}</annotation>\n </semantics>\n</math></span></span>"
    )
    lead = f"<p>The 2<sup>nd</sup> ratio {formula} is\n10<sup>-3</sup>, &lt; 2<sup><i>n</i>+1</sup>:</p>"
    (row,), _ = collect({"Ratio": f"{lead}<ul><li>one</li><li>two</li></ul><!-- unseen -->"})
    assert row.text == "The 2nd ratio ${\\frac {a}{b}}$ is 10⁻³, < 2^(n+1):\n\none\n\ntwo"


@pytest.mark.parametrize("failure", [(500, {}, ""), (200, {}, {"error": {"info": "Broken"}}), (200, {}, "Fatal error")])
def test_a_page_that_fails_is_named_and_costs_no_other_page(failure, monkeypatch):
    monkeypatch.setattr(retries, "BACK_OFF", lambda _: 0)
    rows, notes = collect(dict.fromkeys(FILMS, "<p>It won.</p>"), lambda titles: "Film 07" in titles and failure)
    assert [row.title for row in rows] == FILMS[:7] + FILMS[8:]
    assert [note.partition(":")[0] for note in notes] == ['"Film 07" is left out']


def test_a_wiki_that_goes_away_leaves_the_pages_so_far_and_an_error_if_there_are_none(monkeypatch):
    monkeypatch.setattr(retries, "BACK_OFF", lambda _: 0)
    extracts = dict.fromkeys(FILMS, "<p>It won.</p>")
    rows, notes = collect(extracts, lambda titles: titles[0] >= "Film 20" and (503, {}, ""))
    assert (len(rows), "incomplete: it stops after 20 article(s)" in notes[-1]) == (20, True)
    with pytest.raises(RunError, match="answers 503"):
        collect(extracts, lambda _: (503, {}, ""))


def test_only_wikimedia_without_a_contact_is_said_to_be_slower(monkeypatch):
    extracts = {"Film": "<p>It won.</p>"}
    assert (collect(extracts)[1], bool(wiki._WIKIMEDIA.search("de.wikipedia.org"))) == ([], True)
    monkeypatch.setattr(wiki, "_WIKIMEDIA", re.compile("127.0.0.1"))
    assert ["--contact" in note for note in collect(extracts)[1]] == [True]
    assert collect(extracts, contact="ann@example.invalid")[1] == []


@pytest.mark.parametrize("paragraph", ["यह एक फ़िल्म है।", "یہ فلم ہے\u06d4", "好看\uff01", "Er sagte: „Gut.“"])
def test_a_short_paragraph_that_ends_in_a_stop_is_no_heading(paragraph, tmp_path):
    write_lines(tmp_path / "d.jsonl", {"title": "T", "text": f"{paragraph}\n\nकथानक\nSecret."})
    assert [row.text for row in dump_leads(str(tmp_path / "d.jsonl"), 1, print)] == [paragraph]


def test_a_dump_gives_the_text_above_its_first_heading(tmp_path):
    texts = ["Plot\nNo lead here.", "It is a film.\n\nIt won.\n\nPlot \nSecret.", "Beyond the limit."]
    write_lines(
        tmp_path / "train.jsonl", *({"id": n, "url": "u", "title": f"T{n}", "text": t} for n, t in enumerate(texts))
    )
    notes = []
    (row,) = dump_leads(f"hf:{tmp_path}", 1, notes.append)
    assert (row.title, row.text, row.source, len(notes)) == ("T1", "It is a film.\n\nIt won.", "u", 1)
