"""A scenario as a workbook that holds the whole model."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import zip_longest
from typing import Any

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats import xlsx
from bidspan.scenarios.formats.cells import guard, unguard
from bidspan.scenarios.formats.native import read_dict
from bidspan.scenarios.formats.tables.answers import WRITTEN_BY_BIDSPAN, Answers
from bidspan.scenarios.formats.tables.machines import ANY_MACHINE
from bidspan.scenarios.formats.tables.reader import read_sheets
from bidspan.scenarios.formats.tables.workbooks import workbook_sheets
from bidspan.scenarios.formats.tables.writing import joined_names
from bidspan.scenarios.formats.to_form import to_dict
from bidspan.scenarios.model.data import ScenarioData
from bidspan.scenarios.model.form_writer import Entry

Sheets = dict[str, list[Sequence[Any]]]
_JOB_KEYS = (
    *("order", "product", "quantity", "operation", "machine", "done_by", "time", "release", "due", "weight"),
    *("family", "pause", "cores", "needs", "crew", "attended", "size", "fixed_start", "fixed_machine"),
    *("command", "shell", "timeout"),
)
_TITLES = {
    "operation": "Description",
    "needs": "Resources needed",
    "size": "Load size",
    "next": "Directly after",
}


def workbook_bytes(sheets: Sheets) -> bytes:
    """A workbook from the rows of each sheet, of which the first is its header."""
    return xlsx.workbook_bytes(
        xlsx.OutputSheet(name, [_column(*cells) for cells in zip_longest(*rows)])
        for name, rows in sheets.items()
    )


def _column(title: str | None, *cells: Any) -> xlsx.OutputColumn:
    width = 4 + max((len(str(cell)) for cell in cells[:1000] if cell), default=0)
    return xlsx.OutputColumn(_stored(title or ""), [_stored(cell) for cell in cells], width=min(width, 70))


def _stored(cell: Any) -> Any:
    """The cell in a form that is read back unchanged."""
    if isinstance(cell, str) and unguard(cell) != cell:
        return guard(cell)
    if isinstance(cell, int | float) and float(f"{cell:.16g}") != cell:  # A number keeps only 16 digits.
        return repr(cell)
    return cell


def write_workbook(scenario: ScenarioData) -> bytes:
    """Raises InputError if the workbook would not be read back as the same scenario."""
    form = to_dict(scenario)
    brief = {key: value for key, value in form.items() if key != "families"}
    try:  # A list of families that the sheets imply would only be one more place to keep up.
        implied = len(brief) == len(form) or to_dict(read_dict(brief).build(type(scenario))) == form
    except InputError:
        implied = False
    content = workbook_bytes(_sheets(brief if implied else form))
    try:
        read = read_sheets(
            workbook_sheets(content), Answers(), lambda parsed, _: parsed.build(type(scenario))
        )
        back = to_dict(read)
        changed = [key for key in form | back if form.get(key) != back.get(key)]
        cause = f"its `{changed[0]}` would change" if changed else ""
    except InputError as error:
        cause = str(error)
    if cause:
        raise InputError(
            f"a workbook cannot hold this scenario, perhaps for an unusual name; write JSON: {cause}"
        )
    return content


def _sheets(form: Entry) -> Sheets:
    nodes = form.get("nodes", [])
    resources = form.get("resources", [])
    people = form.get("people", [])
    known = {job["id"] for job in form["jobs"]}
    edges = [
        edge | {end: joined_names([edge[end]], known) for end in ("from", "to")}
        for edge in form["dependencies"]
    ]
    setups = []
    for owner in [form, *nodes]:
        for before, row in owner.get("setups", {}).items():
            setups += [
                {"machine": owner.get("id"), "from": before, "to": to, "time": time}
                for to, time in row.items()
            ]
    sheets: Sheets = {
        "Jobs": _table(
            ["job", "time", *(["order"] if "orders" in form else [])], _JOB_KEYS, _job_rows(form["jobs"])
        ),
        "Dependencies": _table(
            ["from", "to"], ["type", "lag", "working", "max_lag", "same_node", "next", "data"], edges
        ),
        "Orders": _table(["order", "release", "due", "weight"], [], _named("order", form.get("orders", []))),
        "Machines": _table(
            ["machine"], ["speed", "cores", "batch", "shifts", "family"], _named("machine", nodes)
        ),
        "Setups": _table(["machine", "from", "to", "time"], [], setups),
        "Resources": _table(["resource", "capacity"], ["shifts"], _named("resource", resources)),
        "People": _table(["person"], ["skills", "shifts"], _named("person", people)),
        "Holidays": _intervals(form, "down"),
        "Overtime": _intervals(form, "overtime"),
        "Network": [
            ("From", "To", "Speed"),
            *((*link["between"], link["speed"]) for link in form.get("links", ())),
        ],
        "Settings": [("Setting", "Value"), *_settings(form)],
    }
    return {name: rows for name, rows in sheets.items() if len(rows) > 1 or name == "Jobs"}


def _intervals(form: Entry, key: str) -> list[Sequence[Any]]:
    owners = [("machine", owner) for owner in [form, *form.get("nodes", ())]]
    owners += [("resource", owner) for owner in [*form.get("resources", ()), *form.get("people", ())]]
    rows = [
        {title: owner.get("id"), "from": _moment(begin), "to": _moment(end)}
        for title, owner in owners
        for begin, end in owner.get(key, ())
    ]
    return _table(["machine", "from", "to"], ["resource"], rows)


def _settings(form: Entry) -> list[tuple[str, Any]]:
    settings = [("start", _moment(form["start"]))] if "start" in form else []
    settings += [(key, form[key]) for key in ("unit", "zone", "objective", "bandwidth") if key in form]
    settings += [("shifts", shift) for shift in form.get("shifts", ())]
    settings += [("family", family) for family in form.get("families", ())]
    assumed = [*WRITTEN_BY_BIDSPAN, "own-times", "no-summaries"]
    if _has_numbered_moments(form):
        assumed.append("plain-numbers")
    if any("quantity" in job.get("label", ()) for job in form["jobs"]):
        assumed.append("per-job")
    if "nodes" not in form:
        assumed.append("no-nodes")
    return [*settings, ("assume", ", ".join(assumed))]


def _has_numbered_moments(form: Entry) -> bool:
    """Whether any moment is a number that might be taken for a date."""
    moments = [job.get("fixed", {}).get("start") for job in form["jobs"]]
    for entry in [*form["jobs"], *form.get("orders", ())]:
        moments += [entry.get("release"), entry.get("due")]
    for key in ("down", "overtime"):
        moments += [cell for row in _intervals(form, key) for cell in row]
    return any(isinstance(moment, int | float) and moment > 0 for moment in moments)


def _named(key: str, entries: list[Entry]) -> list[Entry]:
    return [entry | {key: entry["id"]} for entry in entries]


def _job_rows(jobs: list[Entry]) -> Iterable[Entry]:
    """A row for each machine that can run a job, or for each person there."""
    some_choose = any(isinstance(job.get("time"), dict) for job in jobs)
    for job in _named("job", jobs):
        job |= job.get("label", {})
        if pin := job.get("fixed"):
            job |= {"fixed_start": pin.get("start"), "fixed_machine": pin.get("node")}
        if isinstance(job.get("time"), dict):
            for node, times in job["time"].items():
                if isinstance(times, dict):
                    yield from (job | {"machine": node, "done_by": who, "time": times[who]} for who in times)
                else:
                    yield job | {"machine": node, "time": times}
        else:
            yield job | {"machine": ANY_MACHINE} if some_choose else job


def _table(always: list[str], optional: Sequence[str], entries: Iterable[Entry]) -> list[Sequence[Any]]:
    rows = list(entries)
    used = {key for row in rows for key in row}.union(always)
    keys = [key for key in always if key not in optional] + [key for key in optional if key in used]
    titles = [_TITLES.get(key, key.replace("_", " ").capitalize()) for key in keys]
    return [titles, *([_cell(key, row.get(key)) for key in keys] for row in rows)]


def _cell(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return "; ".join(f"{name}: {amount}" for name, amount in value.items())
    if isinstance(value, list):
        return "; ".join(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return _moment(value) if key in ("release", "due", "fixed_start") else value


def _moment(value: Any) -> Any:
    """A date as a date cell. One with seconds stays text, since the cell would not show them."""
    if not isinstance(value, str):
        return value
    date = datetime.fromisoformat(value)
    return date if date.year > 1900 and len(value) == len("2027-01-04T06:00") else value.replace("T", " ")
