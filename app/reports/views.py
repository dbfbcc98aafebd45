"""The schedules in a result that can be drawn: the best one, and those that faults left behind."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from bidspan.reports.words import best_title, number, verdict
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.result.data import Disruption, Period, ResultData
from bidspan.scenarios.schedule import Placement, makespan
from bidspan.scenarios.support.arrays import Floats, Integers


class Outage(NamedTuple):
    """A stretch of time in which a node is away."""

    node: str
    start: float
    finish: float


class View(NamedTuple):
    """One Gantt chart. Only the `best` one has a critical path and dependencies."""

    title: str
    schedule: list[Placement]
    lost: list[Placement]
    """Work that was cut off when its node left."""
    outages: list[Outage]
    end: float
    best: bool = False


class Bars(NamedTuple):
    """The bars of a chart, as an array for each field."""

    node: Integers
    start: Floats
    finish: Floats


def all_nodes(result: ResultData) -> list[str]:
    """The nodes that took part at any time; `result.nodes` are those that were left at the end."""
    platforms = sorted([result.nodes, *(period.nodes for period in result.periods)], key=len, reverse=True)
    left_or_joined = [fault.node for fault in result.faults if fault.kind in ("leave", "join")]
    return list(dict.fromkeys(chain(*platforms, left_or_joined)))


def bars(nodes: list[str], rows: Sequence[Placement | Outage]) -> Bars:
    """The rows as bars, each with the place of its node among the `nodes`."""
    place_of = {node: place for place, node in enumerate(nodes)}
    return Bars(
        np.array([place_of[row.node] for row in rows], np.int64),
        np.array([row.start for row in rows], np.float64),
        np.array([row.finish for row in rows], np.float64),
    )


def critical_places(result: ResultData) -> list[int]:
    """The places in the schedule of the jobs on the critical path. Both lists are in order of start."""
    critical = set(result.critical_path)
    return [place for place, row in enumerate(result.schedule) if row.job in critical]


def best_view(result: ResultData) -> View:
    outages = _absent(result, result.nodes, result.makespan) + _lost_in_replans(result)
    title = f"{best_title(result)}: {verdict(result)}"
    return View(title, result.schedule, lost=[], outages=outages, end=result.makespan, best=True)


def all_views(result: ResultData) -> Iterator[View]:
    yield best_view(result)
    for disruption in result.disruptions:
        yield _disruption_view(result, disruption)
    if len(result.periods) > 1:
        for period in result.periods:
            yield _period_view(result, period)


def view_at(result: ResultData, episode: int) -> View:
    """The episode itself if a fault cut into it, else the best schedule of the period around it."""
    for disruption in result.disruptions:
        if disruption.episode == episode:
            return _disruption_view(result, disruption)
    for period in result.periods:
        if period.first_episode <= episode <= period.last_episode:
            return _period_view(result, period)
    raise InputError(f"the result holds no schedule for episode {episode}")


def _period_view(result: ResultData, period: Period) -> View:
    episodes = f"{period.first_episode} to {period.last_episode}"
    title = f"Best of episodes {episodes}: makespan {number(period.makespan)}"
    outages = _absent(result, period.nodes, period.makespan)
    return View(title, period.schedule, lost=[], outages=outages, end=period.makespan)


def _disruption_view(result: ResultData, disruption: Disruption) -> View:
    end = makespan(disruption.schedule + disruption.lost)
    title_parts = [f"Episode {disruption.episode}"]
    outages = []
    for fault in result.faults:
        if fault.episode != disruption.episode or fault.kind not in ("leave", "join") or not fault.time:
            continue
        title_parts.append(f"{fault.node} {fault.kind}s at {number(fault.time)}")
        moment = min(fault.time, end)
        if fault.kind == "leave":
            outages.append(Outage(fault.node, moment, end))
        else:
            outages.append(Outage(fault.node, 0, moment))

    # The nodes that did not take part at all are those that are also missing from the episode after.
    periods_begun = [period for period in result.periods if period.first_episode <= disruption.episode + 1]
    if periods_begun:
        present = [*periods_begun[-1].nodes]
        present += [outage.node for outage in outages]
        present += [row.node for row in disruption.schedule]
        outages += _absent(result, present, end)
    title = f"{', '.join(title_parts)}: makespan {number(end)}"
    return View(title, disruption.schedule, disruption.lost, outages, end)


def _lost_in_replans(result: ResultData) -> list[Outage]:
    """A node that a replan did without keeps its past, and is away from then on."""
    outages = []
    for node in result.lost:
        if node in result.nodes:
            since = result.lost_at.get(node, result.replanned_at or 0)
            outages.append(Outage(node, min(since, result.makespan), result.makespan))
    return outages


def _absent(result: ResultData, present: list[str], end: float) -> list[Outage]:
    """An outage from 0 to `end` for every node that is not `present`."""
    there = set(present)
    return [Outage(node, 0, end) for node in all_nodes(result) if node not in there]
