"""Finding a table's header, and the meaning of its columns."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.cells import unguard

SEARCHED_ROWS = 100
NO_HEADER = "no header row was found: a table begins with one such as job,after,N1,N2"

# Of several titles with one meaning, the earliest here wins, and the other columns are nodes.
JOB = ("job", "jobs", "jobid", "jobname", "task", "tasks", "taskid", "taskname", "operation", "id", "name")
AFTER = ("after", "predecessors", "predecessor", "dependson", "dependencies", "depends", "parents", "needs")
RELEASE = ("release", "releasetime", "releasedate")
WORK = ("time", "duration", "work")
NOTES = ("notes", "note", "remarks", "remark", "comments", "comment", "description")


class Header(NamedTuple):
    """The header's row, and the columns by meaning. With `work`, the one column in `times` is not a node."""

    row: int
    titles: list[str]
    job: int
    after: int | None
    release: int | None
    times: list[int]
    work: bool

    @property
    def amounts(self) -> list[int]:
        """The columns of numbers: the times, then the release times."""
        return self.times + ([] if self.release is None else [self.release])


def fold(title: str) -> str:
    return re.sub(r"[\s_\-*:#()\ufeff]", "", title).casefold()


def header_row(rows: Sequence[Sequence[str]]) -> tuple[int, int] | None:
    """The rank (lower is better) and the number of the row most like a header. Titles may stand above it."""
    found = []
    for number, row in enumerate(rows[:SEARCHED_ROWS]):
        titles = [fold(cell) for cell in row if cell.strip()]
        job, after = not set(JOB).isdisjoint(titles), not set(AFTER).isdisjoint(titles)
        if len(titles) > 1 and (job or (after and titles[0] not in AFTER)):
            found.append((0 if job and after else 1 if after else 2, number))
    return min(found, default=None)


def read_header(rows: Sequence[Sequence[str]]) -> Header:
    if (found := header_row(rows)) is None:
        raise InputError(NO_HEADER)
    row = found[1]
    titles = [unguard(cell.strip()) for cell in rows[row]]
    named = [column for column, title in enumerate(titles) if title]
    folded = [fold(title) for title in titles]
    job, after, release = (_column(folded, meaning, row) for meaning in (JOB, AFTER, RELEASE))
    if job is None:
        job = 0 if named[0] == after else named[0]
    if job == after:
        raise InputError(f"row {row + 1}: there is no `job` column")
    times = [
        column for column in named if column not in (job, after, release) and folded[column] not in NOTES
    ]
    if not times:
        raise InputError(f"row {row + 1}: there is no column of times; add one for each node")
    return Header(row, titles, job, after, release, times, len(times) == 1 and folded[times[0]] in WORK)


def _column(folded: list[str], meaning: tuple[str, ...], row: int) -> int | None:
    for title in meaning:
        if folded.count(title) > 1:
            raise InputError(f"row {row + 1}: column `{title}` is listed more than once")
        if title in folded:
            return folded.index(title)
    return None
