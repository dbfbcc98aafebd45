"""Step 3 for resources: what each job holds, and how much there is."""

import math
import re
from collections import defaultdict
from collections.abc import Container

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.tables.amounts import BLANKS, plain_amount
from bidspan.scenarios.formats.tables.answers import VALUED
from bidspan.scenarios.formats.tables.columns import SEPARATORS
from bidspan.scenarios.formats.tables.mapped import MappedTable
from bidspan.scenarios.formats.tables.plant import Entries
from bidspan.scenarios.formats.tables.questions import Notes
from bidspan.scenarios.formats.tables.roles import Kind, Role
from bidspan.scenarios.formats.tables.rows import JobRows
from bidspan.scenarios.formats.tables.values import Values, given
from bidspan.scenarios.model.form_writer import Entry
from bidspan.scenarios.support.names import suggestion

Needs = dict[str, dict[str, float]]
"""By job, the amount of each resource. Half a person is 0.5."""
_AMOUNT_LAST = re.compile(r"(.+?)\s*(?:[:=*]\s*|\sx\s?|[(\[])(\d+(?:\.\d+)?)(%?)[)\]]?")
_AMOUNT_FIRST = re.compile(r"(\d+)\s*(?:[x*]\s*|\s)(.+)")
_USED_UP = re.compile(r".+\[\W?\d[\d.,]* ?[^%\]]*\]")
"""MS Project's materials and costs, as in Cement[5 tons]."""


def assigned_rows(rows: JobRows, sheet: MappedTable, notes: Notes) -> list[int]:
    """For each row of a sheet of assignments, that of its task, or -1.

    MS Project lists them by the task's name, in the order of the tasks. That tells equal names apart.
    """
    tasks = sheet.all(Role.JOB)[0]
    rows_of: dict[str, list[int]] = defaultdict(list)
    for column in reversed(rows.table.all(Role.JOB, Role.ID)):
        if not rows_of or not rows_of.keys() >= set(tasks.values):
            rows_of.clear()
            for row, name in enumerate(column.cells):
                rows_of[name].append(row)
    runs: dict[str, list[list[int]]] = defaultdict(list)
    resources = sheet.all(Role.RESOURCE)[0].cells
    for row, name in enumerate(tasks.cells):
        follows_its_name = row > 0 and tasks.cells[row - 1] == name
        if not follows_its_name or resources[row] in [resources[each] for each in runs[name][-1]]:
            runs[name].append([])
        runs[name][-1].append(row)
    found = [-1] * len(sheet.rows)
    for name, own in runs.items():
        if name not in rows_of:
            notes.unknown(tasks, own[0][0], "task", name, rows_of)
        elif len(rows_of[name]) not in (1, len(own)):
            notes.wrong(tasks, own[0][0], f"several tasks are called {name!r}: export `Task ID` instead")
        else:
            for place, run in enumerate(own):
                found[run[0] : run[-1] + 1] = [rows_of[name][place % len(rows_of[name])]] * len(run)
    return found


def read_needs(rows: JobRows, assignments: list[MappedTable], listed: Entries, values: Values) -> Needs:
    """From cells such as "crane; operator: 2", amounts under a resource's name, and assignments."""
    notes = values.notes
    spelled = {name.casefold(): name for name in (*notes.assumed, *listed)}
    needs: Needs = defaultdict(dict)
    loads = rows.table.get(Role.LOAD)
    for column in rows.table.filled(Role.NEEDS):
        if column.kind is Kind.NUMBERS and not listed.keys() >= set(column.values):
            held = [[(column.title, amount)] if amount else [] for amount in given(values.amounts(column))]
        else:
            parsed = {cell: named_amounts(cell, listed) for cell in column.values}
            held = [parsed.get(cell, []) for cell in column.cells]
        for row, own in enumerate(held):
            if loads and loads.cells[row] not in BLANKS:
                percent = [load_percent(load) for load in loads.cells[row].split(";")]
                if len(percent) == len(own) and None not in percent:
                    own = [(name, (share or 0) / 100) for (name, _), share in zip(own, percent, strict=True)]
                else:
                    notes.reporter(loads)(row, "is not a percentage for each of the task's resources")
            for name, amount in own:
                name = name if name in listed else spelled.setdefault(name.casefold(), name)
                if listed and name not in listed and name != column.title and name not in notes.assumed:
                    notes.unknown(column, row, "resource", name, listed)
                elif needs[rows.names[row]].setdefault(name, amount) != amount:
                    notes.wrong(column, row, "this differs from the same job's row above")
    for sheet in assignments:
        names = sheet.all(Role.RESOURCE)[0]
        shares = given(values.shares(loads)) if (loads := sheet.get(Role.LOAD)) else [None] * len(sheet.rows)
        for row, who, share in zip(assigned_rows(rows, sheet, notes), names.names(), shares, strict=True):
            if row >= 0 and who:
                needs[rows.names[row]][who] = 1 if share is None else share
    return needs


def load_percent(load: str) -> float | None:
    """From "50%", or from GanttProject's "3:50.00", which begins with the resource's number."""
    return plain_amount(load.rpartition(":")[2].rstrip(" %"))


def named_amounts(cell: str, listed: Container[str]) -> list[tuple[str, float]]:
    """The names in a cell, each with its amount. A name that is `listed` is never taken apart.

    >>> named_amounts("crane; operator: 2; Ann[50%]", ())
    [('crane', 1), ('operator', 2.0), ('Ann', 0.5)]
    """
    held: list[tuple[str, float]] = []
    for part in [cell] if cell in listed else filter(None, SEPARATORS.split(cell)):
        if part not in listed and (found := _AMOUNT_LAST.fullmatch(part[:300])):
            held.append((found[1], float(found[2]) / (100 if found[3] else 1)))
        elif part not in listed and (found := _AMOUNT_FIRST.fullmatch(part[:300])):
            held.append((found[2], float(found[1])))
        elif part in listed or not _USED_UP.fullmatch(part[:300]):
            held.append((part, 1))
    return held


def resources_for(needs: Needs, listed: Entries, stated: dict[str, str], notes: Notes) -> list[Entry]:
    """The form's resources. One of which a job takes a part is counted in percent, in `needs` too."""
    used_up = {
        name
        for name, entry in listed.items()
        if entry.pop("resource type", "").casefold() in ("material", "cost")
    }
    amounts: dict[str, set[float]] = defaultdict(set)
    for own in needs.values():
        for name in list(own):
            if name in used_up:
                del own[name]
            else:
                amounts[name].add(own[name])
    entries = {name: entry for name, entry in listed.items() if name not in used_up}
    entries |= {name: {"id": name} for name in sorted(amounts.keys() - listed.keys())}
    spelled = {name.casefold(): name for name in entries}
    for name, capacity in stated.items():
        if name.casefold() not in spelled or not capacity.isdecimal():
            hint = suggestion(name, [*entries, *VALUED])
            raise InputError(
                f"cannot assume {name}={capacity}: that is no resource with a whole capacity{hint}"
            )
        entries[spelled[name.casefold()]]["capacity"] = int(capacity)
    for name, entry in entries.items():
        most = max(amounts[name], default=0)
        if "capacity" not in entry and most > 1:
            text = f"a job needs {most:g} of {name!r}. How many are there?"
            entry["capacity"] = int(notes.value(name, text, [str(math.ceil(most))]))
        elif "capacity" not in entry:
            entry["capacity"] = 1
            notes.say("a resource without a stated capacity has 1")
        if any(amount % 1 for amount in (*amounts[name], entry["capacity"])):
            notes.say(f"{name!r} is counted in percent")
            entry["capacity"] = round(100 * entry["capacity"])
            for own in needs.values():
                if name in own:
                    own[name] = round(100 * own[name])
    return list(entries.values())
