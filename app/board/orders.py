"""A new order as the planner describes it, for a promise or as a rush order."""

from typing import Annotated, Any

import msgspec

import bidspan
from bidspan import InputError, Scenario
from bidspan.board.changes import JsonForm, Moment, Name, RushOrder
from bidspan.reports.words import counted
from bidspan.scenarios.schedule import in_full


class OrderRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A `product` of the workbook, a `repeat` of one of its orders, or `steps` such as "saw=30"."""

    product: Name | None = None
    repeat: Name | None = None
    steps: Annotated[list[Name], msgspec.Meta(max_length=100)] = []
    quantity: Annotated[float, msgspec.Meta(gt=0, le=1e9)] = 1


def order_form(plant: Scenario, name: str, request: OrderRequest, reading: dict[str, Any]) -> JsonForm:
    """The order, its jobs and their dependencies in the JSON form. `reading` has keywords of `read`."""
    if request.repeat is not None:
        return bidspan.new_order(plant, name, repeat=request.repeat)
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
