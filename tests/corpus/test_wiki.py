import json
import os
import subprocess
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from raybias.corpus import patience
from raybias.corpus.store import load_corpus
from raybias.corpus.wiki import Wiki, dump_leads
from raybias.errors import InputError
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
    "New name": "It was renamed.",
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
    monkeypatch.setattr(patience, "BACK_OFF", lambda _: 0)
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


def test_a_dump_gives_the_text_above_its_first_heading(tmp_path):
    texts = ["Plot\nNo lead here.", "It is a film.\n\nIt won.\n\nPlot \nSecret.", "Beyond the limit."]
    write_lines(
        tmp_path / "train.jsonl", *({"id": n, "url": "u", "title": f"T{n}", "text": t} for n, t in enumerate(texts))
    )
    notes = []
    (row,) = dump_leads(f"hf:{tmp_path}", 1, notes.append)
    assert (row.title, row.text, row.source, len(notes)) == ("T1", "It is a film.\n\nIt won.", "u", 1)
