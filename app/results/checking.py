"""`check`: judge a schedule from anywhere."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from bidspan.protocols.online.luck import turned_out
from bidspan.protocols.replan.past import as_it_stood
from bidspan.protocols.replan.pinning import without_passed_pins
from bidspan.protocols.replan.rolling import has_rolled_on, on_one_clock
from bidspan.reports.words import counted, in_workshop_terms
from bidspan.results.result import Result
from bidspan.results.scenario_fields import is_workshop
from bidspan.scenarios.checker import before, outcome_of, violations
from bidspan.scenarios.checker.wording import length, moment
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.result.crew_text import read_crew
from bidspan.scenarios.result.given import GivenSchedule, StatedObjective
from bidspan.scenarios.scenario import Scenario, require_scenario
from bidspan.scenarios.schedule import Placement, in_full, makespan


def check(
    scenario: Scenario, schedule: Result | GivenSchedule | Iterable[Placement | Mapping[str, Any]]
) -> list[str]:
    """Every way in which the schedule breaks the scenario, in words; an empty list if it is valid.

    Rows may be placements, or mappings with job, node, start, finish and any crew. A whole result is checked
    at the speeds that it ended with, and so are its stated makespan and objective. The jobs that a replan
    took as `actual` or `assumed` need keep no rule, but must have begun by then. A result of `dispatch` is
    checked against the scenario as its uncertainty turned out. Times are named as dates if the scenario has a
    start, and a workshop's jobs and nodes as steps and machines.

    >>> import bidspan
    >>> bidspan.check(bidspan.read("graph4"), [{"job": "0", "node": "P0", "start": 0, "finish": 1}])[0]
    "job '1' is missing"
    """
    require_scenario(scenario)
    found = _violations(scenario, _as_given(schedule, scenario))
    return list(map(in_workshop_terms, found)) if is_workshop(scenario) else found


def describe_valid(scenario: Scenario, given: GivenSchedule) -> str:
    """The size and the end of a schedule that has passed, and on what conditions it did."""
    end = makespan(given.as_it_ran())
    parts = [counted(len(given.schedule), "job"), f"makespan {length(scenario, end)}"]
    if scenario.clock and not given.other_clock(scenario):
        parts.append(f"ending {moment(scenario, end)}")
    parts += [f"with the times of {node!r} x {factor:g}" for node, factor in given.slowdown.items()]
    unchecked = []
    if given.typed:
        unchecked.append(f"{counted(len(given.typed), 'job')} with actual times")
    if assumed := given.exempt - given.typed.keys():
        unchecked.append(f"{counted(len(assumed), 'job')} with assumed times")
    text = ", ".join(parts)
    if unchecked:
        text += f"; taken as given: {' and '.join(unchecked)}"
    return in_workshop_terms(text) if is_workshop(scenario) else text


def _violations(scenario: Scenario, given: GivenSchedule) -> list[str]:
    scenario = scenario.as_planned_in(given.schedule)
    if (mismatch := given.other_clock(scenario)) and not has_rolled_on(scenario, given):
        return [mismatch]
    if given.replanned_at is not None:
        scenario, given = on_one_clock(scenario, given)
        scenario = without_passed_pins(scenario, given)
    scenario = as_it_stood(scenario, given)
    rows = given.as_it_ran()
    end = makespan(rows)
    if given.luck is not None and math.isfinite(end):
        scenario = turned_out(scenario, given.luck, end)
    found = violations(scenario, rows, given.exempt)
    found += _exempt_too_early(scenario, given)
    if given.makespan is not None and not _agree(scenario, given.makespan, end):
        stated = in_full(given.makespan)
        found.append(f"the makespan is given as {stated}, but the last job finishes at {in_full(end)}")
    if given.objective and given.objective.name != "makespan" and not found:
        found += _wrong_objective(scenario, rows, given.objective)
    return found


def _as_given(
    schedule: Result | GivenSchedule | Iterable[Placement | Mapping[str, Any]], scenario: Scenario
) -> GivenSchedule:
    if isinstance(schedule, GivenSchedule):
        return schedule
    if isinstance(schedule, Result):
        return GivenSchedule.of(schedule)
    rows = [_with_stints(row, scenario) if isinstance(row, Mapping) else row for row in schedule]
    try:
        return msgspec.convert({"schedule": rows}, GivenSchedule, from_attributes=True)
    except msgspec.ValidationError as error:
        raise InputError(f"not a schedule: {error}") from None


def _with_stints(row: Mapping[str, Any], scenario: Scenario) -> Mapping[str, Any]:
    """In the rows of a table, the crew is text, or a blank such as None or NaN."""
    crew = row.get("crew", ())
    if isinstance(crew, list | tuple):
        return row
    is_text = isinstance(crew, str) and scenario.people
    return {**row, "crew": read_crew(crew, scenario.clock) if is_text else ()}


def _exempt_too_early(scenario: Scenario, given: GivenSchedule) -> Iterator[str]:
    """No job can have run before it began. A table of its own does not say when it was replanned."""
    if given.replanned_at is None and given.makespan is None and not given.actual:
        return
    exempt = given.exempt - set(given.newly_typed)
    for row in given.schedule:
        if row.job in exempt and before(scenario, given.replanned_at or 0.0, row.start):
            how = "assumed" if row.job in given.assumed else "actual"
            yield f"job {row.job!r} is given as {how}, but starts after the replan"


def _wrong_objective(scenario: Scenario, rows: list[Placement], stated: StatedObjective) -> Iterator[str]:
    value = outcome_of(scenario.with_objective(stated.name), rows).value
    if not math.isclose(stated.value, value, rel_tol=1e-9, abs_tol=1e-9 * makespan(rows)):
        yield f"the objective {stated.name!r} is given as {in_full(stated.value)}, but is {in_full(value)}"


def _agree(scenario: Scenario, stated: float, true: float) -> bool:
    """A makespan may be rounded to nine digits of the time since the first release, if that hides no job."""
    rounding = min(1e-9 * abs(true - scenario.origin), 1e-3 * scenario.shortest_time)
    return abs(stated - true) <= rounding + 3 * math.ulp(true)
