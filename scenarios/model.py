"""The scenario: jobs, nodes, dependencies and links, in the user's names and units."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bidspan.scenarios.arrays import Floats, Indices, Integers, offsets
from bidspan.scenarios.routes import Links, pace_between
from bidspan.scenarios.validation import topological_order, validate

if TYPE_CHECKING:
    import networkx as nx


class Times(NamedTuple):
    """Job j can run on `node[start[j]:start[j + 1]]`, in ascending order, and takes `time` there."""

    start: Integers
    node: Indices
    time: Floats


class Dependencies(NamedTuple):
    """Job `target` needs `data` from job `source`. No pair of jobs occurs twice."""

    source: Indices
    target: Indices
    data: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Scenario:
    """A valid scheduling problem. Jobs and nodes are numbered by their place in `jobs` and `nodes`.

    A job has either `work`, which every node runs at its `speed`, or a row in `times`; then its work is NaN.
    Without `links`, every pair of nodes is linked at `bandwidth`. Raises InputError if anything is amiss.
    """

    jobs: tuple[str, ...]
    nodes: tuple[str, ...]
    speed: Floats
    work: Floats
    times: Times
    release: Floats
    dependencies: Dependencies
    links: Links | None = None
    bandwidth: float = 1.0
    name: str = "scenario"
    how_read: str = ""
    """For a table, a line that names its nodes and whatever was skipped."""
    order: Indices = field(init=False)
    """The jobs, each after its predecessors."""
    pace: Floats = field(init=False)
    """The time per unit of data between two different nodes; 1 x 1 where all pairs are alike."""
    file: Path | None = field(init=False, default=None)
    """The file that it was read from, which no output may replace."""

    def __post_init__(self) -> None:
        validate(self)
        object.__setattr__(self, "order", topological_order(self))
        object.__setattr__(self, "pace", pace_between(self.nodes, self.links, self.bandwidth))

    def __repr__(self) -> str:
        return f"<Scenario {self.name}: {self.sizes}>"

    @property
    def sizes(self) -> str:
        return f"{len(self.jobs)} jobs, {len(self.dependencies.source)} dependencies, {len(self.nodes)} nodes"

    # The formats build on this module, so the conversions import them when called.

    @staticmethod
    def from_dict(form: Mapping[str, Any], name: str = "scenario") -> Scenario:
        """The scenario in the JSON form, given as lists and dicts."""
        from bidspan.scenarios.formats.native import read_dict

        return read_dict(form).scenario(name)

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
        from bidspan.scenarios.formats.interop import from_networkx

        return from_networkx(graph, nodes, bandwidth, time, data)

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

        >>> Scenario.from_matrix([[4, np.nan], [3, 1.5]], [(0, 1)])
        <Scenario scenario: 2 jobs, 1 dependencies, 2 nodes>
        """
        from bidspan.scenarios.formats.interop import from_matrix

        return from_matrix(times, dependencies, jobs, nodes, bandwidth, release)

    def to_networkx(self) -> nx.DiGraph:
        """The graph from which `from_networkx` makes this scenario again."""
        from bidspan.scenarios.formats.interop import to_networkx

        return to_networkx(self)

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, as lists and dicts."""
        from bidspan.scenarios.formats.native import to_dict

        return to_dict(self)

    def all_times(self) -> Times:
        """Every job's time on every node that can run it, with work spelled out per node."""
        by_work = ~np.isnan(self.work)
        if not by_work.any():
            return self.times
        counts = np.where(by_work, len(self.nodes), np.diff(self.times.start))
        every_node = np.tile(np.arange(len(self.nodes), dtype=np.int32), int(by_work.sum()))
        every_time = (self.work[by_work, None] / self.speed).ravel()
        if by_work.all():
            return Times(offsets(counts), every_node, every_time)
        spelled = np.repeat(by_work, counts)
        node, time = np.empty(len(spelled), np.int32), np.empty(len(spelled))
        node[spelled], node[~spelled] = every_node, self.times.node
        time[spelled], time[~spelled] = every_time, self.times.time
        return Times(offsets(counts), node, time)

    @cached_property
    def origin(self) -> float:
        """The first release. Nothing happens before it, so gaps and tolerances count from there."""
        return float(self.release.min()) if len(self.release) else 0.0

    @cached_property
    def shortest_time(self) -> float:
        """The least time above 0 that any job takes on any node; infinite if there is none."""
        times = np.concatenate([self.work / self.speed.max(initial=0), self.times.time])
        return float(times.min(where=times > 0, initial=np.inf))

    @cached_property
    def fingerprint(self) -> str:
        """A digest of everything but the name, by which checkpoints recognise their scenario."""
        digest = hashlib.sha256(json.dumps([self.jobs, self.nodes, float(self.bandwidth)]).encode())
        arrays: list[np.ndarray] = [self.speed, self.work, self.release, *self.times, *self.dependencies]
        for array in arrays + list(self.links or ()):
            digest.update(np.nan_to_num(array, nan=-1).tobytes() + b"|")
        return digest.hexdigest()
