"""Trials under the general perception. Each step places one job, so a frozen trial is a single pass.

A chain of discounted updates cannot span hundreds of jobs, and its payoffs would depend on the graph's size.
So the explore trial forks off a finished pass at one step, and lets the policy finish the schedule after each
action offered there. An action's payoff is half the reward, plus what it gains on the first action.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.xcs.board import WORLD, Board, close
from bidspan.protocols.xcs.cycle import (
    EXPLORE,
    best_action,
    complete,
    gather,
    predict,
    random_action,
    reinforce,
)
from bidspan.protocols.xcs.parameters import REWARD
from bidspan.protocols.xcs.population import ACTION, MATCH, Xcs, chance
from bidspan.protocols.xcs.survey import ACTIONS, BITS, BLOCKED, DEFER, EARLIEST, Desk, look, survey
from bidspan.scenarios.arrays import signed
from bidspan.scenarios.compiled import called, inlined, kernel, spliced
from bidspan.scenarios.problem import NEVER
from bidspan.scenarios.timing.timeline import clear, occupy

SPAN = 2.0
"""A gain of this many mean job times earns the whole reward, and such a loss earns nothing."""
TOLL = 0.04
"""What leaving the first action costs, in mean job times. Actions that are harmless once add up to harm."""
DETOURS = 2.0
"""The mean number of random actions in a pass that wanders."""

_FORK_WEIGHTS = (1.0, 8.0, 3.0, 3.0, 3.0, 0.0, 0.0)
"""How much each action draws forks to the steps that offer it. The last two are offered nearly always."""
_MEMO = np.dtype([("epoch", np.int64), ("predictions", np.float64, len(ACTIONS))])
_START, _FREE = signed(0), signed(-1)


class Habits(NamedTuple):
    """`memo[s]` holds situation s's prediction array, if its epoch is that of the last entry.

    A schedule costs its makespan, with a share of `flow` replaced by twice the mean finish time.
    """

    memo: Any
    flow: float


def new_habits(flow: float) -> Habits:
    return Habits(np.zeros(2 ** len(BITS) + 1, _MEMO), float(flow))


@kernel
def dispatch(xcs: Xcs, board: Board, desk: Desk, habits: Habits, mode: int, episodes: Any) -> None:
    """Fill in the episodes. Each is a pass by the policy and, when exploring, a fork."""
    for number in range(len(episodes)):
        habits.memo[-1].epoch += 1
        episode, fork = episodes[number], desk.log[-1]
        episode.best, episode.schedules, episode.steps, episode.error = NEVER, 0, len(desk.queue), 0.0
        cost = _pass(xcs, board, desk, habits, episode, _START, _FREE, 0.0)
        episode.policy = episode.best
        if mode == EXPLORE and chance(xcs) < xcs.p_explore:
            cost = _pass(xcs, board, desk, habits, episode, _START, _FREE, DETOURS / len(desk.queue))
        step = _draw_fork(xcs, desk.log) if mode == EXPLORE else _FREE
        if step >= 0:
            _note(fork, fork.action, cost)
            for action in range(len(ACTIONS)):
                if fork.node[action] != BLOCKED and fork.cost[action] < 0:
                    _note(fork, action, _pass(xcs, board, desk, habits, episode, step, action, 0.0))
            episode.error = _learn(xcs, fork, desk.outlook.unit)
        episode.size = xcs.size


@called
def _draw_fork(xcs: Xcs, log: Any) -> int:
    """Draw one of the last pass's steps that had a choice, and copy it to the end of the log. -1 if none."""
    total, chosen = 0.0, -1
    for step in range(len(log) - 1):
        if log[step].situation >= 0:
            weight = 0.0
            for action in range(len(ACTIONS)):
                weight += _FORK_WEIGHTS[action] * _offers(log[step], action)
            total += weight
            if chance(xcs) * total < weight:
                chosen = step
    log[-1] = log[chosen]
    for action in range(len(ACTIONS)):
        log[-1].cost[action] = -1.0
    return chosen


@inlined
def _offers(step: Any, action: int) -> bool:
    """An action is offered only where it differs from the first, so its rules learn from such steps alone."""
    return action == EARLIEST or (step.node[action] != BLOCKED and step.node[action] != step.node[EARLIEST])


@inlined
def _note(fork: Any, taken: int, cost: float) -> None:
    """Record what an action led to, also for the others that stand for the same node."""
    for action in range(len(ACTIONS)):
        if fork.node[action] == fork.node[taken]:
            fork.cost[action] = cost


@spliced
def _learn(xcs: Xcs, fork: Any, unit: float) -> float:
    """Pay the action set of each offered action. Returns the mean error of the prediction array."""
    _offer(xcs, fork)
    predict(xcs)
    complete(xcs)
    xcs.time += 1
    xcs.miss, paid = 0.0, 0
    for action in range(len(ACTIONS)):
        if xcs.offered[action]:
            gain = (fork.cost[EARLIEST] - fork.cost[action]) / unit - TOLL * (action != EARLIEST)
            xcs.expected = xcs.predictions[action]
            gather(xcs, action)
            reinforce(xcs, ACTION, REWARD / 2 * (1 + min(1.0, max(-1.0, gain / SPAN))), True)
            paid += 1
    return xcs.miss / paid


@inlined
def _offer(xcs: Xcs, step: Any) -> None:
    xcs.situations[MATCH, 0] = step.situation
    for action in range(len(ACTIONS)):
        xcs.offered[action] = _offers(step, action)


@called
def _pass(
    xcs: Xcs, board: Board, desk: Desk, habits: Habits, episode: Any, kept: int, forced: int, wander: float
) -> float:
    """Make a schedule and return its cost.

    The first `kept` steps are those of the last pass, and the next takes the `forced` action, if any.
    The others take a random action with probability `wander`, and else the best.
    """
    _reset(board, desk)
    jobs, finishes = len(desk.queue), 0.0
    head = desk.queue[0] if jobs else _FREE
    for number in range(jobs):
        step, rival = desk.log[number], desk.queue[min(number + 1, jobs - 1)]
        if number >= kept:
            survey(board, desk, head)
            look(board, desk, step, head, rival if number + 1 < jobs else _FREE)
            if number == kept and forced >= 0:
                step.action = forced
            else:
                step.action = _choose(xcs, habits.memo, step, wander) if step.situation >= 0 else EARLIEST
            step.job = head
            if step.action == DEFER:
                step.job = rival
                survey(board, desk, rival)
            run, pick = board.runs[step.job], desk.picks[EARLIEST if step.action == DEFER else step.action]
            run.node, run.start, run.finish = pick.node, pick.start, pick.finish
        finishes += _book(board, desk, step.job)
        head = rival if step.job == head else head
    makespan = close(board.runs, board.kept, board.record)
    episode.best, episode.schedules = min(episode.best, makespan), episode.schedules + 1
    return (1 - habits.flow) * makespan + habits.flow * 2 * finishes / max(jobs, 1)


@inlined
def _choose(xcs: Xcs, memo: Any, step: Any, wander: float) -> int:
    """Where no rule speaks for the first action, it still promises its payoff of half the reward."""
    _offer(xcs, step)
    if wander > 0 and chance(xcs) < wander:
        return random_action(xcs)
    known = memo[step.situation]
    if known.epoch != memo[-1].epoch:
        predict(xcs)
        known.epoch = memo[-1].epoch
        for action in range(len(ACTIONS)):
            known.predictions[action] = xcs.predictions[action] if xcs.support[action] > 0 else -1.0
        if xcs.support[EARLIEST] == 0:
            known.predictions[EARLIEST] = REWARD / 2
    for action in range(len(ACTIONS)):
        xcs.predictions[action] = known.predictions[action]
    return best_action(xcs)


@inlined
def _reset(board: Board, desk: Desk) -> None:
    clear(board.lines, WORLD)
    desk.outlook.left, desk.outlook.projected = desk.outlook.total, 0.0
    for job in range(len(desk.jobs)):
        desk.jobs[job].pull, desk.jobs[job].placed = -1, 0


@inlined
def _book(board: Board, desk: Desk, job: int) -> int:
    """Put the job's run on its node's timeline, and return its finish."""
    run, own, outlook, after = board.runs[job], desk.jobs[job], desk.outlook, board.graph.successors
    occupy(board.lines, WORLD, run.node, run.start, run.finish)
    own.placed = 1
    outlook.left -= own.work
    outlook.projected = max(outlook.projected, run.finish + own.rank - own.mean)
    for edge in range(after.start[job], after.start[job + 1]):
        if desk.jobs[after.job[edge]].pull < 0:
            desk.jobs[after.job[edge]].pull = run.node
    return run.finish
