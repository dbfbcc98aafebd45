"""Dependencies in a table: lists of names in a column, or a sheet with a pair of jobs in each row."""

import csv
import io
from collections.abc import Container
from itertools import chain
from unicodedata import normalize

import numpy as np

from bidspan.scenarios.arrays import Indices, rows
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.cells import unguard
from bidspan.scenarios.formats.numbers import strided
from bidspan.scenarios.formats.parsed import Names, Place
from bidspan.scenarios.formats.tables.amounts import BLANKS
from bidspan.scenarios.formats.tables.body import Body, filled_rows
from bidspan.scenarios.formats.tables.header import Header, header_at, header_row
from bidspan.scenarios.formats.tables.sheets import Sheet
from bidspan.scenarios.formats.tables.titles import Meaning, Role, words
from bidspan.scenarios.formats.tables.wording import flag

Pairs = tuple[Indices, Indices]
"""The earlier and the later job of each dependency, by their places in the body."""

_ENDS = ({"from", "to"}, {"source", "target"}, {"parent", "child"}, {"before", "after"})
_EARLIER = {"from", "source", "parent", "before"}


def column_pairs(body: Body, column: int) -> Pairs:
    listed, owner = _resolve(body, body.text[column], lambda job: f"row {body.row[job]}")
    return (listed, owner) if body.header.meanings[column].role is Role.AFTER else (owner, listed)


def pairs_header(sheet: Sheet) -> Header | None:
    """The header of a sheet of dependencies, in which AFTER holds the earlier job and BEFORE the later."""
    found = header_row(sheet.top)
    for row in [found[1]] if found else range(len(sheet.top)):
        header = header_at(sheet.top, row)
        ends = {
            c: " ".join(w for w in words(t) if w not in ("job", "task", "id"))
            for c, t in enumerate(header.titles)
        }
        if pair := next((pair for pair in _ENDS if pair.issubset(ends.values())), None):
            for column, word in ends.items():
                if word in pair:
                    header.meanings[column] = Meaning(Role.AFTER if word in _EARLIER else Role.BEFORE)
        elif header.columns(Role.TIME, Role.UNKNOWN, Role.NODE):
            continue
        roles = [role for role in (Role.AFTER, Role.BEFORE) if header.columns(role)]
        if len(roles) == 1 and header.columns(Role.NAME):
            header.meanings[header.names()[0]] = Meaning(Role.BEFORE if roles == [Role.AFTER] else Role.AFTER)
        if len(header.columns(Role.AFTER)) == len(header.columns(Role.BEFORE)) == 1:
            has_jobs = any(words(header.titles[column]) != ["id"] for column in header.columns(Role.NAME))
            return None if pair and (has_jobs or header.columns(Role.TIME)) else header
    return None


def sheet_pairs(body: Body, sheet: Sheet, header: Header, skipped: list[str]) -> Pairs:
    found = list(filled_rows(sheet, header, skipped))
    for column in header.columns(Role.UNSUPPORTED, Role.UNKNOWN, Role.TIME, Role.LABEL):
        if any(row[column].strip() not in (*BLANKS, "0", "FS") for _, row in found):
            raise InputError(
                f"column {header.titles[column]!r} may change the dependencies, which is not supported. "
                f"To plan without it, add {flag('skip', [header.titles[column]])}"
            )
    (earlier, row), (later, later_row) = (
        _resolve(
            body,
            [unguard(cells[column].strip()) for _, cells in found],
            lambda i: f"row {found[i][0]}",
            "job",
        )
        for column in (*header.columns(Role.AFTER), *header.columns(Role.BEFORE))
    )
    # Either cell may list several jobs. Each of the earlier is paired with each of the later.
    first, count = np.searchsorted(later_row, row), np.bincount(later_row, minlength=len(found))[row]
    return np.repeat(earlier, count), later[strided(first, count, 1)]


def _resolve(body: Body, cells: list[str], place: Place, role: str = "predecessor") -> Pairs:
    """The jobs that the cells list, by name or else by an ID beside it, and the cell that lists each."""
    errors = []
    for column in body.header.names():
        if len(set(body.text[column])) == len(body.row):
            try:
                return _listed(cells, Names(body.text[column], "job"), place, role)
            except InputError as error:
                known = set(body.text[column])
                errors.append((sum(cell in known for cell in cells), error))
    raise max(errors, key=lambda found: found[0])[1]


def _listed(cells: list[str], jobs: Names, place: Place, role: str) -> Pairs:
    wanted, ends = list[str](), [0]
    for cell in cells:
        wanted += _split(cell, jobs.number) if cell else ()
        ends.append(len(wanted))
    owner = rows(np.array(ends))
    if not all(map(str.isascii, wanted)):
        composed = {normalize("NFC", name): name for name in jobs.names}  # An accent has two spellings.
        wanted = [
            name if name in jobs.number else composed.get(normalize("NFC", name), name) for name in wanted
        ]
    return jobs.numbers(wanted, lambda i: place(owner[i]), role), owner


def _split(cell: str, known: Container[str]) -> list[str]:
    """The names in a cell. They may have quotes of their own; a job's whole name is never split."""
    if cell[:1] == '"' and (cell not in known or cell[-1] == '"'):
        names = list(chain.from_iterable(csv.reader(io.StringIO(cell, newline=""), skipinitialspace=True)))
    elif cell in known:
        return [cell]
    elif cell in BLANKS:
        return []
    else:
        names = cell.replace(";", ",").replace("|", ",").replace("\n", ",").split(",")
        if len(names) == 1 and all(word in known for word in cell.split()):
            return cell.split()
    return list(filter(None, map(str.strip, names)))


def require_no_predecessors(body: Body, times: list[int]) -> None:
    """Predecessors under a title that we do not know would be skipped or, if numbers, pass for times."""
    header, known = body.header, {name for column in body.header.names() for name in body.text[column]}
    for column in header.columns(Role.UNKNOWN):
        if column in body.text:
            cells = iter(body.text[column])
        else:
            values = body.times[:, times.index(column)]
            cells = ("" if np.isnan(value) else f"{value:.15g}".replace(".", ",") for value in values)
        lists = set[bool]()
        for cell in cells:
            if not known.issuperset(names := _split(cell, known)):
                break
            lists.add(bool(names))
        else:
            if len(lists) == 2:  # Some job must come first.
                raise InputError(
                    f"column {header.titles[column]!r} may hold predecessors: "
                    "if so call it `after`, and if not add an empty `after` column"
                )
