"""A table with a row per job: its name, the jobs that it comes after, and its time on each node."""

import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, compress, islice
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from bidspan.scenarios.arrays import Floats, Indices, Integers, offsets, rows
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.amounts import BLANKS, read_amounts
from bidspan.scenarios.formats.cells import csv_bytes, unguard
from bidspan.scenarios.formats.draft import Draft, Names, times_from_matrix
from bidspan.scenarios.formats.headers import (
    AFTER,
    JOB,
    NOTES,
    RELEASE,
    SEARCHED_ROWS,
    WORK,
    Header,
    fold,
    read_header,
)
from bidspan.scenarios.formats.native import plain_numbers
from bidspan.scenarios.limits import MAX_SHEET_CELLS, check_size, require_at_most
from bidspan.scenarios.model import Scenario

_SEPARATORS = re.compile(r"\s*[,;|\n]\s*")


class _Body(NamedTuple):
    """The stripped cells below the header, row after row, and each row's number in the file."""

    cells: list[str]
    width: int
    row: list[int]

    def column(self, number: int) -> list[str]:
        return self.cells[number :: self.width]


def read_rows(table: Iterator[list[str]], usual_mark: str) -> Draft:
    """Jobs are put in the natural order of their names, so that the order of the rows changes no result."""
    top = list(islice(table, SEARCHED_ROWS))
    header = read_header(top)
    body = _body(chain(top[header.row + 1 :], table), header)
    names = _job_names(body, header)
    amounts = _amounts(body, header, names, usual_mark)
    times = amounts[:, : len(header.times)]
    if _ends_in_totals(names, times):
        body, names = _Body(body.cells[: -body.width], body.width, body.row[:-1]), names[:-1]
    if (stranded := np.isnan(times[: len(names)]).all(axis=1)).any():
        first = int(stranded.argmax())
        raise InputError(f"row {body.row[first]}: no node can run job {names[first]!r}: it has no time")

    order = _natural_order(names)
    jobs = Names([names[job] for job in order.tolist()], "job")
    draft = Draft(jobs.names, place=partial(_row_of, np.array(body.row)[order]))
    if header.after is None:
        _require_no_predecessors(body, header, jobs)
    else:
        source, row = _predecessors(body.column(header.after), jobs, body.row)
        draft.dependencies = (source, np.argsort(order)[row], 0)
    if header.release is not None:
        draft.release = np.nan_to_num(amounts[order, -1])
    if header.work:
        draft.work = times[order, 0]
    else:
        draft.nodes, draft.times = [header.titles[c] for c in header.times], times_from_matrix(times[order])
    return draft


def _row_of(row: Integers, job: int) -> str:
    return f"row {row[job]}"


def _body(table: Iterator[list[str]], header: Header) -> _Body:
    titles = header.titles
    width = max(column for column, title in enumerate(titles) if title) + 1
    body = _Body([], width, [])
    for number, row in enumerate(table, header.row + 2):
        if not (len(row) == width and row[header.job].strip()):
            if not "".join(row).strip():
                continue
            if "".join(row[width:]).strip():
                raise InputError(
                    f"row {number} has more cells than the header; quote any cell that holds the separator"
                )
            row = row[:width] + [""] * (width - len(row))
        if row[header.job] == titles[header.job] and row == titles[:width]:
            continue  # The header again, as at the top of each printed page.
        body.cells.extend(map(str.strip, row))
        body.row.append(number)
        require_at_most(len(body.cells), MAX_SHEET_CELLS, "cells in the table")
    if "\0" in "".join(body.cells):
        raise InputError("the table holds a NUL character, so it is damaged or not UTF-8 text")
    check_size(jobs=len(body.row), nodes=len(header.times))
    # A column with no title left of the jobs is an index, such as pandas writes.
    for column in range(header.job + 1, width):
        if not titles[column] and any(cells := body.column(column)):
            raise InputError(f"row {next(compress(body.row, cells))}: column {column + 1} has no title")
    return body


def _job_names(body: _Body, header: Header) -> list[str]:
    names = list(map(unguard, body.column(header.job)))
    if not all(names):
        raise InputError(f"row {body.row[names.index('')]}: the job has no name")
    if len(set(names)) < len(names):
        first: dict[str, int] = {}
        for name, row in zip(names, body.row, strict=True):
            if first.setdefault(name, row) != row:
                raise InputError(f"row {row}: duplicate job {name!r}, already listed in row {first[name]}")
    return names


def _amounts(body: _Body, header: Header, names: list[str], usual_mark: str) -> Floats:
    """A column per node, then the release times if there are any."""
    columns = header.times + ([] if header.release is None else [header.release])

    def place(cell: int) -> str:
        column, job = columns[cell // len(names)], cell % len(names)
        where = "" if header.work or column == header.release else f" on node {header.titles[column]!r}"
        what = "release time" if column == header.release else "time"
        return f"row {body.row[job]}: the {what} of job {names[job]!r}{where}"

    cells = list(chain.from_iterable(map(body.column, columns)))
    return read_amounts(cells, usual_mark, place).reshape(len(columns), len(names)).T


def _ends_in_totals(names: list[str], times: Floats) -> bool:
    if len(names) < 2 or fold(names[-1]) not in ("total", "totals", "sum", "grandtotal"):
        return False
    return bool(np.all(np.isnan(times[-1]) | np.isclose(np.nansum(times[:-1], axis=0), times[-1])))


def _natural_order(names: list[str]) -> Integers:
    """J2 before J10. Names that differ only in leading zeros fall back on their plain order."""
    parts = re.split(r"([0-9]+)", "\0".join(names))
    parts[1::2] = [digits.zfill(20) for digits in parts[1::2]]
    keys = list(zip("".join(parts).split("\0"), names, strict=False))
    return np.array(sorted(range(len(names)), key=keys.__getitem__), np.int64)


def _predecessors(cells: list[str], jobs: Names, row_numbers: list[int]) -> tuple[Indices, Indices]:
    """Every predecessor's number, and the place in the table of the job that names it."""
    lists = [_split(unguard(cell), jobs.number) for cell in cells]
    wanted = list(chain.from_iterable(lists))
    owner = rows(offsets(np.fromiter(map(len, lists), np.int64, len(lists))))
    if not all(map(jobs.number.__contains__, wanted)):
        composed = {normalize("NFC", name): name for name in jobs.names}  # An accent has two spellings.
        wanted = [
            name if name in jobs.number else composed.get(normalize("NFC", name), name) for name in wanted
        ]
    return jobs.numbers(wanted, lambda i: f"row {row_numbers[owner[i]]}", "predecessor"), owner


def _split(cell: str, known: dict[str, int]) -> list[str]:
    if cell.startswith('"') and (cell not in known or cell.endswith('"')):
        parsed = csv.reader(io.StringIO(cell, newline=""), skipinitialspace=True)
        return [name.strip() for name in chain.from_iterable(parsed) if name.strip()]
    if cell in known:
        return [cell]
    if cell in BLANKS:
        return []
    names = _SEPARATORS.split(cell)
    if len(names) == 1 and all(word in known for word in cell.split()):
        return cell.split()
    return [name for name in names if name]


def _require_no_predecessors(body: _Body, header: Header, jobs: Names) -> None:
    """With numbers for names, predecessors under a title that we do not know would pass for times."""
    for column in header.times:
        named = [_split(cell, jobs.number) for cell in body.column(column)]
        if any(named) and not all(named) and all(name in jobs.number for name in chain.from_iterable(named)):
            raise InputError(
                f"column {header.titles[column]!r} may hold predecessors: if so call it `after`, "
                "and if not add an empty `after` column"
            )


def table_losses(scenario: Scenario) -> list[str]:
    """What a table cannot hold of this scenario. Raises InputError for names that it would change."""
    for name in chain(scenario.jobs, scenario.nodes):
        if not name or name != name.strip() or "\0" in name:
            raise InputError(f"a table cannot hold the name {name!r}; write JSON or DOT")
    reserved = {JOB[0], AFTER[0], *RELEASE, *NOTES, *(WORK if len(scenario.nodes) == 1 else ())}
    for name in scenario.nodes:
        if fold(name) in reserved:
            raise InputError(f"a table cannot hold a node named {name!r}; write JSON or DOT")
    losses = ["the data on dependencies"] if scenario.dependencies.data.any() else []
    return losses + (["the links' speeds"] if scenario.links is not None or scenario.bandwidth != 1 else [])


def write_table(scenario: Scenario) -> bytes:
    """Work and speeds are spelled out as times. Data and links are left out."""
    jobs, nodes = scenario.jobs, scenario.nodes
    require_at_most(len(jobs) * (len(nodes) + 3), MAX_SHEET_CELLS, "cells for a table")
    start, node, time = scenario.all_times()
    cells = np.full((len(jobs), len(nodes)), None)
    cells[rows(start), node] = np.array(plain_numbers(time), object)
    after: list[list[str]] = [[] for _ in jobs]
    for source, target in zip(*(ends.tolist() for ends in scenario.dependencies[:2]), strict=True):
        after[target].append(jobs[source])
    known = set(jobs)
    columns: dict[str, list] = {JOB[0]: list(jobs), AFTER[0]: [_joined(names, known) for names in after]}
    if scenario.release.any():
        columns[RELEASE[0]] = plain_numbers(scenario.release)
    body = ([*first, *times] for *first, times in zip(*columns.values(), cells.tolist(), strict=True))
    return csv_bytes(chain([[*columns, *nodes]], body))


def _joined(names: list[str], known: set[str]) -> str:
    """The inverse of `_split`: names get quotes of their own where the plain list would be misread."""
    if re.search('[,;|\r\n"]', "".join(names)) or (len(names) > 1 and ", ".join(names) in known):
        names = ['"' + name.replace('"', '""') + '"' for name in names]
    return ", ".join(names)
