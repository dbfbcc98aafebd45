"""What a run starts from, and the agents' settlement at its end."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from bidspan.protocols.running.estimates import Estimates, blank_memory
from bidspan.protocols.running.messages import Ended, Memory, Settle
from bidspan.protocols.running.pipeline import Pipeline
from bidspan.scenarios.arrays import Floats, Integers


class Experience(NamedTuple):
    """Each node's `guess` and memory, and the jobs' families.

    After the pipeline's jobs may come those of earlier runs, which still tell about their families.
    """

    guess: Floats
    family: Integers
    memories: list[Memory]

    def estimates(self, node: int, since: Iterable[Ended] = ()) -> Estimates:
        """The node's, with the timings that it has made `since` its memory was stored."""
        estimates = Estimates(self.guess[node], self.family, self.memories[node])
        for ended in since:
            estimates.observe(ended.job, ended.finish - ended.start)
        return estimates


def no_experience(guess: Floats, family: Integers) -> Experience:
    return Experience(guess, family, [blank_memory(len(family)) for _ in guess])


def settlements(pipeline: Pipeline, ran: dict[int, list[Ended]]) -> dict[int, Settle]:
    """For each node: a job pays its predecessors and, on a node of one core, the job that ran before it."""
    predecessors, payees = pipeline.predecessors(), dict[int, list[int]]()
    counted = {ended.job for timings in ran.values() for ended in timings}
    for node, timings in ran.items():
        for place, (job, *_) in enumerate(timings):
            payees[job] = [source for source in predecessors[job] if source in counted]
            if place and pipeline.cores[node] == 1:
                payees[job].append(timings[place - 1].job)
    owed = Counter(payee for own in payees.values() for payee in own)
    return {
        node: Settle({job: payees[job] for job, *_ in timings}, {job: owed[job] for job, *_ in timings})
        for node, timings in ran.items()
    }
