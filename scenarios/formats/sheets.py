"""From CSV text or a workbook to rows of text."""

from __future__ import annotations

import csv
import io
import re
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING
from zipfile import BadZipFile, ZipFile, is_zipfile

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.draft import Draft
from bidspan.scenarios.formats.headers import NO_HEADER, SEARCHED_ROWS, header_row
from bidspan.scenarios.formats.table import read_rows
from bidspan.scenarios.limits import MAX_FILE_BYTES, MAX_SHEET_CELLS, require_at_most

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

_BROKEN_CELL = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?:[^>]* t="e"|(?![^>]* t="str")[^>]*><f>[^<]*</f>(?!<v>[^<]))'
)


def separator(text: str) -> str | None:
    """The separator under which the text has a header."""
    ranked = []
    for mark in ",;\t|":
        rows = [
            next(csv.reader([line[:100_000]], delimiter=mark, skipinitialspace=True)) for line in _top(text)
        ]
        if found := header_row(rows):
            ranked.append((found, -len(rows[found[1]]), mark))
    return min(ranked)[-1] if ranked else None


def _top(text: str) -> list[str]:
    return text[:1_000_000].splitlines()[:SEARCHED_ROWS]


def read_csv(text: str) -> Draft:
    if (mark := separator(text)) is None:
        raise InputError(NO_HEADER)
    # The job that gathers all others has a very long cell. The module keeps this limit globally.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))
    return read_rows(_csv_rows(text, mark), "," if mark == ";" else ".")


def _csv_rows(text: str, mark: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True)


def read_workbook(content: bytes) -> Draft:
    """The one sheet that has a header; sheets of notes may stand beside it."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        parts = _sheet_parts(content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        merged = b"opendocument" not in content[:100]  # Calamine does not offer them for ODS.
        sheets = [book.get_sheet_by_name(name, load_merged_cells=merged) for name in book.sheet_names]
    except (CalamineError, BadZipFile, zlib.error) as error:
        raise InputError(f"not a readable workbook: {error}") from None
    number, header = _table_sheet(sheets)
    rows = _sheet_rows(sheets[number])
    _mark_broken(rows, parts.get(f"xl/worksheets/sheet{number + 1}.xml", b""))
    for (top, left), (bottom, right) in sheets[number].merged_cell_ranges or ():
        # A merged cell shows its value in all that it covers, and stores it in the first alone.
        for row in rows[top : bottom + 1] if top > header else ():
            row[left : right + 1] = rows[top][left : left + 1] * len(row[left : right + 1])
    return read_rows(iter(rows), ".")


def _sheet_rows(sheet: CalamineSheet, count: int | None = None) -> list[list[str]]:
    return [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False, nrows=count)]


def _table_sheet(sheets: list[CalamineSheet]) -> tuple[int, int]:
    """The number of the sheet with the most convincing header, and the header's row."""
    found = [header_row(_sheet_rows(sheet, SEARCHED_ROWS)) for sheet in sheets]
    headers = {number: header for number, header in enumerate(found) if header}
    if not headers:
        raise InputError(NO_HEADER)
    best = [number for number, (rank, _) in headers.items() if rank == min(headers.values())[0]]
    if len(best) > 1:
        names = ", ".join(repr(sheets[number].name) for number in best)
        raise InputError(f"several sheets hold a table of jobs ({names}); save the one to use by itself")
    return best[0], headers[best[0]][1]


def _sheet_parts(content: bytes) -> dict[str, bytes]:
    """The XML of an xlsx file's sheets, once it is clear that they fit in memory."""
    if not is_zipfile(io.BytesIO(content)):
        return {}
    with ZipFile(io.BytesIO(content)) as archive:
        unpacked = sum(entry.file_size for entry in archive.infolist())
        require_at_most(unpacked, MAX_FILE_BYTES, "bytes in the unpacked workbook")
        parts = {name: archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/")}
    for part in parts.values():
        if corner := re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part[:10_000]):
            require_at_most(_column_number(corner[1]) * int(corner[2]), MAX_SHEET_CELLS, "cells in a sheet")
    return parts


def _mark_broken(rows: list[list[str]], part: bytes) -> None:
    """Calamine gives #DIV/0! and formulas never calculated as empty, which would mean "cannot run"."""
    if b't="e"' in part or b"<f>" in part:
        for letters, digits in _BROKEN_CELL.findall(part):
            row, column = int(digits) - 1, _column_number(letters) - 1
            if row < len(rows):
                rows[row] += [""] * (column + 1 - len(rows[row]))
                rows[row][column] = rows[row][column] or "a formula without a value"


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _text(cell: object) -> str:
    """A cell as CSV would hold it. Workbooks store 7 as 7.0."""
    if not isinstance(cell, float):
        return str(cell)
    return str(int(cell)) if cell.is_integer() else repr(cell)
