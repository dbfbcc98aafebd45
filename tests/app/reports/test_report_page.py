"""report.html in a real, headless Chromium."""

import shutil
from itertools import pairwise

import pytest
from msgspec.structs import replace
from support import scenario, sketch

import bidspan
from bidspan.reports.page import report_html

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
ORANGE, BLUE, GREEN = [240, 160, 75], [169, 199, 228], [47, 158, 119]

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS.split())


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a result's report; the test fails if the page errs or asks for anything but itself."""
    page, file, complaints = (
        browser.new_page(offline=True, viewport={"width": 1280, "height": 1100}),
        tmp_path / "report.html",
        [],
    )
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: message.type == "error" and complaints.append(message))
    page.on("request", lambda request: request.url == file.as_uri() or complaints.append(request.url))

    def open_report(result):
        file.write_text(report_html(result), encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield open_report
    page.close()
    assert complaints == []


def settle(page):
    page.evaluate("new Promise(requestAnimationFrame)")


def hover(page, time, lane):
    position = page.evaluate("([time, lane]) => ({x: chart.x(time), y: chart.y(lane)})", [time, lane])
    box = page.locator("#gantt").bounding_box()
    page.mouse.move(box["x"] + position["x"], box["y"] + position["y"])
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
    assert page.locator("#jobs tbody tr").count() == 200
    page.fill("#search", wanted.job)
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
    assert "Time 1,700,000,000." in page.inner_text("body")
    page.click("#zoom-all")
    assert "Time 1,700,000,000 to" in page.inner_text("body")
