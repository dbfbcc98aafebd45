"""What the scripts of report.html draw and list."""

import zlib
from base64 import b64encode
from datetime import datetime
from typing import Any

import msgspec
import numpy as np

from bidspan.reports.connected_jobs import ConnectedJobs, connected_jobs
from bidspan.reports.date_axis import DATE_STEPS
from bidspan.reports.layout import Layout
from bidspan.reports.stories import StoryWriter
from bidspan.reports.views import all_views, bars
from bidspan.reports.words import has_nodes, terms
from bidspan.reports.work_lists import WorkLists, label_columns
from bidspan.scenarios.model.dates import UNITS
from bidspan.scenarios.result.data import OrderOutcome, ResultData
from bidspan.scenarios.schedule import Placement

MOST_PLAIN_BYTES = 200_000


def page_data(result: ResultData, *, with_lists: bool = False) -> dict[str, Any]:
    """Tables are sent as a list for each column. `page_json` turns NumPy's arrays into lists."""
    layouts = [Layout(result, view) for view in all_views(result)]
    best = layouts[0]
    # A shop file has chains of steps that are orders in all but name. A pipeline of real jobs has none.
    groups = [] if result.orders or result.run else connected_jobs(result)
    begin = min(layout.begin for layout in layouts)
    end = max(layout.view.end for layout in layouts)
    breaks = best.hours.breaks(begin, end)
    people = sorted(
        {stint.person for layout in layouts for row in layout.view.schedule for stint in row.crew}
    )
    return {
        "title": result.scenario,
        "nodes": best.nodes,
        "hasNodes": has_nodes(result),
        "workshop": result.workshop,
        "terms": terms(result)._asdict(),
        "lists": [_lists(layout) for layout in layouts] if with_lists else None,
        "cores": best.cores if result.cores else None,
        "replannedAt": result.replanned_at,
        "moves": _moves(result),
        "stories": _stories(result),
        "people": people,
        "clock": _clock(result),
        "calendar": best.hours.calendar,
        "breaks": [{"start": rows[:, 0], "finish": rows[:, 1]} for rows in breaks],
        "views": [_view(layout, groups, people) for layout in layouts],
    }


def page_json(data: dict[str, Any]) -> bytes:
    return msgspec.json.encode(data, enc_hook=lambda array: array.tolist())


def _clock(result: ResultData) -> dict[str, Any]:
    """`start` is moment 0 in seconds since 1970, and `seconds` is the length of the unit.

    From each of the `changes` on, the wall clock is so much `ahead` of the time that has passed.
    """
    clock = result.clock
    changes = clock.changes if clock else None
    return {
        "start": (clock.start - datetime(1970, 1, 1)).total_seconds() if clock else None,
        "seconds": UNITS[result.unit] if result.unit else 1,
        "unit": result.unit or "",
        "steps": DATE_STEPS,
        "changes": changes.moment[1:] if changes else [],
        "ahead": changes.ahead if changes else [0],
    }


def _lists(layout: Layout) -> dict[str, Any]:
    """The work lists of each kind. Each has the rows from its `first` up to its `end`.

    A column without `values` goes by job. It is sent once for all kinds, in `byJob`, unless the view has it.
    """
    lists = WorkLists(layout)
    called = terms(layout.result)
    in_view = {called.job, called.node, "start", "finish"}
    by_job: dict[str, list] = {}
    found: dict[str, Any] = {"caption": lists.caption, "byJob": by_job}
    for kind in ("machine", "person", "day"):
        table = lists.table(kind)
        by_job |= {
            each.title: each.values for each in table.columns if each.by_job and each.title not in in_view
        }
        found[kind] = {
            "columns": [
                {"title": each.title, "kind": each.kind, "values": None if each.by_job else each.values}
                for each in table.columns
            ],
            "jobs": table.jobs,
            "lists": [
                {"name": name, "first": rows.start, "end": rows.stop}
                for name, rows in table.rows_by_name.items()
            ],
        }
    return found


def _stories(result: ResultData) -> list[list[str]] | str:
    """By order, the lines that `why` prints for the best schedule. A large result holds no stories.

    Many would make up half of the page, so they are sent as compressed JSON, in base 64.
    """
    if not any(order.story for order in result.orders):
        return []
    writer = StoryWriter(result)
    stories = [list(writer.lines(order, order.story)) for order in result.orders]
    text = msgspec.json.encode(stories)
    return stories if len(text) <= MOST_PLAIN_BYTES else b64encode(zlib.compress(text, 4)).decode()


def _moves(result: ResultData) -> dict[str, Any]:
    """The jobs that a replan moved, and then those that it only shifted, and where they were before."""
    moved = [*result.changes.moved, *result.changes.shifted] if result.changes else []
    place = {row.job: place for place, row in enumerate(result.schedule)} if moved else {}
    return {
        "job": [place[move.job] for move in moved],
        "oldNode": [move.old_node for move in moved],
        "oldStart": [move.old_start for move in moved],
        "firstShifted": len(result.changes.moved) if result.changes else 0,
    }


def _view(layout: Layout, groups: list[ConnectedJobs], people: list[str]) -> dict[str, Any]:
    result = layout.result
    view = layout.view
    lanes = layout.lanes
    orders = layout.orders or [
        OrderOutcome(group.name, finish=0, due=None, tardiness=0, jobs=layout.place[group.jobs].tolist())
        for group in groups
    ]
    lost = bars(layout.nodes, view.lost)
    outages = bars(layout.nodes, view.outages)
    return {
        "title": view.title,
        "origin": layout.begin,
        "end": view.end,
        "lanes": {"name": lanes.names, "first": lanes.first},
        "jobs": _jobs(layout, orders),
        "stints": _stints(view.schedule, people),
        "tallPieces": _tall_pieces(layout),
        "orders": {
            "name": [order.id for order in orders],
            "last": layout.last_jobs(orders),
            "due": [order.due for order in orders],
            "weight": [order.weight for order in orders],
            "tardiness": [order.tardiness for order in orders],
        },
        "resources": [use._asdict() for use in layout.resources],
        "load": layout.load._asdict(),
        "lost": {
            "start": lost.start,
            "finish": lost.finish,
            "name": [row.job for row in view.lost],
            "node": lost.node,
            "lane": lanes.first[lost.node],
        },
        "outages": {"node": outages.node, "start": outages.start, "finish": outages.finish},
        "path": layout.path,
        "edges": result.dependencies if view.best else None,
        "bound": layout.bound,
    }


def _stints(schedule: list[Placement], people: list[str]) -> dict[str, Any]:
    """Each stretch of time in which a person works on a job or on its set-up."""
    number = {person: place for place, person in enumerate(people)}
    stints = [(job, stint) for job, row in enumerate(schedule) for stint in row.crew]
    return {
        "job": [job for job, _ in stints],
        "person": [number[stint.person] for _, stint in stints],
        "start": [stint.begin for _, stint in stints],
        "finish": [stint.end for _, stint in stints],
    }


def _tall_pieces(layout: Layout) -> dict[str, Any]:
    """The pieces of the jobs that take more than one lane."""
    pieces = layout.lanes.pieces
    is_tall = np.bincount(pieces.job, pieces.height)[pieces.job] > 1
    return {"job": pieces.job[is_tall], "lane": pieces.lane[is_tall], "height": pieces.height[is_tall]}


def _jobs(layout: Layout, orders: list[OrderOutcome]) -> dict[str, Any]:
    """A column is None where the scenario lacks the feature."""
    result = layout.result
    any_setup = layout.setup.any()
    return {
        "name": [row.job for row in layout.view.schedule],
        "node": layout.node,
        "lane": layout.lanes.of_job,
        "start": layout.start,
        "finish": layout.finish,
        "order": layout.order_of_job(orders) if orders else None,
        "work": layout.work if result.shifts or result.down else None,
        "setup": layout.setup if any_setup else None,
        "setupStart": layout.setup_start if any_setup else None,
        "cores": layout.job_cores if result.job_cores else None,
        "labels": [column._asdict() for column in label_columns(layout)],
        "needs": layout.needs if result.resources else None,
        "expected": result.run.expected if result.run else None,
        "attempts": result.run.attempts if result.run and max(result.run.attempts, default=1) > 1 else None,
    }
