"""What a scenario holds: jobs, nodes, dependencies and links, in the user's names and units."""

import hashlib
import json
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bidspan.scenarios.arrays import Floats, Indices, Integers, offsets
from bidspan.scenarios.routes import Links


class Times(NamedTuple):
    """Job j can run on `node[start[j]:start[j + 1]]`, in ascending order, and takes `time` there."""

    start: Integers
    node: Indices
    time: Floats


class Dependencies(NamedTuple):
    """Job `target` needs `data` from job `source`. No pair of jobs occurs twice."""

    source: Indices
    target: Indices
    data: Floats


@dataclass(frozen=True, eq=False, repr=False)
class ScenarioData:
    """A scenario's fields. Jobs and nodes are numbered by their place in `jobs` and `nodes`.

    A job has either `work`, which every node runs at its `speed`, or a row in `times`; then its work is NaN.
    Without `links`, every pair of nodes is linked at `bandwidth`.
    """

    jobs: tuple[str, ...]
    nodes: tuple[str, ...]
    speed: Floats
    work: Floats
    times: Times
    release: Floats
    dependencies: Dependencies
    links: Links | None = None
    bandwidth: float = 1.0
    name: str = field(default="scenario", compare=False)
    how_read: str = field(default="", compare=False)
    """For a table, a line that names its nodes and whatever was skipped."""
    order: Indices = field(init=False)
    """The jobs, each after its predecessors."""
    pace: Floats = field(init=False)
    """The time per unit of data between two different nodes; 1 x 1 where all pairs are alike."""
    file: Path | None = field(init=False, default=None)
    """The file that it was read from, which no output may replace."""

    def __repr__(self) -> str:
        return f"<Scenario {self.name}: {self.sizes}>"

    @property
    def sizes(self) -> str:
        return f"{len(self.jobs)} jobs, {len(self.dependencies.source)} dependencies, {len(self.nodes)} nodes"

    def all_times(self) -> Times:
        """Every job's time on every node that can run it, with work spelled out per node."""
        by_work = ~np.isnan(self.work)
        if not by_work.any():
            return self.times
        counts = np.where(by_work, len(self.nodes), np.diff(self.times.start))
        every_node = np.tile(np.arange(len(self.nodes), dtype=np.int32), int(by_work.sum()))
        every_time = (self.work[by_work, None] / self.speed).ravel()
        if by_work.all():
            return Times(offsets(counts), every_node, every_time)
        spelled = np.repeat(by_work, counts)
        node, time = np.empty(len(spelled), np.int32), np.empty(len(spelled))
        node[spelled], node[~spelled] = every_node, self.times.node
        time[spelled], time[~spelled] = every_time, self.times.time
        return Times(offsets(counts), node, time)

    @cached_property
    def origin(self) -> float:
        """The first release. Nothing happens before it, so gaps and tolerances count from there."""
        return float(self.release.min()) if len(self.release) else 0.0

    @cached_property
    def shortest_time(self) -> float:
        """The least time above 0 that any job takes on any node; infinite if there is none."""
        times = np.concatenate([self.work / self.speed.max(initial=0), self.times.time])
        return float(times.min(where=times > 0, initial=np.inf))

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the defining fields, by which checkpoints recognise their scenario.

        Stored digests must stay valid: the first fields keep their order, and later ones count only if set.
        """
        rest = {name: value for name in DEFINING if (value := getattr(self, name)) is not None}
        head = [rest.pop("jobs"), rest.pop("nodes"), float(rest.pop("bandwidth"))]
        arrays = [rest.pop(name) for name in ("speed", "work", "release")]
        arrays += [*rest.pop("times"), *rest.pop("dependencies"), *rest.pop("links", ())]
        digest = hashlib.sha256(json.dumps(head).encode())
        for array in arrays:
            digest.update(np.nan_to_num(array, nan=-1).tobytes() + b"|")
        if rest:
            digest.update(json.dumps(rest, sort_keys=True, default=lambda array: array.tolist()).encode())
        return digest.hexdigest()


DEFINING = tuple(each.name for each in fields(ScenarioData) if each.init and each.compare)
"""The fields that define the problem. One that is added must default to None."""
