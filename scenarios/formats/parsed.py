"""What a reader hands back, and the steps from names and lists to a scenario's arrays that readers share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.node_choice import NodeChoice, chosen_nodes
from bidspan.scenarios.model.data import PROJECT, UNLIMITED, Dependencies, ScenarioData, Times
from bidspan.scenarios.model.form import JobLabel
from bidspan.scenarios.model.ordering import CycleError, cycle_error
from bidspan.scenarios.model.routes import Links
from bidspan.scenarios.support.arrays import Floats, Indices, Integers, offsets, rows
from bidspan.scenarios.support.names import Place

Built = TypeVar("Built", bound=ScenarioData)


@dataclass
class ParsedScenario:
    """A scenario as a file gives it. `nodes` is None where the file has no platform.

    Options, dependencies and links may come in any order, and may be repeated with the same value.
    """

    jobs: Sequence[str]
    work: ArrayLike | None = None
    times: Times | None = None
    release: ArrayLike | None = None
    dependencies: tuple[ArrayLike, ArrayLike, ArrayLike] = ((), (), ())
    """The sources, the targets and the data. Jobs go by number, and one amount may stand for all."""
    lag: ArrayLike = 0.0
    nodes: Sequence[str] | None = None
    speed: ArrayLike | None = None
    links: tuple[ArrayLike, ArrayLike, ArrayLike] = ((), (), ())
    """The nodes at one end, those at the other, and the speeds."""
    bandwidth: float = 1.0
    place: Place | None = None
    """Where each job stands in the file."""
    how_read: str = ""
    from_workbook: bool = False
    labels: tuple[JobLabel, ...] | None = None
    optional: Callable[[Sequence[str], bool], dict[str, Any]] | None = None
    """Gives the scenario's optional fields, from the nodes' names and whether `--nodes` chose them."""
    needs_nodes: bool = True
    """False for resources or commands, which make sense without any node."""
    cores: Mapping[str, int] | None = None
    """The nodes' cores, if `--nodes` gives them."""
    traced_cores: Sequence[int] = ()
    """The cores that a trace's jobs had. They count only where the nodes' cores are given."""

    def build(
        self,
        kind: type[Built],
        name: str = "scenario",
        nodes: NodeChoice | None = None,
        bandwidth: float | None = None,
    ) -> Built:
        """The scenario as a `kind`. `nodes` and `bandwidth` supply the platform, or replace the file's."""
        try:
            return self._build(kind, name, nodes, bandwidth)
        except CycleError as error:
            if (place := self.place) is None:
                raise
            raise cycle_error(error.cycle, lambda job: f"{self.jobs[job]} ({place(job)})") from None

    def _build(
        self, kind: type[Built], name: str, nodes: NodeChoice | None, bandwidth: float | None
    ) -> Built:
        jobs = tuple(self.jobs)
        is_project = not self.needs_nodes and not self.nodes and nodes is None
        if is_project:  # Its jobs all run on one stand-in node.
            names: tuple[str, ...] = (PROJECT,)
            speed = np.ones(1)
        else:
            names, speed = self._nodes(nodes)

        optional = self.optional(names, nodes is not None) if self.optional else {}
        optional.setdefault("release", _column(self.release, len(jobs), 0.0))
        optional.setdefault("labels", self.labels)
        if is_project:
            optional["cores"] = np.full(1, UNLIMITED)
        elif self.cores is not None:
            optional |= self._chosen_cores(self.cores, names)

        dependencies, lag = _ordered_dependencies(self.dependencies, self.lag, jobs)
        links = None
        if bandwidth is None:
            links, bandwidth = self._network()
        if links is not None and nodes is not None:
            raise InputError("--nodes replaces the nodes that the file's links join, so add --bandwidth too")
        return kind(
            name=name,
            jobs=jobs,
            nodes=names,
            speed=speed,
            work=_column(self.work, len(jobs), np.nan),
            times=_ordered_times(self.times, jobs, names),
            dependencies=dependencies,
            lag=lag,
            links=links,
            bandwidth=float(bandwidth),
            how_read=self.how_read,
            from_workbook=self.from_workbook,
            **optional,
        )

    def _nodes(self, choice: NodeChoice | None) -> tuple[tuple[str, ...], Floats]:
        if choice is None:
            if self.nodes is None:
                raise InputError(
                    "no platform is given: add --nodes 4 for four identical nodes, "
                    "or --nodes 1,1,2.5 for nodes of these speeds"
                )
            return tuple(self.nodes), _column(self.speed, len(self.nodes), 1.0)
        if self.times is not None and len(self.times.node):
            raise InputError("the jobs have times for nodes of their own, which --nodes cannot replace")
        return chosen_nodes(choice)

    def _chosen_cores(self, cores: Mapping[str, int], nodes: Sequence[str]) -> dict[str, Any]:
        """The scenario's fields for the cores from `--nodes`, whose names may differ in case."""
        by_folded_name = {node.casefold(): count for node, count in cores.items()}
        unknown = by_folded_name.keys() - {node.casefold() for node in nodes}
        if unknown:
            raise InputError(f"--nodes gives cores to {min(unknown)!r}, which is not a node")
        fields = {}
        if max(by_folded_name.values()) > 1:
            counts = [cores.get(node) or by_folded_name.get(node.casefold(), 1) for node in nodes]
            fields["cores"] = np.array(counts)
        if max(self.traced_cores, default=1) > 1:
            fields["job_cores"] = np.array(self.traced_cores, np.int64)
        return fields

    def _network(self) -> tuple[Links | None, float]:
        """The scenario's links and bandwidth. Links that join all pairs at one speed become a bandwidth."""
        nodes = self.nodes or ()
        one, other, speed = _as_arrays(self.links)
        if not len(speed):
            return None, self.bandwidth
        loops = one[one == other]
        if len(loops):
            raise InputError(f"a link joins node {nodes[loops[0]]!r} to itself")

        def describe(link: int) -> str:
            return f"link {nodes[one[link]]!r} - {nodes[other[link]]!r}"

        first = np.minimum(one, other)
        second = np.maximum(one, other)
        keep = _once_each(first, second, speed, describe)
        links = Links(first[keep], second[keep], speed[keep])
        joins_all_pairs = len(links.speed) == len(nodes) * (len(nodes) - 1) // 2
        is_valid = 0 < speed[0] < np.inf  # A bad speed stays with its link, so that the error can name that.
        if joins_all_pairs and is_valid and np.all(speed == speed[0]):
            return None, speed[0]
        return links, 1.0


def times_from_matrix(matrix: Floats) -> Times:
    """The options in a jobs x nodes matrix, where NaN means that the node cannot run the job."""
    able = ~np.isnan(matrix)
    node = np.broadcast_to(np.arange(matrix.shape[1], dtype=np.int32), matrix.shape)
    return Times(offsets(able.sum(axis=1)), node[able], matrix[able])


def _column(values: ArrayLike | None, length: int, default: float) -> Floats:
    return np.full(length, default) if values is None else np.array(values, np.float64)


def _as_arrays(columns: tuple[ArrayLike, ArrayLike, ArrayLike]) -> tuple[Indices, Indices, Floats]:
    first = np.array(columns[0], np.int32)
    second = np.array(columns[1], np.int32)
    return first, second, np.broadcast_to(columns[2], first.shape).astype(np.float64)


def _ordered_times(times: Times | None, jobs: Sequence[str], nodes: Sequence[str]) -> Times:
    if times is None:
        return Times(np.zeros(len(jobs) + 1, np.int64), np.zeros(0, np.int32), np.zeros(0))
    job = rows(times.start)
    node = times.node
    time = times.time
    keep = _once_each(job, node, time, lambda i: f"the time of job {jobs[job[i]]!r} on {nodes[node[i]]!r}")
    return Times(offsets(np.bincount(job[keep], minlength=len(jobs))), node[keep], time[keep])


def _ordered_dependencies(
    columns: tuple[ArrayLike, ArrayLike, ArrayLike], lags: ArrayLike, jobs: Sequence[str]
) -> tuple[Dependencies, Floats | None]:
    def describe(edge: int) -> str:
        return f"dependency {jobs[source[edge]]!r} -> {jobs[target[edge]]!r}"

    source, target, data = _as_arrays(columns)
    keep = _once_each(source, target, data, describe)
    lag = np.asarray(lags, np.float64)
    dependencies = Dependencies(source[keep], target[keep], data[keep])
    if not lag.any():
        return dependencies, None
    lag = np.broadcast_to(lag, source.shape).copy()
    return dependencies, lag[_once_each(source, target, lag, lambda edge: f"the lag of {describe(edge)}")]


def _once_each(first: Indices, second: Indices, value: Floats, describe: Place) -> Integers | slice:
    """The index that sorts pairs and drops repeats. A repeat with another value is an error."""
    key = first.astype(np.int64)  # One number for each pair, built in place, since there may be millions.
    key <<= 32
    key |= second
    if np.all(key[:-1] < key[1:]):
        return slice(None)
    order = np.argsort(key, kind="stable")
    repeated = np.flatnonzero(np.diff(key[order]) == 0)  # In sorted order, the next pair equals these.
    earlier = order[repeated]
    later = order[repeated + 1]
    clashes = np.flatnonzero(value[earlier] != value[later])
    if len(clashes):
        one = earlier[clashes[0]]
        other = later[clashes[0]]
        raise InputError(f"{describe(one)} is listed twice, with {value[one]:g} and {value[other]:g}")
    return np.delete(order, repeated + 1)
