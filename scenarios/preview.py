"""The first rows of a table's sheets, for showing beside the reader's questions."""

from os import PathLike
from typing import NamedTuple

from bidspan.scenarios.formats.tables.columns import read_table
from bidspan.scenarios.formats.tables.sheets import Sheet
from bidspan.scenarios.reading import sheets_of


class SheetPreview(NamedTuple):
    """`titles` are those by which questions name the columns. `length` counts all rows below them."""

    name: str | None
    titles: list[str]
    rows: list[list[str]]
    length: int


def preview(
    path: str | PathLike[str], rows: int = 5, encoding: str | None = None, format: str | None = None
) -> list[SheetPreview]:
    """The first `rows` of each sheet, as `read` sees them. A format that is no table has no sheets.

    Raises InputError for a file that cannot be opened.
    """
    return [_first_rows(sheet, rows) for sheet in sheets_of(path, format, encoding)]


def _first_rows(sheet: Sheet, count: int) -> SheetPreview:
    columns = read_table(sheet).columns
    rows = [list(row) for row in zip(*(column.cells[:count] for column in columns), strict=True)]
    length = len(columns[0].rows) if columns else 0
    return SheetPreview(sheet.name, [column.title for column in columns], rows, length)
