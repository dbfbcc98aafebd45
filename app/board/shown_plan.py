"""A plan as the page draws it: the report's data, and what the board adds to that."""

import secrets
from typing import Any

from msgspec.structs import replace

import bidspan
from bidspan import InputError, Result
from bidspan.board.wording import plainly
from bidspan.reports.page_data import page_data, page_json
from bidspan.reports.plain_words import PlainTimes
from bidspan.reports.words import has_nodes, late_orders

ROOM_AFTER_END = 0.25
"""The chart goes on for this share of the plan's length, so that a step can be dragged past the end."""


def late_orders_text(result: Result) -> str:
    late, dated = late_orders(result)
    return f"{len(late):,} of {dated:,}" if dated else ""


class ShownPlan:
    """A draft is compared with the plan `in_force`. The page fetches a plan when it sees a new `key`."""

    def __init__(self, result: Result, in_force: Result | None = None) -> None:
        self.key = secrets.token_hex(8)
        self.result = replace(result, workshop=has_nodes(result))
        self._in_force = in_force
        self._content = b""

    def content(self) -> bytes:
        if not self._content:
            result = self.result
            added: dict[str, Any] = {"key": self.key, "figures": _figures(result), "steps": _steps(result)}
            added["notes"] = [plainly(note) for note in result.changes.notes] if result.changes else []
            added["comparison"] = _comparison(self._in_force, result) if self._in_force else None
            self._content = page_json(page_data(_for_chart(result)) | added)
        return self._content

    def with_lists(self) -> bytes:
        """The report's data with the work lists, for printing."""
        return page_json(page_data(_for_chart(self.result), with_lists=True))


def _for_chart(result: Result) -> Result:
    """Without the stories, which the board asks for one at a time, and without the critical path."""
    return replace(
        result,
        orders=[replace(order, story=[]) for order in result.orders],
        critical_path=[],
        changes=None,
        makespan=result.makespan + ROOM_AFTER_END * (result.makespan - result.origin),
        optimal=True,  # So that no lower bound is drawn.
    )


def _figures(result: Result) -> dict[str, Any]:
    times = PlainTimes(result.clock, result.unit)
    late, dated = late_orders(result)
    lateness = sum(order.tardiness for order in late)
    return {
        "late": len(late),
        "dated": dated,
        "lateness": lateness,
        "latenessText": times.length(lateness) if lateness else "none",
        "end": result.makespan,
        "endText": times.moment(result.makespan),
    }


def _steps(result: Result) -> dict[str, Any]:
    """By name, for the steps that have any: the machines that can do it, its pin, and what was reported."""
    assert result.provenance
    jobs = result.provenance.scenario["jobs"]
    number = {node: place for place, node in enumerate(result.nodes)}
    able = {job["id"]: job["time"] for job in jobs if isinstance(job.get("time"), dict)}
    return {
        "machines": [(job, [number[node] for node in times]) for job, times in able.items()],
        "pins": [(job["id"], job["id"] in result.pins) for job in jobs if "fixed" in job],
        "actual": list(result.actual.items()),
        "typed": list(result.typed.items()),
        "reported": list(result.reported.items()),
    }


def _comparison(old: Result, new: Result) -> dict[str, Any] | None:
    try:
        difference = bidspan.diff(old, new)
    except InputError:  # A plan made afresh may have nothing in common with the one in force.
        return None
    times = PlainTimes(new.clock, new.unit)
    tardiness = {order.id: order.tardiness for order in new.orders}

    def state(late_by: float) -> str:
        return f"{times.length(late_by)} late" if late_by else "on time"

    def lines(changes: list[Any]) -> list[tuple[str, str]]:
        return [(each.id, f"{state(each.tardiness)}, was {state(each.old_tardiness)}") for each in changes]

    still_late = [
        each for each in difference.still_late if state(each.tardiness) != state(each.old_tardiness)
    ]
    return {
        "won": [(each.id, f"was {state(each.old_tardiness)}") for each in difference.won],
        "lost": [(each.id, state(each.tardiness)) for each in difference.lost],
        "lessLate": lines([each for each in still_late if each.tardiness < each.old_tardiness]),
        "later": lines([each for each in still_late if each.tardiness > each.old_tardiness]),
        "added": [(name, state(tardiness[name])) for name in difference.new_orders],
        "dropped": len(difference.dropped_orders),
        "moved": [move.job for move in difference.moved],
        "shifted": len(difference.shifted),
    }
