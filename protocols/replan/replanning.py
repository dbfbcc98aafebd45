"""Going on from a schedule: what has begun stays, and the rest is planned anew."""

import dataclasses
from typing import NamedTuple

import numpy as np

from bidspan.protocols.replan.added_orders import released_when_added
from bidspan.protocols.replan.broken_links import without_broken_links, without_hopeless_waits
from bidspan.protocols.replan.deleted_jobs import DeletedJobs
from bidspan.protocols.replan.estimates import standing_reports
from bidspan.protocols.replan.freezing import Freeze, freeze_notes
from bidspan.protocols.replan.past import Past, as_it_stood, past_as_planned, replayed_past
from bidspan.protocols.replan.pin_conflicts import require_reachable_pins
from bidspan.protocols.replan.pinning import off_their_pins, with_binding_pins, without_pins
from bidspan.protocols.replan.remaining import remaining_problem
from bidspan.protocols.replan.rolling import is_same_from
from bidspan.protocols.replan.timetable import Timetable, broken_rules, differs, flags_of, names_of, note_on
from bidspan.scenarios.checker import before, outcome_of, violations
from bidspan.scenarios.conflicts import require_no_evident_conflict
from bidspan.scenarios.conflicts.present import Present
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.objectives import OBJECTIVES
from bidspan.scenarios.platform import slowed, with_left_families, with_times
from bidspan.scenarios.result.given import GivenSchedule
from bidspan.scenarios.result.records import ActualTimes, LeftFamily, Reported
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.arrays import Flags, rows
from bidspan.scenarios.support.names import require_distinct
from bidspan.scenarios.ticks import Kept, Ticks


class ReplanRecord(NamedTuple):
    """The fields that a replan adds to its `Result`, which describes them."""

    replanned_at: float
    lost: list[str]
    lost_at: dict[str, float]
    slowdown: dict[str, float]
    past_slowdown: dict[str, float]
    actual: dict[str, str]
    typed: dict[str, ActualTimes]
    reported: dict[str, Reported]
    assumed: list[str]
    left_families: dict[str, LeftFamily]
    finished: list[str]
    added_at: dict[str, float]


class ReplanRequest(NamedTuple):
    """What `solve` was asked for. The `lost` nodes include those that the start had lost already."""

    at: float
    lost: list[str]
    back: list[str]
    freeze: float = 0.0
    move_cost: float | None = None


class Replan(NamedTuple):
    scenario: Scenario
    """As the user gave it. That of `ticks` has the nodes as they are now."""
    ticks: Ticks
    """With the problem that is left."""
    begun: Flags
    frozen: Flags
    """The jobs that the search leaves alone: those that have begun, and those under a freeze."""
    given: GivenSchedule
    old: Timetable
    """The given schedule, by job."""
    known: Timetable
    """The given schedule, put right by what has happened."""
    record: ReplanRecord
    notes: list[str]
    unchanged: bool
    """Whether all has gone by the plan, and that was made for this scenario or else is as good as any."""
    move_cost: float | None
    exact_moves: bool = True
    """Whether CP-SAT may look for a schedule that is as good and moves fewer jobs."""

    def remainder(self) -> Scenario:
        """What is left of the scenario. By its fingerprint a checkpoint recognises its replan."""
        scenario = self.ticks.scenario
        if scenario.pins or self.ticks.problem.plant:  # Narrowed, it need not be a valid scenario.
            return scenario
        times = scenario.all_times()
        job = rows(times.start)
        stays = self.frozen[job] & (times.node == self.old.node[job])
        has_place = np.bincount(job, stays)[job] > 0
        usable = ~np.isin(scenario.nodes, self.record.lost)[times.node] | self.frozen[job]
        left = with_times(scenario, times, kept=np.where(has_place, stays, usable))
        release = np.where(self.frozen & (self.old.node >= 0), self.old.start, self.record.replanned_at)
        release = np.maximum(self.scenario.release, release)
        return dataclasses.replace(left, release=release, orders=self.scenario.orders)

    def past_bytes(self) -> bytes:
        """What a checkpoint must agree on besides: the frozen jobs, and all that `remainder` leaves out."""
        problem = self.ticks.problem
        arrays: list[np.ndarray] = [self.frozen]
        if self.ticks.scenario.pins or problem.plant:
            arrays += [problem.graph.release, problem.options.node, problem.constraints.jobs]
        if problem.plant:
            arrays.append(problem.plant.past_crew)
        return b"".join(array.tobytes() for array in arrays)


def prepare_replan(
    scenario: Scenario, given: GivenSchedule, request: ReplanRequest, is_valid: bool
) -> Replan:
    """Work out what has happened, and the problem that is left.

    `is_valid` says that the given schedule keeps every rule of the scenario, its pins aside.
    Raises InputError if the actual times contradict each other, or if no plan is possible.
    """
    at = request.at
    old = Timetable.of(scenario, given.schedule)
    _require_usable_start(scenario, given, old)
    deleted = DeletedJobs(scenario, given, at)
    if is_valid and not (given.exempt or given.reported or given.not_started or given.left_families):
        past = past_as_planned(scenario, old, at)
    else:
        past = replayed_past(without_pins(scenario), given, old, at, excused=deleted.followers())

    known = past.timetable
    is_lost = np.isin(scenario.nodes, request.lost)
    unfinished = before(scenario, at, known.finish) | past.running
    lost_work = past.begun & unfinished & is_lost[known.node]
    begun = past.begun & ~lost_work
    slowdown = {node: factor for node, factor in given.slowdown.items() if node not in request.back}
    past_slowdown = _past_slowdown(scenario, given, known, begun, slowdown)
    left_families = deleted.left_families(known, begun)
    notes = [*given.notes, *past.notes, *deleted.notes()]
    present = Present(at, begun, known.node, known.start, known.finish)
    from_now = with_binding_pins(scenario, given, old, present, notes)
    from_now = with_left_families(slowed(from_now, slowdown, past_slowdown), left_families)
    from_now = without_broken_links(released_when_added(from_now, given.added_at), present, is_lost)
    went_by_the_plan = _went_by_the_plan(scenario, given, old, past, at, is_valid)
    unchanged = went_by_the_plan and _still_fits(scenario, given, request, is_valid)
    if given.broken_links or not unchanged:
        from_now, known = without_hopeless_waits(from_now, known, old, present, is_lost)
    require_no_evident_conflict(from_now, present)

    typed = _typed_facts(scenario, given, past.typed & begun, at)
    has_fact = flags_of(scenario, typed)
    exempt = _exempt_jobs(scenario, past, known, begun, left_families)
    if not is_valid or exempt.any():
        exempt = _with_rule_breakers(from_now, past, begun, exempt, notes)
    notes += note_on(names_of(scenario, lost_work), "begun on a lost node, and planned again in full")
    is_reported = flags_of(scenario, given.reported)
    if given.has_news and (by_plan := int(np.count_nonzero(begun & ~past.typed & ~is_reported))):
        notes.append(f"without actual times, and taken to have begun by the plan: {by_plan:,} of the jobs")

    until = at + request.freeze
    ticks = remaining_problem(from_now, known, old, at, begun, exempt, is_lost, until)
    require_reachable_pins(ticks, known, begun)
    frozen = begun
    if request.freeze:
        held = Freeze(ticks, old, known, begun, exempt, deleted.first_gap()).longest(at, until)
        notes += freeze_notes(scenario, old, held, begun, until)
        if held:
            known, frozen, until = held
            ticks = remaining_problem(from_now, known, old, until, frozen, exempt, is_lost, until)
    ticks.kept = Kept(frozen, known.start, known.finish, frozenset(names_of(scenario, exempt)))
    reported = standing_reports(scenario, given, begun, at)
    running = set(names_of(scenario, past.running))
    record = ReplanRecord(
        replanned_at=at,
        lost=request.lost,
        lost_at={node: _moment_lost(node, given, at) for node in request.lost},
        slowdown=slowdown,
        past_slowdown=past_slowdown,
        actual={job: "running" if job in running else "finished" for job in typed | reported},
        typed=typed,
        reported=reported,
        assumed=names_of(scenario, exempt & ~has_fact),
        left_families=left_families,
        finished=given.finished,
        added_at=given.added_at,
    )
    return Replan(
        scenario, ticks, begun, frozen, given, old, known, record, notes, unchanged, request.move_cost
    )


def _require_usable_start(scenario: Scenario, given: GivenSchedule, old: Timetable) -> None:
    require_distinct([row.job for row in given.schedule], "in the start, job")
    is_over = any(row.start < 0 for row in given.schedule)  # Its jobs have left the plan.
    if scenario.jobs and np.isinf(old.start).all() and not is_over:
        raise InputError(f"the start is not a schedule of {scenario.name}: they have no job in common")
    if (scenario.crews or scenario.person_times) and given.provenance is None and not any(old.crew):
        raise InputError("the start does not say who does each job; give its result.json or schedule.xlsx")


def _exempt_jobs(
    scenario: Scenario, past: Past, known: Timetable, begun: Flags, left_families: dict[str, LeftFamily]
) -> Flags:
    """The begun jobs that need keep no rule, since what happened to them is known or assumed."""
    stand_ins = flags_of(scenario, [left.after for left in left_families.values() if left.after])
    ahead_of_source = _begun_before_their_source(scenario, begun)
    off_pin = off_their_pins(scenario, known.node, known.start)
    return begun & (past.typed | past.assumed | stand_ins | ahead_of_source | off_pin)


def _moment_lost(node: str, given: GivenSchedule, at: float) -> float:
    if node not in given.lost:
        return at
    return given.lost_at.get(node, given.replanned_at or 0.0)


def _begun_before_their_source(scenario: Scenario, begun: Flags) -> Flags:
    """A link to a finish, or a negative lag, allows that. Such a link cannot bind a job that has begun."""
    jobs = np.zeros_like(begun)
    if ties := scenario.ties:
        jobs[ties.target[begun[ties.target] & ~begun[ties.source]]] = True
    return jobs


def _still_fits(scenario: Scenario, given: GivenSchedule, request: ReplanRequest, is_valid: bool) -> bool:
    if request.back or set(request.lost) != set(given.lost):
        return False
    if given.provenance is None:  # The due dates may have changed, which matters only if an order is late.
        is_due = OBJECTIVES[scenario.objective].needs_due_dates
        return is_valid and is_due and not scenario.pins and not outcome_of(scenario, given.schedule).value
    return is_same_from(request.at, scenario, given.provenance.build_scenario(), given)


def _went_by_the_plan(
    scenario: Scenario, given: GivenSchedule, old: Timetable, past: Past, at: float, is_valid: bool
) -> bool:
    """Whether the past is as planned, and the rest of the plan can follow it."""
    if given.overwritten or np.isinf(old.start).any():
        return False
    known = past.timetable
    departs = differs(scenario, old.start, known.start) | differs(scenario, old.finish, known.finish)
    if (departs & (past.begun | before(scenario, old.start, at))).any():
        return False
    if is_valid or not departs.any():
        return True
    # The replay may have staffed the later jobs differently, and so delayed them for no reason.
    exempt = names_of(scenario, past.typed | past.assumed)
    return not violations(as_it_stood(scenario, given), given.schedule, set(exempt))


def _typed_facts(scenario: Scenario, given: GivenSchedule, jobs: Flags, at: float) -> dict[str, ActualTimes]:
    """What was typed for these jobs. A finish after the replan is an expectation, and no fact."""
    facts = {}
    for job in names_of(scenario, jobs):
        times = given.typed[job]
        if times.finish is not None and before(scenario, at, times.finish):
            times = ActualTimes(times.start)
        if times != ActualTimes():
            facts[job] = times
    return facts


def _with_rule_breakers(
    scenario: Scenario, past: Past, begun: Flags, exempt: Flags, notes: list[str]
) -> Flags:
    """The `exempt` jobs or, if other begun jobs break today's rules, all begun jobs. Adds to `notes`."""
    found = broken_rules(scenario, past.timetable, begun, exempt)
    if not found:
        return exempt
    if past.changed_rules:
        rules = " and ".join(past.changed_rules)
        notes.append(f"the jobs that have begun stay, though they break the scenario's {rules}")
    else:
        notes.append(f"the jobs that have begun stay, though {found[0]}")
    return begun


def _past_slowdown(
    scenario: Scenario, given: GivenSchedule, known: Timetable, begun: Flags, slowdown: dict[str, float]
) -> dict[str, float]:
    """The factors of the jobs that began at a speed that their node no longer has."""
    factors = {}
    for job, node in zip(names_of(scenario, begun), known.node[begun].tolist(), strict=True):
        name = scenario.nodes[node]
        factor = given.past_slowdown.get(job, given.slowdown.get(name, 1.0))
        if factor != slowdown.get(name, 1.0):
            factors[job] = factor
    return factors
