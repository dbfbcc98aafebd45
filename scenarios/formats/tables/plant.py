"""Step 3 for the sheets beside the jobs: orders, machines, resources, shifts, set-ups, holidays and links."""

import re

from bidspan.scenarios.formats.tables.mapped import MappedTable, TableMapping
from bidspan.scenarios.formats.tables.questions import Notes
from bidspan.scenarios.formats.tables.roles import Role, SheetRole
from bidspan.scenarios.formats.tables.shifts import (
    OF_CALENDARS,
    add_shifts,
    ask_about_extra_days,
    read_shifts,
)
from bidspan.scenarios.formats.tables.values import Values, given
from bidspan.scenarios.model.form_writer import Entry
from bidspan.scenarios.support.names import Spellings

Entries = dict[str, Entry]


def read_list(mapping: TableMapping, sheet: SheetRole, named_by: Role, values: Values) -> Entries:
    """An entry for each name, with a key for each role. A name may have several rows, if they agree."""
    entries: Entries = {}
    for table in mapping.sheets(sheet):
        names = table.all(named_by)[0]
        for row, name in enumerate(names.cells):
            if name:
                entries.setdefault(name, {"id": name})
            elif any(column.cells[row] for column, role in table.roles.items() if role is not Role.SKIP):
                values.notes.wrong(names, row, "the name is missing")
        for column in table.filled(*set(Role) - {named_by, Role.SKIP, *OF_CALENDARS}):
            role = table.roles[column]
            key = "weight" if role is Role.RANK else role.word
            for row, value in enumerate(values.read(column, role)):
                entry = entries.get(names.cells[row], {})
                if value is not None and role is Role.RELEASE:
                    entry[key] = max(value, entry.get(key, 0))
                elif value is not None and entry.setdefault(key, value) != value:
                    values.notes.wrong(
                        names, row, f"{names.cells[row]!r} is listed above, with another {key}"
                    )
    return entries


def take_groups(machines: Entries) -> dict[str, list[str]]:
    """The machines of each work centre. The model has no such key, so it is taken from their entries."""
    groups: dict[str, list[str]] = {}
    for name, machine in machines.items():
        if group := machine.pop("group", None):
            groups.setdefault(group, []).append(name)
    return groups


def add_calendars_and_setups(
    form: Entry, mapping: TableMapping, groups: dict[str, list[str]], values: Values
) -> None:
    """Add to the form what holds for the whole plant, and to its nodes and resources what holds for each."""
    notes = values.notes
    if shifts := notes.assumed.get("shifts") or values.time.standard_shifts:
        form["shifts"] = read_shifts(shifts, "the setting `shifts`", notes)
    nodes = {node["id"]: [node] for node in form.get("nodes") or ()}
    nodes = {group: [nodes[name][0] for name in names] for group, names in groups.items()} | nodes
    resources = {entry["id"]: [entry] for key in ("people", "resources") for entry in form.get(key) or ()}
    on_shifts_sheet: dict[str, Entry] = {}
    for table in mapping.others:
        if not table.rows:
            continue
        if table.role in (SheetRole.MACHINES, SheetRole.RESOURCES, SheetRole.PEOPLE, SheetRole.SHIFTS):
            owners = _owners(table, form, nodes, resources, notes)
            add_shifts(table, owners, notes)
            if table.role is SheetRole.SHIFTS:
                on_shifts_sheet |= {each["id"]: each for row in owners for each in row if each is not form}
        elif table.role is SheetRole.SETUPS:
            _add_setups(table, _owners(table, form, nodes, {}, notes), values)
        elif table.role is SheetRole.HOLIDAYS:
            _add_intervals(table, "down", _owners(table, form, nodes, resources, notes), values)
        elif table.role is SheetRole.OVERTIME:
            everyone = [*form.get("nodes", ()), *form.get("people", ())]
            owners = _owners(table, form, nodes, resources, notes)
            _add_intervals(table, "overtime", [everyone if own == [form] else own for own in owners], values)
        elif table.role is SheetRole.NETWORK:
            ends = zip(table.all(Role.FROM)[0].cells, table.all(Role.TO)[0].cells, strict=True)
            speeds = given(values.amounts(table.all(Role.SPEED)[0]))
            links = [{"between": pair, "speed": speed} for pair, speed in zip(ends, speeds, strict=True)]
            form.setdefault("links", []).extend(links)
    if "shifts" in form and not notes.mistakes:
        ask_about_extra_days(form["shifts"], list(on_shifts_sheet.values()), notes)


def _owners(
    table: MappedTable,
    form: Entry,
    nodes: dict[str, list[Entry]],
    resources: dict[str, list[Entry]],
    notes: Notes,
) -> list[list[Entry]]:
    """For each row, the nodes or resources that it names. A row that names none concerns the whole plant."""
    named: list[list[Entry]] = [[] for _ in table.rows]
    general = [True] * len(table.rows)
    for column in table.filled(Role.MACHINE, Role.RESOURCE):
        role = table.roles[column]
        known = resources | nodes if role is Role.MACHINE else nodes | resources
        spellings = Spellings(() if table.role is SheetRole.RESOURCES else known)
        for row, typed in enumerate(column.names()):
            name = typed and spellings.as_listed(typed)
            if name and (name in known or name.casefold() not in ("all", "any", "*")):
                general[row] = False
                named[row] += known.get(name, [])
                if name not in known and table.role is not SheetRole.RESOURCES:
                    notes.unknown(column, row, role.word, name, known)
    return [[form] if is_general else own for own, is_general in zip(named, general, strict=True)]


def _add_setups(table: MappedTable, owners: list[list[Entry]], values: Values) -> None:
    """A list has a column `To`. In a matrix, the titles are the later families."""

    def family(cell: str) -> str:
        return "*" if cell.casefold() in ("", "any") else cell

    later = table.all(Role.TO)
    for column in table.all(Role.TIME):
        for row, time in enumerate(given(values.time.durations(column))):
            before = family(table.all(Role.FROM)[0].cells[row])
            after = family(later[0].cells[row] if later else column.title)
            if time is None:
                if later:
                    values.notes.wrong(column, row, "the time is missing")
                continue
            for owner in owners[row]:
                if owner.setdefault("setups", {}).setdefault(before, {}).setdefault(after, time) != time:
                    cause = f"the set-up from {before!r} to {after!r} is listed above, with another time"
                    values.notes.wrong(column, row, cause)


def _add_intervals(table: MappedTable, key: str, owners: list[list[Entry]], values: Values) -> None:
    """Without an end, it lasts for the day of its beginning."""
    first = table.all(Role.FROM)[0]
    last = table.get(Role.TO) or first
    ends = [
        end if end and end != begin else re.sub(r" 00:00(:00)?$", "", begin)
        for begin, end in zip(first.cells, last.exact_cells(), strict=True)
    ]
    begins = given(values.time.moments(first))
    for row, end in enumerate(given(values.time.moments(last.with_cells(ends), end_of_day=True))):
        if begins[row] is None or end is None or end <= begins[row]:
            values.notes.wrong(last, row, "it needs a beginning, and an end after that")
            continue
        for owner in owners[row]:
            owner.setdefault(key, []).append([begins[row], end])
