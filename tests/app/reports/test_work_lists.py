"""The lists for the shop floor, and a workshop's words."""

import io
from datetime import datetime

import openpyxl
import pytest
from msgspec.structs import replace

import bidspan
from bidspan.reports import words
from bidspan.reports.summary import summary
from bidspan.reports.workbook import schedule_xlsx
from bidspan.scenarios.formats.tables.workbook_writing import workbook_bytes

SHEETS = {
    "Routings": [
        ("Product", "Step", "Operation", "Machine", "Minutes per piece", "Skill", "Transfer batch"),
        ("leg", 10, "cut", "saw", 6.01, "saw", 10),
        ("leg", 20, "=turn", "lathe", 30, "turn", None),
    ],
    "Orders": [("Order", "Product", "Quantity", "Due"), ("A", "leg", 40, "2027-01-04")],
    "People": [("Name", "Skills"), ("Ann", "saw"), ("Bo", "turn")],
    "Settings": [("Setting", "Value"), ("start", "2027-01-04 06:00"), ("shifts", "Mon-Fri 06:00-14:00")],
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    path = tmp_path_factory.mktemp("lists") / "plant.xlsx"
    path.write_bytes(workbook_bytes(SHEETS))
    return bidspan.read(path)


@pytest.fixture(scope="module")
def plan(shop):
    return bidspan.solve(shop, iterations=10, workers=1)


def entries(result, by):
    lists = bidspan.work_lists(result, by)
    return {each.name: [dict(zip(each.header, row, strict=True)) for row in each.rows] for each in lists}


def test_a_list_says_what_to_make_by_when_and_where_it_goes(plan):
    assert entries(plan, "machine")["saw"] == [
        {
            "step": "A.10",
            "product": "leg",
            "quantity": "40",
            "operation": "cut",
            "start": "Mon 4 Jan 06:00",
            "finish": "Mon 4 Jan 10:00",
            "work": "4 h",
            "person": "Ann",
            "due": "Mon 4 Jan",
            "next machine": "lathe",
        }
    ]
    assert [(row["from"], row["to"], row["machine"]) for row in entries(plan, "person")["Bo"]] == [
        ("Mon 4 Jan 07:00", "Mon 4 Jan 14:00", "lathe"),
        ("Tue 5 Jan 06:00", "Tue 5 Jan 14:00", "lathe"),
        ("Wed 6 Jan 06:00", "Wed 6 Jan 11:00", "lathe"),
    ]
    by_day = {each.name: sorted(each.jobs) for each in bidspan.work_lists(plan, "day")}
    assert by_day == {
        "Mon 4 Jan 2027": ["A.10", "A.20"],
        "Tue 5 Jan 2027": ["A.20"],
        "Wed 6 Jan 2027": ["A.20"],
    }
    with pytest.raises(bidspan.InputError, match="not by 'week'"):
        bidspan.work_lists(plan, "week")


def test_after_a_replan_the_lists_begin_now(shop, plan):
    again = bidspan.solve(shop, start=plan, at="2027-01-05 09:00", iterations=10, workers=1)
    assert list(entries(again, "machine")) == ["lathe"]
    assert [row["to"] for row in entries(again, "person")["Bo"]] == ["Tue 5 Jan 14:00", "Wed 6 Jan 11:00"]
    assert list(entries(again, "day")) == ["Tue 5 Jan 2027", "Wed 6 Jan 2027"]
    assert bidspan.work_lists(again)[0].caption == "plant: plan of Tue 5 Jan 2027 09:00"


def test_the_workbook_has_the_lists_with_the_plans_date_and_page_numbers(plan):
    book = openpyxl.load_workbook(io.BytesIO(schedule_xlsx(plan)))
    assert book.sheetnames == ["Plan", "Orders", "lathe", "saw", "Ann", "Bo", "Days", "Bidspan"]
    title, header, row = book["lathe"].values
    assert (title[0], title[-1]) == ("Work list: lathe", "plant: plan of Mon 4 Jan 2027 06:00")
    cells = dict(zip(header, row, strict=True))
    assert (cells["quantity"], cells["operation"], cells["due"]) == (40, "=turn", datetime(2027, 1, 4))
    assert book["lathe"]["D3"].data_type == "s" and book["lathe"].oddFooter.right.text == "Page &P of &N"
    assert list(book["Orders"].values)[1][2:4] == (datetime(2027, 1, 4), "1 d 11 h")
    assert len(book["Days"].row_breaks) == 2


def test_a_workbooks_summary_speaks_as_a_planner_does(shop, plan):
    first, *lines = summary(plan)
    assert first == "plant: 2 steps on 2 machines, by solve"
    assert lines[2].strip() == "A by 1 d 11 h: due Mon 4 Jan 2027, ends Wed 6 Jan 2027 11:00"
    assert not {"job", "jobs", "node", "nodes", "makespan", "tardiness"} & set(" ".join(lines).split())
    assert words.in_terms(plan, "jobs on a node's list: 'job 1'") == "steps on a machine's list: 'job 1'"
    assert words.in_terms(replace(plan, workshop=False), "jobs") == "jobs"


def test_labels_travel_in_the_json_form_and_change_no_fingerprint(shop):
    form = shop.to_dict()
    assert bidspan.baseline(bidspan.Scenario.from_dict(form)).workshop
    for job in form["jobs"]:
        del job["label"]
    assert bidspan.Scenario.from_dict(form).fingerprint == shop.fingerprint


def test_lists_by_day_end_with_the_day_that_makes_them_too_long(plan, monkeypatch):
    days = bidspan.work_lists(plan, by="day")
    monkeypatch.setattr("bidspan.reports.work_lists.MOST_DAY_ROWS", 1)
    assert len(days) > 1 and bidspan.work_lists(plan, by="day") == days[:1]


def one_job(job, **form):
    form = {"unit": "hours", "nodes": [{"id": "saw"}], "jobs": [{"id": "cut", "time": 1} | job]} | form
    return bidspan.baseline(bidspan.Scenario.from_dict(form))


@pytest.mark.parametrize(
    ("zone", "due", "text"),
    [
        (None, "9999-12-31", "Fri 31 Dec"),  # As order systems write "no date".
        ("America/Santiago", "2027-09-04", "Sat 4 Sep"),  # The clocks go from 24:00 to 01:00.
        ("America/Santiago", "2027-04-03", "Sat 3 Apr"),  # They go from 24:00 back to 23:00.
        (None, "2027-09-04T23:59:59", "Sat 4 Sep 23:59:59"),
    ],
)
def test_a_due_day_shows_as_that_day_whatever_follows_it(zone, due, text):
    result = one_job({"due": due}, start="2027-04-01T06:00", **({"zone": zone} if zone else {}))
    assert entries(result, "machine")["saw"][0]["due"] == text
    in_workbook = openpyxl.load_workbook(io.BytesIO(schedule_xlsx(result)))["Orders"]["C2"].value
    assert in_workbook == datetime.fromisoformat(due)


def test_a_job_that_is_its_own_order_is_not_named_twice():
    assert "order" not in entries(one_job({"due": 5}), "machine")["saw"][0]
    in_an_order = one_job({"order": "A"}, orders=[{"id": "A", "due": 5}])
    assert entries(in_an_order, "machine")["saw"][0]["order"] == "A"
