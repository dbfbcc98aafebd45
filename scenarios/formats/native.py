"""Bidspan's own JSON form."""

import json
from functools import partial
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.decoding import convert_json, decode_json
from bidspan.scenarios.formats.from_form import optional_fields
from bidspan.scenarios.formats.parsed import ParsedScenario
from bidspan.scenarios.formats.to_form import to_dict
from bidspan.scenarios.model.data import ScenarioData, Times
from bidspan.scenarios.model.form import FORMAT, Dependency, Form
from bidspan.scenarios.model.rules.files import implied_dependencies
from bidspan.scenarios.model.rules.links import is_dependency
from bidspan.scenarios.support.arrays import offsets, rows
from bidspan.scenarios.support.names import Names, require_distinct


class _FormatNumber(msgspec.Struct):
    format: int | None = None


def read_json(text: str) -> ParsedScenario:
    try:
        form = decode_json(text, Form)
    except InputError:  # Keys that a later version brings should not be blamed on the user.
        _require_known(decode_json(text, _FormatNumber).format)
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
    return _parse(convert_json(form, Form))


def _require_known(version: int | None) -> None:
    if version not in (None, FORMAT):
        raise InputError(f"this is format {version}, and this release of Bidspan reads format {FORMAT}")


def _parse(form: Form) -> ParsedScenario:
    _require_known(form.format)
    if form.links and form.bandwidth is not None:
        raise InputError("give either `links` or one `bandwidth` for all pairs of nodes, not both")
    jobs = Names([str(job.id) for job in form.jobs], "job")
    nodes = Names([str(node.id) for node in form.nodes or ()], "node")
    links = form.links or []
    edges = _with_implied(form)
    edge_at = "dependencies[{}]".format
    ends = [str(end) for link in links for end in link.between]
    between = nodes.numbers(ends, lambda i: f"links[{i // 2}]")
    if bare := next((job for job in form.jobs if job.time is None and job.command is None), None):
        raise InputError(f"missing key `time` in job {str(bare.id)!r}")
    work = [0.0 if isinstance(job.time, dict) else job.time or 0.0 for job in form.jobs]
    if np.isnan(work).any():
        raise InputError(f"the time of job {jobs.names[np.isnan(work).argmax()]!r} is not a number")
    times = _times(form, nodes)
    source = jobs.numbers([str(edge.source) for edge in edges], edge_at)
    target = jobs.numbers([str(edge.target) for edge in edges], edge_at)
    kept = np.fromiter(map(is_dependency, edges), np.bool_, len(edges))  # The others are only `ties`.
    has_commands = any(job.command is not None for job in form.jobs)
    return ParsedScenario(
        jobs=jobs.names,
        work=np.where([isinstance(job.time, dict) for job in form.jobs], np.nan, work),
        times=times,
        dependencies=(source[kept], target[kept], np.array([edge.data or 0.0 for edge in edges])[kept]),
        lag=np.array([edge.lag or 0.0 for edge in edges])[kept],
        optional=partial(optional_fields, form),
        needs_nodes=bool(form.jobs) and form.resources is None and not (form.people or has_commands),
        nodes=None if form.nodes is None else nodes.names,
        speed=[_speed(node.speed) for node in form.nodes or ()],
        links=(between[0::2], between[1::2], [_speed(link.speed) for link in links]),
        bandwidth=_speed(form.bandwidth),
    )


def _with_implied(form: Form) -> list[Dependency]:
    """The dependencies that are written, and then those that only the jobs' files imply."""
    edges = list(form.dependencies or ())
    if implied := implied_dependencies(form):
        written = {(str(edge.source), str(edge.target)) for edge in edges if is_dependency(edge)}
        pairs = [(str(form.jobs[source].id), str(form.jobs[target].id)) for source, target in implied]
        edges += [Dependency(*pair) for pair in pairs if pair not in written]
    return edges


def _times(form: Form, nodes: Names) -> Times:
    jobs = form.jobs
    maps = [job.time if isinstance(job.time, dict) else {} for job in jobs]
    start = offsets(np.fromiter(map(len, maps), np.int64, len(maps)))
    node = nodes.numbers(list(chain.from_iterable(maps)), lambda i: f"job {jobs[rows(start)[i]].id!r}")
    times: list[Any] = list(chain.from_iterable(map(dict.values, maps)))
    if dict in set(map(type, times)):  # Of times by person, the least stands for the node.
        for option, time in enumerate(times):
            if not isinstance(time, dict):
                continue
            if not time or not form.people:
                job = str(jobs[rows(start)[option]].id)
                raise InputError(
                    f"the time of job {job!r} on {nodes.names[node[option]]!r} must be a number, "
                    "or else times by person for some of the `people`"
                )
            times[option] = min(time.values())
    return Times(start, node, np.array(times, np.float64))


def write_json(scenario: ScenarioData) -> bytes:
    """The JSON form with one node, job, dependency or link on each line."""
    encoder = msgspec.json.Encoder()

    def laid_out(value: Any) -> bytes:
        if not isinstance(value, list) or not value:
            return encoder.encode(value)
        return b"[\n  " + encoder.encode_lines(value)[:-1].replace(b"\n", b",\n  ") + b"\n ]"

    parts = [b' "%b": %b' % (key.encode(), laid_out(value)) for key, value in to_dict(scenario).items()]
    return b"{\n" + b",\n".join(parts) + b"\n}\n"
