"""Slips in a change that can be told without planning, before it is saved."""

from bidspan import InputError, Scenario
from bidspan.board.changes import Change, HoursChange, Moment, RushOrder, StepPin, StepReport, number_of
from bidspan.board.wording import when


def require_sensible(change: Change, scenario: Scenario, now: Moment) -> None:
    match change:
        case StepReport():
            _require_step(change, scenario)
            _require_past(change, scenario, now)
        case StepPin():
            _require_step(change, scenario)
            if change.start is not None and number_of(scenario, change.start) < number_of(scenario, now):
                raise InputError(f"{change.job!r} cannot be pinned in the past: it is {when(now)}")
        case HoursChange():
            _require_hours(change, scenario)
        case RushOrder():
            _require_order(change, scenario)


def _require_step(change: StepReport | StepPin, scenario: Scenario) -> None:
    if change.job not in scenario.jobs:
        raise InputError(f"the workbook has no step {change.job!r}")
    if change.machine is not None and change.machine not in scenario.nodes:
        raise InputError(f"the workbook has no machine {change.machine!r}")


def _require_past(report: StepReport, scenario: Scenario, now: Moment) -> None:
    moments = [moment for moment in (report.started, report.finished) if moment is not None]
    numbers = [number_of(scenario, moment) for moment in moments]
    for moment, number in zip(moments, numbers, strict=True):
        if number > number_of(scenario, now):
            raise InputError(f"{when(moment)} has not come yet: on the board it is {when(now)}")
    if numbers != sorted(numbers):
        raise InputError("a step cannot end before it has started")


def _require_order(order: RushOrder, scenario: Scenario) -> None:
    for moment in (order.due, order.promised_at):
        if moment is not None:
            number_of(scenario, moment)  # It refuses what is no moment on this clock.
    if order.name in scenario.all_orders.names:
        raise InputError(f"there is an order {order.name!r} already")


def _require_hours(change: HoursChange, scenario: Scenario) -> None:
    if unknown := change.missing_from(scenario):
        raise InputError(f"the workbook has no {unknown[0]!r}")
    if not change.nodes and not change.people:
        raise InputError("choose a machine or a person")
    if number_of(scenario, change.end) <= number_of(scenario, change.begin):
        raise InputError("the end must come after the beginning")
    if number_of(scenario, change.end) <= 0:
        raise InputError("that is before the workbook's start")
