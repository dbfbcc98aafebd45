"""The end of step 2: each column that has no role yet is left out as harmless, or gets a question."""

import re

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.tables import titles
from bidspan.scenarios.formats.tables.answers import columns_named
from bidspan.scenarios.formats.tables.columns import SEPARATORS, Column
from bidspan.scenarios.formats.tables.dates import read_date
from bidspan.scenarios.formats.tables.mapped import MappedTable, TableMapping
from bidspan.scenarios.formats.tables.questions import Answer, Notes
from bidspan.scenarios.formats.tables.roles import SHARED_ROLES, SUMMED_ROLES, Kind, Role, SheetRole
from bidspan.scenarios.formats.tables.sheet_roles import FORMS, allowed_roles
from bidspan.scenarios.formats.tables.titles import has_word, hinted_roles, meaning_of
from bidspan.scenarios.formats.tables.values import DONE_WORDS, NO_LINK
from bidspan.scenarios.formats.tables.wording import listed

Likely = dict[Column, list[Role]]
"""The likeliest roles of some columns."""

_USUAL_ROLES = {
    Kind.NUMBERS: (Role.NODE, Role.SETUP, Role.QUANTITY, Role.NEEDS, Role.CORES, Role.SPEED, Role.DUE),
    Kind.DURATIONS: (Role.NODE, Role.SETUP, Role.WAIT_AFTER, Role.LAG),
    Kind.PERCENT: (Role.DONE, Role.SPEED),
    Kind.DATES: (Role.RELEASE, Role.DUE, Role.TO),
    Kind.NAMES: (Role.MACHINE, Role.NEEDS, Role.ORDER, Role.RESOURCE, Role.GROUP),
    Kind.LISTS: (Role.NEEDS,),
}
"""What is offered for a column about which nothing is known but its kind."""
_MOST_CHOICES = 5
_WEIGHTS = (Role.WEIGHT, Role.RANK)
"""Both give the jobs their weights, so a table has only one of them."""


def settle_doubts(mapping: TableMapping, notes: Notes) -> None:
    """What the table of jobs lacks is asked first, since the answers change what its other columns mean."""
    jobs = mapping.jobs
    _settle_rivals(jobs, mapping, notes)
    lacking = (_for_links(jobs) | _for_steps(jobs)) or _for_times(jobs) or _for_machines(mapping)
    for column, roles in lacking.items():
        _ask(column, roles, jobs, mapping, notes)
    if notes.questions:
        return
    for table in mapping.tables:
        if table is not jobs:
            _settle_rivals(table, mapping, notes)
        for column in table.undecided():
            by_values = _roles_by_values(column, table, mapping)
            reason = None if by_values else _why_harmless(column, table, mapping)
            if reason is None:
                _ask(column, by_values + _roles_by_title(column, mapping), table, mapping, notes)
            elif reason in ("notes", "labels") and _says_what_to_make(column, table):
                table.roles[column] = Role.DESCRIPTION
            else:
                table.leave_out(column, reason)
        required = () if table is jobs else FORMS[table.role].required
        missing = [role for role in required if not table.all(role)]
        if missing and table.rows and not notes.questions:
            skip = Answer("column", f"{table.name}=skip", Role.SKIP.meaning)
            notes.ask(f"sheet {table.name!r} has no column `{missing[0].word}`.", [skip], table.name)


def _settle_rivals(table: MappedTable, mapping: TableMapping, notes: Notes) -> None:
    """Where titles give one role to several columns, the user says which has it."""
    if table.role is SheetRole.SETUPS and not table.all(Role.TO):
        return  # A matrix has a column of times for each family.
    if table.get(Role.WEIGHT) and table.get(Role.RANK):
        names = listed([column.title for column in table.filled(*_WEIGHTS)])
        raise InputError(f"only one column can say how much lateness counts, not {names}: --skip the other")
    in_pairs = len(table.all(Role.MACHINE)) == len(table.all(Role.TIME))
    for role in dict.fromkeys(table.roles.values()):
        if role in SHARED_ROLES:
            continue
        rivals = table.filled(role)
        given = [column for column in rivals if column in table.given]
        if len(rivals) > 1 and not given:
            middle = rivals[(len(rivals) - 1) // 2]
            rivals.sort(
                key=lambda c: (not has_word(c.title, "likely mode expected duration"), c is not middle)
            )
            choices = [Answer("column", f"{_name(column, table, mapping)}={role.word}") for column in rivals]
            names = listed([column.title for column in rivals])
            notes.ask(f"which column is the {role.word}: {names}?", choices, table.name, rivals[0].title)
        elif (
            len(given) > 1
            and role not in SUMMED_ROLES
            and not (in_pairs and role in (Role.MACHINE, Role.TIME))
        ):
            raise InputError(
                f"only one column can be the {role.word}, not {listed([c.title for c in given])}"
            )
        for column in rivals:
            if not given or column in given:
                continue
            if role is Role.TIME:
                table.leave_out(column, "other estimates")
            elif role not in SUMMED_ROLES or meaning_of(given[0].title).role is role:
                del table.roles[column]


def _ask(column: Column, likely: list[Role], table: MappedTable, mapping: TableMapping, notes: Notes) -> None:
    """The choices are the `likely` roles, then to skip the column, then the roles usual for its kind."""
    meaning = meaning_of(column.title)
    roles = [*likely, Role.SKIP]
    if meaning is titles.UNKNOWN or not meaning.doubt:
        roles += _USUAL_ROLES.get(column.kind, ())
    if table is mapping.jobs and mapping.is_task_list and column.has_blanks:
        roles = [Role.NEEDS if role is Role.MACHINE else role for role in roles]  # Each job needs a machine.
    free = allowed_roles(table) - _taken_roles(table)
    fitting = [role for role in dict.fromkeys(roles) if role in free and column.kind in role.holds]
    table.roles[column] = fitting[0]  # So that it is not the likeliest answer for another column too.
    name = _name(column, table, mapping)
    choices = [Answer("column", f"{name}={role.word}", role.meaning) for role in fitting[:_MOST_CHOICES]]
    doubt = meaning.doubt or titles.UNKNOWN.doubt
    samples = listed([cell[:30] for cell in column.values], 3)
    text = f"{column.place()} {doubt}{'' if doubt.endswith('?') else '.'} It has {samples}."
    notes.ask(text, choices, table.name, column.title)


def _taken_roles(table: MappedTable) -> set[Role]:
    """Those that no further column can have. Columns of nodes and one column of times exclude each other."""
    taken = {role for column, role in table.roles.items() if column.kind is not Kind.EMPTY}
    if not taken.isdisjoint(_WEIGHTS):
        taken.update(_WEIGHTS)
    if Role.NODE in taken:
        taken |= {Role.TIME, Role.MACHINE}
    has_own_times = Role.NODE not in taken and taken & {Role.TIME, Role.COMMAND}
    taken -= SHARED_ROLES | SUMMED_ROLES
    return taken | {Role.NODE} if has_own_times else taken


def _name(column: Column, table: MappedTable, mapping: TableMapping) -> str:
    """The column as an answer names it: with its sheet, if the title alone might mean something else."""
    elsewhere = any(
        columns_named(column.title, other.columns) for other in mapping.tables if other is not table
    )
    is_sheet = any(str(other.name).casefold() == column.title.casefold() for other in mapping.tables)
    return f"{column.sheet}!{column.title}" if elsewhere or is_sheet else column.title


def _unknown(jobs: MappedTable, kinds: Kind) -> list[Column]:
    return [c for c in jobs.undecided() if meaning_of(c.title) is titles.UNKNOWN and c.kind in kinds]


def _for_links(jobs: MappedTable) -> Likely:
    """The columns that may hold the predecessors, if none does yet."""
    if jobs.all(Role.AFTER):
        return {}
    return {column: [Role.AFTER] for column in _unknown(jobs, Kind.ANY) if _lists_jobs(column, jobs)}


def _for_steps(jobs: MappedTable) -> Likely:
    """A column that counts steps, and one within each value of which no step occurs twice."""
    counting = [
        c for c in jobs.undecided() if c.kind is Kind.NUMBERS and meaning_of(c.title).role is Role.STEP
    ]
    counting += [column for column in _unknown(jobs, Kind.NUMBERS) if Role.STEP in hinted_roles(column.title)]
    if jobs.all(Role.STEP) or not counting or not counting[0].repeats:
        return {}
    for group in [*jobs.all(Role.ORDER, Role.PRODUCT, Role.JOB), *_unknown(jobs, Kind.NAMES | Kind.NUMBERS)]:
        pairs = set(zip(group.cells, counting[0].cells, strict=True))
        if group.repeats and len(pairs) == len(group.rows):
            return {counting[0]: [Role.STEP]} if group in jobs.roles else {group: [Role.ORDER]}
    return {}


def _for_times(jobs: MappedTable) -> Likely:
    """Without a column of times: the likeliest one, or further nodes, or else a start and a finish."""
    if jobs.all(Role.TIME, Role.COMMAND, Role.FINISH):
        return {}
    numbers = [column for column in _unknown(jobs, Kind.LENGTHS) if set(column.values) != {"0"}]
    plain = [column for column in numbers if not hinted_roles(column.title)]
    if jobs.all(Role.NODE):  # Empty cells are typical of a node. So are full columns, if they are all full.
        all_full = plain and not any(column.has_blanks for column in jobs.all(Role.NODE))
        return {column: [Role.NODE] for column in plain if all_full or column.has_blanks}
    hinted = [column for column in numbers if Role.TIME in hinted_roles(column.title)]
    hinted.sort(key=lambda column: hinted_roles(column.title)[0] is not Role.TIME)  # A set-up has a time too.
    if not hinted and len(plain) > 1 and not jobs.filled(Role.MACHINE) and plain[0].titled:
        return {column: [Role.NODE, Role.TIME] for column in plain}
    totals = [c for c in jobs.undecided() if c.kind in Kind.LENGTHS and meaning_of(c.title) is titles.RESULTS]
    if candidates := hinted or plain or totals or numbers:
        return {candidates[0]: [Role.TIME, Role.NODE]}
    dates = [column for column in jobs.undecided() if column.kind is Kind.DATES]
    roles = {titles.START: Role.RELEASE, titles.FINISH: Role.FINISH}
    return {
        column: [roles[meaning_of(column.title)]] for column in dates if meaning_of(column.title) in roles
    }


def _for_machines(mapping: TableMapping) -> Likely:
    """The likeliest column of machines, if nothing says yet where the jobs run."""
    jobs = mapping.jobs
    answers = mapping.answers
    settled = mapping.is_task_list or answers.nodes is not None or "no-nodes" in answers.assumed
    if settled or not jobs.all(Role.TIME) or jobs.filled(Role.MACHINE, Role.NEEDS, Role.CREW, Role.COMMAND):
        return {}
    free = [
        column for column in jobs.undecided() if meaning_of(column.title) not in (titles.COSTS, titles.NOTES)
    ]
    names = [column for column in free if column.kind in Kind.NAMES | Kind.LISTS]
    likely = [column for column in names if meaning_of(column.title) in (titles.OWNER, titles.DEPARTMENT)]
    likely += [column for column in free if Role.MACHINE in hinted_roles(column.title)]
    likely += [column for column in _unknown(jobs, Kind.NAMES) if column.repeats and column.titled]
    likely += [column for column in names if column.repeats and jobs.all(Role.STEP)]
    return {likely[0]: [Role.MACHINE]} if likely else {}


def _lists_jobs(column: Column, jobs: MappedTable) -> bool:
    """Whether the column holds only names of jobs. Some job must come first, so some cell is empty."""
    known = {name for names in jobs.all(Role.JOB, Role.ID) for name in names.cells}
    named = {name for cell in column.values[:1000] for name in SEPARATORS.split(cell)} - NO_LINK
    return bool(named) and named <= known and any(cell.casefold() in NO_LINK for cell in column.cells)


def _roles_by_title(column: Column, mapping: TableMapping) -> list[Role]:
    meaning = meaning_of(column.title)
    jobs = mapping.jobs
    if meaning is titles.UNKNOWN:
        return hinted_roles(column.title)
    if meaning is titles.PRIORITY and not any(table.filled(Role.DUE) for table in mapping.tables):
        return [Role.SKIP, Role.RANK, Role.WEIGHT]  # Without due dates, nothing is late.
    if meaning is titles.START and not jobs.filled(Role.MACHINE, Role.NODE, Role.AFTER, Role.BEFORE):
        return [Role.RELEASE]  # Nothing else puts the tasks in order.
    if meaning.role is Role.AFTER and mapping.is_task_list:
        return [Role.PARENT, Role.AFTER]
    if meaning.role is Role.MACHINE and column.kind is Kind.NUMBERS:
        return [Role.NEEDS, Role.MACHINE]
    return [meaning.role, *meaning.others]


def _roles_by_values(column: Column, table: MappedTable, mapping: TableMapping) -> list[Role]:
    """The roles that the column's words suggest, since they name other things in the file."""
    meaning = meaning_of(column.title)
    if column.kind not in Kind.TEXT or meaning in (titles.COSTS, titles.NOTES, titles.RESULTS):
        return []

    def names(*roles: Role, sheets: list[MappedTable] = mapping.tables) -> set[str]:
        columns = [each for other in sheets if other is not table for each in other.filled(*roles)]
        return {name for each in columns for cell in each.values for name in SEPARATORS.split(cell)}

    known = dict.fromkeys([Role.MACHINE, Role.GROUP], names(Role.MACHINE, Role.GROUP))
    known |= dict.fromkeys([Role.NEEDS, Role.RESOURCE], names(Role.NEEDS, Role.RESOURCE))
    known[Role.FAMILY] = names(Role.FROM, Role.TO, sheets=mapping.sheets(SheetRole.SETUPS))
    known[Role.ORDER] = names(Role.ORDER)
    known[Role.DONE] = {*DONE_WORDS, *(word.title() for word in DONE_WORDS)}
    free = allowed_roles(table) - _taken_roles(table)
    roles = [role for role, own in known.items() if role in free and not own.isdisjoint(column.values)]
    is_after = table is mapping.jobs and meaning.role is not Role.AFTER and _lists_jobs(column, table)
    return [Role.AFTER, *roles] if is_after else roles


def _why_harmless(column: Column, table: MappedTable, mapping: TableMapping) -> str | None:
    meaning = meaning_of(column.title)
    if column.kind is Kind.EMPTY:
        return "empty"
    if meaning is titles.COSTS or column.kind is Kind.MONEY:
        return "costs"
    if meaning is titles.NOTES or (column.kind is Kind.PROSE and meaning in (titles.UNKNOWN, titles.LABEL)):
        return "notes"
    if _holds_labels(column, table):
        return "labels"
    if _is_calculated(column, table, mapping):
        return "calculated"
    neutral = re.compile(rf"0+([.,]0+)? ?(%|[a-z]*)|{meaning.neutral}", re.IGNORECASE)
    one_priority = meaning is titles.PRIORITY and len(set(column.cells)) == 1
    return "no effect" if one_priority or all(map(neutral.fullmatch, column.values)) else None


def _says_what_to_make(column: Column, table: MappedTable) -> bool:
    """Whether it is the first column that names a step's operation, or an order's product."""
    if Role.DESCRIPTION not in allowed_roles(table) or table.filled(Role.DESCRIPTION):
        return False
    if has_word(column.title, "machine customer type"):
        return False
    is_named_step = column.kind in Kind.TEXT and has_word(column.title, "operation op step activity task")
    return is_named_step or has_word(column.title, "description desc")


def _holds_labels(column: Column, table: MappedTable) -> bool:
    meaning = meaning_of(column.title)
    if meaning.role is Role.ID or titles.words(column.title) == ["id"]:
        return True
    if column.kind is Kind.NUMBERS and not column.titled:  # As pandas numbers the rows.
        return column.cells in ([str(row + first) for row in range(len(column.rows))] for first in (0, 1))
    if column.kind not in Kind.TEXT:
        return False
    if meaning is titles.LABEL or meaning.role in (Role.JOB, Role.PRODUCT):
        return table.role is not SheetRole.DEPENDENCIES  # A link's `Type` is no mere label.
    no_two_alike = len(column.values) == len(column.rows)
    if table.role is SheetRole.SHIFTS and has_word(column.title, "shift"):
        return True
    if table.role is not SheetRole.JOBS and has_word(column.title, "name id"):
        return no_two_alike
    return meaning is titles.UNKNOWN and column.kind is Kind.NAMES and no_two_alike and len(column.rows) > 4


def _is_calculated(column: Column, table: MappedTable, mapping: TableMapping) -> bool:
    meaning = meaning_of(column.title)
    if meaning in (titles.START, titles.FINISH):  # A project tool's own schedule, from durations and links.
        dated = {meaning_of(other.title) for other in table.columns if other.kind is Kind.DATES}
        return table is mapping.jobs and mapping.is_task_list and dated >= {titles.START, titles.FINISH}
    if table.role is SheetRole.ASSIGNMENTS:
        return meaning.role is Role.TIME
    if any(read_date(column.title)):  # The bars of a Gantt chart, drawn in cells.
        return all(len(cell) == 1 and not cell.isdigit() for cell in column.values)
    return meaning is titles.RESULTS and table.role in (SheetRole.JOBS, SheetRole.ORDERS)
