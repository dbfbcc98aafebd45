"""What a scheme's methods are given: arrays of equal length, with times in the scenario's units."""

from typing import NamedTuple

from bidspan.scenarios.support.arrays import Flags, Floats, Integers


class OfferedJobs(NamedTuple):
    """Arrays by job."""

    due: Floats
    weight: Floats
    """Those of the job or its order. Without any, the due date is infinite and the weight 1."""
    family: Integers
    """The family's number, or -1."""
    remaining: Floats
    """The longest chain of work from the job's start to the end, at mean times and transfers."""


class Announced(NamedTuple):
    """What the coordinator announces after an episode, with an item or a row for each world."""

    objective: Floats
    winning_prices: Floats
    price_column: Integers
    """Each job's column in `winning_prices`, which has only the jobs that this host can run."""


class _JobLookups:
    """The facts of each entry's job. They are looked up only for a scheme that asks for them."""

    job: Integers
    jobs: OfferedJobs

    @property
    def due(self) -> Floats:
        return self.jobs.due[self.job]

    @property
    def weight(self) -> Floats:
        return self.jobs.weight[self.job]

    @property
    def family(self) -> Integers:
        return self.jobs.family[self.job]

    @property
    def remaining(self) -> Floats:
        return self.jobs.remaining[self.job]


class _OfferArrays(NamedTuple):
    world: Integers
    job: Integers
    node: Integers
    """Jobs and nodes are numbered from 0, in the scenario's order."""
    time: Floats
    start: Floats
    finish: Floats
    """The node would take `time` for the job, from `start` to `finish`."""
    estimate: Floats
    random: Floats
    """Uniform between 0 and 1. It depends on the seed, the episode and the entry, and on nothing else."""
    value: Floats
    """The number that the node keeps for the job in that world, at first 0."""
    load: Floats
    """For how long the node is booked so far in this world and episode."""
    episode: int


class Offers(_OfferArrays, _JobLookups):
    """What a host's nodes are asked in a round: read-only arrays with an entry per world, job and node."""


class _BidArrays(NamedTuple):
    """It repeats the fields of `_OfferArrays`, since one named tuple cannot extend another."""

    world: Integers
    job: Integers
    node: Integers
    time: Floats
    start: Floats
    finish: Floats
    estimate: Floats
    random: Floats
    value: Floats
    load: Floats
    price: Floats
    """What the scheme's `bid` gave."""
    received: Floats
    """What the job was paid if this node won it, and else 0."""
    makespan: Floats
    previous: Floats
    """The makespan of the episode before in the same world, at first 0."""
    won: Flags
    episode: int


class Bids(_BidArrays, _JobLookups):
    """Every entry of an episode's `Offers`, declined ones too, and how it turned out."""

    announced: Announced

    @property
    def objective(self) -> Floats:
        """The value of the run's objective in the entry's world."""
        return self.announced.objective[self.world]

    @property
    def winning_price(self) -> Floats:
        """The price at which the job was awarded, to any node; infinite if all declined."""
        return self.announced.winning_prices[self.world, self.announced.price_column[self.job]]


class Runs(NamedTuple):
    """The jobs that one host ran in an episode, with an entry per world and job."""

    episode: int
    estimate: Floats
    start: Floats
    finish: Floats
    makespan: Floats
    previous: Floats
    """The makespan of the episode before in the same world, at first 0."""
    notes: Floats
    """A row for each of the scheme's `notes`. Change it in place to remember something.

    Like the estimate, a note starts at 0 and goes with the job to the node that runs it next.
    """
