"""Projects under shared resources: PSPLIB's `.sm` and Patterson's `.rcp`, through the `psplib` package."""

import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import psplib

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.native import read_dict
from bidspan.scenarios.formats.parsed import ParsedScenario


def read_psplib(text: str) -> ParsedScenario:
    # MMLIB's files have the same sections, but spelt so that the parser would fail before it found the modes.
    relations = re.search(r"PRECEDENCE RELATIONS(.*?)REQUESTS/DURATIONS", text, re.DOTALL)
    for job, modes in re.findall(r"^[ \t]*(\d+)[ \t]+(\d+)", relations[1] if relations else "", re.MULTILINE):
        if modes != "1":
            raise InputError(
                f"this is a multi-mode project, which is not supported: job {job} has {modes} modes"
            )
    return _read(text, psplib.parse_psplib, "PSPLIB")


def read_patterson(text: str) -> ParsedScenario:
    return _read(text, psplib.parse_patterson, "Patterson", len(text.split()))


def _read(
    text: str, parse: Callable[[Path], psplib.ProjectInstance], kind: str, numbers: int | None = None
) -> ParsedScenario:
    """Jobs keep their numbers as names, the dummy first and last too. A file must have just its `numbers`."""
    with TemporaryDirectory() as folder:  # The parsers take only paths, and the input may have been a pipe.
        Path(folder, "project").write_text(text, "ascii", "replace")
        try:
            project = parse(Path(folder, "project"))
        except (ValueError, IndexError, StopIteration, RuntimeError) as error:
            cause = str(error) if isinstance(error, ValueError) else "it ends too soon"
            raise InputError(f"not a valid {kind} project: {cause[:200]}") from None
    names = [f"R{number + 1}" for number in range(len(project.resources))]
    used = 2 + len(names) + sum(2 + len(names) + len(job.successors) for job in project.activities)
    if numbers not in (None, used):
        raise InputError(
            f"not a valid {kind} project: numbers are left over, as in a multi-mode or multi-project file"
        )
    if not all(resource.renewable for resource in project.resources):
        raise InputError(
            "the project has non-renewable resources, as multi-mode ones do, which is not supported"
        )
    return read_dict(
        {
            "resources": [
                {"id": name, "capacity": each.capacity}
                for name, each in zip(names, project.resources, strict=True)
            ],
            "jobs": [
                {
                    "id": number,
                    "time": job.modes[0].duration,
                    "needs": dict(zip(names, job.modes[0].demands, strict=False)),
                }
                for number, job in enumerate(project.activities, 1)
            ],
            "dependencies": [
                {"from": number, "to": successor + 1}
                for number, job in enumerate(project.activities, 1)
                for successor in job.successors
            ],
        }
    )
