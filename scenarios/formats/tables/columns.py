"""Step 1: from a sheet's cells to columns, each with the kind of value that it holds."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.cells import unguard
from bidspan.scenarios.formats.tables.amounts import BETWEEN, BLANKS, without_mark
from bidspan.scenarios.formats.tables.dates import is_date
from bidspan.scenarios.formats.tables.durations import UNIT_WORDS, parse_duration
from bidspan.scenarios.formats.tables.header import Header, find_header
from bidspan.scenarios.formats.tables.roles import Kind, Role
from bidspan.scenarios.formats.tables.sheets import BROKEN, Sheet, column_letters
from bidspan.scenarios.formats.tables.titles import STRUCK_TITLE, is_machine_name, meaning_of, unit_of
from bidspan.scenarios.model.limits import MAX_JOBS, MAX_SHEET_CELLS

YES_NO = dict.fromkeys(["yes", "y", "true", "x"], True) | dict.fromkeys(["no", "n", "false"], False)
SEPARATORS = re.compile(r"\s*[,;|\n]\s*")
_NUMBER = r"[-+]?[.,]?\d[\d.,' \u2019\xa0\u202f]*(?:[eE][-+]?\d+)?"
_DATE_WORD = (
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]*|[ap]m|a?t|z"
)
_PRINTED_LIST = re.compile(r"""set\(\)|[\[{](?:(?:'[^']*'|"[^"]*"|\d+),? ?)*[]}]""")
_SAMPLED_CELLS = 100
_ROWS_AT_ONCE = 5_000


@dataclass(frozen=True, eq=False)
class Column:
    """`text` is the cells, joined by BETWEEN. In `exact`, a workbook's typed numbers have no decimal mark."""

    sheet: str | None
    title: str
    rows: Sequence[int]
    """Each cell's row in the file, from 1."""
    text: str
    exact: str
    unit: str | None = None
    titled: bool = True

    @cached_property
    def cells(self) -> list[str]:
        return self.text.split(BETWEEN) if self.rows else []

    @cached_property
    def values(self) -> list[str]:
        """The different cells that are not blank, in the order in which they first occur."""
        return [cell for cell in dict.fromkeys(self.cells) if cell not in BLANKS]

    @cached_property
    def kind(self) -> Kind:
        """The commonest among the first cells, so that one mistyped cell is reported as such."""
        filled = (cell[0] for cell in re.finditer(f"[^{BETWEEN}]+", self.text) if cell[0] not in BLANKS)
        kinds = Counter(map(kind_of, islice(filled, _SAMPLED_CELLS)))
        return max(kinds, key=lambda kind: (kinds[kind], -kind.value), default=Kind.EMPTY)

    @property
    def has_blanks(self) -> bool:
        return any(cell in BLANKS for cell in self.cells)

    @property
    def repeats(self) -> bool:
        """Whether any text, or a blank, stands in two cells."""
        return len(set(self.cells)) < len(self.cells)

    def exact_cells(self) -> list[str]:
        """As a new list, which the caller may change."""
        return self.exact.split(BETWEEN)

    def names(self) -> list[str | None]:
        return [None if cell in BLANKS else cell for cell in self.cells]

    def place(self, row: int | None = None) -> str:
        column = f"{in_sheet(self.sheet)}column {self.title!r}"
        return column if row is None else f"{column}, row {self.rows[row]}"

    def with_cells(self, cells: Sequence[str]) -> "Column":
        text = BETWEEN.join(cells)
        return replace(self, text=text, exact=text)

    def select(self, chosen: list[int], rows: list[int]) -> "Column":
        """The chosen cells, which stand in these `rows` of the file. -1 chooses an empty cell."""

        def picked(text: str) -> str:
            return BETWEEN.join(map([*text.split(BETWEEN), ""].__getitem__, chosen))

        return replace(self, rows=rows, text=picked(self.text), exact=picked(self.exact))


class Table(NamedTuple):
    """`left_out` describes the rows that are neither the header nor in the columns."""

    sheet: Sheet
    header: Header | None
    columns: list[Column]
    left_out: list[str]


def in_sheet(name: str | None) -> str:
    return f"sheet {name!r}, " if name else ""


def read_table(sheet: Sheet) -> Table:
    header = find_header(sheet.top)
    header_row = header.row if header else -1
    titles = _titles(sheet, header)
    above = [str(number + 1) for number in range(header_row) if "".join(sheet.top[number]).strip()]
    left_out = [f"row {', '.join(above)} (above the header)"] if above else []
    units = _units_below(sheet.top, header_row) if header else []
    numbers: list[int] = []
    texts: list[list[str]] = [[] for _ in titles]
    exacts: list[list[str]] = [[] for _ in titles]
    rows = _filled_rows(sheet, header_row, len(titles), numbers, left_out)
    if units:
        next(rows)
        numbers.clear()
    while block := list(islice(rows, _ROWS_AT_ONCE)):
        for place, cells in enumerate(zip(*block, strict=True)):
            texts[place].append(_joined(cells))
            if sheet.name:
                exacts[place].append(_joined(list(map(without_mark, cells))))
    has_maximum = any(title.casefold().startswith("max") for title in titles)
    columns = []
    for place, title in enumerate(_distinct(titles)):
        text = BETWEEN.join(texts[place])
        texts[place].clear()
        exact = BETWEEN.join(exacts[place]) if sheet.name else text
        unit = None if has_maximum and title.casefold() == "min" else unit_of(title)
        if place < len(units):
            unit = units[place] or unit
        column = Column(sheet.name, title, numbers, text, exact, unit, titled=bool(titles[place]))
        if column.titled or column.kind is not Kind.EMPTY:
            columns.append(_without_brackets(column))
    if not sheet.struck.isdisjoint(numbers):
        marks = BETWEEN.join("yes" if number in sheet.struck else "" for number in numbers)
        columns.append(Column(sheet.name, STRUCK_TITLE, numbers, marks, marks))
    return Table(sheet, header, columns, left_out)


def with_first_row(table: Table, cells: Mapping[str, str]) -> Sheet:
    """The table's sheet with one more row, given by title. It comes first, above any totals or notes."""
    sheet = table.sheet
    assert table.header
    header_row = table.header.row
    row = [cells.get(title, "") for title in _distinct(_titles(sheet, table.header))]
    place = header_row + (2 if _units_below(sheet.top, header_row) else 1)
    rows = list(sheet.below(-1))
    rows.insert(place, row)
    struck = frozenset(number + 1 if number > place else number for number in sheet.struck)
    return sheet._replace(below=lambda header: iter(rows[header + 1 :]), struck=struck)


def _titles(sheet: Sheet, header: Header | None) -> list[str]:
    if header is None:
        return [""] * max(map(len, sheet.top))
    return [unguard(cell.strip()) for cell in sheet.top[header.row]]


def _units_below(top: list[list[str]], header: int) -> list[str | None]:
    """Each column's unit of time, if the row below the header holds units such as "-", "[h]" and "pcs"."""
    cells = [cell.strip(" []()").casefold() for cell in top[header + 1]] if header + 1 < len(top) else []
    units = [UNIT_WORDS.get(cell) for cell in cells]
    return units if any(units) and cells[0] in BLANKS and not re.search(r"\d", "".join(cells)) else []


def _distinct(titles: list[str]) -> list[str]:
    """Answers must be able to name each column. So there is "column C", and a second "Time (column D)"."""
    found: dict[str, None] = {}
    for place, title in enumerate(titles):
        letter = f"column {column_letters(place)}"
        if title in found and is_machine_name(title):
            raise InputError(f"node {title!r} is listed more than once")
        found[f"{title} ({letter})" if title in found else title or letter] = None
    return list(found)


def _without_brackets(column: Column) -> Column:
    """A column of lists as a program prints them, such as ['a', 'b'], becomes one of plain lists."""
    begins_with_list = _PRINTED_LIST.match(column.text.lstrip(BETWEEN))  # Quicker than all the values.
    if not begins_with_list or not all(map(_PRINTED_LIST.fullmatch, column.values)):
        return column
    return column.with_cells([re.sub(r"^set\(\)$|[][{}'\"]", "", cell) for cell in column.cells])


def _filled_rows(
    sheet: Sheet, header: int, width: int, numbers: list[int], left_out: list[str]
) -> Iterator[list[str]]:
    """Each row that holds anything, as wide as the header. Adds to `numbers` and `left_out` as it goes."""
    titles = sheet.top[header] if header >= 0 else []
    from_ganttproject = "begin date" in map(str.casefold, titles)
    most = min(MAX_JOBS, MAX_SHEET_CELLS // width)
    for number, row in enumerate(sheet.below(header), header + 2):
        if from_ganttproject and {"id", "name", "e-mail"} <= {cell.strip().casefold() for cell in row}:
            left_out.append(f"the list of people from row {number}")
            return
        if len(row) != width:
            if "".join(row[width:]).strip() and titles and meaning_of(titles[-1]).role is Role.AFTER:
                row = [*row[: width - 1], ",".join(row[width - 1 :])]  # A last list needs no quotes.
            elif "".join(row[width:]).strip():
                raise InputError(
                    f"row {number} has more cells than the header; quote any cell with the separator in it"
                )
            row = row[:width] + [""] * (width - len(row))
        if row != titles and (row[0].strip() or "".join(row).strip()):  # Printed pages repeat the header.
            numbers.append(number)
            if len(numbers) > most:
                raise InputError(f"too many jobs: a table of this width may have {most:,}")
            yield row


def _joined(cells: Sequence[str]) -> str:
    text = BETWEEN.join(map(str.strip, cells))
    if text.count(BETWEEN) >= len(cells):
        raise InputError("the table holds a NUL character, so it is damaged or needs --encoding")
    return BETWEEN.join(map(unguard, text.split(BETWEEN))) if "'" in text else text


def kind_of(cell: str) -> Kind:
    text = cell[:200].casefold()
    if is_date(text) and re.search(r"\d", text) and not re.search("[a-z]", re.sub(_DATE_WORD, "", text)):
        return Kind.DATES
    if re.fullmatch(_NUMBER, text) or BROKEN.fullmatch(cell):
        return Kind.NUMBERS
    if re.fullmatch(f"{_NUMBER}%", text):
        return Kind.PERCENT
    if re.search(r"[$€£¥] ?\d|\d ?[$€£¥]", text) and len(text) < 20:
        return Kind.MONEY
    if parse_duration(cell):
        return Kind.DURATIONS
    if text in YES_NO:
        return Kind.YES_NO
    items = SEPARATORS.split(text)
    if max(len(item.split()) for item in items) > 3 or "://" in text:
        return Kind.PROSE
    return Kind.LISTS if len(items) > 1 else Kind.NAMES
