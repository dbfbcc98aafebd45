"""A scenario as a table with a column per node."""

import re
from itertools import chain

import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.cells import csv_bytes
from bidspan.scenarios.formats.tables.outline import TOTAL
from bidspan.scenarios.formats.tables.titles import (
    NODE_MARK,
    UNKNOWN,
    are_stage_names,
    is_machine_name,
    meaning_of,
)
from bidspan.scenarios.model.data import DEFINING, ScenarioData
from bidspan.scenarios.model.form_writer import plain_numbers
from bidspan.scenarios.model.limits import MAX_SHEET_CELLS, require_at_most
from bidspan.scenarios.support.arrays import rows

_HELD = ("jobs", "nodes", "speed", "work", "times", "release", "dependencies", "links", "bandwidth")
_LOST_AS = {
    "job_cores": "`cores`",
    "untimed": "`commands`",
    "chosen_objective": "`objective`",
    "person_times": "times by person",
    "crews": "`crew`",
    "ties": "the kinds and limits of links",
    "plant_hours": "lags in working time",
    "pins": "`fixed`",
}


def table_losses(scenario: ScenarioData) -> list[str]:
    """What a table cannot hold of this scenario. Raises InputError for names that it would change."""
    for name in chain(scenario.jobs, scenario.nodes):
        if not name or name != name.strip() or "\0" in name:
            raise InputError(f"a table cannot hold the name {name!r}; write JSON or DOT")
    losses = ["the data on dependencies"] if scenario.dependencies.data.any() else []
    losses += ["the links' speeds"] if scenario.links is not None or scenario.bandwidth != 1 else []
    rest = [
        _LOST_AS.get(name, f"`{name}`")
        for name in DEFINING
        if name not in _HELD and getattr(scenario, name) is not None
    ]
    return losses + list(dict.fromkeys(rest))


def write_table(scenario: ScenarioData) -> bytes:
    """Work and speeds are spelled out as times. Data and links are left out.

    The nodes' titles are marked as such if the reader would otherwise mistake or doubt any.
    """
    jobs = scenario.jobs
    nodes = scenario.nodes
    require_at_most(len(jobs) * (len(nodes) + 3), MAX_SHEET_CELLS, "cells for a table")
    start, node, time = scenario.all_times()
    cells = np.full((len(jobs), len(nodes)), None)
    cells[rows(start), node] = np.array(plain_numbers(time), object)
    after: list[list[str]] = [[] for _ in jobs]
    links = scenario.dependencies
    for source, target in zip(links.source.tolist(), links.target.tolist(), strict=True):
        after[target].append(jobs[source])
    known = set(jobs)
    columns: dict[str, list] = {"job": list(jobs), "after": [joined_names(names, known) for names in after]}
    for job, name in enumerate(jobs):
        if not after[job] and TOTAL.search(name):
            columns["after"][job] = ","  # A list of no names, which shows that the row is a job.
    if scenario.release.any():
        columns["release"] = plain_numbers(scenario.release)
    body = ([*first, *times] for *first, times in zip(*columns.values(), cells.tolist(), strict=True))
    plain = all(is_machine_name(node) and meaning_of(node) is UNKNOWN for node in nodes)
    mark = "" if plain and not are_stage_names(list(nodes)) else NODE_MARK
    return csv_bytes(chain([[*columns, *(node + mark for node in nodes)]], body))


def joined_names(names: list[str], known: set[str]) -> str:
    """The inverse of reading a cell: names get quotes of their own where the plain list would be misread."""
    if re.search('[,;|\r\n"]', "".join(names)) or (len(names) > 1 and ", ".join(names) in known):
        names = ['"' + name.replace('"', '""') + '"' for name in names]
    return ", ".join(names)
