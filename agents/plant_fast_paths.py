"""A plant's fast paths, each behind the one call that its broker makes."""

import numpy as np

from bidspan.protocols.search.configs import Annealing
from bidspan.protocols.search.fast_paths import FastPath
from bidspan.protocols.search.lists.energy import EnergyScale
from bidspan.protocols.search.plant.linked_queues import new_linked_queues
from bidspan.protocols.search.plant.load_annealing import anneal_loads
from bidspan.protocols.search.plant.loads import new_load_graph, new_load_rules
from bidspan.protocols.search.plant.no_wait import (
    RigidBlocks,
    Spacing,
    new_rigid_blocks,
    new_spacing,
    reinsert_rigid_blocks,
)
from bidspan.protocols.search.plant.pairs import anneal_pairs, new_pairs
from bidspan.protocols.search.plant.reinsertion import reinsert_blocks
from bidspan.protocols.search.plant.schedule_rows import FINISH, MODE, START
from bidspan.protocols.search.solutions import Solution, solution_with
from bidspan.protocols.search.tasks import SearchProblem, SearchTask, TaskResult
from bidspan.scenarios.objective import Objective
from bidspan.scenarios.support.arrays import Integers
from bidspan.scenarios.timing.blocks import Blocks
from bidspan.scenarios.timing.graph import Plan
from bidspan.scenarios.timing.people import NOBODY
from bidspan.scenarios.timing.plant import Plant


class FastSearch:
    """Turns solutions into the arrays that `schedule_rows` describes, for a kernel to improve, and back."""

    def __init__(self, shared: SearchProblem, plant: Plant, blocks: Blocks) -> None:
        self._problem = shared.problem
        self._plant = plant
        self._blocks = blocks
        self._scale = EnergyScale(shared)

    def improve(self, task: SearchTask, config: Annealing, first: Solution, modes: Integers) -> TaskResult:
        """Go on from a solution that breaks no rule, and whose jobs have these modes."""
        last = np.stack((modes, first.start, first.finish))
        best = last.copy()
        iterations, moves = self._search(task, config, best, last)
        found = self._solution(best)
        return TaskResult(found, found if task.is_last else self._solution(last), iterations, moves)

    def _search(self, task: SearchTask, config: Annealing, best: Integers, last: Integers) -> tuple[int, int]:
        """Overwrite the modes and starts of the two schedules. Returns the iterations and the moves made."""
        raise NotImplementedError

    def _solution(self, schedule: Integers) -> Solution:
        modes = self._plant.modes[schedule[MODE]]
        start = schedule[START].copy()
        finish = self._finishes(schedule)
        crew = np.column_stack((np.arange(len(modes)), modes["person"], start, finish))
        plan = Plan(modes["node"].astype(np.int32), start, finish, crew=crew[modes["person"] != NOBODY])
        return solution_with(plan, Objective(self._problem).cost(finish))

    def _finishes(self, schedule: Integers) -> Integers:
        return schedule[START] + self._plant.modes["time"][schedule[MODE]]


class PairSearch(FastSearch):
    """An iteration is a sweep in each direction."""

    def __init__(self, shared: SearchProblem, plant: Plant, blocks: Blocks) -> None:
        super().__init__(shared, plant, blocks)
        self._pairs = new_pairs(shared.problem, plant)

    def _search(self, task: SearchTask, config: Annealing, best: Integers, last: Integers) -> tuple[int, int]:
        self._pairs.order[:] = np.argsort(-last[START], kind="stable")
        asked = 2 * task.iterations
        weights = self._scale.energy(config, task.stretch, asked, nodes=1)
        sweeps = anneal_pairs(self._pairs, self._problem.graph, weights, asked, task.key, best, last)
        return sweeps // 2, sweeps * self._problem.jobs


class WaitSearch(FastSearch):
    """An iteration takes a few blocks out and puts them back."""

    def __init__(self, shared: SearchProblem, plant: Plant, blocks: Blocks) -> None:
        super().__init__(shared, plant, blocks)
        self._queues = new_linked_queues(shared.problem, plant)

    def _search(self, task: SearchTask, config: Annealing, best: Integers, last: Integers) -> tuple[int, int]:
        self._queues.sides[0].order[:] = np.argsort(last[START], kind="stable")
        weights = self._scale.energy(config, task.stretch, task.iterations, nodes=1)
        steps = reinsert_blocks(
            self._queues, self._problem.options, self._blocks, weights, task.iterations, task.key, best, last
        )
        return steps, steps


class NoWaitSearch(FastSearch):
    """An iteration takes a few blocks out and puts them back, several times."""

    STEPS_PER_ITERATION = 8
    _rigid: tuple[RigidBlocks, Spacing] | None = None

    def _search(self, task: SearchTask, config: Annealing, best: Integers, last: Integers) -> tuple[int, int]:
        block = self._blocks.of_job
        last_starts = np.minimum.reduceat(last[START][self._blocks.member], self._blocks.first[:-1])
        offset = last[START] - last_starts[block]
        if self._rigid is None:  # Every schedule has the same offsets.
            rigid = new_rigid_blocks(self._problem, block, offset)
            self._rigid = rigid, new_spacing(rigid)
        rigid, spacing = self._rigid
        best_starts = last_starts.copy()
        asked = self.STEPS_PER_ITERATION * task.iterations
        weights = self._scale.energy(config, task.stretch, asked, nodes=1)
        steps = reinsert_rigid_blocks(rigid, spacing, weights, asked, task.key, best_starts, last_starts)
        best[START] = best_starts[block] + offset
        last[START] = last_starts[block] + offset
        return steps // self.STEPS_PER_ITERATION, steps


class LoadSearch(FastSearch):
    """An iteration tries as many moves as there are jobs."""

    def __init__(self, shared: SearchProblem, plant: Plant, blocks: Blocks) -> None:
        super().__init__(shared, plant, blocks)
        self._rules = new_load_rules(shared.problem, plant)
        self._graph = new_load_graph(shared.problem)

    def _search(self, task: SearchTask, config: Annealing, best: Integers, last: Integers) -> tuple[int, int]:
        self._graph.by_start[:] = np.argsort(last[START], kind="stable")
        moves = task.iterations * self._problem.jobs
        weights = self._scale.energy(config, task.stretch, moves, nodes=1)
        anneal_loads(self._rules, self._graph, weights, moves, task.key, best, last)
        return task.iterations, moves

    def _finishes(self, schedule: Integers) -> Integers:
        """A job ends with its load, which may take longer than the job itself."""
        return schedule[FINISH].copy()


FAST_SEARCHES: dict[FastPath, type[FastSearch]] = {
    FastPath.PAIRS: PairSearch,
    FastPath.WAITS: WaitSearch,
    FastPath.NO_WAIT: NoWaitSearch,
    FastPath.LOADS: LoadSearch,
}
