"""Reading results and schedules back."""

from pathlib import Path
from typing import Any

import msgspec

from bidspan.coordinator.old_outputs import is_old_output
from bidspan.coordinator.stored import load
from bidspan.reports.outputs import outputs_in
from bidspan.results.result import Result
from bidspan.results.tables import SUFFIXES, read_schedule
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.data import ScenarioData
from bidspan.scenarios.result.data import FORMAT
from bidspan.scenarios.result.given import GivenSchedule
from bidspan.scenarios.support.files import Manifest, Output
from bidspan.scenarios.support.memory import collector_paused
from bidspan.scenarios.support.versions import RESULT, START, file_in


@collector_paused()
def load_result(path: str | Path) -> Result:
    """Open a result.json, or the folder that holds one."""
    return load(result_file(path), Result, "a result", FORMAT)


def as_result(given: Result | str | Path) -> Result:
    if isinstance(given, Result):
        return given
    if Path(given).suffix.lower() in SUFFIXES:
        raise InputError(f"{given} is a table; give the result.json that was written with it, or its folder")
    return load_result(given)


@collector_paused()
def load_schedule(path: str | Path, scenario: ScenarioData) -> GivenSchedule:
    """Open a result.json, the folder that holds one, or a schedule as a table.

    A board's version adds what the floor has reported since its plan was made.
    """
    file = result_file(path)
    if file.suffix.lower() in SUFFIXES:
        return read_schedule(file, scenario, is_unedited=_is_unedited(file))
    given = load(file, GivenSchedule, "a result", FORMAT)
    if Path(path).is_dir() and (reported := file_in(Path(path), START)).is_file():
        fields = msgspec.to_builtins(given) | load(reported, dict[str, Any], "a start", 1)
        return msgspec.convert(fields, GivenSchedule)
    return given


def result_file(path: str | Path) -> Path:
    file = file_in(Path(path), RESULT) if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"there is no result at {file}")
    return file


def edited_tables(folder: Path) -> list[Path]:
    """Those of a folder's schedule.csv and schedule.xlsx that are not known to be as Bidspan wrote them."""
    files = outputs_in(folder)
    tables = [files.table.path, files.workbook.path]
    return [table for table in tables if table.is_file() and not _is_unedited(table)]


def tables_with_news(folder: Path, scenario: ScenarioData, result: GivenSchedule) -> list[Path]:
    """The folder's tables that say something else than its result. Saving a table changes no news."""
    return [table for table in edited_tables(folder) if not _agrees(table, scenario, result)]


def _agrees(table: Path, scenario: ScenarioData, result: GivenSchedule) -> bool:
    try:
        given = load_schedule(table, scenario)
    except InputError:
        return False
    if given.not_started or given.times_of_day:
        return False
    return _what_it_says(given) == _what_it_says(result)


def _what_it_says(given: GivenSchedule) -> tuple[object, ...]:
    reports = {job: (said.started, said.finished, said.pieces) for job, said in given.reported.items()}
    return set(given.schedule), given.typed, reports, given.pins


def _is_unedited(table: Path) -> bool:
    kind = "a schedule" if table.suffix.lower() == ".csv" else "a workbook"
    return Manifest(table.parent).has_file(table) or is_old_output(Output(table, kind))
