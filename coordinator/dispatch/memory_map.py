"""From the stored memory to a scenario's numbers, and back."""

from collections.abc import Sequence

import msgspec
import numpy as np

from bidspan.agents.executor.estimates import Learned, nothing_learned
from bidspan.coordinator.dispatch.digests import TimeDigests
from bidspan.coordinator.dispatch.experience import Experience
from bidspan.coordinator.dispatch.stored_memory import (
    FORMAT,
    LEAST_RETIRED,
    StoredJob,
    StoredMemory,
    StoredNode,
    StoredTime,
)
from bidspan.protocols.running.pipeline import family_names, family_numbers, guesses_of
from bidspan.scenarios.model.data import ScenarioData
from bidspan.scenarios.support.arrays import Floats, Integers

PEAK_DECAY = 0.75
"""A job's learned peak of memory follows a rise at once, and falls by this factor a run at most."""


class MemoryMap:
    """A job is forgotten unless its stored digest is among its `digests`."""

    def __init__(self, stored: StoredMemory, scenario: ScenarioData, digests: Sequence[TimeDigests]) -> None:
        present = {}
        unchanged = set()
        for name, own, family in zip(scenario.jobs, digests, family_names(scenario), strict=True):
            present[name] = StoredJob(own.without_dates, family)
            if name in stored.jobs and stored.jobs[name].digest in own:
                unchanged.add(name)
                present[name].peak_megabytes = stored.jobs[name].peak_megabytes
        retired = [(name, job) for name, job in stored.jobs.items() if name not in present]
        self._jobs = present | dict(retired[: max(LEAST_RETIRED, len(present))])
        self._stored = stored
        self._scenario = scenario
        self._numbers = {
            name: number for number, name in enumerate(self._jobs) if name in unchanged or name not in present
        }
        """Of the jobs whose stored times still hold."""
        guess = np.full((len(scenario.nodes), len(self._jobs)), np.inf)
        guess[:, : len(present)] = guesses_of(scenario)
        learned = [self._read_node(name, guess[node]) for node, name in enumerate(scenario.nodes)]
        self.experience = Experience(
            guess, family_numbers(job.family for job in self._jobs.values()), learned
        )

    def peak_megabytes(self) -> Integers:
        """For each job its learned peak of memory or, if it has none, the largest in its family."""
        largest: dict[str | None, int] = {}
        for job in self._jobs.values():
            if job.family is not None:
                largest[job.family] = max(largest.get(job.family, 0), job.peak_megabytes)
        jobs = [self._jobs[name] for name in self._scenario.jobs]
        return np.array([job.peak_megabytes or largest.get(job.family, 0) for job in jobs], np.int64)

    def note_peak(self, job: int, megabytes: int) -> None:
        stored = self._jobs[self._scenario.jobs[job]]
        stored.peak_megabytes = max(megabytes, int(PEAK_DECAY * stored.peak_megabytes), 1)

    def stored(self, experience: Experience, runs: int) -> StoredMemory:
        """The stored form of a later experience. Nodes that took no part keep what still holds."""
        nodes = {}
        for name, node in self._stored.nodes.items():
            if timings := {job: time for job, time in node.timings.items() if job in self._numbers}:
                nodes[name] = msgspec.structs.replace(node, timings=timings)
        for name, learned, guess in zip(
            self._scenario.nodes, experience.learned, experience.guess, strict=True
        ):
            nodes[name] = self._store_node(learned, guess)
        return StoredMemory(FORMAT, runs, self._jobs, nodes)

    def _read_node(self, name: str, guess: Floats) -> Learned:
        """Also fills in `guess` for the retired jobs that the node has timed."""
        learned = nothing_learned(len(guess))
        node = self._stored.nodes.get(name)
        if node is None:
            return learned
        for job, stored in node.timings.items():
            number = self._numbers.get(job)
            if number is None:
                continue
            learned.time[number] = stored.time
            learned.timings[number] = stored.timings
            if number >= len(self._scenario.jobs):
                guess[number] = stored.guess
        return learned._replace(drift=node.drift, noise=node.noise, idle=node.idle)

    def _store_node(self, learned: Learned, guess: Floats) -> StoredNode:
        names = list(self._jobs)
        timings = {
            names[job]: StoredTime(float(learned.time[job]), int(learned.timings[job]), float(guess[job]))
            for job in np.flatnonzero((learned.timings > 0) & (guess < np.inf)).tolist()
        }
        return StoredNode(learned.drift, learned.noise, learned.idle, timings)
