"""What every study returns: tidy tables, a summary for people, and figures."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from rich.cells import cell_len

from bidspan.coordinator.files import write_whole
from bidspan.reports.words import printable
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.cells import csv_bytes
from bidspan.studies.harness import FORMAT, Batch, plain
from bidspan.studies.statistics import Row, finished


class Section(NamedTuple):
    """A titled table of a summary. Its first `words` columns hold text and the others numbers."""

    title: str
    header: list[str]
    rows: list[list[str]]
    words: int


@dataclass(frozen=True, repr=False)
class Study(ABC):
    """`tables["runs"]` has a row per run; the other tables are derived from it."""

    settings: dict[str, Any]
    tables: dict[str, list[Row]]
    batch: Batch

    @property
    def interrupted(self) -> bool:
        return self.batch.interrupted

    @property
    def failures(self) -> list[Row]:
        """The runs that have an `error`."""
        return [row for row in self.rows() if row["error"] is not None]

    def rows(self, table: str = "runs") -> list[Row]:
        """One table as dicts with the same keys, which `pandas.DataFrame` accepts."""
        if table not in self.tables:
            raise InputError(f"this study has no table {table!r}; choose from {', '.join(self.tables)}")
        return self.tables[table]

    def markdown(self) -> str:
        """The summary, as tables that read well in a terminal too."""
        return "\n\n".join(_markdown(section) for section in self._sections() if section.rows)

    def json(self) -> bytes:
        """The settings, the machines with their versions, and all tables."""
        about = {"format": FORMAT, "settings": self.settings, "interrupted": self.interrupted}
        return msgspec.json.encode(about | {"machines": self.batch.machines} | self.tables, enc_hook=plain)

    def save(self, folder: str | Path) -> None:
        """Write study.json, a CSV file per table, summary.md and the figures."""
        write_whole(Path(folder, "study.json"), self.json() + b"\n")
        for name, rows in self.tables.items():
            write_whole(Path(folder, f"{name}.csv"), csv_bytes([*rows[:1], *(row.values() for row in rows)]))
        write_whole(Path(folder, "summary.md"), f"{self.markdown()}\n".encode())
        for name, picture in self._figures() if finished(self.rows()) else ():
            write_whole(Path(folder, f"{name}.png"), picture)

    @abstractmethod
    def _sections(self) -> Iterator[Section]: ...

    @abstractmethod
    def _figures(self) -> Iterator[tuple[str, bytes]]: ...

    def _repr_html_(self) -> str:
        from bidspan.reports.page import table_html

        return "".join(table_html(s.header, s.rows, s.title) for s in self._sections() if s.rows)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.rows())} runs, {len(self.failures)} failed>"


def cell(value: float | None, form: str, ci: float | None = None) -> str:
    """A number for a summary, with its interval unless that is missing or nil."""
    if value is None:
        return "-"
    text = format(value, form.replace("+", "+z"))
    return f"{text} ± {ci:{form.removeprefix('+')}}" if ci else text


def runs_cell(row: Row) -> str:
    return f"{row['runs']}, {row['failed']} failed" if row["failed"] else str(row["runs"])


def _markdown(section: Section) -> str:
    lines = [[_escaped(text) for text in row] for row in (section.header, *section.rows)]
    widths = [max(3, *map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * (w - 1) + ("-" if i < section.words else ":") for i, w in enumerate(widths)])
    for line in lines:
        for place, text in enumerate(line):
            padding = " " * (widths[place] - cell_len(text))
            line[place] = text + padding if place < section.words else padding + text
    return "\n".join([_escaped(section.title), "", *(f"| {' | '.join(line)} |" for line in lines)])


def _escaped(text: str) -> str:
    return printable(text).replace("|", r"\|").replace("<", r"\<")
