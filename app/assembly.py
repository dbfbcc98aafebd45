"""The one way by which a plan becomes a result, and so passes the checker."""

from typing import Any

from bidspan.dependencies import critical_path, kept_dependencies
from bidspan.result import Result
from bidspan.scenarios.problem import Plan
from bidspan.scenarios.schedule import makespan
from bidspan.scenarios.ticks import Ticks


def assemble(ticks: Ticks, plan: Plan, bound: int, **fields: Any) -> Result:
    """The result for a plan and a lower bound in ticks; `fields` are the result's remaining fields."""
    schedule = ticks.schedule(plan)
    length, lower = makespan(schedule), ticks.bound(bound)
    # Rounded ticks prove optimality only as far as the rounding is negligible.
    optimal = plan.makespan <= bound if ticks.exact else length - lower <= 1e-9 * length
    return Result(
        **{"scenario": ticks.scenario.name, "nodes": list(ticks.scenario.nodes), **fields},
        makespan=length,
        lower_bound=length if optimal else lower,
        optimal=optimal,
        schedule=schedule,
        critical_path=[ticks.scenario.jobs[job] for job in critical_path(ticks.problem.graph, plan)],
        dependencies=kept_dependencies(ticks.scenario, plan, schedule),
    )
