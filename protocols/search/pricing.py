"""A search in which moves have a price: what its solutions then count for, and how hot it may be."""

import numpy as np

from bidspan.protocols.search.configs import Annealing, SearchConfig
from bidspan.protocols.search.lists.energy import EnergyScale
from bidspan.protocols.search.move_costs import OldQueues, moves_in, new_old_queues
from bidspan.protocols.search.solutions import Solution
from bidspan.protocols.search.tasks import SearchProblem
from bidspan.scenarios.objective import Objective

_TEMPERATURES = ((0.15, 0.03), (0.3, 0.05), (0.05, 0.01))
"""In prices of a move. Any hotter, and the search would move jobs for nothing."""
_PRICES = (0.05, 4.0)
"""In typical job times, the range of prices that the temperatures follow."""


class Pricing:
    """Gives solutions their `priced` value. Without `move_costs`, it leaves them as they are."""

    def __init__(self, shared: SearchProblem) -> None:
        self._objective = Objective(shared.problem)
        self._old: OldQueues | None = None
        if shared.move_costs is not None:
            self._old = new_old_queues(shared.move_costs, shared.problem.nodes)

    def __call__(self, solution: Solution) -> Solution:
        if self._old is None:
            return solution
        cost, _ = moves_in(self._old, solution.node, solution.start)
        value = self._objective.value(solution.finish)
        return solution._replace(value=value if self._objective.kind.is_sum else 0.0, priced=value + cost)


def priced_configs(shared: SearchProblem) -> list[SearchConfig]:
    """Empty if moves are free."""
    if shared.move_costs is None:
        return []
    price = float(np.clip(shared.move_costs.price / EnergyScale(shared).value_of_job_time, *_PRICES))
    return [Annealing(hot * price, cold * price) for hot, cold in _TEMPERATURES]


def is_given_up(shared: SearchProblem, best: Solution) -> bool:
    """Whether the plan in force counts for so little that wholly new ones are worth trying."""
    if shared.move_costs is None:
        return True
    old = new_old_queues(shared.move_costs, shared.problem.nodes)
    _, moved = moves_in(old, best.node, best.start)
    return 2 * len(moved) > len(old.queue)
