"""How a run notices that a job has changed.

A job's learned times hold while its time digest is the same. That leaves much out, since a function that is
bound to other data takes about as long. Its recorded result holds only while its result digest is the same.
"""

import re
import secrets
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

from bidspan.agents.executor.hosting.attempt import ShellCommand
from bidspan.coordinator.dispatch.function_digest import FunctionDigester
from bidspan.coordinator.dispatch.work import STRICT_BASH, Workload, short_digest

_PLAIN = str, bytes, int, float, complex, range, PurePath, type(None)
_DEEPEST = 8
_DATE = re.compile(
    r"""
    (?<![0-9])
    (   (19|20)[0-9]{2} [-/._]? (0[1-9]|1[0-2]) [-/._]? [0-3][0-9]   # 2027-01-04, 20270104
      | [0-3]?[0-9] [-/.] [0-3]?[0-9] [-/.] (19|20)[0-9]{2}          # 4.1.2027, 01/04/2027
      | (19|20)[0-9]{2} [-/] (0[1-9]|1[0-2])                         # 2027-01
    )
    (   [T_-]? [0-2][0-9] [-:]? [0-5][0-9] ([-:]? [0-5][0-9])?       # Perhaps with T02:00:07 or _0200,
      | [ ] [0-2][0-9] : [0-5][0-9] (: [0-5][0-9])?                  # or with a space and 02:00.
    )?
    (?![0-9])
    """,
    re.VERBOSE,
)


class TimeDigests(NamedTuple):
    """A job keeps its times if either is the stored one."""

    without_dates: str
    """The one to store, so that a nightly job keeps its times."""
    with_dates: str
    """As a state folder of format 1 has it."""


def time_digests(workload: Workload) -> list[TimeDigests]:
    """Of each job's cores, and of its command, or its function's code and the plain values bound to that.

    A change to the text that is digested makes every node forget its times.
    """
    functions = {id(function): function for function in workload.calls.values()}
    outlines = {key: _outline(function, _DEEPEST) for key, function in functions.items()}
    digests = []
    for job, work, cores in zip(workload.scenario.jobs, workload.work, _cores(workload), strict=True):
        what: Any = work.line if isinstance(work, ShellCommand) else (outlines[id(workload.calls[job])], [])
        text = repr((what, cores))
        digests.append(TimeDigests(short_digest(_DATE.sub("DATE", text)), short_digest(text)))
    return digests


def result_digests(workload: Workload, hash_seed: str) -> list[str]:
    """Of each job's cores, and of its command and shell, or of all that its function can be seen to use.

    A function that cannot be read whole gets a random digest, so that it runs again.
    """
    jobs = workload.scenario.jobs
    digester = FunctionDigester()
    digests = []
    for number, (work, cores) in enumerate(zip(workload.work, _cores(workload), strict=True)):
        what: Any
        if isinstance(work, bytes):
            function = digester.hex_digest(workload.calls[jobs[number]]) or secrets.token_hex()
            what = function, [jobs[source] for source in workload.predecessors[number]], hash_seed
        elif work.shell == STRICT_BASH:
            what = work.line
        else:
            what = work.line, work.shell
        digests.append(short_digest(repr((what, cores))))
    return digests


def _cores(workload: Workload) -> list[int]:
    job_cores = workload.scenario.job_cores
    return [1] * len(workload.work) if job_cores is None else job_cores.tolist()


def _outline(thing: Any, depth: int) -> Any:
    """Nested lists of a function's code and plain values, down to a depth. Other objects count by name."""
    if isinstance(thing, _PLAIN):
        return thing
    if not depth:
        return None
    parts: Any
    match thing:
        case list() | tuple():
            parts = thing
        case dict():
            parts = thing.items()
        case set() | frozenset():
            return sorted(repr(_outline(part, depth - 1)) for part in thing)
        case partial():
            parts = thing.func, thing.args, thing.keywords
        case MethodType():
            parts = thing.__func__, thing.__self__
        case FunctionType():
            parts = [thing.__code__, thing.__defaults__, thing.__kwdefaults__]
            with suppress(ValueError):  # A cell may be empty.
                parts += [cell.cell_contents for cell in thing.__closure__ or ()]
        case CodeType():
            parts = thing.co_code, thing.co_names, thing.co_consts
        case _:
            return getattr(thing, "__qualname__", type(thing).__qualname__)
    return [_outline(part, depth - 1) for part in parts]
