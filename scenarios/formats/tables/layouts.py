"""The layouts of a table: which columns give the times, and what they say of the nodes."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bidspan.scenarios.arrays import Integers
from bidspan.scenarios.data import Times
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.parsed import Names, ParsedScenario, times_from_matrix
from bidspan.scenarios.formats.tables.amounts import BETWEEN, BLANKS
from bidspan.scenarios.formats.tables.body import Body
from bidspan.scenarios.formats.tables.header import Header
from bidspan.scenarios.formats.tables.questions import require_one, require_one_spelling
from bidspan.scenarios.formats.tables.sheets import UNCALCULATED
from bidspan.scenarios.formats.tables.titles import Role
from bidspan.scenarios.formats.tables.wording import counted, flag

_NOT_ONE_MACHINE = re.compile(rf"[,;|\n]|^(?:#[a-z].*[!?]|#?n/a|nan|any|none|tbd|\?+|{UNCALCULATED})$", re.I)


class Layout(NamedTuple):
    """`fill` gives the scenario its nodes and times, with the jobs in the order given.

    It returns the columns that it used, and how, in words.
    """

    times: list[int]
    fill: Callable[[ParsedScenario, Body, list[int], Integers], tuple[list[int], str]]


def choose_layout(header: Header) -> Layout:
    if nodes := header.columns(Role.NODE):
        return Layout(nodes, _column_per_node)
    if times := header.columns(Role.TIME):
        require_one(header, times, "time")
        return Layout(times, _one_time)
    if machines := [header.titles[column] for column in header.columns(Role.MACHINE)]:
        nodes = header.columns(Role.MACHINE, Role.UNKNOWN)
        raise InputError(
            f"there is no column of times beside {counted('column', machines)}: title one `time`, or name "
            f"the columns that are nodes, as in {flag('nodes', [header.titles[column] for column in nodes])}"
        )
    if nodes := header.columns(Role.UNKNOWN):
        return Layout(nodes, _column_per_node)
    raise InputError(
        f"row {header.row + 1}: there is no column of times; add one for each node, or name them with --nodes"
    )


def _column_per_node(
    parsed: ParsedScenario, body: Body, columns: list[int], order: Integers
) -> tuple[list[int], str]:
    for title in [body.header.titles[column] for column in body.filled(Role.MACHINE)]:
        raise InputError(
            f"column {title!r} assigns the jobs, but each node has a column of times too. "
            f"To let Bidspan choose, add {flag('skip', [title])}"
        )
    parsed.nodes = [body.header.node_name(column) for column in columns]
    parsed.times = times_from_matrix(body.times[order])
    return columns, "a column of times for each"


def _one_time(
    parsed: ParsedScenario, body: Body, columns: list[int], order: Integers
) -> tuple[list[int], str]:
    """Work that any node can do or, beside a column of machines, the time on that machine."""
    header, machines = body.header, body.filled(Role.MACHINE)
    times, said = body.times[order, 0], f"times from {header.titles[columns[0]]!r}"
    if not machines:
        parsed.work = times
        return columns, said
    require_one(header, machines, "machine")
    cells = body.text[machines[0]]
    if unclear := {cell for cell in set(cells) if cell in BLANKS or _NOT_ONE_MACHINE.search(cell)}:
        job = next(job for job, cell in enumerate(cells) if cell in unclear)
        raise InputError(
            f"row {body.row[job]}: job {body.jobs[job]!r} needs one machine, not {cells[job][:40]!r}; "
            "for a choice of machines, give each a column of times"
        )
    distinct = list(dict.fromkeys(cells))
    require_one_spelling(body, cells, distinct)
    nodes = Names([distinct[node] for node in natural_order(distinct)], "node")
    parsed.nodes = nodes.names
    parsed.times = Times(np.arange(len(order) + 1), nodes.numbers(cells, str)[order], times)
    return columns + machines, f"{said}, machines from {header.titles[machines[0]]!r}"


def natural_order(names: list[str]) -> Integers:
    """J2 before J10. Names that differ only in leading zeros fall back on their plain order."""
    parts = re.split(r"([0-9]+)", BETWEEN.join(names))
    parts[1::2] = [digits.zfill(20) for digits in parts[1::2]]
    keys = list(map(BETWEEN.join, zip("".join(parts).split(BETWEEN), names, strict=False)))
    return np.array(sorted(range(len(names)), key=keys.__getitem__), np.int64)
