"""`promise`: the earliest date for a new order that harms no other, and what an earlier one would cost."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache, partial
from os import PathLike
from typing import Any

import msgspec
import numpy as np

from bidspan.answers.accepting import accepted_plan, due_date_of, with_due_date
from bidspan.answers.new_orders import (
    Step,
    name_of,
    new_order,
    require_described,
    require_unused,
    with_order,
    with_product,
)
from bidspan.protocols.replan.changes import moves_between
from bidspan.protocols.replan.insertion import insertions
from bidspan.protocols.replan.replanning import Replan
from bidspan.protocols.replan.rolling import on_one_clock
from bidspan.protocols.replan.timetable import flags_of
from bidspan.reports.plain_words import PlainTimes, in_words
from bidspan.reports.words import counted, printable
from bidspan.results.result import Result
from bidspan.scenarios.checker import before, outcome_of
from bidspan.scenarios.errors import InputError, RunError
from bidspan.scenarios.model.form_writer import Entry
from bidspan.scenarios.reading import read
from bidspan.scenarios.result.given import GivenSchedule
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.schedule import Placement
from bidspan.scenarios.support.names import free_name
from bidspan.solving.api import improve, solve
from bidspan.solving.start import Duration, Moment, Start, duration_of, read_start, starting_point

SEARCH_WORK = 300_000
MOST_ITERATIONS = 1000
"""The search does a fixed amount of work, iterations times jobs, so that the answer repeats."""
MOVE_COST = 0.05
"""In typical job times, by how much sooner the new order must end for another job to move."""
MOST_OFFERS = 3
_OTHERS_WEIGHT = 1000.0


class EarlierDate(msgspec.Struct, frozen=True):
    """A `finish` that makes the `delayed` orders late, or later: by `lateness`, all together."""

    finish: float
    delayed: list[str]
    lateness: float


class Promise(msgspec.Struct, frozen=True):
    """The new `order` can end at `finish` by this `schedule`. `print` gives the answer in words.

    Times count from `start`, which is earlier than the scenario's if an open order began before that.
    `plan` is set if the order was accepted.
    """

    order: str
    finish: float
    earlier: list[EarlierDate]
    schedule: list[Placement]
    text: str
    start: str | None = None
    plan: Result | None = None

    def __str__(self) -> str:
        return self.text


def promise(
    scenario: Scenario | str | PathLike[str],
    start: Start,
    at: Moment,
    *,
    product: str | None = None,
    repeat: str | None = None,
    steps: Sequence[Step] = (),
    quantity: float = 1,
    family: str | None = None,
    order: Mapping[str, Sequence[Entry]] | None = None,
    freeze: Duration | None = None,
    name: str | None = None,
    accept: bool = False,
    due: Moment | None = None,
    **reading: Any,
) -> Promise:
    """The earliest finish found for a new order, in the plan `start` at the time `at`, that delays no other.

    An order is delayed if it ends after both its due date and its planned finish. The new one is described as
    for `new_order`, or is the `order` that this has returned. It begins after the `freeze`, if any.
    `reading` has keywords of `read`. No file is changed, and the same question gets the same answer.

    With `accept`, the answer's `plan` is a replan that has the order, under its `name`, and keeps the date.
    That is the earliest one, or else `due` or the due date of the `order`: one of the earlier dates, say.
    """
    if order is None:
        require_described(product, repeat, steps, quantity, family)
    elif steps or quantity != 1 or any(part is not None for part in (name, product, repeat, family)):
        raise InputError(
            "an `order` describes itself; give no name, product, repeat, steps, quantity or family with it"
        )
    if due is not None and not accept:
        raise InputError("--due is the date with which an order is taken; give it with --name and --out")
    plant = scenario if isinstance(scenario, Scenario) else read(scenario, **reading)
    start = read_start(start, plant)
    plant = plant.as_planned_in(start.schedule)
    if order is None:
        name = free_name(plant.jobs, plant.all_orders.names) if name is None else name
        require_unused(plant, name)
    else:
        name = name_of(order)
    if product is not None:  # The workbook may have machines and set-ups that no other order needs.
        larger = with_product(plant.file, name, product, quantity, reading).as_planned_in(start.schedule)
    else:
        order = order or new_order(plant, name, repeat=repeat, steps=steps, quantity=quantity, family=family)
        larger = with_order(plant, order)

    current = solve(plant, start=start, at=at, freeze=freeze, iterations=0, workers=1)
    trials = _trials(larger, name, current, freeze)
    best = min((trial for trial in trials if not trial.delayed), key=lambda trial: trial.finish)
    earlier = _earlier_dates(trials, best.finish)
    lines = list(_lines(best.limits, best.finish, earlier))
    lines += [f"note: {note}" for note in (current.changes.notes if current.changes else ())]
    answer = Promise(name, best.finish, earlier, best.checked(), "\n".join(lines), best.limits.start)
    if not accept:
        return answer

    lead = best.limits.clock.moment(larger.start) if best.limits.clock and larger.start else 0.0
    deadline = due_date_of(larger, name, due)
    if deadline == np.inf:
        deadline = _whole_minute(best.limits, best.finish) - lead
    chosen = _cheapest_by(deadline + lead, trials, current)
    plan = accepted_plan(with_due_date(larger, name, deadline), start, at, current, chosen.checked())
    taken = f"{printable(name)} is planned, due {PlainTimes(larger.clock, larger.unit).deadline(deadline)}."
    return msgspec.structs.replace(answer, plan=plan, text=f"{answer.text}\n{taken}")


def _trials(larger: Scenario, name: str, current: Result, freeze: Duration | None) -> list["_Trial"]:
    """Ways to fit the new order into the `current` plan, of which at least one delays no other."""
    larger, given = on_one_clock(larger, GivenSchedule.of(current))
    now = current.replanned_at or 0.0
    old_finish = {row.job: row.finish for row in current.schedule}
    limits = _with_limits(larger, name, old_finish, now)
    if freeze is not None:
        thaw = now + duration_of(larger, freeze, "the time to freeze")
        is_new = ~flags_of(limits, old_finish)
        limits = dataclasses.replace(limits, release=np.where(is_new, thaw, 0).clip(limits.release))
    replan = starting_point(limits, given, now, freeze=freeze).replan
    assert replan is not None
    plans = [plan for plan in insertions(replan) if not plan.broken]
    ticks = replan.ticks
    trials = [
        _Trial(limits, name, ticks.unchecked_schedule(plan), partial(ticks.schedule, plan)) for plan in plans
    ]
    harmless = [trial for trial in trials if not trial.delayed]
    if not harmless:
        raise RunError("no place was found for the new order that keeps every rule and delays no other")
    best = min(harmless, key=lambda trial: trial.finish)
    if best.finish > min(trial.finish for trial in trials):
        trials.append(_improved(best, replan))
    return trials


def _with_limits(scenario: Scenario, name: str, old_finish: dict[str, float], now: float) -> Scenario:
    """The scenario in which each order is due when it is allowed to end, and the new one at once."""
    finish = np.array([old_finish.get(job, 0.0) for job in scenario.jobs])
    orders = scenario.orders
    assert orders is not None
    listed = orders.of_job >= 0
    due = orders.due.copy()
    np.maximum.at(due, orders.of_job[listed], finish[listed])
    is_new = np.array([each == name for each in orders.names])
    limited = orders._replace(due=np.where(is_new, now, due), weight=np.where(is_new, 1, _OTHERS_WEIGHT))
    changes: dict[str, Any] = {"orders": limited, "chosen_objective": "tardiness"}
    if scenario.due is not None:  # Jobs with a due date of their own. Those of the new order have none.
        own = np.isfinite(scenario.due) & np.array([job in old_finish for job in scenario.jobs])
        changes["due"] = np.where(own, np.maximum(scenario.due, finish), np.inf)
        changes["weight"] = np.where(own, _OTHERS_WEIGHT, np.nan)
    return dataclasses.replace(scenario, **changes)


class _Trial:
    """A schedule with the new order, judged by the scenario of `_with_limits`.

    The checker takes longer than a trial, so it sees only those whose dates are shown: `checked` returns the
    same `rows` once they have passed.
    """

    def __init__(
        self, limits: Scenario, name: str, rows: list[Placement], checked: Callable[[], list[Placement]]
    ) -> None:
        self.limits = limits
        self.name = name
        self.rows = rows
        self.checked = cache(checked)
        outcome = outcome_of(limits, rows)
        names = limits.all_orders.names
        new = names.index(name)
        self.finish = float(outcome.finish[new])
        late = [
            order
            for order in np.argsort(-outcome.tardiness).tolist()
            if outcome.tardiness[order] and order != new
        ]
        self.delayed = [names[order] for order in late]
        self.lateness = float(outcome.tardiness[late].sum())


def _improved(trial: _Trial, replan: Replan) -> _Trial:
    """Let the search make room, by putting off work that has time to spare."""
    iterations = min(MOST_ITERATIONS, SEARCH_WORK // len(trial.rows))
    typical = float(np.median([row.finish - row.start for row in trial.rows]))
    found = improve(replan, trial.rows, iterations, MOVE_COST * typical)
    return _Trial(trial.limits, trial.name, found.schedule, lambda: found.schedule)


def _cheapest_by(deadline: float, trials: list[_Trial], current: Result) -> _Trial:
    """Of the trials that end in time, the one that delays others least, and then moves the fewest jobs."""

    def cost(trial: _Trial) -> tuple[float, int]:
        moved, _ = moves_between(current.schedule, msgspec.structs.replace(current, schedule=trial.rows))
        return trial.lateness, len(moved)

    in_time = [trial for trial in trials if not before(trial.limits, deadline, trial.finish)]
    if not in_time:
        first = min(trials, key=lambda trial: trial.finish)
        raise InputError(
            f"no plan was found in which the order ends before {_date(first.limits, first.finish)}"
        )
    return min(in_time, key=cost)


def _whole_minute(plant: Scenario, finish: float) -> float:
    """Dates are shown to the minute, and one that is shown must not lie before the finish."""
    clock = plant.clock
    if clock is None or (wall := clock.wall(finish)) is None:
        return finish
    return clock.moment(wall + (datetime.min - wall) % timedelta(minutes=1))


def _date(plant: Scenario, finish: float) -> str:
    return PlainTimes(plant.clock, plant.unit).moment(_whole_minute(plant, finish))


def _earlier_dates(trials: list[_Trial], promised: float) -> list[EarlierDate]:
    """The earliest, and some later ones that each cost less, the latest first."""
    offers = list[_Trial]()
    for trial in sorted(trials, key=lambda trial: (trial.finish, trial.lateness)):
        is_earlier = trial.delayed and before(trial.limits, trial.finish, promised)
        if is_earlier and (not offers or trial.lateness < offers[-1].lateness):
            offers.append(trial)
    if not offers:
        return []
    dates = []
    for place in np.unique(np.linspace(0, len(offers) - 1, MOST_OFFERS).round())[::-1]:
        trial = offers[int(place)]
        trial.checked()
        dates.append(EarlierDate(trial.finish, trial.delayed, trial.lateness))
    return dates


def _lines(plant: Scenario, finish: float, earlier: list[EarlierDate]) -> Iterator[str]:
    times = PlainTimes(plant.clock, plant.unit)
    yield f"The new order can end {_date(plant, finish)}. No other order becomes late, or later, for that."
    if earlier:
        yield "Earlier, at a price:"
    for date in earlier:
        orders = f"{counted(len(date.delayed), 'order')} by {times.length(date.lateness)} in all"
        yield f"  {_date(plant, date.finish)} delays {orders}: {in_words(date.delayed)}"
