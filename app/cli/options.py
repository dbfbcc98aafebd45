"""Arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bidspan.scenarios.errors import InputError

Source = Annotated[str, Argument(metavar="SCENARIO", help="A file, or a name from `bidspan list`.")]
Seed = Annotated[int, Option(min=0, help="The seed of all random choices.")]
TimeLimit = Annotated[float | None, Option(min=0, help="Seconds to run, start-up not counted.")]
Runtime = Annotated[
    str | None, Option(metavar="ray|local", help="Run the agents as Ray actors, or in-process.")
]
Address = Annotated[str | None, Option(help="Join the Ray cluster whose head is at HOST:PORT.")]
Ports = Annotated[
    str | None, Option(metavar="FIRST-LAST", help="The TCP ports on which the actors may listen.")
]
Patience = Annotated[float, Option(help="Seconds of silence after which an actor counts as hung.")]
Checkpoint = Annotated[Path | None, Option(help="Save progress in this folder, and resume from it.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON, and nothing else.")]
Out = Annotated[Path | None, Option(help="Write the result, the schedule and a report into this folder.")]
Force = Annotated[
    bool, Option("--force", help="Replace even the input, or files that Bidspan did not write.")
]
Objective = Annotated[
    str | None,
    Option(help="makespan, tardiness, late or flow.  [default: tardiness if anything is due, else makespan]"),
]

Reading = dict[str, Any]
"""The reading options that were given, as keywords for `bidspan.read`."""
NO_READING: Reading = {}

_READING_OPTIONS = {
    "format": Annotated[
        str | None, Option("--format", help="The file's format, where it cannot be recognised.")
    ],
    "nodes": Annotated[
        str | None,
        Option(
            help="A count (4), speeds (1,1,2.5), names and speeds (big=4,small=1), or columns (saw,bench). "
            "@ gives cores: 4@8, or big=4@8,small=1."
        ),
    ],
    "bandwidth": Annotated[float | None, Option(help="For files with no platform: the speed of every link.")],
    "encoding": Annotated[
        str | None, Option(help="The text's encoding, such as cp1250, if names come out wrong.")
    ],
    "column": Annotated[
        list[str] | None,
        Option(
            metavar="TITLE=ROLE", help="What a table's column holds, as in Cell=machine. May be repeated."
        ),
    ],
    "skip": Annotated[
        list[str] | None, Option(metavar="TITLES", help="Columns or sheets of a table to leave out.")
    ],
    "assume": Annotated[
        list[str] | None,
        Option(metavar="ANSWERS", help="Answers to a table's questions, such as per-piece,day-first."),
    ],
}


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options for reading a scenario. It receives them in its parameter `reading`.

    If the command has a parameter of its own with one of their names, it keeps that one.
    """
    own = inspect.signature(command, eval_str=True).parameters
    added = {name: option for name, option in _READING_OPTIONS.items() if name not in own}

    @functools.wraps(command)
    def collecting(**arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in added}
        for name in ("skip", "assume"):
            values[name] = ",".join(values[name]) if values[name] else None
        command(**arguments, reading={name: value for name, value in values.items() if value is not None})

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = []
    for parameter in own.values():
        if parameter.name == "reading":
            for name, option in added.items():
                parameters.append(inspect.Parameter(name, keyword, default=None, annotation=option))
        else:
            parameters.append(parameter.replace(kind=keyword))
    # Typer builds the options from the signature and the annotations.
    collecting.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    collecting.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return collecting


def passed_on(arguments: dict[str, Any], *own: str) -> dict[str, Any]:
    """A command's arguments, less its `own`, as keywords for its function, which has the same names for them.

    Give it `locals()` in the command's first statement.
    """
    return {name: value for name, value in arguments.items() if name not in (*own, "as_json")}


def read_settings(texts: list[str] | None) -> dict[str, str]:
    """The values of --set, by name."""
    if malformed := [text for text in texts or () if "=" not in text]:
        raise InputError(f"--set takes NAME=VALUE, not {malformed[0]!r}")
    return {name.strip(): value.strip() for name, value in (text.split("=", 1) for text in texts or ())}
