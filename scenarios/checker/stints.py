"""Who works when. A job's stints are cut into *spells*, within each of which the same people work on it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bidspan.scenarios.checker.clocks import (
    StatedHours,
    WorkClock,
    node_hours,
    person_hours,
    resources_with_calendars,
)
from bidspan.scenarios.checker.table import JobTable, residue
from bidspan.scenarios.checker.wording import moment
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.schedule import Placement


@dataclass(slots=True)
class Spell:
    job: int
    is_setup: bool
    begin: float
    end: float
    people: tuple[int, ...]
    calendar: tuple[int, tuple[int, ...]]
    """The node, and the resources that must be open too."""
    slack: float = 0.0
    first_reading: float = 0.0
    last_reading: float = 0.0
    """Both count the working time of its `calendar` from the job's start."""
    may_stop: bool = False
    """Whether the node, a resource or one of its people has a break at its end."""

    @property
    def worked(self) -> float:
        return self.last_reading - self.first_reading


def find_spells(
    scenario: Scenario, schedule: Sequence[Placement], table: JobTable
) -> tuple[list[Spell], dict[int, str]]:
    """The spells in which work can be done, by job and then in order; and by job, why stints are unusable."""
    number = {name: person for person, name in enumerate(scenario.people.names if scenario.people else ())}
    limiting = resources_with_calendars(scenario)
    slack = (4 * residue(scenario, table.finish)).tolist()
    spells = []
    unusable = {}
    for job in np.flatnonzero(table.node >= 0).tolist():
        row = schedule[table.row[job]]
        if not row.crew:
            continue
        if fault := _fault(row, number, slack[job]):
            unusable[job] = fault
            continue
        node = int(table.node[job])
        edges = {row.start}.union(*((stint.begin, stint.end) for stint in row.crew))
        for begin, end in pairwise(sorted(edges)):
            if people := {number[stint.person] for stint in row.crew if stint.begin <= begin < stint.end}:
                is_setup = end <= row.start
                calendar = (node, () if is_setup else limiting.get(job, ()))
                spells.append(Spell(job, is_setup, begin, end, tuple(sorted(people)), calendar, slack[job]))
    _measure(scenario, table, spells)
    return [spell for spell in spells if _counts(spell, schedule[table.row[spell.job]])], unusable


def _counts(spell: Spell, row: Placement) -> bool:
    """A sliver between the ends of two stints is rounding. One that is a whole stint may end a standstill."""
    if spell.worked > spell.slack:
        return True
    is_stint = any((stint.begin, stint.end) == (spell.begin, spell.end) for stint in row.crew)
    return is_stint and spell.worked > (spell.end - spell.begin) / 2


def _fault(row: Placement, known: dict[str, int], slack: float) -> str | None:
    for stint in row.crew:
        if stint.person not in known:
            return f"job {row.job!r} lists the unknown person {stint.person!r}"
        if not -math.inf < stint.begin <= stint.end:
            return f"job {row.job!r} has a stint of {stint.person!r} that does not end after it begins"
        if stint.end > row.finish + slack:
            return f"job {row.job!r} has a stint of {stint.person!r} that ends after its finish"
    return None


def _measure(scenario: Scenario, table: JobTable, spells: list[Spell]) -> None:
    by_calendar: dict[tuple[int, tuple[int, ...]], list[Spell]] = {}
    for spell in spells:
        by_calendar.setdefault(spell.calendar, []).append(spell)
    for (node, resources), own in by_calendar.items():
        hours = WorkClock(scenario, node_hours(scenario, node, resources))
        begin, end, slack = np.array([(spell.begin, spell.end, spell.slack) for spell in own]).T
        at_start = hours(table.start[[spell.job for spell in own]])
        first = (hours(begin) - at_start).tolist()
        last = (hours(end) - at_start).tolist()
        rests = hours.rests_near(end, slack).tolist()
        for place, spell in enumerate(own):
            spell.first_reading = first[place]
            spell.last_reading = last[place]
            spell.may_stop = rests[place]


def attendance(scenario: Scenario, table: JobTable, spells: list[Spell]) -> Iterator[str]:
    """Each person must be there, and do one job at a time. Marks the spells that their breaks may stop."""
    by_person: dict[int, list[Spell]] = {}
    for spell in sorted(spells, key=lambda spell: spell.begin):
        for person in spell.people:
            by_person.setdefault(person, []).append(spell)
    for person, own in sorted(by_person.items()):
        stated = person_hours(scenario, person)
        hours = WorkClock(scenario, [stated])
        begin, end, slack = np.array([(spell.begin, spell.end, spell.slack) for spell in own]).T
        for place in np.flatnonzero(hours.rests_near(end, slack)).tolist():
            own[place].may_stop = True
        for place in np.flatnonzero(hours(end) - hours(begin) < end - begin - slack).tolist():
            spell = own[place]  # They may be away while the node is closed too.
            present = _open_time(scenario, [spell], spell.begin, spell.end, stated)
            if table.ruled[spell.job] and present < spell.worked - spell.slack:
                yield (
                    f"{stated.owner} is on job {scenario.jobs[spell.job]!r} "
                    f"from {moment(scenario, spell.begin)} to {moment(scenario, spell.end)}, "
                    "but is not at work all that time"
                )
        for first, second in _clashes(scenario, table, own):
            yield (
                f"{stated.owner} is on jobs {scenario.jobs[first.job]!r} and {scenario.jobs[second.job]!r} "
                f"at once, at {moment(scenario, second.begin)}"
            )


def _clashes(scenario: Scenario, table: JobTable, spells: list[Spell]) -> Iterator[tuple[Spell, Spell]]:
    """For each of one person's spells, an earlier one that makes progress at the same time, if any does."""
    running: list[Spell] = []
    for spell in spells:
        running = [other for other in running if other.end > spell.begin + spell.slack]
        for other in running:
            both = _open_time(scenario, [other, spell], spell.begin, min(spell.end, other.end))
            if both > spell.slack and (table.ruled[spell.job] or table.ruled[other.job]):
                yield other, spell
                break
        running.append(spell)


def _open_time(
    scenario: Scenario, spells: list[Spell], begin: float, end: float, *also: StatedHours
) -> float:
    calendars = [each for spell in spells for each in node_hours(scenario, *spell.calendar)]
    readings = WorkClock(scenario, [*calendars, *also])(np.array([begin, end]))
    return float(readings[1] - readings[0])
