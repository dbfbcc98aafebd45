"""What charts and tables need to know about one schedule: its lanes, orders, resources and loads."""

from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec.structs import replace

from bidspan.reports.hours import Hours
from bidspan.reports.lanes import Lanes, a_lane_per_job, lanes_by_node
from bidspan.reports.views import View, all_nodes, bars, critical_places
from bidspan.reports.words import has_nodes, is_unfinished_run, objective_kind
from bidspan.scenarios.model.dates import merged
from bidspan.scenarios.model.form import JobLabel
from bidspan.scenarios.model.parts import UNLIMITED
from bidspan.scenarios.result.data import OrderOutcome, ResultData
from bidspan.scenarios.schedule import Placement
from bidspan.scenarios.support.arrays import Floats, Integers, grouped

Value = TypeVar("Value")

MOST_OWN_LANES = 40
"""A project without nodes gets a lane for each job, if it has no more jobs than this."""


class Use(NamedTuple):
    """`level[i]` of a resource is in use from `time[i]` to the next time."""

    name: str
    capacity: int
    time: Floats
    level: Floats


class Load(NamedTuple):
    """An array by node for each field. Times leave out breaks and outages, and count once for each core."""

    jobs: Integers
    work: Floats
    setups: Floats
    available: Floats
    share: Floats


class Layout:
    """Arrays by job, such as `node`, `start` and `setup`, are in the order of the view's schedule."""

    def __init__(self, result: ResultData, view: View) -> None:
        self.result = result
        self.view = view
        self.nodes = all_nodes(result)
        self.node, self.start, self.finish = bars(self.nodes, view.schedule)
        self.setup = np.array([row.setup_time for row in view.schedule], np.float64)
        starts = [row.start if row.setup_start is None else row.setup_start for row in view.schedule]
        self.setup_start = np.array(starts, np.float64)
        self.begin = float(self.setup_start.min(initial=result.origin))
        """The moment at which the chart starts."""
        self.path = critical_places(result) if view.best else []
        self.hours = Hours(result, self.nodes)
        self.cores = np.array([result.cores.get(node, 1) for node in self.nodes], np.int64)
        self.is_oven = np.array([node in result.batch for node in self.nodes], np.bool_)
        self.place = np.arange(len(result.schedule))
        """The result's lists refer to jobs by their place in the best schedule. This gives the place here."""
        if not view.best:
            here = {row.job: place for place, row in enumerate(view.schedule)}
            self.place = np.array([here[row.job] for row in result.schedule], np.int64)
        self.job_cores = np.ones(len(self.node), np.int64)
        if result.job_cores:
            self.job_cores[self.place] = result.job_cores

    @property
    def bound(self) -> float | None:
        """The lower bound, if the chart should show it."""
        if not self.view.best or self.result.optimal or objective_kind(self.result).is_sum:
            return None
        return None if is_unfinished_run(self.result) else self.result.lower_bound

    @cached_property
    def lanes(self) -> Lanes:
        names = self.nodes
        if not has_nodes(self.result):
            if 0 < len(self.node) <= MOST_OWN_LANES:
                return a_lane_per_job([row.job for row in self.view.schedule])
            names = [""] * len(self.nodes)
        side_by_side = np.where(self.is_oven, UNLIMITED, self.cores)
        return lanes_by_node(names, side_by_side, self.node, self.start, self.finish, self.job_cores)

    @cached_property
    def work(self) -> Floats:
        """Each job's time, without the breaks over which it pauses, or its waits for a crew."""
        work = self.hours.worked(self.node, self.start, self.finish)
        waits = [(job, *wait) for job, row in enumerate(self.view.schedule) for wait in _waits_for_crew(row)]
        if waits:
            job, begin, end = map(np.array, zip(*waits, strict=True))
            work = work - np.bincount(job, self.hours.worked(self.node[job], begin, end), len(work))
        return work

    @cached_property
    def breaks(self) -> list[Floats]:
        """Rows of (begin, end), for each of the calendars in `hours`."""
        return self.hours.breaks(self.begin, self.view.end)

    @cached_property
    def orders(self) -> list[OrderOutcome]:
        """The orders, with the finish and the tardiness that they have in this view."""
        if self.view.best:
            return self.result.orders
        orders = []
        for order in self.result.orders:
            jobs = self.place[order.jobs]
            finish = float(self.finish[jobs].max(initial=0))
            late = 0.0 if order.due is None else max(0.0, finish - order.due)
            orders.append(replace(order, jobs=jobs.tolist(), finish=finish, tardiness=late))
        return orders

    def last_jobs(self, orders: list[OrderOutcome]) -> list[int]:
        """For each order, its job that finishes last."""
        finish = self.finish.tolist()
        return [max(order.jobs, key=finish.__getitem__) for order in orders]

    def order_of_job(self, orders: list[OrderOutcome]) -> list[int]:
        """For each job, the place of its order, or -1.

        A job with a due date of its own is listed a second time, as an order of one job. The first counts.
        """
        found = [-1] * len(self.node)
        for place, order in reversed(list(enumerate(orders))):
            for job in order.jobs:
                found[job] = place
        return found

    @property
    def order_names(self) -> list[str | None]:
        """For each job, the name of its order, if it has one."""
        orders = self.orders
        return [orders[place].id if place >= 0 else None for place in self.order_of_job(orders)]

    @property
    def families(self) -> list[str | None]:
        """Empty if the scenario has none. So are the `labels`."""
        return self._in_this_order(self.result.families)

    @property
    def labels(self) -> list[JobLabel]:
        return self._in_this_order(self.result.labels)

    def _in_this_order(self, by_best_place: list[Value]) -> list[Value]:
        return [by_best_place[place] for place in self.place.argsort().tolist()] if by_best_place else []

    @cached_property
    def needs(self) -> list[str]:
        """The resources that each job holds, as in "operator, 2 x clamp"."""
        found: list[list[str]] = [[] for _ in self.node]
        for resource in self.result.resources:
            for job, amount in zip(self.place[resource.jobs].tolist(), resource.amounts, strict=True):
                found[job].append(resource.id if amount == 1 else f"{amount} x {resource.id}")
        return list(map(", ".join, found))

    @cached_property
    def resources(self) -> list[Use]:
        found = []
        for resource in self.result.resources:
            jobs = self.place[resource.jobs]
            amounts = np.array(resource.amounts, np.float64)
            moments = np.append(self.start[jobs], self.finish[jobs])
            changes = np.append(amounts, -amounts)
            time, place_in_time = np.unique(moments, return_inverse=True)
            level = np.bincount(place_in_time, changes).cumsum()
            found.append(Use(resource.id, resource.capacity, time, level))
        return found

    @cached_property
    def load(self) -> Load:
        count = len(self.nodes)
        # Jobs that are in an oven together count once.
        _, first = np.unique(np.column_stack((self.node, self.start, self.finish)), axis=0, return_index=True)
        is_counted = ~self.is_oven[self.node]
        is_counted[first] = True
        work = np.bincount(self.node, self.work * self.job_cores * is_counted, count).astype(float)
        setups = np.bincount(self.node, self.setup, count).astype(float)
        begin = np.full(count, self.begin)
        end = np.full(count, self.view.end)
        working_time = self.hours.worked(np.arange(count), begin, end)
        away_node, away_from, away_until = bars(self.nodes, self.view.outages)
        away = self.hours.worked(away_node, away_from.clip(min=self.begin), away_until.clip(min=self.begin))
        present: Floats = np.maximum(working_time - np.bincount(away_node, away, count), 0.0)
        available = (present * self.cores).astype(float)
        share = (work + setups) / np.where(available > 0, available, np.inf)
        return Load(np.bincount(self.node, minlength=count), work, setups, available, share)

    def lanes_of(self, node: Integers) -> tuple[Floats, Floats]:
        """The top and the bottom of the lanes of each node. Lane 3 reaches from 2.5 to 3.5."""
        edges = self.lanes.first.astype(float) - 0.5
        return edges[node], edges[node + 1]

    def jobs_by_node(self) -> dict[str, Integers]:
        """The jobs of each node that has any, in order of start."""
        first, by_node = grouped(self.node, len(self.nodes))
        return {
            name: by_node[first[node] : first[node + 1]]
            for node, name in enumerate(self.nodes)
            if first[node] < first[node + 1]
        }


def _waits_for_crew(row: Placement) -> list[list[float]]:
    """The gaps between the stints of a job's work."""
    if len(row.crew) < 2:
        return []
    staffed = merged(np.array([(max(stint.begin, row.start), stint.end) for stint in row.crew], np.float64))
    return staffed.ravel()[1:-1].reshape(-1, 2).tolist()
