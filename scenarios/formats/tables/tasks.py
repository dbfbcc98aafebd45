"""Step 3 for what project tools export: summary rows, work that is done, and tasks in elapsed time."""

import operator

import numpy as np

from bidspan.scenarios.formats.tables.amounts import BLANKS
from bidspan.scenarios.formats.tables.columns import Column
from bidspan.scenarios.formats.tables.links import RowLinks, bridging, through_summaries
from bidspan.scenarios.formats.tables.mapped import TableMapping
from bidspan.scenarios.formats.tables.needs import assigned_rows
from bidspan.scenarios.formats.tables.plant import Entries
from bidspan.scenarios.formats.tables.questions import Notes
from bidspan.scenarios.formats.tables.roles import Role, SheetRole
from bidspan.scenarios.formats.tables.rows import JobRows
from bidspan.scenarios.formats.tables.values import Values
from bidspan.scenarios.formats.tables.wording import listed
from bidspan.scenarios.support.arrays import Floats


def shares_done(
    rows: JobRows, mapping: TableMapping, orders: Entries, below: dict[int, list[int]], values: Values
) -> Floats:
    """For each row, how much of its job is done. A task that is not active counts as done."""
    done = np.zeros(len(rows.names))
    if column := rows.table.get(Role.DONE):
        done = _with_shares_of_summaries(values.progress(column), column, rows, below, values.notes)
    if column := rows.table.get(Role.ACTIVE):
        inactive = np.array([active is False for active in values.switches(column)], np.float64)
        done = np.maximum(done, _with_shares_of_summaries(inactive, column, rows, below, values.notes))
    for sheet in mapping.sheets(SheetRole.ASSIGNMENTS):
        if column := sheet.get(Role.DONE):
            least = np.full(len(done), np.inf)
            np.minimum.at(least, assigned_rows(rows, sheet, values.notes), values.progress(column))
            done = np.where(np.isinf(least), done, least)
    of_order = {name: order.pop("done") for name, order in orders.items() if "done" in order}
    if of_order and rows.orders:
        done = np.maximum(done, [of_order.get(order or "", 0) for order in rows.orders])
    finished = {rows.names[row] for row in np.flatnonzero(done == 1).tolist()}
    return np.where([name in finished for name in rows.names], 1, done) if finished else done


def _with_shares_of_summaries(
    own: Floats, column: Column, rows: JobRows, below: dict[int, list[int]], notes: Notes
) -> Floats:
    """A summary row that is done holds for those of its tasks whose own cells in the column are blank."""
    done = own.copy()
    for summary, tasks in below.items():
        silent = [task for task in tasks if column.cells[task] in BLANKS]
        if own[summary] == 1:
            done[silent] = 1
        elif own[summary] > 0 and silent == tasks:
            notes.say(
                f"{rows.names[summary]!r} is partly done, but none of its tasks says so; "
                "all their work is still to do"
            )
    return done


def without_rows(
    rows: JobRows, links: RowLinks, below: dict[int, list[int]], done: list[int], values: Values
) -> tuple[JobRows, RowLinks]:
    """Leave out the summary rows, whose links and dates go to the tasks below them, and the rows done."""
    done = [row for row in done if row not in below]
    if below:
        for column in rows.table.filled(Role.RELEASE, Role.DUE):
            dated = _with_dates_of_summaries(column, rows.table.roles[column], below, values)
            rows.table = rows.table.with_column(column, dated)
    for reason, gone in ("summary rows", list(below)), ("done or inactive", done):
        if gone:
            names = list(dict.fromkeys(rows.names[row] for row in gone))
            values.notes.left_out.append(f"{listed(names, 8)} ({reason})")
    links = bridging(through_summaries(links, below), done)
    kept = sorted(set(range(len(rows.names))) - {*below, *done})
    for end in ("source", "target"):
        links[end] = np.searchsorted(kept, links[end])
    return rows.select(kept), links


def _with_dates_of_summaries(
    column: Column, role: Role, below: dict[int, list[int]], values: Values
) -> Column:
    """Each task gets the latest release, or the earliest due date, of its own and those of its summaries."""
    moments = values.read(column, role)
    is_stricter = operator.gt if role is Role.RELEASE else operator.lt
    source = list(range(len(moments)))
    for summary, tasks in below.items():
        if moments[summary] is None:
            continue
        for task in tasks:
            so_far = moments[source[task]]
            if so_far is None or is_stricter(moments[summary], so_far):
                source[task] = summary
    return column.select(source, list(column.rows))


def take_elapsed(rows: JobRows, values: Values) -> Floats:
    """The times of tasks such as `3 edays`, by row. Those take no working time, so theirs become 0."""
    elapsed = np.zeros(len(rows.names))
    column = rows.table.get(Role.TIME)
    if column is None or not values.time.has_calendar:
        return elapsed
    for row in np.flatnonzero(values.time.are_elapsed(column)).tolist():
        elapsed[row] = rows.times[row, 0]
        rows.times[row, 0] = 0
        values.notes.say("a task in elapsed time is shown by its end")
        if any(people.cells[row] for people in rows.table.filled(Role.MACHINE, Role.NEEDS, Role.CREW)):
            text = f"{rows.table.place(row)}: a task in elapsed time cannot hold a resource."
            values.notes.choose(text, {"free-while-elapsed": "its resources are free meanwhile"}, column)
    return elapsed


def link_to_ends(links: RowLinks, elapsed: Floats, rows: JobRows, notes: Notes) -> None:
    """A task in elapsed time is only its end. So a link with its start gets the task's length in its lag."""
    to_start = np.where(links["to_finish"], 0, elapsed[links["target"]])
    from_start = np.where(links["from_start"], elapsed[links["source"]], 0)
    for end, length in ("target", to_start), ("source", from_start):
        for row in links[end][links["working"] & (links["lag"] != 0) & (length > 0)].tolist():
            notes.add(
                f"{rows.table.place(row)}: {rows.names[row]!r} is in elapsed time, so a lag at its start "
                "must be too, as in `3 edays`; or put a milestone between the two tasks"
            )
    links["working"] &= (to_start == 0) & (from_start == 0)
    links["lag"] += to_start - from_start
    links["max_lag"] += to_start - from_start
