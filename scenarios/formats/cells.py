"""Writing CSV in which names stay text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable

# Apostrophes already in front are guarded too, so that `unguard` can tell them from its own.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@])")


def guard(text: str) -> str:
    """The text, behind an apostrophe if a spreadsheet would take it for a formula."""
    return "'" + text if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    """The inverse of `guard`."""
    return text[1:] if text[:1] == "'" and _FORMULA.match(text) else text


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    """The rows as UTF-8 CSV. Every string is guarded, so pass numbers as numbers; None is an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [guard(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    content = text.getvalue()
    # Excel needs the byte order mark to see UTF-8; where all is ASCII, it would only trouble other readers.
    return content.encode("ascii" if content.isascii() else "utf-8-sig")
