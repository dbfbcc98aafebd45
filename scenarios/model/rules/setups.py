"""Families of jobs, and the set-ups between them."""

from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.data import ANY, NONE, Families, NodeSetups, ScenarioData, SetupTable
from bidspan.scenarios.model.form import Node, SetupTimes
from bidspan.scenarios.model.form_reader import FormReader, optional_numbers
from bidspan.scenarios.model.form_writer import FormWriter, add_key, optional_names, plain_numbers
from bidspan.scenarios.model.numbers import require_amounts
from bidspan.scenarios.support.arrays import Indices
from bidspan.scenarios.support.names import Names, suggestion

_REMEDY = "; to keep it, list all families under `families`"


def read(reader: FormReader, nodes: Sequence[Node]) -> dict[str, Any]:
    form = reader.form
    of_job = reader.job_values("family")
    of_node = [node.family for node in nodes]
    node_tables = [form.setups if node.setups is None else node.setups for node in nodes]
    # Many nodes may have the very same table, which is then read once.
    tables = {id(table): table for table in node_tables if table and any(table.values())}
    if not (of_job or tables or form.families or any(family is not None for family in of_node)):
        return {}
    if form.families is None:
        names = Names(_implied_families(of_job, nodes, node_tables, list(tables.values())), "family")
    else:
        names = Names(sorted(map(str, form.families)), "family")
    if "*" in names.number:
        raise InputError('"*" stands for any family in `setups`, so no family can have that name')
    families = Families(
        names.names,
        optional_numbers(names, of_job or [None] * len(form.jobs), reader.of_job("the family")),
        optional_numbers(names, of_node, lambda n: f"the family of node {str(nodes[n].id)!r}"),
    )
    if not tables:
        return {"families": families}

    distinct: list[SetupTable] = []
    number_by_content: dict[bytes, int] = {}
    number_by_id: dict[int, int] = {}
    for key, given in tables.items():
        table = _read_table(given, names)
        content = np.stack(table, dtype=float).tobytes()
        if content not in number_by_content:
            number_by_content[content] = len(distinct)
            distinct.append(table)
        number_by_id[key] = number_by_content[content]
    table_of_node = np.array([number_by_id.get(id(table), NONE) for table in node_tables], np.int32)
    return {"families": families, "setups": NodeSetups(table_of_node, tuple(distinct))}


def _implied_families(
    of_job: list[Any], nodes: Sequence[Node], node_tables: list[SetupTimes | None], tables: list[SetupTimes]
) -> list[str]:
    """Every family that is mentioned. Raises InputError for one that looks like a typing mistake.

    A table may well cover families that no job has at present. It then has them both before and after.
    """
    used = {str(family) for family in of_job if family is not None}
    initial = {str(node.family) for node in nodes if node.family is not None}
    before = set(chain.from_iterable(tables)) - {"*"}
    after = set(chain.from_iterable(row for table in tables for row in table.values())) - {"*"}
    listed = before | after
    if on_one_side := (before ^ after) - used - initial:
        name = min(on_one_side)
        hint = suggestion(name, used) or _REMEDY
        raise InputError(f"`setups` names the unknown family {name!r}, which no job has{hint}")
    for node, table in zip(nodes, node_tables, strict=True):
        if node.family is None or not table or "*" in table:
            continue
        name = str(node.family)
        if name not in used and name not in listed:
            hint = suggestion(name, used) or _REMEDY
            raise InputError(f"node {str(node.id)!r} has the unknown family {name!r}{hint}")
    by_letters = {_letters(name): name for name in sorted(listed)}
    for name in sorted(used - listed):
        if meant := by_letters.get(_letters(name)):
            raise InputError(f"a job has the unknown family {name!r}, and `setups` has {meant!r}{_REMEDY}")
    return sorted(used | listed | initial)


def _letters(name: str) -> str:
    """The same for names that differ only in case or spaces or, for words, in the order of their letters."""
    folded = name.casefold().strip()
    return "".join(sorted(folded)) if folded.isalpha() and len(folded) > 2 else folded


def _read_table(table: SetupTimes, families: Names) -> SetupTable:
    number_of = families.number | {"*": ANY}
    unknown = ANY - 1

    def numbers(names: list[str]) -> Indices:
        found = np.fromiter(map(number_of.get, names, repeat(unknown)), np.int32, len(names))
        if found.min() == unknown:
            name = names[found.argmin()]
            raise InputError(f"`setups` names the unknown family {name!r}{suggestion(name, families.names)}")
        return found

    before = numbers(list(table)).repeat(list(map(len, table.values())))
    after = numbers(list(chain.from_iterable(table.values())))
    time = np.fromiter(chain.from_iterable(map(dict.values, table.values())), np.float64, len(after))
    order = np.argsort(before.astype(np.int64) * (len(families) + 1) + after, kind="stable")
    return SetupTable(before[order], after[order], time[order])


def write(scenario: ScenarioData, writer: FormWriter) -> None:
    families = scenario.families
    if not families:
        return
    without_jobs = np.setdiff1d(np.arange(len(families.names)), families.of_job)
    if scenario.setups or len(without_jobs):
        writer.top["families"] = list(families.names)
    add_key(writer.jobs, "family", optional_names(families.names, families.of_job))
    add_key(writer.nodes, "family", optional_names(families.names, families.of_node))
    if setups := scenario.setups:
        tables = [_written_table(table, families.names) for table in setups.tables]
        writer.add_to_nodes(
            "setups", [None if number == NONE else tables[number] for number in setups.of_node]
        )


def _written_table(table: SetupTable, families: Sequence[str]) -> SetupTimes:
    names = [*families, "*"]  # ANY is the last.
    nested: SetupTimes = {}
    entries = zip(table.before.tolist(), table.after.tolist(), plain_numbers(table.time), strict=True)
    for before, after, time in entries:
        nested.setdefault(names[before], {})[names[after]] = time
    return nested


def validate(scenario: ScenarioData) -> None:
    setups = scenario.setups
    if not setups or not scenario.families:
        return
    for number, table in enumerate(setups.tables):
        node = scenario.nodes[(setups.of_node == number).argmax()]
        _validate_table(table, node, scenario.families.names)
    if not scenario.has_nodes:
        raise InputError("set-ups need nodes, and this scenario has none")
    if scenario.cores is not None:
        both = (scenario.cores > 1) & (setups.of_node != NONE)
        if both.any():
            raise InputError(
                f"node {scenario.nodes[both.argmax()]!r} has several cores, so it cannot have set-ups; "
                'with `"setups": {}` it is spared the top-level ones'
            )


def _validate_table(table: SetupTable, node: str, families: Sequence[str]) -> None:
    def describe(entry: int) -> str:
        names = [*families, "*"]
        before = names[table.before[entry]]
        after = names[table.after[entry]]
        return f"the set-up of node {node!r} from {before!r} to {after!r}"

    require_amounts(table.time, describe)
