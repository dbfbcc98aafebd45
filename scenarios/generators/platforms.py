"""Which nodes are linked. Any number of nodes will do: a mesh or a hypercube may be incomplete."""

import math
from collections.abc import Callable
from typing import TypeAlias

Pairs: TypeAlias = list[tuple[int, int]]


def full(_: int) -> Pairs:
    """With no links listed, all pairs are linked."""
    return []


def ring(nodes: int) -> Pairs:
    return [(node, (node + 1) % nodes) for node in range(nodes) if nodes > 1]


def mesh(nodes: int) -> Pairs:
    """Rows of the nearest square, without wrapping round."""
    width = math.isqrt(nodes - 1) + 1
    across = [(node - 1, node) for node in range(nodes) if node % width]
    return across + [(node - width, node) for node in range(width, nodes)]


def star(nodes: int) -> Pairs:
    return [(0, node) for node in range(1, nodes)]


def hypercube(nodes: int) -> Pairs:
    return [
        (node ^ 1 << bit, node)
        for node in range(nodes)
        for bit in range(node.bit_length())
        if node >> bit & 1
    ]


PLATFORMS: dict[str, Callable[[int], Pairs]] = {
    platform.__name__: platform for platform in (full, ring, mesh, star, hypercube)
}
