"""A report as one HTML file that loads nothing, and its charts and tables as files of their own."""

import base64
import hashlib
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from raybias.reporting.plot import saved
from raybias.reporting.report.viewer import as_script
from raybias.reporting.table import Table, shown


@dataclass(frozen=True)
class Section:
    name: str  # of its files
    heading: str
    note: str
    chart: Any | None = None
    table: Table | None = None
    viewer: dict[str, Any] | None = None

    def files(self, prefix: str = "") -> Iterator[tuple[str, bytes]]:
        name = prefix + self.name
        if self.chart:
            yield f"{name}.pdf", saved(self.chart, "pdf")
        if table := self.table:
            yield f"{name}.csv", table.csv().encode("utf-8-sig")  # without the mark, Excel misreads accents
            yield f"{name}.md", table.markdown().encode()
            note = "".join(f"% {line}\n" for line in textwrap.wrap(f"{self.note} It needs the package graphicx.", 100))
            yield f"{name}.tex", (note + table.latex()).encode()


@dataclass(frozen=True)
class Chapter:
    title: str
    verdict: str
    cautions: Sequence[str]
    facts: Sequence[str]
    sections: Sequence[Section]
    details: Sequence[str] = ()  # the paragraphs that follow the verdict
    commands: Sequence[tuple[str, str]] = ()  # each with what it is for
    terms: Sequence[tuple[str, str]] = ()  # each with its meaning


@dataclass(frozen=True)
class Report:
    chapters: Sequence[Chapter]

    def html(self) -> str:
        from jinja2 import Environment, StrictUndefined

        page, style, script = (
            Path(__file__).with_suffix(f".{end}").read_text("utf-8") for end in ("html", "css", "js")
        )
        environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        # A chart is an image, in which nothing can run.
        environment.filters |= {"shown": shown, "as_script": as_script, "svg": lambda c: _base64(saved(c, "svg"))}
        digest = _base64(hashlib.sha256(script.encode()).digest())
        template = environment.from_string(page)
        return template.render(chapters=self.chapters, style=style, script=script, digest=digest)

    def files(self) -> Iterator[tuple[str, bytes]]:
        for number, chapter in enumerate(self.chapters, start=1):
            for section in chapter.sections:
                yield from section.files(f"{number}-" * (len(self.chapters) > 1))


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
