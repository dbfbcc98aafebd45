"""Finding the day of an actual time that was typed as a time of day alone."""

from msgspec.structs import replace

from bidspan.protocols.replan.open_time import OpenTime
from bidspan.protocols.replan.timetable import Timetable, note_on, when
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.dates import Clock
from bidspan.scenarios.result.given import GivenSchedule
from bidspan.scenarios.result.records import ActualTimes
from bidspan.scenarios.scenario import Scenario

_DAYS_AROUND = 14


def with_days(scenario: Scenario, given: GivenSchedule, at: float) -> GivenSchedule:
    """The schedule with its `times_of_day` among the `typed` times.

    Such a time lies between the last replan and this one, if it can. Where that leaves several days, the one
    counts that is nearest to the plan in working time, and a note names it.
    """
    if not given.times_of_day:
        return given
    clock = scenario.clock
    if clock is None:
        raise InputError("a time of day needs a scenario with a `start`")
    old = Timetable.of(scenario, given.schedule)
    days = _Days(clock, given.replanned_at or 0.0, at)
    typed = dict(given.typed)
    doubted = []
    for job, name in enumerate(scenario.jobs):
        if name not in given.times_of_day:
            continue
        times = given.times_of_day[name]
        hours = OpenTime.of_job(scenario, job, old.node[job])
        start = typed.get(name, ActualTimes()).start
        finish = typed.get(name, ActualTimes()).finish
        if times.start is not None:
            latest = at if finish is None else min(at, finish)
            start, is_sure = days.choose(times.start, hours, old.start[job], -float("inf"), latest)
            if not is_sure:
                doubted.append(f"{name} from {when(scenario, start)}")
        if times.finish is not None:
            began = old.start[job] if start is None else start
            expected = hours.after(began, hours.between(old.start[job], old.finish[job]))
            finish, is_sure = days.choose(times.finish, hours, expected, began, at)
            if not is_sure:
                doubted.append(f"{name} to {when(scenario, finish)}")
        typed[name] = ActualTimes(start, finish)
    return replace(
        given,
        typed=typed,
        times_of_day={},
        newly_typed=list(dict.fromkeys([*given.newly_typed, *given.times_of_day.keys() & typed.keys()])),
        notes=given.notes + note_on(doubted, "a time of day taken to be on the day that fits the plan best"),
    )


class _Days:
    def __init__(self, clock: Clock, last_replan: float, at: float) -> None:
        self._clock = clock
        self._last_replan = last_replan
        self._at = at

    def choose(
        self, seconds: float, hours: OpenTime, planned: float, earliest: float, latest: float
    ) -> tuple[float, bool]:
        """The moment with this time of day, and whether no other was possible."""
        near = min(planned, self._at)
        days = range(-_DAYS_AROUND, _DAYS_AROUND + 1)
        moments = [self._clock.time_of_day(seconds, near, day) for day in days]
        possible = [moment for moment in moments if earliest <= moment <= latest]
        if not possible:  # A finish that is still expected.
            return next((moment for moment in moments if moment >= earliest), moments[-1]), False
        if planned < self._last_replan:  # It may have begun before that, so any day of the plan may be meant.
            recent = [moment for moment in possible if moment >= 0]
        else:
            recent = [moment for moment in possible if moment >= self._last_replan]

        def distance(moment: float) -> tuple[float, float]:
            return hours.between(min(moment, planned), max(moment, planned)), abs(moment - planned)

        return min(recent or possible[-1:], key=distance), len(recent) == 1
