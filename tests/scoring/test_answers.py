import pytest
from hypothesis import given
from hypothesis import strategies as st

from raybias.scoring.answers import exact_match, f1, match, overlap, squad2_answers

DIFFERENT = [
    ("15", "1.5"), ("5", "-5"), ("5", "\u22125"), ("5", ".5"), ("15", "1-5"), ("15", "1 5"),
    ("12", "1/2"), ("1030", "10:30"), ("15", "1,5"), ("125", "0,125"), ("104", "10⁴"), ("11/2", "1½"),
    ("$5", "-$5"), ("1e3", "1e-3"), ("C", "C++"), ("C#", "C++"), ("B-", "B+"), ("B", "B-"), ("A", "A*"),
    ("A-", "A"), ("net", ".NET"), ("5%", "$5"), ("€5", "$5"), ("<5", ">5"), ("5'", '5"'),
    ("x = 1", "x != 1"), ("force", "--force"), ("", "A"), ("", "The"), ("", "?"), ("!", "?"),
    ("the", "A"), ("vitamin", "vitamin A"), ("5", "A 5"), ("काम", "कीमा"), ("5度", "-5度"),
    ("零下5度", "零下-5度"), ("100200", "100\uff0c200"), ("Lima", ""),
    ("150 pounds", "1.50 pounds"), ("4 degrees", "-4 degrees"), ("5 mW", "5 MW"), ("mW", "MW"), ("in mW", "in MW"),
    ("5ms", "5Ms"), ("100 Mb", "100 MB"), ("8 Gbps", "8 GBps"), ("-r", "-R"), ("ls -la", "ls -lA"), ("%m", "%M"),
    (r"\d", r"\D"), ("$450", "$45"), ("version 1.10", "version 1.1"), ("3.10", "3.1"), ("1.0.0", "1.0"),
    ("Python 3.10 is needed", "Python 3.1 is needed"), ("fifteen", "50"), ("1.000", "1"), ("minus 4", "4"),
    ("5 million", "5"), ("10.0.0.1", "10.1"), ("2 mM", "2 mm"), ("5 mS", "5 ms"), ("5 mbar", "5 Mbar"),
    ("5 pW", "5 PW"), ("5 mT", "5 MT"), ("chmod +x", "chmod +X"), ("../a", "./a"),
]  # fmt: skip
SAME = [
    ("O'Neil", "O\u2019Neil"), ("“Lima”", "lima."), ("**Lima**", "`Lima`"), ('"5"', "5"),
    ("(B+)", "b+."), ("The  night porter!", "a night porter"), ("U.S.", "US"), ("e-mail", "email"),
    ("well-known", "well known"), ("1,000", "1000"), ("5 %", "5%"), ("5km", "5 km"), ("\u22125", "-5"),
    (".5", "0.5"), ("15.", "15"), ("1990\u20131995", "1990 - 1995"), ("10⁴", "10^4"), ("½", "1/2"),
    ("Straße", "STRASSE"), ("é", "e\u0301"), ("北京\uff0c上海。", "北京、上海"), ("《红楼梦》", "红楼梦"),
    ("\uff11\uff15 元", "15元"), ("है।", "है"), ("", ""), ("COVID-19", "covid 19"), ("- Lima", "Lima"),
    ("Lima—Peru", "Lima, Peru"), ("$45", "$45.00"), ("12.50 euros", "12.5 euros"), ("7.0 hours", "7 hours"),
    ("£1,200.50", "£1200.5"), ("2.50%", "2.5 percent"), ("fifty", "50"), ("Twenty-five days", "25 days"),
    ("a hundred and five", "105"), ("1.5 million", "1,500,000"), ("five million", "5 million"), ("first", "1st"),
    ("minus four degrees", "-4 degrees"), ("500 mL", "500 ml"), ("5 KM", "5 km"), ("5 PM", "5 pm"),
    ("Ms Quill", "ms quill"), ("MS Word", "ms word"), ("X-Ray", "x-ray"), ("5 MHz", "5MHZ"), ("50% Off", "50% off"),
    ("Only 12.50 euros", "only 12.5 euros"), ("EUR 12.50", "EUR 12.5"), ("09:00", "9:00"),
]  # fmt: skip


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_a_mark_that_carries_meaning_tells_two_answers_apart(one, other):
    assert (match(one, [other]), match(other, [one])) == (0, 0)
    assert overlap(one, [other]) < 100


@pytest.mark.parametrize(("one", "other"), SAME)
def test_typography_does_not(one, other):
    assert (match(one, ["Oslo", other]), match(other, [one]), overlap(one, [other])) == (100, 100, 100)


@pytest.mark.parametrize(
    ("prediction", "answer", "expected"),
    [
        ("北京大学", "北京。", 200 / 3),
        ("iPhone 手机", "iPhone", 50),
        ("ภาษาไทย", "ไทย", 60),
        ("in the morning", "on the roof", 0),
        ("15 metres", "1.5 metres", 50),
        ("C", "C++", 0),
        (None, "", 0),
    ],
)
def test_overlap_counts_words_and_where_there_are_no_spaces_characters(prediction, answer, expected):
    assert overlap(prediction, [answer]) == pytest.approx(expected)


@given(st.text(max_size=20), st.text(alphabet="aA5 .,-+'\"*好", max_size=12))
def test_an_answer_matches_itself_and_scores_are_symmetric(one, other):
    assert match(one, [one]) == match(other, [f" {other}\n"]) == 100
    assert match(one, [other]) <= overlap(one, [other]) == overlap(other, [one]) <= 100
    assert match("", [other]) == 100 * (not other.strip())


def test_squads_rule_keeps_its_blind_spots():
    assert [exact_match(*case) for case in [("15", ["1.5"]), ("", ["A"]), ("O'Neil", ["O\u2019Neil"])]] == [100, 100, 0]


def test_two_empty_answers_overlap_only_in_squad_2():
    def scores(answers):
        return exact_match("", answers), f1("", answers)

    assert scores([".", "Lima"]) == scores(["."]) == (100, 0)
    assert scores(squad2_answers([".", "Lima"])) == (0, 0)
    assert scores(squad2_answers(["."])) == scores([""]) == (100, 100)
    assert f1("Lima", [""]) == 0
