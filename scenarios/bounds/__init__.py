"""Values that no schedule can beat, in near-linear time.

A job's head is a time before which it cannot start, and its tail a time that must pass after it ends.
"""

from bidspan.scenarios.bounds.makespan import lower_bound
from bidspan.scenarios.bounds.orders import objective_bound
from bidspan.scenarios.bounds.prices import node_prices

__all__ = ["lower_bound", "node_prices", "objective_bound"]
