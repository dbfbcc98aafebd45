"""What the page is told each time that it asks. Plans and the workbook are large, and have keys instead."""

from typing import Any

from bidspan.board import board_time
from bidspan.board.board import Board
from bidspan.board.changes import Change, HoursChange, Moment, StepReport, why_unused
from bidspan.board.shown_plan import ShownPlan
from bidspan.board.wording import described, plainly, when


def board_state(board: Board) -> dict[str, Any]:
    reading = board.reading
    version = board.version
    state: dict[str, Any] = {
        "revision": board.revision,
        "file": board.workbook.name,
        "exists": reading.stamp is not None,
        "isRead": reading.plant is not None,
        "workbookKey": str(hash((reading.stamp, *board.settings.answers))),
        "isWarm": board.drafting.thread.is_warm,
        "version": version.number,
        "plan": None,
        "draft": None,
        "refusal": board.drafting.refusal,
    }
    if board.plant is None:
        return state
    now = board.now()
    return state | {
        "now": now,
        "nowText": when(now),
        "followsClock": board.settings.now is None and isinstance(now, str),
        "plan": _placed(board.in_force, now),
        "planVersion": version.plan,
        "freeze": version.freeze,
        "records": [_listed(board, change) for change in version.records],
        "unplanned": version.unplanned,
        "workbookNews": board.workbook_news,
        "draft": _draft(board, now),
    }


def _placed(shown: ShownPlan | None, now: Moment) -> dict[str, Any] | None:
    """Each plan counts from its own start, so `now` is another number in each."""
    if shown is None:
        return None
    clock = shown.result.clock
    if isinstance(now, str):
        return {"key": shown.key, "now": clock.moment(now) if clock else 0.0}
    return {"key": shown.key, "now": now}


def _listed(board: Board, change: Change) -> dict[str, Any]:
    is_breakdown = isinstance(change, HoursChange) and change.key == "down" and change.nodes
    return {
        "text": described(change),
        "unused": why_unused(board.scenario_as_read(), change),
        "breakdown": change if is_breakdown else None,
        "report": change if isinstance(change, StepReport) else None,
    }


def _draft(board: Board, now: Moment) -> dict[str, Any] | None:
    drafting = board.drafting
    draft = drafting.draft
    if draft is None:
        return None
    progress = None
    if search := drafting.search:
        progress = {"share": search.share, "seconds": draft.seconds, "isStopping": search.is_stopping}
    is_afresh = draft.manner == "afresh"
    present = now if board.plan else board_time.computer_time(board.scenario_as_read())
    return {
        "plan": _placed(drafting.shown, draft.at if is_afresh else now),
        "tried": [_listed(board, change) for change in draft.tried],
        "freeze": draft.freeze,
        "isAfresh": is_afresh,
        "startHasPassed": is_afresh and board_time.is_before(draft.at, present),
        "atText": when(draft.at),
        "search": progress,
        "failure": drafting.failure,
    }


def workbook_state(board: Board) -> dict[str, Any]:
    """How the workbook was read, and what it offers to choose from in the forms."""
    reading = board.reading
    how_read = reading.plant.scenario.how_read if reading.plant else ""
    roles = getattr(how_read, "roles", {})
    sheets = [
        sheet._asdict() | {"roles": [roles.get((sheet.name, title), "") for title in sheet.titles]}
        for sheet in reading.sheets
    ]
    questions = [
        question._asdict()
        | {"text": plainly(question.text), "choices": [choice._asdict() for choice in question.choices]}
        for question in reading.questions
    ]
    return {
        "path": str(board.workbook),
        "folder": str(board.store.folder),
        "sheets": sheets,
        "questions": questions,
        "mistakes": [plainly(mistake) for mistake in reading.mistakes],
        "answers": board.settings.answers,
        "assumed": [plainly(remark) for remark in getattr(how_read, "assumed", ())],
        "leftOut": [plainly(remark) for remark in getattr(how_read, "left_out", ())],
        "plant": _plant(board, by_product=_is_by_product(roles)),
    }


def _is_by_product(roles: dict[tuple[str | None, str], str]) -> bool:
    """Whether some sheet lists steps by product, without saying whose order they are."""
    sheets_with = {
        role: {sheet for (sheet, _), own in roles.items() if own == role} for role in roles.values()
    }
    return bool(sheets_with.get("product", set()) - sheets_with.get("order", set()))


def _plant(board: Board, by_product: bool) -> dict[str, Any] | None:
    if board.plant is None:
        return None
    scenario = board.plant.scenario
    orders = board.plant.form.get("orders", ())
    products = {label.product for label in scenario.labels or () if label.product}
    return {
        "steps": len(scenario.jobs),
        "machines": list(scenario.nodes) if scenario.has_nodes else [],
        "people": list(scenario.people.names) if scenario.people else [],
        "orders": [order["id"] for order in orders],
        "topWeight": max((order.get("weight", 1) for order in orders), default=1),
        "products": sorted(products) if by_product else [],
    }
