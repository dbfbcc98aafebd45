"""Step 2 for sheets: which holds what, and what the titles mean on those beside the jobs."""

import re
from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.tables.columns import Column, Table
from bidspan.scenarios.formats.tables.header import NO_HEADER, Header, HeaderRank
from bidspan.scenarios.formats.tables.mapped import MappedTable
from bidspan.scenarios.formats.tables.questions import Answer, Notes
from bidspan.scenarios.formats.tables.roles import Kind, Role, SheetRole
from bidspan.scenarios.formats.tables.titles import UNKNOWN, has_word, is_weekday, meaning_of, words
from bidspan.scenarios.formats.tables.wording import listed


class SheetForm(NamedTuple):
    """How one kind of sheet is recognised. Names and titles are written without spaces, and spaces part them.

    A sheet's name may lack a final s, so "peoples" stands for `People`. `titles` has every role that its
    columns can have. Where that lists no titles, the role has those that it has among the jobs.
    """

    names: str
    required: tuple[Role, ...]
    titles: dict[Role, str]


_MACHINE = "machine machines node workcenter workcentre workstation station equipment resource"
_ORDER = "order workorder worksorder wo productionorder shoporder salesorder"
_PERSON = "resource person employee operator worker"
_FROM = "from start begin starttime shiftstart"
_TO = "to end until finish endtime shiftend"
_HOURS = {
    Role.SHIFTS: "shifts workinghours hours calendar shift",
    Role.DAYS: "days day weekdays workingdays workdays",
    Role.WEEKDAY: "",
    Role.FROM: _FROM,
    Role.TO: _TO,
}
_HOW_MANY = "capacity productioncapacity count quantity qty units ofmachines"
FORMS = {
    SheetRole.ORDERS: SheetForm(
        "orders workorders productionorders",
        (Role.ORDER,),
        {
            Role.ORDER: f"{_ORDER} job name id product part",
            **dict.fromkeys([Role.PRODUCT, Role.DESCRIPTION, Role.QUANTITY, Role.RELEASE, Role.DUE], ""),
            **dict.fromkeys([Role.WEIGHT, Role.RANK, Role.DONE], ""),
        },
    ),
    SheetRole.MACHINES: SheetForm(
        "machines nodes workcenters workcentres workstations stations",
        (Role.MACHINE,),
        {
            Role.MACHINE: f"{_MACHINE} name id",
            Role.GROUP: "workcenter workcentre",
            Role.SPEED: "speed",
            Role.CORES: f"cores {_HOW_MANY}",
            Role.BATCH: "batch batchsize load loadsize",
            Role.FAMILY: "family",
            **_HOURS,
        },
    ),
    SheetRole.SHIFTS: SheetForm(
        "shifts workinghours", (), {Role.MACHINE: _MACHINE, Role.RESOURCE: _PERSON, **_HOURS}
    ),
    SheetRole.SETUPS: SheetForm(
        "setups setuptimes changeovers changeovertimes setupmatrixs",
        (Role.FROM, Role.TIME),
        {
            Role.FROM: "from fromfamily before",
            Role.TO: "to tofamily after",
            Role.MACHINE: _MACHINE,
            Role.TIME: "",
        },
    ),
    SheetRole.RESOURCES: SheetForm(
        "resources operators workers tools",
        (Role.RESOURCE,),
        {Role.RESOURCE: f"{_PERSON} tool name id", Role.CAPACITY: f"{_HOW_MANY} maxunits available", **_HOURS}
        | {Role.RESOURCE_TYPE: "type"},
    ),
    SheetRole.PEOPLE: SheetForm(
        "peoples staffs employees",
        (Role.RESOURCE,),
        {Role.RESOURCE: f"{_PERSON} name id", Role.SKILLS: "skills skill qualifications", **_HOURS},
    ),
    SheetRole.ASSIGNMENTS: SheetForm(
        "assignments",
        (Role.JOB, Role.RESOURCE),
        {Role.JOB: "task job activity", Role.RESOURCE: _PERSON, Role.LOAD: "units load", Role.DONE: ""},
    ),
    SheetRole.HOLIDAYS: SheetForm(
        "holidays publicholidays downs downtimes breakdowns maintenances absences",
        (Role.FROM,),
        {Role.FROM: f"{_FROM} date day fromdate startdate", Role.TO: f"{_TO} todate enddate"}
        | {Role.MACHINE: _MACHINE, Role.RESOURCE: _PERSON},
    ),
    SheetRole.NETWORK: SheetForm(
        "networks",
        (Role.FROM, Role.TO, Role.SPEED),
        {Role.FROM: "from", Role.TO: "to", Role.SPEED: "speed bandwidth"},
    ),
    SheetRole.DEPENDENCIES: SheetForm(
        "dependencies precedences relationships",
        (Role.FROM, Role.TO),
        {
            Role.FROM: "",
            Role.TO: "",
            Role.LAG: "lag wait delay waitafter",
            Role.DATA: "data",
            Role.LINK_TYPE: "",
            Role.WORKING: "working",
            Role.MAX_WAIT: "maxwait maxlag",
            Role.SAME_NODE: "",
            Role.NEXT: "",
        },
    ),
}
FORMS[SheetRole.OVERTIME] = FORMS[SheetRole.HOLIDAYS]._replace(names="overtimes")
_LINK_ENDS = (("from", "to"), ("source", "target"), ("parent", "child"), ("before", "after"))
_OF_THE_PAST = "old closed completed finished done shipped cancelled archive archived history backup"
_HARMLESS_SHEETS = "notes readme read me instructions help about cover legend prices costs customers"


def allowed_roles(table: MappedTable) -> set[Role]:
    if table.role is not SheetRole.JOBS:
        return {*FORMS[table.role].titles, Role.SKIP}
    of_machines = {Role.SPEED, Role.GROUP, Role.BATCH, *_HOURS}
    of_resources = {Role.RESOURCE, Role.CAPACITY, Role.RESOURCE_TYPE, Role.SKILLS}
    return set(Role) - of_machines - of_resources - {Role.DATA, Role.WORKING}


def role_by_name(name: str | None) -> SheetRole | None:
    """As in `Holidays`, `Holiday list` or `Resource_Table`."""
    plain = "".join(word for word in words(name or "") if word not in ("table", "list"))
    if plain in ("settings", "setting", "parameters"):
        return SheetRole.SETTINGS
    return next(
        (role for role, form in FORMS.items() if {plain, plain + "s"} & set(form.names.split())), None
    )


def sort_sheets(tables: list[Table], given: dict[str | None, SheetRole], notes: Notes) -> list[MappedTable]:
    """The sheets that are read, that of the jobs first. Their columns have no roles yet."""
    tables = _with_grids_joined(tables, given)
    roles = {
        table.sheet.name: given.get(table.sheet.name) or role_by_name(table.sheet.name) for table in tables
    }
    jobs = _sheet_of_jobs(tables, roles, notes)
    in_jobs = {cell for column in jobs.columns if len(tables) > 1 for cell in column.cells[:10_000]}
    found = [MappedTable(jobs.sheet.name, SheetRole.JOBS, jobs.columns)]
    notes.left_out += jobs.left_out
    for table in tables:
        if table is jobs:
            continue
        name = table.sheet.name
        role = roles[name]
        ends = _link_ends(table.columns)
        if role is None and ends and any(in_jobs.intersection(column.values) for column in ends):
            role = SheetRole.DEPENDENCIES
        if role in FORMS:
            found.append(MappedTable(name, role, table.columns))
            notes.left_out += [f"{rows} of sheet {name!r}" for rows in table.left_out]
        elif role is SheetRole.JOBS:
            raise InputError(f"only one sheet can hold the jobs, not both {jobs.sheet.name!r} and {name!r}")
        elif role is SheetRole.SKIP or _is_harmless(table):
            notes.left_out.append(f"sheet {name!r} ({'skipped' if role else 'notes'})")
        else:
            _ask_about_sheet(table, notes)
    return found


def _sheet_of_jobs(tables: list[Table], roles: dict[str | None, SheetRole | None], notes: Notes) -> Table:
    def rank(table: Table) -> tuple[int, bool, int]:
        """A sheet whose name means something else is the last resort, and one with times comes first."""
        by_name = {SheetRole.JOBS: 0, None: 1, SheetRole.ORDERS: 2}.get(roles[table.sheet.name], 3)
        meanings = [(meaning_of(column.title), column) for column in table.columns if column.titled]
        timed = any(
            meaning.role in (Role.TIME, Role.NODE, Role.COMMAND)
            or (meaning is UNKNOWN and column.kind in Kind.LENGTHS)
            for meaning, column in meanings
        )
        assert table.header
        if by_name == 1 and table.header.rank is HeaderRank.UNKNOWN_TITLES:
            by_name = 2
        return by_name, not timed, table.header.rank

    candidates = [table for table in tables if roles[table.sheet.name] is not SheetRole.SKIP]
    if len(candidates) == 1:
        return candidates[0]
    candidates = [table for table in candidates if table.header]
    if not candidates:
        raise InputError(NO_HEADER)
    best = min(candidates, key=rank)
    rivals = [str(table.sheet.name) for table in candidates if rank(table) == rank(best)]
    if len(rivals) > 1 and roles[best.sheet.name] is not SheetRole.JOBS:
        choices = [Answer("column", f"{name}=jobs") for name in rivals]
        notes.ask(f"several sheets hold a table of jobs: {listed(rivals)}. Which is to be planned?", choices)
    return best


def _is_harmless(table: Table) -> bool:
    cells = [cell for row in table.sheet.top for cell in row if cell.strip()]
    is_text = all(column.kind in Kind.PROSE | Kind.MONEY | Kind.EMPTY for column in table.columns)
    return len(cells) < 2 or is_text or has_word(table.sheet.name or "", _HARMLESS_SHEETS)


def _ask_about_sheet(table: Table, notes: Notes) -> None:
    """The likeliest role is one that a word of its name has, or under which most titles mean something."""
    understood = {}
    for role, form in FORMS.items():
        found = roles_by_title(role, table.columns, ())
        if len(found) > 1 and set(form.required) <= set(found.values()):
            understood[role] = len(found)
    name = table.sheet.name
    named = _roles_in_name(name or "")
    likely = list(dict.fromkeys([*named, *sorted(understood, key=lambda role: -understood[role])]))[:3]
    fits = named or (likely and 2 * understood[likely[0]] >= len(table.columns))
    is_past = has_word(name or "", _OF_THE_PAST)
    choices = [Answer("column", f"{name}={role.value}", f"it lists the {role.value}") for role in likely]
    skip = Answer("column", f"{name}=skip", Role.SKIP.meaning)
    choices.insert(len(choices) if fits and not is_past else 0, skip)
    titles = listed([column.title for column in table.columns], 8)
    notes.ask(f"sheet {name!r} is not understood. It has the columns {titles}.", choices, name)


def _roles_in_name(name: str) -> list[SheetRole]:
    """As in `Open orders` or `Shift pattern`. In `Machine downtime`, the last word counts most."""
    return [role for word in reversed(words(name)) if (role := role_by_name(word)) in FORMS]


def roles_by_title(sheet: SheetRole, columns: list[Column], named: Container[str]) -> dict[Column, Role]:
    """The roles that titles give on a sheet beside the jobs. `named` are the names that other sheets use."""
    form = FORMS[sheet]
    found = _link_ends(columns) if sheet is SheetRole.DEPENDENCIES else {}
    for role, titles in form.titles.items():
        phrases = titles.split()
        fitting = [
            c for c in columns if c not in found and _bare(c.title) in phrases and c.kind in role.holds
        ]
        if role is Role.ORDER:  # A product names the orders only if each has another.
            fitting = [c for c in fitting if not (meaning_of(c.title).role is Role.PRODUCT and c.repeats)]
        if role is Role.WEEKDAY:
            found |= {column: role for column in columns if is_weekday(column.title)}
        if fitting:
            found[_best_titled(fitting, phrases, named)] = role

    for column in columns:
        if column in found:
            continue
        general = meaning_of(column.title).sure_role
        general = Role.TIME if general is Role.SETUP else general
        if general and form.titles.get(general) == "" and column.kind in general.holds:
            found[column] = general
    if sheet is SheetRole.SETUPS and Role.TO not in found.values() and len(columns) > 2:
        return _roles_in_matrix(columns, found)
    return found


def _roles_in_matrix(columns: list[Column], by_title: dict[Column, Role]) -> dict[Column, Role]:
    """Set-ups with the earlier family on the left, and a column for each later one. A machine may precede."""
    roles = {}
    if by_title.get(columns[0]) is Role.MACHINE and columns[1].kind in Kind.TEXT:
        roles[columns[0]] = Role.MACHINE
        columns = columns[1:]
    families = [column for column in columns[1:] if column.kind in Kind.LENGTHS | Kind.EMPTY]
    return roles | {columns[0]: Role.FROM} | dict.fromkeys(families, Role.TIME)


def _best_titled(columns: list[Column], phrases: list[str], named: Container[str]) -> Column:
    """The one with the earliest phrase. Of `ID` and `Name`, which are equal, the one that is in use."""

    def rank(column: Column) -> tuple[int, bool, bool]:
        title = _bare(column.title)
        if "name" in phrases:
            title = title.replace("id", "name")
        is_unused = not any(name in named for name in column.values)
        return phrases.index(title), is_unused, column.kind is Kind.NUMBERS

    return min(columns, key=rank)


def _bare(title: str) -> str:
    every = words(title)
    return "".join([word for word in every if word not in ("id", "name", "no", "number", "initial")] or every)


def _link_ends(columns: list[Column]) -> dict[Column, Role]:
    """The columns of the earlier and the later job, if this is a table of nothing but links."""
    by_title = {re.sub("job|task|activity", "", _bare(column.title)): column for column in columns}
    by_role = {meaning_of(column.title).sure_role: column for column in columns}
    if Role.TIME in by_role or Role.COMMAND in by_role:
        return {}
    for earlier, later in _LINK_ENDS:
        if earlier in by_title and later in by_title:
            return {by_title[earlier]: Role.FROM, by_title[later]: Role.TO}
    for first, second in (Role.AFTER, Role.BEFORE), (Role.AFTER, Role.JOB), (Role.JOB, Role.BEFORE):
        if first in by_role and second in by_role:
            return {by_role[first]: Role.FROM, by_role[second]: Role.TO}
    return {}


def _with_grids_joined(tables: list[Table], given: Container[str | None]) -> list[Table]:
    """Taillard's two grids of jobs by steps, one of times and one of machines, become one table of pairs."""
    free = [table for table in tables if table.sheet.name not in given and table.header]
    times = next((t for t in free if meaning_of(t.sheet.name or "").role is Role.TIME), None)
    machines = next((t for t in free if words(t.sheet.name or "")[:1] in (["machines"], ["machine"])), None)
    if not (times and machines and times.header):
        return tables
    if [words(c.title) for c in times.columns[1:]] != [words(c.title) for c in machines.columns[1:]]:
        return tables  # A table of jobs, and a list of machines.
    jobs = times.columns[0]
    row_of = {name: row for row, name in enumerate(machines.columns[0].cells)}
    if missing := row_of.keys() - set(jobs.cells):
        raise InputError(f"sheet {times.sheet.name!r} has no row for job {min(missing)!r}")
    chosen = [row_of.get(name, -1) for name in jobs.cells]
    columns = [replace(jobs, title="job", titled=True)]
    for step, (time, machine) in enumerate(zip(times.columns[1:], machines.columns[1:], strict=True), 1):
        columns.append(replace(machine.select(chosen, list(jobs.rows)), title=f"step {step} machine"))
        columns.append(replace(time, title=f"step {step} time"))
    joined = Table(times.sheet, Header(HeaderRank.JOB_AND_AFTER, times.header.row), columns, times.left_out)
    return [joined, *(table for table in tables if table is not times and table is not machines)]
