"""Takes out of Markdown what MDX, Obsidian and site generators never show: comments, imports, components and ids."""

from functools import cache
from html import escape

import regex

from raybias.documents.blocks import ProseFile
from raybias.errors import first_few

_NEAR = 300  # characters
_CODE = (
    r"^[ \t>]*(?P<fence>```+|~~~+)(?!mdx-code-block|dataview)[^`\n]*\n(?s:.*?)(?:^[ \t>]*(?P=fence)|\Z)"
    r"|(?P<ticks>`++)(?:[^`\n]|\n(?!\n)|(?!(?P=ticks))`)++(?P=ticks)|\\."
)
_COMMENT = (
    r"(?<![\d%])%%(?s:.*?)%%|^%%$(?s:.*)|\{ ?/\*(?s:.*?)\*/ ?\}|\{\{-? ?/\*(?s:.*?)\*/ ?-?\}\}|\{#-?\s(?s:.*?)#\}"
    r"|\{%-? *(?P<block>comment|capture)\b(?s:.*?)\{%-? *end(?P=block) *-?%\}|\{::comment\}(?s:.*?)\{:/\w*\}"
    r"|\{%-?\s*(?:#|(?:assign|liquid)\b)(?s:.*?)%\}|\{>>(?s:.*?)<<\}"
    r"|\{%-? *if false *-?%\}(?:(?!\{%-? *(?:if|els))(?s:.))*?\{%-? *endif *-?%\}"
    r"|^!\[\[[^\[\]\n]+\]\] *$| ?!\[\[[^\[\]\n#|]+\.(?!md)\w{3,4}(?:[#|][^\[\]\n]*)?\]\]"  # embeds, not amid a text
    r"|^```dataview(?s:.*?)^```|(?<![^\s\]])\^(?!-?\d{1,4}\b)[A-Za-z\d-]{2,} *$"
    r"|^(?:#\p{Ll}[\w/-]+ *)+$(?<=\n\n.*)"
)
_IMPORT = r"""^import\s(?:[\w\s{},*$]+\sfrom\s+)?(?:'[^'\n]+'|"[^"\n]+");? *$"""
_EXPORT = r"^export (?:const|let|var|function|default|async|\{)(?:[^\n]|\n(?!\n\w|\n[#<\n]))*"
_BRACES = r"(?P<braces>\{(?:[^{}]++|(?&braces))*+\})"
_ATTRIBUTES = rf"""(?:\s++(?:[\w:-]++=?+)?+(?:"[^"]*"|'[^']*'|{_BRACES})?+)*+"""


@cache
def _pattern(is_mdx: bool) -> regex.Pattern:
    left_out = f"(?>{_COMMENT}|{_IMPORT}|{_EXPORT})" if is_mdx else f"(?>{_COMMENT}|{_IMPORT})"
    return regex.compile(
        rf"(?m)(?P<raw>\{{%-? *raw *-?%\}}(?P<code>(?s:.*?))\{{%-? *endraw *-?%\}})"
        rf"|^```mdx-code-block\n(?P<mdx>(?s:.*?))^```|^[ \t]*(?P<out>{left_out})[ \t]*\n|(?P<out>{left_out})"
        rf"|(?P<code>{_CODE})|(?P<gap>\n(?=\n))|(?<![\w=])==(?P<marked>[^\s=][^=\n]*+)(?<! )==(?![\w=])"
        r"|\{%-? *highlight\b.*%\}(?P<highlighted>(?s:.*?))\{%-? *endhighlight *-?%\}"
        r"|(?P<address>\]\((?:[^()\n]*?\{[{%][^\n]*?[%}]\})+[^()\n]*\))|\^(?P<note>\[\w+ [^\[\]\n]+\])"
        r"|\{\{-? *(?:page|frontMatter)\.(?P<variable>\w+) *-?\}\}|\{(?:frontMatter\.)(?P<variable>\w+)\}"
        r"|(?P<condition>\{%-? *(?:if|unless|case)\w* [^{}]*%\})"
        rf"""|\{{(?P<quote>['"])(?P<literal>[^'"{{}}\n]*)(?P=quote)\}}|</?(?P<tag>[A-Za-z][\w.]*){_ATTRIBUTES}/?>"""
    )


def is_mdx(text: str, file: ProseFile) -> bool:
    return ".mdx" in file.path.name.lower() or bool(regex.search(r"""(?m)^import .* from ['"]@(theme|site)/""", text))


def as_shown(text: str, front_matter: str, mdx: bool, file: ProseFile) -> str:
    """Code stays as it was typed, and each paragraph on its line."""
    owed = 0  # line ends that were taken out
    not_run: dict[str, None] = {}

    def shown(found: regex.Match) -> str:
        nonlocal owed
        if found["gap"]:
            gap, owed = "\n" * (1 + owed), 0
            return gap
        own = _replacement(found, front_matter, mdx, file)
        if found["condition"] or (_is_component(found, mdx) and found[0].endswith("/>")):
            not_run[found["condition"] or f"<{found['tag']}/>"] = None
        owed += max(0, found[0].count("\n") - own.count("\n"))
        return own

    text = _pattern(mdx).sub(shown, text)
    if not_run:
        file.note(f"{file.path}: these are not run, so the site may show other text: {first_few([*not_run])}")
    return text


def _replacement(found: regex.Match, front_matter: str, mdx: bool, file: ProseFile) -> str:
    if found["out"] or found["note"]:
        file.leave_out("in comments and metadata" if found["out"] else "in footnotes and their marks", found[0])
        return ""
    if found["mdx"] or found["marked"]:
        return as_shown(found["mdx"] or found["marked"], front_matter, mdx or bool(found["mdx"]), file)
    if found["highlighted"] is not None:
        return f"````{found['highlighted']}````"
    if found["variable"]:  # one that is not known stays, since a gap would change the sentence
        value = regex.search(rf"""(?m)^{found["variable"]} *[:=] *['"]?(\w.*?)['"]? *$""", front_matter)
        return str((value or found)[1 if value else 0])
    if _is_component(found, mdx):
        return _component(found)
    if found["tag"] and mdx:  # HTML has no place for an attribute in braces
        return str(regex.sub(rf"\s+[\w:-]+={_BRACES}", "", found[0]))
    if found["address"]:
        return "](page)"
    return str(found["literal"] if found["quote"] and mdx else found["code"] if found["raw"] else found[0])


def _is_component(found: regex.Match, mdx: bool) -> bool:
    tag = found["tag"] or " "
    is_empty = found[0].endswith("/>") and not tag.isupper()  # in any Markdown, but <BR/> is HTML
    return tag in ("Tabs", "TabItem") or (tag[0].isupper() and (mdx or is_empty))


def _component(found: regex.Match) -> str:
    """Its label. An empty one amid a text stands for a word, and stays as typed: a gap would change the sentence."""
    start, end = found.span()
    around = found.string[max(0, start - _NEAR) : start], found.string[end : end + _NEAR]
    before, after = (regex.sub(r"(?m)<[^<>]*>?|^[^<>\n]*>", "", text) for text in around)
    follows_text = regex.search(r"\w", before.rpartition("\n")[2])
    is_wrapped = regex.search(r"[\p{Ll},]\n *\Z", before) and regex.match(r" *\n *\p{Ll}", after)
    if found[0].endswith("/>") and (follows_text or is_wrapped or after.partition("\n")[0].strip()):
        return escape(found[0])
    label = None if follows_text else regex.search(r"""\s(?:label|title|summary|question)=(["'])(.*?)\1""", found[0])
    return f"<p>{label[2]}</p>" + "\n\n" * (found.string[end : end + 1] == "\n") if label else ""
