"""A sheet is rows of cells, each as the text that it shows. A lone CSV file is one sheet without a name."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.tables.header import NO_HEADER, SEARCHED_ROWS, HeaderRank, find_header
from bidspan.scenarios.model.limits import MAX_FILE_BYTES

UNCALCULATED = "a formula without a value"
BROKEN = re.compile(rf"#[A-Z][A-Z/0_]+[!?]|#N/A|Err:\d+|{UNCALCULATED}")
"""What stands in a cell whose formula failed, or was never calculated."""


class Sheet(NamedTuple):
    """`top` holds the rows in which to look for a header, and `below(row)` gives all that follow one."""

    name: str | None
    top: list[list[str]]
    below: Callable[[int], Iterator[list[str]]]
    usual_mark: str = "."
    """The decimal mark that is usual in this kind of file."""
    struck: frozenset[int] = frozenset()
    """The rows that are struck through, counted from 1."""


def column_letters(column: int) -> str:
    """As a spreadsheet names a column, counted from 0.

    >>> column_letters(0), column_letters(27)
    ('A', 'AB')
    """
    earlier, last = divmod(column, 26)
    return (column_letters(earlier - 1) if earlier else "") + chr(ord("A") + last)


def separator(text: str, weakest: HeaderRank = HeaderRank.UNKNOWN_TITLES) -> str | None:
    """The separator under which the text has the most convincing header, of that rank or better."""
    ranked = []
    lines = text[:1_000_000].splitlines()[:SEARCHED_ROWS]
    for mark in ",;\t|":
        rows = [next(csv.reader([line[:100_000]], delimiter=mark, skipinitialspace=True)) for line in lines]
        header = find_header(rows)
        if header and header.rank <= weakest and len(rows[header.row]) > 1:
            widths = [len(row) for row in rows[header.row + 1 :] if row]
            if max(widths, default=2) > 1 or header.rank is HeaderRank.JOB_AND_AFTER:
                ranked.append((header.rank, -len(rows[header.row]), header.row, mark))
    return min(ranked)[-1] if ranked else None


def csv_sheet(text: str, name: str | None = None) -> Sheet:
    """A file among several has a `name`, and may have a single column, as a list of holidays does."""
    mark = separator(text) or max(",;\t|", key=text[:10_000].count)
    if mark not in text and name is None:
        raise InputError(NO_HEADER)
    # The job that gathers all others has a very long cell. The module keeps this limit globally.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))

    if '"' in text:
        _require_closed_quotes(text, mark)

    def below(header: int) -> Iterator[list[str]]:
        return islice(_csv_rows(text, mark), header + 1, None)

    top = list(islice(below(-1), SEARCHED_ROWS))
    if not any(top):
        raise InputError(NO_HEADER)
    return Sheet(name, top, below, "," if mark == ";" else ".")


def _csv_rows(text: str, mark: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True)


def _require_closed_quotes(text: str, mark: str) -> None:
    """A cell whose quote is never closed would swallow all later rows, as it does one that is added here."""
    ((number, last_row),) = deque(enumerate(_csv_rows(f"{text}\nend", mark), 1), maxlen=1)
    if last_row != ["end"]:
        raise InputError(f"row {number}: a cell begins with a quote that is never closed")
