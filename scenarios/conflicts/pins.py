"""Pins that lie in a break, or that need one node or one person at the same time."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bidspan.scenarios.conflicts.hours import can_staff, crew_places, is_open
from bidspan.scenarios.conflicts.present import Present
from bidspan.scenarios.model import wording
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.arrays import Floats, Indices

_TOLERANCE = 1e-9
"""Moments that differ by no more than this share may be the same."""


class _PinnedJob(NamedTuple):
    job: int
    start: float
    shortest_time: float
    nodes: Indices
    may_share_a_load: bool


def require_room_for_pins(scenario: Scenario, present: Present) -> None:
    if scenario.pins is None or np.isnan(scenario.pins.start).all():
        return
    pinned = list(_pinned_jobs(scenario, scenario.pins.start, present))
    for pin in pinned:
        _require_open_node(scenario, pin)
    on_their_own = [pin for pin in pinned if not pin.may_share_a_load]
    _require_free_nodes(scenario, on_their_own, present)
    _require_crews(scenario, on_their_own)


def _pinned_jobs(scenario: Scenario, start: Floats, present: Present) -> Iterator[_PinnedJob]:
    """Those that have not begun and take some time, in order of start."""
    times = scenario.usable_times()
    jobs = np.flatnonzero(~np.isnan(start) & ~present.begun)
    for job in jobs[np.argsort(start[jobs], kind="stable")].tolist():
        options = slice(times.start[job], times.start[job + 1])
        nodes = times.node[options]
        if time := float(times.time[options].min()):
            may_share_a_load = scenario.batch is not None and bool(scenario.batch[nodes].any())
            yield _PinnedJob(job, float(start[job]), time, nodes, may_share_a_load)


def _may_be_open(scenario: Scenario, calendar: int, moment: float) -> bool:
    """Floats may put a pin just before the opening or the closing that it means, so look a little later.

    At a late moment the whole tolerance could reach into a break, so a much nearer moment counts too.
    """
    later = moment * (1 + np.array([_TOLERANCE / 1000, _TOLERANCE]))
    return bool(is_open(scenario, calendar, later).any())


def _require_open_node(scenario: Scenario, pin: _PinnedJob) -> None:
    calendars = scenario.calendar_of(np.full(len(pin.nodes), pin.job), pin.nodes).tolist()
    if any(_may_be_open(scenario, calendar, pin.start) for calendar in calendars):
        return
    closed = f"node {scenario.nodes[pin.nodes[0]]!r}" if len(pin.nodes) == 1 else "each of its nodes"
    if scenario.resource_groups.of_job[pin.job]:
        closed += ", or a resource that it needs,"
    raise wording.conflict([wording.pin(scenario, pin.job), f"{closed} has a break then"])


def _require_free_nodes(scenario: Scenario, pinned: list[_PinnedJob], present: Present) -> None:
    """Jobs that have only one node, of one core, must not overlap there."""
    on_node: dict[int, list[_PinnedJob]] = {}
    for pin in pinned:
        if len(pin.nodes) == 1 and (scenario.cores is None or scenario.cores[pin.nodes[0]] == 1):
            on_node.setdefault(int(pin.nodes[0]), []).append(pin)
    for node, pins in on_node.items():
        both_need = f"both need node {scenario.nodes[node]!r}"
        soonest = pins[0]
        in_the_way = (
            present.begun & (present.node == node) & (present.finish > soonest.start * (1 + _TOLERANCE))
        )
        if in_the_way.any():
            running = present.times_in_words(scenario, int(in_the_way.argmax()))
            raise wording.conflict([wording.pin(scenario, soonest.job), running, both_need])
        for first, second in pairwise(pins):
            if first.start + first.shortest_time > second.start * (1 + _TOLERANCE):
                rules = [wording.pin(scenario, first.job), wording.pin(scenario, second.job)]
                raise wording.conflict([*rules, f"{both_need}, and the first takes {first.shortest_time:g}"])


def _require_crews(scenario: Scenario, pinned: list[_PinnedJob]) -> None:
    """There must be people for each job, and for all jobs that start at one moment together."""
    places = crew_places(scenario)
    by_start: dict[float, list[int]] = {}
    for pin in pinned:
        if pin.job in places:
            by_start.setdefault(pin.start, []).append(pin.job)
    calendars = range(scenario.first_person_calendar, scenario.plant_calendar)
    for start, together in by_start.items():
        at_work = np.array([_may_be_open(scenario, calendar, start) for calendar in calendars])
        for group in [[job] for job in together] + [together]:
            if not can_staff([able for job in group for able in places[job]], at_work):
                rules = [words(scenario, job) for job in group for words in (wording.pin, wording.crew)]
                raise wording.conflict([*rules, "too few of those people are at work then"])
