"""Traces of scientific workflows: tasks that took seconds, and passed each other files of so many bytes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.parsed import ParsedScenario
from bidspan.scenarios.model.limits import check_size
from bidspan.scenarios.support.names import Names

BANDWIDTH = 125e6
"""Bytes a second on gigabit Ethernet. The usual link speed of 1 would make a kilobyte outlast most tasks."""


class TracedJob(NamedTuple):
    name: str
    seconds: float
    reads: Sequence[str]
    writes: dict[str, float]
    """The size of each file as this task wrote it: one name may have other sizes elsewhere in a trace."""
    cores: float | None = None


def parse_trace(tasks: Sequence[TracedJob], listed: Sequence[tuple[str, str]]) -> ParsedScenario:
    """The tasks with their `listed` (parent, child) pairs or, if none are listed, those that files imply.

    An edge's data is the size of the files that the parent writes and the child reads.
    """
    jobs = Names([task.name for task in tasks], "job")
    parents = jobs.numbers([parent for parent, _ in listed], lambda e: f"the parents of {listed[e][1]!r}")
    children = jobs.numbers([child for _, child in listed], lambda e: f"the children of {listed[e][0]!r}")
    pairs = list(zip(parents.tolist(), children.tolist(), strict=True)) if listed else _linked_by_files(tasks)
    reads = [dict.fromkeys(task.reads) for task in tasks]  # Sets that keep their order, so that sums repeat.
    for task in tasks:
        if task.seconds < 0:
            raise InputError(f"job {task.name!r} has the negative run time {task.seconds:g}")
        if min(task.writes.values(), default=0) < 0:
            raise InputError(f"job {task.name!r} writes a file of negative size")
    data = [_shared_bytes(tasks[parent].writes, reads[child]) for parent, child in pairs]
    return ParsedScenario(
        jobs=jobs.names,
        work=[task.seconds for task in tasks],
        dependencies=([parent for parent, _ in pairs], [child for _, child in pairs], data),
        bandwidth=BANDWIDTH,
        traced_cores=[_whole_cores(task) for task in tasks],
    )


def _whole_cores(task: TracedJob) -> int:
    """Traces have fractions of cores, and sometimes nonsense."""
    cores = max(task.cores or 1, 1)
    return math.ceil(min(cores, 2**52))


def _linked_by_files(tasks: Sequence[TracedJob]) -> list[tuple[int, int]]:
    """A pair (writer, reader) for every two tasks of which one reads a file that the other writes."""
    writers = defaultdict(list)
    for number, task in enumerate(tasks):
        for file in task.writes:
            writers[file].append(number)
    check_size(dependencies=sum(len(writers[file]) for task in tasks for file in task.reads))
    pairs: set[tuple[int, int]] = set()
    for reader, task in enumerate(tasks):
        for file in task.reads:
            pairs.update((writer, reader) for writer in writers[file] if writer != reader)
    return list(pairs)


def _shared_bytes(writes: dict[str, float], reads: dict[str, None]) -> float:
    """Loops over the shorter list, since a task that splits or merges has a file for each neighbour."""
    shorter = writes if len(writes) < len(reads) else reads
    return sum(writes[file] for file in shorter if file in writes and file in reads)
