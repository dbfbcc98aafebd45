"""A plan that rolls on: the scenario's `start` moves, and the orders that were over by then leave.

No job may lie before time 0. So a replan counts from the scenario's start only if no open order began before
that, and otherwise from as many days earlier as it takes.
"""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from msgspec.structs import replace

from bidspan.protocols.replan.clocks import scenario_from, schedule_from, with_history
from bidspan.protocols.replan.deleted_jobs import DeletedJobs
from bidspan.protocols.replan.past import Past, replayed_past
from bidspan.protocols.replan.pinning import without_pins
from bidspan.protocols.replan.timetable import Timetable, differs, flags_of, names_of
from bidspan.scenarios.checker import before
from bidspan.scenarios.model.dates import DAY, UNITS
from bidspan.scenarios.result.given import GivenSchedule
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.arrays import Flags


def has_rolled_on(scenario: Scenario, given: GivenSchedule) -> bool:
    """Whether the schedule counts from another start than the scenario, but was replanned since both."""
    if (
        scenario.clock is None
        or not isinstance(given.start, str)
        or (given.unit, given.zone) != (scenario.unit, scenario.zone)
    ):
        return False
    lead = -scenario.clock.moment(given.start)
    return given.replanned_at is not None and not before(scenario, given.replanned_at, lead)


def on_one_clock(scenario: Scenario, given: GivenSchedule) -> tuple[Scenario, GivenSchedule]:
    """Both from the earlier of their starts, and the scenario without the jobs that have left the plan."""
    if finished := set(given.finished) & set(scenario.jobs):
        scenario = without_jobs(scenario, finished)
    given = replace(given, finished=[job for job in given.finished if job in finished])
    if scenario.clock is None or scenario.start is None or not isinstance(given.start, str):
        return scenario, given
    lead = -scenario.clock.moment(given.start)
    if lead <= 0:
        return scenario, schedule_from(given, scenario.start, -lead)
    begun = [row.job for row in given.as_it_ran() if row.start < lead]
    scenario = scenario_from(scenario, given.start, flags_of(scenario, begun))
    if given.provenance:  # Nobody need keep a breakdown in the file once the start has passed it.
        scenario = with_history(scenario, given.provenance.build_scenario(), lead)
    return scenario, given


def rolled_on(
    scenario: Scenario, given: GivenSchedule, start: str, at: float
) -> tuple[Scenario, GivenSchedule, float]:
    """The scenario, the schedule and the moment `at`, without the orders that were over by this `start`."""
    assert scenario.clock
    cut = scenario.clock.moment(start)
    if cut <= 0:
        return scenario, given, at
    old = Timetable.of(scenario, given.schedule)
    followers = DeletedJobs(scenario, given, at).followers()
    past = replayed_past(without_pins(scenario), given, old, at, excused=followers)
    known = past.timetable
    stays = _with_relatives(scenario, ~past.begun | past.running | (known.finish > cut))
    first = np.min([known.start, known.setup_start, old.start], axis=0)[stays].min(initial=cut)
    day = DAY / UNITS[scenario.clock.unit]
    origin = max(0.0, cut - math.ceil((cut - first) / day) * day)
    start = scenario.clock.date(origin)

    if finished := names_of(scenario, ~stays):
        given = _with_past_settled(scenario, given, old, past, at)
        given = replace(given, finished=[*given.finished, *finished])
        scenario = without_jobs(scenario, finished)
    return scenario_from(scenario, start), schedule_from(given, start, -origin), at - origin


def without_jobs(scenario: Scenario, jobs: Collection[str]) -> Scenario:
    """Their links go too, and the orders that have no other jobs."""
    gone = set(jobs)
    form = scenario.to_dict()
    emptied = {job.get("order") for job in form["jobs"] if job["id"] in gone}
    form["jobs"] = [job for job in form["jobs"] if job["id"] not in gone]
    emptied -= {job.get("order") for job in form["jobs"]}
    form["orders"] = [order for order in form.get("orders", ()) if order["id"] not in emptied]
    form["dependencies"] = [
        link for link in form["dependencies"] if gone.isdisjoint((link["from"], link["to"]))
    ]
    if not any("due" in entry for entry in (*form["jobs"], *form["orders"])) and scenario.objective != "flow":
        form.pop("objective", None)
    return Scenario.from_dict(form, scenario.name)


def is_same_from(at: float, today: Scenario, earlier: Scenario, old: GivenSchedule) -> bool:
    """Whether two scenarios on one clock differ only in jobs and dates that lie before `at`."""
    if today.fingerprint == earlier.fingerprint:
        return True
    gone = set(earlier.jobs) - set(today.jobs)
    if len(earlier.jobs) - len(gone) != len(today.jobs):
        return False
    if any(row.job in gone and before(today, at, row.finish) for row in old.as_it_ran()):
        return False
    return _form_from(at, today) == _form_from(at, without_jobs(earlier, gone) if gone else earlier)


def finished_orders(scenario: Scenario, given: GivenSchedule, at: float) -> dict[str, list[str]]:
    """The jobs of each order that was over by `at`, and that the scenario no longer has."""
    present = set(scenario.jobs)
    over = {
        row.job
        for row in given.as_it_ran()
        if row.job not in present and not before(scenario, at, row.finish)
    }
    over -= set(given.not_started)
    if not over or given.provenance is None:
        return {}
    earlier = given.provenance.build_scenario()
    jobs: dict[str, list[str]] = {}
    for order, job in earlier.all_orders.members.tolist():
        jobs.setdefault(earlier.all_orders.names[order], []).append(earlier.jobs[job])
    return {order: own for order, own in jobs.items() if over.issuperset(own)}


def _form_from(at: float, scenario: Scenario) -> dict[str, Any]:
    if scenario.clock:
        scenario = scenario_from(scenario, scenario.clock.date(at))
    form = scenario.to_dict()
    form.pop("families", None)  # They are listed in the order in which jobs name them.
    for key in ("jobs", "orders", "dependencies"):  # Sorting a sheet's rows changes nothing.
        form[key] = sorted(form.get(key, ()), key=repr)
    return form


def _with_relatives(scenario: Scenario, jobs: Flags) -> Flags:
    """The jobs, and all that are tied to them by orders and links."""
    from scipy.sparse import coo_array, csgraph

    order, member = scenario.all_orders.members.T
    order_vertex = len(jobs) + order  # In the graph, the orders are numbered after the jobs.
    one, other = np.hstack([scenario.linked_jobs(), (member, order_vertex)])
    count = len(jobs) + len(scenario.all_orders.names)
    edges = coo_array((np.ones(len(one)), (one, other)), shape=(count, count))
    group = csgraph.connected_components(edges, directed=False)[1][: len(jobs)]
    return np.isin(group, group[jobs])


def _with_past_settled(
    scenario: Scenario, given: GivenSchedule, old: Timetable, past: Past, at: float
) -> GivenSchedule:
    """The schedule with all that its facts imply, since those of the jobs that leave will be gone."""
    known = past.timetable
    by_plan = before(scenario, np.minimum(old.start, at), at) & ~past.typed
    moved = differs(scenario, np.where(by_plan, old.start, known.start), known.start)
    moved |= differs(scenario, np.where(by_plan, old.finish, known.finish), known.finish)
    rows = {row.job: row for row in known.placements(scenario, moved & past.begun)}
    return replace(
        given,
        schedule=[rows.get(row.job, row) for row in given.schedule],
        assumed=list(dict.fromkeys([*given.assumed, *rows, *names_of(scenario, past.assumed)])),
        not_started=list(dict.fromkeys([*given.not_started, *names_of(scenario, by_plan & ~past.begun)])),
        notes=[*given.notes, *past.notes],
    )
