"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bidspan.scenarios.errors import InputError

Source = Annotated[str, Argument(metavar="SCENARIO", help="A file, or a name from `bidspan list`.")]
Format = Annotated[str | None, Option("--format", help="The file's format, where it cannot be recognised.")]
Nodes = Annotated[
    str | None,
    Option(
        help="A count (4), speeds (1,1,2.5), names and speeds (big=4,small=1), or columns (saw,bench). "
        "@ gives cores: 4@8, or big=4@8,small=1."
    ),
]
Encoding = Annotated[str | None, Option(help="The text's encoding, such as cp1250, if names come out wrong.")]
Skip = Annotated[str | None, Option(metavar="TITLES", help="Columns or sheets of a table to leave out.")]
Assume = Annotated[
    str | None, Option(metavar="ANSWERS", help="Answers to a table's questions, such as per-piece,day-first.")
]
Bandwidth = Annotated[float | None, Option(help="For files with no platform: the speed of every link.")]
Seed = Annotated[int, Option(min=0, help="The seed of all random choices.")]
TimeLimit = Annotated[float | None, Option(min=0, help="Seconds to run, start-up not counted.")]
Runtime = Annotated[
    str | None, Option(metavar="ray|local", help="Run the agents as Ray actors, or in-process.")
]
Address = Annotated[str | None, Option(help="Join the Ray cluster whose head is at HOST:PORT.")]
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

READING = ("format", "nodes", "bandwidth", "encoding", "skip", "assume")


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
