from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from raybias.corpus.formats.number_formats import formatted

ACCOUNTING = r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)'


@pytest.mark.parametrize(
    ("number", "code", "shown"),
    [
        ("0.25", r"0\ %", "25 %"),
        ("25", r"0\%", "25%"),
        ("2.5", "0", "3"),
        ("1200", "General", "1200"),
        ("-1.5", 'General" kg"', "-1.5 kg"),
        ("-0.001", "0.00", "0.00"),
        ("0.5", "#.##", ".5"),
        ("12.5", ".00", "12.50"),
        ("1.5", "0.0##", "1.5"),
        ("-1234.5", '"$"#,##0.00', "-$1,234.50"),
        ("1234567.891", r"#,##0.00\ [$€-407]", "1,234,567.89 €"),
        ("-1200", "#,##0_);[Red](#,##0)", "(1,200)"),
        ("1200", ACCOUNTING, "$1,200.00"),
        ("0", ACCOUNTING, "$-"),
        ("12345678", '0.0,," M"', "12.3 M"),
        ("12345678", "#,##0,", "12,346"),
        ("12345678", "000-00-0000", "012-34-5678"),
        ("5551234", "[<=9999999]###-####;(###) ###-####", "555-1234"),
        ("2125551234", "[<=9999999]###-####;(###) ###-####", "(212) 555-1234"),
        ("99999", "0.00E+00", "1.00E+05"),
        ("0.00123", "0.0E+0", "1.2E-3"),
        ("1.75", "# ?/?", "1 3/4"),
        ("0.5", "# ?/8", "4/8"),
        ("3", '0" a;b 0"', "3 a;b 0"),
    ],
)
def test_a_number_is_written_as_its_format_shows_it(number, code, shown):
    assert formatted(Decimal(number), code) == shown


@pytest.mark.parametrize("code", ["[DBNum1]0", "##0.0E+0", "[<0]0"])
def test_a_format_that_is_not_understood_is_not_guessed(code):
    with pytest.raises(ValueError, match=r"not known|notation|condition"):
        formatted(Decimal(12345), code)


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(-(10**14), 10**14))
def test_thousands_are_grouped_as_python_groups_them(cents):
    number = Decimal(cents) / 100
    assert formatted(number, "#,##0.00") == f"{number:,.2f}"
