"""Slips and unusual cells, which are read rightly or refused, and never change a plan in silence."""

import pytest

import bidspan
from bidspan import InputError, QuestionError

JOBS = "Job,Machine,Minutes,Family\na,saw,3,A\nb,saw,4,B\nc,mill,4,B\n"


@pytest.fixture
def read(tmp_path):
    """Reads one CSV file, or a folder with the other `sheets` beside it, into the JSON form."""

    def read(jobs, sheets=None, **options):
        for name, text in ({"Jobs": jobs} | (sheets or {})).items():
            (tmp_path / f"{name}.csv").write_text(text)
        return bidspan.read(tmp_path if sheets else tmp_path / "Jobs.csv", **options).to_dict()

    return read


def of_jobs(form, key):
    return {job["id"]: job.get(key) for job in form["jobs"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'job,after,N1,Notes\na,,3,"rush\nb,a,2,\n',
            "row 2: a cell begins with a quote that is never closed",
        ),
        ('job,after,N1,Notes\na,,3,3" pipe\nb,a,2,"rush\nc,b,1,\n', "row 3: a cell begins with a quote"),
        ("Job,Machine,Pieces per hour\na,saw,10\nb,saw,tbd\nc,saw,5\n", "row 3: 'tbd' is not a number"),
        ("\n" * 120 + "job,after,N1\na,,3\n", "no header row"),
        ("Order,Step,Machine,Minutes\nA,,saw,60\nB,,saw,60\n", "the jobs have no names"),
    ],
)
def test_a_slip_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_lone_quote_within_a_cell_is_text(read):
    assert list(of_jobs(read('job,after,N1\n3" pipe,,3\nweld,,2'), "time")) == ['3" pipe', "weld"]


@pytest.mark.parametrize(
    ("cells", "left"),
    [
        (["50%", "30", "0%"], {"a": 5, "b": 7, "c": 10}),
        (["50%", "0.5", "1"], {"a": 5, "b": 5}),
        (["150", "100", "20"], {"c": 8}),
        (["2027-01-04", "2027-01-05", "open"], {"c": 10}),
        (["2027-01-04", "open", "open"], {"b": 10, "c": 10}),
        (["1/2", "open", "done"], {"a": 10, "b": 10}),
    ],
)
def test_each_cell_says_for_itself_what_is_done(read, cells, left):
    text = "Job,Time,% complete\na,10,{}\nb,10,{}\nc,10,{}\n".format(*cells)
    assert of_jobs(read(text, column="% complete=done", nodes=1), "time") == left


def test_orders_may_be_done_where_no_job_names_one(read):
    orders = {"Orders": "Order,Status\nX,done\nY,open\n"}
    form = read("Job,Order,Machine,Minutes\na,,saw,3\nb,,saw,4\n", orders, column="Status=done")
    assert list(of_jobs(form, "time")) == ["a", "b"]


def test_the_stricter_date_of_a_task_and_its_summary_holds(read):
    form = read(
        "WBS,Task,Duration,Predecessors,Release,Material date,Due\n"
        "1,phase,,,10,,20\n1.1,a,2,,3,1,30\n1.2,b,2,a,12,,18\n1.3,c,2,a,,,\n"
    )
    assert of_jobs(form, "release") == {"a": 10, "b": 12, "c": 10}
    assert of_jobs(form, "due") == {"a": 20, "b": 18, "c": 20}


@pytest.mark.parametrize(("title", "over", "own"), [("done", "100%", "0%"), ("active", "no", "yes")])
def test_a_summary_that_is_over_holds_for_its_tasks_unless_they_say_otherwise(read, title, over, own):
    form = read(
        f"WBS,Task,Duration,Predecessors,{title}\n"
        f"1,phase,,,{over}\n1.1,a,2,,\n1.2,b,2,a,{own}\n2,later,,,\n2.1,c,2,b,\n",
        column=f"{title}={title}",
    )
    assert list(of_jobs(form, "time")) == ["b", "c"]


def test_ranks_do_not_replace_weights(read):
    text = "Job,Machine,Minutes,Due,Weight,Priority\na,saw,10,20,7,2\nb,saw,10,20,3,1\n"
    with pytest.raises(QuestionError) as error:
        read(text)
    assert of_jobs(read(text, **error.value.keywords), "weight") == {"a": 7, "b": 3}
    with pytest.raises(InputError, match="only one column can say how much lateness counts"):
        read(text, column="Priority=rank")


def test_an_order_may_be_due_on_the_last_day_of_all(read):
    form = read("Job,Machine,Minutes,Due\na,saw,10,9999-12-31\n", assume="start=2027-01-04")
    assert of_jobs(form, "due") == {"a": "9999-12-31T23:59"}


def test_a_matrix_of_setups_may_name_its_machine(read):
    mill, saw = read(JOBS, {"Setups": "Machine,From,A,B\nsaw,A,,5\nsaw,B,7,\n"})["nodes"]
    assert "setups" not in mill
    assert saw["setups"] == {"A": {"B": 5}, "B": {"A": 7}}


def test_a_setting_has_one_value(read):
    with pytest.raises(InputError, match="row 3: 'unit' is set above, to 'hours'"):
        read(JOBS, {"Settings": "Setting,Value\nunit,hours\nunit,minutes\n"})


def test_two_sheets_of_links_between_machines_add_up(read):
    sheets = {"Network": "From,To,Speed\nx,y,2\n", "Networks": "From,To,Speed\ny,z,3\n"}
    form = read("Job,Machine,Time\na,x,3\nb,y,3\nc,z,3\n", sheets)
    assert [link["speed"] for link in form["links"]] == [2, 3]


def test_unattended_without_a_crew_is_remarked_on(tmp_path):
    (tmp_path / "jobs.csv").write_text("Job,Machine,Minutes,Unattended,Requires\na,saw,30,yes,jig\n")
    assert "`unattended` frees only a `crew`" in bidspan.read(tmp_path / "jobs.csv").how_read


def test_links_with_a_task_in_elapsed_time_keep_to_its_start_and_its_end(read):
    tasks = "ID,Task,Duration,Predecessors\n1,pour,1 day,\n2,cure,2 edays,{}\n3,watch,1 day,{}\n"

    def lags(*links):
        form = read(tasks.format(*links), assume="start=2027-01-04,listed-order")
        return [(link.get("lag", 0), link.get("working", False)) for link in form["dependencies"]]

    assert lags("1", "2") == [(48, False), (0, False)]
    assert lags("1FS+1 eday", "2SS") == [(72, False), (-48, False)]
    assert lags("1FF+3 days", "2FS+1 day") == [(24, True), (8, True)]
    with pytest.raises(
        InputError, match="row 3: 'cure' is in elapsed time, so a lag at its start must be too"
    ):
        lags("1FS+3 days", "2")
