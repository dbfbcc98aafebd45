"""Step 3 for names: which job each row stands for. In a routing it is a step of an order."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import count, pairwise
from typing import NamedTuple
from unicodedata import normalize

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.tables.columns import Column
from bidspan.scenarios.formats.tables.questions import Notes
from bidspan.scenarios.formats.tables.roles import Role
from bidspan.scenarios.formats.tables.rows import JobRows
from bidspan.scenarios.formats.tables.titles import is_rate

StepNumbers = dict[str, tuple[float, ...]]
_NUMBERED = re.compile(r"(\D*?)\s*(\d{1,18}(?:[.,]\d{1,18})*)")


class Routing(NamedTuple):
    """A route is an order, or a part of one. All is empty where the rows are no steps."""

    routes: dict[str, list[int]]
    """The first row of each step of a route, in turn."""
    steps: list[tuple[str, str]]
    """Each row's route and step."""
    chained: bool = False
    """Whether the steps of a route follow each other."""


def whole(cell: str) -> str:
    """Some programs write 10 as 10.0."""
    return cell[:-2] if cell.endswith(".0") and cell[:-2].isdecimal() else cell


def step_numbers(column: Column) -> StepNumbers:
    """What to sort each step by, if they are all like 10 or all like Op10. Otherwise nothing.

    1.10 follows 1.9, unless the rows show that they are decimals.
    """
    found = {whole(cell): match for cell in column.values if (match := _NUMBERED.fullmatch(whole(cell)))}
    prefixes = {match[1].casefold() for match in found.values()}
    if len(prefixes) > 1 or not found.keys() >= set(map(whole, column.values)):
        return {}
    digits = {cell: re.split("[.,]", match[2]) for cell, match in found.items()}
    by_parts: StepNumbers = {cell: tuple(map(int, parts)) for cell, parts in digits.items()}
    as_decimals: StepNumbers = {cell: (float(".".join(parts[:2])),) for cell, parts in digits.items()}
    if len(set(as_decimals.values())) < len(found) or all(len(parts) == 1 for parts in digits.values()):
        return by_parts
    listed = [cell for cell in map(whole, column.cells) if cell in found]
    return max(
        by_parts, as_decimals, key=lambda numbers: sum(numbers[a] < numbers[b] for a, b in pairwise(listed))
    )


def name_rows(rows: JobRows, linked: bool, stages: bool, is_task_list: bool, notes: Notes) -> Routing:
    """Set the rows' names and orders. `linked` says that dependencies are spelled out."""
    table = rows.table
    job = next(iter(table.all(Role.JOB)), None)
    step = table.get(Role.STEP)
    groups = table.filled(Role.ORDER) + table.filled(Role.PRODUCT)
    are_grouped = job and groups and groups[0].repeats and groups[0].text != job.text
    if step and job and stages:
        routing = _routing(rows, [job], step, None, linked, notes)
    elif step and groups:
        return _routing(rows, groups, step, job, linked, notes)
    elif job and are_grouped and not linked and _in_sequence(groups[0], notes):
        return _routing(rows, groups[:1], job, job, linked, notes)
    elif job and job.repeats and not is_task_list and _rows_are_steps(rows, job, notes):
        counters = defaultdict[str, Iterator[int]](lambda: count(1))
        counted = [str(next(counters[name])) for name in job.cells]
        routing = _routing(rows, [job], job.with_cells(counted), None, linked, notes)
    elif job:
        rows.names = _plain_names(rows, job, is_task_list, notes)
        routing = Routing({}, [])
    else:
        raise InputError("the jobs have no names: number the steps, or add a column titled `job`")
    if orders := table.get(Role.ORDER):
        rows.orders = orders.names()
    return routing


def _in_sequence(orders: Column, notes: Notes) -> bool:
    text = f"{orders.place()} groups the jobs. Do those of one group follow each other?"
    return notes.choose(text, {"in-sequence": "as listed", "independent": "no"}, orders) == "in-sequence"


def _rows_are_steps(rows: JobRows, job: Column, notes: Notes) -> bool:
    if "in-sequence" in notes.assumed:
        return True
    if not rows.table.get(Role.MACHINE) or not all(job.cells):
        return False
    name = Counter(job.cells).most_common(1)[0][0]
    choices = {
        "in-sequence": "they are its steps, as listed",
        "alternatives": "they are machines to choose from",
    }
    if any(is_rate(column.title) for column in rows.table.all(Role.TIME)):
        choices = dict(reversed(choices.items()))
    return notes.choose(f"{job.place()}: job {name!r} has several rows.", choices, job) == "in-sequence"


def _plain_names(rows: JobRows, job: Column, is_task_list: bool, notes: Notes) -> list[str]:
    """Tasks that share a name get their ID added."""
    names = job.cells
    if all(names) and not job.repeats:
        return names
    ids = [column for column in rows.table.all(Role.ID, Role.OUTLINE) if not column.repeats]
    may_choose = rows.table.get(Role.MACHINE) and "alternatives" in notes.assumed
    if is_task_list and ids:
        uses = Counter(names)
        pairs = zip(names, map(whole, ids[0].cells), strict=True)
        names = [name if name and uses[name] == 1 else f"{name} ({number})".strip() for name, number in pairs]
    after = rows.table.get(Role.AFTER)
    first: dict[str, int] = {}
    for row, name in enumerate(names):
        above = first.setdefault(name, row)
        # Some lists have a row for each of a task's predecessors.
        same_time = not rows.nodes and rows.times[above, 0] == rows.times[row, 0]
        one_more_link = same_time and after and after.cells[above] != after.cells[row]
        if not name:
            notes.add(f"{rows.table.place(row)}: the job has no name")
        elif above != row and not (may_choose or one_more_link):
            notes.add(
                f"{rows.table.place(row)}: duplicate job {name!r}, already listed in row {job.rows[above]}"
            )
    return names


def _routing(
    rows: JobRows, groups: list[Column], step: Column, job: Column | None, linked: bool, notes: Notes
) -> Routing:
    steps = [whole(name or "") for name in step.names()]
    numbers = {} if step is job else step_numbers(step)
    if not numbers and step is not job and 2 * sum(map(str.isdecimal, steps)) > len(steps):
        for row, cell in enumerate(steps):
            if cell and not cell.isdecimal():
                notes.reporter(step)(row, "is not a number, as the other steps are")
        notes.stop_at_mistakes()
    orders = _filled_down(groups[0], [numbers.get(cell, ()) for cell in steps], notes)
    require_one_spelling(groups[0], orders, "order", notes)
    routes = orders
    for part in groups[1:]:  # An order may have several parts, each with steps of its own.
        finer = [f"{route}.{whole(name)}" for route, name in zip(routes, part.cells, strict=True)]
        if len(set(routes)) < len(set(finer)) < len(set(zip(finer, steps, strict=True))):
            routes = finer
    # The J keeps a spreadsheet from turning the name 7.10 into a number.
    names = [
        f"{'J' if route.isdecimal() else ''}{route}.{own}" for route, own in zip(routes, steps, strict=True)
    ]
    rows.names = job.cells if job and not job.repeats else names
    rows.orders = list(orders)
    first_rows: dict[str, dict[object, int]] = {}
    last_step: dict[str, str] = {}
    for row, (route, own) in enumerate(zip(routes, steps, strict=True)):
        first = first_rows.setdefault(route, {}).setdefault(numbers.get(own, own), row)
        is_alternative = rows.names[first] == rows.names[row] and (numbers or last_step.get(route) == own)
        if not own:
            notes.wrong(step, row, "the step is missing")
        elif first != row and not is_alternative:
            cause = f"is this the step of row {step.rows[first]}? Number the steps of {route!r} apart"
            notes.wrong(step, row, cause)
        last_step[route] = own
    in_turn = {route: list(first.values()) for route, first in first_rows.items()}
    if numbers:
        in_turn = {
            route: sorted(own, key=lambda row: numbers.get(steps[row], ())) for route, own in in_turn.items()
        }
    several = any(len(own) > 1 for own in in_turn.values())
    chained = (
        bool(numbers)
        or "in-sequence" in notes.assumed
        or (several and not linked and _in_sequence(groups[0], notes))
    )
    return Routing(in_turn, list(zip(routes, steps, strict=True)), chained)


def _filled_down(column: Column, steps: list[tuple[float, ...]], notes: Notes) -> list[str]:
    """An order may be named on its first row alone, if its steps then rise."""
    orders = [whole(cell) for cell in column.cells]
    for row, order in enumerate(orders):
        if order:
            continue
        if row and orders[row - 1] and steps[row] > steps[row - 1]:
            orders[row] = orders[row - 1]
            notes.say(f"an empty {column.title!r} repeats the one above")
        else:
            notes.wrong(column, row, "the order is missing")
    return orders


def second_spellings(names: Iterable[str], kind: str) -> Iterator[tuple[str, str]]:
    """Each name that differs from an earlier one only in case, spaces or a full stop, with a question."""
    first: dict[str, str] = {}
    for name in dict.fromkeys(names):
        folded = whole("".join(normalize("NFKC", name).casefold().split())).rstrip(".")
        if first.setdefault(folded, name) != name:
            yield (
                name,
                f"are {name!r} and {first[folded]!r} one {kind}? Spell them alike, or more differently",
            )


def require_one_spelling(column: Column, names: list[str], kind: str, notes: Notes) -> None:
    """Taken for two machines or orders, "Saw" and "saw" would have their jobs run side by side."""
    for name, cause in second_spellings(names, kind):
        rows = [row for row, cell in enumerate(column.cells) if name in cell]
        row = min(rows, key=lambda row: column.cells[row] != name, default=0)
        notes.wrong(column, row, cause)
