"""Reads an EPUB book: its HTML pages, in the order of its spine."""

import posixpath
import zipfile
from urllib.parse import unquote

from lxml import etree

from raybias.documents.blocks import Block, ProseFile
from raybias.documents.html.structure import from_html, page_text
from raybias.errors import InputError
from raybias.io.text_files import open_archive


def epub_blocks(file: ProseFile) -> list[Block]:
    book = zipfile.ZipFile(open_archive(file.path))
    index = etree.fromstring(book.read("META-INF/container.xml")).find(".//{*}rootfile").get("full-path")
    package, stored = etree.fromstring(book.read(index)), set(book.namelist())
    items = {item.get("id"): item for item in package.iterfind("{*}manifest/{*}item")}
    names = {
        key: posixpath.normpath(posixpath.join(posixpath.dirname(index), unquote(item.get("href").partition("#")[0])))
        for key, item in items.items()
    }
    spine = list(dict.fromkeys(entry.get("idref") for entry in package.iterfind("{*}spine/{*}itemref")))
    if "META-INF/encryption.xml" in stored:
        locked = etree.fromstring(book.read("META-INF/encryption.xml")).iterfind(".//{*}CipherReference")
        if {unquote(one.get("URI")) for one in locked} & {names[key] for key in spine}:
            raise InputError(f"{file.path}: is locked by DRM, so its text cannot be read")
    # The properties that matter are in ASCII, so a style sheet's encoding does not.
    sheets = {
        name: book.read(name).decode(errors="ignore")
        for name in names.values()
        if name.endswith(".css") and name in stored
    }
    blocks = []
    for key in spine:
        page = page_text(book.read(names[key]), f"{file.path}, {names[key]}", None)
        css = "".join(sheet for name, sheet in sheets.items() if posixpath.basename(name) in page)
        own = from_html(page, file, f", {posixpath.basename(names[key])}", css)
        if "nav" in items[key].get("properties", "").split():
            file.leave_out("in navigation", " ".join(block.text for block in own))
        else:
            blocks += own
    return blocks
