"""SAGA's JSON, in which the DAGBench collection is kept."""

import msgspec

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.decoding import decode_json
from bidspan.scenarios.formats.parsed import ParsedScenario
from bidspan.scenarios.support.names import Names


class _Task(msgspec.Struct, gc=False):
    name: str | int
    cost: float


class _Dependency(msgspec.Struct, gc=False):
    source: str | int
    target: str | int
    size: float


class _Node(msgspec.Struct, gc=False):
    name: str | int
    speed: float


class _Edge(msgspec.Struct, gc=False):
    source: str | int
    target: str | int
    speed: float | None


class _TaskGraph(msgspec.Struct):
    tasks: list[_Task]
    dependencies: list[_Dependency]


class _Network(msgspec.Struct):
    nodes: list[_Node]
    edges: list[_Edge]


class _SagaFile(msgspec.Struct):
    task_graph: _TaskGraph
    network: _Network | None = None


def read_saga(text: str) -> ParsedScenario:
    instance = decode_json(text, _SagaFile)
    tasks = instance.task_graph.tasks
    edges = instance.task_graph.dependencies
    jobs = Names([str(task.name) for task in tasks], "job")
    edge_at = "task_graph.dependencies[{}]".format
    source = jobs.numbers([str(edge.source) for edge in edges], edge_at)
    target = jobs.numbers([str(edge.target) for edge in edges], edge_at)
    work = [task.cost for task in tasks]
    data = [edge.size for edge in edges]
    parsed = ParsedScenario(jobs.names, work, dependencies=(source, target, data))
    if instance.network:
        _add_platform(parsed, instance.network)
    return parsed


def _add_platform(parsed: ParsedScenario, network: _Network) -> None:
    nodes = Names([str(node.name) for node in network.nodes], "node")
    links = [edge for edge in network.edges if edge.source != edge.target]  # Within a node, data is free.
    # Speed 0 means no link. If the other direction has one, both stay, and are refused as unequal.
    joined = {frozenset((link.source, link.target)) for link in links if link.speed != 0}
    if links and not joined:
        raise InputError("no route between the nodes: every link has speed 0")
    links = [link for link in links if frozenset((link.source, link.target)) in joined]
    first = nodes.numbers([str(link.source) for link in links], lambda _: "network.edges")
    second = nodes.numbers([str(link.target) for link in links], lambda _: "network.edges")
    parsed.nodes = nodes.names
    parsed.speed = [node.speed for node in network.nodes]
    parsed.links = (first, second, [link.speed or 0.0 for link in links])
