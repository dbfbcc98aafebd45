"""The shapes of graphs, in which every edge leads to a higher number.

A shape that comes only in certain sizes has at most the jobs asked for, unless even its smallest has more.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bidspan.scenarios.support.arrays import Floats, Integers, offsets, rows

MEAN_WORK = 50


class Shape(NamedTuple):
    """The work of each job, and the two ends of each edge."""

    work: Floats
    source: Integers
    target: Integers


def _random_work(jobs: int, random: Generator) -> Floats:
    return random.integers(1, 2 * MEAN_WORK, jobs).astype(np.float64)


def _from_pairs(work: list[float], pairs: list[tuple[int, int]]) -> Shape:
    """A shape from relative amounts of work, which are scaled to MEAN_WORK, and (source, target) pairs."""
    source, target = np.array(pairs, np.int64).reshape(-1, 2).T
    scaled = np.array(work) * MEAN_WORK / np.mean(work)
    return Shape(np.maximum(1, np.rint(scaled)), source, target)


def _largest_size(jobs: int, jobs_at_size: Callable[[int], int], smallest: int) -> int:
    """The largest size whose graph has no more than `jobs`, but at least the `smallest`."""
    size = smallest
    while jobs_at_size(size + 1) <= jobs:
        size += 1
    return size


def layered(jobs: int, random: Generator) -> Shape:
    """Layers of about sqrt(jobs) jobs.

    A job depends on one job of the layer above it, and on up to two more from the three layers above it.
    """
    width = math.isqrt(jobs)
    enough_layers = 2 * width + 5
    layer_start = offsets(random.integers(width - width // 2, width + width // 2 + 1, enough_layers))
    layer_start = np.append(layer_start[layer_start < jobs], jobs)

    dependent = np.arange(layer_start[1], jobs)  # All jobs but those of the first layer.
    layer = rows(layer_start)[dependent]
    first_source = random.integers(layer_start[layer - 1], layer_start[layer])
    extra_edges = random.integers(0, 3, len(dependent))
    extra_layer = np.repeat(layer, extra_edges)
    extra_source = random.integers(layer_start[np.maximum(extra_layer - 3, 0)], layer_start[extra_layer])

    source = np.concatenate((first_source, extra_source))
    target = np.concatenate((dependent, np.repeat(dependent, extra_edges)))
    source, target = np.divmod(np.unique(source * jobs + target), jobs)  # Drops edges that were drawn twice.
    return Shape(_random_work(jobs, random), source, target)


def fork_join(jobs: int, random: Generator) -> Shape:
    """Stages of about 2 sqrt(jobs) parallel jobs, with one job before, between and after them."""
    stages = max(1, math.isqrt(jobs) // 2)
    joins = np.unique(np.linspace(0, jobs - 1, stages + 1).astype(np.int64))
    parallel = np.setdiff1d(np.arange(jobs), joins)
    stage = np.searchsorted(joins, parallel)
    before_empty_stage = joins[:-1][np.diff(joins) == 1]  # These lead straight to the next join.
    source = np.concatenate((joins[stage - 1], parallel, before_empty_stage))
    target = np.concatenate((parallel, joins[stage], before_empty_stage + 1))
    return Shape(_random_work(jobs, random), source, target)


def out_tree(jobs: int, random: Generator) -> Shape:
    """A binary tree whose root runs first."""
    child = np.arange(1, jobs)
    return Shape(_random_work(jobs, random), (child - 1) // 2, child)


def in_tree(jobs: int, random: Generator) -> Shape:
    """A binary tree whose root runs last."""
    work, parent, child = out_tree(jobs, random)
    return Shape(work, jobs - 1 - child, jobs - 1 - parent)


def gauss(jobs: int, _: Generator) -> Shape:
    """Gaussian elimination of m columns: at each step a pivot, then an update of every later column."""
    columns = _largest_size(jobs, lambda m: (m * m + m - 2) // 2, smallest=2)
    work: list[float] = []
    pairs = []
    latest_job: dict[int, int] = {}  # By column.
    for step in range(columns - 1):
        pivot = len(work)
        for column in range(step, columns):
            job = len(work)
            if job == pivot:
                work.append(columns - step)
            else:
                work.append(2 * (columns - step))
                pairs.append((pivot, job))
            if column in latest_job:
                pairs.append((latest_job[column], job))
            latest_job[column] = job
    return _from_pairs(work, pairs)


def fft(jobs: int, random: Generator) -> Shape:
    """A binary tree of recursive calls down to 2^k points, then k levels of butterflies."""
    levels = _largest_size(jobs, lambda k: (k + 2) * 2**k - 1, smallest=1)
    points = 2**levels
    calls = out_tree(2 * points - 1, random)

    # A butterfly needs two jobs of the row above: that of its own point, and that of a partner point.
    level, point = np.divmod(np.arange(levels * points), points)
    row_above = points - 1 + level * points
    butterfly = row_above + points + point
    partner = point ^ (1 << level)
    source = np.concatenate((calls.source, row_above + point, row_above + partner))
    target = np.concatenate((calls.target, butterfly, butterfly))

    row_widths = [2**depth for depth in range(levels + 1)] + [points] * levels
    work = np.repeat(_random_work(len(row_widths), random), row_widths)  # A row's jobs have equal work.
    return Shape(work, source, target)


def cholesky(jobs: int, _: Generator) -> Shape:
    """Tiled Cholesky factorisation. POTRF, TRSM, SYRK and GEMM cost 1 : 3 : 3 : 6."""
    tiles = _largest_size(jobs, lambda t: t * (t + 1) * (t + 2) // 6, smallest=1)
    work: list[float] = []
    pairs = []
    last_writer: dict[tuple[int, int], int] = {}

    def add_job(cost: int, writes: tuple[int, int], reads: list[tuple[int, int]]) -> None:
        job = len(work)
        work.append(cost)
        for tile in {writes, *reads}:
            if tile in last_writer:
                pairs.append((last_writer[tile], job))
        last_writer[writes] = job

    for k in range(tiles):
        add_job(1, writes=(k, k), reads=[])  # POTRF
        for i in range(k + 1, tiles):
            add_job(3, writes=(i, k), reads=[(k, k)])  # TRSM
            for j in range(k + 1, i):
                add_job(6, writes=(i, j), reads=[(i, k), (j, k)])  # GEMM
            add_job(3, writes=(i, i), reads=[(i, k)])  # SYRK
    return _from_pairs(work, sorted(pairs))


def chains(lengths: Integers, random: Generator) -> Shape:
    """Independent chains of these lengths."""
    chain = rows(offsets(lengths))
    source = np.flatnonzero(chain[:-1] == chain[1:])
    return Shape(_random_work(len(chain), random), source, source + 1)


GRAPHS: dict[str, Callable[[int, Generator], Shape]] = {
    "layered": layered,
    "fork-join": fork_join,
    "out-tree": out_tree,
    "in-tree": in_tree,
    "gauss": gauss,
    "fft": fft,
    "cholesky": cholesky,
}
