"""Saving a scenario."""

from os import PathLike
from pathlib import Path

from bidspan.coordinator.files import write_whole
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.writing import writer_for
from bidspan.scenarios.model import Scenario


def write(scenario: Scenario, path: str | PathLike[str], *, lossy: bool = False) -> list[str]:
    """Save the scenario as JSON, CSV or DOT, by the path's suffix, and return what was left out.

    JSON and DOT hold everything. Where CSV does not, this raises InputError instead, unless `lossy`.
    """
    writer = writer_for(Path(path).suffix)
    losses = writer.losses(scenario)
    if losses and not lossy:
        raise InputError(
            f"a table cannot hold {' or '.join(losses)}, so transfers would be lost: "
            "write .json or .dot, or add --lossy to leave them out"
        )
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder")
    write_whole(Path(path), writer.encode(scenario))
    return losses
