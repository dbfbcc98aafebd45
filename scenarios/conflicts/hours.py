"""Crews that are never at work with their node, or not for long enough, and waits that no shifts allow."""

import numpy as np

from bidspan.scenarios.model import wording
from bidspan.scenarios.model.parts import Ties
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.arrays import Flags, Floats

Places = tuple[tuple[int, ...], ...]
"""For each member of a crew, the people who could be that member."""


def is_open(scenario: Scenario, calendar: int, moments: Floats) -> Flags:
    """For one of the scenario's `calendars`, by its number."""
    _, down, overtime = scenario.calendars[calendar]
    in_overtime = np.searchsorted(overtime.ravel(), moments, "right") % 2 == 1
    is_up = np.searchsorted(down.ravel(), moments, "right") % 2 == 0
    return (_is_on_shift(scenario, calendar, moments) | in_overtime) & is_up


def _is_on_shift(scenario: Scenario, calendar: int, moments: Floats) -> Flags:
    weekly = scenario.calendars[calendar].weekly
    if weekly is None or scenario.clock is None:
        return np.ones(len(moments), np.bool_)
    since_opening = (moments[:, None] - weekly[:, 0]) % scenario.clock.week
    return np.asarray((since_opening < np.diff(weekly)[:, 0]).any(axis=1))


def crew_places(scenario: Scenario) -> dict[int, Places]:
    """The people whom each job needs for its first work, on whichever node."""
    places: dict[int, Places] = {}
    if crews := scenario.crews:
        able = {skill: tuple(scenario.people_with(skill).tolist()) for skill in set(crews.skill)}
        for job, skill, count in zip(crews.job.tolist(), crews.skill, crews.count.tolist(), strict=True):
            if scenario.attended is None or scenario.attended[job]:
                places[job] = places.get(job, ()) + (able[skill],) * count
    if times := scenario.person_times:
        for job in np.unique(times.job).tolist():
            own = slice(*np.searchsorted(times.job, [job, job + 1]))
            nodes = scenario.times.start[job + 1] - scenario.times.start[job]
            if len(set(times.node[own].tolist())) == nodes:  # Its time goes by person on all of them.
                places[job] = (*places.get(job, ()), tuple(np.unique(times.person[own]).tolist()))
    return places


def can_staff(places: Places | list[tuple[int, ...]], at_work: Flags) -> bool:
    """Whether each place can have a person of its own, of those who are at work."""
    if len(places) == 1:
        return bool(at_work[list(places[0])].any())
    place_of: dict[int, int] = {}

    def fill(place: int, tried: set[int]) -> bool:  # By an augmenting path.
        for person in sorted(places[place], key=place_of.__contains__):
            if at_work[person] and person not in tried:
                tried.add(person)
                if person not in place_of or fill(place_of[person], tried):
                    place_of[person] = place
                    return True
        return False

    return all(fill(place, set()) for place in range(len(places)))


def require_common_hours(scenario: Scenario, begun: Flags) -> None:
    """Only weekly hours are compared, so nothing is said where overtime could help."""
    places = crew_places(scenario)
    ties = scenario.ties
    if not places and not (ties and np.isfinite(ties.max_lag).any()):
        return
    week = _Week(scenario, places)
    has_work = (week.shortest_time > 0) & ~begun
    for job in places:
        if has_work[job]:
            _require_crew(scenario, week, job, places[job])
    if ties:
        _require_waits(scenario, week, ties, has_work)


class _Week:
    """A week, cut at the `edges` where a shift begins or ends. Hours are a flag for each of its pieces."""

    def __init__(self, scenario: Scenario, places: dict[int, Places]) -> None:
        self._scenario = scenario
        self._places = places
        self._times = scenario.usable_times()
        self.shortest_time = np.minimum.reduceat(self._times.time, self._times.start[:-1])
        self.length = scenario.clock.week if scenario.clock else 1.0
        weekly = [each.weekly.ravel() % self.length for each in scenario.calendars if each.weekly is not None]
        self.edges = np.unique(np.concatenate([[0, self.length], *weekly]))
        middles = (self.edges[:-1] + self.edges[1:]) / 2
        self._by_calendar = np.array(
            [
                _is_on_shift(scenario, number, middles) | bool(len(calendar.overtime))
                for number, calendar in enumerate(scenario.calendars)
            ]
        )
        of_people = self._by_calendar[scenario.first_person_calendar : scenario.plant_calendar]
        self._by_crew = {
            crew: np.array([can_staff(crew, at_work) for at_work in of_people.T])
            for crew in set(places.values())
        }

    def node_hours(self, job: int) -> Flags:
        """When any of the job's nodes is open, with the job's resources."""
        scenario = self._scenario
        nodes = self._times.node[self._times.start[job] : self._times.start[job + 1]]
        return self._by_calendar[scenario.resource_groups.of_job[job] * len(scenario.nodes) + nodes].any(
            axis=0
        )

    def starting_hours(self, job: int) -> Flags:
        """When its crew, if it needs one, is there too."""
        if job not in self._places:
            return self.node_hours(job)
        return self.node_hours(job) & self._by_crew[self._places[job]]

    def longest_stretch(self, hours: Flags) -> float:
        """The longest time within these hours that has no break, also into the next week."""
        if hours.all():
            return np.inf
        breaks = np.flatnonzero(~hours)
        until = np.append(self.edges[breaks[1:]], self.edges[breaks[0]] + self.length)
        return float((until - self.edges[breaks + 1]).max())

    def waits(self) -> Floats:
        """The time from the end of each piece to the beginning of each, in the next week if need be."""
        begins = self.edges[None, :-1]
        ends = self.edges[1:, None]
        return np.maximum(begins - ends, 0) + np.tril(begins + self.length - ends, -1)


def _require_crew(scenario: Scenario, week: _Week, job: int, places: Places) -> None:
    assert scenario.people
    hours = week.starting_hours(job)
    if not hours.any():
        reason = "no such crew is ever at work while its node is open"
        if not can_staff(places, np.ones(len(scenario.people.names), np.bool_)):
            reason = "one person cannot fill two places"
        raise wording.conflict([wording.crew(scenario, job), reason])
    if scenario.pause is None or scenario.pause[job]:
        return
    attended = min(week.shortest_time[job], np.inf if scenario.attended is None else scenario.attended[job])
    longest = week.longest_stretch(hours)
    if attended > longest + 1e-9 * week.length:
        reason = f"such a crew is at work with its node for at most {longest:g} in a row, not {attended:g}"
        raise wording.conflict([wording.crew(scenario, job), wording.no_pause(scenario, job), reason])


def _require_waits(scenario: Scenario, week: _Week, ties: Ties, has_work: Flags) -> None:
    waits = week.waits()
    for tie in np.flatnonzero(ties.are_dependencies & (ties.max_lag < week.length)).tolist():
        source = int(ties.source[tie])
        target = int(ties.target[tie])
        if has_work[source] and has_work[target]:
            shortest = waits[week.node_hours(source)][:, week.starting_hours(target)].min()
            if shortest > ties.max_lag[tie] + 1e-9 * week.length:
                reason = f"the shifts for the two jobs lie at least {shortest:g} apart"
                raise wording.conflict([wording.longest_wait(scenario, tie), reason])
