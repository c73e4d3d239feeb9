"""A checksum at the end of a page, which shows wherever the page is copied whether someone has edited it."""

import hashlib

_OPENING = "<!-- raybias sha256 "


def sealed(page: str) -> str:
    return f"{page}{_OPENING}{hashlib.sha256(page.encode()).hexdigest()} -->\n"


def is_intact(content: bytes) -> bool | None:
    """None for a page with no checksum."""
    page, found, _ = content.decode(errors="replace").rpartition(_OPENING)
    return sealed(page).encode() == content if found else None
