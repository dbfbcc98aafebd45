"""`check`: judge a schedule from anywhere."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from bidspan.result import Result
from bidspan.scenarios.checker import violations
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model import Scenario
from bidspan.scenarios.platform import slowed
from bidspan.scenarios.schedule import Placement, makespan
from bidspan.storage import Claim


def check(
    scenario: Scenario, schedule: Result | Claim | Iterable[Placement | Mapping[str, Any]]
) -> list[str]:
    """Every way in which the schedule breaks the scenario, in words; an empty list if it is valid.

    Rows may be placements, or mappings with job, node, start and finish. A whole result is checked at the
    speeds that it ended with, and its stated makespan is checked too.

    >>> import bidspan
    >>> bidspan.check(bidspan.read("graph4"), [{"job": "0", "node": "P0", "start": 0, "finish": 1}])[0]
    "job '1' is missing"
    """
    try:
        whole = schedule if isinstance(schedule, Result | Claim) else {"schedule": list(schedule)}
        claim = msgspec.convert(whole, Claim, from_attributes=True)
    except msgspec.ValidationError as error:
        raise InputError(f"not a schedule: {error}") from None
    found, length = violations(slowed(scenario, claim.slowdown), claim.schedule), makespan(claim.schedule)
    if claim.makespan is not None and not math.isclose(claim.makespan, length, rel_tol=1e-9):
        found.append(
            f"the makespan is given as {claim.makespan:.12g}, but the last job finishes at {length:.12g}"
        )
    return found
