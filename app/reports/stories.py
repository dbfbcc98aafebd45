"""An order's story in words: what each of its jobs waited for, and when it ran."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from bidspan.reports.plain_words import PlainTimes, in_words
from bidspan.reports.words import printable
from bidspan.scenarios.result.data import OrderOutcome, ResultData
from bidspan.scenarios.result.records import StoryPart
from bidspan.scenarios.support.arrays import Flags, Floats, Integers

_TOTALS = {
    "work": "work",
    "setup": "set-ups",
    "node": "queues",
    "resource": "waiting for resources",
    "people": "waiting for people",
    "closed": "closed",
    "lag": "waits between steps",
    "release": "not yet released",
    "plan": "idle by the plan",
}
_RULES = {
    "pin": "for the start that it is pinned to",
    "longest wait": "so that {} could follow within the longest wait",
    "load": "for {}, which is in the same load",
}


class _Holds(NamedTuple):
    """By column: the job at this `place` of the schedule has something from `begin` to `end`."""

    place: Integers
    begin: Floats
    end: Floats


class StoryWriter:
    """Words the stories of one result's orders."""

    def __init__(self, result: ResultData) -> None:
        self._result = result
        self._times = PlainTimes(result.clock, result.unit)
        self._rows = {row.job: row for row in result.schedule}
        self._jobs = np.array([row.job for row in result.schedule], object)
        self._orders = self._jobs.copy()
        """By place in the schedule. A job without an order stands for itself."""
        for order in reversed(result.orders):
            self._orders[order.jobs] = order.id
        self._holds = _holds(result)

    def lines(self, order: OrderOutcome, story: list[StoryPart]) -> Iterator[str]:
        """A heading, an indented line for each job, and the totals."""
        yield self._heading(order)
        for job, parts in groupby(story, lambda part: part.job):
            yield f"  {printable(job)}: {'; '.join(self._clauses(order, job, list(parts)))}"
        totals = defaultdict[str, float](float)
        for part in story:
            what = "pinned to a later start" if part.rule == "pin" else _TOTALS[part.cause]
            totals[what] += part.end - part.begin
        if totals:
            amounts = [
                f"{what} {self._times.length(time)}"
                for what, time in sorted(totals.items(), key=lambda total: -total[1])
            ]
            yield f"In all: {', '.join(amounts)}."

    def _heading(self, order: OrderOutcome) -> str:
        times = self._times
        text = f"{printable(order.id)} ends {times.moment(order.finish)}"
        if order.due is None:
            return f"{text}."
        verdict = f"{times.length(order.tardiness)} late" if order.tardiness else "on time"
        return f"{text}, {verdict}: it is due {times.deadline(order.due)}."

    def _clauses(self, order: OrderOutcome, job: str, parts: list[StoryPart]) -> Iterator[str]:
        times = self._times
        row = self._rows[job]
        ready = parts[0].begin
        for part in parts:
            if part.cause not in ("lag", "release") or part.rule not in (None, "finish link"):
                break
            ready = part.end
            if part.cause == "lag":
                after = "so as not to end too soon after" if part.rule else "after"
                yield f"had to wait {times.length(part.end - part.begin)} {after} {printable(part.by or '')}"
        yield f"ready {times.moment(ready)}"
        waits = [part for part in parts if ready <= part.begin < row.start and part.cause != "work"]
        yield from self._delays(order, waits)
        where = f" on {printable(row.node)}" if self._result.cores.get(row.node) != 0 else ""
        yield f"ran{where} from {times.moment(row.start)} to {times.moment(row.finish)}"
        pauses = [part for part in parts if part.begin >= row.start and part.cause != "work"]
        yield from (f"meanwhile {clause}" for clause in self._delays(order, pauses))

    def _delays(self, order: OrderOutcome, parts: list[StoryPart]) -> Iterator[str]:
        """One clause for each cause, however often the nights cut it up."""
        alike = defaultdict(list)
        for part in parts:
            alike[part.cause, part.by, part.rule].append(part)
        for (cause, by, rule), group in alike.items():
            length = self._times.length(sum(part.end - part.begin for part in group))
            name = printable(by or "")
            if rule in _RULES:
                yield f"waited {length} {_RULES[rule].format(name)}"
            elif cause == "closed":
                yield f"{name} was closed for {length}{self._down_times(by or '', group)}"
            elif cause == "setup":
                yield f"set-up {length}"
            elif cause == "plan":
                yield f"waited {length} although all that it needed was free"
            else:
                ahead = self._ahead(order, group)
                yield f"waited {length} for {name}" + (f", behind {in_words(ahead)}" if ahead else "")

    def _down_times(self, node: str, parts: list[StoryPart]) -> str:
        if node not in self._result.down:
            return ""
        down = np.array(self._result.down[node]).reshape(-1, 2)
        spans = [
            f"from {self._times.moment(begin)} to {self._times.moment(end)}"
            for begin, end in down[_overlapping(parts, *down.T)].tolist()
        ]
        return f" (down {in_words(spans)})" if spans else ""

    def _ahead(self, order: OrderOutcome, parts: list[StoryPart]) -> list[str]:
        """The orders, or jobs without one, that had the node, the resource or the person meanwhile."""
        holds = self._holds.get((parts[0].cause, parts[0].by or ""))
        if holds is None:
            return []
        ahead = holds.place[_overlapping(parts, holds.begin, holds.end)]
        names = np.where(self._orders[ahead] == order.id, self._jobs[ahead], self._orders[ahead])
        return list(dict.fromkeys(names.tolist()))


def _holds(result: ResultData) -> dict[tuple[str, str], _Holds]:
    """By the cause of a wait, and the name of the node, resource or person that was waited for."""
    rows = defaultdict(list)
    for place, row in enumerate(result.schedule):
        begin = row.start if row.setup_start is None else row.setup_start
        rows["node", row.node].append((place, begin, row.finish))
        for stint in row.crew:
            rows["people", stint.person].append((place, stint.begin, stint.end))
    for use in result.resources:
        for place in sorted(use.jobs):
            row = result.schedule[place]
            rows["resource", use.id].append((place, row.start, row.finish))  # A set-up holds none.
    return {key: _Holds(*map(np.array, zip(*own, strict=True))) for key, own in rows.items()}


def _overlapping(parts: list[StoryPart], begin: Floats, end: Floats) -> Flags:
    """Which stretches overlap any of the parts, which are in order."""
    begun = np.searchsorted([part.begin for part in parts], end)
    over = np.searchsorted([part.end for part in parts], begin, "right")
    return begun > over
