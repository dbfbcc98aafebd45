"""Reading results and schedules back."""

import csv
import io
from pathlib import Path

import msgspec

from bidspan.coordinator.stored import load
from bidspan.protocols.records import FaultRecord
from bidspan.protocols.result_data import FORMAT
from bidspan.results.result import Result
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.cells import unguard
from bidspan.scenarios.schedule import Placement


class StatedObjective(msgspec.Struct):
    name: str
    value: float


class Claim(msgspec.Struct):
    """The part of a result that can be checked. Other programs' results need hold no more than `schedule`."""

    schedule: list[Placement]
    makespan: float | None = None
    objective: StatedObjective | None = None
    slowdown: dict[str, float] = {}
    lost: list[str] = []
    replanned_at: float | None = None
    past_slowdown: dict[str, float] = {}
    faults: list[FaultRecord] = []


def load_result(path: str | Path) -> Result:
    """Open a result.json, or the folder that holds one."""
    return load(_file(path), Result, "a result", FORMAT)


def load_claim(path: str | Path) -> Claim:
    """Open a result.json, the folder that holds one, or a schedule.csv."""
    file = _file(path)
    return (
        Claim(_read_table(file)) if file.suffix.lower() == ".csv" else load(file, Claim, "a result", FORMAT)
    )


def _file(path: str | Path) -> Path:
    file = Path(path) / "result.json" if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"there is no result at {file}")
    return file


def _read_table(file: Path) -> list[Placement]:
    try:
        rows = csv.DictReader(io.StringIO(file.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    try:
        return [
            Placement(
                unguard(row["job"]),
                unguard(row["node"]),
                float(row["start"]),
                float(row["finish"]),
                *(float(row[key]) for key in ("setup_start", "setup_time") if row.get("setup_start")),
            )
            for row in rows
        ]
    except (KeyError, TypeError, ValueError, csv.Error):
        raise InputError(
            f"{file}, line {rows.line_num}: expected the columns job,node,start,finish"
        ) from None
