"""Bidspan: computing nodes that learn to schedule a graph of jobs.

Names load on first use, so that importing the package costs neither NumPy, Numba nor Ray.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bidspan.baselines import baseline as baseline
    from bidspan.checking import check as check
    from bidspan.coordinator.runtime.session import ray_session as ray_session
    from bidspan.learning import learn as learn
    from bidspan.progress import Progress as Progress
    from bidspan.protocols.market.scheme import Runs as Runs
    from bidspan.protocols.market.scheme import Scheme as Scheme
    from bidspan.result import Result as Result
    from bidspan.scenarios.errors import BidspanError as BidspanError
    from bidspan.scenarios.errors import InputError as InputError
    from bidspan.scenarios.errors import RunError as RunError
    from bidspan.scenarios.formats import read as read
    from bidspan.scenarios.generators import generate as generate
    from bidspan.scenarios.model import Scenario as Scenario
    from bidspan.scenarios.schedule import Placement as Placement
    from bidspan.solving import solve as solve
    from bidspan.storage import load_result as load_result
    from bidspan.studies.comparison import compare as compare
    from bidspan.studies.faults import study_faults as study_faults
    from bidspan.studies.scaling import study_scaling as study_scaling
    from bidspan.weiss_figures import reproduce_weiss as reproduce_weiss
    from bidspan.writing import write as write
    from bidspan.xcs.rules import load_rules as load_rules
    from bidspan.xcs.rules import train_rules as train_rules
    from bidspan.xcs.rules import write_rules as write_rules

_HOMES = {
    "reproduce_weiss": "weiss_figures",
    "Progress": "progress",
    "ray_session": "coordinator.runtime.session",
    "load_result": "storage",
    "Runs": "protocols.market.scheme",
    "Scheme": "protocols.market.scheme",
    "check": "checking",
    "learn": "learning",
    "baseline": "baselines",
    "BidspanError": "scenarios.errors",
    "InputError": "scenarios.errors",
    "Placement": "scenarios.schedule",
    "Result": "result",
    "RunError": "scenarios.errors",
    "Scenario": "scenarios.model",
    "compare": "studies.comparison",
    "generate": "scenarios.generators",
    "read": "scenarios.formats",
    "solve": "solving",
    "study_faults": "studies.faults",
    "study_scaling": "studies.scaling",
    "write": "writing",
    "load_rules": "xcs.rules",
    "train_rules": "xcs.rules",
    "write_rules": "xcs.rules",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bidspan' has no attribute {name!r}")
    return getattr(import_module(f"bidspan.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
