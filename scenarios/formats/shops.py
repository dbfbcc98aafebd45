"""The shop benchmarks. Each operation becomes a job, and each machine a node that keeps its number."""

import re

import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.node_choice import numbered
from bidspan.scenarios.formats.numbers import Lines, read_lines, strided
from bidspan.scenarios.formats.parsed import ParsedScenario
from bidspan.scenarios.model.data import Times
from bidspan.scenarios.model.limits import check_size
from bidspan.scenarios.support.arrays import Integers, offsets

TAILLARD_CAPTION = re.compile(r"^[ \t]*(?:(?:processing )?times|machines)[ \t]*:?[ \t]*\r?$", re.I | re.M)


def read_flexible_shop(lines: Lines) -> ParsedScenario:
    """A line per job: the number of operations, then for each a count and that many `machine time` pairs."""
    jobs, machines = lines.header((2, 3), "the numbers of jobs and machines")
    check_size(jobs=jobs, nodes=machines)
    lines.require_rows(jobs, f"{jobs} jobs, one a line")
    heads = np.array([head for row in range(1, jobs + 1) for head in _operations(lines, row)], np.int64)
    nodes, times = _options(lines, heads + 1, lines.value[heads].astype(np.int64), machines, usual_first=1)
    operations_per_job = lines.value[lines.start[1:-1]].astype(np.int64)
    return _chains(operations_per_job, nodes, times)


def _operations(lines: Lines, row: int) -> list[int]:
    """Where each operation of a job begins, at its count of machines."""
    values = lines.value.data
    position = int(lines.start[row])
    end = int(lines.start[row + 1])
    promised = values[position]
    heads = list[int]()
    position += 1
    while position < end and len(heads) < promised:
        count = values[position]
        if count < 1 or count % 1:
            raise lines.error(row, f"operation {len(heads) + 1} of job {row} has {count:g} machines")
        heads.append(position)
        position += 1 + 2 * int(count)
    if position > end or len(heads) != promised:
        raise lines.error(row, f"job {row} has too few numbers for its {promised:g} operations")
    if position < end:
        raise lines.error(row, f"job {row} has numbers left over after its {promised:g} operations")
    return heads


def read_job_shop(lines: Lines) -> ParsedScenario:
    """A line per job of `machine time` pairs, which may end in `-1 -1`."""
    jobs, machines = lines.header((2,), "the numbers of jobs and machines")
    check_size(jobs=jobs, nodes=machines)
    lines.require_rows(jobs, f"{jobs} jobs, one a line")
    begin = lines.start[1:-1]
    end = lines.start[2:]
    lines.require((end - begin) % 2 == 0, end - 1, "a job is `machine time` pairs, but {} is left over")
    closed = (lines.value[end - 2] == -1) & (lines.value[end - 1] == -1)
    lengths = (end - begin) // 2 - closed
    if jobs > 3 and np.all(lengths[:-1] == machines) and lengths[-1] < machines and not closed[-1]:
        raise lines.error(-1, "the last job is cut short; if it is meant to be shorter, end it with -1 -1")
    pairs = strided(begin, lengths, 2)
    nodes, times = _options(lines, pairs, np.ones_like(pairs), machines, usual_first=0)
    return _chains(lengths, nodes, times)


def read_taillard(text: str) -> ParsedScenario:
    """A flow shop has a line of times per machine. A job shop has one per job, and then their machines."""
    lines = read_lines("\n".join(re.sub(r"^\s*[A-Za-z].*", "", line) for line in text.splitlines()))
    captions = [caption.lower().strip(" \t\r:") for caption in TAILLARD_CAPTION.findall(text)]
    if sum("times" in caption for caption in captions) > 1:
        raise lines.error(0, "the file holds several instances; save the one that you want by itself")
    if "processing times" in captions and "machines" in captions:
        # Taillard's open shops differ from his job shops in nothing but this caption.
        raise InputError(
            "this is an open shop, whose operations may run in any order, and Bidspan cannot plan those; "
            "if it is a job shop, change the caption `processing times` to `Times`"
        )
    return taillard_shop(lines)


def taillard_shop(lines: Lines) -> ParsedScenario:
    jobs, machines = lines.header((2, 5, 6), "the numbers of jobs and machines, and perhaps seeds and bounds")
    check_size(jobs=jobs * machines, nodes=machines)
    in_header = len(lines.row(0))  # A flow shop has one seed, and a job shop two.
    begin = lines.start[1:-1]
    length = np.diff(lines.start[1:])
    flow = in_header == 5 or (in_header == 2 and len(length) == machines and np.all(length == jobs))
    rows, width = (machines, jobs) if flow else (2 * jobs, machines)
    lines.require_rows(rows, f"{rows} lines of {'times' if flow else 'times and machines'}")
    lines.require(length == width, begin, f"the line should hold {width} numbers")
    cells = strided(begin, length, 1).reshape(rows, width)
    if flow:
        node = np.tile(np.arange(machines), jobs)
        time = lines.times(cells.T.ravel())
        first = 1
    else:
        first = 0 if (lines.value[cells[jobs:]] == 0).any() else 1
        node = lines.numbers_between(cells[jobs:].ravel(), first, machines - 1 + first, "machine") - first
        time = lines.times(cells[:jobs].ravel())
    times = Times(np.arange(len(time) + 1), node.astype(np.int32), time)
    return _chains(np.full(jobs, machines), numbered("M", machines, first), times)


def read_birgin(lines: Lines) -> ParsedScenario:
    """A line `u v` per arc, then a line per operation with a count and that many `machine time` pairs."""
    operations, arcs, machines = lines.header((3,), "the numbers of operations, arcs and machines")
    check_size(jobs=operations, nodes=machines, dependencies=arcs)
    lines.require_rows(arcs + operations, f"{arcs} arcs and {operations} operations, one a line")
    begin = lines.start[1:-1]
    length = np.diff(lines.start[1:])
    lines.require(length[:arcs] == 2, begin[:arcs], "an arc should be two operations")
    heads = begin[arcs:]
    fits = (lines.value[heads] * 2 + 1 == length[arcs:]) & (length[arcs:] % 2 == 1)
    lines.require(fits, heads, "the operation should have {} `machine time` pairs")
    source = lines.numbers_between(begin[:arcs], 0, operations - 1, "operation")
    target = lines.numbers_between(begin[:arcs] + 1, 0, operations - 1, "operation")
    nodes, times = _options(lines, heads + 1, length[arcs:] // 2, machines, usual_first=0)
    return ParsedScenario(
        numbered("O", operations, 0), times=times, dependencies=(source, target, 0), nodes=nodes
    )


def _options(
    lines: Lines, begin: Integers, counts: Integers, machines: int, usual_first: int
) -> tuple[tuple[str, ...], Times]:
    """The machines, and each operation's pairs. Whether machines count from 0 or 1 shows in those used."""
    pairs = strided(begin, counts, 2)
    used = lines.value[pairs]
    from_zero = (used == 0).any()
    from_one = (used == machines).any()
    first = usual_first if from_zero == from_one else int(from_one)
    node = lines.numbers_between(pairs, first, machines - 1 + first, "machine") - first
    times = Times(offsets(counts), node.astype(np.int32), lines.times(pairs + 1))
    return numbered("M", machines, first), times


def _chains(lengths: Integers, nodes: tuple[str, ...], times: Times) -> ParsedScenario:
    source = strided(offsets(lengths)[:-1], np.maximum(lengths - 1, 0), 1)
    return ParsedScenario(
        operation_names(lengths), times=times, dependencies=(source, source + 1, 0), nodes=nodes
    )


def operation_names(lengths: Integers) -> list[str]:
    """J3.2 is the second operation of the third job."""
    return [
        f"J{job}.{step}" for job, length in enumerate(lengths.tolist(), 1) for step in range(1, length + 1)
    ]
