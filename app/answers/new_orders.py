"""One more order for a scenario: given by its steps, a product of the workbook, or a repeat of an order."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.node_choice import split_cores
from bidspan.scenarios.formats.tables.answers import Answers
from bidspan.scenarios.formats.tables.columns import read_table, with_first_row
from bidspan.scenarios.formats.tables.mapping import map_tables
from bidspan.scenarios.formats.tables.questions import Notes
from bidspan.scenarios.formats.tables.reader import read_sheets
from bidspan.scenarios.formats.tables.roles import Role, SheetRole
from bidspan.scenarios.model.form_writer import Entry
from bidspan.scenarios.reading import scenario_builder, sheets_of
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.schedule import in_full
from bidspan.scenarios.support.names import suggestion
from bidspan.solving.start import duration_of

Step = str | Mapping[str, Any]
"""As in "saw=30" or "mill 1|mill 2=1h"; or a job in the JSON form, without its `id` and `order`."""
_PARTS = ("orders", "jobs", "dependencies")
_NOT_REPEATED = ("release", "due", "weight", "fixed")
"""The keys of a job that belong to its own order, and not to a repeat of that."""
_NO_PRODUCTS = (
    "a product needs a workbook whose sheet of orders has a column `product`, and whose steps are listed "
    "by product; otherwise give each step, as in --step saw=30"
)


def new_order(
    scenario: Scenario,
    name: str,
    *,
    product: str | None = None,
    repeat: str | None = None,
    steps: Sequence[Step] = (),
    quantity: float = 1,
    family: str | None = None,
    **reading: Any,
) -> dict[str, list[Entry]]:
    """The `orders`, `jobs` and `dependencies` that one more order adds to the scenario's JSON form.

    It is a `product` of the scenario's workbook, which is read again with the keywords in `reading`; a
    `repeat` of the order of that name, without its dates and pins; or `steps` such as "saw=30", which follow
    each other and have this `family`. Their times are for one piece.

    >>> shop = Scenario.from_dict({"nodes": [{"id": "saw"}], "jobs": [{"id": "a", "time": 5}]})
    >>> new_order(shop, "B7", steps=["saw=3"], quantity=10)["jobs"]
    [{'time': {'saw': 30.0}, 'id': 'B7.1', 'order': 'B7'}]
    """
    steps = [steps] if isinstance(steps, str) else steps
    require_described(product, repeat, steps, quantity, family)
    require_unused(scenario, name)
    if repeat is not None:
        return _repeat_of(scenario, repeat, name)
    if product is None:
        return _of_steps(scenario, name, steps, quantity, family)
    form = with_product(scenario.file, name, product, quantity, reading).to_dict()
    jobs = [job for job in form["jobs"] if job.get("order") == name]
    own = {job["id"] for job in jobs}
    return {
        "orders": [order for order in form["orders"] if order["id"] == name],
        "jobs": jobs,
        "dependencies": [link for link in form["dependencies"] if link["to"] in own],
    }


def require_described(
    product: str | None, repeat: str | None, steps: Sequence[Step], quantity: float, family: str | None
) -> None:
    if [product is not None, repeat is not None, bool(steps)].count(True) != 1:
        raise InputError(
            "describe the new order either by --product, by --repeat, or by a --step for each of its steps"
        )
    if not steps and family is not None:
        raise InputError("--family goes with --step; a product or an order has the families of its steps")
    if repeat is not None and quantity != 1:
        raise InputError("a repeat has the quantity of its order; for another, use --product or --step")
    if not 0 < quantity < math.inf:
        raise InputError(f"the quantity must be above 0, not {quantity}")


def require_unused(scenario: Scenario, name: str) -> None:
    if not name.strip():
        raise InputError("the new order needs a name")
    if name in scenario.all_orders.names:
        raise InputError(f"there is an order {name!r} already")


def name_of(order: Mapping[str, Sequence[Entry]]) -> str:
    """Raises InputError unless the order has the form that `new_order` returns."""
    if len(order.get("orders", ())) != 1 or not order.get("jobs") or not set(order) <= set(_PARTS):
        raise InputError("a new order must have one entry in `orders`, its `jobs`, and any `dependencies`")
    return str(order["orders"][0].get("id"))


def with_order(scenario: Scenario, order: Mapping[str, Sequence[Entry]]) -> Scenario:
    """The scenario with what `new_order` has returned."""
    form = scenario.to_dict()
    for key in _PARTS:
        form[key] = [*form.get(key, ()), *order.get(key, ())]
    return dataclasses.replace(Scenario.from_dict(form, scenario.name), from_workbook=scenario.from_workbook)


def _repeat_of(scenario: Scenario, original: str, name: str) -> dict[str, list[Entry]]:
    form = scenario.to_dict()
    jobs = [job for job in form["jobs"] if job.get("order") == original]
    if not jobs:
        names = [order["id"] for order in form.get("orders", ())]
        raise InputError(f"there is no order {original!r} to repeat{suggestion(original, names)}")
    renamed = {job["id"]: f"{name}.{job['id'].removeprefix(f'{original}.')}" for job in jobs}
    links = [link for link in form.get("dependencies", ()) if link["to"] in renamed]
    for link in links:
        if link["from"] not in renamed:  # Nothing tells whether the repeat needs that work done again.
            raise InputError(
                f"order {original!r} cannot be repeated alone, since it waits for {link['from']!r}, "
                "which is not among its steps; give each step of the new order"
            )
    copies = []
    for job in jobs:
        kept = {key: value for key, value in job.items() if key not in _NOT_REPEATED}
        copies.append(kept | {"id": renamed[job["id"]], "order": name})
    return {
        "orders": [{"id": name}],
        "jobs": copies,
        "dependencies": [link | {"from": renamed[link["from"]], "to": renamed[link["to"]]} for link in links],
    }


def _of_steps(
    scenario: Scenario, name: str, steps: Sequence[Step], quantity: float, family: str | None
) -> dict[str, list[Entry]]:
    jobs = []
    names = [f"{name}.{number}" for number in range(1, len(steps) + 1)]
    for job, step in zip(names, steps, strict=True):
        entry: dict[str, Any] = (
            dict(step) if isinstance(step, Mapping) else {"time": _times_of(scenario, step)}
        )
        if "time" in entry:
            entry["time"] = _multiplied(entry["time"], quantity)
        if family is not None:
            entry.setdefault("family", family)
        jobs.append(entry | {"id": job, "order": name})
    links = [{"from": first, "to": second} for first, second in pairwise(names)]
    return {"orders": [{"id": name}], "jobs": jobs, "dependencies": links}


def _multiplied(time: Any, quantity: float) -> Any:
    """A time may go by node, and there by person. What is no number is left for the scenario to refuse."""
    if isinstance(time, Mapping):
        return {name: _multiplied(own, quantity) for name, own in time.items()}
    return time * quantity if isinstance(time, int | float) else time


def _times_of(scenario: Scenario, step: str) -> float | dict[str, float]:
    """A step that names no node is work that any node can do."""
    nodes, _, length = step.rpartition("=")
    time = duration_of(scenario, length, "a step's time")
    if not nodes:
        return time
    names = [node.strip() for node in nodes.split("|")]
    for node in names:
        if node not in scenario.nodes:
            raise InputError(
                f"the step {step!r} names no machine of the plant{suggestion(node, scenario.nodes)}"
            )
    return dict.fromkeys(names, time)


def with_product(
    file: Path | None, name: str, product: str, quantity: float, reading: Mapping[str, Any]
) -> Scenario:
    """Read the workbook again with `read`'s keywords, as if its sheet of orders had one more row."""
    sheets = sheets_of(file, reading.get("format"), reading.get("encoding")) if file else []
    if file is None or not sheets:
        raise InputError(_NO_PRODUCTS)
    nodes, cores = split_cores(reading.get("nodes"))
    answers = Answers.of(nodes, *(reading.get(key) or () for key in ("skip", "assume", "column")))
    tables = [read_table(sheet) for sheet in sheets]
    mapping = map_tables(tables, answers, Notes(answers.assumed))
    orders = next(iter(mapping.sheets(SheetRole.ORDERS)), None)
    products = mapping.jobs.get(Role.PRODUCT)
    if orders is None or products is None or not orders.get(Role.PRODUCT):
        raise InputError(_NO_PRODUCTS)
    if product not in products.values:
        raise InputError(f"the workbook has no product {product!r}{suggestion(product, products.values)}")
    if quantity != 1 and not orders.all(Role.QUANTITY):
        raise InputError(f"the sheet {orders.name!r} has no column `quantity`, so an order is for one piece")

    table = next(table for table in tables if table.sheet.name == orders.name)
    cells = {Role.ORDER: name, Role.PRODUCT: product, Role.QUANTITY: in_full(quantity)}
    by_title = {column.title: cell for role, cell in cells.items() for column in orders.all(role)}
    sheets = [with_first_row(table, by_title) if sheet is table.sheet else sheet for sheet in sheets]
    return read_sheets(sheets, answers, scenario_builder(file.stem, cores, reading.get("bandwidth")))
