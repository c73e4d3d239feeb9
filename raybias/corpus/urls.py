"""Checks an endpoint that the user typed."""

from urllib.parse import urlsplit


def is_plain_url(text: str) -> bool:
    """Well formed, and with no place for a key, since endpoints are shown and stored."""
    try:
        url = urlsplit(text)
        return (
            url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0 and not (url.username or url.query)
        )
    except ValueError:
        return False
