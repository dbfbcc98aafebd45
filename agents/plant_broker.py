"""The broker for problems with people, ties, ovens or pins."""

from typing import Any

import numpy as np

from bidspan.agents.plant_fast_paths import FAST_SEARCHES
from bidspan.protocols.baselines.block_lists import new_block_graph, order_by
from bidspan.protocols.search.configs import Annealing, Dispatching
from bidspan.protocols.search.fast_paths import fast_path_of
from bidspan.protocols.search.lists.energy import EnergyScale
from bidspan.protocols.search.lists.redispatching import redispatch
from bidspan.protocols.search.move_costs import new_old_queues
from bidspan.protocols.search.plant.annealing import KeptList, anneal_plant, new_kept
from bidspan.protocols.search.plant.moves import PlantShares, new_block_editor
from bidspan.protocols.search.plant.returning import load_delays, without_queues
from bidspan.protocols.search.pricing import Pricing
from bidspan.protocols.search.solutions import Solution, score, solution_with
from bidspan.protocols.search.tasks import PLANT_MOVES_PER_ITERATION, SearchProblem, SearchTask, TaskResult
from bidspan.scenarios.objective import Objective
from bidspan.scenarios.support.arrays import Floats
from bidspan.scenarios.timing.blocks import new_blocks, new_floor, new_listing, place_list, plan_of
from bidspan.scenarios.timing.engine import FREE
from bidspan.scenarios.timing.graph import NEVER, Plan
from bidspan.scenarios.timing.people import NOBODY
from bidspan.scenarios.timing.placing import CHOICE, ModeCosts
from bidspan.scenarios.timing.plant import Plant

MODE_TIME_WEIGHT = 0.5
"""When a move lets a job take its best mode, what the mode's time counts for beside its finish."""


class PlantBroker:
    """Its reply depends on the problem and the task alone, so any broker can stand in for another."""

    def __init__(self, shared: SearchProblem, plant: Plant) -> None:
        problem = shared.problem
        self._problem = problem
        self._plant = plant
        self._plants = [plant]
        """In a replan whose moves have a price, there is a second, in which jobs may overtake each other."""
        if shared.move_costs:
            self._plants.append(without_queues(plant))
        self._objective = Objective(problem)
        self._scale = EnergyScale(shared)
        self._blocks = new_blocks(problem, plant)
        self._editor = new_block_editor(self._blocks, new_block_graph(problem, plant, self._blocks))
        self._listing = new_listing(problem, self._blocks)
        self._floor = new_floor(problem, plant)
        self._kept = new_kept(self._listing, len(problem.constraints.orders.terms))
        self._old = new_old_queues(shared.move_costs, problem.nodes)
        self._priced = Pricing(shared)
        self._least = shared.least
        moves_are_free = shared.move_costs is None  # The fast paths know no price for them.
        path = fast_path_of(problem) if moves_are_free else None
        self._fast = FAST_SEARCHES[path](shared, plant, self._blocks) if path else None
        self._costs = ModeCosts(MODE_TIME_WEIGHT, np.zeros(0))

        with_choice = np.mean(plant.jobs["end_mode"] - plant.jobs["first_mode"] > 1)
        waiting_may_pay = plant.batch.any() or np.diff(self._blocks.first).max() > 1
        self._shares = PlantShares(
            anywhere=64,
            mode=int(80 * with_choice**0.5),
            rotation=20 if len(plant.staff.skill) else 0,
            delay=16 if waiting_may_pay else 4,
            load=40 if plant.batch.any() else 0,
            chain=40 if self._objective.kind.is_sum else 8,
            reach=max(1, len(self._listing.order).bit_length() - 2),
        )

    def handle(self, task: SearchTask) -> TaskResult:
        if isinstance(task.config, Dispatching):
            problem = self._problem._replace(plant=self._plants[-1])
            found = self._priced(redispatch(problem, task.config, task.iterations, task.key))
            return TaskResult(found, found, task.iterations, task.iterations)
        assert isinstance(task.config, Annealing)
        if self._fast and self._suits_fast_path(task.solution):
            first = self._child_for_fast_path(task)
            modes = self._choices_of(first._replace(choices=None))["mode"]
            return self._fast.improve(task, task.config, first, modes)
        if task.partner is None:
            self._enter(self._ranks(task.solution), self._choices_of(task.solution))
        else:
            self._cross(task.solution, task.partner, task.key)
        if len(self._plants) > 1:
            self._placed_in_better_plant()
        asked = PLANT_MOVES_PER_ITERATION * task.iterations
        made = anneal_plant(
            self._plant,
            self._problem.constraints,
            self._problem.graph,
            self._blocks,
            self._listing,
            self._floor,
            self._costs,
            self._editor,
            self._kept,
            self._shares,
            self._old,
            self._scale.energy(task.config, task.stretch, asked, self._problem.nodes),
            asked,
            task.key,
        )
        best = self._placed(self._kept.best)
        last = best if task.is_last else self._placed(self._kept.accepted)
        return TaskResult(best, last, made // PLANT_MOVES_PER_ITERATION, made)

    def _suits_fast_path(self, solution: Solution) -> bool:
        """It cannot mend a broken rule, nor shorten the makespan once a sum objective is at its least."""
        cost_is_settled = self._objective.kind.is_sum and solution.value <= self._least
        return not (solution.broken or cost_is_settled)

    def _child_for_fast_path(self, task: SearchTask) -> Solution:
        if task.partner is None:
            return task.solution
        self._cross(task.solution, task.partner, task.key)
        child = self._placed(KeptList(self._listing.order, self._listing.choices))
        return task.solution if child.broken else child

    def retimed(self, plan: Plan) -> Solution:
        """The better of the plan itself and of its jobs placed again, in its order and modes.

        A plan from elsewhere need not be one that any list gives.
        """
        given = self._priced(solution_with(plan, self._objective.cost(plan.finish)))
        self._enter(self._ranks(given), self._choices_of(given))
        return min(self._placed_in_better_plant(), given, key=score)

    def _placed_in_better_plant(self) -> Solution:
        """Place the entered list in each of the plants, and go on with the one that suits it."""
        entered = KeptList(self._listing.order, self._listing.choices)
        placed = []
        for plant in self._plants:
            self._plant = plant
            placed.append(self._placed(entered))
        better = min(range(len(placed)), key=lambda number: score(placed[number]))
        self._plant = self._plants[better]
        return placed[better]

    def _enter(self, rank: Floats, choices: Any) -> None:
        """Set the list that the kernels work on: the blocks go by their jobs' `rank`."""
        self._listing.order[:] = order_by(self._blocks, self._editor.graph, rank)
        self._listing.choices[:] = choices

    def _cross(self, first: Solution, second: Solution, key: int) -> None:
        """Enter a child: one parent's jobs inside a span of time, and the other's outside it."""
        rng = np.random.default_rng(key)
        opening, closing = np.sort(rng.random(2)) * first.makespan
        inside = (opening <= first.start) & (first.start < closing)
        from_first = inside if rng.random() < 0.5 else ~inside
        choices = np.where(from_first, self._choices_of(first), self._choices_of(second))
        self._enter(np.where(from_first, first.start, second.start).astype(np.float64), choices)

    def _ranks(self, solution: Solution) -> Floats:
        """Each job's turn. A pinned job was booked ahead of its turn, and takes the one of its block."""
        rank = np.argsort(solution.order).astype(np.float64)
        blocks = self._blocks
        has_company = np.diff(blocks.first)[blocks.of_job] > 1
        rank[(self._plant.jobs["pin"] != FREE) & has_company] = len(rank)
        return rank

    def _choices_of(self, solution: Solution) -> Any:
        """The solution's own choices, or else the modes that its nodes and crews show."""
        if solution.choices is not None:
            return solution.choices.view(CHOICE)[:, 0]
        jobs = self._plant.jobs
        modes = self._plant.modes
        job = np.repeat(np.arange(len(jobs)), jobs["end_mode"] - jobs["first_mode"])
        on_node = modes["node"] == solution.node[job]
        in_crew = modes["person"] == NOBODY
        if solution.crew is not None:
            people = self._plant.staff.people  # A job and a person are compared as one number.
            staffed = solution.crew[:, 0] * people + solution.crew[:, 1]
            in_crew |= np.isin(job * people + modes["person"], staffed)
        best_first = np.lexsort((~in_crew, ~on_node, job))
        choices = np.zeros(len(jobs), CHOICE)
        choices["mode"] = best_first[jobs["first_mode"]]
        if self._old.price:
            choices["delay"] = load_delays(self._problem, self._plant, solution)
        return choices

    def _placed(self, kept: KeptList) -> Solution:
        """The solution that a list gives. That list becomes the entered one."""
        listing = self._listing
        listing.order[:] = kept.order
        listing.choices[:] = kept.choices
        problem = self._problem
        place_list(
            self._plant,
            problem.constraints,
            problem.graph,
            self._blocks,
            listing,
            self._floor,
            self._costs,
            0,
            NEVER,
        )
        plan = plan_of(listing, self._floor)
        choices = listing.choices.copy().view(np.int64).reshape(problem.jobs, -1)
        return self._priced(solution_with(plan, self._objective.cost(plan.finish))._replace(choices=choices))
