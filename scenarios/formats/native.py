"""Bidspan's own JSON form."""

import json
from itertools import chain, pairwise
from typing import Any

import msgspec
import numpy as np

from bidspan.scenarios.arrays import offsets, rows
from bidspan.scenarios.data import ScenarioData, Times
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.decoding import convert_json, decode_json
from bidspan.scenarios.formats.parsed import Names, ParsedScenario
from bidspan.scenarios.validation import require_distinct

FORMAT = 1
SPELLED_OUT = 64
"""Up to this many nodes a common bandwidth is written as links, the form that other programs know."""


class _Entry(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """What a file leaves out is None, so that encoding an entry again gives just the keys that were read."""


class _Node(_Entry):
    id: str | int
    speed: float | None = None


class _Job(_Entry):
    id: str | int
    time: float | dict[str, float]
    release: float | None = None


class _Dependency(_Entry):
    source: str | int = msgspec.field(name="from")
    target: str | int = msgspec.field(name="to")
    data: float | None = None


class _Link(_Entry):
    between: tuple[str | int, str | int]
    speed: float | None = None


class _Form(_Entry):
    jobs: list[_Job]
    nodes: list[_Node] | None = None
    dependencies: list[_Dependency] | None = None
    links: list[_Link] | None = None
    bandwidth: float | None = None
    format: int | None = None


class _Version(msgspec.Struct):
    format: int | None = None


def read_json(text: str) -> ParsedScenario:
    try:
        form = decode_json(text, _Form)
    except InputError:  # Keys that a later version brings should not be blamed on the user.
        _require_known(decode_json(text, _Version).format)
        raise
    # Of a repeated key the parser keeps the last. Missing colons are a quick sign that it dropped one.
    if msgspec.json.encode(form).count(b":") != text.count(":"):
        json.loads(text, object_pairs_hook=_require_distinct_keys)
    return _parse(form)


def _require_distinct_keys(pairs: list[tuple[str, Any]]) -> None:
    require_distinct([key for key, _ in pairs], "key")


def _speed(given: float | None) -> float:
    return 1.0 if given is None else given


def read_dict(form: Any) -> ParsedScenario:
    return _parse(convert_json(form, _Form))


def _require_known(version: int | None) -> None:
    if version not in (None, FORMAT):
        raise InputError(f"this is format {version}, and this release of Bidspan reads format {FORMAT}")


def _parse(form: _Form) -> ParsedScenario:
    _require_known(form.format)
    if form.links and form.bandwidth is not None:
        raise InputError("give either `links` or one `bandwidth` for all pairs of nodes, not both")
    jobs = Names([str(job.id) for job in form.jobs], "job")
    nodes = Names([str(node.id) for node in form.nodes or ()], "node")
    links, edges, edge_at = form.links or [], form.dependencies or [], "dependencies[{}]".format
    ends = [str(end) for link in links for end in link.between]
    between = nodes.numbers(ends, lambda i: f"links[{i // 2}]")
    work = [0.0 if isinstance(job.time, dict) else job.time for job in form.jobs]
    if np.isnan(work).any():
        raise InputError(f"the time of job {jobs.names[np.isnan(work).argmax()]!r} is not a number")
    return ParsedScenario(
        jobs=jobs.names,
        work=np.where([isinstance(job.time, dict) for job in form.jobs], np.nan, work),
        times=_times(form.jobs, nodes),
        release=[job.release or 0.0 for job in form.jobs],
        dependencies=(
            jobs.numbers([str(edge.source) for edge in edges], edge_at),
            jobs.numbers([str(edge.target) for edge in edges], edge_at),
            [edge.data or 0.0 for edge in edges],
        ),
        nodes=None if form.nodes is None else nodes.names,
        speed=[_speed(node.speed) for node in form.nodes or ()],
        links=(between[0::2], between[1::2], [_speed(link.speed) for link in links]),
        bandwidth=_speed(form.bandwidth),
    )


def _times(jobs: list[_Job], nodes: Names) -> Times:
    maps = [job.time if isinstance(job.time, dict) else {} for job in jobs]
    start = offsets(np.fromiter(map(len, maps), np.int64, len(maps)))
    node = nodes.numbers(list(chain.from_iterable(maps)), lambda i: f"job {jobs[rows(start)[i]].id!r}")
    return Times(start, node, np.fromiter(chain.from_iterable(map(dict.values, maps)), np.float64, len(node)))


def plain_numbers(values: np.ndarray) -> list[float]:
    """The values for writing: whole ones as integers, so that 4 does not become 4.0."""
    whole = (values == np.rint(values)) & (np.abs(values) < 2**53)
    if whole.all():
        return values.astype(np.int64).tolist()
    mixed = values.astype(object)
    mixed[whole] = values[whole].astype(np.int64)
    return mixed.tolist()


def to_dict(scenario: ScenarioData) -> dict[str, Any]:
    jobs, nodes = scenario.jobs, scenario.nodes
    source, target, data = scenario.dependencies
    edges = zip(source.tolist(), target.tolist(), plain_numbers(data), strict=True)
    return {
        "format": FORMAT,
        "nodes": [
            {"id": node} if speed == 1 else {"id": node, "speed": speed}
            for node, speed in zip(nodes, plain_numbers(scenario.speed), strict=True)
        ],
        "jobs": [
            {"id": job, "time": time, "release": release} if release else {"id": job, "time": time}
            for job, time, release in zip(
                jobs, job_times(scenario), plain_numbers(scenario.release), strict=True
            )
        ],
        "dependencies": [
            {"from": jobs[u], "to": jobs[v], "data": size} if size else {"from": jobs[u], "to": jobs[v]}
            for u, v, size in edges
        ],
        **_network(scenario),
    }


def job_times(scenario: ScenarioData) -> list[float | dict[str, float]]:
    """Each job's work, or its time by node."""
    start, node, time = scenario.times
    names, times = np.array(scenario.nodes, object)[node].tolist(), plain_numbers(time)
    return [
        dict(zip(names[begin:end], times[begin:end], strict=True)) if begin < end else work
        for work, (begin, end) in zip(plain_numbers(scenario.work), pairwise(start.tolist()), strict=True)
    ]


def _network(scenario: ScenarioData) -> dict[str, Any]:
    nodes = scenario.nodes
    if scenario.links is not None:
        first, second, speed = scenario.links
    elif scenario.bandwidth == 1:
        return {}
    elif 2 <= len(nodes) <= SPELLED_OUT:
        first, second = (ends.astype(np.int32) for ends in np.triu_indices(len(nodes), 1))
        speed = np.full(len(first), scenario.bandwidth)
    else:
        return {"bandwidth": scenario.bandwidth}
    links = zip(first.tolist(), second.tolist(), plain_numbers(speed), strict=True)
    return {"links": [{"between": [nodes[u], nodes[v]], "speed": rate} for u, v, rate in links]}


def write_json(scenario: ScenarioData) -> bytes:
    """The JSON form with one node, job, dependency or link on each line."""
    encoder = msgspec.json.Encoder()

    def laid_out(value: Any) -> bytes:
        if not isinstance(value, list) or not value:
            return encoder.encode(value)
        return b"[\n  " + encoder.encode_lines(value)[:-1].replace(b"\n", b",\n  ") + b"\n ]"

    parts = [b' "%b": %b' % (key.encode(), laid_out(value)) for key, value in to_dict(scenario).items()]
    return b"{\n" + b",\n".join(parts) + b"\n}\n"
