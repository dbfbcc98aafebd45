"""Reading results and schedules back."""

import csv
import io
from pathlib import Path
from typing import TypeVar

import msgspec

from bidspan.protocols.records import FaultRecord
from bidspan.result import FORMAT, Result
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.cells import unguard
from bidspan.scenarios.schedule import Placement

Content = TypeVar("Content")


class _Version(msgspec.Struct):
    format: int = FORMAT


class Claim(msgspec.Struct):
    """The part of a result that can be checked. Other programs' results need hold no more than `schedule`."""

    schedule: list[Placement]
    makespan: float | None = None
    slowdown: dict[str, float] = {}
    lost: list[str] = []
    replanned_at: float | None = None
    past_slowdown: dict[str, float] = {}
    faults: list[FaultRecord] = []


def load_result(path: str | Path) -> Result:
    """Open a result.json, or the folder that holds one."""
    return _decode(_file(path), Result)


def load_claim(path: str | Path) -> Claim:
    """Open a result.json, the folder that holds one, or a schedule.csv."""
    file = _file(path)
    return Claim(_read_table(file)) if file.suffix.lower() == ".csv" else _decode(file, Claim)


def _file(path: str | Path) -> Path:
    file = Path(path) / "result.json" if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"there is no result at {file}")
    return file


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text; save it as UTF-8") from None


def _decode(file: Path, kind: type[Content]) -> Content:
    text = _text(file)
    try:
        version = msgspec.json.decode(text, type=_Version).format
        if version <= FORMAT:
            return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{file} is not a result: {error}") from None
    raise InputError(f"{file} has format {version}, and this release reads up to {FORMAT}; upgrade Bidspan")


def _read_table(file: Path) -> list[Placement]:
    rows = csv.DictReader(io.StringIO(_text(file)))
    try:
        return [
            Placement(unguard(row["job"]), unguard(row["node"]), float(row["start"]), float(row["finish"]))
            for row in rows
        ]
    except (KeyError, TypeError, ValueError, csv.Error):
        raise InputError(
            f"{file}, line {rows.line_num}: expected the columns job,node,start,finish"
        ) from None
