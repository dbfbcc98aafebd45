"""Step 3: from the columns, each with its role, to the scenario."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.native import read_dict
from bidspan.scenarios.formats.parsed import ParsedScenario
from bidspan.scenarios.formats.tables import tasks
from bidspan.scenarios.formats.tables.columns import Column
from bidspan.scenarios.formats.tables.dependencies import read_links, with_transfer_batches
from bidspan.scenarios.formats.tables.job_keys import (
    agreed_by_order,
    job_keys,
    release_orders,
    releases,
    setups,
)
from bidspan.scenarios.formats.tables.labels import job_labels
from bidspan.scenarios.formats.tables.links import are_plain, between_jobs, link_entries
from bidspan.scenarios.formats.tables.machines import JobTimes, job_times, natural_order
from bidspan.scenarios.formats.tables.mapped import TableMapping
from bidspan.scenarios.formats.tables.needs import read_needs, resources_for
from bidspan.scenarios.formats.tables.outline import summary_rows, total_rows
from bidspan.scenarios.formats.tables.plant import (
    Entries,
    add_calendars_and_setups,
    read_list,
    take_groups,
)
from bidspan.scenarios.formats.tables.questions import Answer, Notes
from bidspan.scenarios.formats.tables.roles import Role, SheetRole
from bidspan.scenarios.formats.tables.routings import name_rows, second_spellings
from bidspan.scenarios.formats.tables.rows import (
    JobRows,
    are_stages,
    for_each_order,
    node_names,
    time_columns,
    unfold,
)
from bidspan.scenarios.formats.tables.titles import has_word, is_per_piece
from bidspan.scenarios.formats.tables.values import Values
from bidspan.scenarios.model.form_writer import Entry
from bidspan.scenarios.model.limits import check_size
from bidspan.scenarios.support.arrays import Floats, Integers


def build_scenario(mapping: TableMapping, usual_mark: str, notes: Notes) -> ParsedScenario:
    """The scenario holds only if no question has been added to `notes`. Raises InputError at mistakes."""
    columns = time_columns(mapping.jobs)
    check_size(nodes=len(columns))
    values = Values(mapping, columns, usual_mark, notes)
    orders = read_list(mapping, SheetRole.ORDERS, Role.ORDER, values)
    machines = read_list(mapping, SheetRole.MACHINES, Role.MACHINE, values)
    resources = read_list(mapping, SheetRole.RESOURCES, Role.RESOURCE, values)
    people = read_list(mapping, SheetRole.PEOPLE, Role.RESOURCE, values)
    groups = take_groups(machines)

    # The rows, and the links between them.
    products = {name: order.pop("description", None) for name, order in orders.items()}
    rows, stages = _read_rows(mapping, columns, orders, values)
    routing = name_rows(rows, _is_linked(mapping), stages, mapping.is_task_list, notes)
    orders_are_jobs = not mapping.jobs.all(Role.ORDER) or not orders.keys().isdisjoint(rows.names)
    if orders and not rows.orders and orders_are_jobs:
        rows.orders = list(rows.names)  # Each job is an order by itself.
    first_steps = {rows.names[steps[0]] for steps in routing.routes.values() if routing.chained}
    links = read_links(rows, routing, mapping.sheets(SheetRole.DEPENDENCIES), values)
    needs = read_needs(rows, mapping.sheets(SheetRole.ASSIGNMENTS), resources, values)
    quantities = _quantities(rows, orders, values)
    labels = job_labels(rows, products, quantities)
    pieces = _pieces(rows, columns, quantities, values)
    links = with_transfer_batches(links, rows, pieces, values)
    below = summary_rows(rows.table, notes, mapping.is_task_list)
    done = tasks.shares_done(rows, mapping, orders, below, values)
    if done.any() or (pieces != 1).any():
        rows.times = (rows.times * (pieces * (1 - done))[:, None]).round(9)
    if below or (done == 1).any():
        rows, links = tasks.without_rows(rows, links, below, np.flatnonzero(done == 1).tolist(), values)
    _require_times(rows, notes)
    elapsed = tasks.take_elapsed(rows, values)
    if elapsed.any():
        tasks.link_to_ends(links, elapsed, rows, notes)

    # The jobs, and the plant.
    job, first_rows = _job_numbers(rows.names, notes)
    names = [rows.names[row] for row in first_rows]
    times = job_times(rows, job, setups(rows, values), machines, groups, notes)
    _require_known_people(rows, job, times, people, notes)
    release = releases(rows, values) + elapsed
    keys, orders = job_keys(rows, mapping, orders, values)
    orders_have_releases = any(sheet.all(Role.RELEASE) for sheet in mapping.sheets(SheetRole.ORDERS))
    if mapping.jobs.get(Role.RELEASE) and not orders_have_releases:
        release_orders(orders, rows, first_steps, release)
    needs = {name: needs[name] for name in names if name in needs}
    lists = {
        "nodes": [machines.get(name, {"id": name}) for name in times.nodes],
        "orders": list(orders.values()),
        "resources": resources_for(needs, resources, mapping.answers.capacities, notes),
        "people": list(people.values()),
    }
    form: Entry = mapping.answers.form | {key: entries for key, entries in lists.items() if entries}
    if "resources" in form:
        keys["needs"] = list(map(needs.get, rows.names))
    add_calendars_and_setups(form, mapping, groups, values)
    _require_families_alike(form, keys.get("family", ()), notes)
    _add_clock(form, bool(keys), mapping, columns, values)
    if "start" in form and times.nodes and not values.time.has_calendar and "command" not in keys:
        notes.say("work goes on day and night, since no `shifts` are given")
    is_project = mapping.is_task_list or "no-nodes" in notes.assumed or "resources" in form or bool(people)
    if not (is_project or "command" in keys or times.nodes) and mapping.answers.nodes is None:
        _ask_for_nodes(rows, _is_linked(mapping), notes)
    notes.stop_at_mistakes()

    # The JSON form validates what is optional. Times and plain links stay arrays, which large tables need.
    links = between_jobs(links, job)
    if not are_plain(links):
        form["dependencies"] = link_entries(links, names)
    untimed = np.asarray(np.isnan(rows.times).all(axis=1))
    if form.keys() - {"nodes"} or keys or any(len(node) > 1 for node in lists["nodes"]):
        keys["time"] = [None if is_untimed else 0 for is_untimed in untimed]
        keys |= {"id": rows.names, "release": release.tolist()}
        form["jobs"] = [{key: cells[row] for key, cells in keys.items()} for row in first_rows]
        for number, time in times.by_person.items():
            form["jobs"][number]["time"] = time
        parsed = read_dict(form)
    else:
        parsed = ParsedScenario(names, release=release[first_rows], nodes=times.nodes or None)
    if are_plain(links):
        parsed.dependencies = (links["source"], links["target"], links["data"])
        parsed.lag = links["lag"].copy()
    parsed.work = None if times.work is None else np.where(untimed[first_rows], 0, times.work)
    parsed.times = times.times
    parsed.labels = tuple(labels[name] for name in names) if labels else None
    parsed.needs_nodes = not (is_project or "command" in keys)
    parsed.place = lambda number: rows.table.place(first_rows[number])
    return parsed


def _is_linked(mapping: TableMapping) -> bool:
    """Whether dependencies are spelled out, so that the layout need imply none."""
    return bool(mapping.jobs.all(Role.AFTER, Role.BEFORE) or mapping.sheets(SheetRole.DEPENDENCIES))


def _read_rows(
    mapping: TableMapping, columns: list[Column], orders: Entries, values: Values
) -> tuple[JobRows, bool]:
    """The rows without those of totals, and whether they were unfolded from columns of stages."""
    table = mapping.jobs
    notes = values.notes
    times = np.full((len(table.rows), len(columns) or 1), np.nan)
    for place, column in enumerate(columns):
        times[:, place] = values.time.durations(column)
    if finish := table.get(Role.FINISH):
        if columns or values.time.has_calendar:
            raise InputError(f"{finish.place()} cannot give the times beside a column of times, or shifts")
        begin = values.time.moments(table.filled(Role.RELEASE)[0])
        times[:, 0] = values.time.moments(finish, end_of_day=True) - begin
    rows = JobRows(table, times, node_names(table))
    if totals := total_rows(table, times, notes):
        notes.left_out.append(f"row {', '.join(str(table.rows[row]) for row in totals[:10])} (totals)")
        rows = rows.select(sorted(set(range(len(times))) - set(totals)))
    products = {name: order.pop("product", None) for name, order in orders.items()}
    if any(products.values()):
        rows = for_each_order(rows, products, notes)
    if rows.nodes and (machines := table.get(Role.MACHINE)):
        text = f"{machines.place()} assigns the jobs, but each node has a column of times too."
        skip = Answer("column", f"{machines.title}=skip", "let Bidspan choose")
        notes.ask(text, [skip], table.name, machines.title)
    stages = are_stages(rows, _is_linked(mapping), notes)
    if stages or (len(columns) > 1 and not rows.nodes):
        notes.say(
            "each job visits its columns in turn" if stages else "each pair of columns is an alternative"
        )
        rows = unfold(rows, stages, notes)
    return rows, stages


def _require_times(rows: JobRows, notes: Notes) -> None:
    commands = None if rows.table.get(Role.MACHINE) else rows.table.get(Role.COMMAND)
    for row in np.flatnonzero(np.isnan(rows.times).all(axis=1)).tolist():
        if not (commands and commands.cells[row]):
            notes.add(f"{rows.table.place(row)}: no node can run job {rows.names[row]!r}: it has no time")


def _require_families_alike(form: Entry, of_jobs: Iterable[str | None], notes: Notes) -> None:
    """Between "Oak" and "oak" there would be a set-up, and none of those listed for the other."""
    if "families" in form:  # Then they are listed on purpose.
        return
    names = [*of_jobs, *(node.get("family") for node in form.get("nodes", ()))]
    for owner in [form, *form.get("nodes", ())]:
        for before, afters in owner.get("setups", {}).items():
            names += [before, *afters]
    for _, cause in second_spellings(filter(None, names), "family"):
        notes.add(cause)


def _require_known_people(
    rows: JobRows, job: Integers, times: JobTimes, people: Entries, notes: Notes
) -> None:
    column = rows.table.get(Role.PERSON)
    if column is None:
        return
    for row, name in enumerate(column.names()):
        if name and name not in people:
            notes.unknown(column, row, "person", name, people)
        elif name and job[row] not in times.by_person:
            notes.wrong(column, row, "a time by person needs a named machine, and a row for each")


def _quantities(rows: JobRows, orders: Entries, values: Values) -> list[float | None]:
    """Each row's own quantity, or else its order's: on their sheet, or in the order's other rows."""
    nothing = [None] * len(rows.names)
    column = rows.table.get(Role.QUANTITY)
    own = values.read(column, Role.QUANTITY) if column else nothing
    of_order: dict[Any, float] = agreed_by_order(own, rows.orders)
    of_order |= {name: order.pop("quantity") for name, order in orders.items() if "quantity" in order}
    pairs = zip(own, rows.orders or nothing, strict=True)
    return [of_order.get(order) if count is None else count for count, order in pairs]


def _pieces(rows: JobRows, times: list[Column], quantities: list[float | None], values: Values) -> Floats:
    """What each row's time is multiplied by."""
    once = np.ones(len(rows.names))
    column = rows.table.get(Role.QUANTITY)
    if set(quantities) <= {1, None}:
        return once
    if "per-job" in values.notes.assumed or not all(is_per_piece(each.title) for each in times):
        choices = {
            "per-piece": "times are multiplied by them",
            "per-job": "each time is for the whole quantity",
        }
        if any(has_word(each.title, "total duration") for each in times):
            choices = dict(reversed(choices.items()))
        place = column.place() if column else "the sheet of orders"
        text = f"{place} holds quantities. Are the times per piece?"
        if values.notes.choose(text, choices, column) == "per-job":
            return once
    pieces = np.array([1.0 if count is None else count for count in quantities])
    time = rows.table.get(Role.TIME)
    if time and time.unit in ("seconds", "minutes"):
        days = [cell for cell in time.values if has_word(cell, "d day days wk wks week weeks")]
        if days:
            text = f"{time.place(time.cells.index(days[0]))}: is {days[0]!r} per piece too?"
            choices = {"days-per-job": "it is for the whole quantity", "days-per-piece": "yes"}
            if values.notes.choose(text, choices, time) == "days-per-job":
                pieces[np.isin(time.cells, days)] = 1
    values.notes.say("times are per piece")
    return pieces


def _job_numbers(names: list[str], notes: Notes) -> tuple[Integers, list[int]]:
    """Each row's job, and each job's first row. Jobs are sorted, so the order of the rows changes nothing."""
    first_row = dict(zip(reversed(names), reversed(range(len(names))), strict=True))
    distinct = list(dict.fromkeys(names))
    if "listed-order" not in notes.assumed:
        distinct = [distinct[place] for place in natural_order(distinct).tolist()]
    number = dict(zip(distinct, range(len(distinct)), strict=True))
    return np.fromiter(map(number.__getitem__, names), np.int64), [first_row[name] for name in distinct]


def _add_clock(
    form: Entry, has_keys: bool, mapping: TableMapping, times: list[Column], values: Values
) -> None:
    time = values.time
    if time.start and time.unit:
        form["start"] = time.start.isoformat()
    if zone := values.notes.assumed.get("zone"):
        form["zone"] = zone
    # A unit that stands only in the titles of nodes is left out: stored checkpoints of such tables have none.
    titled = not mapping.jobs.all(Role.NODE) and any(column.unit for column in times)
    is_stated = time.is_spelled or titled or "unit" in values.notes.assumed
    if time.unit and (is_stated or has_keys or form.keys() - {"nodes"}):
        form["unit"] = time.unit


def _ask_for_nodes(rows: JobRows, linked: bool, notes: Notes) -> None:
    if not rows.names:
        raise InputError("there is no job below the header")
    times = rows.table.all(Role.TIME, Role.FINISH, Role.COMMAND)[0]
    choices = [
        Answer("nodes", "4" if linked else "1", "give your count, or names and speeds as in big=4,small=1"),
        Answer("assume", "no-nodes", "any number of jobs can run at once"),
    ]
    if rows.table.get(Role.RELEASE) and not has_word(rows.table.all(Role.JOB, Role.STEP)[0].title, "job"):
        choices.reverse()  # Tasks with dates of their own.
    notes.ask(f"{times.place()} gives the times, but there are no nodes.", choices, times.sheet, times.title)
