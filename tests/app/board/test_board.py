"""The board's commands, without a server: what is drafted, what is saved, and what survives."""

import errno
import json
import random
import shutil
from datetime import datetime, timedelta

import pytest
from boards import edit_workbook, wait_for, write_furniture
from support import ROOT
from typer.testing import CliRunner

import bidspan
from bidspan import InputError
from bidspan.board import board_time, drafting, searching, store
from bidspan.board.board import Board
from bidspan.board.changes import HoursChange, RushOrder, StepPin, StepReport
from bidspan.board.commands import AddOrder, carry_out
from bidspan.board.offers import promised_dates
from bidspan.board.orders import OrderRequest
from bidspan.board.state import board_state, workbook_state
from bidspan.board.wording import plainly
from bidspan.cli.main import app

BREAKDOWN = HoursChange("down", "2025-03-03T09:00", "2025-03-04T08:00", nodes=["CNC 1"])
SATURDAY = HoursChange("overtime", "2025-03-08T06:00", "2025-03-08T14:00", nodes=["Saw", "CNC 2"])


@pytest.fixture(autouse=True)
def short_searches(monkeypatch):
    monkeypatch.setattr(drafting, "SHORT_SEARCH", 0.02)
    monkeypatch.setattr(searching, "_warm_up", lambda _: None)


@pytest.fixture
def opened():
    boards = []

    def open_board(workbook):
        if boards:
            boards[-1].close()
        boards.append(Board(workbook))
        return settled(boards[-1])

    yield open_board
    boards[-1].close()


@pytest.fixture
def board(opened, tmp_path):
    """With a first plan in force, at 09:00 on its first day."""
    board = opened(write_furniture(tmp_path / "plant.xlsx", priorities=False))
    do(board, board.search, 0.05, "afresh")
    accept(board)
    do(board, board.set_now, "2025-03-03T09:00")
    return board


def settled(board):
    def is_settled():
        with board.lock:
            return board.drafting.search is None

    wait_for(is_settled)
    return board


def do(board, command, *arguments):
    with board.lock:
        command(*arguments)
    settled(board)


def accept(board):
    assert board.drafting.failure == ""
    do(board, board.accept, board.drafting.shown.key)


def save_workbook(board, edit):
    edit_workbook(board.workbook, edit)
    do(board, board.look_at_workbook)
    do(board, board.look_at_workbook)


def row_of(result, job):
    return next(row for row in result.schedule if row.job == job)


def last_on_cnc(board):
    return [row for row in board.plan.schedule if row.node.startswith("CNC")][-1]


def test_a_record_outlives_its_draft_and_a_trial_does_not(board, opened):
    first_plan = board.plan.schedule
    do(board, board.record, BREAKDOWN)
    do(board, board.try_change, SATURDAY)
    assert board.drafting.draft.result.overtime and board.plan.schedule == first_plan
    do(board, board.discard)
    board = opened(board.workbook)
    assert board.drafting.draft is None and board.version.records == [BREAKDOWN]
    assert board.version.unplanned == ["CNC 1 down from Mon 3 Mar 09:00 to Tue 4 Mar 08:00"]
    do(board, board.search, None, "steady")
    accept(board)
    assert (
        board.plan.down["CNC 1"] == [(180, 1560)] and not board.plan.overtime and not board.version.unplanned
    )


def test_a_draft_is_there_again_after_a_restart_whether_or_not_it_was_finished(board, opened):
    do(board, board.try_change, SATURDAY)
    finished = board.drafting.draft.result.schedule
    board = opened(board.workbook)
    assert board.drafting.shown.result.schedule == finished
    with board.lock:
        board.try_change(BREAKDOWN)
        board.drafting.close()
    board = opened(board.workbook)
    assert board.drafting.draft.tried == [SATURDAY, BREAKDOWN] and board.drafting.draft.result.down


def test_a_draft_that_was_accepted_just_before_a_crash_is_not_offered_again(board, opened):
    do(board, board.try_change, SATURDAY)
    file = board.store.folder / "draft.json"
    left_over = file.read_bytes()
    accept(board)
    file.write_bytes(left_over)
    assert opened(board.workbook).drafting.draft is None


def test_only_the_draft_that_was_seen_and_is_still_current_can_be_accepted(board, monkeypatch):
    do(board, board.try_change, SATURDAY)
    seen = board.drafting.shown.key
    do(board, board.try_change, BREAKDOWN)
    with pytest.raises(InputError, match="the draft has changed"):
        do(board, board.accept, seen)
    monkeypatch.setattr(board_time, "computer_time", lambda _: "2025-03-03T09:10")
    do(board, board.set_now, None)
    monkeypatch.setattr(board_time, "computer_time", lambda _: "2025-03-03T13:00")
    with pytest.raises(InputError, match="that draft was for Mon 3 Mar 09:10"):
        accept(board)
    accept(settled(board))
    assert board.plan.replanned_at == 420


def test_a_pin_lasts_until_it_is_lifted(board):
    row = last_on_cnc(board)
    other = "CNC 1" if row.node == "CNC 2" else "CNC 2"
    do(board, board.try_change, StepPin(row.job, other, "2025-03-06T10:00"))
    accept(board)
    do(board, board.search, 0.05, "free")
    accept(board)
    pinned = row_of(board.plan, row.job)
    assert (pinned.node, board.plan.clock.date(pinned.start)) == (other, "2025-03-06T10:00")
    do(board, board.try_change, StepPin(row.job))
    accept(board)
    assert board.plan.pins == {}


@pytest.mark.parametrize(
    ("machine", "start", "rule"),
    [
        (None, "2025-03-06T23:00", "break"),
        ("Drill", None, "Drill"),
        (None, "2025-03-03T09:05", "comes after"),
    ],
)
def test_a_pin_that_breaks_a_rule_names_it_and_leaves_the_draft_as_it_was(board, machine, start, rule):
    do(board, board.try_change, SATURDAY)
    before = board.drafting.shown
    do(board, board.try_change, StepPin(board.plan.schedule[-1].job, machine, start))
    assert rule in board.drafting.refusal.partition("\n")[2] and "node" not in board.drafting.refusal
    assert board.drafting.shown is before and board.store.draft().tried == [SATURDAY]


def test_the_frozen_zone_holds_in_later_drafts(board):
    do(board, board.set_freeze, 480)
    accept(board)
    frozen = [row for row in board.plan.schedule if row.start < 180 + 480]
    carry_out(AddOrder(0, "Rush", OrderRequest(product="Table", quantity=10), "2025-03-03T15:00", 100), board)
    draft = settled(board).drafting.draft.result
    assert [row_of(draft, row.job) for row in frozen] == frozen and row_of(draft, "Rush.10")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (StepReport("F101.10", "done", finished="2025-03-03T09:30"), "has not come yet"),
        (StepReport("F101.10", "done", "2025-03-03T08:30", "2025-03-03T07:30"), "cannot end before"),
        (StepReport("F101.10", "done", finished="soon"), "not a date"),
        (StepReport("F101.10", "done", finished=12), "must be a date"),
        (StepReport("F999.10", "done"), "no step"),
        (HoursChange("down", BREAKDOWN.end, BREAKDOWN.begin, nodes=["Saw"]), "end must come after"),
        (HoursChange("down", BREAKDOWN.begin, BREAKDOWN.end), "choose a machine"),
        (RushOrder("F200", "", "2025-03-05T12:00", {}, promised_at="soon"), "not a date"),
    ],
)
def test_a_slip_is_refused_before_it_is_saved(board, change, message):
    with pytest.raises(InputError, match=message):
        do(board, board.record, change)
    assert board.version.number == 1


def test_a_full_disk_changes_nothing(board, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    do(board, board.try_change, SATURDAY)
    monkeypatch.setattr(store, "add_version", fail)
    for command, argument in ((board.record, BREAKDOWN), (board.accept, board.drafting.shown.key)):
        with pytest.raises(OSError, match="No space"):
            do(board, command, argument)
    assert board.version.number == 1 and not board.plan.overtime and board.drafting.draft.tried == [SATURDAY]


def test_a_saved_workbook_is_described_and_drafted_and_a_broken_one_waits(board):
    def edit(book):
        book["Orders"].append(["F200", "Shelf", 5, datetime(2025, 3, 7)])
        book["Orders"]["D2"] = datetime(2025, 3, 10)
        book["Orders"]["C3"] = 99
        book["Orders"].delete_rows(9)
        book["Machines"].append(["Saw 2", "Saw"])

    save_workbook(board, lambda book: book["Orders"].freeze_panes)
    assert board.workbook_news == [] and board.drafting.draft is None
    save_workbook(board, edit)
    news = board.workbook_news
    assert news[:3] == ["New: order F200", "Gone: order F108", "F101 is due Mon 10 Mar, was Tue 4 Mar"]
    assert "New: machine Saw 2" in news and row_of(board.drafting.draft.result, "F200.10")
    save_workbook(board, lambda book: book["Orders"].append(["F201", "Sofa", 1]))
    assert "Sofa" in workbook_state(board)["mistakes"][0] and not board_state(board)["isRead"]
    do(board, board.record, BREAKDOWN)
    assert row_of(board.drafting.draft.result, "F200.10")


def test_a_rush_order_gives_way_to_the_workbooks_and_does_not_come_back(board):
    carry_out(AddOrder(0, "F200", OrderRequest(repeat="F103"), "2025-03-05T12:00"), board)
    accept(settled(board))
    save_workbook(board, lambda book: book["Orders"].append(["F200", "Shelf", 5, datetime(2025, 3, 7)]))
    assert board_state(board)["records"][0]["unused"] == "the workbook has this order"
    accept(board)
    save_workbook(board, lambda book: book["Orders"].delete_rows(10))
    assert "F200" not in [order.id for order in board.drafting.draft.result.orders]


def test_records_that_name_a_renamed_machine_can_be_taken_back_one_by_one(board):
    def rename_saw(book):
        book["Machines"]["A2"] = "Panel saw"

    carry_out(AddOrder(0, "F200", OrderRequest(repeat="F103"), "2025-03-05T12:00"), board)
    do(board, board.record, StepReport("F101.10", "done", machine="Saw"))
    save_workbook(board, rename_saw)
    assert "Panel saw" in board.drafting.failure
    do(board, board.take_back, 0)
    do(board, board.take_back, 0)
    assert board.version.records == [] and board.drafting.failure == ""


def test_a_promise_counts_what_is_recorded_and_changes_nothing(board):
    order = OrderRequest(product="Shelf", quantity=10)
    before = promised_dates(order, board)["offers"][0]["due"]
    do(board, board.record, HoursChange("down", "2025-03-03T09:00", "2025-03-20T06:00", nodes=["Drill"]))
    assert before < "2025-03-20" < promised_dates(order, board)["offers"][0]["due"]
    assert board.version.number == 2


@pytest.mark.parametrize("choice", [0, -1])
def test_the_draft_keeps_a_promised_date_also_when_it_is_made_again(board, choice):
    do(board, board.record, StepReport(board.plan.schedule[0].job, "done"))
    late = {order.id: order.tardiness for order in board.plan.orders}
    for name, product in (("P1", "Cabinet"), ("P2", "Table")):
        order = OrderRequest(product=product, quantity=30)
        answer = promised_dates(order, board)
        due = answer["offers"][choice if name == "P1" else 0]["due"]
        carry_out(AddOrder(0, name, order, due, weight=0.01, promised_at=answer["at"]), board)
        late[name] = 0
    do(settled(board), board.set_now, "2025-03-03T09:02")
    accept(board)
    delayed = {order.id for order in board.plan.orders if order.tardiness > late[order.id]}
    assert delayed.isdisjoint(["P1", "P2"]) and bool(delayed) == bool(choice)


def test_a_promised_order_begins_after_the_frozen_zone(board):
    order = OrderRequest(steps=["Assembly 2=7"])
    assert promised_dates(order, board)["offers"][0]["due"] < "2025-03-04"
    do(board, board.set_freeze, 10 * 1440)
    accept(board)
    assert promised_dates(order, board)["offers"][0]["due"] == "2025-03-13T09:15"


def test_restoring_goes_back_exactly_or_keeps_the_facts(board):
    first_plan = board.plan.schedule
    report = StepReport(first_plan[0].job, "done", "2025-03-03T06:10", "2025-03-03T08:55")
    do(board, board.record, report)
    do(board, board.record, BREAKDOWN)
    accept(board)
    do(board, board.restore, 1, True)
    assert board.plan.schedule == first_plan and board.version.records == [report, BREAKDOWN]
    assert board.drafting.draft.result.typed[report.job].finish == 175
    do(board, board.restore, 1, False)
    assert (board.version.records, board.version.unplanned, board.drafting.draft) == ([], [], None)
    do(board, board.restore, 4, False)
    assert board.plan.typed[report.job].start == 10 and board.version.number == 7


def test_the_command_line_reads_the_versions(board, monkeypatch):
    def bidspan_says(*arguments):
        outcome = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert outcome.exit_code == 0, outcome.output
        return outcome.stdout

    monkeypatch.chdir(board.workbook.parent)
    job = board.plan.schedule[0].job
    do(board, board.record, BREAKDOWN)
    do(board, board.record, StepReport(job, "done", "2025-03-03T06:10", "2025-03-03T08:55"))
    replan = ["solve", "plant-versions", "--start", "plant-versions", "--at", "2025-03-03 09:00"]
    result = json.loads(bidspan_says(*replan, "--iterations", "0", "--json"))
    assert result["typed"] == {job: {"start": 10, "finish": 175}} and result["down"]["CNC 1"] == [[180, 1560]]
    accept(board)
    assert bidspan_says("check", "plant-versions", "plant-versions").startswith("valid")
    assert bidspan_says("why", "plant-versions", "F101").startswith("F101 ends")
    assert "moved" in bidspan_says("diff", "plant-versions/1", "plant-versions/4")
    bidspan_says("report", "plant-versions", "--out", "sheets")


@pytest.mark.parametrize("seed", range(2))
def test_whatever_is_done_each_accepted_plan_is_valid_and_no_version_changes(board, opened, seed):
    draw = random.Random(seed)
    workbook = board.workbook.read_bytes()
    now = datetime(2025, 3, 3, 9)
    saved = {}
    for turn in range(14):
        now += timedelta(minutes=draw.randrange(20, 200))
        do(board, board.set_now, f"{now:%Y-%m-%dT%H:%M}")
        soon = [
            f"{now + timedelta(hours=hours):%Y-%m-%dT%H:%M}" for hours in sorted(draw.sample(range(40), 2))
        ]
        row = draw.choice(board.plan.schedule)
        begun = [row.job for row in board.plan.schedule if board.plan.clock.date(row.start) < board.now()]
        do(board, *draw.choice([
            (board.record, HoursChange("down", *soon, nodes=[row.node])),
            (board.record, StepReport(begun[-1], draw.choice(["waiting", "running", "done"]))),
            (board.try_change, HoursChange("overtime", *soon, nodes=[row.node])),
            (board.try_change, StepPin(row.job, row.node, soon[1])),
            (board.set_freeze, draw.choice([0, 240])),
            (board.restore, draw.randint(1, board.version.number), draw.random() < 0.5),
        ]))  # fmt: skip
        if turn % 5 == 4:
            before = (board.version, board.plan.schedule, board.now())
            board = opened(board.workbook)
            assert (board.version, board.plan.schedule, board.now()) == before
        if failure := board.drafting.failure:  # Facts may overtake a pin, or contradict each other.
            assert "Bidspan" not in failure
        elif board.drafting.draft and draw.random() < 0.7:
            accept(board)
            folder = board.store.folder
            assert bidspan.check(bidspan.read(folder), bidspan.load_result(folder)) == []
        files = {file: file.read_bytes() for file in board.store.folder.glob("*/*")}
        assert saved.items() <= files.items()
        saved = files
    assert board.version.plan > 1 and board.workbook.read_bytes() == workbook


def test_a_table_without_dates_or_orders_goes_by_numbers(opened, tmp_path):
    (tmp_path / "jobs.csv").write_text("job,after,saw,mill\ncut,,3,4\ndrill,cut,2,1\nsand,drill,5,5\n")
    board = opened(tmp_path / "jobs.csv")
    do(board, board.search, 0.05, "afresh")
    accept(board)
    do(board, board.set_now, 4)
    do(board, board.record, StepReport("cut", "done", 0, 4))
    do(board, board.try_change, StepPin("sand", "saw", 20))
    accept(board)
    assert board.plan.makespan == 25 and board.store.folder.name == "jobs.csv-versions"


def test_the_stored_folder_of_this_format_opens_whole(opened, tmp_path):
    shutil.copytree(ROOT / "tests/stored/board-1", tmp_path, dirs_exist_ok=True)
    board = opened(tmp_path / "plant.xlsx")
    kinds = {type(change).__name__ for change in [*board.version.records, *board.drafting.draft.tried]}
    assert kinds == {"HoursChange", "RushOrder", "StepReport", "StepPin"}
    assert (board.now(), board.version.freeze, board.workbook_news) == ("2025-03-03T09:00", 120, [])
    assert board.settings.answers and bidspan.load_result(board.store.folder).pins
    accept(board)
    assert len(board.plan.pins) == 2 and board.plan.typed
    do(board, board.restore, 1, False)
    assert board.plan.replanned_at is None


def test_messages_get_a_planners_words_and_names_stay():
    assert plainly("job 'a' takes at least 168", "minutes") == "Step “a” takes at least 2 h 48 min."
    message = "job 'job node' is fixed to start at 2027-01-05T23:00; node \"Tom's\" has a break then"
    assert (
        plainly(message)
        == "Step “job node” is pinned to start at Tue 5 Jan 23:00; machine “Tom's” has a break then."
    )


def test_a_long_search_shows_better_plans_as_it_goes_and_keeps_the_best_when_stopped(
    opened, tmp_path, monkeypatch
):
    monkeypatch.setattr(searching, "SECONDS_BETWEEN_PLANS", 0)
    bidspan.write(bidspan.generate("shop", jobs=200, features="all"), tmp_path / "plant.json")
    board = opened(tmp_path / "plant.json")
    with board.lock:
        board.search(3000, "afresh")
    first = wait_for(lambda: board.drafting.shown).result.objective.value
    wait_for(lambda: board.drafting.shown.result.objective.value < first)
    assert 0 <= board_state(board)["draft"]["search"]["share"] < 0.1
    with pytest.raises(InputError, match="the draft has changed"), board.lock:
        board.accept(board.drafting.shown.key)
    do(board, board.stop)
    accept(board)
    assert board.plan.stopped == "interrupted" and board.plan.objective.value < first
