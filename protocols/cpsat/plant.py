"""The model with people, ties between jobs, ovens and pins.

A crew may hand over at any break, but the model gives each job and each set-up only a few spells. A job that
has used them all may *overflow*: the rest of its work then needs nobody. So every schedule is a solution, and
bounds and proofs of infeasibility hold; but only a solution without overflow is a schedule.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.cpsat.hours import Stretches, stretches_of
from bidspan.protocols.cpsat.model import Model
from bidspan.protocols.cpsat.sequences import Visit, add_sequence, setups_between
from bidspan.protocols.cpsat.size import TooLarge, too_many_terms
from bidspan.protocols.cpsat.spells import CrewPlanner, CrewSpell, CrewWay
from bidspan.scenarios.model import wording
from bidspan.scenarios.support.arrays import Flags, Integers
from bidspan.scenarios.ticks import Ticks
from bidspan.scenarios.timing.engine import FREE, calendars_for
from bidspan.scenarios.timing.graph import NEVER, Plan
from bidspan.scenarios.timing.setups import NONE


class _Way(NamedTuple):
    """A node, the person whose time it is or -1, that time, and whether the job is done so."""

    node: int
    person: int
    time: int
    holds: Any


class PlantModel(Model):
    """In a load, the longest job is done in one of its ways, and the others *join* it.

    With `switches`, each rule that can take part in a conflict holds only if its literal in `rules` is true.
    """

    def __init__(
        self, ticks: Ticks, frozen: Flags, horizon: int, most_terms: int, *, switches: bool = False
    ) -> None:
        assert ticks.problem.plant
        if frozen.any():
            raise TooLarge("CP-SAT cannot replan with people, links, ovens or pins")
        self._plant = ticks.problem.plant
        self._scenario = ticks.scenario
        self._ticks_are_exact = ticks.exact
        self._most_terms = most_terms
        self._switches = switches
        self.rules: dict[str, Any] = {}
        """By the rule in words."""
        self._all_hours: dict[int, Stretches] = {}
        self._ways: dict[int, list[_Way]] = {}
        self._runs: dict[tuple[int, int], Any] = {}  # By job and node: it runs there, and joins no other.
        super().__init__(ticks, frozen, horizon, most_terms)

    def _begin(self) -> None:
        if self.step > 1 or not self._ticks_are_exact:
            raise TooLarge(
                "with people, links, ovens or pins, CP-SAT needs times with fewer digits; round them"
            )
        staff = self._plant.staff
        hours = [self._hours_of(staff.first_calendar + person) for person in range(staff.people)]
        self._crews = CrewPlanner(self.cp, self._domain, self.horizon, hours)

    def _hours_of(self, calendar: int) -> Stretches:
        if calendar not in self._all_hours:
            hours = stretches_of(self._constraints.calendars, calendar, self.horizon + 1, self._most_terms)
            if hours is None:
                raise too_many_terms(self._most_terms)
            self._all_hours[calendar] = hours
        return self._all_hours[calendar]

    def _job_hours(self, job: int, node: int) -> Stretches:
        return self._hours_of(int(calendars_for(self._constraints, job, node)))

    def _require_room(self, more: int = 0) -> None:
        """Raise TooLarge unless the model has room for so many more variables."""
        if len(self.cp.proto.variables) + more > self._most_terms:
            raise too_many_terms(self._most_terms)

    def _rule(self, words: str) -> list[Any]:
        """The literals under which a rule holds: none, or its switch."""
        if not self._switches:
            return []
        if words not in self.rules:
            self.rules[words] = self.cp.new_bool_var("")
        return [self.rules[words]]

    def _places(self, job: int) -> list[list[int]]:
        """For each place in the job's crew, the people who could fill it."""
        staff = self._plant.staff
        skills = staff.skill[staff.first_place[job] : staff.first_place[job + 1]].tolist()
        return [
            staff.able[staff.first_able[skill] : staff.first_able[skill + 1]].tolist() for skill in skills
        ]

    def _add_intervals(self, job: int, start: Any) -> Any:
        cp = self.cp
        self._require_room()
        record = self._plant.jobs[job]
        modes = self._plant.modes[record["first_mode"] : record["end_mode"]]
        if record["pin"] != FREE:
            pin = self._rule(wording.pin(self._scenario, job))
            cp.add(start == int(record["pin"])).only_enforce_if(pin)
        if min(self._times[job].values()) == 0:
            self._ranks[job] = cp.new_int_var(0, self._problem.jobs, "")
        is_simple = not self._places(job) and (modes["person"] < 0).all()
        if is_simple and not self._plant.batch[modes["node"]].any():
            self._runs |= {(job, node): literal for node, literal in self.chosen[job].items()}
            return super()._add_intervals(job, start)
        return self._add_ways(job, modes, start)

    def _add_ways(self, job: int, modes: Any, start: Any) -> Any:
        """Add the interval of a job that needs people or may join a load, and the choice among its ways."""
        cp = self.cp
        chosen = self.chosen[job]
        ways = [
            _Way(int(mode["node"]), int(mode["person"]), self._steps(mode["time"]), cp.new_bool_var(""))
            for mode in modes
        ]
        if any(way.person >= 0 and (self._plant.batch[way.node] or not way.time) for way in ways):
            raise TooLarge("CP-SAT cannot honour a time by person that is 0, or on an oven")
        self._ways[job] = ways
        size = cp.new_int_var(min(way.time for way in ways), self.horizon + 1, "")
        end = cp.new_int_var(0, self.horizon, "")
        self._intervals[job] = cp.new_interval_var(start, size, end, "")
        cp.add(sum(chosen.values()) == 1)
        for node in chosen:
            self._runs[job, node] = runs = cp.new_bool_var("")
            cp.add(runs == sum(way.holds for way in ways if way.node == node))
            if not self._plant.batch[node]:
                cp.add(runs == chosen[node])
            self._intervals_on[node][job] = cp.new_optional_interval_var(start, size, end, runs, "")
        for way in ways:
            cp.add(size >= way.time).only_enforce_if(way.holds)
            if not way.time:
                cp.add(size == 0).only_enforce_if(way.holds)
            elif not self._constraints.jobs["pause"][job]:
                cp.add(size == way.time).only_enforce_if([way.holds, *self._no_pause(job)])
        self._add_work(job, [way for way in ways if way.time], start, end)
        return self._intervals[job]

    def _no_pause(self, job: int) -> list[Any]:
        return self._rule(wording.no_pause(self._scenario, job))

    def _add_work(self, job: int, ways: list[_Way], start: Any, end: Any) -> None:
        """The crew's spells come first, and the rest of the work follows without needless waiting."""
        cp = self.cp
        places = self._places(job)
        attended = int(self._plant.jobs["attended"][job])
        crewed = [way for way in ways if attended and (places or way.person >= 0)]
        staffed: Any = 0
        unattended_from = start
        overflow = cp.new_constant(0)
        if crewed:
            needs = [CrewWay(way.holds, self._job_hours(job, way.node), way.person) for way in crewed]
            amount = sum(min(way.time, attended) * way.holds for way in crewed)
            longest = min(attended, max(way.time for way in crewed))
            spells, overflow = self._add_staffed(job, needs, amount, longest)
            cp.add(spells[0].begin == start)
            cp.add(spells[-1].end <= end)
            staffed = sum(spell.length for spell in spells)
            unattended_from = spells[-1].end
        for node in dict.fromkeys(way.node for way in ways):
            hours = self._job_hours(job, node)
            runs = self._runs[job, node]
            left = sum(way.time * way.holds for way in ways if way.node == node) - staffed
            self._add_reading_in(hours, start, runs, may_rest=False)
            last = self._add_reading_in(hours, end - 1, runs, may_rest=False) + 1
            worked = last - self._add_reading_in(hours, unattended_from, runs, may_rest=True)
            cp.add(worked >= left).only_enforce_if(runs)
            cp.add(worked <= left).only_enforce_if([runs, ~overflow])

    def _add_staffed(
        self, job: int, ways: list[CrewWay], amount: Any, longest: int
    ) -> tuple[list[CrewSpell], Any]:
        """Spells whose lengths add up to the `amount`, unless the literal for an overflow is true."""
        cp = self.cp
        places = self._places(job)
        count, is_enough = self._crews.most_spells(ways, places, longest)
        self._require_room(count * (len(ways) + 3 * sum(map(len, places))))
        spells = self._crews.add_spells(job, ways, places, count)
        overflow = cp.new_bool_var("")
        staffed = sum(spell.length for spell in spells)
        cp.add(staffed == amount).only_enforce_if(~overflow)
        cp.add(staffed < amount).only_enforce_if(overflow)
        needs_crew = self._rule(wording.crew(self._scenario, job))
        if is_enough:
            cp.add(overflow == 0).only_enforce_if(needs_crew)
        else:
            cp.add_bool_or([~overflow, spells[-1].used]).only_enforce_if(needs_crew)
            self.overflows.append(overflow)
        return spells, overflow

    def _add_reading_in(self, hours: Stretches, moment: Any, holds: Any, *, may_rest: bool) -> Any:
        """As `Stretches.add_reading`, but without a variable where there is no break."""
        if hours.reading(self.horizon + 1) > self.horizon:
            return moment
        self._require_room(2 * len(hours.begin))
        return hours.add_reading(self.cp, moment, holds, self.horizon, may_rest=may_rest)

    def _add_nodes(self) -> None:
        capacities = self._constraints.capacities
        for node, cores in enumerate(capacities.cores.tolist()):
            intervals = self._intervals_on[node]
            if cores > 1:
                jobs = list(intervals)
                self._add_capacity(intervals, jobs, capacities.job_cores[jobs].tolist(), cores)
            elif cores == 1 and intervals:
                self.cp.add_no_overlap(intervals.values())
                load = sum(self._times[job][node] * self._runs[job, node] for job in intervals)
                self.cp.add(self.makespan >= load)  # This follows from the rest, but tightens the bound.
                if self._plant.batch[node]:
                    self._add_loads(node)
                self._add_order(node)
        self._crews.add_working_days()
        self._add_ties()

    def _add_loads(self, node: int) -> None:
        """A job on this oven either leads a load, or joins that of a like job that is at least as long."""
        cp = self.cp
        records = self._plant.jobs
        time = {job: self._times[job][node] for job in self._intervals_on[node]}
        longest_first = sorted(time, key=lambda job: -time[job])
        self._require_room(len(time) ** 2 // 2)
        # Sizes count in billionths of the batch. Rounding them down keeps every true load within it.
        size = np.floor(records["size"] / self._plant.batch[node] * 1e9).astype(np.int64).tolist()
        joined: dict[int, list[Any]] = {job: [] for job in time}
        for place, job in enumerate(longest_first):
            joins = []
            for leader in longest_first[:place]:
                if not time[job] or records["load_kind"][leader] != records["load_kind"][job]:
                    continue
                literal = cp.new_bool_var("")
                cp.add_implication(literal, self._runs[leader, node])
                cp.add(self.start[job] == self.start[leader]).only_enforce_if(literal)
                cp.add(self._end[job] == self._end[leader]).only_enforce_if(literal)
                if not self._constraints.jobs["pause"][job]:
                    unbroken = cp.add(self._end[job] == self.start[job] + time[leader])
                    unbroken.only_enforce_if([literal, *self._no_pause(job)])
                joined[leader].append(size[job] * literal)
                joins.append(literal)
            cp.add(self._runs[job, node] + sum(joins) == self.chosen[job][node])
        for leader, sizes in joined.items():
            if sizes:
                cp.add(size[leader] + sum(sizes) <= 10**9 + 1)

    def _add_order(self, node: int) -> None:
        """Where set-ups or `next` make it matter, which job directly follows which."""
        jobs = list(self._intervals_on[node])
        follows = self._plant.jobs["follows"]
        setups = self._constraints.setups
        times = np.zeros((len(jobs) + 1, len(jobs) + 1), np.int64)
        if setups.table[node] != NONE:
            times = setups_between(setups, node, np.append(setups.initial[node], setups.family[jobs]))
        elif (follows[jobs] < 0).all():
            return
        self._require_room(len(jobs) ** 2)
        visits = [self._new_visit(job, node) for job in jobs]
        arcs: dict[tuple[int, int], Any] = {}
        add_sequence(self.cp, visits, self._steps(times), 0, arcs)
        stop_of = {job: stop for stop, job in enumerate(jobs, 1)}
        for job, stop in stop_of.items():
            if follows[job] >= 0:
                rule = self._rule(wording.directly_after(self._scenario, int(follows[job]), job))
                self.cp.add(arcs[stop_of[follows[job]], stop] == self._runs[job, node]).only_enforce_if(rule)
            ways = [way for way in self._ways.get(job, ()) if way.node == node]
            if ways and (self._places(job) or ways[0].person >= 0) and times[:, stop].any():
                earlier = [(arcs[0, stop], 0, int(times[0, stop]))]
                for other, before in stop_of.items():
                    if other != job:
                        earlier.append((arcs[before, stop], self._end[other], int(times[before, stop])))
                self._add_crewed_setup(job, ways, earlier)

    def _new_visit(self, job: int, node: int) -> Visit:
        if job not in self._ways:
            return super()._new_visit(job, node)
        runs = self._runs[job, node]
        return Visit(
            chosen=runs,
            start=self.start[job],
            time=self._times[job][node],
            start_reading=self._add_reading(node, self.start[job], runs, may_rest=True),
            end_reading=self._add_reading(node, self._end[job], runs, may_rest=True),
            setup_release=0,
            rank=self._ranks.get(job),
        )

    def _add_crewed_setup(self, job: int, ways: list[_Way], earlier: list[tuple[Any, Any, int]]) -> None:
        """`earlier` has, for all that may come directly before: whether it does, its end, and the set-up."""
        needs = [CrewWay(way.holds, self._hours_of(way.node), way.person) for way in ways]
        amount = sum(time * arc for arc, _, time in earlier)
        spells, _ = self._add_staffed(job, needs, amount, max(time for _, _, time in earlier))
        self.cp.add(spells[-1].end <= self.start[job])
        for arc, end, _ in earlier:
            self.cp.add(spells[0].begin >= end).only_enforce_if(arc)

    def _add_ties(self) -> None:
        ties = self._scenario.ties
        if not ties:
            return
        cp = self.cp
        incoming = self._plant.incoming
        for tie, record in zip(np.argsort(ties.target, kind="stable").tolist(), incoming.ties, strict=True):
            source = int(ties.source[tie])
            target = int(ties.target[tie])
            first = self.start[source] if record["from_start"] else self._end[source]
            second = self._end[target] if record["to_finish"] else self.start[target]
            if record["most"] < NEVER:
                rule = self._rule(wording.longest_wait(self._scenario, tie))
                cp.add(second <= first + int(record["most"])).only_enforce_if(rule)
            second = second - self._add_delay(source, target, float(record["data"]))
            if record["working"]:
                hours = self._hours_of(incoming.calendar)
                cp.add(second >= 0)
                first = self._add_reading_in(hours, first, 1, may_rest=True)
                second = self._add_reading_in(hours, second, 1, may_rest=True)
            rule = self._rule(wording.link(self._scenario, tie))
            cp.add(second >= first + int(record["least"])).only_enforce_if(rule)
            if ties.same_node[tie]:
                rule = self._rule(wording.same_node(self._scenario, tie))
                for node, is_there in self.chosen[source].items():
                    cp.add(is_there == self.chosen[target][node]).only_enforce_if(rule)

    def _add_delay(self, source: int, target: int, data: float) -> Any:
        """At least the time of the transfer."""
        if not data:
            return 0
        pace = np.broadcast_to(self._problem.graph.pace, (self._problem.nodes,) * 2)
        delay = self.cp.new_int_var(0, self.horizon + 1, "")
        receivers = self.chosen[target]
        for sender, sends in self.chosen[source].items():
            delay_to = self._delay(data * pace[sender])
            time = sum(delay_to[node] * receives for node, receives in receivers.items() if node != sender)
            self.cp.add(delay >= time).only_enforce_if(sends)
        return delay

    def hint(self, plan: Plan) -> bool:
        self.cp.clear_hints()
        for job, chosen in enumerate(self.chosen):
            self.cp.add_hint(self.start[job], int(plan.start[job]))
            if job in self._ways:
                self.cp.add_hint(self._end[job], int(plan.finish[job]))
            if len(chosen) > 1:
                self.cp.add_hint(chosen[int(plan.node[job])], True)
        return False

    def plan(self, value: Callable[[Any], int]) -> Plan:
        plan = super().plan(value)
        assert plan.sequence is not None
        joins = np.array([not value(self._runs[job, node]) for job, node in enumerate(plan.node.tolist())])
        return plan._replace(
            sequence=plan.sequence[np.argsort(joins[plan.sequence], kind="stable")],
            crew=self._crew_of(plan, joins, value),
        )

    def _crew_of(self, plan: Plan, joins: Flags, value: Callable[[Any], int]) -> Integers:
        """Rows of a job, a person, a begin and an end. A job that `joins` a load lists that load's crew."""
        stints = [
            (spell.job, person, value(spell.begin), value(spell.end))
            for spell in self._crews.spells
            for person, works in spell.people.items()
            if value(works)
        ]
        for job in np.flatnonzero(joins).tolist():
            together = (plan.node == plan.node[job]) & (plan.start == plan.start[job]) & ~joins
            leader = (together & (plan.finish == plan.finish[job])).argmax()
            stints += [
                (job, person, begin, end)
                for owner, person, begin, end in stints
                if owner == leader and begin >= plan.start[job]  # Those before the start are the set-up's.
            ]
        crew = np.array(stints, np.int64).reshape(-1, 4)
        jobs, _, begins, _ = crew.T
        return crew[np.lexsort((begins, jobs))]
