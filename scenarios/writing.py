"""Saving a scenario."""

from os import PathLike
from pathlib import Path

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.footprint import Footprint
from bidspan.scenarios.formats.tables.template import TEMPLATE
from bidspan.scenarios.formats.tables.workbook_writing import workbook_bytes
from bidspan.scenarios.formats.writing import writer_for
from bidspan.scenarios.scenario import Scenario, require_scenario
from bidspan.scenarios.support.files import Output
from bidspan.scenarios.support.memory import collector_paused


@collector_paused()
def write(
    scenario: Scenario, path: str | PathLike[str], *, lossy: bool = False, force: bool = False
) -> list[str]:
    """Save the scenario as JSON, xlsx, CSV or DOT, by the path's suffix, and return what was left out.

    JSON and DOT hold everything. Where xlsx or CSV does not, this raises InputError; for CSV unless `lossy`.
    So it does for the scenario's own file, or one that Bidspan did not write, unless `force`.
    """
    require_scenario(scenario)
    writer = writer_for(Path(path).suffix)
    losses = writer.losses(scenario)
    if losses and not lossy:
        raise InputError(
            f"a table cannot hold {', '.join(losses)}, which would be lost: "
            "write .json, .xlsx or .dot, or add --lossy to leave them out"
        )
    size = Footprint.of(scenario)
    size.require(250 * (size.jobs + size.dependencies) + 32 * len(scenario.times.node), "writing a file")
    _save(Path(path), writer.encode(scenario), force, scenario.file)
    return losses


def write_template(path: str | PathLike[str], *, force: bool = False) -> None:
    """Save a small filled workbook. It replaces no file that has been edited, unless `force`."""
    if Path(path).suffix.lower() != ".xlsx":
        raise InputError("the template is a workbook: end the name in .xlsx")
    _save(Path(path), workbook_bytes(TEMPLATE), force, None)


def _save(path: Path, content: bytes, force: bool, source: Path | None) -> None:
    output = Output(path, "a scenario")
    output.check(force, [source], content)
    output.write(content)
