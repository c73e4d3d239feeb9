from itertools import chain

import pytest

from raybias.corpus.importer import Importer
from raybias.errors import InputError
from tests.documents.files import column, pdf, read, text

LEFT = ["The ferry leaves the north", "pier at six and calls at the", "island before it turns to"]
MIDDLE = ["the harbour, where the crew", "are changed and the mail is", "put ashore for the van that"]
RIGHT = ["takes it over the hills to the", "town and the farms that lie", "along the road to the coast."]
ALL = " ".join([*LEFT, *MIDDLE, *RIGHT])
COLUMNS = [column(x, 700, lines) for x, lines in ((50, LEFT), (220, MIDDLE), (390, RIGHT))]
START, END = "The ferry leaves the north pier at six and it calls at the", "island before it turns for home."
WHOLE = f"{START} {END}"
SLANTED, PALE = "0.7 0.7 -0.7 0.7", "0.8 g"


def raised(before, mark, after=""):
    return f"BT /Plain 10 Tf 50 700 Td ({before}) Tj /Plain 6 Tf 4 Ts ({mark}) Tj /Plain 10 Tf 0 Ts ({after}) Tj ET\n"


def over_two_pages(first, second=()):
    return [[text(50, 700, START), *first], [text(50, 700, END), *second]]


STAMPED = [text(50, 770, "Ferry handbook", 14, "Bold"), text(50, 40, "For staff only.")]
GERMAN = ["Das Tor wird am Morgen von dem", "Pfarrer aufgemacht und bis zum", "Abend nicht wieder geschlossen."]
BOATS, ROOMS = [("Boat", "Seats"), ("Punt", "2"), ("Skiff", "4")], [("Room", "Beds"), ("Loft", "3"), ("Hall", "9")]
BOTH = ["Boat: Punt | Seats: 2", "Boat: Skiff | Seats: 4", "Room: Loft | Beds: 3", "Room: Hall | Beds: 9"]


def table(x, rows):
    return [text(x, 700 - 14 * n, left) + text(x + 80, 700 - 14 * n, right) for n, (left, right) in enumerate(rows)]


CASES = {
    "italic ff": ([[text(50, 700, "staff switch off", font="Italic")]], ["staff switch off"]),
    "tables side by side": ([[*table(50, BOATS), *table(210, ROOMS)]], BOTH),
    "tables far apart, stored by line": ([[*chain(*zip(table(50, BOATS), table(350, ROOMS), strict=True))]], BOTH),
    "tables under titles, stored by line": (
        [
            [
                text(50, 716, "Boats"),
                text(210, 716, "Rooms"),
                *chain(*zip(table(50, BOATS), table(210, ROOMS), strict=True)),
            ]
        ],
        ["Boats", *BOTH[:2], "Rooms", *BOTH[2:]],
    ),
    "unseen": (
        [
            [
                *(text(50, 700, WHOLE), text(50, 680, "White words", state="1 g"), text(50, 660, "Tiny words", 0.5)),
                *(text(-300, 640, "Off the page"), text(50, 620, "Painted over"), "q 1 g 40 610 200 30 re f Q\n"),
            ]
        ],
        [WHOLE],
    ),
    "white on a colour": (
        [["0 0 0.4 rg 40 690 200 30 re f\n", text(50, 700, "I fill 11 - all.", state="1 g")]],
        ["I fill 11 - all."],
    ),
    "blacked out": ([[text(50, 700, "Pay 5,000 now.", font="Code"), "73 697 32 12 re f\n"]], ["Pay \u2588 now."]),
    "contents without dots": (
        [
            [text(50, 730, "Contents", 18), *table(50, [("Routes", "2"), ("Fares", "2")])],
            [text(50, 730, "Routes", 14), text(50, 700, WHOLE)],
        ],
        ["Routes", WHOLE],
    ),
    "German columns": (
        [[*chain(*zip(column(50, 700, GERMAN), column(320, 700, GERMAN), strict=True))]],
        [" ".join(GERMAN)] * 2,
    ),
    "a mark typed on the line": (
        [[text(50, 700, START.replace("six", "six[1]")), text(50, 60, "[1] In summer.", 8)], [text(50, 700, END)]],
        [WHOLE],
    ),
    "small print amid a sentence": (
        over_two_pages([text(50, 60, "Source: the crew.", 8)]),
        [WHOLE, "Source: the crew."],
    ),
    "a large head on every page": (over_two_pages(STAMPED, STAMPED), [WHOLE]),
    "a head that names the chapter": (
        over_two_pages([text(50, 770, "Ferry handbook | Routes")], [text(50, 770, "Ferry handbook | Fares")]),
        [WHOLE],
    ),
    "a page number in German": (over_two_pages([text(50, 40, "Seite 1 von 2")]), [WHOLE]),
    "a stamp on one page": (over_two_pages([text(150, 400, "DRAFT COPY", 28)]), [WHOLE]),
    "a small pale watermark": (over_two_pages(*[[text(150, 400, "Ferry Ltd", 28, state=PALE)]] * 2), [WHOLE]),
    "struck high": ([[text(50, 700, "closed open"), "50 705.2 29 0.4 re f\n"]], ["open"]),
    "a narrow letter printed twice": ([[text(50, 700, "l"), text(51.1, 700, "l"), text(52.3, 700, "ow")]], ["low"]),
    "columns": ([[*chain(*COLUMNS)]], [ALL]),
    "columns stored by line": (
        [[text(50, 740, "The ferry", 16), *chain(*zip(*COLUMNS, strict=True))]],
        ["The ferry", ALL],
    ),
    "columns stored backward": ([[*chain(*COLUMNS[::-1])]], [ALL]),
    "hyphens": (
        [
            column(
                50,
                700,
                ["The main-", "tenance of a fire-", "resistant zor-", "blat by Anglo-", "Saxons in 1990-", "1995."],
            )
        ],
        ["The maintenance of a fire-resistant zorblat by Anglo-Saxons in 1990-1995."],
    ),
    "right to left": ([[text(300, 700, "FED 12 CBA", font="Hebrew")]], ["אבג 12 דהו"]),
    "right to left, word by word": (
        [[text(300, 700, "CBA", font="Hebrew"), text(281, 700, "FED", font="Hebrew")]],
        ["אבג דהו"],
    ),
    "both directions": (
        [
            [
                text(100, 700, "\\(IHG\\) FED", font="Hebrew"),
                text(149, 700, "Big Ben"),
                text(188, 700, "CBA", font="Hebrew"),
            ]
        ],
        ["אבג Big Ben דהו (זחט)"],
    ),
    "printed by a browser": ([[text(20, 780, "1/2/26, 9:00", 8), text(50, 700, WHOLE)]], [WHOLE]),
    "doubled": (
        [
            [
                text(50 + 6 * n + shift, 700, letter, font="Code")
                for n, letter in enumerate("all 55")
                for shift in (0, 0.9)
            ]
        ],
        ["all 55"],
    ),
    "shadow": ([[text(50, 700, START), text(51, 699, START)]], [START]),
    "power": ([[raised("It holds 10", "4", " cells.")]], ["It holds 10^4 cells."]),
    "footnote": (
        [
            [raised("It has 40", "1", " seats."), text(50, 670, START), *column(50, 90, ["1 Seen in", "May."], size=8)],
            [text(50, 700, END)],
        ],
        ["It has 40 seats.", WHOLE],
    ),
    "typed mark": (
        [[text(50, 700, "It has 40* seats in all."), text(50, 90, "* Or so.", 8)]],
        ["It has 40 seats in all."],
    ),
    "small print": ([[text(50, 700, WHOLE), text(50, 90, "2 dogs may come.", 8)]], [WHOLE, "2 dogs may come."]),
    "running heads": (
        [
            [text(50, 650, "Ferry guide"), text(50, 600, line), text(50, 200, f"Issue 4, page {n + 7}")]
            for n, line in enumerate([START, END])
        ],
        [WHOLE],
    ),
    "like lines": ([[text(50, 700, f"Fare: {n} coins")] for n in (30, 45)], ["Fare: 30 coins", "Fare: 45 coins"]),
    "last figure": ([[text(50, 700, "Total"), text(50, 660, "1500")]], ["Total", "1500"]),
    "slanted watermark": (
        [[text(50, 700, line), text(99, 300, "DRAFT", 60, matrix=SLANTED)] for line in (START, END)],
        [WHOLE],
    ),
    "level watermark": (
        [[text(50, 700, line), text(99, 300, "DRAFT", 60, state=PALE)] for line in (START, END)],
        [WHOLE],
    ),
    "turned page": (
        [[text(100 + 12 * n, 50, line, matrix="0 1 -1 0") for n, line in enumerate([START, END])]],
        [WHOLE],
    ),
    "struck": (
        [[text(50, 700, "Get 20 25 days.", font="Code"), "74 703 m 86 703 l S 92 698 m 104 698 l S"]],
        ["Get 25 days."],
    ),
    "invisible": ([[text(50, 700, WHOLE), text(50, 600, "Hire me", state="3 Tr")]], [WHOLE]),
    "recognised scan": ([[text(50, 700, WHOLE, state="3 Tr")]], [WHOLE]),
    "table": (
        [[*column(50, 700, ["Boat", "Punt", "Skiff", "Row on."]), *column(150, 700, ["Seats", "2", "4"])]],
        ["Boat: Punt | Seats: 2", "Boat: Skiff | Seats: 4", "Row on."],
    ),
    "code": (
        [[text(50, 700, WHOLE), text(50, 680, "if a:", font="Code"), text(62, 668, "b.c", font="Code")]],
        [WHOLE, "if a:\n  b.c"],
    ),
    "contents": ([[text(50, 700, "Ferries . . . . . . . 2")], [text(50, 700, WHOLE)]], [WHOLE]),
    "prices": ([[text(50, 700, "Tea ........ 30")]], ["Tea ........ 30"]),
}


@pytest.mark.parametrize("name", CASES)
def test_a_pdf_is_read_as_it_is_shown(tmp_path, name):
    pages, blocks = CASES[name]
    assert read(tmp_path, "a.pdf", pdf(*pages))[0] == blocks


def test_a_form_is_read_with_what_was_typed_ticked_and_chosen(tmp_path):
    lines = {700: "A rent of ______ crowns.", 660: "Pets:    Yes    No", 620: "Room:", 580: "Signed:"}
    fields = [
        "/Subtype/Widget/FT/Tx/T(a)/V(1,100)/Rect[109 696 146 710]",
        "/Subtype/Widget/FT/Tx/T(b)/V(secret)/F 2/Rect[300 696 346 710]",
        "/Subtype/Widget/FT/Btn/T(c)/AS/Off/Rect[90 658 100 668]",
        "/Subtype/Widget/FT/Btn/T(d)/V/Yes/AS/Yes/Rect[132 658 142 668]",
        "/Subtype/Widget/FT/Ch/Ff 131072/T(e)/Opt[[(l)(Loft)][(h)(Hall)]]/V(h)/Rect[120 616 200 630]",
        "/Subtype/FreeText/Contents(Ann Lee)/Rect[120 576 200 590]",
    ]
    file = pdf([text(50, y, line, font="Code") for y, line in lines.items()], fields=fields)
    assert read(tmp_path, "a.pdf", file)[0] == [
        "A rent of 1,100 crowns.",
        "Pets: \u2610 Yes \u2612 No",
        "Room: Hall",
        "Signed: Ann Lee",
    ]


def test_short_cells_in_one_column_do_not_shuffle_the_other(tmp_path):
    cells = [*column(300, 664, "abcdefgh"), *column(400, 664, "12345678")]
    page = [*column(50, 700, [*LEFT, *MIDDLE, *RIGHT]), *column(300, 700, GERMAN), *cells]
    assert read(tmp_path, "a.pdf", pdf(page))[0][0] == ALL


def test_a_digit_that_its_font_draws_raised_is_a_power(tmp_path):
    """The code of `!` draws a raised 2, and the font names it as the digit."""
    names = "1 beginbfchar <21> <0032> endbfchar"
    font = b"/BaseFont/Helvetica/Encoding<</Differences[33/twosuperior]>>/ToUnicode 99 0 R>>"
    file = pdf([text(50, 700, "10! cells")]).replace(b"/BaseFont/Helvetica>>", font)
    file = file.replace(
        b"trailer", f"99 0 obj\n<</Length {len(names)}>>\nstream\n{names}\nendstream\nendobj\ntrailer".encode()
    )
    assert read(tmp_path, "a.pdf", file)[0] == ["10^2 cells"]


def test_a_bad_font_costs_only_its_own_text_and_its_page_is_named(tmp_path):
    bad, notes = text(50, 600, "".join(f"\\000{code}" for code in "7KHIHUU"), font="Bad"), []
    (tmp_path / "a.pdf").write_bytes(pdf([text(50, 700, WHOLE)], [bad], ["0 0 600 800 re f"]))
    assert Importer(note=notes.append).run([tmp_path]).documents[0].sentences == [WHOLE]
    assert "page(s) 3 hold no text" in notes[0]
    assert "page(s) 2 hold text in a font that does not name its letters" in notes[1]
    with pytest.raises(InputError, match=r"b\.pdf: its fonts do not say what their letters are"):
        read(tmp_path, "b.pdf", pdf([bad]))
