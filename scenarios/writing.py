"""Saving a scenario."""

from os import PathLike
from pathlib import Path

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.files import Output
from bidspan.scenarios.footprint import Footprint
from bidspan.scenarios.formats.writing import writer_for
from bidspan.scenarios.model import Scenario


def write(
    scenario: Scenario, path: str | PathLike[str], *, lossy: bool = False, force: bool = False
) -> list[str]:
    """Save the scenario as JSON, CSV or DOT, by the path's suffix, and return what was left out.

    JSON and DOT hold everything. Where CSV does not, this raises InputError instead, unless `lossy`.
    So it does for the scenario's own file, or one that Bidspan did not write, unless `force`.
    """
    writer = writer_for(Path(path).suffix)
    losses = writer.losses(scenario)
    if losses and not lossy:
        raise InputError(
            f"a table cannot hold {' or '.join(losses)}, which would be lost: "
            "write .json or .dot, or add --lossy to leave them out"
        )
    size = Footprint.of(scenario)
    size.require(250 * (size.jobs + size.dependencies) + 32 * len(scenario.times.node), "writing a file")
    content = writer.encode(scenario)
    output = Output(Path(path), "a scenario", lambda file: file.read_bytes() == content)
    output.check(force, [scenario.file])
    output.write(content)
    return losses
