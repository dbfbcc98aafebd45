"""The timing rules applied to whole arrays of jobs, for bounds and for reading a finished plan."""

from typing import Any

import numpy as np

from bidspan.scenarios.support.arrays import Indices, Integers, rows, signed
from bidspan.scenarios.support.compiled import kernel
from bidspan.scenarios.timing.calendars import Calendars, moment_of, work_from, worked
from bidspan.scenarios.timing.engine import Constraints, calendars_for
from bidspan.scenarios.timing.graph import Graph, Plan
from bidspan.scenarios.timing.setups import Setups, setup_time


def in_order(graph: Graph, plan: Plan) -> Integers:
    """The jobs by start and finish. Ties follow the plan's sequence, or else the graph's order."""
    rank = np.empty(len(plan.node), np.int64)
    rank[graph.order if plan.sequence is None else plan.sequence] = np.arange(len(rank))
    return np.lexsort((rank, plan.finish, plan.start))


def ranks_after_inputs(graph: Graph, order: Integers) -> Integers:
    """Each job's place in the order, raised to that of its inputs where it would come before them."""
    rank = np.argsort(order)
    source = rows(graph.successors.start)
    while np.any(rank[graph.successors.job] < rank[source]):
        np.maximum.at(rank, graph.successors.job, rank[source])
    return rank


def has_calendars(calendars: Calendars) -> bool:
    return bool(len(calendars.windows))


def work_spans(
    calendars: Calendars, calendar: Any, ready: Any, time: Any, pause: Any = True
) -> tuple[Integers, Integers]:
    """`work_from` for arrays, which are broadcast: the starts and the finishes."""
    calendar, start, time, pause = (
        np.array(each, np.int64) for each in np.broadcast_arrays(calendar, ready, time, pause)
    )
    finish = start + time
    if has_calendars(calendars):
        _work(calendars, calendar, time, pause, start, finish)
    return start, finish


def job_spans(
    constraints: Constraints, job: Any, node: Any, ready: Any, time: Any
) -> tuple[Integers, Integers]:
    """The earliest starts and finishes of jobs on nodes, as far as the calendars decide them."""
    calendar = calendars_for(constraints, job, node)
    return work_spans(constraints.calendars, calendar, ready, time, constraints.jobs["pause"][job])


def work_done(constraints: Constraints, job: Any, node: Any, start: Any, finish: Any) -> Integers:
    """The working time that each job gets on its node between two moments."""
    calendar = calendars_for(constraints, job, node)
    calendars = constraints.calendars
    return readings(calendars, calendar, finish) - readings(calendars, calendar, start)


def readings(calendars: Calendars, calendar: Any, moment: Any) -> Integers:
    """`worked` for arrays, which are broadcast."""
    calendar, reading = (np.array(each, np.int64) for each in np.broadcast_arrays(calendar, moment))
    if has_calendars(calendars):
        _read(calendars, calendar, reading)
    return reading


def setups_in(calendars: Calendars, setups: Setups, order: Integers, plan: Plan) -> tuple[Integers, Integers]:
    """When each job's set-up begins, and how long it takes.

    One with a crew begins with the crew's first stint. Any other ends as late as it can: as the job starts.
    Of the jobs of an oven's load, only the first is set up for.
    """
    begin = plan.start.astype(np.int64)
    time = np.zeros(len(order), np.int64)
    if (setups.table >= 0).any():
        queues = order[np.argsort(plan.node[order], kind="stable")]
        together = (np.diff(plan.node[queues]) == 0) & (np.diff(plan.start[queues]) == 0)
        joined = queues[1:][together & (plan.start < plan.finish)[queues[:-1]]]
        order = order[~np.isin(order, joined)]
        _set_up(calendars, setups, order, plan.node.astype(np.int32), setups.initial.copy(), begin, time)
    if plan.crew is not None:
        job, _, stint_begin, _ = plan.crew.T
        first_stint = plan.start.copy()
        np.minimum.at(first_stint, job, stint_begin)
        begin = np.where(first_stint < plan.start, first_stint, begin)
    return begin, time


@kernel
def _work(
    calendars: Calendars,
    calendar: Integers,
    time: Integers,
    pause: Integers,
    start: Integers,
    finish: Integers,
) -> None:
    for i in range(len(calendar)):
        start[i], finish[i] = work_from(calendars, calendar[i], start[i], time[i], pause[i] != 0)


@kernel
def _read(calendars: Calendars, calendar: Integers, moment: Integers) -> None:
    for i in range(len(calendar)):
        moment[i] = worked(calendars, calendar[i], moment[i])


@kernel
def _set_up(
    calendars: Calendars,
    setups: Setups,
    order: Integers,
    nodes: Indices,
    state: Indices,
    begin: Integers,
    time: Integers,
) -> None:
    for job in order:
        node = signed(nodes[job])
        time[job] = setup_time(setups, node, signed(state[node]), signed(setups.family[job]))
        state[node] = setups.family[job]
        if time[job]:
            begin[job] = moment_of(calendars, node, worked(calendars, node, begin[job]) - time[job])
