"""The scenario: validated data, with conversions from and to Python's usual forms."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats import interop, native, to_form
from bidspan.scenarios.model.data import ScenarioData
from bidspan.scenarios.model.features import is_constrained
from bidspan.scenarios.model.ordering import topological_order
from bidspan.scenarios.model.routes import pace_between
from bidspan.scenarios.model.validation import validate
from bidspan.scenarios.schedule import Placement
from bidspan.scenarios.timing.horizon import horizon

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True, eq=False, repr=False)
class Scenario(ScenarioData):
    """A valid scheduling problem. Raises InputError if anything is amiss."""

    def __post_init__(self) -> None:
        validate(self)
        object.__setattr__(self, "order", topological_order(self))
        object.__setattr__(self, "pace", pace_between(self.nodes, self.links, self.bandwidth))

    def with_objective(self, name: str | None) -> Scenario:
        """The same scenario, judged by "makespan", "tardiness", "late" or "flow". None changes nothing."""
        if name in (None, self.objective):
            return self
        other = replace(self, chosen_objective=name)
        object.__setattr__(other, "file", self.file)
        object.__setattr__(other, "with_trades_as_resources", self.with_trades_as_resources)
        return other

    def as_planned_in(self, schedule: Sequence[Placement]) -> Scenario:
        """A plan that names no people was made when a table's `operator` was still read as a resource."""
        if self.with_trades_as_resources is None or any(row.crew for row in schedule):
            return self
        return self.earlier_reading

    @property
    def earlier_reading(self) -> Scenario:
        """The scenario as Bidspan 0.2.0 read its file, to go on with the plans and checkpoints of that."""
        earlier: Scenario = self.with_trades_as_resources or self
        object.__setattr__(earlier, "file", self.file)
        return earlier.with_objective(self.chosen_objective)

    @cached_property
    def rounding(self) -> float:
        """How far a moment may be off because ticks were rounded. Other schedules are timed again instead."""
        return 1e-14 * horizon(self, self.release) if is_constrained(self) else 0.0

    @staticmethod
    def from_dict(form: Mapping[str, Any], name: str = "scenario") -> Scenario:
        """The scenario in the JSON form, given as lists and dicts."""
        return native.read_dict(form).build(Scenario, name)

    @staticmethod
    def from_networkx(
        graph: nx.DiGraph,
        nodes: Any = None,
        bandwidth: float | None = None,
        *,
        time: str = "time",
        data: str = "data",
    ) -> Scenario:
        """The scenario whose jobs are the graph's vertices.

        A vertex's `time` is its work, a mapping from nodes to times, or a time for each node in turn; it may
        have a `release`. An edge may have `data`. Where either attribute is absent, `weight` stands in.
        `nodes` is a count, speeds, names, a mapping from names to speeds, or a graph whose vertices and edges
        may have a `speed`. It is needed only if all times are work.
        """
        parsed = interop.from_networkx(graph, nodes, time, data)
        return parsed.build(Scenario, str(graph.name or "scenario"), bandwidth=bandwidth)

    @staticmethod
    def from_matrix(
        times: ArrayLike,
        dependencies: Any = (),
        *,
        jobs: Sequence[str] | None = None,
        nodes: Any = None,
        bandwidth: ArrayLike | None = None,
        release: ArrayLike | None = None,
    ) -> Scenario:
        """The scenario with these jobs x nodes times, NaN or infinite where a node cannot run a job.

        `jobs` and `nodes` name the rows and columns. A vector of times is work, with `nodes` as in
        `from_networkx`. `dependencies` is a list of (from, to) or (from, to, data), by row or by name, or a
        jobs x jobs array of data, 0 for no dependency; a boolean one has no data. `bandwidth` is one speed,
        or a nodes x nodes matrix with 0 for no link.

        >>> Scenario.from_matrix([[4, float("nan")], [3, 1.5]], [(0, 1)])
        <Scenario scenario: 2 jobs, 1 dependencies, 2 nodes>
        """
        return interop.from_matrix(times, dependencies, jobs, nodes, bandwidth, release).build(Scenario)

    def to_networkx(self) -> nx.DiGraph:
        """The graph from which `from_networkx` makes this scenario again."""
        return interop.to_networkx(self)

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, as lists and dicts."""
        return to_form.to_dict(self)


def require_scenario(given: object) -> Scenario:
    """Return the argument of a function of the API, or raise InputError if it is a file's name or a dict."""
    if not isinstance(given, Scenario):
        raise InputError(
            f"a {type(given).__name__} is no Scenario; make one with `bidspan.read` or `Scenario.from_dict`"
        )
    return given
