"""The replay of the past: when the jobs without actual times ran, given those with."""

from collections import defaultdict

import numpy as np

from bidspan.protocols.baselines.dispatching import PRIORITY, DispatchRule, dispatch
from bidspan.protocols.replan.crews import Crew, crew_rows, crews_of, refitted
from bidspan.protocols.replan.facts import Facts
from bidspan.protocols.replan.remaining import narrowed, with_past
from bidspan.protocols.replan.timetable import Timetable, broken_rules, flags_of
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.result.given import GivenSchedule
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.arrays import Flags, Floats, Integers, offsets, rows
from bidspan.scenarios.timing.engine import FREE
from bidspan.scenarios.timing.graph import NEVER, Edges, Plan
from bidspan.scenarios.timing.plans import in_order
from bidspan.scenarios.timing.plant import Plant


class Replay:
    """Lets the timing engine place each job on its planned node, at its planned start or as soon after.

    The engine first books the jobs that keep their times whatever the rules say. They are of three kinds:

    - `typed` jobs have an actual time.
    - *Fixed* jobs have none, but the facts show that they ran: a successor has begun, say.
    - *Kept* jobs stay as they were planned, until a fact contradicts that and the engine places them.

    The `carried` jobs broke a rule in an earlier replan already, and are kept.
    """

    def __init__(
        self,
        scenario: Scenario,
        given: GivenSchedule,
        old: Timetable,
        at: float,
        carried: Flags,
        changed_work: Flags | None,
    ) -> None:
        self._facts = facts = Facts(scenario, given, old, at, changed_work)
        self._problem = facts.ticks.problem
        self._slack = facts.slack
        self._may_pause = self._problem.constraints.jobs["pause"] != 0
        self.typed = facts.typed
        self.running = facts.running
        self._fixed = facts.typed.copy()
        self._kept = np.zeros(len(scenario.jobs), np.bool_)
        known_to_have_begun = flags_of(scenario, given.exempt) & (facts.start == facts.now)
        self._undisturbed = self._kept.copy()
        """The kept jobs that break no rule."""
        started = (facts.start < facts.now) | known_to_have_begun
        self._begun_by_plan = started & ~facts.typed & ~facts.not_started
        """The jobs without actual times that by the plan have begun."""
        self._ahead = self._jobs_ahead()
        self._shared = self._shared_capacities()
        overwritten = flags_of(scenario, given.overwritten)
        self._fix_load_mates()
        self._keep_planned_times(carried, overwritten, changed_work)
        self._stated = self._fixed.copy()
        """The jobs whose times the user gave, which nothing may change."""

    @property
    def assumed(self) -> Flags:
        return (self._fixed & ~self.typed) | (self._kept & ~self._undisturbed)

    @property
    def notes(self) -> list[str]:
        return self._facts.notes

    def run(self) -> Timetable:
        """Each round mends what the one before shows to be wrong. No mending is undone, so the rounds end."""
        cut_short = np.zeros_like(self._fixed)
        while True:
            plan = self._place_others()
            fixed_before = self._fixed.copy()
            if not (self._fix_overtaken(plan) or self._free_contradicted(plan) or self._fix_inputs(plan)):
                break
            cut_short |= self._fixed & ~fixed_before
        self._facts.note(cut_short, "taken to have run, as later work has begun")
        self._note_differences(plan)
        return self._timetable(plan)

    def _fix_load_mates(self) -> None:
        """The jobs of an oven's load start and finish together, so the times of one hold for all."""
        facts = self._facts
        planned = facts.planned
        untyped = facts.in_oven & ~facts.typed & ~facts.not_started
        for job in np.flatnonzero(facts.in_oven & facts.typed).tolist():
            mates = untyped & (planned.node == planned.node[job]) & (planned.start == planned.start[job])
            for mate in np.flatnonzero(mates & (planned.finish == planned.finish[job])).tolist():
                self._fix(mate, int(facts.start[job]), int(facts.finish[job]))
                self._begun_by_plan[mate] = False

    def _keep_planned_times(self, carried: Flags, overwritten: Flags, changed_work: Flags | None) -> None:
        """Decide about the jobs that have begun by the plan and whose rows the scenario no longer fits."""
        facts = self._facts
        planned = facts.planned
        begun = self._begun_by_plan & (planned.node >= 0)
        facts.refuse(begun & (planned.finish < planned.start), "finishes before it starts")
        start = np.where(begun, planned.start, 0)
        surplus = facts.work_between(start, np.where(begun, planned.finish, 0)) - facts.time
        unchanged = carried if changed_work is None else carried & ~changed_work
        unchanged = unchanged & ~overwritten
        misfit = begun & ~unchanged & (np.abs(surplus) > self._slack)
        if self._problem.plant and changed_work is not None:
            # A person's absence shows in no node's calendar.
            misfit |= begun & changed_work

        over = planned.finish <= facts.now
        expected = facts.expected_finish(planned.start)
        users_word = misfit & overwritten & (over | ((surplus > 0) & (facts.time >= 0)))
        over_either_way = misfit & over & (expected <= facts.now)
        newly = (users_word | over_either_way) & ~carried
        facts.note(newly, "kept as in the schedule, though the scenario gives another time")
        self._fixed |= users_word

        # The engine would put off a job that may not pause until after the break, as if it had not begun.
        goes_on = misfit & ~users_word & ~over_either_way & (facts.time >= 0)
        possible_start, _ = facts.spans(start, np.where(goes_on, facts.time, 0), may_pause=True)
        goes_on &= possible_start == start
        interrupted = goes_on & ~self._may_pause & (expected - planned.start > facts.time + self._slack)
        facts.note(
            interrupted,
            "may not pause, but has begun and now meets a break; taken to go on after it, "
            "unless marked 'not started'",
        )
        lengthened = interrupted | (goes_on & carried)
        facts.finish[lengthened] = expected[lengthened]

        self._kept = (over_either_way | lengthened | (begun & carried & ~misfit)) & ~self._fixed
        as_planned = begun & ~misfit & (self._problem.graph.release <= planned.start + self._slack)
        if broken_rules(facts.scenario, facts.old, as_planned, exempt=carried):
            # Other rules held then, and the start does not say which.
            self._kept |= as_planned

        # What was over before anything departed from the plan is not timed again, so no rounding moves it.
        departs = self._begun_by_plan & ~as_planned & ~self._kept
        first_news = planned.start[departs].min(initial=facts.first_news())
        self._undisturbed = as_planned & ~self._kept & (planned.finish <= first_news)
        if self._problem.plant:  # The engine might give a running job other people than it has.
            self._undisturbed |= as_planned & ~self._kept & (planned.start < first_news)
        self._kept |= self._undisturbed

    def _place_others(self) -> Plan:
        facts = self._facts
        problem = self._problem
        old = facts.old
        booked = self._fixed | self._kept
        can_stay = facts.time >= 0
        in_its_place = can_stay & ~facts.not_started
        release = np.maximum(problem.graph.release, np.where(in_its_place, facts.planned.start, facts.now))
        only_node = np.where(booked | can_stay, old.node, -1)
        problem = narrowed(problem, only_node, np.ones(problem.nodes, np.bool_), release)

        # A booked job waits for nothing.
        inputs = problem.graph.predecessors
        outputs = problem.graph.successors
        graph = problem.graph._replace(
            predecessors=_only(inputs, ~booked[rows(inputs.start)]),
            successors=_only(outputs, ~booked[outputs.job]),
        )
        known = Plan(old.node, facts.start, facts.finish)
        plant = problem.plant
        if plant is not None:
            known = known._replace(crew=crew_rows(facts.ticks, self._planned_crews(known), booked))
            plant = _without_pushes(plant)
        problem = with_past(problem._replace(graph=graph, plant=plant), booked, known, old.turn)
        order = np.lexsort((old.turn, old.finish, np.where(in_its_place, old.start, np.inf)))
        return dispatch(problem, DispatchRule(PRIORITY, -np.argsort(order).astype(np.float64)))

    def _planned_crews(self, plan: Plan) -> list[Crew]:
        """The old plan's crews, fitted to this plan's times."""
        facts = self._facts
        old = facts.old
        start = self._in_units(plan.start, old.start, facts.typed_start).tolist()
        finish = self._in_units(plan.finish, old.finish, facts.typed_finish).tolist()
        return [
            refitted(crew, (old.start[job], old.finish[job]), (start[job], finish[job])) if crew else crew
            for job, crew in enumerate(old.crew)
        ]

    def _fix_overtaken(self, plan: Plan) -> bool:
        """Fix jobs that were put off only because the next job began a little early. Returns whether any.

        Say that `a` is planned for 0 to 60, and `b` began on its node at 59. Then `a` no longer fits in front
        of `b`, but it has run. That is believed if `a` had at least half of its time.
        """
        facts = self._facts
        ready = self._ready_by(plan)
        put_off = self._begun_by_plan & ~self._fixed & ~self._kept & (facts.time > 0) & (plan.start > ready)
        put_off &= ready < facts.now
        time = np.where(put_off, facts.time, 0)
        starts, finishes = facts.spans(np.where(put_off, ready, 0), time, self._may_pause)
        _, halfway = facts.spans(starts, time - time // 2, may_pause=True)
        jobs = np.flatnonzero(put_off & (plan.start > starts + self._slack) & (starts < facts.now))

        first_finish = None
        for job in jobs[np.argsort(starts[jobs], kind="stable")].tolist():
            if first_finish is not None and starts[job] >= first_finish:
                break  # It may depend on a job that was just fixed.
            finish = self._finish_before_next(job, int(halfway[job]), int(finishes[job]))
            if finish is not None:
                self._fix(job, int(starts[job]), finish)
                first_finish = finish if first_finish is None else min(first_finish, finish)
        return first_finish is not None

    def _finish_before_next(self, job: int, halfway: int, finish: int) -> int | None:
        """The job's finish, if a typed job that was planned after it began in its second half; else None."""
        facts = self._facts
        planned = facts.planned
        found = None
        for users in self._shared[job]:
            later = users[planned.start[users] >= planned.finish[job] - self._slack]
            on_node = (planned.node[later] == planned.node[job]) & facts.alone[job]
            setup = facts.old.start[later] - np.minimum(facts.old.setup_start[later], facts.old.start[later])
            needs_node_from = facts.start[later] - np.where(on_node, np.rint(setup / facts.ticks.tick), 0)
            early = on_node | (facts.start[later] < planned.start[later])
            if (on_node & (facts.start[later] < halfway) & (facts.finish[later] > planned.start[job])).any():
                return None  # That job took this one's place.
            overtakes = early & (facts.start[later] >= halfway) & (needs_node_from < finish)
            if overtakes.any():
                found = int(facts.start[later][overtakes & on_node].min(initial=finish))
                finish = found
        return found

    def _free_contradicted(self, plan: Plan) -> bool:
        """Let the engine place the kept jobs that cannot have run as planned. Returns whether any."""
        if not self._kept.any():
            return False
        facts = self._facts
        contradicted = self._ready_by(plan) > facts.start + self._slack
        fixed_alone = np.flatnonzero(self._fixed & facts.alone)
        for node in np.unique(plan.node[fixed_alone]).tolist():
            fixed = fixed_alone[plan.node[fixed_alone] == node]
            fixed = fixed[np.argsort(plan.start[fixed])]
            kept = np.flatnonzero(self._kept & (plan.node == node))
            busy_until = np.append(0, np.maximum.accumulate(plan.finish[fixed]))
            begun_before_finish = np.searchsorted(plan.start[fixed], plan.finish[kept] - self._slack)
            contradicted[kept] |= busy_until[begun_before_finish] > plan.start[kept] + self._slack
        contradicted &= self._kept
        self._kept &= ~contradicted
        return bool(contradicted.any())

    def _fix_inputs(self, plan: Plan) -> bool:
        """The inputs of a job that has begun were done by then. Returns whether the plan had any later."""
        facts = self._facts
        inputs = self._problem.graph.predecessors
        found = False
        stack = np.flatnonzero(self._fixed).tolist()
        while stack:
            job = stack.pop()
            begins = int(facts.start[job])
            for source in inputs.job[inputs.start[job] : inputs.start[job + 1]].tolist():
                has_begun = self._kept[source] or plan.start[source] < facts.now
                if self._stated[source] or (self._fixed[source] and facts.finish[source] <= begins):
                    continue
                if has_begun and plan.finish[source] <= begins:
                    continue
                start = int(min(facts.start[source], max(facts.planned.start[source], begins)))
                if facts.not_started[source] or facts.old.node[source] < 0 or start > begins:
                    names = facts.scenario.jobs
                    raise InputError(
                        f"job {names[job]!r} has begun, but it waits for {names[source]!r}, which "
                        "had not: give that job's actual times, or drop the dependency"
                    )
                self._fix(source, start, min(int(facts.finish[source]), begins))
                stack.append(source)
                found = True
        return found

    def _fix(self, job: int, start: int, finish: int) -> None:
        self._fixed[job] = True
        self._kept[job] = False
        self._facts.start[job] = start
        self._facts.finish[job] = finish

    def _ready_by(self, plan: Plan) -> Integers:
        """Each job's planned start or, if later, the finish of its inputs and of the job ahead of it."""
        inputs = self._problem.graph.predecessors
        ready = self._facts.planned.start.copy()
        np.maximum.at(ready, rows(inputs.start), plan.finish[inputs.job])
        return np.where(self._ahead >= 0, np.maximum(ready, plan.finish[self._ahead]), ready)

    def _jobs_ahead(self) -> Integers:
        """For each job, the one before it in the plan on a node of one core, or -1."""
        facts = self._facts
        node = facts.old.node
        queue = facts.old.order()
        queue = queue[(facts.alone & (node >= 0) & ~facts.not_started)[queue]]
        queue = queue[np.argsort(node[queue], kind="stable")]
        same_node = node[queue[:-1]] == node[queue[1:]]
        ahead = np.full(len(node), -1)
        ahead[queue[1:][same_node]] = queue[:-1][same_node]
        return ahead

    def _shared_capacities(self) -> dict[int, list[Integers]]:
        """For each job begun by the plan: the typed jobs on its node, and those with each resource of it."""
        facts = self._facts
        groups = [np.flatnonzero(facts.old.node == node) for node in np.unique(facts.old.node[self.typed])]
        if resources := facts.scenario.resources:
            groups += [resources.job[resources.resource == each] for each in range(len(resources.names))]
        shared = defaultdict(list)
        for group in groups:
            if len(typed := group[self.typed[group]]):
                for job in group[self._begun_by_plan[group]].tolist():
                    shared[job].append(typed)
        return shared

    def _note_differences(self, plan: Plan) -> None:
        facts = self._facts
        placed = ~self._fixed & ~self._kept
        begun = placed & (plan.start < facts.now)
        late = begun & (plan.start > facts.planned.start + self._slack)
        longer = begun & ~late & (facts.planned.finish <= facts.now) & (plan.finish > facts.now + self._slack)
        facts.note(
            self.running & np.isnan(facts.typed_finish) & (plan.finish == facts.now),
            "overdue without an actual finish, and taken to end now",
        )
        facts.note(late, "taken to have started later than planned, as soon as was possible")
        facts.note(longer, "planned to be over, but by the scenario still running")
        facts.note(
            self._begun_by_plan & placed & ~begun,
            "planned to have begun, but by the scenario or the actual times it cannot have, so planned again",
        )

    def _timetable(self, plan: Plan) -> Timetable:
        facts = self._facts
        old = facts.old
        put_off = facts.not_started | (plan.start > facts.planned.start + self._slack)
        crews = crews_of(facts.ticks, plan.crew)
        if plan.crew is not None:
            planned_crews = self._planned_crews(plan)
            for job in np.flatnonzero(self._fixed | self._kept).tolist():
                crews[job] = planned_crews[job]
        return Timetable(
            node=plan.node,
            start=self._in_units(plan.start, old.start, facts.typed_start),
            finish=self._in_units(plan.finish, old.finish, facts.typed_finish),
            setup_start=np.where(put_off, np.inf, old.setup_start),
            turn=np.argsort(in_order(self._problem.graph, plan)),
            crew=crews,
        )

    def _in_units(self, moments: Integers, planned: Floats, typed: Floats) -> Floats:
        """A moment that is the planned or the typed one keeps all its digits."""
        ticks = self._facts.ticks
        as_planned = np.abs(ticks.nearest(planned) - moments) <= self._slack
        units = np.where(as_planned, planned, ticks.to_units(moments))
        return np.where(typed >= 0, typed, units)


def _without_pushes(plant: Plant) -> Plant:
    """Pins and longest waits bind a plan, but do not tell when a delayed job really began."""
    jobs = plant.jobs.copy()
    jobs["pin"] = FREE
    ties = plant.incoming.ties.copy()
    ties["most"] = NEVER
    ties["next"] = False
    return plant._replace(jobs=jobs, incoming=plant.incoming._replace(ties=ties))


def _only(edges: Edges, kept: Flags) -> Edges:
    counts = np.bincount(rows(edges.start)[kept], minlength=len(edges.start) - 1)
    return Edges(offsets(counts), edges.job[kept], edges.load[kept])
