"""Work that needs a crew, as a few *spells*: stretches in which the same people work without a break."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.cpsat.hours import Stretches


class CrewSpell(NamedTuple):
    """Variables. A spell that is not `used` has length 0, and lies at the end of the one before."""

    job: int
    used: Any
    begin: Any
    length: Any
    end: Any
    people: dict[int, Any]
    """Whether each person works in it."""


class CrewWay(NamedTuple):
    """If `holds`, the work follows these hours, and is done by `person` if that is 0 or more."""

    holds: Any
    hours: Stretches
    person: int


class CrewPlanner:
    """Adds spells to a model, and then keeps each person to their hours and to one spell at a time."""

    def __init__(self, cp: Any, domain: Any, horizon: int, hours_of_people: Sequence[Stretches]) -> None:
        self._cp = cp
        self._domain = domain
        self._horizon = horizon
        self._hours = hours_of_people
        self._intervals: list[list[Any]] = [[] for _ in hours_of_people]
        self._breaks: dict[int, list[Any]] = {}
        self.spells: list[CrewSpell] = []

    def most_spells(self, ways: list[CrewWay], places: list[list[int]], time: int) -> tuple[int, bool]:
        """How many spells to give work of at most this time, and whether no schedule can need more."""
        people = {person for able in places for person in able} | {way.person for way in ways}
        hours = [way.hours for way in ways] + [self._hours[person] for person in people if person >= 0]
        ends = np.unique(np.concatenate([each.end for each in hours]))
        enough = min(time, int((ends < self._horizon).sum()) + 1)
        usual_stretches = [int(np.median(each.end - each.begin)) for each in hours if len(each.end)]
        count = min(enough, 3 + 2 * time // min(usual_stretches, default=1))
        return max(count, 1), count == enough

    def add_spells(
        self, job: int, ways: list[CrewWay], places: list[list[int]], count: int
    ) -> list[CrewSpell]:
        """`places` has, for each member of the crew, the people who could be that member."""
        cp = self._cp
        spells = [self._new_spell(job, ways, places) for _ in range(count)]
        for earlier, later in pairwise(spells):
            cp.add_implication(later.used, earlier.used)
            cp.add(later.begin >= earlier.end)
            cp.add(later.begin == earlier.end).only_enforce_if(~later.used)
            closing = [(way.holds, way.hours) for way in ways]
            closing += [(works, self._hours[person]) for person, works in earlier.people.items()]
            reasons = [self._ends_at_break(earlier, applies, hours) for applies, hours in closing]
            cp.add_bool_or(reasons).only_enforce_if(later.used)
        self.spells += spells
        return spells

    def _new_spell(self, job: int, ways: list[CrewWay], places: list[list[int]]) -> CrewSpell:
        cp = self._cp
        used = cp.new_bool_var("")
        begin, length, end = (cp.new_int_var(0, self._horizon, "") for _ in range(3))
        cp.add(begin + length == end)
        cp.add(length >= 1).only_enforce_if(used)
        cp.add(length == 0).only_enforce_if(~used)
        cp.add(used <= sum(way.holds for way in ways))

        roles: dict[int, list[Any]] = {}
        for able in places:
            fills = {person: cp.new_bool_var("") for person in able}
            cp.add(sum(fills.values()) == used)
            for person, literal in fills.items():
                roles.setdefault(person, []).append(literal)
        for way in ways:
            breaks = self._breaks_of(way.hours)
            if not breaks and way.person < 0:
                continue
            applies = cp.new_bool_var("")
            cp.add_min_equality(applies, [used, way.holds])
            cp.add_no_overlap([cp.new_optional_interval_var(begin, length, end, applies, ""), *breaks])
            if way.person >= 0:
                roles.setdefault(way.person, []).append(applies)
        people = {}
        for person, literals in roles.items():
            people[person] = works = cp.new_bool_var("")
            cp.add(sum(literals) == works)
            self._intervals[person].append(cp.new_optional_interval_var(begin, length, end, works, ""))
        return CrewSpell(job, used, begin, length, end, people)

    def _ends_at_break(self, spell: CrewSpell, applies: Any, hours: Stretches) -> Any:
        """A literal that implies that these hours apply to the spell, and that it ends as they break."""
        literal = self._cp.new_bool_var("")
        self._cp.add(literal <= applies)
        ends = self._domain([[end, end] for end in hours.end.tolist()])
        self._cp.add_linear_expression_in_domain(spell.end, ends).only_enforce_if(literal)
        return literal

    def _breaks_of(self, hours: Stretches) -> list[Any]:
        """An interval for each break. They are kept by the identity of the hours, as arrays have no hash."""
        if id(hours) not in self._breaks:
            gaps = zip([0, *hours.end.tolist()], [*hours.begin.tolist(), self._horizon + 1], strict=True)
            self._breaks[id(hours)] = [
                self._cp.new_fixed_size_interval_var(begin, end - begin, "")
                for begin, end in gaps
                if begin < end
            ]
        return self._breaks[id(hours)]

    def add_working_days(self) -> None:
        """Keep each person to their hours, and to one spell at a time. Call it after the last spell."""
        for hours, intervals in zip(self._hours, self._intervals, strict=True):
            self._cp.add_no_overlap([*intervals, *self._breaks_of(hours)])
