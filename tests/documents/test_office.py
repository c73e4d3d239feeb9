import docx
import pptx
import pytest
from lxml import etree
from pptx.dml.color import RGBColor

from tests.documents.files import NAMESPACES, read, run, saved, word

STYLES = (
    '<w:style w:type="character" w:styleId="Old"><w:rPr><w:dstrike/></w:rPr></w:style>'
    '<w:style w:type="character" w:styleId="Older"><w:basedOn w:val="Old"/></w:style>'
    '<w:style w:type="paragraph" w:styleId="Step"><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>'
    '<w:style w:type="paragraph" w:styleId="C"><w:name w:val="Source Code"/></w:style>'
    '<w:style w:type="paragraph" w:styleId="T"><w:name w:val="toc 1"/></w:style>'
)
NUMBERING = (
    '<w:abstractNum w:abstractNumId="0">'
    '<w:lvl w:ilvl="0"><w:start w:val="3"/><w:numFmt w:val="decimal"/><w:lvlText w:val="%1."/></w:lvl>'
    '<w:lvl w:ilvl="1"><w:start w:val="1"/><w:numFmt w:val="lowerLetter"/><w:lvlText w:val="%1(%2)"/></w:lvl>'
    '</w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num><w:num w:numId="2">'
    '<w:abstractNumId w:val="0"/><w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride></w:num>'
)


def paragraph(*runs, style="", properties=""):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/>{properties}</w:pPr>{"".join(runs)}</w:p>'


def item(text, number, level=0):
    return paragraph(run(text), properties=f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{number}"/></w:numPr>')


def math(tag, **parts):
    return f"<m:{tag}>" + "".join(f"<m:{k}><m:r><m:t>{v}</m:t></m:r></m:{k}>" for k, v in parts.items()) + f"</m:{tag}>"


BOX = "<w:r><w:pict><v:shape><v:textbox><w:txbxContent>{}</w:txbxContent></v:textbox></v:shape></w:pict></w:r>"
CELLS = [f"<w:tc>{paragraph(run(text))}</w:tc>" for text in ("Dock", "Boat", "Punt")]
SHADED = '<w:tc><w:tcPr><w:shd w:fill="CCCCCC"/></w:tcPr>'
FIELD = (
    '<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{1}</w:ffData></w:fldChar></w:r>'
    '<w:r><w:instrText> {0} </w:instrText></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>'
)
WHITE = '<w:color w:val="FFFFFF"/>'
WORD = {
    "an older form": (
        paragraph(
            FIELD.format("FORMCHECKBOX", '<w:checkBox><w:default w:val="0"/></w:checkBox>'),
            run("Tea"),
            FIELD.format("FORMCHECKBOX", '<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>'),
            run("Milk in "),
            FIELD.format(
                "FORMDROPDOWN",
                '<w:ddList><w:result w:val="1"/><w:listEntry w:val="cups"/><w:listEntry w:val="jugs"/></w:ddList>',
            ),
            f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{run('Click here')}</w:sdtContent></w:sdt>",
        ),
        ["\u2610 Tea \u2612 Milk in jugs"],
    ),
    "boxes in Wingdings": (
        paragraph(
            run("\u00fe", '<w:rFonts w:ascii="Wingdings"/>'),
            run(" Tea "),
            '<w:r><w:sym w:font="Wingdings" w:char="F0A8"/></w:r>',
            run(" Milk"),
        ),
        ["\u2611 Tea \u2610 Milk"],
    ),
    "unseen under a marker, on a pattern or with no fill": (
        paragraph(
            run("A "),
            run("1", '<w:highlight w:val="yellow"/><w:color w:val="FFFF00"/>'),
            run("2", "<v:textFill><v:noFill/></v:textFill>"),
            run("fee", f'<w:shd w:val="solid" w:color="000080" w:fill="FFFFFF"/>{WHITE}'),
        ),
        ["A fee"],
    ),
    "unseen by its colour or size": (
        paragraph(
            run("A "),
            run("1", WHITE),
            run("2", '<w:sz w:val="2"/>'),
            run("fee of "),
            run("3", '<w:highlight w:val="black"/>'),
        )
        + paragraph(run("Seen", WHITE), properties='<w:shd w:fill="112233"/>'),
        ["A fee of \u2588", "Seen"],
    ),
    "a table typed with tabs": (
        paragraph(run("Boat\t\tDock", "<w:b/>"))
        + "".join(paragraph(run(row)) for row in ("Punt\t\tEast", "Longboat\tWest", "Note:\tRow.", "Also:\tSing.")),
        ["Boat: Punt | Dock: East", "Boat: Longboat | Dock: West", "Note: Row.", "Also: Sing."],
    ),
    "typed with an empty corner and an empty cell": (
        "".join(paragraph(run(row)) for row in ("\tMay\tJune", "Punt\t1\t2", "Skiff\t\t4")),
        ["Punt | May: 1 | June: 2", "Skiff | June: 4"],
    ),
    "indented rows": (
        "".join(paragraph(run(row)) for row in ("\tBoat\tSeats", "\tPunt\t2", "\tSkiff\t4")),
        ["Boat: Punt | Seats: 2", "Boat: Skiff | Seats: 4"],
    ),
    "raised by hand": (paragraph(run("10"), run("4", '<w:position w:val="6"/>')), ["10^4"]),
    "Symbol font": (paragraph(run("5 "), run("m", '<w:rFonts w:ascii="Symbol"/>'), run("g")), ["5 \u03bcg"]),
    "breaks": (
        paragraph(run("a"), '<w:r><w:br w:type="page"/></w:r>', run("b"), "<w:r><w:ptab/></w:r>", run("c")),
        ["a b c"],
    ),
    "shaded header and merged row": (
        f"<w:tbl><w:tr>{(CELLS[0] + CELLS[1]).replace('<w:tc>', SHADED)}</w:tr><w:tr>{CELLS[2] * 2}</w:tr>"
        f"<w:tr>{CELLS[2]}<w:tc><w:tcPr><w:hMerge/></w:tcPr><w:p/></w:tc></w:tr></w:tbl>",
        ["Dock: Punt | Boat: Punt", "Punt"],
    ),
    "unseen": (
        paragraph(
            run("1", "<w:strike/>"),
            run("2", "<w:vanish/>"),
            run("3", '<w:rStyle w:val="Older"/>'),
            run("4", '<w:rStyle w:val="Old"/><w:dstrike w:val="0"/>'),
        ),
        ["4"],
    ),
    "numbers": (
        item("A", 1)
        + item("B", 1, 1)
        + item("C", 1, 1)
        + paragraph(run("Aside"))
        + paragraph(run("D"), style="Step")
        + item("E", 1, 1)
        + item("F", 2)
        + item("G", 2),
        ["3. A", "3(a) B", "3(b) C", "Aside", "4. D", "4(a) E", "1. F", "2. G"],
    ),
    "equations": (
        paragraph(
            run("Add "),
            f"<m:oMath><m:r><m:t>2</m:t></m:r>{math('f', num='1', den='x+1')}</m:oMath>",
            run(" to 10"),
            run("1", '<w:vertAlign w:val="superscript"/>'),
            run("2", '<w:b/><w:vertAlign w:val="superscript"/>'),
        )
        + paragraph(
            f"<m:oMathPara><m:oMath>{math('rad', e='2')}{math('sSub', e='a', sub='i')}</m:oMath></m:oMathPara>"
        ),
        ["Add 2 1/(x+1) to 10^12", "√(2)a_i"],
    ),
    "box": (paragraph(run("It goes "), BOX.format(paragraph(run("Boxed."))), run("on.")), ["It goes on.", "Boxed."]),
    "code": (paragraph(run("if a:"), style="C") + paragraph(run("  b()"), style="C"), ["if a:\n  b()"]),
    "short row": (
        f"<w:tbl><w:tr><w:trPr><w:tblHeader/></w:trPr>{CELLS[0]}{CELLS[1]}</w:tr>"
        f'<w:tr><w:trPr><w:gridBefore w:val="1"/></w:trPr>{CELLS[2]}</w:tr></w:tbl>',
        ["Boat: Punt", "Dock"],
    ),
    "contents": (paragraph(run("Pay 3"), style="T") + paragraph(run("Pay")), ["Pay"]),
}


@pytest.mark.parametrize("name", WORD)
def test_a_word_document_is_read_as_it_is_shown(tmp_path, name):
    body, blocks = WORD[name]
    assert read(tmp_path, "a.docx", word(body, STYLES, NUMBERING))[0] == blocks


def test_a_word_table_keeps_its_header_and_merged_cells_and_the_page_header_is_counted(tmp_path):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Harbour rules"
    table = document.add_table(3, 2, "Light Shading")
    for cell, text in zip(table._cells, ("Dock", "Boat", "East", "Skiff", "", "Punt"), strict=True):
        cell.text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    assert read(tmp_path, "a.docx", saved(document)) == (
        ["Dock: East | Boat: Skiff", "Dock: East | Boat: Punt"],
        {"in running heads and page numbers": 2},
    )


def test_slides_are_read_from_the_top_down_with_their_tables_numbers_and_equations(tmp_path):
    deck = pptx.Presentation()
    slide, hidden = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in range(2))
    slide.shapes.title.text, hidden.shapes.title.text = "Boats", "Old boats"
    hidden.element.set("show", "0")
    slide.notes_slide.notes_text_frame.text = "Speak up here"
    table = slide.shapes.add_table(2, 2, 0, 5_000_000, 99, 99).table
    for cell, text in zip(table.iter_cells(), ("Boat", "Seats", "Punt", "2"), strict=True):
        cell.text = text
    frame = slide.shapes.add_group_shape().shapes.add_textbox(0, 2_000_000, 99, 99).text_frame
    frame.text = "Take 10\nRow "
    for own in frame.paragraphs:
        etree.SubElement(own._p.get_or_add_pPr(), pptx.oxml.ns.qn("a:buAutoNum"), type="alphaLcParenR")
    for text, setting in {"3": ("baseline", "30000"), " oars": ("strike", "sngStrike")}.items():
        added = frame.paragraphs[0].add_run()
        added.text = text
        added.font._element.set(*setting)
    frame.paragraphs[1]._p.append(etree.fromstring(f"<m {NAMESPACES}><m:oMath>{math('f', num=3, den=4)}</m:oMath></m>"))
    assert read(tmp_path, "a.pptx", saved(deck)) == (
        ["Boats", "a) Take 10^3", "b) Row 3/4", "Boat: Punt | Seats: 2"],
        {"in speaker notes": 3, "struck or deleted": 1, "hidden": 2},
    )


def slide_of(*boxes):
    """Each box is its column and row, in inches, and its text."""
    deck = pptx.Presentation()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    for left, top, text in boxes:
        shapes.add_textbox(*(int(914_400 * inches) for inches in (left, top, 2.9, 0.9))).text = text
    return deck, list(shapes)


LONG = "Wear the orange vest at all times in the yard"


@pytest.mark.parametrize(
    "boxes",
    [
        [(0, 0, "Do"), (0, 1, "Walk\nLook"), (3, 0.1, "Do not"), (3, 1.1, "Run\nShout"), (6, 0, "Ask"), (6, 1, "Why")],
        [
            (0, 0, "Do"),
            (0, 1, LONG),
            (3, 0, "Do not"),
            (3, 1, "Run"),
            (0, 2, "May"),
            (0, 3, LONG),
            (3, 2, "Must"),
            (3, 3, "Eat"),
        ],
        [(0, 0, "Monday"), (3, 0, "Closed"), (0, 1, "Tuesday"), (3, 1, LONG)],
    ],
    ids=["columns", "cards", "rows"],
)
def test_text_on_a_slide_stays_with_its_heading_or_label(tmp_path, boxes):
    deck, _ = slide_of(*boxes[::-1])
    assert read(tmp_path, "a.pptx", saved(deck))[0] == "\n".join(text for _, _, text in boxes).split("\n")


def test_text_beside_a_slide_or_in_the_colour_behind_it_is_left_out(tmp_path):
    deck, (_, _, white, on_blue) = slide_of((0, 0, "Seen"), (12, 0, "Parked"), (0, 2, "White"), (0, 4, "On blue"))
    on_blue.fill.solid()
    on_blue.fill.fore_color.rgb = RGBColor(0, 0, 99)
    for shape in (white, on_blue):
        shape.text_frame.paragraphs[0].runs[0].font.color.rgb = RGBColor(255, 255, 255)
    assert read(tmp_path, "a.pptx", saved(deck)) == (["Seen", "On blue"], {"hidden": 2})


def test_code_on_a_slide_keeps_its_lines(tmp_path):
    deck = pptx.Presentation()
    line = deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_textbox(0, 0, 9, 9).text_frame.paragraphs[0]
    line.text = "if a:\v  b()"
    for part in line.runs:
        part.font.name = "Consolas"
    assert read(tmp_path, "a.pptx", saved(deck))[0] == ["if a:\n  b()"]
