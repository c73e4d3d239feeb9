"""Checks an endpoint that the user typed."""

import re
from urllib.parse import urlsplit


def is_plain_url(text: str, may_set: str | None = None) -> bool:
    """Well formed, and with no place for a key, since endpoints are shown and stored.

    `may_set` names the one parameter that its query may hold.
    """
    try:
        url = urlsplit(text)
        plain_query = not url.query or bool(may_set and re.fullmatch(rf"{may_set}=[\w.-]+", url.query))
        return (
            url.scheme in ("http", "https")
            and bool(url.hostname)
            and url.port != 0
            and plain_query
            and not url.username
        )
    except ValueError:
        return False
