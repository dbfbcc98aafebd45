"""The independent judge of schedules. It reads the scenario alone, and shares nothing with the schedulers."""

from bidspan.scenarios.checker.outcome import Outcome, outcome_of
from bidspan.scenarios.checker.rules import require_valid, violations
from bidspan.scenarios.checker.table import before

__all__ = ["Outcome", "before", "outcome_of", "require_valid", "violations"]
