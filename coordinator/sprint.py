"""The market's loop, compiled, for a single host in this process.

The steps are those of `rounds` and of the node agent, in the same order; only the messages between them are
left out. Worlds do not interact between selections, so each runs on its own, and threads share them out.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.agents.learners import Mind, learn_critical, own_time, settle
from bidspan.agents.stall import Stall, begin, bid, hear
from bidspan.coordinator.board import Board, award, next_job, post
from bidspan.coordinator.standings import Standings
from bidspan.protocols.course import Course, Courses
from bidspan.protocols.critical import ESTIMATE, Rules, keeps, next_side, take_stance
from bidspan.protocols.draws import episode_key
from bidspan.scenarios.arrays import Floats, Integers
from bidspan.scenarios.compiled import inlined, kernel


class Laps(NamedTuple):
    """The `makespans` by world and episode of one sprint; and per world, its first best episode's `runs` and
    `side`, kept only if its makespan is below `to_beat`.
    """

    makespans: Integers
    to_beat: Integers
    runs: Any
    side: Integers


@kernel
def auction(board: Board, stall: Stall, course: Course, world: int, estimate: Floats, shuffled: bool) -> None:
    post(board, course, world, estimate, stall.stance[world].key, shuffled)
    for _ in range(len(estimate)):
        job = next_job(board, world)
        _, node, start, finish = bid(stall, course, world, job, board.progress[world].clock)
        award(board, course, world, job, node, start, finish)
        hear(stall, world, job, node, start, finish)


@kernel
def auction_worlds(
    first: int, end: int, board: Board, stall: Stall, courses: Courses, estimates: Floats
) -> None:
    for world in range(first, end):
        auction(board, stall, courses[0], world, estimates[world], len(estimates) > 0)


@kernel
def sprint_worlds(
    first: int,
    end: int,
    board: Board,
    stall: Stall,
    mind: Mind,
    courses: Courses,
    rules: Rules,
    standings: Standings,
    key: int,
    episode: int,
    laps: Laps,
) -> None:
    """Whole episodes of `critical`, from `episode` on."""
    yes = end > first  # A literal True would compile each callee a second time.
    for world in range(first, end):
        for lap in range(laps.makespans.shape[1]):
            draws, side = episode_key(key, episode + lap, world), int(np.int64(standings.mirrored[world]))
            begin(stall, world, draws, side)
            take_stance(rules, stall.stance[world], episode + lap, world)
            auction(board, stall, courses[side], world, mind.notes[ESTIMATE, world], not yes)
            makespan = laps.makespans[world, lap] = board.progress[world].makespan
            _keep_if_best(laps, world, side, makespan, board.runs[world])
            kept = keeps(rules, draws, episode + lap, makespan, standings.kept[world])
            if kept:
                standings.kept[world] = makespan
                own_time(stall, mind.books, world)
                settle(stall, mind, courses, world, yes, yes, 1.0)
            learn_critical(rules, stall, mind, world, kept, standings.kept[world])
            standings.mirrored[world] = next_side(rules, side)


@inlined
def _keep_if_best(laps: Laps, world: int, side: int, makespan: int, runs: Any) -> None:
    if makespan < laps.to_beat[world]:
        laps.to_beat[world], laps.side[world] = makespan, side
        for job in range(len(runs)):
            laps.runs[world, job] = runs[job]
