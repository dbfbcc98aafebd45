"""Step 3 for the jobs' further columns: each becomes a key of the JSON form, with a value for each row."""

from typing import Any

import numpy as np

from bidspan.scenarios.formats.tables.mapped import TableMapping
from bidspan.scenarios.formats.tables.needs import named_amounts
from bidspan.scenarios.formats.tables.plant import Entries
from bidspan.scenarios.formats.tables.roles import Role, SheetRole
from bidspan.scenarios.formats.tables.rows import JobRows
from bidspan.scenarios.formats.tables.values import Values
from bidspan.scenarios.support.arrays import Floats

Keys = dict[str, list[Any]]
_KEYS = {
    Role.DUE: "due",
    Role.WEIGHT: "weight",
    Role.RANK: "weight",
    Role.FAMILY: "family",
    Role.PAUSE: "pause",
    Role.CORES: "cores",
    Role.ATTENDED: "attended",
    Role.SIZE: "size",
    Role.COMMAND: "command",
    Role.SHELL: "shell",
    Role.TIMEOUT: "timeout",
}


def job_keys(rows: JobRows, mapping: TableMapping, listed: Entries, values: Values) -> tuple[Keys, Entries]:
    """The jobs' keys, and the orders: those `listed` on a sheet, or else those that the rows name."""
    table = rows.table
    notes = values.notes
    named = sorted(filter(None, set(rows.orders)))
    orders = listed or {name: {"id": name} for name in named}
    keys: Keys = {}
    for column in table.filled(*_KEYS):
        role = table.roles[column]
        own = values.read(column, role)
        on_their_sheet = any(sheet.all(role) for sheet in mapping.sheets(SheetRole.ORDERS))
        if role in (Role.DUE, Role.WEIGHT, Role.RANK) and rows.orders and not on_their_sheet:
            agreed = agreed_by_order(own, rows.orders)
            for order in agreed.keys() & orders.keys():
                orders[order][_KEYS[role]] = agreed[order]
            own = [None if order in agreed else value for order, value in zip(rows.orders, own, strict=True)]
        keys[_KEYS[role]] = rows.agreed(column, own, notes)
    if orders:
        column = (table.all(Role.ORDER) or table.all(Role.PRODUCT, Role.JOB))[0]
        for order in named:
            if order not in orders:
                notes.unknown(column, rows.orders.index(order), "order", order, orders)
        if idle := len(orders.keys() - set(named)):
            notes.say(f"{idle:,} of the orders {'has' if idle == 1 else 'have'} no job")
        keys["order"] = rows.agreed(column, rows.orders or [None] * len(rows.names), notes)
    return keys | _crews(rows, keys, values) | _pins(rows, values), orders


def agreed_by_order(values: list[Any], orders: list[str | None]) -> dict[str, Any]:
    """The value of each order whose rows have just one."""
    found: dict[str, set[Any]] = {}
    for order, value in zip(orders, values, strict=False):
        if order is not None and value is not None:
            found.setdefault(order, set()).add(value)
    return {order: each.pop() for order, each in found.items() if len(each) == 1}


def _by_job(rows: JobRows, role: Role, values: Values) -> list[Any]:
    column = rows.table.get(role)
    if column is None:
        return [None] * len(rows.names)
    return rows.agreed(column, values.read(column, role), values.notes)


def _crews(rows: JobRows, keys: Keys, values: Values) -> Keys:
    """An unattended job needs its crew only for its set-up."""
    found: Keys = {}
    cells = _by_job(rows, Role.CREW, values)
    if rows.table.get(Role.CREW):
        found["crew"] = [dict(named_amounts(cell, ())) if cell else None for cell in cells]
    if rows.table.get(Role.UNATTENDED):
        found["attended"] = keys.get("attended") or [None] * len(cells)
        setup = setups(rows, values).tolist()
        for row, unattended in enumerate(_by_job(rows, Role.UNATTENDED, values)):
            if unattended and cells[row]:
                found["attended"][row] = setup[row]
            elif unattended:
                values.notes.say("`unattended` frees only a `crew`, so it changes no job that has none")
    return found


def _pins(rows: JobRows, values: Values) -> Keys:
    if not rows.table.filled(Role.FIXED_START, Role.FIXED_NODE, Role.LOCKED):
        return {}
    starts = _by_job(rows, Role.FIXED_START, values)
    for row, locked in enumerate(_by_job(rows, Role.LOCKED, values)):
        if locked and starts[row] is None:
            values.notes.wrong(rows.table.all(Role.LOCKED)[0], row, "the job has no fixed start")
        elif locked is False:
            starts[row] = None
    nodes = _by_job(rows, Role.FIXED_NODE, values)
    return {"fixed": [{"node": node, "start": start} for node, start in zip(nodes, starts, strict=True)]}


def setups(rows: JobRows, values: Values) -> Floats:
    """Each row's own set-up."""
    setup = np.zeros(len(rows.names))
    for column in rows.table.filled(Role.SETUP):
        setup += np.nan_to_num(values.time.durations(column))
    return setup


def releases(rows: JobRows, values: Values) -> Floats:
    """By row, the latest of its releases. A date before the start means from the start."""
    release = np.zeros(len(rows.names))
    for column in rows.table.filled(Role.RELEASE):
        for row, cell in enumerate(column.cells):
            if cell[:1] == "-" and cell[1:2].isdigit():
                values.notes.reporter(column)(row, "is negative")
        own = rows.agreed(column, values.read(column, Role.RELEASE), values.notes)
        release = np.fmax(release, np.array(own, float))
    return release


def release_orders(orders: Entries, rows: JobRows, first_steps: set[str], release: Floats) -> None:
    """Flow time counts from an order's release, which in a routing is that of its earliest first step."""
    earliest: dict[str | None, float] = {}
    for row, name in enumerate(rows.names):
        if name in first_steps:
            earliest[rows.orders[row]] = min(earliest.get(rows.orders[row], np.inf), float(release[row]))
    for name, order in orders.items():
        order["release"] = earliest.get(name)
