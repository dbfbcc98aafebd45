"""A new order as the planner describes it, for a promise or as a rush order."""

from typing import Annotated, Any

import msgspec

import bidspan
from bidspan import InputError, Scenario
from bidspan.board.changes import JsonForm, Moment, Name, RushOrder
from bidspan.reports.words import counted
from bidspan.scenarios.schedule import in_full

_OWN_TO_THE_OLD_ORDER = ("release", "due", "weight", "fixed")


class OrderRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A `product` of the workbook, a `repeat` of one of its orders, or `steps` such as "saw=30"."""

    product: Name | None = None
    repeat: Name | None = None
    steps: Annotated[list[Name], msgspec.Meta(max_length=100)] = []
    quantity: Annotated[float, msgspec.Meta(gt=0, le=1e9)] = 1


def order_form(plant: Scenario, name: str, request: OrderRequest, reading: dict[str, Any]) -> JsonForm:
    """The order, its jobs and their dependencies in the JSON form. `reading` has keywords of `read`."""
    if request.repeat is not None:
        return _repeated(plant.to_dict(), request.repeat, name)
    if request.product is None and not request.steps:
        raise InputError("give the order at least one step")
    return bidspan.new_order(
        plant, name, product=request.product, steps=request.steps, quantity=request.quantity, **reading
    )


def rush_order(
    form: JsonForm, name: str, request: OrderRequest, due: Moment, weight: float, promised_at: Moment | None
) -> RushOrder:
    if request.repeat is not None:
        what = f"a repeat of {request.repeat}"
    elif request.product is not None:
        what = f"{in_full(request.quantity)} of {request.product}"
    else:
        what = f"{in_full(request.quantity)} in {counted(len(request.steps), 'step')}"
    return RushOrder(
        name, what, due, form | {"orders": [{"id": name, "due": due, "weight": weight}]}, promised_at
    )


def _repeated(form: JsonForm, old_name: str, name: str) -> JsonForm:
    jobs = [job for job in form["jobs"] if job.get("order") == old_name]
    if not jobs:
        raise InputError(f"the workbook has no order {old_name!r}")
    renamed = {job["id"]: f"{name}.{job['id'].removeprefix(f'{old_name}.')}" for job in jobs}
    copies = [{key: value for key, value in job.items() if key not in _OWN_TO_THE_OLD_ORDER} for job in jobs]
    links = [
        link for link in form.get("dependencies", ()) if link["from"] in renamed and link["to"] in renamed
    ]
    return {
        "orders": [{"id": name}],
        "jobs": [job | {"id": renamed[job["id"]], "order": name} for job in copies],
        "dependencies": [link | {"from": renamed[link["from"]], "to": renamed[link["to"]]} for link in links],
    }
