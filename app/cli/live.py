"""What stderr shows while a run goes on: faults and recoveries and, on a terminal, its agents and curve."""

import shutil
import sys
from collections.abc import Iterator
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from bidspan.coordinator.runtime.watcher import Watcher
from bidspan.reports.words import counted, number, printable, shortened
from bidspan.scenarios.result.data import CurvePoint
from bidspan.scenarios.result.records import AgentRecord, FaultRecord

_BLOCKS = " ▁▂▃▄▅▆▇█"
"""A character filled to 0, 1... 8 eighths of its height."""
_CHART_ROWS = 5
_MOST_POINTS = 512
_SPARE_LINES = 6
"""Lines of the terminal that are kept for the progress bar, the table's header and the latest fault."""


class FaultLines(Watcher):
    """Prints a line for each fault and each recovery."""

    def fault(self, fault: FaultRecord) -> None:
        line = f"fault in episode {fault.episode:,}: {fault.kind} of {fault.node}"
        if fault.factor is not None:
            line += f" x{fault.factor:g}"
        if fault.last is not None and fault.last != fault.episode:
            line += f", until episode {fault.last:,}"
        if not fault.injected:
            line += ", not announced"
        if fault.lost is not None:
            line += f", which loses job {fault.lost}"
        _say(line)

    def recovery(self, fault: FaultRecord, pid: int) -> None:
        _say(f"recovered in {fault.recovery_seconds:.2f} s: {fault.node} is now pid {pid}")


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)  # Rich puts this above a live display.


class LiveTable(Watcher):
    """Stores the latest state of the run. The display's own thread asks for its `lines` when it redraws."""

    def __init__(self) -> None:
        self._agents: list[tuple[str, AgentRecord]] = []
        self._points: list[CurvePoint] = []
        self._counts: dict[str, list[int]] = {}
        self._stride = 1

    def agents(self, names: list[str], agents: list[AgentRecord]) -> None:
        self._agents = list(zip(names, agents, strict=True))

    def counts(self, counts: dict[str, list[int]]) -> None:
        self._counts = counts

    def episodes(self, points: list[CurvePoint]) -> None:
        """Thin the curve out as it grows. It is replaced as a whole, since another thread reads it."""
        kept = list(self._points)
        for point in points:
            if not kept or point.episode >= kept[-1].episode + self._stride:
                kept.append(point)
            if len(kept) > _MOST_POINTS:
                kept = kept[::2]
                self._stride *= 2
        self._points = kept

    def lines(self) -> list[str]:
        """The table of agents and, if there is room, the curve. Together they fit the terminal."""
        width, height = shutil.get_terminal_size()
        chart = []
        if height >= 18 and width >= 40:
            chart = list(_chart(self._points, min(width, 100)))
        rows = list(_rows(self._agents, self._counts))
        most_rows = max(2, height - len(chart) - _SPARE_LINES)
        return [*_table(rows, most_rows), *chart]


class _AgentRow(NamedTuple):
    """A node, or an agent that hosts no nodes. Only a node has bids, wins and payments."""

    name: str
    agent: AgentRecord
    bids: int = 0
    wins: int = 0
    payments: int = 0


def _rows(agents: list[tuple[str, AgentRecord]], counts: dict[str, list[int]]) -> Iterator[_AgentRow]:
    for name, agent in agents:
        if not agent.nodes:
            yield _AgentRow(name, agent)
        for node in agent.nodes:
            bids, wins, payments = counts.get(node) or (agent.bids, agent.wins, agent.payments)
            yield _AgentRow(node, agent, bids, wins, payments)


def _table(rows: list[_AgentRow], most: int) -> Iterator[str]:
    """With more than `most` rows, those with the most restarts and wins are shown, and the rest summed."""
    if not rows:
        return
    of_nodes = bool(rows[0].agent.nodes)
    rest = []
    if len(rows) > most:
        ranked = sorted(rows, key=lambda row: (row.agent.restarts, row.wins), reverse=True)
        rows = ranked[: most - 1]
        rest = ranked[most - 1 :]

    if of_nodes:
        cells = [["node", "pid", "machine", "bids", "wins", "payments", "restarts"]]
    else:
        cells = [["agent", "pid", "machine", "restarts"]]
    for row in rows:
        name = shortened(printable(row.name), 20)
        machine = row.agent.machine[:6] if row.agent.machine else "here"
        cells.append([name, str(row.agent.pid), machine, *_totals([row], of_nodes)])
    if rest:
        machines = counted(len({row.agent.machine for row in rest}), "machine")
        cells.append([f"{len(rest):,} more", "", machines, *_totals(rest, of_nodes)])
    yield from aligned(cells, names=1)


def _totals(rows: list[_AgentRow], of_nodes: bool) -> list[str]:
    """The table's numbers, summed over these rows. Nodes that share an actor count its restarts once."""
    totals = []
    if of_nodes:
        totals.append(sum(row.bids for row in rows))
        totals.append(sum(row.wins for row in rows))
        totals.append(sum(row.payments for row in rows))
    restarts_by_actor = {id(row.agent): row.agent.restarts for row in rows}
    totals.append(sum(restarts_by_actor.values()))
    return [f"{total:,}" for total in totals]


def aligned(rows: list[list[str]], names: int) -> Iterator[str]:
    """Each row as a line. The first `names` columns are set to the left, and the others to the right."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = []
        for column, (cell, width) in enumerate(zip(row, widths, strict=True)):
            cells.append(set_cell_size(cell, width) if column < names else cell.rjust(width))
        yield "  ".join(cells)


def _chart(points: list[CurvePoint], width: int) -> Iterator[str]:
    """The best value of each episode; a column that stands for several shows their mean."""
    if len(points) < 2:
        return
    columns = min(len(points), width - 20)
    edges = [len(points) * column // columns for column in range(columns + 1)]
    values = [fmean(point.best for point in points[first:end]) for first, end in pairwise(edges)]
    low = min(values)
    high = max(values)
    spread = high - low or 1
    eighths = [1 + round((value - low) / spread * (8 * _CHART_ROWS - 1)) for value in values]

    decimals = 1 if high - low >= 1 else 6  # With late releases, makespans differ only in their last digits.
    labels = [""] * _CHART_ROWS
    labels[0] = number(round(low, decimals))
    labels[-1] = number(round(high, decimals))
    margin = max(map(len, labels))
    yield ""
    for row in reversed(range(_CHART_ROWS)):
        blocks = "".join(_BLOCKS[min(max(height - 8 * row, 0), 8)] for height in eighths)
        yield f"{labels[row]:>{margin}} {blocks}"
    yield f"{'':{margin}} best value in episodes {points[0].episode:,} to {points[-1].episode:,}"
