"""From a workbook to sheets whose cells say what the spreadsheet shows."""

import io
import zlib
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile, is_zipfile

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.tables.excel import excel_sheets
from bidspan.scenarios.formats.tables.header import SEARCHED_ROWS
from bidspan.scenarios.formats.tables.ods import ods_sheets
from bidspan.scenarios.formats.tables.sheets import Sheet
from bidspan.scenarios.formats.tables.shown_cells import ShownSheet
from bidspan.scenarios.model.limits import MAX_FILE_BYTES, require_at_most


def workbook_sheets(content: bytes) -> list[Sheet]:
    """The sheets that hold anything."""
    from python_calamine import CalamineError

    try:
        parts = _unpacked(content)
        found = list(
            ods_sheets(parts["content.xml"]) if "content.xml" in parts else excel_sheets(content, parts)
        )
    except InputError:
        raise
    except (CalamineError, BadZipFile, zlib.error, LookupError, ParseError, ValueError) as error:
        raise InputError(f"not a readable workbook: {error}") from None
    return [_sheet(shown) for shown in found if any(map(any, shown.rows))]


def _sheet(shown: ShownSheet) -> Sheet:
    rows = shown.rows
    width = max(map(len, rows))
    for row in rows:
        row += [""] * (width - len(row))
    return Sheet(
        shown.name, rows[:SEARCHED_ROWS], lambda header: iter(rows[header + 1 :]), struck=_struck_rows(shown)
    )


def _struck_rows(shown: ShownSheet) -> frozenset[int]:
    """Those whose first filled cell, or most of them, are struck through. One old date is no such sign."""
    found = set()
    for row in {row for row, _ in shown.struck if row < len(shown.rows)}:
        struck = [(row, column) in shown.struck for column, cell in enumerate(shown.rows[row]) if cell]
        if any(struck[:1]) or 2 * sum(struck) > len(struck):
            found.add(row + 1)
    return frozenset(found)


def _unpacked(content: bytes) -> dict[str, bytes]:
    if not is_zipfile(io.BytesIO(content)):
        return {}
    with ZipFile(io.BytesIO(content)) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
        require_at_most(size, MAX_FILE_BYTES, "bytes in the unpacked workbook")
        return {name: archive.read(name) for name in archive.namelist() if name.endswith((".xml", ".rels"))}
