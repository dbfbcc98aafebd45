"""Scenarios from NetworkX graphs and NumPy matrices, and back to a graph."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.native import read_dict
from bidspan.scenarios.formats.node_choice import chosen_nodes, numbered
from bidspan.scenarios.formats.parsed import ParsedScenario, times_from_matrix
from bidspan.scenarios.formats.to_form import to_dict
from bidspan.scenarios.model.data import ScenarioData
from bidspan.scenarios.model.form import Dependency, Job
from bidspan.scenarios.support.arrays import Floats
from bidspan.scenarios.support.names import Names

if TYPE_CHECKING:
    import networkx as nx

_NO_PLATFORM = "no platform is given: pass nodes=4 for identical nodes, or their speeds, nodes=[1, 1, 2.5]"


def from_networkx(graph: nx.DiGraph, nodes: Any, time: str, data: str) -> ParsedScenario:
    """`time` and `data` name the attributes of jobs and edges to use. Their fallback is `weight`."""
    if not (hasattr(graph, "is_directed") and graph.is_directed()):
        raise InputError("dependencies need a directed graph, such as networkx.DiGraph")
    own_platform = graph.graph.get("platform") or {}  # Only a graph from `to_networkx` has one.
    attributes_by_job = dict(graph.nodes(data=True))
    times = _job_times(attributes_by_job, time, commands_need_none=bool(own_platform))

    if nodes is not None:
        kept = {key: value for key, value in own_platform.items() if key not in ("links", "bandwidth")}
        platform = kept | _platform(nodes)
    else:
        platform = own_platform or _implied_platform(list(times.values()))
    node_names = [node["id"] for node in platform.get("nodes", ())]

    # In other people's graphs, an attribute such as `order` may have a meaning of its own.
    copied_keys = set(Job.__struct_fields__) - {"id", "time", time} if own_platform else {"release"}
    jobs = []
    for job, attributes in attributes_by_job.items():
        entry = {"id": str(job)} | {key: attributes[key] for key in copied_keys & attributes.keys()}
        if job in times:
            entry["time"] = _time(job, times[job], node_names)
            if time not in attributes:  # Its `weight` has stood in for the time.
                entry.pop("weight", None)
        jobs.append(entry)

    link_keys = set(Dependency.__struct_fields__) - {"source", "target", "data"} if own_platform else {"lag"}
    edges = []
    for source, target, attributes in graph.edges(data=True):
        amount = attributes.get(data, attributes.get("weight", 0))
        ends = {"from": str(source), "to": str(target)}
        edges.append(
            ends | {"data": amount} | {key: attributes[key] for key in link_keys & attributes.keys()}
        )
        if own_platform:
            edges += [ends | link for link in attributes.get("further_links", ())]
    return read_dict({**platform, "jobs": jobs, "dependencies": edges})


def _job_times(attributes_by_job: dict[Any, Any], key: str, commands_need_none: bool) -> dict[Any, Any]:
    times = {}
    for job, attributes in attributes_by_job.items():
        if commands_need_none and "command" in attributes and key not in attributes:
            continue
        times[job] = attributes.get(key, attributes.get("weight"))
        if times[job] is None:
            raise InputError(f"job {job!r} has no attribute {key!r}; name the one to use with time=")
    return times


def _platform(nodes: Any) -> dict[str, Any]:
    """The JSON form's platform from a graph, a mapping of names to speeds, names, speeds or a count."""
    if hasattr(nodes, "edges"):
        if len(nodes) > 1 and not nodes.number_of_edges():
            raise InputError("no route between the nodes: their graph has no edges")
        links = [
            {"between": [str(one), str(other)], "speed": speed}
            for one, other, speed in nodes.edges(data="speed", default=1)
        ]
        return _platform(dict(nodes.nodes(data="speed", default=1))) | {"links": links}
    if not isinstance(nodes, Mapping):
        names, speeds = chosen_nodes(nodes)
        nodes = dict(zip(names, speeds.tolist(), strict=True))
    return {"nodes": [{"id": str(name), "speed": speed} for name, speed in nodes.items()]}


def _implied_platform(times: list[Any]) -> dict[str, Any]:
    """The nodes that the jobs' times name or, if those are lists, as many nodes as the first list has."""
    names: dict[str, None] = {}
    for time in times:
        if isinstance(time, Mapping):
            names.update(dict.fromkeys(map(str, time)))
    if names:
        return _platform(list(names))
    for time in times:
        if np.ndim(time) == 1:
            return _platform(len(time))
    raise InputError(_NO_PLATFORM)


def _time(job: object, time: Any, nodes: list[str]) -> Any:
    """A job's time as the JSON form has it: a number, or a number for each node that can run it."""
    if isinstance(time, Mapping):
        return {str(node): value for node, value in time.items()}
    if np.ndim(time) == 0:
        return time
    values = _matrix(time, f"the times of job {job!r}")
    if values.shape != (len(nodes),):
        raise InputError(f"job {job!r} has {values.size} times for {len(nodes)} nodes")
    return {node: value for node, value in zip(nodes, values.tolist(), strict=True) if not _unable(value)}


def _unable(time: Any) -> Any:
    """NaN or infinity in the place of a time says that the node cannot run the job."""
    return np.isnan(time) | (time == np.inf)


def to_networkx(scenario: ScenarioData) -> nx.DiGraph:
    import networkx as nx

    form = to_dict(scenario)
    jobs = form.pop("jobs")
    edges = form.pop("dependencies")
    graph = nx.DiGraph(name=scenario.name, platform=form)
    graph.add_nodes_from((job.pop("id"), job) for job in jobs)
    for edge in edges:
        pair = edge.pop("from"), edge.pop("to")
        if graph.has_edge(*pair):  # Two jobs may have several links, and the graph has one edge.
            graph.edges[pair].setdefault("further_links", []).append(edge)
        else:
            graph.add_edge(*pair, **{"data": 0} | edge)
    return graph


def from_matrix(
    times: Any,
    dependencies: Any,
    jobs: Sequence[str] | None,
    nodes: Any,
    bandwidth: Any,
    release: ArrayLike | None,
) -> ParsedScenario:
    matrix = _matrix(times, "times")
    if matrix.ndim not in (1, 2):
        raise InputError("times must be a matrix of jobs x nodes, or a vector with each job's work")
    if hasattr(times, "columns") and hasattr(times, "index"):  # A data frame brings its names.
        jobs = list(times.index) if jobs is None else jobs
        nodes = times.columns if nodes is None else nodes
    names = Names(_names(jobs, "J", len(matrix), "jobs"), "job")
    parsed = ParsedScenario(names.names, dependencies=_dependencies(dependencies, names))
    if matrix.ndim == 2:
        parsed.times = times_from_matrix(np.where(_unable(matrix), np.nan, matrix))
        parsed.nodes = _names(nodes, "N", matrix.shape[1], "nodes")
    else:
        if nodes is None:
            raise InputError(_NO_PLATFORM)
        platform = read_dict(_platform(nodes) | {"jobs": []})
        parsed.work = matrix
        parsed.nodes = platform.nodes
        parsed.speed = platform.speed
        parsed.links = platform.links
    if release is not None:
        parsed.release = _matrix(release, "release", (len(names),))
    if np.ndim(bandwidth) > 0:
        parsed.links = _links(bandwidth, len(parsed.nodes or ()))
    elif bandwidth is not None:
        parsed.links = ((), (), ())
        parsed.bandwidth = float(_matrix(bandwidth, "bandwidth"))
    return parsed


def _links(bandwidths: Any, nodes: int) -> tuple[ArrayLike, ArrayLike, ArrayLike]:
    """The links in a nodes x nodes matrix, where 0 or NaN means none. The diagonal is ignored."""
    speeds = _matrix(bandwidths, "bandwidth", (nodes, nodes))
    first, second = np.nonzero((np.nan_to_num(speeds) != 0) & ~np.eye(nodes, dtype=bool))
    if nodes > 1 and not len(first):
        raise InputError("no route between the nodes: the bandwidth matrix has no link")
    return first, second, speeds[first, second]


def _matrix(values: Any, what: str, shape: tuple[int, ...] | None = None) -> Floats:
    """The values as an array of floats. Masked entries become NaN."""
    try:
        matrix: Floats = np.asarray(np.ma.filled(np.ma.asarray(values, float), np.nan))
    except (TypeError, ValueError):
        raise InputError(f"{what} must hold numbers, in rows of one length") from None
    if shape is not None and matrix.shape != shape:
        raise InputError(f"{what} has the shape {matrix.shape}, and should have {shape}")
    return matrix


def _names(given: Any, prefix: str, count: int, what: str) -> Sequence[str]:
    if given is None or (isinstance(given, int) and given == count):
        return numbered(prefix, count)
    if np.ndim(given) != 1 or len(given) != count:
        raise InputError(f"{what} should be {count} names, to match the times")
    return [str(name) for name in given]


def _dependencies(given: Any, jobs: Names) -> tuple[ArrayLike, ArrayLike, ArrayLike]:
    """From a jobs x jobs matrix, dense or sparse, or from a list of tuples."""
    if getattr(given, "shape", None) == (len(jobs), len(jobs)):
        from scipy.sparse import coo_array, issparse

        try:
            entries = coo_array(given if issparse(given) else np.nan_to_num(np.asarray(given), posinf=np.inf))
        except (TypeError, ValueError):
            raise InputError("a jobs x jobs array of dependencies must hold numbers or booleans") from None
        data = 0 if entries.dtype == bool else entries.data
        return entries.row, entries.col, data
    edges = [tuple(edge) if np.iterable(edge) else () for edge in given] if np.iterable(given) else None
    if edges is None or any(len(edge) not in (2, 3) for edge in edges):
        raise InputError("dependencies must be (from, to) or (from, to, data) tuples, or a jobs x jobs array")
    ends = []
    amounts = []
    for source, target, *amount in edges:
        ends += [_job_name(source, jobs.names), _job_name(target, jobs.names)]
        amounts.append(amount[0] if amount else 0)
    numbers = jobs.numbers(ends, lambda end: f"dependencies[{end // 2}]")
    return numbers[0::2], numbers[1::2], _matrix(amounts, "data")


def _job_name(end: Any, names: Sequence[str]) -> str:
    """A dependency gives a job by its name or by its row."""
    if isinstance(end, str):
        return end
    if not isinstance(end, Real) or not 0 <= float(end) < len(names) or float(end) % 1:
        raise InputError(f"a dependency names row {end}, and the rows count from 0 to {len(names) - 1}")
    return names[int(float(end))]
