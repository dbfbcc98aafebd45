"""What a learning scheme is. Weiss's schemes and users' own are written against this class."""

import inspect
from dataclasses import Field, dataclass, fields, is_dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np

from bidspan.protocols.market.entries import Bids, Offers, Runs
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.support.arrays import Floats

ChoiceName = Literal["faster", "printed", "greedy", "uniform", "earliest"]


@dataclass(frozen=True)
class Scheme:
    """Jobs are offered by descending estimate. After each episode, the nodes revise the estimates.

    Subclass this, plainly or as a frozen dataclass. Its fields, or a plain class's numbers and strings, are
    the scheme's settings. `bid`, `learn`, `share` and `update` run on the nodes.

    Without `initial_state`, they must treat each entry on its own. With it, `bid(offers, state)` and
    `learn(bids, state)` are called for one node at a time, and `learn` changes that node's state in place.
    State that is kept anywhere else is lost in a crash, and makes the result depend on the runtime.
    """

    choice: ChoiceName = "faster"
    """How a job finds its node: see `bidspan.protocols.market.bids.Choice`."""

    name: ClassVar[str] = "none"
    notes: ClassVar[int] = 0
    """How many numbers the scheme remembers per job, besides the estimate."""
    payments: ClassVar[Literal["sum", "longest"] | None] = None
    """What a job receives: the sum of its successors' payments, or the longest path after it."""

    def __init_subclass__(cls) -> None:
        """Name the scheme, and have its dataclass take up any new defaults of inherited settings."""
        cls.name = vars(cls).get("name", cls.__name__)
        cls.__annotations__ = _overridden_settings(cls) | inspect.get_annotations(cls)

    def __new__(cls, *_settings: Any, **_named: Any) -> Self:
        """Make a plain subclass a dataclass.

        `__init_subclass__` is too early for that: the user's own `@dataclass` runs after it.
        """
        for kind in reversed(cls.__mro__):
            if issubclass(kind, Scheme) and "__dataclass_fields__" not in vars(kind):
                _make_dataclass(kind)
        return super().__new__(cls)

    def initial_state(self, node: int) -> dict[str, Any]:  # noqa: ARG002
        """A dict of arrays for the node with this number alone. It is backed up and checkpointed."""
        return {}

    def bid(self, offers: Offers) -> Floats:
        """The prices: the lowest wins, and infinity declines. Unless overridden, `choice` sets them."""
        return offers.finish

    def learn(self, bids: Bids) -> Floats:
        """After an episode, the new value for each of its bids."""
        return bids.value

    choose: ClassVar[Any] = None
    learn_choices: ClassVar[Any] = None
    """Methods by which a node picks among its ready jobs under `train` and `dispatch`: see docs/online.md."""

    def share(self, runs: Runs) -> Floats:
        """What each job adds to the amount that it received, before it pays its predecessors."""
        return np.zeros_like(runs.estimate)

    def update(self, runs: Runs, received: Floats) -> Floats:  # noqa: ARG002
        """The jobs' estimates for the next episode."""
        return runs.estimate


def _make_dataclass(kind: type[Scheme]) -> None:
    """Turn the class's public numbers and strings into fields."""
    if "__init__" in vars(kind):
        raise InputError(
            f"scheme {kind.name} has an __init__; give its settings as attributes, as in rate = 0.1"
        )
    settings: dict[str, type] = {}
    for name, value in vars(kind).items():
        if name.startswith("_") or hasattr(Scheme, name):
            continue
        if type(value) is int:  # A default of `weight = 1` also allows `--set weight=0.5`.
            settings[name] = float
        elif isinstance(value, int | float | str):
            settings[name] = type(value)
    kind.__annotations__ = settings | _overridden_settings(kind) | inspect.get_annotations(kind)
    dataclass(frozen=True)(kind)


def _overridden_settings(kind: type[Scheme]) -> dict[str, Any]:
    """The types of the inherited settings to which this class, or one of its bases, gives a new default.

    A dataclass ignores such a default unless the class annotates it: after `class Fast(A2): alpha = 2`,
    an object's alpha would still be 1.
    """
    inherited: dict[str, Field[Any]] = {}
    for base in reversed(kind.__mro__[1:]):
        if is_dataclass(base):
            inherited |= {field.name: field for field in fields(base)}
    overridden = {}
    for name, field in inherited.items():
        for base in kind.__mro__:  # Which comes first: the field's declaration, or another value?
            is_declared_here = vars(base).get("__dataclass_fields__", {}).get(name) is field
            if is_declared_here and name in inspect.get_annotations(base):
                break
            if name in vars(base):
                overridden[name] = field.type
                break
    return overridden
