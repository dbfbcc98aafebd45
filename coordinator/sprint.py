"""The market's loop, compiled, for a single host in this process.

The steps are those of `rounds` and of the node agent, in the same order; only the messages between them are
left out. Worlds do not interact between selections, so each runs on its own, and threads share them out.
"""

from typing import Any, NamedTuple

from bidspan.agents.learners import Office, learn, own_time, prepare, settle
from bidspan.agents.stall import Stall, begin, bid, hear
from bidspan.coordinator.board import Board, award, next_job, post
from bidspan.coordinator.standings import Standings
from bidspan.protocols.course import Course, Courses
from bidspan.protocols.critical import Rules, keeps, next_side
from bidspan.protocols.draws import episode_key
from bidspan.protocols.memory import ESTIMATE, ONWARD
from bidspan.scenarios.arrays import Floats, Integers, signed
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
def auction(board: Board, stall: Stall, course: Course, world: int, notes: Floats, shuffled: bool) -> None:
    estimate, onward = notes[ESTIMATE, world], notes[min(ONWARD, len(notes) - 1), world]
    post(board, course, world, estimate, stall.stance[world].key, shuffled)
    for _ in range(len(estimate)):
        job = next_job(board, world)
        tag = estimate[job], onward[job]
        _, node, start, finish = bid(stall, course, world, job, board.progress[world].clock, tag)
        award(board, course, world, job, node, start, finish)
        hear(stall, world, job, node, start, finish)


@kernel
def auction_worlds(first: int, end: int, board: Board, stall: Stall, courses: Courses, notes: Floats) -> None:
    for world in range(first, end):
        auction(board, stall, courses[0], world, notes, True)


@kernel
def sprint_worlds(
    first: int,
    end: int,
    board: Board,
    stall: Stall,
    office: Office,
    courses: Courses,
    rules: Rules,
    standings: Standings,
    key: int,
    episode: int,
    laps: Laps,
) -> None:
    """Whole episodes of `critical`, from `episode` on."""
    for world in range(first, end):
        for lap in range(laps.makespans.shape[1]):
            draws, side = episode_key(key, episode + lap, world), signed(standings.mirrored[world])
            begin(stall, world, draws, side)
            prepare(rules, stall, world, episode + lap, standings.kept[world])
            auction(board, stall, courses[side], world, stall.memory.notes, False)
            makespan = laps.makespans[world, lap] = board.progress[world].makespan
            _keep_if_best(laps, world, side, makespan, board.runs[world])
            kept = keeps(rules, draws, world, makespan, standings.kept[world])
            if kept:
                standings.kept[world] = makespan
                own_time(stall, office.books, world)
                settle(stall, office, courses, world, True, True, 1.0)
            learn(rules, stall, office.books, courses, world, kept, standings.kept[world])
            standings.mirrored[world] = next_side(rules, side)


@inlined
def _keep_if_best(laps: Laps, world: int, side: int, makespan: int, runs: Any) -> None:
    if makespan < laps.to_beat[world]:
        laps.to_beat[world], laps.side[world] = makespan, side
        for job in range(len(runs)):
            laps.runs[world, job] = runs[job]
