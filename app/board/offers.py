"""The dates that the board offers for a new order."""

from datetime import datetime, timedelta
from typing import Any

import bidspan
from bidspan.board.board import Board
from bidspan.board.changes import with_changes
from bidspan.board.orders import OrderRequest, order_form
from bidspan.board.starts import start_with_promises
from bidspan.board.workbook import keywords_of
from bidspan.reports.plain_words import PlainTimes, in_words
from bidspan.scenarios.support.names import free_name

PROMISE_STEP = timedelta(minutes=15)
"""A promised date is rounded up to a multiple of this."""


def promised_dates(request: OrderRequest, board: Board) -> dict[str, Any]:
    """By the plan in force and all that is recorded. The board is not locked while this is worked out."""
    with board.lock:
        plant = board.scenario_as_read()
        plan = board.required_plan()
        records = board.version.records
        reading = keywords_of(board.settings.answers)
        now = board.now()
        freeze = board.version.freeze or None
    scenario = with_changes(plant, records)
    order = order_form(plant, free_name(scenario.jobs, scenario.all_orders.names), request, reading)
    start = start_with_promises(plant, scenario, records, plan, now, freeze)
    answer = bidspan.promise(scenario, start, now, order=order, freeze=freeze)
    clock = scenario.clock
    if clock and answer.start:
        clock = clock._replace(start=datetime.fromisoformat(answer.start))
    times = PlainTimes(clock, scenario.unit)

    def offer(finish: float, price: str) -> dict[str, Any]:
        if clock and (date := clock.wall(finish)):
            finish = clock.moment(date + (datetime.min - date) % PROMISE_STEP)
        return {"due": clock.date(finish) if clock else finish, "text": times.moment(finish), "price": price}

    earlier = [
        offer(each.finish, f"Delays {in_words(each.delayed)}, by {times.length(each.lateness)} in all.")
        for each in answer.earlier
    ]
    return {"at": now, "offers": [offer(answer.finish, "No other order becomes late, or later."), *earlier]}
