"""The weights and temperatures of annealing over lists, in a problem's own ticks."""

import numpy as np

from bidspan.protocols.search.configs import Annealing, Justification, cooling_of
from bidspan.protocols.search.lists.annealing import Energy
from bidspan.protocols.search.tasks import SearchProblem
from bidspan.scenarios.objective import Objective
from bidspan.scenarios.timing.graph import NEVER
from bidspan.scenarios.timing.setups import typical_setup

MAKESPAN_WEIGHT = 0.02
"""What the makespan counts for beside a sum objective."""


class EnergyScale:
    """Converts a config, whose numbers are in typical job times, into the `Energy` for one problem."""

    def __init__(self, shared: SearchProblem) -> None:
        problem = shared.problem
        self._goal_cost = float(shared.least)
        self._goal_makespan = shared.goal
        kind = Objective(problem).kind
        self._makespan_weight = MAKESPAN_WEIGHT if kind.is_sum else 1.0

        shortest = np.minimum.reduceat(problem.options.time, problem.options.start[:-1])
        setup = typical_setup(problem.constraints.setups)
        self._typical_time = max(1.0, shortest.sum() / max(1, problem.jobs) + setup / 2)
        weights = problem.constraints.orders.terms["weight"]
        weights = weights[weights > 0]
        ticks_each = 1.0 if kind.is_time else 2 * self._typical_time
        self._cost_weight = ticks_each / (weights.mean() if len(weights) else 1.0)
        self.value_of_job_time = float(self._typical_time / (self._cost_weight if kind.is_sum else 1.0))
        """How much of the objective counts as much as the time of a typical job."""
        if shared.move_costs:  # The kernels then take the priced value for the cost, whatever the objective.
            self._goal_cost = float(shared.least if kind.is_sum else shared.goal)
            self._goal_makespan = NEVER
            self._makespan_weight = 0.0 if kind.is_sum else 1.0
            self._cost_weight = self._cost_weight if kind.is_sum else 1.0

    def energy(
        self, config: Annealing | Justification, stretch: tuple[float, float], moves: int, nodes: int
    ) -> Energy:
        """For so many moves over a stretch of the cooling. Busy time counts as a mean over `nodes`."""
        cooling = cooling_of(config, self._typical_time, stretch, moves)
        time_weight = config.time_weight if isinstance(config, Annealing) else 0.0
        return Energy(
            temperature=cooling.temperature,
            cooling=cooling.factor,
            cost_weight=self._cost_weight,
            makespan_weight=self._makespan_weight,
            time_weight=time_weight / nodes,
            near=4 * self._typical_time,
            goal_cost=self._goal_cost,
            goal_makespan=self._goal_makespan,
        )
