"""Comparisons under uncertainty: giving it to a scenario, and carrying a plan out in a seed's luck."""

import dataclasses
from collections.abc import Mapping
from functools import partial

from bidspan.agents.online.player import ShopPlayer
from bidspan.online.dispatching import played, result_of
from bidspan.online.following import follow
from bidspan.results.result import Result
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.generators.streams import read_breakdowns
from bidspan.scenarios.model.uncertainty import Uncertainty
from bidspan.scenarios.scenario import Scenario


def with_uncertainty(
    scenario: Scenario,
    noise: float | None,
    speeds: Mapping[str, float] | None,
    breakdowns: str | tuple[float, float] | None,
) -> Scenario:
    """The scenario with those parts of its uncertainty replaced that are not None."""
    if noise is None and speeds is None and breakdowns is None:
        return scenario
    uncertainty = scenario.uncertainty or Uncertainty(0.0, {}, None)
    if noise is not None:
        uncertainty = uncertainty._replace(noise=float(noise))
    if speeds is not None:
        for node in speeds:
            if node not in scenario.nodes:
                raise InputError(f"a hidden speed is given for {node!r}, which is no node of {scenario.name}")
        uncertainty = uncertainty._replace(
            speeds={node: float(speed) for node, speed in speeds.items() if speed != 1}
        )
    if breakdowns is not None:
        uncertainty = uncertainty._replace(breakdowns=read_breakdowns(breakdowns))
    changed = dataclasses.replace(scenario, uncertainty=uncertainty if any(uncertainty) else None)
    object.__setattr__(changed, "file", scenario.file)
    return changed


def carry_out(plan: Result, scenario: Scenario, seed: int) -> Result:
    """What becomes of a plan with the times and breakdowns that `dispatch` meets with this seed.

    Each job stays on its node, and each node starts its jobs in the planned sequence, as early as it can.
    """
    player = played(ShopPlayer(scenario, seed), partial(follow, plan=plan.schedule))
    return result_of(player, None, method=plan.method, seconds=plan.seconds)
