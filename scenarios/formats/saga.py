"""SAGA's JSON, in which the DAGBench collection is kept."""

import msgspec

from bidspan.scenarios.formats.carriers import decode_json
from bidspan.scenarios.formats.draft import Draft, Names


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


class _Instance(msgspec.Struct):
    task_graph: _TaskGraph
    network: _Network | None = None


def read_saga(text: str) -> Draft:
    instance = decode_json(text, _Instance)
    tasks, edges = instance.task_graph.tasks, instance.task_graph.dependencies
    jobs, edge_at = Names([str(task.name) for task in tasks], "job"), "task_graph.dependencies[{}]".format
    source = jobs.numbers([str(edge.source) for edge in edges], edge_at)
    target = jobs.numbers([str(edge.target) for edge in edges], edge_at)
    draft = Draft(
        jobs.names, [task.cost for task in tasks], dependencies=(source, target, [e.size for e in edges])
    )
    if network := instance.network:
        nodes = Names([str(node.name) for node in network.nodes], "node")
        links = [edge for edge in network.edges if edge.source != edge.target]  # Within a node, data is free.
        first = nodes.numbers([str(link.source) for link in links], lambda _: "network.edges")
        second = nodes.numbers([str(link.target) for link in links], lambda _: "network.edges")
        draft.nodes, draft.speed = nodes.names, [node.speed for node in network.nodes]
        draft.links = (first, second, [link.speed or 0.0 for link in links])
    return draft
