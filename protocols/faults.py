"""Faults that a user asks for, and how they are written."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bidspan.scenarios.errors import InputError

KINDS = ("crash", "hang", "leave", "join", "slow")
_NUMBER = r"\d+(?:\.\d*)?|\.\d+"
_SPEC = re.compile(
    rf"(?P<kind>\w+):(?P<node>.+)@(?P<episode>\d+)(?:\+(?P<time>{_NUMBER}|pay))?(?:x(?P<factor>{_NUMBER}))?",
    re.IGNORECASE,
)


class Fault(NamedTuple):
    """`time` is simulated time within the episode; a crash or hang may come during `payments` instead."""

    kind: str
    node: str
    episode: int
    time: float | None = None
    factor: float | None = None
    payments: bool = False

    @property
    def changes_platform(self) -> bool:
        return self.kind not in ("crash", "hang")


def parse_fault(spec: str) -> Fault:
    """Read KIND:NODE@EPISODE[+TIME|+pay][xFACTOR], such as "crash:N2@3+40" or "slow:N2@5x3"."""
    match = _SPEC.fullmatch(spec.strip())
    if match is None:
        raise InputError(
            f"fault {spec!r} is not KIND:NODE@EPISODE[+TIME], such as crash:N2@3+40 or slow:N2@5x3"
        )
    payments = (match["time"] or "").lower() == "pay"
    time = None if payments or not match["time"] else float(match["time"])
    factor = float(match["factor"]) if match["factor"] else None
    fault = Fault(match["kind"].lower(), match["node"], int(match["episode"]), time, factor, payments)
    objections = {
        f"its kind must be one of {', '.join(KINDS)}": fault.kind not in KINDS,
        "episodes count from 1": fault.episode < 1,
        "slow needs a factor above 0, as in slow:N2@5x3": fault.kind == "slow" and not factor,
        "only slow takes a factor": fault.kind != "slow" and factor is not None,
        "only a crash or a hang can come during payments": payments and fault.changes_platform,
    }
    for objection, applies in objections.items():
        if applies:
            raise InputError(f"fault {spec!r}: {objection}")
    return fault


def require_reached(faults: Sequence[Fault], episodes: int | None) -> None:
    if episodes and (late := [fault for fault in faults if fault.episode > episodes]):
        raise InputError(f"a fault in episode {late[0].episode} would never happen in {episodes} episodes")


def random_crashes(
    seed: int, rate: float, episode: int, nodes: Sequence[str], first: float, last: float
) -> list[Fault]:
    """An episode's crashes, `rate` on average: a fifth during payments, the rest from `first` to `last`."""
    random = np.random.default_rng([seed, episode])
    crashes = []
    for _ in range(random.poisson(rate)):
        node, paying, time = (
            nodes[int(random.integers(len(nodes)))],
            random.random() < 0.2,
            random.uniform(first, last),
        )
        crashes.append(Fault("crash", node, episode, None if paying else time, None, paying))
    return crashes
