"""Compares raybias's document readers with docling-slim, pdftext and trafilatura.

    python benchmarks/documents.py READER FOLDER

A reader's library need only be installed where it runs. If FOLDER has `expected.json` files, the cases that they list
are scored. The score is lenient, since the libraries cut no sentences: it ignores titles, and takes a table in
Markdown to keep its headers.
"""

import json
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

ALL = (".pdf", ".html", ".docx", ".pptx", ".md", ".mdx", ".epub")


def reader(name: str) -> tuple[tuple[str, ...], Callable[[Path], str]]:
    """The suffixes that it reads, and its text of a file."""
    if name == "pdftext":
        extraction = import_module("pdftext.extraction")
        return (".pdf",), lambda path: extraction.plain_text_output(str(path))
    if name == "trafilatura":
        extract, options = import_module(name).extract, {"include_comments": False, "favor_recall": True}
        return (".html",), lambda path: extract(path.read_bytes(), output_format="markdown", **options) or ""
    if name == "docling":  # without its layout model
        docling = import_module("docling.document_converter")
        convert = docling.DocumentConverter(format_options={"pdf": docling.NativePdfFormatOption()}).convert
        plain = {"escape_underscores": False, "escape_html": False, "image_placeholder": ""}
        return ALL, lambda path: convert(path).document.export_to_markdown(**plain)
    from raybias.documents.blocks import ProseFile
    from raybias.documents.formats import read_blocks

    return ALL, lambda path: "\n\n".join(block.text for block in read_blocks(ProseFile(path, note=lambda _: None)))


def is_right(output: str, case: dict[str, Any]) -> bool:
    text = " ".join(re.sub(r"~~.*?~~|\*\*|`|(?m:^(#+|-) (?!\[))", "", output).split())
    lines = [output] if "|---" in output else output.split("\n")
    return (
        all(wanted in text for wanted in (*case.get("must", ()), *case.get("sentences", ())))
        and not any(wrong in text for wrong in case.get("must_not", ()))
        and all(any(one in text for one in choices) for choices in case.get("any_of", ()))
        and all(any(all(part in line for part in parts) for line in lines) for parts in case.get("together", ()))
    )


def main(name: str, folder: Path) -> None:
    suffixes, read = reader(name)
    lists = folder.rglob("expected.json")
    cases = {one.parent / case["file"]: case for one in lists for case in json.loads(one.read_text("utf-8"))}
    for suffix in suffixes:
        paths = sorted(path for path in cases or folder.rglob("*") if path.suffix == suffix)
        start, outputs = time.process_time(), {}
        for path in paths:
            with suppress(Exception):  # each library has its own, and a file that fails counts as wrong
                outputs[path] = read(path)
        right = sum(is_right(output, cases[path]) for path, output in outputs.items() if cases)
        seconds, score = time.process_time() - start, f", {right} right" * bool(cases)
        print(f"{suffix}: {len(paths)} files, {len(outputs)} read{score}, {seconds:.1f} s of CPU")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
