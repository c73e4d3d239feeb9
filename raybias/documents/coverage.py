"""Compares the words that a reader kept with those that a plain extraction, which knows no rules, finds in the file."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from html import unescape

from raybias.documents.blocks import Block, ProseFile
from raybias.documents.lines import CJK, words
from raybias.io.text_files import open_archive, read_bytes, suffix_of

_LEAST_WORDS = 50  # a few notes can be most of a short file
_TEXT_PARTS = re.compile(r"word/(document|footnotes|endnotes)\d*\.xml|ppt/(slides|notesSlides)/\w+\.xml|.*\.x?html?")
_NO_TEXT = re.compile(  # links too, since a site's menus outweigh many of its pages
    r"(?is)<(script|style|svg|nav|select|head|template|noscript|w:hyperlink|w:instrText|mc:Fallback|wp:\w+Offset)"
    r"(?:\s[^<>]*)?(?<!/)>.*?</\1>|<!--.*?-->|<a\s(?:(?!<a\s).)*?</a>"
    r"|\[[^\[\]\n]*\]\([^()\n]*\)|://[^\s<>\"']+|;base64,[\w+/=]+"
)
_END_OF_A_LINE = re.compile(r"(?i)</?(\w:)?(p|div|li|t[dh]|h\d|d[dt]|br|tab|button|label)\b[^<>]*>")
_TAG = re.compile(r"</?[A-Za-z?!][^<>]*>")


def most_dropped(blocks: list[Block], file: ProseFile) -> str | None:
    """Says what is missing from the blocks, if that is more than half of the file's words."""
    kept = Counter(_letters(word) for block in blocks for word in words(block.text))
    total, dropped, lost_lines = 0, 0, []
    for line in dict.fromkeys(" ".join(line.replace("\u00ad", "").split()) for line in plain_lines(file)):
        own = Counter(_letters(word) for word in words(line) if word[1:] or re.match(f"[{CJK}]", word))
        missing = sum(max(0, count - max(0, kept[word])) for word, count in own.items())
        if 2 * missing > own.total():
            lost_lines.append(line)
            dropped += own.total()
        else:
            kept.subtract(own)
        total += own.total()
    if dropped < _LEAST_WORDS or 2 * dropped <= total:
        return None
    longest = set(sorted(lost_lines, key=len)[-5:])
    shown = "".join(f"\n  {line[:150]}{'...' * (len(line) > 150)}" for line in lost_lines if line in longest)
    why = "".join(f", most of them {reason}" for reason, _ in file.left_out.most_common(1))
    return f"{file.path}: {dropped:,} of its {total:,} words are left out{why}. For example:{shown}"


def _letters(word: str) -> str:
    """A PDF may store a word backward, or print each letter twice."""
    return "".join(sorted(set(word)))


def plain_lines(file: ProseFile) -> Iterator[str]:
    suffix = suffix_of(file.path)
    if suffix == ".pdf":
        import pypdfium2

        with closing(pypdfium2.PdfDocument(read_bytes(file.path))) as document:
            for page in document:
                yield from page.get_textpage().get_text_range().splitlines()
                page.close()
    elif suffix in (".docx", ".pptx", ".epub"):
        archive = zipfile.ZipFile(open_archive(file.path))
        for name in filter(_TEXT_PARTS.fullmatch, archive.namelist()):
            yield from _without_tags(archive.read(name).decode(errors="replace").replace("\n", " "))
    elif "htm" in suffix:
        from raybias.documents.html.structure import page_text

        yield from _without_tags(page_text(read_bytes(file.path), str(file.path), file.encoding).replace("\n", " "))
    else:  # a line of a word or two is markup, as often as not
        yield from (line for line in _without_tags(file.text()) if len(line.split()) > 2 or not line.isascii())


def _without_tags(markup: str) -> list[str]:
    return unescape(_TAG.sub("", _END_OF_A_LINE.sub("\n", _NO_TEXT.sub(" ", markup)))).splitlines()
