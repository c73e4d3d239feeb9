"""Which reader reads which kind of file."""

from pkgutil import resolve_name

from raybias.documents.blocks import Block, ProseFile, tidied
from raybias.documents.outline import mended
from raybias.io.text_files import check_file_size, reading, suffix_of

MAX_PROSE_BYTES = 200 * 1024**2

# By name, so that a library is imported only when a file needs it.
_READERS = {
    ".txt": ("text", "plain_text:text_blocks"),
    **dict.fromkeys((".md", ".markdown", ".mdx"), ("Markdown", "markdown:markdown_blocks")),
    ".rst": ("reStructuredText", "rst:rst_blocks"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), ("HTML", "html.structure:html_blocks")),
    ".docx": ("a Word document", "office.word:word_blocks"),
    ".pptx": ("a PowerPoint file", "office.slides:slide_blocks"),
    ".epub": ("an EPUB book", "epub:epub_blocks"),
    ".pdf": ("a PDF", "pdf.structure:pdf_blocks"),
}
PROSE_SUFFIXES = tuple(_READERS)
_READERS[".csv"] = ("a Notion database", "plain_text:database_blocks")


def read_blocks(file: ProseFile) -> list[Block]:
    path = file.path
    check_file_size(path, MAX_PROSE_BYTES)
    kind, name = _READERS[".rst" if ".rst.txt" in path.name else suffix_of(path)]  # Sphinx's copy of a source
    reader = resolve_name(f"{__package__}.{name}")
    with reading(path, kind):
        return mended(list(tidied(reader(file), file)), file)
