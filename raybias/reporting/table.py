"""One table, rendered for the terminal, as CSV, Markdown, LaTeX or a DataFrame. In each, text stays text."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import rich.box
import rich.table

from raybias.reporting.terminal import printable
from raybias.scoring.bootstrap import Estimate
from raybias.scoring.by_position import Figures

if TYPE_CHECKING:
    from pandas import DataFrame

_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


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
        kept = [n for n in range(len(self.columns)) if any(shown(row[n]) for row in self.rows)]
        return Table([self.columns[n] for n in kept], [[row[n] for n in kept] for row in self.rows])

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
        # The braces keep a leading bracket or star from being read as an argument of the line break before it.
        head, *body = (
            "{}" + " & ".join("".join(_LATEX.get(char, char) for char in shown(cell)) for cell in row) + r" \\"
            for row in self._lines()
        )
        alignment = "".join("l" if self.holds_text(n) else "r" for n in range(len(self.columns)))
        lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}"]
        return "\n".join(lines) + "\n"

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

    def _holds(self, column: int, kind: type) -> bool:
        return any(isinstance(row[column], kind) for row in self.rows)

    def _lines(self) -> list[Sequence[Cell]]:
        return [self.columns, *self.rows]


def _inert(value: object) -> object:
    """A spreadsheet runs text that starts as a formula does."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
