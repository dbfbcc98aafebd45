"""The ways in which a broker can improve a solution, and ratings of which serves the problem at hand."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple, TypeAlias

import numpy as np

from bidspan.protocols.search.fast_paths import FastPath, fast_path_of
from bidspan.scenarios.objective import Objective
from bidspan.scenarios.timing.delays import has_delays
from bidspan.scenarios.timing.engine import Constraints
from bidspan.scenarios.timing.plans import has_calendars
from bidspan.scenarios.timing.problem import Problem

COLDEST = 0.15
"""In ticks. Below this temperature, a path hardly ever gets longer."""
MOST_TABU_JOBS = 4000
MOST_TABU_OPTIONS = 200_000
"""A tabu step retimes about half of the graph, so with more jobs it only finishes what sweeps have left."""
FEW_PLANT_JOBS = 100
"""A plant's moves are dear, so above this size a tuned dispatching rule gives annealing a better start."""
MOST_JOBS_WITHOUT_RULE = 2000
"""Up to this size, a plant's fast path gains more from the time than tuning a dispatching rule would."""
_LOWEST_RATING = -3.5
"""The best config has the rating 0, so the worst is still drawn a thirtieth as often."""
_TABU_LEAD = 2.0
"""What `favour_tabu` takes off the ratings of all other configs."""


class Annealing(NamedTuple):
    """The temperature falls from `hot` to `cold`, in typical job times.

    A job's own time counts `time_weight` times, besides the path through it. If `priced`, it is weighed by
    the nodes' shadow prices too, which are higher where nodes are in demand. At the start, a job may give up
    the `slack_share` of its slack.
    """

    hot: float
    cold: float
    time_weight: float = 0.0
    priced: bool = False
    slack_share: float = 0.0


class Tabu(NamedTuple):
    """An order stays banned for `tenure` steps to twice that; a change of node for `node_tenure` and more."""

    tenure: int
    time_weight: float = 0.0
    priced: bool = False
    node_tenure: int = 2


class Justification(NamedTuple):
    """Each pass moves up to `shifts` jobs, and may lengthen the schedule as the temperature allows."""

    hot: float
    cold: float
    shifts: int


class Dispatching(NamedTuple):
    """A rule by latest start or, if `by_index`, ATC. `DispatchRule` explains its other fields.

    A job is allowed `lead` times its length. After a schedule, priorities change by about `push` job times.
    """

    by_index: bool
    lead: float = 3.0
    time_weight: float = 2.0
    slack: float = 4.0
    idle: float = 0.7
    push: float = 0.3

    def varied(self, rng: np.random.Generator) -> "Dispatching":
        """The same rule, with about half of its numbers multiplied by a random factor."""
        numbers = (self.lead, self.time_weight, self.slack, self.idle, self.push)
        exponents = rng.normal(0, 0.6, len(numbers))
        exponents[rng.random(len(numbers)) >= 0.5] = 0
        return Dispatching(self.by_index, *np.clip(np.exp(exponents) * numbers, 0.01, 1000).tolist())


SearchConfig: TypeAlias = Annealing | Tabu | Justification | Dispatching


class Cooling(NamedTuple):
    """A task starts at `temperature`, in ticks, and multiplies it by `factor` after each step.

    `share` is that temperature over the one at which the whole cooling began.
    """

    temperature: float
    factor: float
    share: float


def cooling_of(
    config: Annealing | Justification, typical_time: float, stretch: tuple[float, float], steps: int
) -> Cooling:
    """Geometric cooling from `hot` to `cold`, of which a task does the `stretch` in so many steps."""
    hot = max(COLDEST, config.hot * typical_time)
    fall = max(COLDEST, config.cold * typical_time) / hot
    begin, end = stretch
    share = fall**begin
    return Cooling(temperature=hot * share, factor=fall ** ((end - begin) / max(1, steps)), share=share)


POLISH = Annealing(0.03, 0.002)
"""Cold enough to gain from its first sweep on."""
FINISH = Tabu(5)

_FOR_ALL = (POLISH, Annealing(0.3, 0.03), FINISH)
_FOR_CHOICES = (Annealing(0.12, 0.025), Annealing(0.4, 0.01, slack_share=0.3), Tabu(5, node_tenure=20))
_FOR_UNEQUAL_TIMES = (
    Annealing(0.15, 0.005, time_weight=4.0, priced=True),
    Annealing(0.3, 0.015, time_weight=1.5, priced=True),
    Annealing(0.25, 0.015, time_weight=0.3),
    Tabu(5, time_weight=0.5),
    Tabu(5, time_weight=1.0, priced=True),
)
_FOR_TRANSFERS = (
    Annealing(1.5, 0.03, time_weight=0.5, priced=True, slack_share=0.15),
    Annealing(0.5, 0.03, time_weight=0.5, priced=True, slack_share=0.3),
    Tabu(10, node_tenure=40),
)
_FOR_LISTS = (Annealing(0.12, 0.03), Annealing(0.3, 0.05))
_FOR_SUMS = (Annealing(0.8, 0.25), Annealing(1.6, 0.3), Annealing(0.4, 0.08))
_FOR_LIST_CHOICES = (
    Annealing(0.05, 0.012, time_weight=0.1),
    Annealing(0.1, 0.02, time_weight=0.2),
    Annealing(0.18, 0.04, time_weight=2.5),
)
_FOR_PLANTS = (
    Annealing(0.12, 0.01),
    Annealing(0.3, 0.03, time_weight=0.5),
    Annealing(0.08, 0.01, time_weight=1.0),
    Annealing(1.5, 0.3),
)
_FOR_PLANT_SUMS = (Annealing(1.5, 0.1), Annealing(3.0, 0.3), Annealing(0.4, 0.05, time_weight=1.0))
_FOR_FAST_PATHS = {
    FastPath.PAIRS: (*_FOR_PLANTS, POLISH),
    FastPath.WAITS: (Annealing(0.5, 0.1), Annealing(1.2, 0.3), Annealing(0.25, 0.08)),
    FastPath.NO_WAIT: (Annealing(1.0, 0.4), Annealing(1.5, 0.7), Annealing(2.0, 0.6)),
    FastPath.LOADS: (Annealing(2.0, 0.05, time_weight=0.4), Annealing(0.7, 0.03, time_weight=0.3)),
}
_FOR_PROJECTS = (Justification(0.1, 0.05, 3), Justification(0.2, 0.07, 3))
_FOR_CAPACITIES = (Justification(0.1, 0.02, 2), Justification(0.03, 0.01, 2))


def configs_for(problem: Problem) -> list[SearchConfig]:
    """The configs that suit this problem. The first is the choice when there is no time to compare them."""
    if path := fast_path_of(problem):
        return list(_FOR_FAST_PATHS[path])
    if problem.plant:
        return [*(_FOR_PLANT_SUMS if Objective(problem).kind.is_sum else _FOR_PLANTS), POLISH]
    if not problem.plain:
        return _list_configs(problem, problem.constraints)
    start, _, time = problem.options
    choices = len(time) > problem.jobs
    unequal = np.any(np.maximum.reduceat(time, start[:-1]) > np.minimum.reduceat(time, start[:-1]))
    configs: list[SearchConfig] = []
    if unequal:
        configs += _FOR_UNEQUAL_TIMES
    configs += _FOR_ALL
    if choices:
        configs += _FOR_CHOICES
    if choices and has_delays(problem.graph.successors.load):
        configs += _FOR_TRANSFERS
    if problem.jobs > MOST_TABU_JOBS or len(time) > MOST_TABU_OPTIONS:
        return [config for config in configs if not isinstance(config, Tabu)]
    return configs


def _list_configs(problem: Problem, constraints: Constraints) -> list[SearchConfig]:
    setups = len(constraints.setups.entries) > 0
    choices = len(problem.options.time) > problem.jobs
    is_sum = Objective(problem).kind.is_sum
    capacities = constraints.capacities
    reversible = not (is_sum or setups or has_calendars(constraints.calendars))
    justified = reversible and len(capacities.pools) > 0
    if justified and not choices and np.all(capacities.cores != 1):
        return list(_FOR_PROJECTS)
    configs: list[SearchConfig] = list(_FOR_SUMS if is_sum else _FOR_LISTS)
    if setups or choices:
        configs += _FOR_LIST_CHOICES
    if justified:
        configs += _FOR_CAPACITIES
    return [*configs, POLISH]


class EpochPlan(NamedTuple):
    """The iterations for a `child` and for the longest `epoch`, and the largest `pool`.

    `dispatching` is the share of the limit that goes to tuning a rule. See `distances` for `by_start`.
    `finish` frees the few jobs that one long run leaves stuck on the critical path.
    """

    child: int
    epoch: int
    pool: int = 32
    dispatching: float = 0.0
    by_start: bool = False
    finish: SearchConfig | None = None


def epoch_plan(problem: Problem, main: SearchConfig) -> EpochPlan:
    jobs = problem.jobs
    if problem.plain:
        finish = FINISH if len(problem.options.time) <= MOST_TABU_OPTIONS else None
        return EpochPlan(child=min(15 * jobs, 1200 + 2 * jobs), epoch=5 * jobs**3, finish=finish)
    dispatching = min(0.8, jobs / 3000) if jobs > 200 else 0.0
    if problem.plant and jobs > FEW_PLANT_JOBS and Objective(problem).kind.is_sum:
        dispatching = max(dispatching, 0.15)
    if jobs <= MOST_JOBS_WITHOUT_RULE and fast_path_of(problem):
        dispatching = 0.0
    if problem.plant:
        return EpochPlan(child=25 * jobs, epoch=8 * jobs**3, dispatching=dispatching, by_start=True)
    if isinstance(main, Justification):
        return EpochPlan(child=max(1, jobs // 4), epoch=jobs**3, pool=64, by_start=True)
    per_job = 3 if len(problem.graph.successors.job) else 25
    return EpochPlan(child=per_job * jobs, epoch=jobs**3, dispatching=dispatching)


class ConfigRatings:
    """Each config's rating, the logarithm of its odds, which rises as its solutions beat those of others."""

    def __init__(self, configs: Sequence[SearchConfig]) -> None:
        self._ratings = dict.fromkeys(configs, 0.0)

    def ranked(self) -> list[SearchConfig]:
        return sorted(self._ratings, key=lambda config: -self._ratings[config])

    def draw(self, rng: np.random.Generator) -> SearchConfig:
        odds = np.exp(list(self._ratings.values()))
        return list(self._ratings)[rng.choice(len(odds), p=odds / odds.sum())]

    def favour_tabu(self) -> None:
        """For the children of good solutions, a short tabu search is usually best, whatever made the parents.

        The other configs keep their order, and can still win their place back.
        """
        if any(isinstance(config, Tabu) for config in self._ratings):
            for config, rating in self._ratings.items():
                is_tabu = isinstance(config, Tabu)
                self._ratings[config] = 0.0 if is_tabu else max(rating - _TABU_LEAD, _LOWEST_RATING)

    def compare(self, scores: dict[SearchConfig, list[tuple[float, int]]]) -> None:
        """Rate configs that had the same time and like solutions. Each keeps a chance of being drawn."""
        for config, own in scores.items():
            leads = [_lead(own, other) for other in scores.values()]
            self._ratings[config] += sum(leads) / len(scores) ** 0.5
        top = max(self._ratings.values())
        self._ratings = {
            config: max(rating - top, _LOWEST_RATING) for config, rating in self._ratings.items()
        }


def _lead(own: list[tuple[float, int]], other: list[tuple[float, int]]) -> float:
    """Over all pairs of scores, the share that `own` wins less the share that it loses."""
    return fmean((mine < theirs) - (mine > theirs) for theirs in other for mine in own)
