"""For each format: the words that are shown come out, and all others are counted."""

import re
from itertools import count

import pptx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.documents.files import epub, pdf, read, run, saved, text, word

# In a pattern, each K is a new word that must be kept, and each X one that must be left out and counted.
HTML = [
    *("<h2>K K</h2>", "<p>K <b>K</b> K.", "K<br>K", "<p>K <del>X</del> K.</p>", "<div hidden><p>X</p></div> K"),
    *("<ol><li>K<ul><li>K</ul></ol>", "<pre>K\n  K</pre>", "<nav><a href=/>X</a></nav>", "<p>K <unknown>K</p>"),
    *("<table><tr><th>K<th>K<tr><td>K<td><s>X</s> K</table>", "<table><caption>K</caption><tr><th>K<th>K</table>"),
    *("<table><tr><td>K<td><table><tr><td>K<td>K</table></table>", "<p class=footnote>X X</p>", "</body></html> K"),
    *("<table><tr><th>K</th></tr><tr><td>K</td><td>K</td><td>K</td></tr></table>", "<dl><dt>K<dd>K</dl>", "</div> K"),
]
MARKDOWN = [
    *("## K K", "K *K* `K`.", "K ~~X~~ K", "K <del> K", "K <del>X</del> K", "<title> K", "<style> K", "<!-- K", "<? K"),
    *(
        "- K\n  - K",
        "> " * 25 + "K",
        "3. K",
        "```\nK\n```",
        "|K|K|\n|-|-|\n|K|K|",
        '!!! note "K"\n    K',
        "[K](a.md) <T> K",
    ),
    *("<div>\n<select> K\n</div>", ":::note\nK\n:::", "K $K$ K", "K\n: K", "<pre> K", "|K|K|\n|-|-|\n|K|K|K|", "$$ K"),
]
RST = [
    *(
        "K\n=========",
        "K *K* ``K``.",
        ":any:`K` K_ |K|",
        "- K\n\n  - K",
        "#. K",
        "K::\n\n  K",
        ".. X X",
        "K *K",
        "K\n  K",
    ),
    *(".. note:: K\n\n   K", ".. other:: K\n\n   K", ".. code-block:: c\n\n   K", ":K: K", "K\n---------", "| K\n| K"),
    *(".. csv-table:: K\n\n   K, K", ".. list-table::\n\n   K", ".. [*] X", ">>> K\nK"),
]
TEXT = ["K K\n=====", "# K", "K K K.\nK K.", "- K\n- K", "K\tK\nK\tK", "K", "1. K\n   K", "Key: K\nKey: K", "\tK"]
WORD = [
    f"<w:p>{run('K K ')}{run('X', '<w:strike/>')}{run(' K')}</w:p>",
    f"<w:p>{run('X', '<w:vanish/>')}<w:ins>{run('K')}</w:ins><w:del><w:r><w:delText>X</w:delText></w:r></w:del></w:p>",
    f"<w:sdt><w:sdtContent><w:p><w:hyperlink>{run('K')}</w:hyperlink></w:p></w:sdtContent></w:sdt>",
    f"<w:p><w:fldSimple>{run('K ')}</w:fldSimple><w:smartTag>{run('K ')}</w:smartTag><w:dir>{run('K')}</w:dir></w:p>",
    f"<w:p><w:moveFrom>{run('X')}</w:moveFrom><w:moveTo>{run('K ')}</w:moveTo></w:p>",
    f"<w:customXml><w:p>{run('K')}</w:p></w:customXml>",
    f"<w:p>{run('K')}<w:r><w:drawing><w:txbxContent><w:p>{run('K')}</w:p></w:txbxContent></w:drawing></w:r></w:p>",
    f"<w:tbl><w:tr><w:tc><w:p>{run('K')}</w:p></w:tc><w:tc><w:p>{run('K')}</w:p></w:tc></w:tr></w:tbl>",
    f"<w:p><w:pPr><w:rPr><w:del/></w:rPr></w:pPr>{run('K ')}</w:p>",
    f"<w:p><w:r><w:ruby><w:rubyBase>{run('K')}</w:rubyBase></w:ruby></w:r></w:p>",
    "<w:p><m:oMath><m:r><m:t>K</m:t></m:r></m:oMath></w:p>",
]
PDF = [
    *(text(50, "{}", "K K K K."), text(50, "{}", "K K", 16), text(70, "{}", "K", font="Code"), text(50, "{}", "K", 7)),
    *(text(50, "{}", "K", font="Bold"), text(50, "{0}", "K") + text(300, "{0}", "K"), text(50, "{}", "1. K")),
    text(400, "{}", "X", 30, matrix="0.7 0.7 -0.7 0.7"),
]


def slides(parts):
    deck = pptx.Presentation()
    for kind, _, words in (part.partition(" ") for part in parts):
        slide = deck.slides.add_slide(deck.slide_layouts[5])
        frames = {
            "title": lambda s: s.shapes.title,
            "box": lambda s: s.shapes.add_textbox(0, 0, 9, 9),
            "group": lambda s: s.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9),
            "cell": lambda s: s.shapes.add_table(2, 2, 0, 0, 9, 9).table.cell(0, 1),
            "notes": lambda s: s.notes_slide.notes_text_frame,
        }
        frames[kind](slide).text = words
    return saved(deck)


def pages(parts):
    lines = [part.format(700 - 14 * (number % 5)) for number, part in enumerate(parts)]
    return pdf([text(50, 400, "Start here.")], *(lines[start : start + 5] for start in range(0, len(lines), 5)))


FORMATS = {
    "html": (HTML, " ".join, 100),
    "md": (MARKDOWN, "\n\n".join, 100),
    "rst": (RST, "\n\nThen.\n\n".join, 30),
    "txt": (TEXT, "\n".join, 100),
    "epub": (HTML, epub, 20),
    "docx": (WORD, lambda parts: word("".join(parts)), 20),
    "pptx": (["title K K", "box K\nK\vK", "group K", "cell K", "notes X X"], slides, 10),
    "pdf": (PDF, pages, 50),
}


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_word_comes_out_or_is_counted(tmp_path, suffix):
    patterns, write, examples = FORMATS[suffix]

    @settings(max_examples=examples, derandomize=True, deadline=None)
    @given(st.lists(st.sampled_from(patterns), min_size=1, max_size=12))
    def check(chosen):
        numbers = count(100, 7)
        parts = [re.sub(r"(?<![A-Za-z])[KX](?![A-Za-z])", lambda kind: f"{kind[0]}q{next(numbers)}", p) for p in chosen]
        blocks, left_out = read(tmp_path, f"a.{suffix}", write(parts))
        shown = re.findall(r"[KX]q\d+", " ".join(blocks))
        assert set(shown) == set(re.findall(r"Kq\d+", " ".join(parts)))
        assert sum(left_out.values()) == " ".join(parts).count("Xq")

    check()
