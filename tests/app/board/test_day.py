"""A planner's day on the board, in a real, headless Chromium."""

import json
import re
import shutil
from datetime import datetime

import pypdfium2
import pytest
from boards import RunningBoard, edit_workbook, write_furniture

import bidspan

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
PATIENCE = 200_000
"""In milliseconds. The first search may have to compile."""
MARKUP = "<img src=x onerror=alert(1)>"

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as started:
        yield started.chromium.launch(executable_path=CHROMIUM, args=FLAGS.split())


@pytest.fixture
def start():
    """Starts boards, and ends them after the test. None may have written an error."""
    boards = []
    yield lambda workbook: boards.append(RunningBoard(workbook)) or boards[-1]
    assert [board.kill() for board in boards if board.process.poll() is None] == [""]


@pytest.fixture
def tab(browser):
    """Opens a board in a tab; the test fails if the page errs, or asks anyone but that board."""
    context = browser.new_context(viewport={"width": 1440, "height": 900})
    complaints = []

    def open_tab(board):
        page = context.new_page()
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("dialog", complaints.append)
        page.on("console", lambda said: "Content Security" in said.text and complaints.append(said.text))
        page.on("request", lambda asked: asked.url.startswith(board.address) or complaints.append(asked.url))
        page.goto(board.address)
        return page

    yield open_tab
    context.close()
    assert complaints == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def submit(page, button, **fields):
    """Fills the dialog's fields, by the first word of their labels."""
    for word, value in fields.items():
        control = (
            page.locator("dialog .field:visible")
            .filter(has_text=re.compile(f"^{word}"))
            .locator("input, select")
        )
        if control.evaluate("control => control.tagName") == "SELECT":
            control.select_option(value)
        else:
            control.fill(value)
    page.locator("dialog").get_by_role("button", name=button, exact=True).click()


def drafted(page, text):
    """Waits for the finished draft that speaks of this."""
    expect(page.locator("#draft-body")).to_contain_text(text, timeout=PATIENCE)
    expect(page.locator("#accept")).to_be_enabled(timeout=PATIENCE)
    return page.inner_text("#draft-body")


def accept(page):
    page.keyboard.press("Control+Enter")
    expect(page.locator("#draft-card")).to_be_hidden()


def sent_by_click(page, selector):
    """The command that the button would send."""
    script = """selector => {
      const send = commandOrNotice;
      let sent;
      commandOrNotice = (...given) => (sent = given);
      document.querySelector(selector).click();
      commandOrNotice = send;
      return sent;
    }"""
    return page.evaluate(script, selector)


def first_plan(page):
    press(page, "Make the first plan")
    expect(page.locator("#draft-pane canvas")).to_be_visible(timeout=PATIENCE)
    page.evaluate("element('stop').click()")  # A small plan may be finished already.
    drafted(page, "Late orders")
    accept(page)


def drag(page, job, machine, start):
    """In the chart of the plan in force."""
    press(page, "All")
    script = """async ([name, machine, start]) => {
      await new Promise(requestAnimationFrame);
      const { chart } = panes.inForce;
      const { jobs, lanes } = chart.plan.use().view;
      const job = chart.plan.jobNamed.get(name);
      const { left, top } = chart.canvas.getBoundingClientRect();
      const time = start ? (Date.parse(start + "Z") / 1000 - clock.start) / clock.seconds : jobs.start[job];
      const at = (time, lane) => [left + chart.x(time) + 3, top + chart.y(lane)];
      return [at(jobs.start[job], jobs.lane[job]), at(time, lanes.first[nodes.indexOf(machine)])];
    }"""
    here, there = page.evaluate(script, [job, machine, start])
    page.mouse.move(*here)
    page.mouse.down()
    page.mouse.move(*there, steps=3)
    page.mouse.up()


def test_a_whole_day(start, tab, tmp_path):
    workbook = write_furniture(tmp_path / "plant.xlsx", people=6)
    as_saved = workbook.read_bytes()
    versions = tmp_path / "plant-versions"
    board = start(workbook)
    page = tab(board)

    # The question stands beside the rows that it is about.
    asking = page.locator(".sheet-card.asking")
    expect(asking.locator("th.asked")).to_have_text("Priority")
    asking.get_by_label("a higher number counts more").check()
    press(page, "Use these answers")
    expect(page.locator("#reading")).to_contain_text("8 orders, 38 steps, 9 machines and 6 people")
    expect(page.locator("th", has_text="Priority").locator(".role")).to_have_text("weight")
    first_plan(page)
    morning = bidspan.load_result(versions)
    assert bidspan.check(bidspan.read(workbook, column="Priority=weight"), morning) == []

    # At 09:00 the first step has just been done, and a machine breaks down. Both are saved at once.
    page.click("#now")
    submit(page, "Set", Now="2025-03-03T09:00")
    expect(page.locator("#now")).to_have_text("Time set to Mon 3 Mar 09:00")
    first = morning.schedule[0].job
    press(page, "Steps")
    page.locator("#steps tbody tr", has_text=first).press("d")
    submit(page, "Record", Started="2025-03-03T06:05", Finished="2025-03-03T09:30")
    expect(page.locator("#dialog-error")).to_contain_text("has not come yet")
    submit(page, "Record", Finished="2025-03-03T08:55")
    press(page, "Breakdown…")
    submit(page, "Record", Machine="Edge bander", Expected="2025-03-05T12:00")
    expect(page.locator("#saved")).to_have_text("Saved as version 3")
    comparison = drafted(page, "Edge bander down from Mon 3 Mar 09:00 to Wed 5 Mar 12:00")
    assert "Lost: now late" in comparison and re.search(r"steps? moved", comparison)
    expect(page.locator("#charts canvas:visible")).to_have_count(2)

    # Neither a reload nor a killed server loses the draft, the answer or the time.
    page.reload()
    assert drafted(page, "Edge bander") == comparison
    assert board.kill() == ""
    expect(page.locator("#notices")).to_contain_text("The board is not running")
    page.close()
    board = start(workbook)
    page = tab(board)
    assert drafted(page, "Edge bander") == comparison
    page.locator("#draft-body h3:has-text('Lost') + ul button").first.click()
    expect(page.locator("#chosen-card")).to_contain_text("late: it is due")
    expect(page.locator("#chosen-card")).to_contain_text("Edge bander")
    press(page, "Recorded")
    page.fill("#find", "bander down")
    accept(page)
    assert bidspan.load_result(versions).typed[first].finish == 175

    # The plan has taken the report in, so the breakdown, whose row looks the same, is the first record.
    assert sent_by_click(page, "#records button") == ["take back", {"place": 0}]
    page.fill("#find", "")

    # A drop that breaks a rule says which. One that does not is pinned, until it is unpinned.
    last = [row for row in bidspan.load_result(versions).schedule if row.node.startswith("CNC")][-1]
    drag(page, last.job, "Drill", None)
    expect(page.locator("#notices")).to_contain_text(re.compile("Not possible.*\\s.*Drill"))
    drag(page, last.job, "CNC 2", "2025-03-06T01:00")
    expect(page.locator("#notices")).to_contain_text("has a break then")
    drag(page, last.job, "CNC 2", "2025-03-06T14:00")
    drafted(page, f"{last.job} pinned to CNC 2 at Thu 6 Mar 14:00")
    accept(page)
    assert bidspan.load_result(versions).pins[last.job].start == 3 * 1440 + 480
    press(page, "Unpin")
    drafted(page, "unpinned")

    # A second tab sees that draft. What it discards, the first tab's open form does not overwrite unasked.
    other = tab(board)
    drafted(other, "unpinned")
    press(page, "Frozen zone: none")
    press(other, "Discard")
    expect(other.locator("#draft-card")).to_be_hidden()
    submit(page, "Set", Hours="4")
    expect(page.locator("#dialog-error")).to_contain_text("in another tab")
    submit(page, "Set")
    expect(other.locator("#freeze")).to_have_text("Frozen zone: 4 h")
    other.close()

    # Would a Saturday make up for someone who has gone home?
    press(page, "Absence…")
    submit(page, "Only try", Person="Worker 1")
    press(page, "Overtime…")
    page.get_by_label("Edge bander", exact=True).check()
    submit(page, "Only try")
    assert "Worker 1 absent from Mon 3 Mar 09:00" in drafted(page, "Overtime for Edge bander from Sat 8 Mar")
    page.get_by_role("button", name="Remove: Overtime").click()
    expect(page.locator("#draft-body")).not_to_contain_text("Overtime")

    # A customer asks for a date, and orders.
    press(page, "Promise a date…")
    submit(page, "Find the date", Product="Shelf", Quantity="12")
    expect(page.locator(".offer.first")).to_contain_text("No other order becomes late", timeout=PATIENCE)
    press(page, "Take the order…")
    submit(page, "Record", Name=MARKUP)
    drafted(page, f"Rush order {MARKUP}: 12 of Shelf")
    assert workbook.read_bytes() == as_saved
    edit_workbook(
        workbook, lambda book: book["Orders"].append(["F200", "Chair", 30, datetime(2025, 3, 7), 1])
    )
    drafted(page, "New: order F200")
    accept(page)
    assert {MARKUP, "F200"} <= {order.id for order in bidspan.load_result(versions).orders}

    # The lists are those of the plan in force.
    page.evaluate("window.print = () => {}")
    press(page, "Print lists…")
    page.get_by_label("Person", exact=True).check()
    submit(page, "Print", Which="Worker 3")
    sheets = [
        sheet.get_textpage().get_text_range()
        for sheet in pypdfium2.PdfDocument(page.pdf(prefer_css_page_size=True))
    ]
    assert sheets and all("Work list: Worker 3" in sheet and "Version 7" in sheet for sheet in sheets)

    press(page, "Print lists…")
    submit(page, "Print")
    titles = page.locator("#work-lists h2").all_text_contents()
    assert titles[0] == "Work list: Saw, page 1 of 1" and len(titles) >= 7

    press(page, "Versions")
    expect(page.locator("#versions")).to_contain_text(MARKUP)
    press(page, "Restore version 1")
    page.get_by_label("Go back on that too").check()
    submit(page, "Restore")
    expect(page.locator("#saved")).to_have_text("Saved as version 8")
    assert bidspan.load_result(versions).schedule == morning.schedule
    expect(page.locator("#notices")).to_contain_text("Not yet in the plan in force: New: order F200")
    assert page.locator("img").count() == 0


def test_from_the_template_by_keys_alone_with_names_that_look_like_markup(start, tab, tmp_path):
    def tab_to(selector):
        for _ in range(60):
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {selector}")

    def rename(book):
        for cell in (cell for sheet in book for row in sheet.iter_rows() for cell in row):
            if cell.value in ("mill 2", "A17", "Notes"):
                cell.value = f"{cell.value} {MARKUP}"

    workbook = tmp_path / "new.xlsx"
    board = start(workbook)
    page = tab(board)
    expect(page.locator("#template")).to_have_text("Create new.xlsx from the template")
    assert not list(tmp_path.iterdir())
    tab_to("#template")
    page.keyboard.press("Enter")
    expect(page.locator("#reading")).to_contain_text("3 orders, 13 steps, 6 machines")
    edit_workbook(workbook, rename)
    expect(page.locator("#sheets")).to_contain_text(f"mill 2 {MARKUP}")
    expect(page.locator("#reading")).to_contain_text("How the workbook was read")
    tab_to("#reading .primary")
    page.keyboard.press("Enter")
    drafted(page, "Late orders")
    accept(page)
    command = {"do": "now", "now": "2027-01-04T06:01", "revision": board.state()["revision"]}
    assert board.ask("command", command).status == 200
    expect(page.locator("#now")).to_have_text("Time set to Mon 4 Jan 06:01")

    page.keyboard.press("/")
    page.keyboard.type("img")
    tab_to("#force-pane canvas")
    page.keyboard.press("ArrowRight")
    for _ in range(8):
        page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    step = page.inner_text("#chosen-card h2")
    before = json.loads(page.evaluate("JSON.stringify(board.inForce.view.jobs)"))
    page.keyboard.press("Shift+ArrowRight")
    expect(page.locator("#tip")).to_contain_text("Pin to bench at")
    page.keyboard.press("Enter")
    drafted(page, f"{step} pinned to bench at")
    page.keyboard.press("ArrowUp")
    page.keyboard.press("n")
    expect(page.get_by_label("Not started")).to_be_focused()
    page.keyboard.press("Enter")
    drafted(page, "has not started")
    accept(page)
    pin = bidspan.load_result(tmp_path / "new-versions").pins[step]
    assert 0 < pin.start - before["start"][before["name"].index(step)] <= 30
    expect(page.locator("#force-pane canvas")).to_be_focused()
    expect(page.locator("#orders")).to_contain_text(f"A17 {MARKUP}")
    assert page.locator("img").count() == 0
