"""A Gantt chart in plain characters."""

from rich.cells import cell_len, set_cell_size

from bidspan.protocols.result_data import ResultData
from bidspan.reports.words import number, printable, shortened
from bidspan.scenarios.schedule import Placement

MOST_JOBS = 60
MOST_NODES = 16
_NARROWEST = 24


def text_gantt(result: ResultData, width: int) -> str | None:
    """A line per node and a time axis, none wider than `width`; None if the schedule does not fit.

    Every job gets at least one column. The text is plain: print it without markup.
    """
    if not 0 < len(result.schedule) <= MOST_JOBS or len(result.nodes) > MOST_NODES:
        return None
    names = [shortened(printable(node), 14) for node in result.nodes]
    margin = max(map(cell_len, names))
    room = min(width, 120) - margin - 1
    critical = set(result.critical_path)
    lanes = [[row for row in result.schedule if row.node == node] for node in result.nodes]
    # Short jobs take more than their share of a line, so the scale shrinks until they all fit.
    for columns in range(room, _NARROWEST - 1, -1):
        lines = [
            _lane(lane, result.origin, columns / (result.makespan - result.origin or 1), critical)
            for lane in lanes
        ]
        if max(map(cell_len, lines)) <= room:
            chart = [
                f"{set_cell_size(name, margin)} {line}{'.' * (columns - cell_len(line))}"
                for name, line in zip(names, lines, strict=True)
            ]
            return "\n".join([*chart, f"{'':{margin}} {_axis(result, columns)}"])
    return None


def _lane(jobs: list[Placement], origin: float, scale: float, critical: set[str]) -> str:
    line = ""
    for row in jobs:
        line += "." * (round((row.start - origin) * scale) - cell_len(line))
        columns = round((row.finish - origin) * scale) - cell_len(line)
        line += _bar(printable(row.job), columns, "=" if row.job in critical else "-")
    return line


def _bar(name: str, columns: int, fill: str) -> str:
    if columns < 2:
        return "|"
    inside = columns - 2
    if cell_len(name) > inside:
        fitting = (shortened(name, length) for length in range(inside, 3, -1))
        name = next((text for text in fitting if cell_len(text) <= inside), "")
    return f"[{name}{fill * (inside - cell_len(name))}]"


def _axis(result: ResultData, columns: int) -> str:
    first, end, key = number(result.origin), number(result.makespan), "= marks the critical path"
    between = max(1, columns - len(first) - len(end))
    return f"{first}{key if result.critical_path and between >= len(key) + 2 else '':^{between}}{end}"
