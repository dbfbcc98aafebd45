"""Dates, shifts, down times, overtime, and jobs that may not pause."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.data import ScenarioData
from bidspan.scenarios.model.dates import Clock, merged, unit_named
from bidspan.scenarios.model.form import Moment, Node, PersonEntry
from bidspan.scenarios.model.form_reader import FormReader
from bidspan.scenarios.model.form_writer import Entry, FormWriter, add_key
from bidspan.scenarios.model.numbers import require_moments
from bidspan.scenarios.model.open_hours import NO_INTERVALS, without
from bidspan.scenarios.model.parts import People, PlantHours
from bidspan.scenarios.support.arrays import Floats


def read(reader: FormReader, nodes: Sequence[Node]) -> dict[str, Any]:
    form = reader.form
    fields: dict[str, Any] = {}
    if reader.clock:
        fields["start"] = reader.clock.date(0)
    if form.zone is not None:
        if not (reader.clock and reader.clock.zone):
            raise InputError("`zone` needs `start` and `unit`")
        fields["zone"] = reader.clock.zone.key
    if form.unit:
        fields["unit"] = unit_named(form.unit)

    fields |= read_calendars(reader, nodes, "node")
    pauses = reader.job_values("pause")
    if False in pauses:
        fields["pause"] = np.array([pause is not False for pause in pauses])
    return fields


def read_calendars(reader: FormReader, entries: Sequence[Node | PersonEntry], kind: str) -> dict[str, Any]:
    """Those of `shifts`, `down` and `overtime` that are used, with the top-level keys applied.

    Overtime lifts the top-level `down`, and an entry's own `down` lifts its overtime.
    """
    form = reader.form
    shifts = tuple(read_shifts(form.shifts if entry.shifts is None else entry.shifts) for entry in entries)
    holidays = read_plant_hours(reader).down
    down = [holidays] * len(entries)
    overtime = [NO_INTERVALS] * len(entries)
    for number, entry in enumerate(entries):
        if entry.down or entry.overtime:
            own = read_intervals(reader, entry.down, f"`down` of {kind} {str(entry.id)!r}")
            extra = read_intervals(reader, entry.overtime, f"`overtime` of {kind} {str(entry.id)!r}")
            overtime[number] = without(extra, own)
            down[number] = merged(np.concatenate([without(holidays, extra), own]))
    fields: dict[str, Any] = {}
    if any(own is not None for own in shifts):
        fields["shifts"] = shifts
    if any(map(len, down)):
        fields["down"] = tuple(down)
    if any(map(len, overtime)):
        fields["overtime"] = tuple(overtime)
    return fields


def read_plant_hours(reader: FormReader) -> PlantHours:
    form = reader.form
    return PlantHours(read_shifts(form.shifts), read_intervals(reader, form.down, "the top-level `down`"))


def read_shifts(given: list[str] | str | None) -> tuple[str, ...] | None:
    if given is None:
        return None
    return (given,) if isinstance(given, str) else tuple(given)


def read_intervals(reader: FormReader, given: list[tuple[Moment, Moment]] | None, where: str) -> Floats:
    """Rows of (begin, end) in order, which do not touch."""
    if not given:
        return NO_INTERVALS
    moments = reader.moments(list(chain.from_iterable(given)), 0, lambda _: f"a moment in {where}")
    intervals = moments.reshape(-1, 2)
    forwards = intervals[:, 0] < intervals[:, 1]
    if not forwards.all():
        raise InputError(f"{where} has {list(given[forwards.argmin()])}, which does not end after it begins")
    return merged(intervals)


def write(scenario: ScenarioData, writer: FormWriter) -> None:
    if scenario.start:
        writer.top["start"] = scenario.start
    if scenario.unit:
        writer.top["unit"] = scenario.unit
    if scenario.zone:
        writer.top["zone"] = scenario.zone
    plant = _top_level_hours(scenario)
    if plant.shifts is not None:
        writer.top["shifts"] = list(plant.shifts)
    if len(plant.down):
        writer.top["down"] = written_intervals(writer, plant.down)
    write_calendars(scenario, writer, writer.nodes, scenario)
    if scenario.pause is not None:
        add_key(writer.jobs, "pause", scenario.pause.tolist(), default=True)


def _top_level_hours(scenario: ScenarioData) -> PlantHours:
    """What to write at the top level: the hours that lags count, or else what all nodes and people share."""
    if scenario.plant_hours:
        return scenario.plant_hours
    shifts = list(scenario.shifts or [None])
    down = list(scenario.down or [NO_INTERVALS])
    if scenario.has_nodes:  # Otherwise the top level is the only place for the project's own calendar.
        if len(scenario.nodes) < 2:
            return PlantHours(None, NO_INTERVALS)
        if people := scenario.people:
            shifts += people.shifts or [None]
            down += people.down or [NO_INTERVALS]
    return PlantHours(
        shifts[0] if len(set(shifts)) == 1 else None,
        down[0] if all(np.array_equal(own, down[0]) for own in down) else NO_INTERVALS,
    )


def write_calendars(
    scenario: ScenarioData, writer: FormWriter, entries: list[Entry], owners: ScenarioData | People
) -> None:
    """Give the entries of nodes or of people what the top level does not say of their calendars."""
    plant = _top_level_hours(scenario)
    for number, entry in enumerate(entries):
        shifts = owners.shifts[number] if owners.shifts else None
        down = owners.down[number] if owners.down else NO_INTERVALS
        overtime = owners.overtime[number] if owners.overtime else NO_INTERVALS
        if shifts is not None and shifts != plant.shifts:
            entry["shifts"] = list(shifts)
        if own := written_intervals(writer, without(down, plant.down)):
            entry["down"] = own
        if len(overtime):
            entry["overtime"] = written_intervals(writer, overtime)


def written_intervals(writer: FormWriter, intervals: Floats) -> list[list[Moment]] | None:
    if not len(intervals):
        return None
    moments = writer.moments(intervals.ravel(), np.ones(intervals.size, np.bool_))
    return [moments[begin : begin + 2] for begin in range(0, len(moments), 2)]


def validate(scenario: ScenarioData) -> None:
    validate_calendars(scenario, "node", scenario.nodes, scenario.shifts, scenario.down, scenario.overtime)
    if plant := scenario.plant_hours:
        validate_calendars(scenario, "scenario", [scenario.name], [plant.shifts], [plant.down])


def validate_calendars(
    scenario: ScenarioData,
    kind: str,
    names: Sequence[str],
    shifts: Sequence[tuple[str, ...] | None] | None,
    down: Sequence[Floats] | None,
    overtime: Sequence[Floats] | None = None,
) -> None:
    """Check the calendars of some things of a `kind`, such as "node"."""
    checked: set[tuple[str, ...] | None] = {None}
    for name, own in zip(names, shifts or (), strict=False):
        if own in checked:
            continue
        checked.add(own)
        if scenario.clock is None:
            raise InputError(f"{kind} {name!r} has `shifts`, which need `start` and `unit`")
        if not own:
            raise InputError(f"the calendar of {kind} {name!r} never opens: its `shifts` are empty")
        try:
            scenario.clock.hours(own)
        except InputError as error:
            raise InputError(f"{kind} {name!r}: {error}") from None
    if down:
        _require_intervals(down, f"`down` of {kind}", names)
    if overtime:
        _require_intervals(overtime, f"`overtime` of {kind}", names)
        if scenario.clock:
            _require_dates(scenario.clock, overtime, f"`overtime` of {kind}", names)


def _require_dates(clock: Clock, intervals: Sequence[Floats], where: str, names: Sequence[str]) -> None:
    """Each week up to the end of the last overtime is spelled out, so that must not lie too far off."""
    for name, own in zip(names, intervals, strict=True):
        if len(own) and not (clock.wall(own.min()) and clock.wall(own.max())):
            raise InputError(f"a moment in {where} {name!r} lies outside the years 1 to 9999")


def _require_intervals(intervals: Sequence[Floats], where: str, names: Sequence[str]) -> None:
    extremes = np.array([[own.min(initial=0), own.max(initial=0)] for own in intervals]).ravel()
    require_moments(extremes, lambda index: f"a moment in {where} {names[index // 2]!r}")
