"""Graphviz DOT task graphs, as Sinnen's group and daggen write them.

Lark parses the language: pydot takes milliseconds for each statement.
"""

from __future__ import annotations

import re
from functools import cache
from itertools import pairwise, product
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import msgspec

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.carriers import decode_json, to_number
from bidspan.scenarios.formats.draft import Draft, numbered
from bidspan.scenarios.formats.native import read_dict, to_dict
from bidspan.scenarios.limits import check_size
from bidspan.scenarios.model import Scenario

if TYPE_CHECKING:
    from lark import Lark

TIME_KEYS = ("time", "weight", "work", "cost", "runtime", "duration", "size")
DATA_KEYS = ("data", "weight", "size", "cost")

_GRAMMAR = r"""
start: "strict"i? "digraph"i [name] "{" body "}"
body: (statement | ";" | ",")*
?statement: operand ("->" operand)* attributes  -> chain
          | (GRAPH | NODE | EDGE) attributes    -> defaults
          | name "=" name                       -> setting
?operand: name | name ":" name (":" name)?      -> port
        | ("subgraph"i name?)? "{" body "}"     -> subgraph
attributes: ("[" (name "=" name | ";" | ",")* "]" | ONE_NUMBER)*
name: WORD | HTML | QUOTED ("+" QUOTED)*
// The commonest list of attributes is one token, not six, since each token costs time.
ONE_NUMBER: /\[\w+ ?= ?([\d.]+|"[\d.]+")\];?/
GRAPH: "graph"i
NODE: "node"i
EDGE: "edge"i
WORD: /-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?(?![\w.])|[\w\x80-\U0010ffff][\w.\x80-\U0010ffff]*/
QUOTED: /"[^"\\]*(\\[\s\S][^"\\]*)*"/
HTML: /<[^<>]*(<[^<>]*>[^<>]*)*>/
%ignore /\s+|(\/\/|#)[^\n]*|\/\*[\s\S]*?\*\//
"""

Attributes: TypeAlias = dict[str, str]


class _Chain(NamedTuple):
    """A job, or edges from each operand to the next. An operand is a name or a subgraph's statements."""

    operands: list[str | list[_Chain | _Defaults]]
    attributes: Attributes


class _Defaults(NamedTuple):
    kind: str
    attributes: Attributes


class _Statements:
    """Lark calls these as it completes each rule, so that no parse tree is built."""

    def name(self, parts: list[str]) -> str:
        if parts[0][0] != '"':
            return str(parts[0])
        text = "".join([part[1:-1] for part in parts])
        return re.sub(r'\\(?:\r?\n|(["\\]))', r"\1", text) if "\\" in text else text

    def attributes(self, parts: list[str]) -> Attributes:
        words = [word for part in parts for word in _words(part)]
        return dict(zip(map(str.lower, words[::2]), words[1::2], strict=True))

    def chain(self, parts: list[Any]) -> _Chain:
        return _Chain(parts[:-1], parts[-1])

    def defaults(self, parts: list[Any]) -> _Defaults:
        return _Defaults(parts[0].lower(), parts[1])

    def setting(self, parts: list[str]) -> _Defaults:
        return _Defaults("graph", self.attributes(parts))

    def port(self, parts: list[str]) -> str:
        return parts[0]

    def body(self, parts: list[Any]) -> list[Any]:
        return parts

    def subgraph(self, parts: list[Any]) -> list[Any]:
        return parts[-1]

    start = subgraph


def _words(part: str) -> list[str]:
    """A name is a plain string by now; only ONE_NUMBER is still one of Lark's tokens."""
    return [part] if type(part) is str else re.findall(r"[\w.]+", part)


@cache
def _parser() -> Lark:
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Statements())


def _parse(text: str) -> Any:
    from lark import UnexpectedInput

    try:
        return _parser().parse(text)
    except UnexpectedInput as error:
        found = str(getattr(error, "token", None) or getattr(error, "char", ""))[:40]
        if found.lower() == "graph" or found == "-":
            raise InputError(f"line {error.line}: dependencies need a `digraph`, with `->` edges") from None
        cause = f"unexpected {found!r}" if found else "the file ends too soon"
        raise InputError(f"line {error.line}: not valid DOT: {cause}") from None


class _Graph:
    """The jobs and edges that statements declare, each with the defaults in force at its first mention."""

    def __init__(self) -> None:
        self.jobs: dict[str, Attributes] = {}
        self.edges: list[tuple[str, str, Attributes]] = []

    def declare(self, statements: list[_Chain | _Defaults], defaults: dict[str, Attributes]) -> list[str]:
        """Carry out one scope's statements, updating its `defaults`. Returns the jobs that it mentions."""
        mentioned = []
        for statement in statements:
            if isinstance(statement, _Defaults):
                defaults[statement.kind] = defaults[statement.kind] | statement.attributes
                continue
            groups = [self._operand(operand, defaults) for operand in statement.operands]
            if len(groups) == 1 and isinstance(name := statement.operands[0], str):
                self.jobs[name] = self.jobs[name] | statement.attributes
            for tails, heads in pairwise(groups):
                check_size(dependencies=len(self.edges) + len(tails) * len(heads))
                attributes = defaults["edge"] | statement.attributes
                self.edges += [(tail, head, attributes) for tail, head in product(tails, heads)]
            mentioned += [name for group in groups for name in group]
        return list(dict.fromkeys(mentioned))

    def _operand(self, operand: str | list[_Chain | _Defaults], defaults: dict[str, Attributes]) -> list[str]:
        if not isinstance(operand, str):
            return self.declare(operand, dict(defaults))
        self.jobs.setdefault(operand, defaults["node"])
        return [operand]


def read_dot(text: str) -> Draft:
    graph, defaults = _Graph(), dict[str, Attributes](graph={}, node={}, edge={})
    try:
        graph.declare(_parse(text), defaults)
    except RecursionError:
        raise InputError("the subgraphs are nested too deeply") from None
    jobs = [_job(name, attributes) for name, attributes in graph.jobs.items()]
    edges = [_dependency(*edge) for edge in graph.edges]
    return read_dict(_platform(defaults["graph"]) | {"jobs": jobs, "dependencies": edges})


def _job(name: str, attributes: Attributes) -> dict[str, Any]:
    release = to_number(attributes.get("release", "0"), f"the release time of job {name!r}")
    if "times" in attributes:
        return {"id": name, "time": decode_json(attributes["times"], dict[str, float]), "release": release}
    for key in TIME_KEYS:
        if key in attributes:
            time = to_number(attributes[key], f"the time of job {name!r}")
            return {"id": name, "time": time, "release": release}
    raise InputError(f"job {name!r} has no time: give it one, as in [Weight=5]")


def _dependency(source: str, target: str, attributes: Attributes) -> dict[str, Any]:
    for key in DATA_KEYS:
        if key in attributes:
            data = to_number(attributes[key], f"the data from {source!r} to {target!r}")
            return {"from": source, "to": target, "data": data}
    if re.fullmatch(r"\s*\d[\d.]*\s*", label := attributes.get("label", "")):
        raise InputError(f"edge {source!r} -> {target!r} has the label {label} but no Weight: add its Weight")
    return {"from": source, "to": target}


def _platform(attributes: Attributes) -> dict[str, Any]:
    system = re.fullmatch(r"Homogeneous-(\d{1,18})", attributes.get("targetsystem", ""), re.IGNORECASE)
    if "platform" in attributes:
        platform = decode_json(attributes["platform"], dict[str, Any])
        if system and len(read_dict(platform | {"jobs": []}).nodes or ()) != int(system[1]):
            raise InputError("`TargetSystem` and `platform` disagree on the number of nodes; remove one")
        return platform
    if system is None:
        return {}
    check_size(nodes=int(system[1]))
    return {"nodes": [{"id": name} for name in numbered("N", int(system[1]))]}


def write_dot(scenario: Scenario) -> bytes:
    """Sinnen's attributes where they suffice. What they cannot hold goes into attributes of our own."""
    form = to_dict(scenario)
    jobs, edges = form.pop("jobs"), form.pop("dependencies")
    lines = [f"digraph {_quoted(scenario.name)} {{"]
    if "links" not in form and "bandwidth" not in form and (scenario.speed == 1).all():
        lines += [] if len(scenario.times.node) else [f'  TargetSystem="Homogeneous-{len(scenario.nodes)}";']
    lines.append(f"  platform={_value(form)};")
    for job in jobs:
        key = "times" if isinstance(job["time"], dict) else "Weight"
        release = f", release={_value(job['release'])}" if "release" in job else ""
        lines.append(f"  {_quoted(job['id'])} [{key}={_value(job['time'])}{release}];")
    for edge in edges:
        weight = _value(edge.get("data", 0))
        lines.append(f"  {_quoted(edge['from'])} -> {_quoted(edge['to'])} [Weight={weight}];")
    return "\n".join([*lines, "}\n"]).encode()


def _value(value: object) -> str:
    return str(value) if isinstance(value, int) else _quoted(msgspec.json.encode(value).decode())


def _quoted(text: str) -> str:
    """Graphviz limits the length of a quoted string, so a long one is written as a sum of several."""
    pieces = [text[begin : begin + 2000] for begin in range(0, len(text) or 1, 2000)]
    return " + ".join('"' + piece.replace("\\", "\\\\").replace('"', '\\"') + '"' for piece in pieces)
