"""Links between jobs that say more than a plain dependency. The scenario holds them as `ties`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.data import ScenarioData
from bidspan.scenarios.model.form import Dependency, Node
from bidspan.scenarios.model.form_reader import FormReader
from bidspan.scenarios.model.form_writer import Entry, FormWriter, add_key, finite_numbers, plain_numbers
from bidspan.scenarios.model.numbers import require_amounts, require_moments
from bidspan.scenarios.model.parts import Ties
from bidspan.scenarios.model.rules.calendars import read_plant_hours
from bidspan.scenarios.support.arrays import Indices
from bidspan.scenarios.support.names import Names

TYPES = ("FS", "FF", "SS", "SF")
"""The first letter is the source's moment, and the second the target's: Start or Finish."""


def link_type(from_start: bool, to_finish: bool) -> str:
    return TYPES[2 * bool(from_start) + bool(to_finish)]


def is_dependency(entry: Dependency) -> bool:
    """Whether the target certainly starts after the source's finish, by at least the entry's `lag`."""
    return (entry.type is None or _read_type(entry) == "FS") and not (entry.lag or 0) < 0


def _is_tie(entry: Dependency) -> bool:
    is_working = entry.working and entry.lag
    limits = is_working or entry.same_node or entry.next or entry.max_lag is not None
    return bool(limits) or not is_dependency(entry)


def _read_type(entry: Dependency) -> str:
    kind = "FS" if entry.type is None else entry.type.strip().upper()
    if kind not in TYPES:
        raise InputError(
            f"the link from {str(entry.source)!r} to {str(entry.target)!r} has the type {kind[:40]!r}; "
            "choose from FS, SS, FF and SF"
        )
    return kind


def read(reader: FormReader, _nodes: Sequence[Node]) -> dict[str, Any]:
    entries = list(filter(_is_tie, reader.form.dependencies or ()))
    if not entries:
        return {}
    jobs = Names([str(job.id) for job in reader.form.jobs], "job")
    found = set()
    for entry in entries:
        kind = _read_type(entry)
        found.add(
            (  # The columns of Ties.
                jobs.number[str(entry.source)],
                jobs.number[str(entry.target)],
                kind[0] == "S",
                kind[1] == "F",
                entry.lag or 0.0,
                np.inf if entry.max_lag is None else entry.max_lag,
                bool(entry.working and entry.lag),
                bool(entry.same_node or entry.next),
                bool(entry.next),
                entry.data or 0.0,
            )
        )
    source, target, *others = map(np.array, zip(*sorted(found), strict=True))
    ties = Ties(source.astype(np.int32), target.astype(np.int32), *others)
    return {"ties": ties, "plant_hours": read_plant_hours(reader) if ties.working.any() else None}


def write(scenario: ScenarioData, writer: FormWriter) -> None:
    ties = scenario.ties
    if not ties:
        return
    pairs = zip(ties.source.tolist(), ties.target.tolist(), strict=True)
    entries: list[Entry] = [{"from": scenario.jobs[one], "to": scenario.jobs[other]} for one, other in pairs]
    add_key(entries, "type", map(link_type, ties.from_start, ties.to_finish), default="FS")
    add_key(entries, "data", plain_numbers(ties.data), default=0)
    add_key(entries, "lag", plain_numbers(ties.lag), default=0)
    add_key(entries, "working", ties.working.tolist(), default=False)
    add_key(entries, "max_lag", finite_numbers(ties.max_lag))
    add_key(entries, "same_node", (ties.same_node & ~ties.next).tolist(), default=False)
    add_key(entries, "next", ties.next.tolist(), default=False)
    covered = {(entries[tie]["from"], entries[tie]["to"]) for tie in np.flatnonzero(ties.are_dependencies)}
    plain = [entry for entry in writer.dependencies if (entry["from"], entry["to"]) not in covered]
    writer.dependencies = plain + entries


def describe(scenario: ScenarioData, tie: int) -> str:
    """Words such as "the SS link from 'cut' to 'weld'"."""
    ties = scenario.ties
    assert ties
    kind = link_type(ties.from_start[tie], ties.to_finish[tie])
    source = scenario.jobs[ties.source[tie]]
    target = scenario.jobs[ties.target[tie]]
    return f"the {'link' if kind == 'FS' else kind + ' link'} from {source!r} to {target!r}"


def validate(scenario: ScenarioData) -> None:
    ties = scenario.ties
    if not ties:
        return
    require_amounts(ties.data, lambda tie: f"the data of {describe(scenario, tie)}")
    require_moments(ties.lag, lambda tie: f"the lag of {describe(scenario, tie)}")
    require_moments(ties.max_lag, lambda tie: f"`max_lag` of {describe(scenario, tie)}", never=True)
    # A lead in working time may span breaks, and so be longer than its number says.
    too_short = (ties.max_lag < ties.lag) & ~(ties.working & (ties.lag < 0))
    if too_short.any():
        tie = int(too_short.argmax())
        raise InputError(
            f"no schedule can exist: {describe(scenario, tie)} has a `lag` of {ties.lag[tie]:g}, "
            f"and a `max_lag` of only {ties.max_lag[tie]:g}"
        )
    wrong_type = ties.next & (ties.from_start | ties.to_finish)
    if wrong_type.any():
        raise InputError(
            f"{describe(scenario, int(wrong_type.argmax()))} has `next`, which needs the type FS"
        )
    if ties.next.any() and not scenario.has_nodes:
        link = describe(scenario, int(ties.next.argmax()))
        raise InputError(f"{link} has `next`, which needs nodes, and this scenario has none")
    pairs = np.unique(np.column_stack((ties.source, ties.target))[ties.next], axis=0)
    _require_one_neighbour(scenario, pairs, "after")
    _require_one_neighbour(scenario, pairs[:, ::-1], "before")


def _require_one_neighbour(scenario: ScenarioData, pairs: Indices, side: str) -> None:
    neighbour_of: dict[int, int] = {}
    for job, neighbour in pairs.tolist():
        other = neighbour_of.setdefault(job, neighbour)
        if other != neighbour:
            raise InputError(
                f"no schedule can exist: by `next`, both {scenario.jobs[other]!r} and "
                f"{scenario.jobs[neighbour]!r} must come directly {side} {scenario.jobs[job]!r}"
            )
