"""Due dates, set-ups, breaks, cores and resources in the summary, the charts and the workbook."""

import io
from datetime import datetime
from itertools import combinations

import numpy as np
import openpyxl
import pytest
from drawn import workshop_result
from matplotlib.figure import Figure
from msgspec.structs import replace
from python_calamine import CalamineWorkbook
from support import ROOT, scenario, sketch

import bidspan
from bidspan.reports import text_gantt, words, write_outputs, write_report, xlsx
from bidspan.reports.hours import Hours
from bidspan.reports.layout import Layout
from bidspan.reports.summary import summary as summary_lines
from bidspan.reports.views import best_view
from bidspan.reports.workbook import schedule_xlsx
from bidspan.scenarios.result.data import CurvePoint

pytestmark = pytest.mark.filterwarnings("error", "ignore:The default load_merged_cells")


def summary(result):
    return list(summary_lines(result))


def sheets(result):
    book = CalamineWorkbook.from_filelike(io.BytesIO(schedule_xlsx(result)))
    visible = book.sheet_names[:-1]
    return {name: book.get_sheet_by_name(name).to_python() for name in visible}


def test_the_summary_leads_with_the_objective_and_the_late_orders():
    assert summary(workshop_result())[1:5] == [
        "  tardiness 240 weighted minutes (lower bound 0, so at most 240 weighted minutes above the "
        "best possible); the schedule passed the checker",
        "  orders    1 of 2 late",
        "            A17 by 120 minutes = 2:00: due Mon 4 Jan 2027 10:00, ends Mon 4 Jan 2027 12:00",
        "  makespan  360 minutes = 6:00, ending Mon 4 Jan 2027 12:00",
    ]


def test_a_gap_is_an_upper_limit():
    result = bidspan.baseline(bidspan.read("topcuoglu"))
    assert f"so at most {80 / result.lower_bound - 1:.2%} above the best possible" in summary(result)[1]


def test_the_terminal_shows_everything():
    assert text_gantt(workshop_result(), 45).splitlines() == [
        "saw      ~~~[cut=====######=====]............",
        "oven     ........................[bake======]",
        "         ........................[dry-]......",
        "         ........................[----]......",
        "operator ...111111111111111111111222222111111",
        "due                              !        ^",
        "         0   = marks the critical path    360",
        "         ~ set-up  # break  ^ due  ! late",
    ]


def test_the_picture_shows_everything():
    ax = workshop_result().plot_gantt(Figure().subplots())
    assert {"set-up", "break", "due", "due, and late"} <= {
        text.get_text() for text in ax.get_legend().get_texts()
    }
    assert [label.get_text() for label in ax.get_yticklabels()] == ["saw", "oven", "operator (of 2)"]
    assert list(ax.get_yticks()[:2]) == [0, 1] and ax.get_yticks()[2] > 2.5
    assert {label.get_text(): label.get_position()[0] for label in ax.get_xticklabels()}["10:00"] == 240


def test_a_solved_workshop_is_drawn_from_its_file_alone(tmp_path):
    form = {
        "start": "2027-01-04T06:00",
        "unit": "hours",
        "nodes": [
            {"id": "saw", "shifts": ["Mon-Fri 06:00-14:00"], "family": "oak", "setups": {"*": {"*": 1}}}
        ],
        "jobs": [{"id": "cut", "family": "pine", "time": 10, "due": 20}],
    }
    result = bidspan.solve(scenario(form), iterations=1, workers=1, out=tmp_path)
    again = bidspan.load_result(tmp_path)
    assert summary(again)[3].strip() == "cut by 7 hours: due Tue 5 Jan 2027 02:00, ends Tue 5 Jan 2027 09:00"
    assert schedule_xlsx(again) == (tmp_path / "schedule.xlsx").read_bytes()
    assert sheets(again)["saw"][2][-3] == 10
    ax = replace(again, curve=[CurvePoint(1, 7, 7)]).plot_curve(Figure().subplots())
    assert (ax.get_ylabel(), ax.lines[-1].get_ydata()[0]) == ("tardiness", result.objective.lower_bound)


def test_load_counts_working_time_and_cores():
    result = workshop_result()
    assert Layout(result, best_view(result)).load.share == pytest.approx(
        [(30 + 150) / 300, (120 + 2 * 60) / (4 * 360)]
    )


@pytest.mark.parametrize("seed", range(10))
def test_working_time_is_what_the_breaks_leave(seed):
    rng = np.random.default_rng(seed)
    down = np.sort(rng.choice(40_000, 6, replace=False)).reshape(-1, 2).tolist()
    shifts = {"saw": ["Sun-Tue 22:00-07:00", "Fri 08:00-12:00"]}
    result = replace(workshop_result(), shifts=shifts, down={"saw": [*map(tuple, down)]})
    begin, end = np.sort(rng.uniform(0, 50_000, (2, 20)), axis=0)
    left = [
        b - a - np.diff(result.breaks("saw", a, b) or [(0, 0)]).sum() for a, b in zip(begin, end, strict=True)
    ]
    assert Hours(result, result.nodes).worked(np.zeros(20, int), begin, end) == pytest.approx(left)


@pytest.mark.parametrize("count", [6, 60])
def test_a_project_has_lanes_in_which_no_jobs_overlap(tmp_path, count):
    plain = bidspan.baseline(sketch({f"T{j}": 1 + j % 5 for j in range(count)}, nodes=4))
    rows = [replace(row, node="project") for row in plain.schedule]
    result = replace(plain, nodes=["project"], cores={"project": 0}, schedule=rows)
    lanes = Layout(result, best_view(result)).lanes
    assert lanes.names == ([row.job for row in rows] if count == 6 else [""] * 4)
    for (a, lane), (b, other) in combinations(zip(rows, lanes.of_job, strict=True), 2):
        assert lane != other or a.finish <= b.start
    write_outputs(result, tmp_path)
    assert list(sheets(result)) == ["Plan"] and "node" not in sheets(result)["Plan"][0]
    assert words.sizes(result, 1) == f"{count} jobs"


@pytest.mark.parametrize("seed", range(20))
def test_a_job_takes_a_lane_for_each_core_and_no_lane_twice(seed):
    rng = np.random.default_rng(seed)
    jobs = [{"id": j, "time": int(rng.integers(0, 9)), "cores": int(rng.integers(1, 5))} for j in range(40)]
    result = bidspan.baseline(
        scenario({"nodes": [{"id": "a", "cores": 4}, {"id": "b", "cores": 7}], "jobs": jobs})
    )
    lanes = Layout(result, best_view(result)).lanes
    held = [[] for _ in jobs]
    for job, lane, height in zip(*lanes.pieces, strict=True):
        held[job] += range(lane, lane + height)
    assert [len(set(own)) for own in held] == result.job_cores
    assert all(np.diff(lanes.first) <= [4, 7])
    for row, own in zip(result.schedule, held, strict=True):
        node = result.nodes.index(row.node)
        assert lanes.first[node] <= min(own) <= max(own) < lanes.first[node + 1]
    for (a, first), (b, second) in combinations(zip(result.schedule, held, strict=True), 2):
        assert a.finish <= b.start or not set(first) & set(second)


def test_with_very_many_cores_a_lane_stands_for_several():
    jobs = [{"id": "wide", "time": 2, "cores": 64_000}, {"id": "half", "time": 1, "cores": 32_000}]
    result = bidspan.baseline(scenario({"nodes": [{"id": "big", "cores": 96_000}], "jobs": jobs}))
    assert sorted(Layout(result, best_view(result)).lanes.pieces.height) == [8, 16]


def test_the_picture_has_tall_jobs_and_names_its_wedges():
    ax = workshop_result().plot_gantt(Figure().subplots())
    extents = [path.get_extents() for shapes in ax.collections for path in shapes.get_paths()]
    dry = next(box for box in extents if (box.x0, box.x1) == (240, 300) and box.height > 0)
    assert (dry.y0, dry.y1) == pytest.approx((2 - 0.34, 3 + 0.34))
    assert {"A17", "B2"} <= {text.get_text() for text in ax.texts}


def test_a_lost_node_is_away_and_its_load_counts_only_its_time_before():
    shop = sketch({f"J{job}": 2 for job in range(12)})
    result = bidspan.solve(shop, start=bidspan.baseline(shop), at=4, without="N2", iterations=0, workers=1)
    load = Layout(result, best_view(result)).load
    assert (load.available.tolist(), load.share.tolist()) == ([20, 4], [1, 1])
    assert text_gantt(result, 63).splitlines()[1].endswith("]" + "x" * 48)
    ax = result.plot_gantt(Figure().subplots())
    assert {"node away", "replanned"} <= {text.get_text() for text in ax.get_legend().get_texts()}
    assert [line.get_xdata()[0] for line in ax.lines if line.get_label() == "replanned"] == [4]


def test_a_stored_result_of_the_first_release_draws(tmp_path):
    result = bidspan.load_result(ROOT / "tests/stored/format-1")
    write_report(result, tmp_path)
    plan = openpyxl.load_workbook(tmp_path / "schedule.xlsx")["Plan"]
    assert [row[:4] for row in plan.values] == result.table()


def test_the_workbook_has_dates_lateness_and_work_lists():
    book, at = sheets(workshop_result()), lambda *time: datetime(2027, 1, 4, *time)
    assert list(book) == ["Plan", "Orders", "saw", "oven", "Days"]
    cut = next(dict(zip(book["Plan"][0], row, strict=True)) for row in book["Plan"] if row[0] == "cut")
    assert [cut[key] for key in ("set-up start", "start", "finish")] == [at(6), at(6, 30), at(10)]
    assert [cut[key] for key in ("actual start", "actual finish", "finish (minutes)")] == ["", "", 240]
    assert book["Orders"][1] == ["A17", at(12), at(10), 120, 2]
    assert [row[0] for row in book["oven"]] == ["Work list: oven", "job", "bake", "dry"]


def test_names_stay_text_and_sheet_names_suit_excel():
    names = ["=1+1", "007", "<r>x</r>", "a/b", "a?b", "A_B", "plan", "History", "'q'", "x" * 40, "x" * 41]
    names += ["😀" * 20, " two\nlines\x1b", "_x0041_", "http://example.org"]
    form = {
        "nodes": [{"id": name} for name in names],
        "jobs": [{"id": name, "time": {name: 1}} for name in names],
    }
    result = bidspan.baseline(scenario(form))
    book = sheets(result)
    assert [row[:2] for row in book["Plan"][1:]] == [[name, name] for name in names]
    assert [rows[2][0] for rows in list(book.values())[1:]] == names
    assert all(len(name.encode("utf-16-le")) <= 62 and name != "History" for name in book)
    plan = openpyxl.load_workbook(io.BytesIO(schedule_xlsx(result)))["Plan"]
    assert {cell.data_type for cell in plan["A"]} == {"s"}


def test_many_nodes_share_a_sheet_and_long_tables_go_on(monkeypatch):
    monkeypatch.setattr(xlsx, "MOST_ROWS", 200)
    result = bidspan.baseline(sketch({f"J{j}": 1 for j in range(300)}, nodes=150))
    book = sheets(result)
    assert list(book) == ["Plan", "Plan (2)", "Work lists", "Work lists (2)"]
    assert [row[0] for row in book["Plan"][1:] + book["Plan (2)"][1:]] == [row.job for row in result.schedule]
    assert [row[0] for row in book["Work lists"][2:] + book["Work lists (2)"][2:]] == np.repeat(
        result.nodes, 2
    ).tolist()


def test_actual_times_typed_into_the_workbook_are_never_replaced(tmp_path):
    write_outputs(workshop_result(), tmp_path)
    book = openpyxl.load_workbook(tmp_path / "schedule.xlsx")
    book["Plan"]["H2"] = datetime(2027, 1, 4, 7)
    (tmp_path / "schedule.xlsx").unlink()  # As Excel saves: a new file, without extended attributes.
    book.save(tmp_path / "schedule.xlsx")
    with pytest.raises(bidspan.InputError, match=r"schedule\.xlsx exists"):
        write_outputs(workshop_result(), tmp_path)


def test_a_story_does_not_name_a_job_that_was_only_being_set_up_as_holding_a_resource():
    jobs = [
        {"id": "holds", "time": {"saw": 10}, "due": 1},
        {"id": "waits", "time": {"mill": 2}, "due": 2},
        {"id": "later", "time": {"lathe": 1}, "due": 3, "family": "oak"},
    ]
    form = {
        "nodes": [{"id": "saw"}, {"id": "mill"}, {"id": "lathe", "family": "ash"}],
        "families": ["ash", "oak"],
        "setups": {"ash": {"oak": 11}},
        "resources": [{"id": "crane", "capacity": 1}],
        "jobs": [job | {"needs": {"crane": 1}} for job in jobs],
    }
    result = bidspan.baseline(bidspan.Scenario.from_dict(form), "edd")
    assert [(row.job, row.start) for row in result.schedule] == [("holds", 0), ("waits", 10), ("later", 12)]
    assert "waited 10 for crane, behind holds;" in bidspan.why(result, "waits")
