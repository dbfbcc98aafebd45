"""What time it is on the board: the computer's, or one that the planner has set."""

from datetime import datetime, timedelta

from bidspan import Result, Scenario
from bidspan.board.changes import Moment

MOST_DRAFT_AGE = timedelta(minutes=30)
"""Meanwhile the floor goes by the plan in force, so an older draft would have steps begin in the past."""


def moment_in(counted: Scenario | Result, number: float) -> Moment:
    return counted.clock.date(number) if counted.clock else number


def computer_time(plant: Scenario) -> Moment:
    if plant.clock is None:
        return 0.0
    return f"{datetime.now(plant.clock.zone):%Y-%m-%dT%H:%M}"


def earliest_time(plant: Scenario, plan: Result | None) -> Moment:
    """No draft can go back before the workbook's start, or before the plan in force was made."""
    start = moment_in(plant, 0.0)
    return latest(start, moment_in(plan, plan.replanned_at or 0.0)) if plan else start


def latest(moment: Moment, other: Moment) -> Moment:
    """ISO dates sort as text. A moment of the other kind is from before the workbook changed that."""
    if isinstance(moment, str):
        return max(moment, other) if isinstance(other, str) else moment
    return moment if isinstance(other, str) else max(moment, other)


def is_before(moment: Moment, other: Moment) -> bool:
    return latest(moment, other) != moment


def is_outdated(made_for: Moment, now: Moment) -> bool:
    if isinstance(made_for, str) and isinstance(now, str):
        age = datetime.fromisoformat(now) - datetime.fromisoformat(made_for)
        return not timedelta(0) <= age <= MOST_DRAFT_AGE
    return made_for != now
