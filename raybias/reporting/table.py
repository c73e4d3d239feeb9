"""One table, rendered for the terminal, as CSV, Markdown, LaTeX or a DataFrame. In each, text stays text."""

import csv
import io
import re
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any, Self

import rich.box
import rich.table

from raybias.reporting.terminal import printable
from raybias.scoring.by_position import Figures
from raybias.scoring.intervals import Estimate

if TYPE_CHECKING:
    from pandas import DataFrame

_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    **{char: char for char in "ßæÆøØłŁ°\u2013\u2014\u2018\u2019\u201c\u201d\u2026"},
}
_PAGE_WIDTH, _TEXT_WIDTH, _PAGE_LINES = 132, 26, 45  # the widths are in characters


@dataclass(frozen=True)
class Interval:
    """A figure with its 95% interval. A gain has the sign `+`."""

    value: float
    low: float
    high: float
    sign: str = ""

    @classmethod
    def of(cls, found: Estimate | None, sign: str = "") -> Self | None:
        if found is None or found.value is None or found.low is None or found.high is None:
            return None
        return cls(found.value, found.low, found.high, sign)

    def __str__(self) -> str:
        return f"{self.value:{self.sign}.1f} [{self.low:.1f}, {self.high:.1f}]"


class TwoDecimals(float):
    """A figure that one decimal would hide, such as a perplexity near 1."""


Cell = str | int | float | Interval | tuple[str, ...] | None  # a tuple holds remarks on the row
Row = dict[str, Cell]


def interval_of(figures: Figures | None, name: str, sign: str = "") -> Interval | None:
    return Interval.of(figures.estimate(name), sign) if figures else None


def shown(cell: Cell) -> str:
    if isinstance(cell, int | float):
        return f"{cell:,}" if isinstance(cell, int) else f"{cell:,.{2 if isinstance(cell, TwoDecimals) else 1}f}"
    return "" if cell is None else " ".join((", ".join(cell) if isinstance(cell, tuple) else str(cell)).split())


def wrapped(text: str, width: int) -> str:
    """On lines of this width. A recipe's name breaks after a plus."""
    if len(text) <= width:
        return text
    return "\n".join(
        textwrap.wrap(
            re.sub(r"(?<=\w)\+(?=\w)", "+\t", text),
            width,
            expand_tabs=False,
            replace_whitespace=False,
            break_on_hyphens=False,
        )
    ).replace("+\t", "+")


def _in_latex(char: str) -> str:
    """pdfLaTeX stops at a letter that its fonts lack, so there such a letter is shown as its code."""
    if char in _LATEX or (char.isascii() and char.isprintable()):
        return _LATEX.get(char, char)
    if (
        re.fullmatch("[a-zA-Z][\u0300-\u0304\u0308\u030a\u030c\u0327]", unicodedata.normalize("NFD", char))
        and char < "\u0180"
    ):
        return char
    return rf"\ifdefined\Umathchar {char}\else[U+{ord(char):04X}]\fi{{}}" if char.isprintable() else " "


def as_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(text.split()))


@dataclass(frozen=True)
class Table:
    """The first column names the rows."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @classmethod
    def of(cls, rows: Sequence[Row], headings: Mapping[str, str] | None = None) -> Self:
        """A column for each key of `headings`, or else for each key of the rows."""
        headings = headings or {key: key for row in rows for key in row}
        return cls(list(headings.values()), [[row.get(key) for key in headings] for row in rows])

    def holds_text(self, column: int) -> bool:
        return self._holds(column, str) or self._holds(column, tuple)

    def without_empty_columns(self) -> "Table":
        return self._with_columns([n for n in range(len(self.columns)) if any(shown(row[n]) for row in self.rows)])

    def records(self, separator: str = " ") -> list[dict[str, Any]]:
        """The rows as plain values. Numbers are unrounded, and an interval's ends get columns of their own."""
        records: list[dict[str, Any]] = [{} for _ in self.rows]
        for number, name in enumerate(self.columns):
            ends = ("low", "high") if self._holds(number, Interval) else ()
            for record, row in zip(records, self.rows, strict=True):
                cell = row[number]
                record[name] = shown(cell) if isinstance(cell, tuple) else getattr(cell, "value", cell)
                record |= {name + separator + end: getattr(cell, end, None) for end in ends}
        return records

    def dataframe(self) -> "DataFrame":
        from pandas import DataFrame

        return DataFrame(self.records("_"))

    def csv(self) -> str:
        file, records = io.StringIO(), self.records()
        lines = [records[0] if records else self.columns, *(record.values() for record in records)]
        csv.writer(file).writerows(map(_inert, line) for line in lines)
        return file.getvalue()

    def markdown(self) -> str:
        head, *body = (
            [as_markdown(shown(c)) if isinstance(c, str | tuple) else shown(c) for c in row] for row in self._lines()
        )
        rule = ["---" if self.holds_text(n) else "--:" for n in range(len(head))]
        return "".join(f"| {' | '.join(cells)} |\n" for cells in (head, rule, *body))

    def latex(self) -> str:
        """Parts that each fit a page. With the package graphicx, a part that is still too wide is shrunk."""
        tallest = max((wrapped(shown(cell), _TEXT_WIDTH).count("\n") for row in self.rows for cell in row), default=0)
        count = max(1, _PAGE_LINES // (1 + tallest))
        pages = (
            Table(self.columns, self.rows[start : start + count]) for start in range(0, len(self.rows) or 1, count)
        )
        return "\\par\\medskip\n".join(part._tabular() for page in pages for part in page.parts())

    def parts(self) -> list["Table"]:
        """Tables that each fit the width of a page, and begin with the column of names."""
        widths = [2 + self._width(n) for n in range(len(self.columns))]
        kept = [[0]]
        # Columns such as "EM at 1" and "EM at 2" stay together, if any part has room for them all.
        for _, run in groupby(range(1, len(widths)), lambda n: self.columns[n].rstrip("0123456789+")):
            together = list(run)
            fits = widths[0] + sum(widths[n] for n in together) <= _PAGE_WIDTH
            for some in [together] if fits else [[n] for n in together]:
                if len(kept[-1]) > 1 and sum(widths[n] for n in (*kept[-1], *some)) > _PAGE_WIDTH:
                    kept.append([0])
                kept[-1] += some
        return list(map(self._with_columns, kept))

    def for_terminal(self) -> rich.table.Table:
        """Remarks stand under the row's name, which keeps the table narrow."""
        table = rich.table.Table("", box=rich.box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
        others = [n for n in range(1, len(self.columns)) if not self._holds(n, tuple)]
        for n in others:
            table.add_column(printable(self.columns[n]), justify="right", no_wrap=True)
        for row in self.rows:
            name = "\n  ".join([shown(row[0]), *(remark for c in row if isinstance(c, tuple) for remark in c)])
            table.add_row(printable(name), *(printable(shown(row[n])) or "-" for n in others))
        return table

    def _with_columns(self, kept: Sequence[int]) -> "Table":
        return Table([self.columns[n] for n in kept], [[row[n] for n in kept] for row in self.rows])

    def _width(self, column: int) -> int:
        """In characters, once its heading and any long text are wrapped."""
        texts = [*self.columns[column].split(), *(shown(row[column]) for row in self.rows)]
        return min(_TEXT_WIDTH, max(map(len, texts), default=0))

    def _tabular(self) -> str:
        alignment = ["l" if self.holds_text(n) else "r" for n in range(len(self.columns))]
        widths = [max(self._width(n), 4) for n in range(len(self.columns))]

        def cell(text: str, column: int) -> str:
            lines = ["".join(map(_in_latex, line)) for line in wrapped(text, widths[column]).splitlines()]
            stacked = r"\\{}".join(lines)
            side = alignment[column]
            return rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{stacked}\end{{tabular}}" if len(lines) > 1 else stacked

        # The braces keep a leading bracket or star from being read as an argument of the line break before it.
        head, *body = (
            "{}" + " & ".join(cell(shown(c), n) for n, c in enumerate(row)) + r" \\" for row in self._lines()
        )
        opening = [
            r"{\providecommand{\resizebox}[3]{#3}\footnotesize\setlength{\tabcolsep}{4pt}\noindent",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join(alignment)}}}",
        ]
        return "\n".join([*opening, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}}}"]) + "\n"

    def _holds(self, column: int, kind: type) -> bool:
        return any(isinstance(row[column], kind) for row in self.rows)

    def _lines(self) -> list[Sequence[Cell]]:
        return [self.columns, *self.rows]


def _inert(value: object) -> object:
    """A spreadsheet runs text that starts as a formula does."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
