"""Projects under shared resources: PSPLIB's `.sm` and Patterson's `.rcp`, through the `psplib` package."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.native import read_dict
from bidspan.scenarios.formats.node_choice import numbered
from bidspan.scenarios.formats.parsed import ParsedScenario

if TYPE_CHECKING:
    import psplib


def read_psplib(text: str) -> ParsedScenario:
    import psplib

    # MMLIB's files have the same sections, but spelt so that the parser would fail before it found the modes.
    relations = re.search(r"PRECEDENCE RELATIONS(.*?)REQUESTS/DURATIONS", text, re.DOTALL)
    section = relations[1] if relations else ""
    for job, modes in re.findall(r"^[ \t]*(\d+)[ \t]+(\d+)", section, re.MULTILINE):
        if modes != "1":
            raise InputError(
                f"this is a multi-mode project, which is not supported: job {job} has {modes} modes"
            )
    return _as_scenario(_parse(text, psplib.parse_psplib, "PSPLIB"))


def read_patterson(text: str) -> ParsedScenario:
    import psplib

    project = _parse(text, psplib.parse_patterson, "Patterson")
    # The parser stops when it has what it expects, so it would take the beginning of another format for this.
    resources = len(project.resources)
    numbers_read = 2 + resources + sum(2 + resources + len(job.successors) for job in project.activities)
    if numbers_read != len(text.split()):
        raise InputError(
            "not a valid Patterson project: numbers are left over, as in a multi-mode or multi-project file"
        )
    return _as_scenario(project)


def _parse(text: str, parse: Callable[[Path], psplib.ProjectInstance], kind: str) -> psplib.ProjectInstance:
    with TemporaryDirectory() as folder:  # The parsers take only paths, and the input may have been a pipe.
        file = Path(folder, "project")
        file.write_text(text, "ascii", "replace")
        try:
            return parse(file)
        except (ValueError, IndexError, StopIteration, RuntimeError) as error:
            cause = str(error) if isinstance(error, ValueError) else "it ends too soon"
            raise InputError(f"not a valid {kind} project: {cause[:200]}") from None


def _as_scenario(project: psplib.ProjectInstance) -> ParsedScenario:
    """Jobs are named by their numbers. The dummy first and last jobs stay."""
    if not all(resource.renewable for resource in project.resources):
        raise InputError(
            "the project has non-renewable resources, as multi-mode ones do, which is not supported"
        )
    names = numbered("R", len(project.resources))
    resources = [
        {"id": name, "capacity": resource.capacity}
        for name, resource in zip(names, project.resources, strict=True)
    ]
    jobs = []
    dependencies = []
    for number, job in enumerate(project.activities, 1):
        if not job.modes:
            raise InputError(f"job {number} has no duration")
        mode = job.modes[0]
        jobs.append(
            {"id": number, "time": mode.duration, "needs": dict(zip(names, mode.demands, strict=False))}
        )
        for successor in job.successors:
            dependencies.append({"from": number, "to": successor + 1})
    return read_dict({"resources": resources, "jobs": jobs, "dependencies": dependencies})
