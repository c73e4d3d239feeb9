import pytest

from raybias.corpus.importer import Importer
from raybias.corpus.records import UNDER
from raybias.documents.blocks import ProseFile
from raybias.documents.formats import read_blocks
from raybias.errors import InputError
from tests.documents.files import epub, read

HTML = {
    "answers that open under the pointer": (
        "<style>.faq p{display:none} .faq:hover p{display:block}</style><div class=faq><b>Is it free?</b><p>No.</div>",
        ["Is it free?", "No."],
    ),
    "newer ways to hide": (
        "<p>One.<p style='color:rgb(255 255 255)'>A<p style='transform:translateX(-9999px)'>B<p style='opacity:.01'>C"
        "<p style='-webkit-text-fill-color:transparent'>D<p style='font-size:.01em'>E<p style='transform:scale(0,0)'>F"
        "<p style='transform:scale(0.5);opacity:0.5;color:oklch(50% 0.1 20)'>Two.",
        ["One.", "Two."],
    ),
    "boxes apart from their labels, and other fields": (
        "<div><input type=checkbox id=a checked></div><div><label for=a>Kitchen</label></div>"
        "<p><i role=checkbox aria-checked=false></i>Stage<p>From <input type=month value=2024-03>"
        "<input type=password value=x><input type=submit value=Go>",
        ["\u2612 Kitchen", "\u2610 Stage", "From 2024-03"],
    ),
    "answers that open by a script": (
        "<script></script><dl><dt>Is it free?<dd style='display:none'>On Mondays.</dl><h2>Pay</h2><p hidden>Draft.</p>"
        "<button aria-expanded=false aria-controls=a>Parking</button><div id=a hidden>In the yard.</div>"
        "<button>Save</button><p class=hidden>It was saved.<div role=dialog id=b hidden>Sure?</div>",
        ["Is it free?", "On Mondays.", "Pay", "Parking", "In the yard."],
    ),
    "answers that open by a style": (
        "<style>input{display:none} .body{max-height:0;overflow:hidden} :checked~.body{max-height:9em}</style><div>"
        "<input type=checkbox id=a><label for=a>Dogs</label><div class=body>On a lead.</div></div>"
        "<details><summary>Cats</summary>In a box.</details>",
        ["Dogs", "On a lead.", "Cats", "In a box."],
    ),
    "questions on buttons, styled elsewhere": (
        "<link rel=stylesheet href=a.css><button class=accordion>Fees</button><div class=panel>Two pounds.</div>"
        "<div><button role=tab>Mac</button></div><div role=tabpanel hidden>Drag it.</div><button>Top</button>",
        ["Fees", "Two pounds.", "Mac", "Drag it."],
    ),
    "panels under each heading": (
        "<style>.p{display:none}</style><script></script><h3>Fees</h3><p class=p>Two.<h3>Dogs</h3><p class=p>None.",
        ["Fees", "Two.", "Dogs", "None."],
    ),
    "a question with nothing to open it": ("<p>Why?<p hidden>Secret.", ["Why?"]),
    "a filled form": (
        "<p>Pets: <input type=radio> Yes <input type=radio checked> No<p>Room <select><option>A<option selected>B"
        "</select> for <input value=3> <input type=hidden value=x><input type=password value=y>nights.",
        ["Pets: \u2610 Yes \u2612 No", "Room B for 3 nights."],
    ),
    "unseen": (
        "<style>.a{color:white} .b{background:rgb(0,0,0)} .c{font:0/0 a}</style><p>A <span class=a>one</span>"
        "<i style='color:transparent'>two</i><font color=#FEFEFE>three</font><i class=c>four</i>"
        "<i style='text-indent:-999em'>five</i> fee of <span class=b>six</span>.",
        ["A fee of \u2588."],
    ),
    "seen all the same": (
        "<div style='background:url(a.png)'><p style='color:#fff'>One.</div><div style='font-size:0'>"
        "<p style='font-size:12px'>Two.</div><p style='opacity:0;transition:opacity 1s'>Three.<p style='opacity:0.5'>"
        "Four.<table bgcolor=black><tr><td><font color=yellow>Five.</font></table><p style='font-size:0.8em'>Six.",
        ["One.", "Two.", "Three.", "Four.", "Five.", "Six."],
    ),
    "white on a colour from elsewhere": ("<link rel=stylesheet href=a.css><p style='color:#fff'>One.", ["One."]),
    "lists of links": (
        "<ul><li><a href=a>Home</a><li><a href=b>Jobs</a><li><a href=c>Help</a></ul><p>[<a href=a>Up</a>] "
        "[<a href=b>Back</a>] [<a href=c>Next</a>]<p>Ask:"
        "<ul><li><a href=a>Ann</a><li><a href=b>Bo</a><li><a href=c>Cy</a></ul>",
        ["Ask:", "Ann", "Bo", "Cy"],
    ),
    "a folded table": (
        "<table><tr><th>Hut<th>Beds<th>Hut<th>Beds<tr><td>Elm<td>4<td>Ash<td>8<tr><td>Oak<td>6<td><td></table>",
        ["Hut: Elm | Beds: 4", "Hut: Oak | Beds: 6", "Hut: Ash | Beds: 8"],
    ),
    "hidden on screens": (
        "<style>@media screen{i{display:none}}</style><p>A<i>1</i><b class=d-none>2</b><video>3</video> "
        "<b class='hidden md:inline'>fat</b> cat.<dialog>4</dialog>",
        ["A fat cat."],
    ),
    "menus by their shape": (
        "<div class=TopNav_x><a href=a>Home</a> <a href=b>Jobs</a></div><p><a href=a>Home</a> &gt; <a href=b>Staff</a>"
        " &gt; Pay<h2><a class=header href=#p>Pay</a><a href=#p>#</a></h2><p><a href=a>Ann</a> pays <a href=b>Bo</a>",
        ["Pay", "Ann pays Bo"],
    ),
    "attached marks": (
        "<p>In 1998<a href=#note-4>4</a> it had 7<sup class=fn>2</sup> or 9<sup><a href=#a>5</a>,<a href=#b>6</a></sup>"
        " by note <a href=#note-4>4</a>.<p id=a>5. Ours.<p><a name=b href=#up>6</a>Theirs.",
        ["In 1998 it had 7 or 9 by note 4."],
    ),
    "marks without links": (
        "<p>A pond<sup>2</sup> of 5 m<sup>2</sup>.<p><sup>2</sup> In May.<p><sup>14</sup>C decays.",
        ["A pond of 5 m^2.", "^14C decays."],
    ),
    "code by its style": ("<code style='white-space:pre'>a = 1\nb = 2</code>", ["a = 1\nb = 2"]),
    "years as headers": (
        "<table><tr><td>Part No.<td>2023<tr><td>A1<td>EUR 5<tr><td>B2<td>EUR 7</table>",
        ["Part No.: A1 | 2023: EUR 5", "Part No.: B2 | 2023: EUR 7"],
    ),
    "two columns of words": (
        "<table><tr><td>Room<td>Owner<tr><td>Loft<td>Ann</table><table><tr><td>Room<td>Loft<tr><td>Owner<td>Ann</table>",
        ["Room: Loft | Owner: Ann", "Room | Loft", "Owner | Ann"],
    ),
    "Notion's choices": ("<span class=selected-value>red</span><span class=selected-value>tan</span>", ["red, tan"]),
    "struck": ("It is <s>4</s><del>5</del><b style='text-decoration:line-through'>6</b>7 now.", ["It is 7 now."]),
    "hidden": ("<p>A<i hidden>1</i><i style='DISPLAY: none !important'>2</i><i class=sr-only>3</i> cat.", ["A cat."]),
    "style sheet": (
        "<style>.a{text-decoration:line-through} p .b{display:none} .b.c{display:inline} .d{vertical-align:super}"
        "@media print{p{display:none}} p::after{display:none}</style>"
        "<p><span class=a>1</span><span class=b>2</span><span class='b c'>10</span><span class=d>4</span> cells",
        ["10^4 cells"],
    ),
    "scripts": (
        "2<sup>n+1</sup>, 10<sup>-3</sup> m<sup>2</sup>, 3<sup>rd</sup>, H<sub>2</sub>O, 101<sub>2</sub>, "
        "3<sup>1</sup>/<sub>2</sub>, 2<sup>2<sup>k</sup></sup>",
        ["2^(n+1), 10^-3 m^2, 3rd, H2O, 101_2, 3 1/2, 2^(2^k)"],
    ),
    "equation": (
        "Add <math><semantics><mrow><mn>2</mn><mfrac><mn>1</mn><mrow><mi>x</mi><mo>+</mo><mn>1</mn></mrow></mfrac>"
        "<mo>-</mo><msqrt><msup><mi>y</mi><mn>3</mn></msup></msqrt></mrow><annotation>tex</annotation></semantics>"
        "</math> now.",
        ["Add 2 1/(x+1)-√(y^3) now."],
    ),
    "footnotes": (
        "<p>It has 40<a href='#n1'><sup>1</sup></a> rooms.<sup>2</sup> Go<sup>[3]</sup> in.<ol><li id=n1>Seen.</ol>",
        ["It has 40 rooms. Go in."],
    ),
    "numbers": (
        "<ol start=4><li><p>Go.</p><ol type=i><li>Up<li value=9>On</ol><li>Stop.</ol><ul><li>End</ul>",
        ["4. Go.", "i. Up", "ix. On", "5. Stop.", "End"],
    ),
    "struck items": (
        "<ol><li style='text-decoration:line-through'>Sit.<li>Go.<li><s>Run.</s></ol><p>End.",
        ["2. Go.", "End."],
    ),
    "mediawiki formula": (
        "It is <span style='display:none'><math><mi>x</mi></math></span><img class=mwe-math-fallback alt=x>.",
        ["It is x."],
    ),
    "merged cells": (
        "<table><caption>Beds</caption><tr><th rowspan=2>Hut<th colspan=2>Price<tr><th>May<th>June"
        "<tr><td rowspan=2>Elm<td>1<td>2<tr><td colspan=2>3<tr><td>Oak<td><td>4</table>",
        [
            "Beds",
            "Hut: Elm | Price May: 1 | Price June: 2",
            "Hut: Elm | Price May, Price June: 3",
            "Hut: Oak | Price June: 4",
        ],
    ),
    "unmarked header": (
        "<table><tr><td>Hut<td>Beds<tr><td>Elm<td>4<tr><td>Oak<td>6</table>",
        ["Hut: Elm | Beds: 4", "Hut: Oak | Beds: 6"],
    ),
    "no header": ("<table><tr><td>Name<td>Elm<tr><td>Beds<td>4</table>", ["Name | Elm", "Beds | 4"]),
    "layout": ("<table><tr><td><h1>Huts</h1><p>One.<td>Two.<tr><td>Three.</table>", ["Huts", "One.", "Two.", "Three."]),
    "code": ("<pre><code>if a:\n    <b>b</b>()<br>c()</code></pre>", ["if a:\n    b()\nc()"]),
    "line breaks": ("It goes<br>on here<br>Not here", ["It goes on here", "Not here"]),
    "navigation": (
        "<header><a href=/>Home</a><h1>Pay<a class=headerlink>#</a></h1></header><div>Sign in</div>"
        "<div><main><div><section id=navigation>By the stars.</section></div></main></div><footer>Imprint</footer>",
        ["Pay", "By the stars."],
    ),
    "no navigation": (
        "<ul class=menu><li>Soup<li>Fish</ul><p>Lunch is at noon.",
        ["Soup", "Fish", "Lunch is at noon."],
    ),
}
MARKDOWN = {
    "what stands for a word stays": (
        "Pay <Fee/> to <name/> by ![[Pay#^day]].<BR/>\n\n<Banner/>\n\n![[Other]]\n\nAsk.",
        ["Pay <Fee/> to <name/> by ![[Pay#^day]].", "Ask."],
    ),
    "a condition that never holds": ("Pay {% if false %}8 or {% endif %}9.", ["Pay 9."]),
    "Obsidian": (
        "It is %%not\n\nyet%% ==**ten**==.^[Ask the cook.] ^a1\n\n#todo #staff/pay\n\nSee [[#Keys]] and [[Pay#^b2]]"
        " ![[a.png]].\n\n`%%` and `%%` if a == b.\n\n```\n%%time\n```\n\n%%\nNever closed.",
        ["It is ten.", "See Keys and Pay.", "%% and %% if a == b.", "%%time"],
    ),
    "Liquid": (
        "---\nfee: 9\n---\nPay {%- comment -%}not\n8{%- endcomment -%} {{ page.fee }} {# or 7 #}at [the\n"
        "{% # a note %}\ndesk]({{ site.url }}/a) in {{ site.town }}.\n\n"
        "{% highlight c %}\na = *b*c;\n{% endhighlight %}\n\n"
        "{% raw %}Type {% comment %}a{% endcomment %}.{% endraw %}",
        ["Pay 9 at the desk in {{ site.town }}.", "a = *b*c;", "Type {% comment %}a{% endcomment %}."],
    ),
    "contents": (
        "# Pay\n## Contents\n- [A](#a)\n- [B](#b)\n### A\nOne.\n### B\nTwo.",
        ["Pay", "A", "One.", "B", "Two."],
    ),
    "the contents of a box": ("## Contents\n- Tape\n- Gauze", ["Contents", "Tape", "Gauze"]),
    "one tag closed and one not": (
        "A <del>b</del> c <del> d.\n\n<del>\n\nOld.\n\n</del>\n\nE.",
        ["A c <del> d.", "E."],
    ),
    "other ways to strike": (
        "It is ~4~ {--5--}6, or ~7 to ~8 in ~/a and H~2~O.",
        ["It is 6, or ~7 to ~8 in ~/a and H~2~O."],
    ),
    "MyST": (
        "(a)=\n```{note}\n:class: b\nSee **the**\n{ref}`guide <c>`.\n```\n```{versionadded} 2.1\n```",
        ["See the guide.", "Added in version 2.1"],
    ),
    "generators' tags": (
        '{% hint style="info" %}\nOne.\n{% endhint %}\n<TabItem value="a">\nTwo.\n</TabItem>\n\n{% a %}3{% b %}',
        ["One.", "Two.", "{% a %}3{% b %}"],
    ),
    "Notion's relation": (f"Ask Ann (Staff/Ann%20{'a1' * 16}.md) first.", ["Ask Ann first."]),
    "title": ("<title> names a page.\n\nMore.", ["<title> names a page.", "More."]),
    "script": ("<script> runs.\n\n<textarea> holds.\n\nMore.", ["<script> runs.", "<textarea> holds.", "More."]),
    "comment": ("<!-- never closed\n\nMore.", ["<!-- never closed", "More."]),
    "in a block": ("<div>\n<title> and <del> stay.\n</div>\n\nMore.", ["<title> and <del> stay.", "More."]),
    "del": ("Use <del> here.\n\nIt is <del>4</del>~~5~~6.", ["Use <del> here.", "It is 6."]),
    "deep": ("".join(f"{'  ' * n}- L{n}\n" for n in range(40)) + "\nEnd.", [*(f"L{n}" for n in range(40)), "End."]),
    "footnotes": ("It is 40[^a].\n\n[^a]: Seen.\n\nMore.", ["It is 40.", "More."]),
    "mkdocs": ('!!! note\n    A **cat**.\n\n=== "Linux"\n\n    A *dog*.', ["A cat.", "Linux", "A dog."]),
    "boxes": (":::tip Keys\nA **cat**.\n:::\n\n> [!NOTE]\n> A dog.", ["Keys", "A cat.", "A dog."]),
    "notion": ("Owner: Ann\nState: Done\n\n<aside>\nA **cat**.\n\n</aside>", ["Owner: Ann", "State: Done", "A cat."]),
    "formula": ("Pay $5 or $6 for $a*b*c$.", ["Pay $5 or $6 for $a*b*c$."]),
    "wiki": ("## Pay {#pay}\nSee [[Leave]], not `[[a]]`.", ["Pay", "See Leave, not [[a]]."]),
}
MDX = {
    "components amid a text": (
        'It is <Fee n={1} /> for <Tip title="Not this">all</Tip> and\n<Days/>\nmore.\n\n<Card title="Keys"/>\n\n'
        "| Room | Free |\n|-|-|\n| Hall | <Yes/> |",
        ["It is <Fee n={1} /> for all and <Days/> more.", "Keys", "Room: Hall | Free: <Yes/>"],
    ),
    "components": (
        "import {\n  A,\n} from './a'\nexport const b = {\n  c: 1,\n\n  d: 2,\n}\n\n"
        "<Card\n  title='Keys'\n  on={() => {a > 1}}\n>\n"
        "    Ask **Ann**{' '}first.\n</Card>\n\n{/*\nOld.\n\nOlder. */}\n"
        "<span style={{color: 'red'}}>We</span>\nimport tea.\n\n```js\nimport a from 'a'\n<A />\n```",
        ["Keys", "Ask Ann first.", "We import tea.", "import a from 'a'\n<A />"],
    ),
}
RST = {
    "roles": (
        "Call :func:`~a.b.go`, :py:class:`Box` or :ref:`this <x>` for 10\\ :sup:`4`, as |it| says in `Other`_ [#]_."
        "\n\n.. [#] Seen.",
        ["Call go, Box or this for 10^4, as it says in Other ."],
    ),
    "label": ("See :ref:`pay`.\n\n.. _pay:\n\nWages\n=====\nMore.", ["See Wages.", "Wages", "More."]),
    "code": (".. code-block:: python\n   :linenos:\n\n   if a:\n       b()", ["if a:\n    b()"]),
    "signature": (
        ".. class:: Box(*sizes)\n   :noindex:\n\n   Holds *things*.\n\n   :param sizes: In metres.",
        ["Box(*sizes)", "Holds things.", "param sizes: In metres."],
    ),
    "boxes": (
        ".. note:: One\n   sentence.\n\n.. versionadded:: 2.1\n   Keys.\n\n.. unheard-of::\n\n   Kept.",
        ["One sentence.", "Added in version 2.1. Keys.", "Kept."],
    ),
    "table": (".. list-table::\n   :header-rows: 1\n\n   * - A\n     - B\n   * - 1\n     - 2", ["A: 1 | B: 2"]),
    "autodoc": (":orphan:\n\n.. autoclass:: Box\n   :members:\n\n   Holds things.", ["Box", "Holds things."]),
    "broken table": ("==  ==\nKept here\n==  ==", ["==  ==\nKept here\n==  =="]),
    "numbers": ("c. Go.\n#. Stop.", ["c. Go.", "d. Stop."]),
}
TEXT = {
    "a frame": ("**********\n* It is  *\n* ours.  *\n**********\n\nEnd.", ["It is ours.", "End."]),
    "table": ("Huts:\nHut\tBeds\nElm\t4\nOak\t6", ["Huts:", "Hut: Elm | Beds: 4", "Hut: Oak | Beds: 6"]),
    "colours": ("It is \x1b[1;32mgreen\x1b[0m.", ["It is green."]),
    "tabs": ("\tIt goes\n\ton.\n\n1.\tGo.\n2.\tStop.", ["It goes on.", "1. Go.", "2. Stop."]),
}
CASES = {
    f"{name}.{suffix}": case
    for suffix, cases in {"html": HTML, "md": MARKDOWN, "mdx": MDX, "rst": RST, "txt": TEXT}.items()
    for name, case in cases.items()
}


@pytest.mark.parametrize("name", CASES)
def test_markup_is_read_as_it_is_shown(tmp_path, name):
    source, blocks = CASES[name]
    assert read(tmp_path, name, source)[0] == blocks


def test_a_note_names_the_components_and_conditions_that_are_not_run(tmp_path):
    (tmp_path / "a.mdx").write_text("It is <Fee/>.\n\n<Fees a='b' />\n\n{% if old %}\nOr 8.\n{% endif %}\n\n`<No/>`")
    notes = []
    read_blocks(ProseFile(tmp_path / "a.mdx", note=notes.append))
    assert [note.rpartition("text: ")[2] for note in notes] == ["<Fee/>, <Fees/>, {% if old %}"]


def test_a_paragraph_keeps_its_line_after_a_comment_is_taken_out(tmp_path):
    (tmp_path / "a.md").write_text("One. %%a\nb\n\nc%%\n\nTwo.")
    assert [block.place for block in read_blocks(ProseFile(tmp_path / "a.md"))] == [":1", ":6"]


CLAUSE = "The keeper may copy the work and hand it on to any other person. " * 3


@pytest.mark.parametrize(
    ("name", "section", "title"),
    [
        ("a.txt", "  {0}. Use of Part {1}.\n\n{2}\n\n", "{0}. Use of Part {1}"),
        ("a.txt", "{0}. Use of Part {1}. {2}\n\n", "{0}. Use of Part {1}"),
        ("a.md", "**Part {1}**\n\n{2}\n\n", "Part {1}"),
        ("a.html", "<p>Section {0}: Part {1}<p>{2}", "Section {0}: Part {1}"),
    ],
)
def test_each_clause_of_a_licence_is_under_its_own_typed_heading(tmp_path, name, section, title):
    parts = list(enumerate(["One", "Two", "Six"], start=1))
    (tmp_path / name).write_text("".join(section.format(*part, CLAUSE) for part in parts))
    documents = Importer(passage_words=60).run([tmp_path]).documents
    assert [(d.title.split(UNDER)[1:], d.text) for d in documents] == [
        ([title.format(*p)], CLAUSE.strip()) for p in parts
    ]


def test_a_clause_s_number_is_no_sentence(tmp_path):
    (tmp_path / "a.txt").write_text("1.10. You may copy it.\n1.11. Others may not.")
    assert Importer().run([tmp_path]).documents[0].sentences == ["1.10. You may copy it.", "1.11. Others may not."]


def test_the_steps_of_a_list_are_no_headings(tmp_path):
    steps = ["1. Open Settings. Then wait.", "2. Press Save. Then leave."]
    assert read(tmp_path, "a.md", "\n".join(steps))[0] == steps


def test_markdown_nested_past_the_limit_is_refused_and_not_cut_short(tmp_path):
    with pytest.raises(InputError, match=r"a\.md:3: lists or quotations are nested too deeply"):
        read(tmp_path, "a.md", "Start.\n\n" + "> " * 300 + "Deep.")


@pytest.mark.parametrize(
    "directive",
    [
        "include:: {}",
        "INCLUDE:: {}",
        "literalinclude:: {}",
        "raw:: html\n   :file: {}",
        "csv-table::\n   :file: {}",
        "image:: {}\n   :loading: embed",
    ],
)
def test_no_directive_reads_another_file(tmp_path, directive):
    (tmp_path / "other.svg").write_text("Private words")
    blocks, _ = read(tmp_path, "a.rst", f"Start.\n\n.. {directive.format(tmp_path / 'other.svg')}\n\nEnd.")
    assert (blocks[0], blocks[-1]) == ("Start.", "End.")
    assert "Private" not in " ".join(blocks)


@pytest.mark.parametrize(
    ("head", "encoding", "text"),
    [
        ("<meta charset=windows-1250>", "cp1250", "Łódź"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=ISO-8859-1">', "cp1252", "“5 €”"),
        ('<?xml version="1.0" encoding="Shift_JIS"?>', "shift_jis", "東京"),
        ("<meta charset=windows-1250>", "utf-16", "Łódź"),
        ("<meta charset=utf-16>", "utf-8", "Łódź"),
    ],
)
def test_a_page_is_read_in_the_charset_that_it_declares_unless_a_mark_says_otherwise(tmp_path, head, encoding, text):
    assert read(tmp_path, "a.html", f"{head}<p>{text}".encode(encoding))[0] == [text]


def test_a_book_is_read_in_the_order_of_its_spine_and_by_its_style_sheet(tmp_path):
    pages = ['<p>One<a epub:type="noteref">1</a> <i class="old">red </i>hen.</p><aside epub:type="footnote">So</aside>']
    book = epub([*pages, '<a id="top"/><p>Two.</p>'], **{"a.css": ".old {text-decoration: line-through}"})
    assert read(tmp_path, "a.epub", book) == (
        ["One hen.", "Two."],
        {"in footnotes and their marks": 2, "struck or deleted": 1},
    )


def test_a_locked_book_is_named_as_such(tmp_path):
    lock = {"META-INF/encryption.xml": '<e><CipherReference URI="book/p%200.xhtml"/></e>'}
    with pytest.raises(InputError, match=r"a\.epub: is locked by DRM"):
        read(tmp_path, "a.epub", epub(["x"], **lock))
