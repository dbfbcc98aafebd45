"""What a planner records or tries on the board, and the scenario that follows from it."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

import msgspec

from bidspan import InputError, Result, Scenario

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=500)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=1e15)]
Moment = Amount | Annotated[str, msgspec.Meta(max_length=30)]
"""A date wherever the workbook has dates, so that it keeps its meaning when the workbook's start moves."""
JsonForm = dict[str, Any]


class _Change(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, tag_field="kind"):
    pass


class StepReport(_Change, tag="report", frozen=True):
    """What the floor says of a step. Times that nobody knows stay None."""

    job: Name
    state: Literal["waiting", "running", "done"]
    started: Moment | None = None
    finished: Moment | None = None
    pieces: Amount | None = None
    machine: Name | None = None


class HoursChange(_Change, tag="hours", frozen=True):
    """A breakdown or an absence, which are `down`, or `overtime`. The names are keys of the JSON form."""

    key: Literal["down", "overtime"]
    begin: Moment
    end: Moment
    nodes: list[Name] = []
    people: list[Name] = []

    def missing_from(self, plant: Scenario) -> list[str]:
        """Those of its nodes and people that the plant does not have."""
        people = plant.people.names if plant.people else ()
        missing = [name for name in self.nodes if name not in plant.nodes]
        return missing + [name for name in self.people if name not in people]


class RushOrder(_Change, tag="order", frozen=True):
    """`form` has its order, jobs and dependencies in the JSON form.

    `promised_at` is the board's time at which its due date was offered, if it was.
    """

    name: Name
    what: str
    due: Moment
    form: JsonForm
    promised_at: Moment | None = None


class StepPin(_Change, tag="pin", frozen=True):
    """With neither a `machine` nor a `start`, this lifts the step's pin."""

    job: Name
    machine: Name | None = None
    start: Moment | None = None

    @property
    def lifts(self) -> bool:
        return self.machine is None and self.start is None


Change = StepReport | HoursChange | RushOrder | StepPin


def adding(changes: list[Change], new: Change) -> list[Change]:
    """A step has one report and one pin, so a new one replaces the old."""

    def is_replaced(old: Change) -> bool:
        if isinstance(new, StepReport | StepPin) and isinstance(old, type(new)):
            return old.job == new.job
        return old == new

    return [*(old for old in changes if not is_replaced(old)), new]


def number_of(plant: Scenario, moment: Moment) -> float:
    """The moment on the plant's clock."""
    if isinstance(moment, str) != (plant.clock is not None):
        wanted = "a date" if plant.clock else "a number, as the workbook has no dates"
        raise InputError(f"the time {moment} must be {wanted}")
    return plant.clock.moment(moment) if plant.clock and isinstance(moment, str) else float(moment)


def why_unused(plant: Scenario, change: Change) -> str | None:
    """The reason why a change has no effect on this workbook, which may have been edited since."""
    if isinstance(change, RushOrder) and change.name in plant.all_orders.names:
        return "the workbook has this order"
    if isinstance(change, HoursChange):
        missing = change.missing_from(plant)
        if len(missing) == len(change.nodes) + len(change.people):
            return f"the workbook has no {missing[0]}" if missing else "it names nobody"
        if isinstance(change.end, str) != (plant.clock is not None):
            return "the workbook now counts time differently"
        if number_of(plant, change.end) <= 0:
            return "it ended before the workbook's start"
    return None


def outlasts_plan(change: Change, plant: Scenario, plan: Result) -> bool:
    """Whether later drafts still need a change once this plan is accepted. It carries reports and pins."""
    if isinstance(change, StepReport | StepPin) or why_unused(plant, change):
        return False
    return isinstance(change, HoursChange) or any(order.id == change.name for order in plan.orders)


def with_changes(plant: Scenario, changes: Iterable[Change]) -> Scenario:
    """The workbook's scenario with other hours and more orders. Reports and pins go to `solve` instead."""
    form = plant.to_dict()
    for change in changes:
        if why_unused(plant, change):
            continue
        if isinstance(change, HoursChange):
            _add_hours(form, change)
        elif isinstance(change, RushOrder):
            for key, entries in change.form.items():
                form[key] = [*form.get(key, ()), *entries]
    return Scenario.from_dict(form, plant.name)


def _add_hours(form: JsonForm, change: HoursChange) -> None:
    owners = [entry for entry in form.get("nodes", ()) if entry["id"] in change.nodes]
    owners += [entry for entry in form.get("people", ()) if entry["id"] in change.people]
    for entry in owners:
        entry[change.key] = [*entry.get(change.key, ()), [change.begin, change.end]]
