"""The optional features of the model, and which method honours which. None is ever ignored."""

from collections.abc import Callable

from bidspan.scenarios.data import ScenarioData
from bidspan.scenarios.errors import InputError

FEATURES: dict[str, Callable[[ScenarioData], object]] = {
    "transfers": lambda scenario: scenario.dependencies.data.any(),
    "release times": lambda scenario: scenario.release.any(),
}
_BASIC = frozenset({"transfers", "release times"})
HONOURED = dict.fromkeys(("solve", "learn", "xcs", "heft", "cpop", "peft", "minmin", "cpsat"), _BASIC)


def require_honoured(scenario: ScenarioData, method: str) -> None:
    """Raise InputError if the method lacks a feature of the scenario, naming it and methods that have all."""
    used = [feature for feature, is_used in FEATURES.items() if is_used(scenario)]
    if lacking := [feature for feature in used if feature not in HONOURED[method]]:
        able = [other for other, honoured in HONOURED.items() if honoured.issuperset(used)]
        advice = f"use {' or '.join(able[:3])}" if able else "no method can yet"
        raise InputError(f"{method} cannot honour this scenario's {' and '.join(lacking)}; {advice}")
