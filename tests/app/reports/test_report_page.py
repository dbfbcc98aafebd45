"""report.html in a real, headless Chromium."""

import re
import shutil
from itertools import pairwise

import pypdfium2
import pytest
from drawn import failed_run, workshop_result
from msgspec.structs import replace
from support import scenario, sketch

import bidspan
from bidspan.reports import page_data
from bidspan.reports.page import report_html

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
ORANGE, BLUE, GREEN = [240, 160, 75], [169, 199, 228], [47, 158, 119]
DARK_GREEN = [18, 128, 92]

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS.split())


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a result's report; the test fails if the page errs or asks for anything but itself."""
    file, complaints, pages = tmp_path / "report.html", [], []

    def open_report(result, width=1280, height=1100, **device):
        page = browser.new_page(offline=True, viewport={"width": width, "height": height}, **device)
        pages.append(page)
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("console", lambda message: message.type == "error" and complaints.append(message))
        page.on("request", lambda request: request.url == file.as_uri() or complaints.append(request.url))
        file.write_text(report_html(result), encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield open_report
    for page in pages:
        page.close()
    assert complaints == []


def settle(page):
    page.evaluate("new Promise(requestAnimationFrame)")


def at(page, time, lane):
    position = page.evaluate("([time, lane]) => ({x: chart.x(time), y: chart.y(lane)})", [time, lane])
    box = page.locator("#gantt").bounding_box()
    return box["x"] + position["x"], box["y"] + position["y"]


def in_view(page, y):
    return 0 <= y <= page.viewport_size["height"]


def column(page, table, title):
    place = page.locator(f"#{table} th").all_text_contents().index(title) + 1
    return page.locator(f"#{table} td:nth-child({place})").all_text_contents()


def printed(page):
    """The text of each page of the PDF, without its number, which it must have."""
    document = pypdfium2.PdfDocument(page.pdf(prefer_css_page_size=True))
    texts = [" ".join(sheet.get_textpage().get_text_range().split()) for sheet in document]
    numbers = [f"{number} / {len(texts)}" for number in range(1, len(texts) + 1)]
    assert all(number in text for number, text in zip(numbers, texts, strict=True))
    return [text.replace(number, "", 1).strip() for number, text in zip(numbers, texts, strict=True)]


def hover(page, time, lane):
    settle(page)
    page.mouse.move(*at(page, time, lane))
    return page.inner_text("#tip").splitlines() if page.is_visible("#tip") else []


def colour(page, time, lane):
    settle(page)
    script = "([time, lane]) => [...chart.pen.getImageData(chart.x(time), chart.y(lane) - 10, 1, 1).data]"
    return page.evaluate(script, [time, lane])[:3]


def shown_range(page):
    return page.evaluate("[chart.from, chart.to]")


def test_summary_hover_search_and_zoom(opened):
    result = bidspan.baseline(bidspan.read("topcuoglu"))
    page = opened(result)
    assert page.inner_text("#makespan") == "80"
    assert page.inner_text("#gap") == f"{result.gap:.2%}"
    assert f"at most {result.gap:.2%} above the best possible" in page.inner_text("#meaning")
    assert (colour(page, 4, 2), colour(page, 33, 2)) == (ORANGE, BLUE)
    assert hover(page, 22, 1) == [
        "J4",
        "on P2, 18 to 26 (8)",
        "on the critical path",
        "after J1 (transfer 9)",
        "before J8 (transfer 27), J9",
    ]
    assert hover(page, 5, 0) == []
    page.uncheck("#show-path")
    assert colour(page, 4, 2) == BLUE

    page.fill("#search", "j1")
    assert page.locator("#jobs td:first-child").all_inner_texts() == ["J1", "J10"]
    assert colour(page, 4, 2) == GREEN

    page.click("#zoom-in")
    assert shown_range(page) == [20, 60]
    page.drag_and_drop(
        "#gantt", "#gantt", source_position={"x": 200, "y": 60}, target_position={"x": 1100, "y": 60}
    )
    assert shown_range(page) == [0, 40]
    page.click("#zoom-all")
    assert shown_range(page) == [0, 80]


def test_names_stay_text(opened):
    names = ["</script><b id=x>", "<!--<script>", "{{ 7 * 7 }}", r"$\bad{$", "a\x00\u2028b"]
    form = {
        "nodes": [{"id": name} for name in names],
        "jobs": [{"id": name, "time": {name: 1}} for name in names],
        "dependencies": [{"from": a, "to": b} for a, b in pairwise(names)],
    }
    result = bidspan.learn(scenario(form), "a2", episodes=3, runtime="local", faults=[f"crash:{names[0]}@2"])
    page = opened(replace(result, scenario=names[0], error=names[0]))
    assert page.inner_text("h1") == names[0]
    assert page.locator("#jobs td:first-child").all_text_contents() == names
    assert hover(page, 0.5, 0)[0] == names[0]
    assert page.locator("#x").count() == 0
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True] * 4


def test_an_episode_cut_by_a_fault_shows_its_outage_and_lost_work(opened):
    three_busy = sketch({"A": 9, "B": 9, "C": 9, "D": 1}, "A>D C>D", nodes=3)
    result = bidspan.learn(three_busy, "a2", episodes=8, runtime="local", faults=["leave:N3@4+5"])
    page = opened(result)
    lost = result.faults[0].lost
    assert page.locator("#faults td").all_inner_texts()[:4] == ["leave", "N3", "injected", lost]
    page.select_option("#view", index=1)
    assert hover(page, 2, 2) == [lost, "on N3, 0 to 5 (5)", "lost when the node left"]
    assert hover(page, 12, 2)[1].startswith("away from 5 to")


def test_one_job_in_ten_thousand_can_be_found(opened):
    result = bidspan.baseline(bidspan.generate("layered", jobs=10_000, nodes=200))
    wanted = max(result.schedule, key=lambda row: result.nodes.index(row.node))
    page = opened(result)
    page.select_option("#jobs-page", "Rows 9,501 to 10,000")
    assert column(page, "jobs", "Job") == [row.job for row in result.schedule[9500:]]
    page.fill("#search", wanted.job)
    settle(page)
    assert wanted.job in page.inner_text("#answer") and in_view(
        page, page.locator("#answer").bounding_box()["y"]
    )
    assert in_view(page, at(page, wanted.start, result.nodes.index(wanted.node))[1])
    page.press("#search", "Enter")
    settle(page)
    start, finish = shown_range(page)
    assert start <= wanted.start <= wanted.finish <= finish < start + result.makespan / 5
    assert hover(page, (wanted.start + wanted.finish) / 2, result.nodes.index(wanted.node))[0] == wanted.job


def test_a_schedule_with_no_jobs_opens(opened):
    page = opened(bidspan.baseline(scenario({"nodes": [{"id": "N1"}], "jobs": []})))
    assert page.inner_text("#range") == "Time 0 to 0"


def test_a_chart_of_timestamps_begins_at_the_first_release(opened):
    late = bidspan.Scenario.from_matrix([[0.700001], [0.7]], release=[1.7e9, 1.7e9])
    page = opened(bidspan.baseline(late))
    assert page.inner_text("#makespan") == "1,700,000,001.400001"
    assert "Time 1,700,000,000 to 1,700,000,001.400001" in page.inner_text("body")
    page.click("#zoom-in")
    settle(page)
    assert "Time 1,700,000,000." in page.inner_text("body")
    page.click("#zoom-all")
    settle(page)
    assert "Time 1,700,000,000 to" in page.inner_text("body")


@pytest.fixture(scope="module")
def shop():
    """40 orders of 14 steps, one on each of the machines M1 to M14."""
    steps = [(order, step) for order in range(40) for step in range(14)]
    form = {
        "nodes": [{"id": f"M{n + 1}"} for n in range(14)],
        "jobs": [{"id": f"A{o}.{s}", "time": {f"M{(o + s) % 14 + 1}": 1 + o * s % 11}} for o, s in steps],
        "dependencies": [{"from": f"A{o}.{s - 1}", "to": f"A{o}.{s}"} for o, s in steps if s],
    }
    return bidspan.baseline(scenario(form))


def test_exactly_one_machine_or_order_can_be_chosen(opened, shop):
    page = opened(shop)
    page.fill("#search", "m1")
    assert column(page, "jobs", "Node") == ["M1"] * 40
    page.fill("#search", "")
    page.select_option("#order", "A1")
    assert column(page, "jobs", "Job") == [f"A1.{step}" for step in range(14)]
    page.select_option("#node", "M10")
    assert column(page, "jobs", "Job") == ["A1.8"]
    page.click("#load td:text-is('M2')")
    assert column(page, "jobs", "Node") == ["M2"] * 40


def test_colours_by_order_sorting_the_path_and_the_load(opened):
    result = bidspan.baseline(
        sketch({"a1": [10, None], "a2": [None, 9], "b1": [2, None], "b2": [3, None]}, "a1>a2 b1>b2")
    )
    page = opened(result)
    page.check("#by-order")
    assert colour(page, 1, 0) == colour(page, 11, 1) != colour(page, 10.2, 0) == colour(page, 14.8, 0)
    page.click("#jobs th:has-text('Length')")
    assert column(page, "jobs", "Length") == ["2", "3", "9", "10"]
    page.click("#jobs th:has-text('Length')")
    assert column(page, "jobs", "Job") == ["a1", "a2", "b2", "b1"]
    assert column(page, "path", "Job") == result.critical_path == ["a1", "a2"]
    assert column(page, "load", "Load") == [f"{15 / 19:.1%}", f"{9 / 19:.1%}"]


def test_print_has_every_job_on_its_machines_titled_page(opened, shop):
    page = opened(shop)
    listed = [
        (job, title[1])
        for text in printed(page)
        if (title := re.match(r"Work list: (\w+)", text))
        for job in re.findall(r"A\d+\.\d+", text)
    ]
    assert sorted(listed) == sorted((row.job, row.node) for row in shop.schedule)
    page.select_option("#node", "M3")
    assert [text[:26] for text in printed(page)[1:]] == [f"Work list: M3, page {n} of 2" for n in (1, 2)]
    page.select_option("#node", index=0)
    page.uncheck("#with-lists")
    text = "".join(printed(page))
    assert "Work list" not in text and all(f"{row.job} {row.node}" in text for row in shop.schedule)
    assert text.count("Job Node Order Start Finish Length Critical") > 15
    assert page.locator("#jobs tbody tr").count() == 500


def test_a_printed_chart_names_every_one_of_many_nodes(opened):
    result = bidspan.baseline(bidspan.generate("layered", jobs=150, nodes=100))
    page = opened(result)
    page.uncheck("#with-lists")
    page.evaluate(
        """() => {
          window.written = [];
          const { prototype } = CanvasRenderingContext2D, { fillText } = prototype;
          prototype.fillText = function (text, ...at) {
            if (this.canvas.id !== "gantt") written.push(text);
            fillText.call(this, text, ...at);
          };
        }"""
    )
    parts = [text for text in printed(page) if "schedule, part" in text]
    assert len(parts) == 3 and all("Critical path" in text for text in parts)
    assert [text for text in page.evaluate("written") if text in result.nodes] == result.nodes


def test_on_a_phone_names_stay_whole_and_a_pinch_zooms(opened):
    result = bidspan.baseline(
        sketch({"Cabinet-2027-0114 cut side panels": 40, "Zuschnitt_Seitenwand": 30}, nodes=1)
    )
    page = opened(result, 360, 740, is_mobile=True, has_touch=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    long_name, short_name = (cell.bounding_box() for cell in page.locator("#jobs td:first-child").all())
    assert short_name["height"] < 35 and long_name["height"] < 55  # One line, and two.
    assert long_name["width"] < 200  # It stays in view, so it must leave room for the other columns.

    page.locator("#gantt").scroll_into_view_if_needed()
    (x, y), touch = at(page, 35, 0), page.context.new_cdp_session(page)
    for kind, reach in (("Start", 30), ("Move", 45), ("Move", 60), ("Move", 90), ("End", 0)):
        fingers = [{"x": x + side * reach, "y": y} for side in (-1, 1) if reach]
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})
    assert shown_range(page) == pytest.approx([35 - 35 / 3, 35 + 35 / 3], abs=1)
    assert page.evaluate("visualViewport.scale") == 1


def test_after_back_the_page_matches_its_controls_and_names_its_episode(opened):
    three_busy = sketch({"A": 9, "B": 9, "C": 9, "D": 1}, "A>D C>D", nodes=3)
    page = opened(bidspan.learn(three_busy, "a2", episodes=8, runtime="local", faults=["leave:N3@4+5"]))
    assert "episodes 5 to 8" in page.inner_text("#schedule h2")
    page.select_option("#view", index=1)
    page.select_option("#node", "N1")
    page.fill("#search", "n1")
    before = column(page, "jobs", "Job"), page.inner_text("#answer")
    page.goto("about:blank")
    page.go_back()
    settle(page)
    assert (page.input_value("#node"), page.input_value("#search")) == ("N1", "n1")
    assert page.input_value("#view").startswith("Episode 4")
    assert all("Episode 4" in page.inner_text(f"#{part} h2") for part in ("schedule", "load-section"))
    assert (column(page, "jobs", "Job"), page.inner_text("#answer")) == before


def test_a_workshop_shows_dates_set_ups_breaks_lanes_and_resources(opened):
    page = opened(workshop_result())
    assert page.locator(".headline dd").all_inner_texts()[:2] == ["240 weighted minutes", "1 of 2"]
    assert hover(page, 60, 0)[1:4] == [
        "on saw, Mon 4 Jan 2027 06:30 to Mon 4 Jan 2027 10:00 (150 minutes)",
        "order A17, due Mon 4 Jan 2027 10:00, late by 120 minutes",
        "set-up of 30 minutes from Mon 4 Jan 2027 06:00",
    ]
    assert colour(page, 15, 0.2) == [127, 107, 179]
    assert colour(page, 100, 0) == ORANGE != colour(page, 150, 0)
    assert [hover(page, 270, lane)[0] for lane in (1, 2, 2.5, 3)] == ["bake", "dry", "dry", "dry"]
    assert colour(page, 245, 2.7) == BLUE  # Between the two lanes of a job of two cores.
    assert [hover(page, time, 4)[1] for time in (270, 330)] == ["2 of 2 in use", "1 of 2 in use"]
    assert column(page, "orders", "Late by (minutes)") == ["120", ""]


def test_a_replan_says_on_paper_what_it_changed(opened):
    start = [bidspan.Placement("A", "N1", 0, 2), bidspan.Placement("<b id=x>", "N2", 0, 3)]
    shop = sketch({"A": 2, "<b id=x>": 3})
    page = opened(bidspan.solve(shop, start=start, at=1, without="N2", iterations=0, workers=1))
    page.emulate_media(media="print")
    assert "1 job moved" in page.inner_text("#changes")
    assert page.locator("#moves td").all_inner_texts() == ["<b id=x>", "N1", "N2", "0", "2", "2"]
    assert "N2 is lost" in page.inner_text("header") and "with the same past" in page.inner_text("#meaning")


def test_a_replan_shows_every_move_its_moment_and_the_lost_node(opened):
    shop = sketch({f"J{job}": 2 for job in range(80)})
    result = bidspan.solve(shop, start=bidspan.baseline(shop), at=20, without="N2", iterations=0, workers=1)
    moved = result.changes.moved + result.changes.shifted
    page = opened(result)
    assert column(page, "moves", "Job") == [move.job for move in moved] and len(moved) >= 30
    assert colour(page, 20, 0) == DARK_GREEN
    assert hover(page, 60, 1) == ["N2", "away from 20 to 140"]
    assert column(page, "load", "Load") == ["100.0%", "100.0%"]
    last = moved[-1]
    assert f"before the replan: on {last.old_node} from {last.old_start:g}" in hover(page, last.start + 1, 0)
    page.select_option("#node", "N2")
    assert column(page, "moves", "Old node") == ["N2"] * 30


def test_an_unfinished_run_names_what_was_not_done_and_claims_no_gap(opened):
    result = failed_run()
    page = opened(result)
    assert page.locator("#not-run dd").all_inner_texts()[1] == "publish"
    assert "<b id=x>" in page.inner_text("#not-run") and "no such <table>" in page.inner_text("#not-run")
    assert column(page, "jobs", "Expected (seconds)") == [f"{time:g}" for time in result.run.expected]
    assert column(page, "jobs", "Actual (seconds)") == [f"{time / 1.5:g}" for time in result.run.expected]
    assert sorted(column(page, "jobs", "Attempts")) == ["1", "1", "1", "1", "2"]
    for text in (page.inner_text("body"), " ".join(printed(page))):
        assert "unfinished" in text
        assert not re.search(r"Gap|Order|[Ll]ower bound|best possible|optimal", text)
    assert opened(replace(result, stopped="done")).is_visible("#gap")


def test_blanks_sort_last_and_a_wedge_says_whose_it_is(opened):
    page = opened(workshop_result())
    for _ in ("ascending", "descending"):
        page.click("#jobs th:has-text('Set-up')")
        assert column(page, "jobs", "Set-up (minutes)") == ["30", "", ""]
    for _ in ("ascending", "descending"):
        page.click("#jobs th:has-text('Critical')")
        assert column(page, "jobs", "Critical") == ["yes", "yes", ""]
    page.locator("#gantt").scroll_into_view_if_needed()
    assert hover(page, 240, 0.6) == ["order A17, due Mon 4 Jan 2027 10:00, late by 120 minutes"]
    assert hover(page, 330, 1.6) == ["order B2, due Mon 4 Jan 2027 11:30"]


def test_rows_can_be_reached_and_chosen_by_keyboard(opened):
    page = opened(workshop_result())
    page.focus("#jobs th:last-child button")
    for key in ("Tab", "End", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("#answer").startswith("bake on oven")
    page.keyboard.press("Tab")  # One stop for all the rows.
    assert page.evaluate("document.activeElement.closest('section').id") == "orders-section"
    page.focus("#load tbody tr:first-child")
    page.keyboard.press("Space")
    assert column(page, "jobs", "Job") == ["cut"]


def test_on_a_phone_the_first_column_stays_and_a_tooltip_can_be_dismissed(opened):
    page = opened(workshop_result(), 360, 740, is_mobile=True, has_touch=True)
    name = page.locator("#jobs td").first
    left = name.bounding_box()["x"]
    assert page.evaluate("element('jobs').parentElement.scrollLeft = 300") == 300
    assert name.bounding_box()["x"] == left > page.locator("#jobs td").nth(1).bounding_box()["x"]

    page.locator("#gantt").scroll_into_view_if_needed()
    settle(page)
    job = at(page, 60, 0)
    for dismiss in (
        lambda: page.touchscreen.tap(*job),
        lambda: page.tap("#tip"),
        lambda: page.touchscreen.tap(2, job[1]),
    ):
        page.evaluate("chart.showAll()")  # Two quick taps also zoom.
        page.touchscreen.tap(*job)
        assert page.inner_text("#tip").startswith("cut") and page.is_visible("#tip")
        dismiss()
        assert not page.is_visible("#tip")


def test_a_filtered_print_has_no_stray_page(opened):
    long_name = "the milling machine in the second hall " * 6
    form = {
        "nodes": [{"id": f"{node} {long_name}".strip()} for node in range(69)],
        "resources": [{"id": "crane", "capacity": 1}],
        "jobs": [{"id": f"J{job}", "time": 5, "needs": {"crane": int(job < 3)}} for job in range(69)],
    }
    page = opened(bidspan.baseline(scenario(form)))
    page.select_option("#node", index=1)
    chart, work_list = printed(page)
    assert "schedule, part 1" in chart and "Critical path" in chart and work_list.startswith("Work list: 0")
    page.select_option("#node", index=0)
    assert "Makespan" in printed(page)[0]
    page.fill("#search", "no such name")
    assert len(printed(page)) == 1


@pytest.mark.parametrize("most_plain_bytes", [0, page_data.MOST_PLAIN_BYTES], ids=["compressed", "plain"])
def test_a_chosen_order_shows_its_story(opened, monkeypatch, most_plain_bytes):
    monkeypatch.setattr(page_data, "MOST_PLAIN_BYTES", most_plain_bytes)
    result = bidspan.baseline(bidspan.generate("shop", 40, 3, features="orders,shifts,setups,resources"))
    page = opened(result)
    assert not page.is_visible("#story")
    page.click("#orders td:text-is('O3')")
    page.wait_for_selector("#story p")
    told = [line.strip() for line in bidspan.why(result, "O3").splitlines()]
    assert page.locator("#story p").all_text_contents() == told and len(told) > 5
    assert told[0] in " ".join(printed(page))
    page.select_option("#order", index=0)
    assert not page.is_visible("#story")


def test_people_are_named_and_each_has_a_work_list(opened):
    form = {
        "nodes": [{"id": "booth"}, {"id": "saw"}],
        "people": [
            {"id": "Early", "skills": ["weld"], "down": [[6, 99]]},
            {"id": "<b>Late", "skills": ["weld"], "down": [[0, 6]]},
        ],
        "jobs": [
            {"id": "seam", "time": {"booth": 10}, "crew": {"weld": 1}},
            {"id": "cut", "time": {"saw": 3}},
        ],
    }
    page = opened(bidspan.baseline(scenario(form)))
    assert dict(zip(column(page, "jobs", "Job"), column(page, "jobs", "People"), strict=True)) == {
        "seam": "Early, <b>Late",
        "cut": "",
    }
    assert "by Early, <b>Late" in hover(page, 5, 0)
    lists = [text.split()[2].rstrip(",") for text in printed(page) if text.startswith("Work list")]
    assert lists == ["booth", "saw", "<b>Late", "Early"]
    page.select_option("#person", "<b>Late")
    assert column(page, "jobs", "Job") == ["seam"]
    _chart, own_list = printed(page)
    assert own_list.startswith("Work list: <b>Late") and own_list.endswith("6 10 seam booth work")


def test_a_workshops_page_has_the_plants_wall_clock_and_prints_lists_by_day(opened):
    label = {"product": "<b>leg", "quantity": 40, "operation": "turn"}
    form = {
        "start": "2027-03-26T22:00",
        "unit": "seconds",
        "zone": "Europe/Berlin",
        "nodes": [{"id": "lathe"}],
        "jobs": [{"id": "a", "time": 52 * 3600 + 40, "due": "2027-03-27", "label": label}],
    }
    page = opened(bidspan.baseline(scenario(form)), timezone_id="America/New_York")
    assert column(page, "jobs", "Finish") == ["Mon 29 Mar 2027 03:00"]
    assert column(page, "orders", "Due") + column(page, "orders", "Late by") == ["Sat 27 Mar 2027", "1 d 2 h"]
    midnights = page.evaluate("axisTicks(0, chart.to, 86400).map(({time}) => time / 3600)")
    assert midnights == [2, 26, 49]
    page.select_option("#list-kind", "day")
    lists = [text for text in printed(page) if text.startswith("Work list")]
    assert [text.split()[2] for text in lists] == ["Fri", "Sat", "Sun", "Mon"]
    assert (
        "page 1 of 1 scenario: plan of Fri 26 Mar 2027 22:00" in lists[0] and "a <b>leg 40 turn" in lists[0]
    )
