"""A table with a row per job: its name, the jobs that it comes after, and its time on each node."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from operator import itemgetter
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from bidspan.scenarios.arrays import Floats, Indices, Integers, rows
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.amounts import BETWEEN, BLANKS, read_amounts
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
from bidspan.scenarios.limits import MAX_JOBS, MAX_SHEET_CELLS, check_size, require_at_most
from bidspan.scenarios.model import Scenario

_TOTALS = ("total", "totals", "sum", "grandtotal")


class _Body(NamedTuple):
    """The rows below the header: their numbers in the file, and their cells, those of numbers joined."""

    row: list[int]
    job: list[str]
    after: list[str]
    amounts: list[str]


def read_rows(table: Iterator[list[str]], usual_mark: str) -> Draft:
    """Jobs are put in the natural order of their names, so that the order of the rows changes no result."""
    top = list(islice(table, SEARCHED_ROWS))
    header = read_header(top)
    body = _body(chain(top[header.row + 1 :], table), header)
    _require_names(body)
    amounts = _amounts(body, header, usual_mark)
    times = amounts[:, : len(header.times)]
    if _ends_in_totals(body, times):
        body = _Body(body.row[:-1], body.job[:-1], body.after[:-1], body.amounts[:-1])
    if (stranded := np.isnan(times[: len(body.job)]).all(axis=1)).any():
        first = int(stranded.argmax())
        raise InputError(f"row {body.row[first]}: no node can run job {body.job[first]!r}: it has no time")

    order = _natural_order(body.job)
    jobs = Names([body.job[job] for job in order.tolist()], "job")
    draft = Draft(jobs.names, place=lambda job: f"row {body.row[order[job]]}")
    if header.after is None:
        _require_no_predecessors(body, header, jobs)
    else:
        source, row = _predecessors(body, jobs)
        draft.dependencies = (source, np.argsort(order)[row], 0)
    if header.release is not None:
        draft.release = np.nan_to_num(amounts[order, -1])
    if header.work:
        draft.work = times[order, 0]
    else:
        draft.nodes, draft.times = [header.titles[c] for c in header.times], times_from_matrix(times[order])
    return draft


def _body(table: Iterator[list[str]], header: Header) -> _Body:
    titles, job, after, columns = header.titles, header.job, header.after, header.amounts
    check_size(nodes=len(header.times))
    most = min(MAX_JOBS, MAX_SHEET_CELLS // len(columns))
    numbers = itemgetter(*columns) if len(columns) > 1 else itemgetter(slice(columns[0], columns[0] + 1))
    # A column with no title left of the jobs is an index, such as pandas writes.
    untitled = [column for column in range(job, len(titles)) if not titles[column]]
    body = _Body([], [], [], [])
    for number, row in enumerate(table, header.row + 2):
        if len(row) != len(titles) or untitled:
            row = _fitted(row, number, len(titles), untitled)
        name = row[job].strip()
        if (not name and not "".join(row).strip()) or (name == titles[job] and row == titles):
            continue  # Empty, or the header again, as at the top of each printed page.
        body.row.append(number)
        body.job.append(unguard(name))
        body.after.append("" if after is None else unguard(row[after].strip()))
        body.amounts.append(BETWEEN.join(numbers(row)))
        if len(body.row) > most:
            raise InputError(f"too many jobs: a table of this width may have {most:,}")
    return body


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


def _require_names(body: _Body) -> None:
    if not all(body.job):
        raise InputError(f"row {body.row[body.job.index('')]}: the job has no name")
    if len(set(body.job)) < len(body.job):
        first: dict[str, int] = {}
        for name, row in zip(body.job, body.row, strict=True):
            if first.setdefault(name, row) != row:
                raise InputError(f"row {row}: duplicate job {name!r}, already listed in row {first[name]}")


def _amounts(body: _Body, header: Header, usual_mark: str) -> Floats:
    """A column per node, then the release times if there are any."""
    columns, text = header.amounts, BETWEEN.join(body.amounts)
    if not body.row:
        return np.zeros((0, len(columns)))
    if text.count(BETWEEN) >= len(body.row) * len(columns) or BETWEEN in "".join(body.job):
        raise InputError("the table holds a NUL character, so it is damaged or not UTF-8 text")

    def place(cell: int) -> str:
        job, column = cell // len(columns), columns[cell % len(columns)]
        where = "" if header.work or column == header.release else f" on node {header.titles[column]!r}"
        what = "release time" if column == header.release else "time"
        return f"row {body.row[job]}: the {what} of job {body.job[job]!r}{where}"

    return read_amounts(text, usual_mark, place).reshape(len(body.row), len(columns))


def _ends_in_totals(body: _Body, times: Floats) -> bool:
    """A job may be called "total" too, but then it follows others, or its times are not their sums."""
    if len(body.job) < 3 or body.after[-1] or fold(body.job[-1]) not in _TOTALS:
        return False
    return bool(np.all(np.isnan(times[-1]) | np.isclose(np.nansum(times[:-1], axis=0), times[-1])))


def _natural_order(names: list[str]) -> Integers:
    """J2 before J10. Names that differ only in leading zeros fall back on their plain order."""
    parts = re.split(r"([0-9]+)", BETWEEN.join(names))
    parts[1::2] = [digits.zfill(20) for digits in parts[1::2]]
    keys = list(map(BETWEEN.join, zip("".join(parts).split(BETWEEN), names, strict=False)))
    return np.array(sorted(range(len(names)), key=keys.__getitem__), np.int64)


def _predecessors(body: _Body, jobs: Names) -> tuple[Indices, Indices]:
    """Every predecessor's number, and the place in the table of the job that names it."""
    wanted, ends = list[str](), [0]
    for cell in body.after:
        wanted += _split(cell, jobs.number)
        ends.append(len(wanted))
    owner = rows(np.array(ends))
    if not all(map(str.isascii, wanted)):
        composed = {normalize("NFC", name): name for name in jobs.names}  # An accent has two spellings.
        wanted = [
            name if name in jobs.number else composed.get(normalize("NFC", name), name) for name in wanted
        ]
    return jobs.numbers(wanted, lambda i: f"row {body.row[owner[i]]}", "predecessor"), owner


def _split(cell: str, known: dict[str, int]) -> list[str]:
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


def _require_no_predecessors(body: _Body, header: Header, jobs: Names) -> None:
    """With numbers for names, predecessors under a title that we do not know would pass for times."""
    suspects = list(range(len(header.times)))
    filled, empty = set[int](), set[int]()
    for line in body.amounts:
        cells = line.split(BETWEEN)
        named = {column: _split(cells[column].strip(), jobs.number) for column in suspects}
        suspects = [column for column in suspects if all(name in jobs.number for name in named[column])]
        if not suspects:
            return
        for column in suspects:
            (filled if named[column] else empty).add(column)
    if found := filled & empty & set(suspects):
        raise InputError(
            f"column {header.titles[header.times[min(found)]]!r} may hold predecessors: "
            "if so call it `after`, and if not add an empty `after` column"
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
    if jobs and fold(jobs[-1]) in _TOTALS and not after[-1]:
        columns[AFTER[0]][-1] = ","  # A list of no names, which shows that the row is a job.
    if scenario.release.any():
        columns[RELEASE[0]] = plain_numbers(scenario.release)
    body = ([*first, *times] for *first, times in zip(*columns.values(), cells.tolist(), strict=True))
    return csv_bytes(chain([[*columns, *nodes]], body))


def _joined(names: list[str], known: set[str]) -> str:
    """The inverse of `_split`: names get quotes of their own where the plain list would be misread."""
    if re.search('[,;|\r\n"]', "".join(names)) or (len(names) > 1 and ", ".join(names) in known):
        names = ['"' + name.replace('"', '""') + '"' for name in names]
    return ", ".join(names)
