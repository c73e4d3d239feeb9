"""What a line of text holds: its words, and the signs of a list's item, a heading or a sentence's end."""

import re
import unicodedata

import regex

CJK = "\u3040-\u30ff\u3400-\u9fff"  # written without spaces, so each character counts as a word
# A number keeps its inner points and commas, so that "5" is not found in "1.5". To `re`, a vowel sign
# such as Hindi's would be no part of its word.
_WORD = regex.compile(rf"\d+(?:[.,]\d+)+|[{CJK}]|[^\W{CJK}]+")
LIST_MARK = re.compile(r"[ \t]*(?:[-*+\u2013]\s|[\u2022\u25e6\u25aa\u30fb]\s?|\(?(?:\d\d?\.)*\d\d?[.)]\s|\(?[a-z]\)\s)")
_JOINING_WORDS = {"a", "an", "and", "as", "at", "by", "for", "from", "in", "is", "of", "on", "or", "the", "to", "with"}


def words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


def ends_in_stop(line: str) -> bool:
    """Whether it ends as a sentence does, in any script."""
    return bool(regex.match(r"(?r)[\p{Sentence_Terminal}…།][\p{Pe}\p{Pi}\p{Pf}\"'\s]*", line))


def starts_item(line: str, before: str) -> bool:
    """A wrapped sentence too may have its last number at the start of a line."""
    mark = LIST_MARK.match(line)
    if mark and mark[0].count(".") > 1:  # "... as in Section" and then "2.1. Any"
        return not before or ends_in_stop(before)
    wrapped = (
        mark and re.match(r"\s*(?!1\.\s)\d+\.", line) and before.rpartition(" ")[2] in {*_JOINING_WORDS, "was", "were"}
    )
    return bool(mark and not wrapped)


def looks_like_heading(line: str, after: str) -> bool:
    """Too short to have been wrapped, and neither a whole sentence nor the start of one that the next line ends."""
    short = len(line) < (20 if re.search(f"[{CJK}]", line) else 50) and len(line.split()) <= 8
    unfinished = not (ends_in_stop(line) or re.search("[:;,\u3001][\"')\u201d\u300d]*$", line))
    last = line.rpartition(" ")[2]
    dangling = after and (after[0].islower() or last in _JOINING_WORDS)
    return short and unfinished and not dangling and not line[0].islower() and not re.match(r"[-*+\u2022]", line)
