"""The one way by which a plan becomes a result, and so passes the checker."""

from typing import Any

from bidspan.results.dependencies import critical_path, kept_dependencies
from bidspan.results.result import Result
from bidspan.scenarios.problem import Plan
from bidspan.scenarios.schedule import makespan
from bidspan.scenarios.ticks import Ticks


def assemble(ticks: Ticks, plan: Plan, bound: int, **fields: Any) -> Result:
    """The result for a plan and a lower bound in ticks; `fields` are the result's remaining fields."""
    schedule = ticks.schedule(plan)
    length, optimal = makespan(schedule), ticks.proves(bound, plan.makespan)
    return Result(
        **{
            "scenario": ticks.scenario.name,
            "nodes": list(ticks.scenario.nodes),
            "origin": ticks.scenario.origin,
            **fields,
        },
        makespan=length,
        lower_bound=length if optimal else min(length, ticks.bound(bound)),
        optimal=optimal,
        schedule=schedule,
        critical_path=[ticks.scenario.jobs[job] for job in critical_path(ticks.problem.graph, plan)],
        dependencies=kept_dependencies(ticks.scenario, plan, schedule),
    )
