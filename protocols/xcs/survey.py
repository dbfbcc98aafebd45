"""The general perception and its actions, whose number does not depend on the graph or on the platform.

Jobs come up by upward rank. For the job at hand, every action stands for one node, found by a simple
criterion, or for letting the next job go first. Each bit of the perception compares two times, so it reads
the same at any scale.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.baselines.ranks import mean_pace, mean_times, upward_ranks
from bidspan.protocols.xcs.board import WORLD, Board, ranked
from bidspan.scenarios.arrays import Floats, Integers, rows, signed
from bidspan.scenarios.compiled import called, inlined
from bidspan.scenarios.problem import Problem
from bidspan.scenarios.timing.timeline import earliest_start, inputs_ready, usual_ready

EARLIEST, THRIFTY, FRUGAL, HOME, PARTNER, RUNNER_UP, DEFER = map(signed, range(7))
ACTIONS = (
    "run it where it finishes first",
    "run it where its finish plus its expense is least",
    "run it where its finish plus five times its expense is least",
    "run it where most of its data lies",
    "run it beside the other inputs of its main successor",
    "run it where it finishes second",
    "let the next job go first",
)
BITS = (
    ("the job has slack", "the job has no slack"),
    ("the critical path outweighs the load", "the load outweighs the critical path"),
    ("the load is under twice the critical path", "the load is over twice the critical path"),
    ("the load is under half the critical path", "the load is over half the critical path"),
    ("its output takes less time to send than it runs", "its output takes longer to send than it runs"),
    ("it waits for a node", "it waits for nothing but its data"),
    ("a better suited node would save little", "a better suited node would save a quarter of its expense"),
    ("more patience would find a still better node", "more patience would find no better node"),
    ("the node with its data is busy for long", "the node with its data is nearly as early"),
    ("its successor's other inputs are costly to join", "its successor's other inputs are cheap to join"),
    ("one node is clearly the earliest", "a second node is nearly as early"),
    ("the next job is clearly less urgent", "the next job is nearly as urgent"),
    ("the next job's data arrives no sooner", "the next job's data arrives sooner"),
    ("over a quarter of the work remains", "under a quarter of the work remains"),
)
"""What each bit says when it is 0, and when it is 1."""

BLOCKED, LATER = -1, -2
"""In the place of a node: the next job is not ready to go first; it is."""

_STEP = np.dtype(
    [(name, np.int64) for name in ("job", "situation", "action")]
    + [("node", np.int64, len(ACTIONS)), ("cost", np.float64, len(ACTIONS))]
)
_JOB = np.dtype(
    [(name, np.float64) for name in ("rank", "mean", "work", "output")]
    + [(name, np.int64) for name in ("heir", "pull", "placed")]
)
_PICK = np.dtype([("score", np.float64)] + [(name, np.int64) for name in ("node", "start", "finish")])
_OUTLOOK = np.dtype([(name, np.float64) for name in ("left", "total", "projected", "unit")])


class Desk(NamedTuple):
    """What the agent knows of the jobs beyond the board, at mean costs.

    `queue` holds the jobs by falling `rank`. A job's `heir` is its successor on the longest path (or -1), to
    which it sends `output`. Its `pull` is the node of its first placed predecessor (or -1), and `work` its
    time if all nodes shared it. In the outlook, `left` of the `total` work remains, the longest path through
    a placed job is `projected` to end then, and `unit` is the mean job's time.

    `picks[a]` is where action a would run the job at hand, and `held[n]` how much of its data node n has.
    A job's expense on node n is its time there at `price[n]`.
    `log[s]` is step s of the last pass: its situation (-1 with no choice), the node that each action stood
    for, the action taken and the job placed. One more entry holds a fork, and the cost of each action there.
    """

    queue: Integers
    jobs: Any
    outlook: Any
    picks: Any
    price: Floats
    held: Floats
    log: Any


def new_desk(problem: Problem) -> Desk:
    graph, options, nodes = problem
    jobs, outlook = np.zeros(problem.jobs, _JOB), np.zeros(1, _OUTLOOK)[0]
    jobs["rank"], jobs["mean"], jobs["heir"] = upward_ranks(problem), mean_times(problem), -1
    speeds = np.add.reduceat(1 / np.maximum(options.time, 1e-9), options.start[:-1])
    jobs["work"] = np.diff(options.start) / speeds / nodes
    source, output = rows(graph.successors.start), graph.successors.data * mean_pace(problem)
    by_length = np.lexsort((output + jobs["rank"][graph.successors.job], source))
    main = by_length[graph.successors.start[np.unique(source) + 1] - 1]
    jobs["heir"][source[main]], jobs["output"][source[main]] = graph.successors.job[main], output[main]
    outlook["total"], outlook["unit"] = jobs["work"].sum(), max(1.0, jobs["mean"].sum() / max(1, len(jobs)))
    queue = ranked(graph, jobs["rank"])
    return Desk(
        queue,
        jobs,
        outlook,
        np.zeros(DEFER, _PICK),
        _prices(problem, jobs["mean"]),
        np.zeros(nodes),
        np.zeros(len(jobs) + 1, _STEP),
    )


def _prices(problem: Problem, mean: Floats) -> Floats:
    """How fast each node is in general. Nothing is saved by taking up a node that is faster for all jobs."""
    start, node, time = problem.options
    usual, own = (np.bincount(node, weights, problem.nodes) for weights in (mean[rows(start)], time))
    return usual / np.maximum(own, 1)


@called
def survey(board: Board, desk: Desk, job: int) -> None:
    """Find the node that each action stands for. Ties go to the earlier finish, then to the first node."""
    graph, options, picks, inputs = board.graph, board.options, desk.picks, board.graph.predecessors
    for edge in range(inputs.start[job], inputs.start[job + 1]):
        desk.held[board.runs[inputs.job[edge]].node] += inputs.data[edge]
    for action in range(len(picks)):
        picks[action].score = np.inf
    usual, spared = usual_ready(inputs, graph.pace, board.runs, job, graph.release[job])
    heir = desk.jobs[job].heir
    pull = desk.jobs[heir].pull if heir >= 0 else -1
    for option in range(options.start[job], options.start[job + 1]):
        node, time, ready = int(np.int64(options.node[option])), options.time[option], usual
        if node == spared or len(graph.pace) > 1:
            ready = inputs_ready(inputs, graph.pace, board.runs, job, node, graph.release[job])
        start = earliest_start(board.lines, WORLD, node, ready, time)
        finish = start + time
        if finish < picks[EARLIEST].score:
            picks[RUNNER_UP] = picks[EARLIEST]
        else:
            _consider(picks[RUNNER_UP], float(finish), node, start, finish)
        _consider(picks[EARLIEST], float(finish), node, start, finish)
        _consider(picks[THRIFTY], finish + time * desk.price[node], node, start, finish)
        _consider(picks[FRUGAL], finish + 5 * time * desk.price[node], node, start, finish)
        _consider(picks[HOME], -desk.held[node], node, start, finish)
        _consider(picks[PARTNER], finish - desk.jobs[job].output * (node == pull), node, start, finish)
    if picks[RUNNER_UP].score == np.inf:
        picks[RUNNER_UP] = picks[EARLIEST]
    for edge in range(inputs.start[job], inputs.start[job + 1]):
        desk.held[board.runs[inputs.job[edge]].node] = 0.0


@inlined
def _consider(pick: Any, score: float, node: int, start: int, finish: int) -> None:
    if score < pick.score or (score == pick.score and finish < pick.finish):
        pick.score, pick.node, pick.start, pick.finish = score, node, start, finish


@inlined
def look(board: Board, desk: Desk, step: Any, job: int, rival: int) -> None:
    """Log the choices for a surveyed job, and its situation if it has any. `rival` is the next job, or -1."""
    rival_done = _inputs_done(board, desk, rival) if rival >= 0 else -1
    step.node[DEFER] = LATER if rival_done >= 0 else BLOCKED
    for action in range(DEFER):
        step.node[action] = desk.picks[action].node
    choice = rival_done >= 0 or step.node[RUNNER_UP] != step.node[EARLIEST]
    step.situation = _perceive(desk, job, _inputs_done(board, desk, job), rival, rival_done) if choice else -1


@inlined
def _inputs_done(board: Board, desk: Desk, job: int) -> int:
    """When the job is released and its predecessors have finished; -1 if one of them is not yet placed."""
    inputs, done = board.graph.predecessors, board.graph.release[job]
    for edge in range(inputs.start[job], inputs.start[job + 1]):
        if not desk.jobs[inputs.job[edge]].placed:
            return -1
        done = max(done, board.runs[inputs.job[edge]].finish)
    return done


@inlined
def _perceive(desk: Desk, job: int, done: int, rival: int, rival_done: int) -> int:
    """The situation of a surveyed job, bit by bit as in BITS."""
    own, outlook, first = desk.jobs[job], desk.outlook, desk.picks[EARLIEST]
    time, frugal = first.finish - first.start, desk.picks[FRUGAL]
    expense = time * desk.price[first.node]
    saving = expense - (frugal.finish - frugal.start) * desk.price[frugal.node]
    end = first.finish + own.rank - own.mean
    answers = (
        end >= max(outlook.projected, outlook.total),
        outlook.left > own.rank,
        outlook.left > 2 * own.rank,
        2 * outlook.left > own.rank,
        own.output > time,
        first.start <= done,
        4 * saving > expense,
        desk.picks[THRIFTY].node == frugal.node,
        2 * (desk.picks[HOME].finish - first.finish) < time,
        2 * (desk.picks[PARTNER].finish - first.finish) < own.output,
        8 * (desk.picks[RUNNER_UP].finish - first.finish) < time,
        rival_done >= 0 and 4 * (own.rank - desk.jobs[rival].rank) < own.mean,
        0 <= rival_done < done,
        4 * outlook.left < outlook.total,
    )
    situation = 0
    for bit in range(len(answers)):
        situation |= int(answers[bit]) << bit
    return situation
