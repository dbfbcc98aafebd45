"""The one loader of results, rules, kept study runs and checkpoints, and their migrations.

To change a stored form, raise its format, add a step to `MIGRATIONS`, and keep a file in tests/stored.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.result.records import FaultRecord
from bidspan.scenarios.schedule import Placement

Content = TypeVar("Content")


def _checkpoint_2(form: Any) -> Any:
    """Every method now keeps its seconds, which only the market's history held; solutions are tuples."""
    identity, state = form
    history = state.get("history", {})
    ticks = state.get("ticks", 1)
    if history:
        history["best"] = np.frombuffer(history["best"], np.int64).astype(np.float64).tobytes()
        for stretch in history["stretches"]:
            stretch["cost"] = float(stretch["makespan"])
        notes, owner, kept = state["standings"][:3]
        state = {"history": history, "learned": _learner_state_2(identity["scheme"], notes, owner, kept)}
    elif identity.get("command") == "solve":
        state = {"best": [state["best"][column] for column in ("order", "node", "start", "finish")]}
    return {"identity": identity, "seconds": history.pop("seconds", 0.0), "ticks": ticks, "state": state}


def _learner_state_2(scheme: str, notes: Any, owner: Any, kept: Any) -> Any:
    """The notes of `critical`, from the fourth field on, become its backup, with a world as a group."""
    if scheme != "critical":
        return {"job_state": notes, "makespans": kept.tobytes(), "backups": []}
    rows = np.column_stack([np.arange(owner.size), owner.ravel(), notes[3:].reshape(9, -1).T])
    backup = [owner.astype(np.int32).tobytes(), rows.tobytes()]
    return {"job_state": notes[:2].copy(), "makespans": kept.tobytes(), "backups": [backup]}


class _ResultNotes(msgspec.Struct):
    notes: list[str] = []


class _Result1(msgspec.Struct):
    """What `_result_2` reads. Another program's result counts as format 1, and may hold only a schedule."""

    schedule: list[Placement]
    makespan: float | None = None
    lower_bound: float | None = None
    faults: list[FaultRecord] = []
    lost: list[str] | None = None
    actual: dict[str, str] = {}
    changes: _ResultNotes | None = None


def _result_2(form: Any) -> Any:
    """Results of 0.1.0 had no `objective` and no `lost`. Those of 0.2.0 did not keep `typed` apart."""
    old = msgspec.convert(form, _Result1)
    if "objective" not in form and None not in (old.makespan, old.lower_bound):
        form["objective"] = {"name": "makespan", "value": old.makespan, "lower_bound": old.lower_bound}
    if old.lost is None:
        last_move = {fault.node: fault.kind for fault in old.faults if fault.kind in ("leave", "join")}
        form["lost"] = [node for node, move in last_move.items() if move == "leave"]

    # Under this note, 0.2.0 called jobs actual for which nothing had been typed. Which ones is not known.
    notes = old.changes.notes if old.changes else []
    if any(note.startswith("the jobs that have begun stay") for note in notes):
        form["assumed"] = list(old.actual)
    else:
        form["typed"] = actual_times_1(old.schedule, old.actual)
    return form | {"format": 2}


def actual_times_1(schedule: list[Placement], actual: dict[str, str]) -> dict[str, Any]:
    """In format 1, a job's actual times were those of its row."""
    return {
        row.job: {"start": row.start, "finish": row.finish if actual[row.job] == "finished" else None}
        for row in schedule
        if row.job in actual
    }


def _checkpoint_3(form: Any) -> Any:
    """What format 1 left in a market's state, and 0.2.0 mended only as it went on.

    Schedules were not counted. And `critical` had a memory for each world, where now each group has one.
    """
    identity = form["identity"]
    state = form["state"]
    if "number of worlds" not in identity or "learned" not in state:
        return form
    worlds = identity["number of worlds"]
    history = state["history"]
    history["schedules"] = history.get("schedules") or len(history["best"]) // 8 * worlds
    if identity["scheme"] == "critical" and identity["setting"].get("selection"):
        groups = max(min(worlds, 16), worlds // 16)
        learned = state["learned"]
        cells = groups * learned["job_state"].shape[2]
        learned["makespans"] = learned["makespans"][: 8 * groups]
        learned["backups"] = [_first_cells(owners, rows, cells) for owners, rows in learned["backups"]]
    return form


def _first_cells(owners: bytes, rows: bytes, cells: int) -> list[bytes]:
    """A backup of `critical` with only the rows of so many cells. A row is a cell and ten notes."""
    table = np.frombuffer(rows).reshape(-1, 11)
    kept = table[:, 0] < cells
    return [np.frombuffer(owners, np.int32)[kept].tobytes(), table[kept].tobytes()]


def _run_memory_2(form: Any) -> Any:
    """A timing no longer has a rank, which was its third column."""
    with suppress(LookupError, TypeError, AttributeError):  # The schema then says what is wrong with it.
        for node in form["nodes"].values():
            for timing in node["timings"].values():
                del timing[2]
    return form


MIGRATIONS: dict[str, list[Callable[[Any], Any]]] = {
    "a result": [_result_2],
    "a checkpoint": [_checkpoint_2, _checkpoint_3],
    "the memory of a run": [_run_memory_2],
}
"""For each kind of file, the steps on its plain form from format 1 to 2, from 2 to 3, and so on."""


class _StoredVersion(msgspec.Struct):
    format: int = 1


def _parse_json(content: bytes) -> tuple[int, Any]:
    form = msgspec.json.decode(content.decode("utf-8-sig"))
    return msgspec.convert(form, _StoredVersion).format, form


def load(
    path: Path,
    schema: type[Content],
    kind: str,
    newest: int,
    parse: Callable[[bytes], tuple[int, Any]] = _parse_json,
) -> Content:
    """The file as a `schema` of format `newest`, or InputError. `parse` gives its format and plain form."""
    return decode(path.read_bytes(), str(path), schema, kind, newest, parse)


def decode(
    content: bytes,
    name: str,
    schema: type[Content],
    kind: str,
    newest: int,
    parse: Callable[[bytes], tuple[int, Any]] = _parse_json,
) -> Content:
    """As `load`, for content that is at hand. Messages call it by this `name`."""
    try:
        version, form = parse(content)
        if version <= newest:
            for migrate in MIGRATIONS.get(kind, [])[version - 1 :]:
                form = migrate(form)
            return msgspec.convert(form, schema)
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not {kind}: {error}") from None
    raise InputError(
        f"{name} has format {version}, and this release reads up to {newest}; "
        f"if it is {kind}, upgrade Bidspan"
    )
