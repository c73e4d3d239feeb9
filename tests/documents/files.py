"""Writes small documents of each format, and reads them back."""

import io
import zipfile

import docx
from docx.oxml import parse_xml

from raybias.documents.blocks import ProseFile
from raybias.documents.formats import read_blocks

NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math" xmlns:v="urn:schemas-microsoft-com:vml"'
)


def read(folder, name, content):
    """The texts of a file's blocks, and the words that were left out, by reason."""
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    file = ProseFile(folder / name)
    return [block.text for block in read_blocks(file)], dict(file.left_out)


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def word(body, styles="", numbering=""):
    document = docx.Document()
    parents = (document.element.body, document.styles.element, document.part.numbering_part.element)
    for parent, xml in zip(parents, (body, styles, numbering), strict=True):
        parent[:] = parse_xml(f"<w:body {NAMESPACES}>{xml}</w:body>")
    return saved(document)


def epub(pages, **others):
    """The pages are stored and listed in the reverse of their order in the spine."""
    names = [f"p {number}.xhtml" for number in range(len(pages))]
    items = [f'<item id="{name[2:]}" href="{name.replace(" ", "%20")}"/>' for name in names[::-1]]
    items += [f'<item id="{name}" href="{name}"/>' for name in others if name.endswith(".css")]
    spine = "".join(f'<itemref idref="{name[2:]}"/>' for name in names)
    head = '<?xml version="1.0"?><html><head><title/><link href="a.css"/><script src="a.js"/></head>'
    return zipped(
        {
            "META-INF/container.xml": '<container><rootfile full-path="book/a.opf"/></container>',
            "book/a.opf": f"<package><manifest>{''.join(items)}</manifest><spine>{spine}</spine></package>",
            **{
                f"book/{name}": f"{head}<body>{page}</body></html>"
                for name, page in [*zip(names, pages, strict=True)][::-1]
            },
            **{name if "/" in name else f"book/{name}": content for name, content in others.items()},
        }
    )


def text(x, y, string, size=10, font="Plain", matrix="1 0 0 1", state=""):
    return f"q BT {state} /{font} {size} Tf {matrix} {x} {y} Tm ({string}) Tj ET Q\n"


def column(x, y, lines, **options):
    return [text(x, y - 12 * number, line, **options) for number, line in enumerate(lines)]


def pdf(*pages, fields=()):
    """Each page is a list of drawing commands. The font Hebrew has its alphabet at A to [, and Bad names no letters.

    `fields` are the dictionaries of the first page's annotations.
    """
    simple = "<</Type/Font/Subtype/Type1/BaseFont/{}{}>>"
    hebrew = "/Encoding<</Differences[65" + "".join(f"/uni{0x5D0 + n:04X}" for n in range(27)) + "]>>"
    hebrew += f"/FirstChar 32/LastChar 91/Widths[{'500 ' * 60}]"
    fonts = {
        "Plain": simple.format("Helvetica", ""),
        "Bold": simple.format("Helvetica-Bold", ""),
        "Italic": simple.format("Times-Italic", ""),
        "Code": simple.format("Courier", ""),
        "Hebrew": simple.format("Ivrit", hebrew),
        "Bad": "<</Type/Font/Subtype/Type0/BaseFont/X/Encoding/Identity-H/DescendantFonts"
        "[<</Type/Font/Subtype/CIDFontType2/BaseFont/X>>]>>",
    }
    resources = "<</Font<<" + "".join(f"/{name}{font}" for name, font in fonts.items()) + ">>>>"
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    annotations = " ".join(f"{4 + 2 * len(pages) + number} 0 R" for number in range(len(fields)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[{annotations}]>>>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        resources,
    ]
    for stream in map("".join, pages):
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources 3 0 R/Contents {len(objects) + 2} 0 R"
            f"/Annots[{annotations * (len(objects) == 3)}]>>"
        )
        objects.append(f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream")
    objects += [f"<</Type/Annot{field}>>" for field in fields]
    numbered = "".join(f"{number} 0 obj\n{body}\nendobj\n" for number, body in enumerate(objects, start=1))
    return f"%PDF-1.4\n{numbered}trailer\n<</Root 1 0 R>>\n%%EOF".encode("latin-1")
