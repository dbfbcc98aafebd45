"""Whether each job, and its set-up, has the crew that it needs for as long as it needs it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from bidspan.scenarios.checker.durations import NeededWork
from bidspan.scenarios.checker.loads import JobsByLoad
from bidspan.scenarios.checker.setups import NeededSetups
from bidspan.scenarios.checker.stints import Spell, attendance, find_spells
from bidspan.scenarios.checker.table import JobTable, crew_needs, times_by_person
from bidspan.scenarios.checker.wording import length, measured, moment
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.schedule import Placement


def crews(
    scenario: Scenario,
    schedule: Sequence[Placement],
    table: JobTable,
    loads: JobsByLoad,
    work: NeededWork,
    setups: NeededSetups,
) -> Iterator[str]:
    """Also enters into `work` how long each job stands still, and the time of the person who does it."""
    if not scenario.people and not any(row.crew for row in schedule):
        return
    spells, unusable = find_spells(scenario, schedule, table)
    yield from attendance(scenario, table, spells)
    by_job: dict[int, list[Spell]] = {}
    for spell in spells:
        by_job.setdefault(spell.job, []).append(spell)
    judge = _CrewJudge(scenario, table, loads, work, setups)
    for job in np.flatnonzero((table.node >= 0) & table.ruled & ~np.isnan(work.time)).tolist():
        if fault := unusable.get(job) or judge.fault(job, by_job.get(job, [])):
            work.time[job] = np.nan
            yield fault


class _CrewJudge:
    """Each method returns the first fault that it finds, in words, or None."""

    def __init__(
        self, scenario: Scenario, table: JobTable, loads: JobsByLoad, work: NeededWork, setups: NeededSetups
    ) -> None:
        self._scenario = scenario
        self._table = table
        self._loads = loads
        self._work = work
        self._setups = setups
        self._needs = crew_needs(scenario)
        nodes = table.node.copy()
        for first, members in loads.items():
            nodes[members] = nodes[first]
        self._by_person = times_by_person(scenario, table._replace(node=nodes))
        self._known_crews: dict[tuple[tuple[int, ...], tuple[str, ...]], bool] = {}

    def fault(self, job: int, spells: list[Spell]) -> str | None:
        name = self._scenario.jobs[job]
        if job not in self._by_person:
            if job in self._needs:
                return self._staffing(job, spells, None, float(self._work.time[job]))
            return f"job {name!r} needs no crew, but lists one" if spells else None
        members = [self._by_person.get(member, {}) for member in self._loads.get(job, [job])]
        faults = []
        for person in self._by_person[job]:
            times = [own.get(person) for own in members]
            if None in times or (0 in times and len(times) > 1):
                continue
            if all(person in spell.people for spell in spells):
                faults.append(self._staffing(job, spells, person, max(time or 0.0 for time in times)))
                if faults[-1] is None:
                    return None
        if faults and spells:
            return faults[0]
        return f"job {name!r} needs one of {self._names(list(self._by_person[job]))} to do all of it"

    def _staffing(self, job: int, spells: list[Spell], doer: int | None, time: float) -> str | None:
        """`doer` is the person whose `time` it is, if that depends on the person."""
        scenario = self._scenario
        subject = f"job {scenario.jobs[job]!r}"
        skills = self._needs.get(job, ())
        for spell in spells:
            others = tuple(person for person in spell.people if person != doer)
            if not self._is_crew(others, skills):
                beside = "" if doer is None else f" beside {self._names([doer])}"
                return (
                    f"{subject} needs {_in_words(skills)}{beside}, "
                    f"but has {self._names(spell.people)} at {moment(scenario, spell.begin)}"
                )

        setting_up = [spell for spell in spells if spell.is_setup]
        working = [spell for spell in spells if not spell.is_setup]
        attended = time if scenario.attended is None else min(time, scenario.attended[job])
        fault = _stretch_fault(scenario, f"the set-up for {subject}", setting_up, self._setups.time[job])
        if fault := fault or _stretch_fault(scenario, subject, working, attended):
            return fault
        if setting_up:
            earliest = np.fmax(self._setups.free[job], self._table.setup_start[job])
            if setting_up[0].begin < earliest - setting_up[0].slack:
                when = moment(scenario, earliest)
                return f"the set-up for {subject} has its crew before it can begin, at {when}"
        idle = 0.0
        if working:
            if working[0].first_reading > working[0].slack:
                return f"{subject} starts at {moment(scenario, self._table.start[job])}, before its crew does"
            idle = sum(later.first_reading - spell.last_reading for spell, later in pairwise(working))
            if idle > working[0].slack and not self._work.may_pause[job]:
                return f"{subject} may not pause, but stands still for want of a crew"
        self._work.time[job] = time
        self._work.idle[job] = idle
        return None

    def _is_crew(self, people: tuple[int, ...], skills: tuple[str, ...]) -> bool:
        if (people, skills) not in self._known_crews:
            able = [set(self._scenario.people_with(skill).tolist()).intersection(people) for skill in skills]
            self._known_crews[people, skills] = len(people) == len(skills) and _can_fill(able)
        return self._known_crews[people, skills]

    def _names(self, people: Sequence[int]) -> str:
        assert self._scenario.people
        return ", ".join(repr(self._scenario.people.names[person]) for person in people)


def _stretch_fault(scenario: Scenario, subject: str, spells: list[Spell], needed: float) -> str | None:
    """The spells must add up to the `needed` time, and none may stop without a reason."""
    staffed = math.fsum(spell.worked for spell in spells)
    if abs(staffed - needed) > sum(spell.slack for spell in spells):
        given = measured(scenario, staffed)
        return f"{subject} needs its crew for {length(scenario, needed)}, but has it for {given}"
    for spell, later in pairwise(spells):
        goes_on = later.people == spell.people and later.first_reading - spell.last_reading <= spell.slack
        if not (goes_on or spell.may_stop):
            when = moment(scenario, spell.end)
            return f"{subject} loses or changes its crew at {when}, when no break begins"
    return None


def _can_fill(able: list[set[int]]) -> bool:
    """Whether each place can have a person of its own: a bipartite matching, by augmenting paths."""
    place_of: dict[int, int] = {}

    def fill(place: int, tried: set[int]) -> bool:
        for person in sorted(able[place], key=place_of.__contains__):
            if person not in tried:
                tried.add(person)
                if person not in place_of or fill(place_of[person], tried):
                    place_of[person] = place
                    return True
        return False

    return all(fill(place, set()) for place in range(len(able)))


def _in_words(skills: tuple[str, ...]) -> str:
    return " and ".join(f"{count} of {skill!r}" for skill, count in Counter(skills).items()) or "nobody"
