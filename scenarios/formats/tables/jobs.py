"""From the sheets of a file to a scenario, and a line that says how they were read."""

from collections.abc import Sequence

import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.parsed import NodeChoice, ParsedScenario, chosen_nodes, suggestion
from bidspan.scenarios.formats.tables import questions
from bidspan.scenarios.formats.tables.body import Body, read_body
from bidspan.scenarios.formats.tables.dependencies import (
    Pairs,
    column_pairs,
    pairs_header,
    require_no_predecessors,
    sheet_pairs,
)
from bidspan.scenarios.formats.tables.header import (
    NO_HEADER,
    Header,
    header_at,
    header_row,
    require_job_column,
)
from bidspan.scenarios.formats.tables.layouts import choose_layout, natural_order
from bidspan.scenarios.formats.tables.sheets import Sheet
from bidspan.scenarios.formats.tables.titles import NODE, SKIPPED, Role
from bidspan.scenarios.formats.tables.wording import counted, flag, option_items
from bidspan.scenarios.limits import check_size

Table = tuple[Sheet, Header]


def read_sheets(sheets: list[Sheet], nodes: NodeChoice | None, skip: Sequence[str]) -> ParsedScenario:
    """Jobs are put in the natural order of their names, so that the order of the rows changes no result."""
    (sheet, header), links = _tables(sheets, skip)
    if nodes is not None and _mark_nodes(header, nodes):
        nodes = None
    require_job_column(header)
    layout = choose_layout(header)
    check_size(nodes=len(layout.times))
    questions.require_one(header, releases := header.columns(Role.RELEASE), "release time")
    questions.require_one_unit(header, layout.times + releases)
    body = read_body(sheet, header, layout.times)
    link_columns = header.columns(Role.AFTER, Role.BEFORE)
    _question(body, layout.times, linked=bool(links or link_columns))

    order = natural_order(body.jobs)
    parsed = ParsedScenario(
        np.array(body.jobs, object)[order].tolist(), place=lambda j: f"row {body.row[order[j]]}"
    )
    used, how = layout.fill(parsed, body, layout.times, order)
    parsed.release = None if body.release is None else body.release[order]
    pairs = [column_pairs(body, column) for column in link_columns]
    pairs += [_pairs_of(table, body) for table in links]
    if pairs:
        source, target = np.argsort(order)[np.concatenate(pairs, axis=1)]
        parsed.dependencies = (source, target, 0)
    _supply_nodes(parsed, header, nodes)

    unused = header.meanings.keys() - {header.names()[0], *used, *releases, *link_columns}
    read = [sheet.name, *(other.name for other, _ in links)]
    skipped = [counted("column", [header.titles[column] for column in sorted(unused)])] * bool(unused)
    skipped += body.skipped + [f"sheet {other.name!r}" for other in sheets if other.name not in read]
    said = [f"{counted('node', parsed.nodes or ())} ({how})"]
    said += [f"release times from {header.titles[column]!r}" for column in releases]
    said += [f"jobs from sheet {sheet.name!r}"] * (len(sheets) > 1)
    said += [f"dependencies from sheet {name!r}" for name in read[1:]]
    parsed.how_read = "; ".join(said + [f"skipped {', '.join(skipped)}"] * bool(skipped))
    return parsed


def _tables(sheets: list[Sheet], skip: Sequence[str]) -> tuple[Table, list[Table]]:
    """The sheet with the most convincing header, and those of dependencies, less what is skipped."""
    names = {sheet.name.strip().casefold() for sheet in sheets if sheet.name}
    left_out = names & {name.casefold() for name in skip}
    ranked, links = list[tuple[int, Table]](), list[Table]()
    for sheet in sheets:
        if (sheet.name or "").strip().casefold() in left_out:
            continue
        if len(sheets) > 1 and (header := pairs_header(sheet)):
            links.append((sheet, header))
        elif found := header_row(sheet.top):
            ranked.append((found[0], (sheet, header_at(sheet.top, found[1]))))
    if not ranked:
        raise InputError(NO_HEADER)
    best = [table for rank, table in ranked if rank == min(rank for rank, _ in ranked)]
    if len(best) > 1:
        titles = [str(sheet.name) for sheet, _ in best]
        raise InputError(
            f"several sheets hold a table of jobs ({', '.join(map(repr, titles))}); "
            f"for the first, add {flag('skip', titles[1:])}"
        )
    for name in skip:
        matches = [(header, column) for _, header in best + links for column in header.find(name)]
        if not matches and name.casefold() not in names:
            raise InputError(
                f"--skip: there is no column or sheet {name!r}{suggestion(name, best[0][1].titles)}"
            )
        for header, column in matches if name.casefold() not in names else ():
            header.meanings[column] = SKIPPED
    return best[0], [
        table for table in links if table[1].columns(Role.AFTER) and table[1].columns(Role.BEFORE)
    ]


def _mark_nodes(header: Header, nodes: NodeChoice) -> bool:
    """Whether `nodes` names columns, which are then the nodes. Otherwise it supplies nodes for work."""
    if not isinstance(nodes, str | list | tuple) or not all(isinstance(name, str) for name in nodes):
        return False
    found = {name: header.find(name) for name in option_items(nodes)}
    missing = [name for name, columns in found.items() if not columns]
    if len(missing) == len(found) and header.columns(Role.TIME):
        return False
    if missing or not found:
        titles = [header.titles[column] for column in header.columns(Role.UNKNOWN, Role.NODE)]
        name = (missing or [""])[0]
        raise InputError(
            f"there is no column {name!r}. Here --nodes names the columns that are nodes, as in "
            f"{flag('nodes', titles or ['saw', 'bench'])}; a count or speeds need one column titled `time`"
        )
    header.meanings |= dict.fromkeys(header.columns(Role.NODE), SKIPPED)
    header.meanings |= {column: NODE for columns in found.values() for column in columns}
    return True


def _question(body: Body, times: list[int], linked: bool) -> None:
    questions.require_names(body)
    questions.ask_about_unsupported(body, linked)
    if not linked:
        require_no_predecessors(body, times)
    if body.header.meanings[times[0]].role is Role.UNKNOWN:
        questions.ask_about_nodes(body, times, linked)
    if (stranded := np.isnan(body.times).all(axis=1)).any():
        first = int(stranded.argmax())
        raise InputError(f"row {body.row[first]}: no node can run job {body.jobs[first]!r}: it has no time")


def _pairs_of(table: Table, body: Body) -> Pairs:
    (sheet, header), skipped = table, list[str]()
    try:
        pairs = sheet_pairs(body, sheet, header, skipped)
    except InputError as error:
        hint = f"(if the sheet holds no dependencies, add {flag('skip', [str(sheet.name)])})"
        raise InputError(f"sheet {sheet.name!r}, {error} {hint}") from None
    unused = sorted(header.meanings.keys() - set(header.columns(Role.AFTER, Role.BEFORE)))
    skipped += [counted("column", [header.titles[column] for column in unused])] * bool(unused)
    body.skipped += [f"{part} of sheet {sheet.name!r}" for part in skipped]
    return pairs


def _supply_nodes(parsed: ParsedScenario, header: Header, nodes: NodeChoice | None) -> None:
    if nodes is not None and parsed.nodes is not None:
        raise InputError("the jobs have times for nodes of their own, which --nodes cannot replace")
    if nodes is not None:
        parsed.nodes, parsed.speed = chosen_nodes(nodes)
    elif parsed.nodes is None:
        others = [header.titles[column] for column in header.columns(Role.UNKNOWN)]
        raise InputError(
            f"column {header.titles[header.columns(Role.TIME)[0]]!r} gives the times, but no nodes: "
            "add --nodes 4 for four identical nodes, or --nodes big=4,small=1 for names and speeds"
            + f", or {flag('nodes', others)} if those columns hold the nodes' times"
            * bool(others)
        )
