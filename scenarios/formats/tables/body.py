"""The rows below a header, gathered by column, without those that are no jobs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from operator import itemgetter

import numpy as np

from bidspan.scenarios.arrays import Floats
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.cells import unguard
from bidspan.scenarios.formats.tables.amounts import BETWEEN, BLANKS, read_amounts, without_mark
from bidspan.scenarios.formats.tables.header import Header
from bidspan.scenarios.formats.tables.sheets import Sheet
from bidspan.scenarios.formats.tables.titles import Role, is_measure, words
from bidspan.scenarios.formats.tables.wording import flag
from bidspan.scenarios.limits import MAX_JOBS, MAX_SHEET_CELLS

TOTAL = re.compile(r"\b(?:(?:sub|grand)?totals?|sum|summe|gesamt)\b", re.IGNORECASE)


@dataclass
class Body:
    """For each job its row in the file, from 1, its cells of text by column, and its numbers."""

    header: Header
    row: list[int]
    text: dict[int, list[str]]
    times: Floats
    release: Floats | None
    skipped: list[str]
    """The rows that were left out, in words."""

    @property
    def jobs(self) -> list[str]:
        return self.text[self.header.names()[0]]

    def filled(self, *roles: Role) -> list[int]:
        """The columns of text with these roles that hold anything."""
        columns = [column for column in self.header.columns(*roles) if column in self.text]
        return [column for column in columns if not set(self.text[column]).issubset(BLANKS)]


def read_body(sheet: Sheet, header: Header, times: list[int]) -> Body:
    """The columns `times` and the release times are read as numbers, and the others kept as text."""
    amounts = times + header.columns(Role.RELEASE)
    kept = sorted(header.meanings.keys() - {*amounts, *header.columns(Role.SKIPPED)})
    most = min(MAX_JOBS, MAX_SHEET_CELLS // len(header.meanings))
    amounts_in = itemgetter(*amounts) if len(amounts) > 1 else itemgetter(slice(amounts[0], amounts[0] + 1))
    numbers, cells, joined, skipped = list[int](), list[str](), list[str](), list[str]()
    for number, row in filled_rows(sheet, header, skipped):
        numbers.append(number)
        cells += [row[column] for column in kept]
        joined.append(BETWEEN.join(map(without_mark, amounts_in(row)) if sheet.name else amounts_in(row)))
        if len(numbers) > most:
            raise InputError(f"too many jobs: a table of this width may have {most:,}")
    text = {c: [unguard(cell.strip()) for cell in cells[i :: len(kept)]] for i, c in enumerate(kept)}
    values = _amounts(
        BETWEEN.join(joined), numbers, text[header.names()[0]], header, amounts, sheet.usual_mark
    )
    release = np.nan_to_num(values[:, -1]) if len(amounts) > len(times) else None
    body = Body(header, numbers, text, values[:, : len(times)], release, skipped)
    _drop_totals(body)
    return body


def filled_rows(sheet: Sheet, header: Header, skipped: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds anything, as wide as the header, with its number. Adds to `skipped`."""
    titles, first = sheet.top[header.row], min(header.meanings)
    above = [str(number) for number, row in enumerate(sheet.top[: header.row], 1) if "".join(row).strip()]
    if above:
        skipped.append(f"row{'s' * (len(above) > 1)} {', '.join(above)} (above the header)")
    # A column with no title on the left is an index, such as pandas writes.
    untitled = [column for column in range(first, len(titles)) if column not in header.meanings]
    repeats, indexed = 0, False
    for number, row in enumerate(sheet.below(header.row), header.row + 2):
        if len(row) != len(titles) or untitled:
            row = _fitted(row, number, len(titles), untitled)
        if row == titles:  # As at the top of each printed page.
            repeats += 1
        elif row[first].strip() or "".join(row).strip():
            indexed = indexed or (first > 0 and any(row[:first]))
            yield number, row
    skipped += ["the header where it is repeated"] * (repeats > 0)
    skipped += ["the untitled cells on the left"] * indexed


def _fitted(row: list[str], number: int, width: int, untitled: list[int]) -> list[str]:
    if "".join(row[width:]).strip():
        raise InputError(
            f"row {number} has more cells than the header; quote any cell with the separator in it"
        )
    row = row[:width] + [""] * (width - len(row))
    for column in untitled:
        if row[column].strip():
            raise InputError(f"row {number}: column {column + 1} has no title")
    return row


def _amounts(
    text: str, rows: list[int], jobs: list[str], header: Header, columns: list[int], usual_mark: str
) -> Floats:
    if not rows:
        return np.zeros((0, len(columns)))
    if text.count(BETWEEN) >= len(rows) * len(columns) or BETWEEN in "".join(jobs):
        raise InputError("the table holds a NUL character, so it is damaged or needs --encoding")

    def place(cell: int) -> str:
        job, column = cell // len(columns), columns[cell % len(columns)]
        role = header.meanings[column].role
        what = "release time" if role is Role.RELEASE else "time"
        where = f" on node {header.node_name(column)!r}" if role in (Role.NODE, Role.UNKNOWN) else ""
        return f"row {rows[job]}: the {what} of job {jobs[job]!r}{where}"

    def advice(cell: int) -> str:
        column = columns[cell % len(columns)]
        guessed = header.meanings[column].role is Role.UNKNOWN
        return f"; if the column is no node, add {flag('skip', [header.titles[column]])}" if guessed else ""

    return read_amounts(text, usual_mark, place, advice).reshape(len(rows), len(columns))


def _drop_totals(body: Body) -> None:
    """A job may be called "total" too, but then it has dependencies, or its times are not the sums."""
    jobs, links = body.jobs, [body.text[column] for column in body.header.columns(Role.AFTER, Role.BEFORE)]
    if all(jobs) and not TOTAL.search(BETWEEN.join(jobs)):
        return
    named = {name.strip() for cells in links for cell in cells for name in re.split("[,;|\n]", cell)} - {""}
    suspects = [
        job
        for job, name in enumerate(jobs)
        if (not name or TOTAL.search(name)) and name not in named and all(c[job] in BLANKS for c in links)
    ]
    keep = np.ones(len(jobs), np.bool_)
    counted = np.nan_to_num(body.times)
    counted[suspects] = 0
    running = np.vstack([np.zeros(counted.shape[1]), counted.cumsum(axis=0)])
    # The times of suspects that turned out to be jobs, and the sum up to the last row of totals.
    cleared, closed, begin = np.zeros(counted.shape[1]), running[0], 0
    for job in suspects:
        sums = [running[-1] + cleared] * (len(jobs) > 2)
        sums += [running[job] + cleared - closed] * (job > 1 and job > begin)  # A subtotal.
        if any(np.all(np.isnan(body.times[job]) | np.isclose(total, body.times[job])) for total in sums):
            keep[job], closed, begin = False, running[job] + cleared, job + 1
            body.skipped.append(f"row {body.row[job]} (totals)")
        else:
            cleared += np.nan_to_num(body.times[job])
    unexplained = len(jobs) > 2 and keep[-1] and not any(cells[-1] for cells in links)
    if unexplained and len(jobs) - 1 in suspects and _only_says_total(jobs[-1]):
        raise InputError(
            f"row {body.row[-1]}: is {jobs[-1]!r} a job? Its times are not the sums of the others. "
            "If it is, put - in its `after` cell, and if not delete the row"
        )
    body.row = list(compress(body.row, keep))
    body.text = {column: list(compress(cells, keep)) for column, cells in body.text.items()}
    body.times, body.release = body.times[keep], None if body.release is None else body.release[keep]


def _only_says_total(name: str) -> bool:
    return bool(name) and all(TOTAL.match(w) or is_measure(w) or w == "grand" for w in words(name))
