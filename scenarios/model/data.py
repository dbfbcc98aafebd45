"""What a scenario holds: jobs, nodes, dependencies and links, in the user's names and units."""

import hashlib
import json
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bidspan.scenarios.model.dates import Clock
from bidspan.scenarios.model.form import JobLabel
from bidspan.scenarios.model.limits import require_at_most
from bidspan.scenarios.model.open_hours import Calendar, both, calendars_of
from bidspan.scenarios.model.parts import (
    ANY,
    NONE,
    PROJECT,
    UNLIMITED,
    CountedOrders,
    Crews,
    Dependencies,
    Families,
    JobFiles,
    ListedOrders,
    NodeResources,
    NodeSetups,
    People,
    PersonTimes,
    Pins,
    PlantHours,
    ResourceGroups,
    Resources,
    SetupTable,
    Ties,
    Times,
)
from bidspan.scenarios.model.routes import Links
from bidspan.scenarios.model.uncertainty import Uncertainty
from bidspan.scenarios.support.arrays import Flags, Floats, Indices, Integers, Numbers, offsets, rows

__all__ = [
    "ANY",
    "DEFINING",
    "NONE",
    "PROJECT",
    "UNLIMITED",
    "Dependencies",
    "Families",
    "ListedOrders",
    "NodeSetups",
    "Resources",
    "ScenarioData",
    "SetupTable",
    "Times",
]

MOST_CALENDARS = 200_000
SIZE_TOLERANCE = 1e-9
"""The share of an oven's `batch` by which a load may exceed it, since 0.1 + 0.2 is above 0.3 in floats."""


@dataclass(frozen=True, eq=False, repr=False)
class ScenarioData:
    """A scenario's fields. Jobs and nodes are numbered by their place in `jobs` and `nodes`.

    A job has either `work`, which every node runs at its `speed`, or a row in `times`; then its work is NaN.
    Without `links`, every pair of nodes is linked at `bandwidth`. A job's `release` is never before its
    order's. The fields from `start` on are None unless used; docs/model.md has their rules.
    """

    jobs: tuple[str, ...]
    nodes: tuple[str, ...]
    speed: Floats
    work: Floats
    times: Times
    release: Floats
    dependencies: Dependencies
    links: Links | None = None
    bandwidth: float = 1.0
    name: str = field(default="scenario", compare=False)
    how_read: str = field(default="", compare=False)
    """For a table, a line that names its nodes and whatever was skipped."""
    start: str | None = None
    unit: str | None = None
    lag: Floats | None = None
    """For each dependency."""
    shifts: tuple[tuple[str, ...] | None, ...] | None = None
    down: tuple[Floats, ...] | None = None
    """For each node, rows of (begin, end) in order, which do not touch."""
    pause: Flags | None = None
    families: Families | None = None
    setups: NodeSetups | None = None
    orders: ListedOrders | None = None
    due: Floats | None = None
    """Each job's own; infinite if it has none."""
    weight: Floats | None = None
    """Each job's own; NaN if it has none."""
    chosen_objective: str | None = None
    cores: Integers | None = None
    job_cores: Integers | None = None
    resources: Resources | None = None
    commands: tuple[str | None, ...] | None = None
    shells: tuple[str | None, ...] | None = None
    """For each job, the program and options that run its command; None for the default."""
    timeout: Floats | None = None
    files: JobFiles | None = None
    memory: Floats | None = None
    """Each node's, in GB; infinite if it states none."""
    job_memory: Floats | None = None
    node_resources: NodeResources | None = None
    untimed: Flags | None = None
    """The jobs that have a command and no time. Their work is 0."""
    uncertainty: Uncertainty | None = None
    people: People | None = None
    crews: Crews | None = None
    attended: Floats | None = None
    """How much of each job's first work needs its crew; infinite for all of it."""
    person_times: PersonTimes | None = None
    """For these pairs of a job and a node, `times` holds the least time of any person."""
    ties: Ties | None = None
    plant_hours: PlantHours | None = None
    """Kept only if a lag counts working time."""
    batch: Floats | None = None
    """For each node, the total size of a load; 0 if the node is no oven."""
    size: Floats | None = None
    overtime: tuple[Floats, ...] | None = None
    """For each node, in the form of `down`."""
    pins: Pins | None = None
    zone: str | None = None
    labels: tuple[JobLabel, ...] | None = field(default=None, compare=False)
    from_workbook: bool = field(default=False, compare=False)
    order: Indices = field(init=False)
    """The jobs, each after its predecessors by dependencies and by ties."""
    pace: Floats = field(init=False)
    """The time per unit of data between two different nodes; 1 x 1 where all pairs are alike."""
    with_trades_as_resources: Any = field(init=False, default=None)
    """If a table's resources were read as people, the scenario as Bidspan 0.2.0 read it."""
    file: Path | None = field(init=False, default=None)
    """The file that it was read from, which no output may replace."""

    def __repr__(self) -> str:
        return f"<Scenario {self.name}: {self.sizes}>"

    @property
    def sizes(self) -> str:
        links = len(self.dependencies.source) + (int((~self.ties.are_dependencies).sum()) if self.ties else 0)
        sizes = f"{len(self.jobs)} jobs, {links} dependencies"
        sizes += f", {len(self.nodes)} nodes" if self.has_nodes else ""
        sizes += f", {len(self.people.names)} people" if self.people else ""
        return sizes + (f", {len(self.resources.names)} resources" if self.resources else "")

    def linked_jobs(self) -> tuple[Indices, Indices]:
        """The sources and the targets of all dependencies, and then of all ties."""
        source, target, _ = self.dependencies
        if not self.ties:
            return source, target
        return np.append(source, self.ties.source), np.append(target, self.ties.target)

    @property
    def has_nodes(self) -> bool:
        return self.cores is None or UNLIMITED not in self.cores

    @cached_property
    def clock(self) -> Clock | None:
        return None if self.start is None else Clock.of(self.start, self.unit, self.zone)

    @cached_property
    def has_due_dates(self) -> bool:
        dues = (self.due, self.orders and self.orders.due)
        return any(due is not None and np.isfinite(due).any() for due in dues)

    @property
    def objective(self) -> str:
        return self.chosen_objective or ("tardiness" if self.has_due_dates else "makespan")

    @cached_property
    def all_orders(self) -> CountedOrders:
        """The listed orders, then the jobs with a due date or weight of their own.

        Where there are neither, the objective "flow" counts every job.
        """
        count = len(self.jobs)
        empty = np.zeros(0)
        listed = self.orders or ListedOrders((), empty, empty, empty, np.zeros(0, np.int32))
        due = np.full(count, np.inf) if self.due is None else self.due
        weight = np.full(count, np.nan) if self.weight is None else self.weight
        own = np.flatnonzero((due < np.inf) | ~np.isnan(weight))
        inside = np.flatnonzero(listed.of_job != NONE)
        if self.objective == "flow" and not len(inside) and not len(own):
            own = np.arange(count)
        order = np.append(listed.of_job[inside], len(listed.names) + np.arange(len(own)))
        return CountedOrders(
            listed.names + tuple(self.jobs[job] for job in own.tolist()),
            np.append(listed.release, self.release[own]),
            np.append(listed.due, due[own]),
            np.append(listed.weight, np.nan_to_num(weight[own], nan=1)),
            np.column_stack((order, np.append(inside, own))),
        )

    @property
    def has_shifts(self) -> bool:
        others = (self.resources, self.people, self.plant_hours)
        return bool(self.shifts) or any(other and other.shifts for other in others)

    def people_with(self, skill: str) -> Indices:
        """The people who have the skill, in ascending order. A person's id serves as a skill."""
        return np.array(self._people_by_skill.get(skill, ()), np.int32)

    @cached_property
    def _people_by_skill(self) -> dict[str, list[int]]:
        by_skill: dict[str, list[int]] = {}
        if self.people:
            for person, name in enumerate(self.people.names):
                for skill in dict.fromkeys((name, *self.people.skills[person])):
                    by_skill.setdefault(skill, []).append(person)
        return by_skill

    @cached_property
    def resource_groups(self) -> ResourceGroups:
        of_job = np.zeros(len(self.jobs), np.int32)
        groups: dict[tuple[int, ...], int] = {(): 0}
        resources = self.resources
        if resources and (resources.shifts or resources.down):
            own = calendars_of(self.clock, len(resources.names), resources.shifts, resources.down)
            needed: dict[int, list[int]] = {}
            for job, resource in zip(resources.job.tolist(), resources.resource.tolist(), strict=True):
                if own[resource].weekly is not None or len(own[resource].down):
                    needed.setdefault(job, []).append(resource)
            for job, group in needed.items():
                of_job[job] = groups.setdefault(tuple(group), len(groups))
        return ResourceGroups(of_job, tuple(groups))

    @cached_property
    def calendars(self) -> tuple[Calendar, ...]:
        """When jobs make progress: for each of the `resource_groups` in turn, a calendar for each node.

        Node n thus has calendar n. Ask `calendar_of` which one a job follows. Where there are people or
        working lags, one calendar for each person follows, and last the top-level one.
        """
        calendars = self._job_calendars()
        if people := self.people:
            count = len(people.names)
            calendars += calendars_of(self.clock, count, people.shifts, people.down, people.overtime)
        if plant := self.plant_hours:
            calendars += calendars_of(self.clock, 1, (plant.shifts,), (plant.down,))
        elif people:  # No lag counts it, so it may as well be always open.
            calendars += calendars_of(self.clock, 1, None, None)
        return calendars

    @property
    def first_person_calendar(self) -> int:
        return len(self.resource_groups.resources) * len(self.nodes)

    @property
    def plant_calendar(self) -> int:
        return self.first_person_calendar + (len(self.people.names) if self.people else 0)

    def _job_calendars(self) -> tuple[Calendar, ...]:
        of_nodes = calendars_of(self.clock, len(self.nodes), self.shifts, self.down, self.overtime)
        groups = self.resource_groups
        if not self.resources or len(groups.resources) == 1:
            return of_nodes
        count = len(groups.resources) * len(self.nodes)
        require_at_most(count, MOST_CALENDARS, "pairs of a node and a set of resources with calendars")
        resources = self.resources
        of_resources = calendars_of(self.clock, len(resources.names), resources.shifts, resources.down)
        start, node, _ = self.all_times()
        calendars = list(of_nodes) * len(groups.resources)
        week = self.clock.week if self.clock else 0.0
        for number in np.unique(self.calendar_of(rows(start), node)).tolist():
            for resource in groups.resources[number // len(self.nodes)]:
                calendars[number] = both(calendars[number], of_resources[resource], week)
        return tuple(calendars)

    def calendar_of(self, job: Numbers, node: Numbers) -> Numbers:
        """The calendar that each job follows on its node."""
        return self.resource_groups.of_job[job] * len(self.nodes) + node

    @cached_property
    def longest_stretch(self) -> Floats:
        """For each calendar, the longest that its shifts let a job work without a break."""
        return np.array([calendar.longest_stretch for calendar in self.calendars])

    def has_cores_for(self, job: Numbers, node: Numbers) -> Flags:
        if self.job_cores is None or not self.has_nodes:
            return np.ones(len(job), np.bool_)
        return self.job_cores[job] <= (1 if self.cores is None else self.cores[node])

    def has_room_for(self, job: Numbers, node: Numbers) -> Flags:
        """False where the node is an oven that the job alone would overfill."""
        if self.batch is None:
            return np.ones(len(job), np.bool_)
        size = 1.0 if self.size is None else self.size[job]
        return (self.batch[node] == 0) | (size <= self.batch[node] * (1 + SIZE_TOLERANCE))

    def has_shift_for(self, job: Numbers, node: Numbers, time: Floats) -> Flags:
        longest = self.longest_stretch[self.calendar_of(job, node)]
        fits = (longest > 0) | (time == 0)
        if self.pause is not None:
            fits &= self.pause[job] | (time <= longest * (1 + 1e-13))
        return fits

    def pin_allows(self, job: Numbers, node: Numbers) -> Flags:
        if self.pins is None:
            return np.ones(len(job), np.bool_)
        return (self.pins.node[job] == NONE) | (self.pins.node[job] == node)

    def next_allows(self, job: Numbers, node: Numbers) -> Flags:
        """False where the job is linked by `next`, and the node can run several jobs at once."""
        linked = np.zeros(len(self.jobs), np.bool_)
        if ties := self.ties:
            linked[ties.source[ties.next]] = True
            linked[ties.target[ties.next]] = True
        single = np.ones(len(self.nodes), np.bool_) if self.cores is None else self.cores == 1
        if self.batch is not None:
            single &= self.batch == 0
        return ~linked[job] | single[node]

    @cached_property
    def node_groups(self) -> Indices:
        """For each job, the first of the jobs with which it must share a node. That may be itself."""
        first = list(range(len(self.jobs)))

        def find(job: int) -> int:  # Union-find, with path halving.
            while first[job] != job:
                first[job] = first[first[job]]
                job = first[job]
            return job

        if ties := self.ties:
            for pair in np.column_stack((ties.source, ties.target))[ties.same_node].tolist():
                low, high = sorted(map(find, pair))
                first[high] = low
        return np.array([find(job) for job in range(len(first))], np.int32)

    def usable_times(self) -> Times:
        """`all_times`, less the nodes that a job, or one that must share its node, is not allowed."""
        start, node, time = times = self.all_times()
        limits = (self.job_cores, self.batch, self.pins, self.ties)
        if not self.has_shifts and all(limit is None for limit in limits):
            return times
        job = rows(start)
        keep = self.has_cores_for(job, node) & self.has_shift_for(job, node, time)
        keep &= self.has_room_for(job, node) & self.pin_allows(job, node) & self.next_allows(job, node)
        if self.ties and self.ties.same_node.any():
            group = self.node_groups[job]
            _, pair = np.unique(group.astype(np.int64) * len(self.nodes) + node, return_inverse=True)
            keep &= np.bincount(pair, keep)[pair] == np.bincount(self.node_groups)[group]
        return Times(offsets(np.bincount(job[keep], minlength=len(self.jobs))), node[keep], time[keep])

    def fits_limits(self, job: Indices, node: Indices) -> Flags:
        """For each job and node, whether the node has the memory and own resources that the job states."""
        fits = np.ones(len(job), np.bool_)
        if self.memory is not None and self.job_memory is not None:
            fits &= self.job_memory[job] <= self.memory[node]
        if own := self.node_resources:
            fits &= (own.needs[job] <= own.capacity[node]).all(axis=1)
        return fits

    def all_times(self) -> Times:
        """Every job's time on every node that can run it, with work spelled out per node."""
        by_work = ~np.isnan(self.work)
        if not by_work.any():
            return self.times
        counts = np.where(by_work, len(self.nodes), np.diff(self.times.start))
        every_node = np.tile(np.arange(len(self.nodes), dtype=np.int32), int(by_work.sum()))
        every_time = (self.work[by_work, None] / self.speed).ravel()
        if by_work.all():
            return Times(offsets(counts), every_node, every_time)
        spelled = np.repeat(by_work, counts)
        node = np.empty(len(spelled), np.int32)
        time = np.empty(len(spelled))
        node[spelled] = every_node
        node[~spelled] = self.times.node
        time[spelled] = every_time
        time[~spelled] = self.times.time
        return Times(offsets(counts), node, time)

    @cached_property
    def origin(self) -> float:
        """The first release. No job runs before it, so gaps and tolerances count from there."""
        return float(self.release.min()) if len(self.release) else 0.0

    @cached_property
    def shortest_time(self) -> float:
        """The least time above 0 that any job takes on any node; infinite if there is none."""
        times = np.concatenate([self.work / self.speed.max(initial=0), self.times.time])
        return float(times.min(where=times > 0, initial=np.inf))

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the defining fields, by which checkpoints recognise their scenario.

        Stored digests must stay valid: the first fields keep their order, and later ones count only if set.
        """
        rest = {name: getattr(self, name) for name in DEFINING if getattr(self, name) is not None}
        head = [rest.pop("jobs"), rest.pop("nodes"), float(rest.pop("bandwidth"))]
        arrays = [rest.pop(name) for name in ("speed", "work", "release")]
        arrays += [*rest.pop("times"), *rest.pop("dependencies"), *rest.pop("links", ())]
        digest = hashlib.sha256(json.dumps(head).encode())
        for array in arrays:
            digest.update(np.nan_to_num(array, nan=-1).tobytes() + b"|")
        if self.resources and not (self.resources.shifts or self.resources.down):
            rest["resources"] = [part for part in self.resources if part is not None]
        if rest:
            digest.update(json.dumps(rest, sort_keys=True, default=_digest).encode())
        return digest.hexdigest()


def _digest(array: np.ndarray) -> str:
    return hashlib.sha256(np.nan_to_num(array.astype(np.float64), nan=-1).tobytes()).hexdigest()


DEFINING = tuple(each.name for each in fields(ScenarioData) if each.init and each.compare)
"""The fields that define the problem. One that is added must default to None."""
