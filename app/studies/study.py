"""What every study returns: tidy tables, a summary for people, and figures."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from bidspan.reports.outputs import check_outputs
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.cells import csv_bytes
from bidspan.scenarios.support.files import Inputs, Output
from bidspan.studies.harness import FORMAT, RunBatch, for_json
from bidspan.studies.statistics import Row, finished
from bidspan.studies.summary import Section


@dataclass(frozen=True, repr=False)
class Study(ABC):
    """`tables["runs"]` has a row per run; the other tables are derived from it."""

    TABLES: ClassVar[tuple[str, ...]]
    FIGURES: ClassVar[tuple[str, ...]]

    settings: dict[str, Any]
    tables: dict[str, list[Row]]
    batch: RunBatch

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
        return "\n\n".join(section.markdown() for section in self._sections() if section.rows)

    def json(self) -> bytes:
        """The settings, the machines with their versions, and all tables."""
        record = {
            "format": FORMAT,
            "settings": self.settings,
            "interrupted": self.interrupted,
            "machines": self.batch.machines,
            **self.tables,
        }
        return msgspec.json.encode(record, enc_hook=for_json)

    @classmethod
    def checked_outputs(cls, folder: str | Path, force: bool, inputs: Inputs = ()) -> dict[str, Output]:
        """The files of `save`, by name. Raises InputError if one would replace a user's file."""
        outputs = [
            Output(Path(folder, "study.json"), "a study"),
            Output(Path(folder, "summary.md"), "a summary"),
        ]
        outputs += [Output(Path(folder, f"{name}.csv"), "a table") for name in cls.TABLES]
        outputs += [Output(Path(folder, f"{name}.png"), "a picture") for name in cls.FIGURES]
        check_outputs(outputs, force, inputs)
        return {output.path.name: output for output in outputs}

    def save(self, folder: str | Path, *, force: bool = False) -> None:
        """Write study.json, a CSV file per table, summary.md and the figures."""
        outputs = self.checked_outputs(folder, force)
        outputs["study.json"].write(self.json() + b"\n")
        for name, rows in self.tables.items():
            outputs[f"{name}.csv"].write(_csv(rows))
        outputs["summary.md"].write(f"{self.markdown()}\n".encode())
        pictures = dict(self._figures()) if finished(self.rows()) else {}
        for name in self.FIGURES:
            if name in pictures:
                outputs[f"{name}.png"].write(pictures[name])
            else:  # An earlier study's figure would pass for this one's.
                outputs[f"{name}.png"].discard()

    @abstractmethod
    def _sections(self) -> Iterator[Section]:
        """The tables of the summary. Empty ones are left out."""

    @abstractmethod
    def _figures(self) -> Iterator[tuple[str, bytes]]:
        """Those of the `FIGURES` that have anything to show, each by name and as a PNG file."""

    def _repr_html_(self) -> str:
        from bidspan.reports.page import table_html

        sections = [section for section in self._sections() if section.rows]
        return "".join(table_html(section.header, section.rows, section.title) for section in sections)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.rows())} runs, {len(self.failures)} failed>"


def _csv(rows: list[Row]) -> bytes:
    if not rows:
        return csv_bytes([])
    header = list(rows[0])
    return csv_bytes([header, *(row.values() for row in rows)])
