"""What all kinds of workbook share: a value as its cell shows it, and the rows that hold such texts."""

import re
from datetime import date, datetime
from typing import Any, NamedTuple

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.tables.amounts import TypedNumber
from bidspan.scenarios.formats.tables.durations import UNIT_WORDS
from bidspan.scenarios.formats.tables.sheets import column_letters
from bidspan.scenarios.model.limits import MAX_SHEET_CELLS, require_at_most

Rows = list[list[str]]
Position = tuple[int, int]
"""A cell's row and column, from 0."""
SPARSE_FROM = 2_000_000
"""A sheet is held as a full rectangle. From this many cells on, it must not be nearly empty."""


class ShownSheet(NamedTuple):
    """`struck` are the cells whose text is struck through."""

    name: str
    rows: Rows
    struck: set[Position]


def require_compact(name: str, filled: list[Position]) -> None:
    area = (1 + max((row for row, _ in filled), default=0)) * (1 + max((at for _, at in filled), default=0))
    if area > max(SPARSE_FROM, 200 * len(filled)):
        row, column = max(filled, key=lambda cell: (cell[0] + 1) * (cell[1] + 1))
        farthest = f"{column_letters(column)}{row + 1}"
        raise InputError(f"sheet {name!r} has a stray cell far from its table, at {farthest}: clear it")
    require_at_most(area, MAX_SHEET_CELLS, "cells in a sheet")


def put(rows: Rows, row: int, column: int, text: str) -> None:
    rows += [[] for _ in range(row + 1 - len(rows))]
    rows[row] += [""] * (column + 1 - len(rows[row]))
    rows[row][column] = text


def spread(rows: Rows, top: int, left: int, bottom: int, right: int) -> None:
    """A merged cell shows its value in all that it covers. A caption across an empty row stays one cell."""
    if top >= len(rows) or left >= len(rows[top]):
        return
    filled = sum(map(bool, rows[top]))
    is_caption = filled == 1 and left < right
    if not filled or is_caption:
        return
    for row in range(top, min(bottom + 1, len(rows))):
        for column in range(left, min(right + 1, len(rows[top]))):
            put(rows, row, column, rows[top][left])


def as_text(value: Any) -> str:
    """A value as CSV would hold it. Workbooks store 7 as 7.0."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else TypedNumber(value)
    if isinstance(value, date) and value.year == 1900:  # A time of day that has run past 24:00.
        return str(datetime.fromisoformat(str(value)) - datetime(1899, 12, 31))
    return str(getattr(value, "value", value))  # An error's value is its text, such as #DIV/0!.


def as_shown(value: Any, looks: str) -> str:
    """The value with what its format adds: midnight, a percent sign, a unit, or the 0 of 1.10."""
    if type(value) is date and value.year > 1900 and ":" in looks:
        return f"{value} 00:00"
    if type(value) is not float:
        return as_text(value)
    word = re.search(r'([a-z]+)[."\s]*$', looks.partition(";")[0].replace("\\", "").casefold())
    if "%" in looks:
        return TypedNumber(f"{as_text(round(100 * value, 9))} %")
    if word and word[1] in UNIT_WORDS:
        return TypedNumber(f"{as_text(value)} {word[1]}")
    if looks.endswith(".00") and value % 1 and round(value, 2) == value:
        return TypedNumber(f"{value:.2f}")
    return as_text(value)


def attributes(element: Any) -> dict[str, str]:
    """By their names without the namespace."""
    return {name.rpartition("}")[2]: value for name, value in element.items()}
