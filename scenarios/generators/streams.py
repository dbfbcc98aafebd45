"""A job shop whose orders keep arriving, after Holthaus and Rajendran."""

import math

import numpy as np
from numpy.random import Generator

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.node_choice import numbered
from bidspan.scenarios.model.data import Dependencies, ListedOrders, Times
from bidspan.scenarios.model.limits import check_size
from bidspan.scenarios.model.uncertainty import Breakdowns, Uncertainty
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.arrays import Indices
from bidspan.scenarios.support.memory import require_memory

LONGEST_TIME = 49


def generate_stream(
    *,
    orders: int = 3000,
    nodes: int = 10,
    load: float = 0.85,
    due_factor: float = 4.0,
    flexibility: int = 1,
    noise: float = 0.0,
    speed_spread: float = 1.0,
    breakdowns: str | tuple[float, float] | None = None,
    seed: int = 0,
) -> Scenario:
    """Each order visits all machines in a random sequence, with whole times from 1 to 49.

    Arrivals are a Poisson process that brings `load` times the work that the machines can do at their true
    speeds, breakdowns aside. An order is due `due_factor` times its work after it arrives. With
    `flexibility`, each step can run on that many machines, in the same time. Hidden speeds are drawn
    log-uniformly from 1 / `speed_spread` to `speed_spread`. `breakdowns` are the mean times up and down.

    >>> generate_stream(orders=5, nodes=3)
    <Scenario stream-5x3-0: 15 jobs, 10 dependencies, 3 nodes>
    """
    for good, rule in (
        (orders >= 1, "--orders must be 1 or more"),
        (nodes >= 1, "--nodes must be 1 or more"),
        (0.001 <= load <= 1000, "--load must lie from 0.001 to 1000, as in 0.85"),
        (0 <= due_factor <= 1000, "--due-factor must lie from 0 to 1000"),
        (1 <= flexibility <= nodes, "--flexibility must lie from 1 to the number of nodes"),
        (1 <= speed_spread <= 100, "--speed-spread must lie from 1 to 100"),
        (seed >= 0, "--seed must be 0 or more"),
    ):
        if not good:
            raise InputError(rule)
    jobs = orders * nodes
    check_size(jobs=jobs, nodes=nodes, options=jobs * flexibility)
    require_memory(jobs * (280 + 21 * flexibility), f"generating {jobs:,} jobs")

    # With separate random streams, a change of one setting leaves the other draws as they were.
    for_routes, for_times, for_arrivals, for_options, for_speeds = np.random.default_rng(seed).spawn(5)
    route = for_routes.random((orders, nodes)).argsort(axis=1).ravel().astype(np.int32)
    time = for_times.integers(1, LONGEST_TIME + 1, (orders, nodes)).astype(np.float64)
    speeds = np.round(np.exp(for_speeds.uniform(-1, 1, nodes) * math.log(speed_spread)), 2)
    mean_gap = (1 + LONGEST_TIME) / 2 / (load * speeds.mean())
    release = np.cumsum(for_arrivals.exponential(mean_gap, orders), dtype=np.float64).round(2)
    due = np.round(release + due_factor * time.sum(axis=1), 2)

    machines = tuple(numbered("M", nodes))
    names = tuple(numbered("O", orders))
    order_of_job = np.repeat(np.arange(orders, dtype=np.int32), nodes)
    source = np.flatnonzero(order_of_job[:-1] == order_of_job[1:]).astype(np.int32)
    hidden = {name: speed for name, speed in zip(machines, speeds.tolist(), strict=True) if speed != 1}
    uncertainty = Uncertainty(float(noise), hidden, read_breakdowns(breakdowns))
    return Scenario(
        name=f"stream-{orders}x{nodes}-{seed}",
        jobs=tuple(f"{name}.{step + 1}" for name in names for step in range(nodes)),
        nodes=machines,
        speed=np.ones(nodes),
        work=np.full(jobs, np.nan),
        times=Times(
            np.arange(jobs + 1, dtype=np.int64) * flexibility,
            _with_alternatives(route, nodes, flexibility, for_options),
            np.repeat(time.ravel(), flexibility),
        ),
        release=release[order_of_job],
        dependencies=Dependencies(source, source + np.int32(1), np.zeros(len(source))),
        orders=ListedOrders(names, release, due, np.ones(orders), order_of_job),
        uncertainty=uncertainty if any(uncertainty) else None,
    )


def _with_alternatives(route: Indices, nodes: int, count: int, random: Generator) -> Indices:
    """For each job in turn, its machine on the route and `count` - 1 others, in ascending order."""
    chosen = route[:, None]
    for taken in range(1, count):
        other = random.integers(nodes - taken, size=len(route), dtype=np.int32)
        for column in chosen.T:  # The n-th machine among those that are not taken yet.
            other += other >= column
        chosen = np.sort(np.column_stack((chosen, other)), axis=1)
    return chosen.ravel()


def read_breakdowns(given: str | tuple[float, float] | None) -> Breakdowns | None:
    if given is None:
        return None
    try:
        up, down = map(float, given.split(",") if isinstance(given, str) else given)
    except (TypeError, ValueError):
        raise InputError(
            f"--breakdowns takes the mean times up and down, as in 2000,150; not {given!r}"
        ) from None
    return Breakdowns(up, down)
