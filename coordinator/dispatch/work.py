"""What a run is to do: each job's command or function, and what its files are called."""

import hashlib
import shlex
from collections.abc import Callable, Mapping, Set
from typing import Any, NamedTuple
from urllib.parse import quote

import cloudpickle

from bidspan.agents.executor.hosting.attempt import ShellCommand
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.data import ScenarioData
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.arrays import Integers
from bidspan.scenarios.support.names import suggestion

Calls = Mapping[str, Callable[..., Any]]
STRICT_BASH = ("bash", "--norc", "-e", "-o", "pipefail")
"""The default shell, in which any step that fails, also inside a pipe, fails the command."""
_LONGEST_STEM = 120


class Workload(NamedTuple):
    scenario: Scenario
    calls: Calls
    work: list[ShellCommand | bytes]
    """Each job's command, or its pickled function."""
    predecessors: list[list[int]]
    wanted: Set[int]
    """The jobs that the run's targets need."""
    keep: Set[int]
    """The jobs whose results are returned."""
    fixed_order: Integers | None = None
    """An order in which to take the jobs, in place of the planner's own."""
    needs_one_machine: str | None = None
    """If set, the error for nodes on several machines."""
    forbids_repeats: str | None = None
    """If set, the error for anything that would run a job twice, or take over a job from an earlier run."""


def predecessors_of(scenario: ScenarioData) -> list[list[int]]:
    """For each job, in ascending order."""
    predecessors: list[list[int]] = [[] for _ in scenario.jobs]
    edges = scenario.dependencies
    for source, target in sorted(zip(edges.source.tolist(), edges.target.tolist(), strict=True)):
        predecessors[target].append(source)
    return predecessors


def work_of(
    scenario: ScenarioData, calls: Calls, dumps: Callable[[Any], bytes] = cloudpickle.dumps
) -> list[ShellCommand | bytes]:
    """Each job's pickled function, or else its command."""
    if unknown := calls.keys() - set(scenario.jobs):
        name = min(unknown, key=str)
        raise InputError(f"`calls` names the unknown job {name!r}{suggestion(str(name), scenario.jobs)}")
    nothing = [None] * len(scenario.jobs)
    pickled: dict[int, bytes] = {}
    work: list[ShellCommand | bytes] = []
    for job, line, shell in zip(
        scenario.jobs, scenario.commands or nothing, scenario.shells or nothing, strict=True
    ):
        if job in calls:
            function = calls[job]
            if id(function) not in pickled:
                pickled[id(function)] = _pickle(job, function, dumps)
            work.append(pickled[id(function)])
        elif line is None:
            raise InputError(f"job {job!r} has no command; give every job one, or add --simulate")
        else:
            work.append(ShellCommand(line, STRICT_BASH if shell is None else _split_shell(job, shell)))
    return work


def _pickle(job: str, function: Callable[..., Any], dumps: Callable[[Any], bytes]) -> bytes:
    if not callable(function):
        raise InputError(f"the call of job {job!r} is no function, but {type(function).__name__}")
    try:
        return dumps(function)
    except Exception as error:
        raise InputError(f"the function of job {job!r} cannot be sent to a node: {error}") from None


def _split_shell(job: str, shell: str) -> tuple[str, ...]:
    """A `-c` at the end is dropped, since the worker adds one."""
    if not shell.strip():
        raise InputError(f"the shell of job {job!r} is empty")
    try:
        program, *options = shlex.split(shell)
    except ValueError as error:
        raise InputError(f"the shell of job {job!r} cannot be read: {error}") from None
    if options[-1:] == ["-c"]:
        options.pop()
    return program, *options


def stem_of(job: str) -> str:
    """A file name for any job's name, and for no other job's."""
    stem = quote(job, safe="", errors="surrogatepass")
    if len(stem) <= _LONGEST_STEM:
        return stem
    return f"{stem[: _LONGEST_STEM - 10]}+{short_digest(stem)}"


def short_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
