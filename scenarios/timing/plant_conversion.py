"""A scenario's people, ties, ovens and pins, in ticks."""

from typing import Any

import numpy as np

from bidspan.scenarios.model.data import ScenarioData
from bidspan.scenarios.support.arrays import Integers, Numbers, grouped, offsets, rows
from bidspan.scenarios.timing.calendars import longest_stretch
from bidspan.scenarios.timing.engine import FREE, Constraints
from bidspan.scenarios.timing.graph import NEVER, Options
from bidspan.scenarios.timing.people import NOBODY, Staff
from bidspan.scenarios.timing.plant import MODE, PLANT_JOB, Plant
from bidspan.scenarios.timing.rounding import Rounding
from bidspan.scenarios.timing.ties import TIE, IncomingTies

_MOST_STINTS = 20_000_000


def plant_of(
    scenario: ScenarioData, constraints: Constraints, options: Options, rounding: Rounding
) -> Plant | None:
    pinned = scenario.pins is not None and not np.isnan(scenario.pins.start).all()
    if not (pinned or scenario.crews or scenario.person_times or scenario.ties or scenario.batch is not None):
        return None
    modes, first_mode = _modes(scenario, constraints, options, rounding)
    jobs = np.zeros(len(scenario.jobs), PLANT_JOB)
    jobs["first_mode"] = first_mode[:-1]
    jobs["end_mode"] = first_mode[1:]
    jobs["attended"] = NEVER if scenario.attended is None else rounding.down(scenario.attended)
    jobs["pin"] = pinned_ticks(scenario, rounding)
    jobs["queue"] = FREE
    jobs["size"] = 1 if scenario.size is None else scenario.size
    staff = _staff(scenario, rounding)
    jobs["load_kind"] = _load_kinds(scenario, constraints, staff, jobs["attended"])
    _add_shared_nodes(scenario, jobs)
    irregular = [each.max(initial=0) for one in scenario.calendars for each in (one.down, one.overtime)]
    return Plant(
        jobs=jobs,
        modes=modes,
        batch=np.zeros(len(scenario.nodes)) if scenario.batch is None else scenario.batch.astype(np.float64),
        incoming=_incoming_ties(scenario, rounding),
        staff=staff,
        settled=int(rounding.up(np.array(irregular)).max()),
        most_stints=_most_stints(scenario, constraints, staff, modes, first_mode, rounding),
        past_crew=np.zeros((0, 4), np.int64),
    )


def pinned_ticks(scenario: ScenarioData, rounding: Rounding) -> Integers:
    """Each job's pinned start, or FREE."""
    if scenario.pins is None:
        return np.full(len(scenario.jobs), FREE)
    start = scenario.pins.start
    return np.where(np.isnan(start), FREE, rounding.down(np.nan_to_num(start)))


def week_in_ticks(scenario: ScenarioData, rounding: Rounding) -> int:
    """0 if nothing has shifts."""
    return round(scenario.clock.week * rounding.per_unit) if scenario.clock and scenario.has_shifts else 0


def shorten_to_shifts(
    scenario: ScenarioData, constraints: Constraints, job: Numbers, node: Numbers, ticks: Integers
) -> None:
    """A job that may not pause is accepted if it exceeds a shift only in its last digits. Make it fit."""
    if scenario.pause is not None:
        longest = longest_stretch(constraints.calendars)[scenario.calendar_of(job, node)]
        np.minimum(ticks, longest, out=ticks, where=~scenario.pause[job])


def _modes(
    scenario: ScenarioData, constraints: Constraints, options: Options, rounding: Rounding
) -> tuple[Any, Integers]:
    """All modes in order of job, and where each job's begin."""
    job = rows(options.start).astype(np.int64)
    modes = np.zeros(len(job), MODE)
    modes["node"] = options.node
    modes["person"] = NOBODY
    modes["time"] = options.time
    modes["option"] = np.arange(len(job))
    if by_person := scenario.person_times:
        pairs = job * len(scenario.nodes) + options.node
        wanted = by_person.job.astype(np.int64) * len(scenario.nodes) + by_person.node
        fits = scenario.has_shift_for(by_person.job, by_person.node, by_person.time)
        usable = np.isin(wanted, pairs) & fits
        named = modes[np.searchsorted(pairs, wanted[usable])]
        named["person"] = by_person.person[usable]
        named["time"] = np.maximum(rounding.down(by_person.time[usable]), by_person.time[usable] > 0)
        shorten_to_shifts(scenario, constraints, by_person.job[usable], named["node"], named["time"])
        modes = np.concatenate((modes[~np.isin(pairs, wanted[usable])], named))
        modes = modes[np.argsort(modes["option"], kind="stable")]
    return modes, offsets(np.bincount(job[modes["option"]], minlength=len(scenario.jobs)))


def _staff(scenario: ScenarioData, rounding: Rounding) -> Staff:
    people = len(scenario.people.names) if scenario.people else 0
    able = [np.array([person]) for person in range(people)]
    job = np.zeros(0, np.int64)
    skill = np.zeros(0, np.int64)
    if scenario.people and (crews := scenario.crews):
        # Those with the fewest skills are asked first, which keeps the others free for more kinds of job.
        skill_count = np.array([len(own) for own in scenario.people.skills])
        number = {}
        for name in dict.fromkeys(crews.skill):
            number[name] = len(able)
            skilled = scenario.people_with(name)
            able.append(skilled[np.argsort(skill_count[skilled], kind="stable")])
        job = crews.job.repeat(crews.count).astype(np.int64)
        skill = np.array([number[name] for name in crews.skill], np.int64).repeat(crews.count)
    return Staff(
        first_place=offsets(np.bincount(job, minlength=len(scenario.jobs))),
        skill=skill[np.lexsort((skill, job))],
        first_able=offsets(np.array([len(own) for own in able], np.int64)),
        able=np.concatenate([np.zeros(0, np.int64), *able]),
        people=people,
        first_calendar=scenario.first_person_calendar if people else 0,
        week=week_in_ticks(scenario, rounding),
        former=np.zeros(len(scenario.jobs), np.int64),
    )


def _load_kinds(
    scenario: ScenarioData, constraints: Constraints, staff: Staff, attended: Integers
) -> Integers:
    """Jobs of one kind have the same family, calendars and crew."""
    if scenario.batch is None:
        return np.zeros(len(scenario.jobs), np.int64)
    crews = [tuple(skills.tolist()) for skills in np.split(staff.skill, staff.first_place[1:-1])]
    family = constraints.setups.family if scenario.families is None else scenario.families.of_job
    traits = zip(
        family.tolist(), constraints.jobs["calendars"].tolist(), attended.tolist(), crews, strict=False
    )
    kinds: dict[object, int] = {}
    return np.array([kinds.setdefault(each, len(kinds)) for each in traits], np.int64)


def _add_shared_nodes(scenario: ScenarioData, jobs: Any) -> None:
    jobs["follows"] = -1
    ring = list(range(len(jobs)))
    if ties := scenario.ties:
        jobs["follows"][ties.target[ties.next]] = ties.source[ties.next]
        shares = ties.same_node | ties.next
        for source, target in zip(ties.source[shares].tolist(), ties.target[shares].tolist(), strict=True):
            member = ring[target]
            while member not in (source, target):
                member = ring[member]
            if member == target:  # They are in two rings, which swapping their links joins.
                ring[source], ring[target] = ring[target], ring[source]
    jobs["same_node"] = ring


def _incoming_ties(scenario: ScenarioData, rounding: Rounding) -> IncomingTies:
    given = scenario.ties
    if not given:
        return IncomingTies(np.zeros(len(scenario.jobs) + 1, np.int64), np.zeros(0, TIE), 0)
    ties = np.zeros(len(given.source), TIE)
    ties["data"] = given.data * rounding.per_unit
    ties["lag"] = rounding.transfer_correction(given.data)
    ties["source"] = given.source
    ties["least"] = rounding.down(given.lag)
    ties["most"] = rounding.up(given.max_lag)
    ties["from_start"] = given.from_start
    ties["to_finish"] = given.to_finish
    ties["working"] = given.working
    ties["next"] = given.next
    first, by_target = grouped(given.target, len(scenario.jobs))
    return IncomingTies(first, ties[by_target], scenario.plant_calendar if given.working.any() else 0)


def _most_stints(
    scenario: ScenarioData,
    constraints: Constraints,
    staff: Staff,
    modes: Any,
    first_mode: Integers,
    rounding: Rounding,
) -> int:
    """A generous guess. A list that needs more counts as broken."""
    places = np.diff(staff.first_place) + np.logical_or.reduceat(modes["person"] != NOBODY, first_mode[:-1])
    # The most that the weekly shifts and the irregular intervals can cut one job's work.
    weekly = [calendar.weekly for calendar in scenario.calendars if calendar.weekly is not None]
    edges = np.concatenate([np.zeros(0), *(hours.ravel() for hours in weekly)]) * rounding.per_unit
    week = max(1, staff.week)
    shortest = np.diff(np.unique(np.rint(edges) % week)).min(initial=week if weekly else NEVER)
    irregular = sum(len(calendar.down) + len(calendar.overtime) for calendar in scenario.calendars)
    longest_setup = constraints.setups.entries["time"].max(initial=0)
    work = np.maximum.reduceat(modes["time"], first_mode[:-1]) + 3 * longest_setup
    stints = places @ (8 + np.minimum(work / shortest, _MOST_STINTS)) + 4 * irregular * max(staff.people, 1)
    return int(min(stints, _MOST_STINTS))
