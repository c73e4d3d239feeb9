"""The words that an import keeps, against those that a plain extraction finds in the same file."""

import os
from collections import Counter
from pathlib import Path

import pytest

from raybias.documents.blocks import ProseFile
from raybias.documents.coverage import most_dropped, plain_lines
from raybias.documents.formats import PROSE_SUFFIXES, read_blocks
from raybias.documents.lines import words
from raybias.io.text_files import suffix_of
from tests.commands import ROOT
from tests.documents.files import column, pdf, run, text, word

# Name a folder of your own documents in RAYBIAS_DOCUMENTS to check those too.
OWN = [file for folder in [os.environ.get("RAYBIAS_DOCUMENTS")] if folder for file in Path(folder).rglob("*")]
OF_DEBIAN = (
    *("common-licenses/GPL-3", "common-licenses/Apache-2.0", "doc/zlib1g-dev/crc-doc.1.0.pdf.gz"),
    *("doc/zlib1g-dev/examples/zlib_how.html", "doc/python3-pkg-resources/pkg_resources.rst.gz"),
)
REAL = [
    *sorted((ROOT.parent / "shared/data/articles").glob("*.md")),
    *(path for name in OF_DEBIAN for path in Path("/usr/share").glob(name)),
    *sorted(file for file in OWN if suffix_of(file) in PROSE_SUFFIXES),
    ROOT / "docs/reference/corpora.md",
]
LOST = [f"The keeper of lock {n} opens the upper gate for the mail boat." for n in range(10, 16)]


@pytest.mark.parametrize("path", REAL, ids=lambda path: path.name)
def test_a_real_document_loses_no_words_but_those_that_are_counted(path, tmp_path):
    if suffix_of(path) not in PROSE_SUFFIXES:
        (tmp_path / "a.txt").symlink_to(path)
        path = tmp_path / "a.txt"
    file = ProseFile(path)
    blocks = read_blocks(file)
    kept = Counter(word for block in blocks for word in words(block.text.replace("_", "")))
    found = Counter(word for line in plain_lines(file) for word in words(line.replace("_", "")) if word.isalpha())
    missing = found - kept
    assert missing.total() <= file.left_out.total() + 0.02 * found.total(), missing.most_common(20)
    assert most_dropped(blocks, file) is None


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.html", f"<main>It is short.</main><div><p>{'<p>'.join(LOST)}</div>".encode()),
        ("a.md", "\n".join(["It is short.\n\n%%", *LOST, "%%"]).encode()),
        ("a.docx", word(f"<w:p>{run('It is short.')}</w:p><w:p>{run(' '.join(LOST), '<w:vanish/>')}</w:p>")),
        ("a.pdf", pdf([text(50, 750, "It is short."), *column(50, 700, LOST, state="1 g")])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_import_that_would_drop_most_of_a_file_stops_and_shows_it(cli, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    command = ("corpus", "import", "--docs", tmp_path / name, "--out", tmp_path / "C")
    said = cli(*command, status=2).stderr
    assert "78 of its 81 words are left out" in said
    assert "opens the upper gate" in said
    assert not (tmp_path / "C").exists()
    assert "1 sentences" in cli(*command, "--allow-omissions").stdout


def test_a_long_menu_is_not_most_of_a_page_s_text(cli, tmp_path):
    (tmp_path / "a.html").write_text("".join(f"<a href=a>{line}</a>" for line in LOST) + "<main>It is short.</main>")
    assert "1 sentences" in cli("corpus", "import", "--docs", tmp_path / "a.html", "--out", tmp_path / "C").stdout
