"""From the user's units to integer ticks and back.

Ticks make ties and critical paths exact: 0.1 + 0.2 fits a gap of 0.3. Where all times are whole multiples of
some unit, the tick is the largest such unit. Otherwise ticks are very short, and times are rounded:

- A plain problem rounds to the nearest tick, and its schedules are timed again with the true durations.
- Any other keeps whole numbers exact, and rounds the rest so that no job crosses a break; see `Rounding`.

Tick 0 is the first release, so that the date of a scenario changes nothing. With dates or constraints,
tick 0 is time 0.
"""

import copy
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from bidspan.scenarios.checker import require_valid, violations
from bidspan.scenarios.errors import InputError, RunError
from bidspan.scenarios.model.features import is_constrained
from bidspan.scenarios.model.objectives import OBJECTIVES
from bidspan.scenarios.model.wording import NOTHING_FOUND
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.schedule import CrewStint, Placement
from bidspan.scenarios.support.arrays import Flags, Floats, Integers
from bidspan.scenarios.timing.conversion import problem_of
from bidspan.scenarios.timing.graph import NEVER, Plan
from bidspan.scenarios.timing.horizon import horizon
from bidspan.scenarios.timing.plans import in_order, setups_in
from bidspan.scenarios.timing.retiming import earliest_starts, true_delays, true_durations
from bidspan.scenarios.timing.rounding import Rounding
from bidspan.scenarios.timing.scale import LONGEST, Scale, exact_scale, finest_scale, mixed_scale

TICKS_VERSION = 3
"""Raise it whenever a scenario gets another tick or origin than before, since checkpoints hold ticks."""
_FEWEST_TICKS_PER_JOB = 4000
"""Rounded ticks that are not timed again must be this short beside the shortest job."""


class Kept(NamedTuple):
    """In a replan, these `jobs` keep their times to the last digit. The `actual` ones need keep no rule."""

    jobs: Flags
    start: Floats
    finish: Floats
    actual: frozenset[str]


class Ticks:
    """A scenario's `problem` in ticks, `per_unit` of them to one of the user's units, counted from `origin`.

    With `slowdowns`, the ticks stay exact when a node's times are multiplied by those factors.
    Further `moments` are whole ticks too.
    `per_unit` is given for times that are known to be whole in it, such as measured ones.
    """

    def __init__(
        self,
        scenario: Scenario,
        slowdowns: Sequence[float] = (),
        origin: float | None = None,
        moments: Floats | None = None,
        per_unit: int | Fraction = 0,
    ) -> None:
        self.scenario = scenario
        self.slowdowns = slowdowns
        self.version = TICKS_VERSION
        self.kept: Kept | None = None
        if scenario.start or is_constrained(scenario):
            origin = 0.0
        elif origin is None:
            origin = scenario.origin
        self.origin, self._release = _since(origin, scenario.release)
        moments = np.zeros(0) if moments is None else _since(self.origin, moments)[1]
        self._use(self._choose_scale(moments, Fraction(per_unit)))

    def _choose_scale(self, moments: Floats, given: Fraction) -> Scale:
        scenario = self.scenario
        all_moments = np.append(self._release, moments)
        longest = horizon(scenario, all_moments) * max([1.0, *self.slowdowns])
        if not math.isfinite(self.origin + longest):
            raise InputError("the times are too large to add up; choose a larger unit of time")
        finer = math.lcm(*(Fraction(str(factor)).denominator for factor in self.slowdowns))
        per_unit = self._exact_per_unit(moments, given) * finer
        if per_unit > 0 and longest * per_unit <= LONGEST:
            return Scale(per_unit, exact=True)
        if not is_constrained(scenario):
            return finest_scale(Fraction(1), longest)
        scale = mixed_scale(scenario, all_moments, longest, finer)
        if not scale.exact and scenario.shortest_time * scale.per_unit < _FEWEST_TICKS_PER_JOB:
            raise InputError("the times span too wide a range: round the shortest, or drop the latest dates")
        return scale

    def _exact_per_unit(self, moments: Floats, given: Fraction) -> Fraction:
        """The fewest ticks per unit in which all times are whole, if they are decimals; or else 0."""
        scenario = self.scenario
        residue = release_residue(scenario, self._release)
        per_unit = given or exact_scale(scenario, self._release, residue) or Fraction(0)
        scaled = moments * float(per_unit)
        allowed = 1e-6 * min(1, scenario.shortest_time * float(per_unit))
        between_ticks = moments[np.abs(scaled - np.rint(scaled)) > allowed]
        if len(between_ticks):
            return exact_scale(scenario, np.append(self._release, between_ticks), np.inf) or Fraction(0)
        return per_unit

    def _use(self, scale: Scale) -> None:
        self.per_unit = scale.per_unit
        self.exact = scale.exact
        self.tick = float(self.per_unit.denominator) / float(self.per_unit.numerator)
        self._rounding = Rounding(float(self.per_unit), not self.exact and is_constrained(self.scenario))
        self.problem = problem_of(self.scenario, self.origin, self._release, self._rounding)

    def rescaled(self, origin: float, scale: Scale, version: int) -> "Ticks":
        """The same scenario in other ticks."""
        other = copy.copy(self)
        other.version = version
        other.origin, other._release = _since(origin, self.scenario.release)
        other._use(scale)
        return other

    def on(self, scenario: Scenario) -> "Ticks":
        """The same ticks for the same jobs on a changed platform."""
        other = copy.copy(self)
        if scenario is not self.scenario:
            other.scenario = scenario
            other.problem = problem_of(scenario, self.origin, self._release, self._rounding)
        return other

    def objective_in_units(self, value: Any) -> Any:
        """A value of the `Objective`, or an array of them, in the user's units."""
        kind = OBJECTIVES[self.scenario.objective]
        if not kind.is_sum:
            return self.to_units(value)
        per_unit = self.per_unit if kind.is_time else Fraction(1)
        return value * float(per_unit.denominator) / float(per_unit.numerator)

    def to_units(self, ticks: Any) -> Any:
        """A moment in ticks, or an array of them, on the user's clock. For a duration, multiply by `tick`."""
        origin = Fraction(str(self.origin))
        per_unit = self.per_unit
        scale = math.lcm(origin.denominator, per_unit.numerator)
        if max(origin, Fraction(1)) * scale < 2**52:  # A single rounding, so that 0.2 after 0.1 is 0.3.
            units = (float(origin * scale) + ticks * float(scale / per_unit)) / scale
        else:
            units = self.origin + ticks * float(per_unit.denominator) / float(per_unit.numerator)
        return units if isinstance(units, np.ndarray) else float(units)

    def to_ticks(self, units: float) -> int:
        """The first tick that is not before this moment."""
        return max(0, math.ceil((Fraction(str(float(units))) - Fraction(str(self.origin))) * self.per_unit))

    def nearest(self, moments: Floats) -> Integers:
        """Each moment as a tick from 0 up, rounded as a release is; NEVER for one that is not finite."""
        finite = np.isfinite(moments)
        _, since_origin = _since(self.origin, np.where(finite, moments, 0))
        return np.where(finite, self._rounding.down(since_origin), NEVER)

    @property
    def slack(self) -> int:
        """By how many ticks rounding may set two equal moments apart."""
        return 0 if self.exact else 2 * self.problem.jobs

    def bound(self, ticks: int) -> float:
        """A lower bound in ticks as one in units, allowing for a rounding per job and per transfer."""
        return self.to_units(max(0, ticks - self.slack))

    def goal(self, bound: int) -> int:
        """The longest makespan that meets a lower bound. Rounded ticks seldom meet it exactly."""
        if self.exact:
            return bound
        return bound + int(min(5e-10 * bound, 1e-6 * self._shortest_job()))

    def proves(self, bound: int, makespan: int) -> bool:
        """Rounded ticks prove optimality only where rounding is negligible, even beside the shortest job."""
        if makespan > self.goal(bound):
            return False
        doubt = makespan - bound + self.slack
        return self.exact or doubt <= min(1e-9 * makespan, 1e-3 * self._shortest_job())

    def _shortest_job(self) -> float:
        return self.scenario.shortest_time / self.tick

    def schedule(self, plan: Plan, *, waiting: bool = False) -> list[Placement]:
        """The plan in names and units, in order of start. Raises RunError unless it passes the checker.

        Timing rounded ticks again drops needless waiting, unless `waiting` is to be kept, as in a replan.
        """
        if plan.broken:
            raise self.nothing_found(plan)
        schedule = self.unchecked_schedule(plan, waiting=waiting)
        require_valid(self.scenario, schedule, self.kept.actual if self.kept else ())
        return schedule

    def nothing_found(self, nearest: Plan) -> RunError:
        """The error for a search that ends with a broken plan. It names a rule that this plan breaks."""
        schedule = self.unchecked_schedule(nearest)
        found = violations(self.scenario, schedule, self.kept.actual if self.kept else ())
        return RunError(f"{NOTHING_FOUND}. In the nearest, {found[0]}" if found else NOTHING_FOUND)

    def unchecked_schedule(self, plan: Plan, *, waiting: bool = False) -> list[Placement]:
        """For judging a plan only. A schedule that leaves the product comes from `schedule`."""
        scenario = self.scenario
        kept = self.kept
        order = in_order(self.problem.graph, plan)
        if self.problem.plain and not self.exact:
            start, finish = self._true_times(plan, order, waiting=waiting or kept is not None)
        else:
            start = self.to_units(plan.start)
            finish = self.to_units(plan.finish)
        if kept:
            start = np.where(kept.jobs, kept.start, start)
            finish = np.where(kept.jobs, kept.finish, finish)
        jobs = [scenario.jobs[job] for job in order.tolist()]
        nodes = [scenario.nodes[node] for node in plan.node[order].tolist()]
        schedule = list(map(Placement, jobs, nodes, start[order].tolist(), finish[order].tolist()))
        if scenario.setups:
            self._state_setups(schedule, plan, order)
        if plan.crew is not None and len(plan.crew):
            self._state_crews(schedule, plan.crew, order)
        return schedule

    def _true_times(self, plan: Plan, order: Integers, *, waiting: bool) -> tuple[Floats, Floats]:
        """The starts and finishes of a plain plan in the user's units, with the unrounded durations."""
        scenario = self.scenario
        duration = true_durations(scenario, plan.node)
        release = self._release
        if waiting:
            if np.any(abs(plan.finish - plan.start - duration / self.tick) > 1):
                raise RunError("a job did not take its true time, which is a bug in Bidspan")
            release = np.maximum(release, plan.start * self.tick)
        delays = true_delays(scenario, plan.node)
        start = earliest_starts(scenario, order, plan.node, release, duration, delays)
        finish = start + duration
        # Adding the origin rounds, which must not take a job before its release.
        start = np.maximum(self.origin + start, scenario.release)
        finish = np.maximum(self.origin + finish, scenario.release)
        return start, finish

    def _state_setups(self, schedule: list[Placement], plan: Plan, order: Integers) -> None:
        """Write each set-up into its job's row. The rows are in this `order`."""
        constraints = self.problem.constraints
        begin, time = setups_in(constraints.calendars, constraints.setups, order, plan)
        places = np.flatnonzero(time[order])
        starts = self.to_units(begin[order[places]]).tolist()
        times = self.to_units(time[order[places]]).tolist()
        for place, setup_start, setup_time in zip(places.tolist(), starts, times, strict=True):
            schedule[place] = replace(schedule[place], setup_start=setup_start, setup_time=setup_time)

    def _state_crews(self, schedule: list[Placement], crew: Integers, order: Integers) -> None:
        """Write each job's stints into its row, joining those of one person that touch."""
        assert self.scenario.people
        names = self.scenario.people.names
        job, person, begin, end = crew[np.lexsort((crew[:, 2], crew[:, 1], crew[:, 0]))].T
        goes_on = (np.diff(job) == 0) & (np.diff(person) == 0) & (begin[1:] == end[:-1])
        opens = np.append(True, ~goes_on)
        closes = np.append(~goes_on, True)
        stints = zip(
            self.to_units(begin[opens]).tolist(),
            self.to_units(end[closes]).tolist(),
            person[opens].tolist(),
            np.argsort(order)[job[opens]].tolist(),
            strict=True,
        )
        by_row: dict[int, list[CrewStint]] = {}
        for since, until, number, row in sorted(stints):
            by_row.setdefault(row, []).append(CrewStint(names[number], since, until))
        for row, own in by_row.items():
            schedule[row] = replace(schedule[row], crew=tuple(own))

    def left_shifted(self, plan: Plan) -> Plan:
        """The same order on each node, with every job as early as it can be. Only a plain plan changes."""
        if not self.problem.plain:
            return plan
        graph = self.problem.graph
        duration = plan.finish - plan.start
        delays = np.floor(true_delays(self.scenario, plan.node, float(self.per_unit)) + 0.5)
        start = earliest_starts(
            self.scenario,
            in_order(graph, plan),
            plan.node,
            graph.release.astype(np.float64),
            duration.astype(np.float64),
            delays,
        ).astype(np.int64)
        return Plan(plan.node, start, start + duration)


def release_residue(scenario: Scenario, release: Floats) -> Floats:
    """How far a release may lie from a whole tick: much less than a job, however late it is."""
    return np.maximum(np.spacing(release), 1e-6 * scenario.shortest_time)


def _since(origin: float, release: Floats) -> tuple[float, Floats]:
    """The origin, and the releases counted from it. Decimals are subtracted as such, leaving no residue."""
    moments = np.append(np.maximum(release, origin), origin)
    if origin > 0 and moments.max() < 2**52:
        for scale in 10.0 ** np.arange(10):
            whole = np.rint(moments * scale)
            if whole.max() < 2**52 and np.all(np.abs(whole / scale - moments) <= np.spacing(moments)):
                return float(whole[-1] / scale), (whole[:-1] - whole[-1]) / scale
    return origin, moments[:-1] - origin
