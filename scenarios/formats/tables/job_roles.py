"""Step 2 for the table of jobs: the roles that depend on its layout, and not on one title alone."""

import re
from collections.abc import Sequence
from statistics import median

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.tables.amounts import BETWEEN, BLANKS, plain_amount
from bidspan.scenarios.formats.tables.answers import Answers
from bidspan.scenarios.formats.tables.columns import SEPARATORS, Column
from bidspan.scenarios.formats.tables.durations import UNIT_WORDS
from bidspan.scenarios.formats.tables.mapped import MappedTable
from bidspan.scenarios.formats.tables.needs import load_percent
from bidspan.scenarios.formats.tables.outline import TOTAL, is_zero, summary_rows
from bidspan.scenarios.formats.tables.questions import Notes
from bidspan.scenarios.formats.tables.roles import Kind, Role, SheetRole
from bidspan.scenarios.formats.tables.routings import step_numbers
from bidspan.scenarios.formats.tables.rows import title_numbers
from bidspan.scenarios.formats.tables.titles import (
    DEPARTMENT,
    LABEL,
    OWNER,
    UNKNOWN,
    WAIT,
    has_word,
    hinted_roles,
    is_machine_name,
    meaning_of,
    name_rank,
    words,
)

_STEP_WORDS = ("seq", "sequence", "step", "operation", "op", "stage", "task", "activity")
_NO_NAMES = "there is no column that names the jobs: add one titled `job`"
_MANY_TIMES = 5
"""A column whose numbers are this many times larger or smaller than its neighbours' is hardly a node."""


def map_layout(jobs: MappedTable, others: list[MappedTable], answers: Answers) -> bool:
    """Give the roles that follow from the layout, and say whether it is a task list."""
    sheets = {table.role for table in others if table.rows}
    linked = bool(jobs.all(Role.AFTER, Role.BEFORE)) or SheetRole.DEPENDENCIES in sheets
    listing = [table for table in others if table.role in (SheetRole.RESOURCES, SheetRole.ASSIGNMENTS)]
    resources = {name for table in listing for column in table.all(Role.RESOURCE) for name in column.values}
    resources |= answers.capacities.keys()
    _map_pairs(jobs)
    _map_resources(jobs, answers, resources, SheetRole.DEPENDENCIES in sheets)
    by_product = any(table.filled(Role.PRODUCT) for table in others)  # Then the orders name the jobs.
    if not by_product:
        _map_first_column(jobs)
    is_routing = _map_routing(jobs, linked) or (by_product and not jobs.all(Role.JOB))
    if linked and not jobs.filled(Role.NODE) and jobs.given.issuperset(jobs.filled(Role.TIME)):
        jobs.roles |= dict.fromkeys(_three_estimates(jobs), Role.TIME)
    if not jobs.filled(Role.TIME, Role.COMMAND, Role.MACHINE):
        jobs.roles |= dict.fromkeys(_plain_nodes(jobs, answers), Role.NODE)
    is_task_list = linked and not is_routing and SheetRole.MACHINES not in sheets and _has_tasks(jobs)
    if not is_routing:
        _map_names(jobs, is_task_list)
    if is_task_list:
        _map_task_list(jobs, shared=bool(resources))
    elif is_routing and answers.nodes is None and not jobs.all(Role.MACHINE, Role.NODE):
        departments = [column for column in jobs.undecided() if meaning_of(column.title) is DEPARTMENT]
        jobs.roles |= dict.fromkeys(departments, Role.MACHINE)
    for column in jobs.undecided():
        is_estimate = column.title.casefold() in ("mode", "mean", "average") and column.kind in Kind.LENGTHS
        if is_estimate and jobs.all(Role.TIME):
            jobs.roles[column] = Role.TIME  # One more estimate to choose from.
    for column in jobs.all(Role.UNIT):
        if column not in jobs.given and not all(unit.casefold() in UNIT_WORDS for unit in column.values):
            jobs.leave_out(column, "labels")  # Such as pcs or kg.
    return is_task_list


def _map_pairs(jobs: MappedTable) -> None:
    """Columns such as Machine 1, Time 1, Machine 2 and Time 2."""
    machines = []
    times = []
    for column in [*jobs.undecided(), *jobs.all(Role.MACHINE, Role.TIME)][:2000]:
        bare = re.sub(r"(?i)(\b(stage|step|op|operation)[\s.-]*)?\d+", " ", column.title.replace("_", " "))
        role = jobs.roles.get(column) or meaning_of(bare).sure_role
        if role is Role.MACHINE:
            machines.append(column)
        elif role is Role.TIME:
            times.append(column)
    if len(times) > 1 and sorted(map(title_numbers, machines)) == sorted(map(title_numbers, times)):
        jobs.roles |= dict.fromkeys(machines, Role.MACHINE) | dict.fromkeys(times, Role.TIME)
        jobs.given.update(machines, times)  # They are no rivals for their roles.


def _map_resources(jobs: MappedTable, answers: Answers, resources: set[str], has_links_sheet: bool) -> None:
    """The columns whose meaning the list of resources, or an answer of `--assume`, settles."""
    known = {name.casefold() for name in resources}
    for column in jobs.columns:
        if column in jobs.given:
            continue
        meaning = meaning_of(column.title)
        lists_resources = meaning is OWNER and not resources.isdisjoint(column.values)
        is_a_resource = column not in jobs.roles and column.title.casefold() in known
        # Without resources, and with nothing else that holds the links, `needs` means `after`.
        needs_means_resources = known or has_links_sheet or len(jobs.all(Role.AFTER)) > 1
        if meaning is WAIT and answers.assumed.keys() & {"wait-before", "wait-after"}:
            jobs.roles[column] = Role.LAG if "wait-before" in answers.assumed else Role.WAIT_AFTER
        elif meaning is OWNER and "one-at-a-time" in answers.assumed:
            has_nodes = answers.nodes is not None or jobs.all(Role.MACHINE) or not jobs.all(Role.TIME)
            jobs.roles[column] = Role.NEEDS if resources or has_nodes else Role.MACHINE
        elif lists_resources or is_a_resource or (words(column.title) == ["needs"] and needs_means_resources):
            jobs.roles[column] = Role.NEEDS
        elif jobs.roles.get(column) is Role.MACHINE and len(jobs.filled(Role.MACHINE)) > 1:
            jobs.roles[column] = Role.NEEDS if has_word(column.title, "resource resources") else Role.MACHINE


def _map_first_column(jobs: MappedTable) -> None:
    """Without a title that says so, the first column names the jobs."""
    if jobs.all(Role.JOB) or (jobs.all(Role.ORDER, Role.PRODUCT) and jobs.all(Role.STEP)):
        return
    has_header = any(column.titled for column in jobs.columns)
    candidates = [
        c
        for c in jobs.columns
        if c.kind is not Kind.EMPTY and (c.titled or c.kind in Kind.TEXT or not has_header)
    ]
    first = (candidates or jobs.columns)[0]
    may_be_names = meaning_of(first.title) in (UNKNOWN, LABEL) or first.kind in Kind.TEXT
    free = first not in jobs.roles and may_be_names
    names = [first] if free else jobs.all(Role.ID, Role.ORDER, Role.PRODUCT, Role.OUTLINE)
    if not names and not jobs.columns[0].titled:
        names = jobs.columns[:1]
    if not names:
        raise InputError(_NO_NAMES)
    jobs.roles[names[0]] = Role.JOB


def _ranked_names(jobs: MappedTable) -> list[Column]:
    return sorted(
        jobs.filled(Role.JOB) or jobs.all(Role.JOB), key=lambda c: (c not in jobs.given, name_rank(c.title))
    )


def _map_routing(jobs: MappedTable, linked: bool) -> bool:
    """Whether the rows are steps of orders. If so, the columns that say which get their roles."""
    names = _ranked_names(jobs)
    steps = [column for column in jobs.filled(Role.STEP) if column in jobs.given]
    steps = steps or [
        c for word in _STEP_WORDS for c in jobs.filled(Role.JOB, Role.STEP) if has_word(c.title, word)
    ]
    steps.sort(key=lambda column: not step_numbers(column))
    best = names[0] if names else None
    groups = jobs.filled(Role.ORDER, Role.PRODUCT)
    if not steps and best and groups and best.repeats and _are_distinct([groups[0], best]):
        steps = [best]  # Names such as `cut`, which each order has once.
    if not steps:
        return False
    step = steps[0]
    owns_steps = best and best is not step and best.repeats
    if best and owns_steps and (not groups or (best not in steps and not has_word(best.title, "name"))):
        groups.append(best)
    # T1, T2 and so on under `task` are names. Under `step` they would be an order's steps.
    are_names = step is best and (linked or has_word(step.title, "task activity"))
    are_steps = step in jobs.given or (step_numbers(step) and not are_names) or (best and best.repeats)
    if not groups or not are_steps:
        return False
    for column in jobs.all(Role.JOB, Role.STEP):
        if column is step:
            jobs.roles[column] = Role.STEP
        elif column in groups:
            jobs.roles[column] = Role.PRODUCT if jobs.filled(Role.ORDER) else Role.ORDER
        elif column.repeats:
            del jobs.roles[column]
        elif column is not best or not (column in jobs.given or has_word(column.title, "job")):
            jobs.roles[column] = Role.ID
    return True


def _are_distinct(columns: Sequence[Column]) -> bool:
    return len(set(zip(*(column.cells for column in columns), strict=True))) == len(columns[0].rows)


def _map_names(jobs: MappedTable, is_task_list: bool) -> None:
    """One column names the jobs, and links may use the others. Tasks go by their names, not their numbers."""
    names = _ranked_names(jobs)
    if not names:
        raise InputError(_NO_NAMES)
    best = names[0]
    if is_task_list and best not in jobs.given and best.kind is Kind.NUMBERS:
        best = next((column for column in names if column.kind in Kind.TEXT and all(column.cells)), best)
    for column in jobs.all(Role.JOB, Role.STEP):
        if column is best:
            continue
        names_jobs = jobs.roles[column] is Role.JOB
        if names_jobs and len(column.values) >= len(column.rows) - 1:
            jobs.roles[column] = Role.ID
        elif names_jobs or column not in jobs.given:
            del jobs.roles[column]
        else:
            raise InputError(f"{column.place()} numbers steps, but no column says of which order")


def _has_tasks(jobs: MappedTable) -> bool:
    """Whether the rows are tasks with durations, done by people or by nobody in particular."""
    if not jobs.all(Role.TIME) or jobs.all(Role.ORDER, Role.NODE, Role.COMMAND):
        return False
    machines = jobs.all(Role.MACHINE)
    if any(
        meaning_of(c.title).sure_role is Role.MACHINE and not has_word(c.title, "resource resources")
        for c in machines
    ):
        return False
    are_jobs = all(
        has_word(column.title, "job jobs operation op step stage") for column in jobs.all(Role.JOB)
    )
    return not are_jobs or any(
        has_word(column.title, "resource resources owner assignee") for column in machines
    )


def _map_task_list(jobs: MappedTable, shared: bool) -> None:
    """Resources are nodes if each task takes all of just one. Otherwise the tasks share them."""
    for column in jobs.filled(Role.AFTER):
        if column in jobs.given:
            continue
        if has_word(column.title, "parent"):
            del jobs.roles[column]  # In a task list that is more often the summary row.
    for column in jobs.filled(Role.MACHINE):
        if column in jobs.given:
            continue
        if column.kind is Kind.NUMBERS:
            del jobs.roles[column]  # It may say how many, or which one, so it gets a question.
        elif shared or not _each_takes_one_whole(jobs, column):
            jobs.roles[column] = Role.NEEDS


def _each_takes_one_whole(jobs: MappedTable, resources: Column) -> bool:
    """Whether each task names one resource, and takes all of it. Summaries and milestones need none."""
    summaries = summary_rows(jobs, Notes({}))
    times = jobs.all(Role.TIME)[0].cells
    names = jobs.all(Role.JOB)[0].cells
    cells = {
        cell.replace("[100%]", "")
        for row, cell in enumerate(resources.cells)
        if row not in summaries and not is_zero(times[row]) and not TOTAL.match(names[row])
    }
    if any(cell in BLANKS or "[" in cell or SEPARATORS.search(cell) for cell in cells):
        return False
    return all(load_percent(load) == 100 for column in jobs.filled(Role.LOAD) for load in column.values)


def _three_estimates(jobs: MappedTable) -> list[Column]:
    """Three columns that rise in every row, as a, m and b do in PERT. They are rivals for the time."""
    free = [column for column in jobs.columns if jobs.roles.get(column, Role.TIME) is Role.TIME]
    unknown = [c for c in free if meaning_of(c.title) is UNKNOWN and c.kind is Kind.NUMBERS]
    if len(unknown) != 3 or _is_own_layout(jobs) or all(is_machine_name(column.title) for column in unknown):
        return []
    rows = zip(*([plain_amount(cell) or 0 for cell in column.cells] for column in unknown), strict=True)
    return unknown if all(least <= likely <= most for least, likely, most in rows) else []


def _is_own_layout(jobs: MappedTable) -> bool:
    """Whether the table begins as the manual's tables with a column per node do."""
    return [words(column.title) for column in jobs.columns[:2]] == [["job"], ["after"]]


def _plain_nodes(jobs: MappedTable, answers: Answers) -> list[Column]:
    """The columns of numbers that are nodes beyond reasonable doubt, though their titles mean nothing."""
    candidates = [
        column
        for column in jobs.undecided()
        if column.titled and column.kind in Kind.LENGTHS | Kind.EMPTY
        if meaning_of(column.title) is UNKNOWN
        or (meaning_of(column.title).role is Role.MACHINE and not column.values)
    ]
    named = [column for column in candidates if is_machine_name(column.title)]
    rest = [c for c in candidates if not is_machine_name(c.title) and not hinted_roles(c.title)]
    if not rest or not _are_alike(named + rest):
        return named
    own_layout = _is_own_layout(jobs) and not jobs.all(Role.NODE)
    all_unknown = len(rest) == len(candidates) > 1
    if answers.assumed.keys() & {"stages", "alternatives"} or (own_layout and all_unknown):
        return named + rest
    # A job whose only time stands in a column shows that the column is a node.
    filled = (
        [column for column in named + rest if column.cells[row] not in BLANKS]
        for row in range(len(jobs.rows))
    )
    needed = {columns[0] for columns in filled if len(columns) == 1} if named else set()
    return named + [column for column in rest if column in needed]


def _are_alike(columns: list[Column]) -> bool:
    """Whether the columns' first numbers are of one size, and none counts the rows."""
    typical = []
    for column in columns:
        first_cells = column.text[:2000].split(BETWEEN)
        numbers = [number for number in map(plain_amount, first_cells) if number is not None]
        if len(numbers) > 3 and numbers == [numbers[0] + row for row in range(len(numbers))]:
            return False
        typical += [median(numbers)] if numbers else []
    return not typical or _MANY_TIMES * min(typical) > max(typical)
