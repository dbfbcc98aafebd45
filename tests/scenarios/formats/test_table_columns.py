"""What a table's columns are taken to mean, what is asked, and what the summary says of it."""

import re
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, run_cli

import bidspan
from bidspan import InputError

CASES = ROOT / "tests" / "cases" / "faults"
CLEAN = ["job,after,saw,bench", "cut,,40,", "drill,cut,30,15", "sand,cut,,20", "pack,sand,10,10"]


@pytest.fixture
def read(tmp_path):
    def read(*lines, **options):
        (tmp_path / "jobs.csv").write_text("\n".join(lines))
        return bidspan.read(tmp_path / "jobs.csv", **options)

    return read


def beside(title, *cells):
    return [f"{line},{cell}" for line, cell in zip(CLEAN, [title, *cells], strict=True)]


def answers(error):
    """The options that a question offers, as keywords."""
    offered = re.findall(r'--(nodes|skip) ("[^"]*"|[^\s;]+)', str(error.value))
    return [{option: shlex.split(value)[0]} for option, value in offered]


@pytest.mark.parametrize(
    ("file", "nodes", "makespan", "said"),
    [
        ("priority.csv", None, 80, "skipped column 'priority'"),
        ("id-column.csv", None, 90, "skipped column 'ID'"),
        ("row-numbers.csv", None, 70, "skipped column 'No.'"),
        ("release-in-hours.csv", None, 55, "release times from 'Release (h)'"),
        ("duration-and-cost.csv", 2, 9, "skipped column 'Cost'"),
        ("duration-in-days.csv", "2", 9, "nodes 'N1', 'N2' (times from 'Duration (days)')"),
        ("duration-in-days.csv", "big=4,small=1", 3, "nodes 'big', 'small'"),
        ("machine-column.csv", None, 90, "nodes '1', '2'"),
        ("total-column.csv", None, 8, "skipped column 'Total'"),
        ("total-row.csv", None, 7, "skipped row 5 (totals)"),
        ("two-meanings.csv", "cutting, sewing", 6, "nodes 'Cutting', 'Sewing'"),
        ("second-sheet.xlsx", None, 60, "dependencies from sheet 'Sequence'"),
        ("typed-number.xlsx", None, 3.625, "nodes 'saw', 'bench'"),
        ("windows-1252.csv", None, 5.5, "nodes 'Säge', 'Bank'"),
        ("utf-16.txt", None, 5.5, "nodes 'Säge', 'Bank'"),
        ("node-lists.dot", 3, 10, ""),
        ("reopened-subgraph.dot", 3, 10, ""),
        ("strict.dot", 3, 10, ""),
        ("or-library-banner.txt", None, 13, ""),
    ],
)
def test_files_that_were_once_misread(file, nodes, makespan, said):
    scenario = bidspan.read(CASES / file, nodes=nodes)
    assert bidspan.solve(scenario, iterations=300, workers=1).makespan == makespan
    assert said in scenario.how_read


@pytest.mark.parametrize(
    ("file", "nodes", "question"),
    [
        ("quantity.csv", None, "per piece.*--assume per-piece.*--skip Qty"),
        ("quantity.csv", "saw,bench", "per piece"),
        ("duration-and-cost.csv", None, "add --nodes 4"),
        ("three-estimates.csv", 2, "which column is the time.*--skip Optimistic,Pessimistic"),
        ("two-meanings.csv", None, "alternatives.*or stages.*--nodes Cutting,Sewing"),
        ("chart-sheet-first.xlsx", None, "on node 'saw' is '#DIV/0!'"),
    ],
)
def test_files_that_need_an_answer(file, nodes, question):
    with pytest.raises(InputError, match=question):
        bidspan.read(CASES / file, nodes=nodes)


def test_skipping_answers_a_question():
    assert bidspan.read(CASES / "quantity.csv", skip=["qty", "Due"]).nodes == ("saw", "bench")
    estimates = bidspan.read(CASES / "three-estimates.csv", nodes=1, skip="Optimistic,Pessimistic")
    assert estimates.work.sum() == 20


@given(
    st.sampled_from(
        ["unit cost", "% done", "percent complete", "total hours", "row no", "actual start", "prio"]
    ),
    st.sampled_from([str.upper, str.title, str.lower]),
    st.sampled_from([" ", "_", "-"]),
    st.sampled_from(["", " (EUR)", " [h]", ":"]),
)
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
def test_known_columns_are_skipped_however_they_are_spelled(tmp_path_factory, title, case, space, unit):
    title, path = case(title).replace(" ", space) + unit, tmp_path_factory.getbasetemp() / "spelled.csv"
    path.write_text("\n".join(beside(title, 20, 30, 25, 10)))
    assert bidspan.read(path).how_read.endswith(f"for each); skipped column {title!r}")


@pytest.mark.parametrize("title", ["Machine H", "D", "Node 1", "saw time", "core0", "Line 2", "lathe (min)"])
def test_other_titles_are_nodes(read, title):
    assert read(*beside(title, 20, 30, 25, 10)).nodes == ("saw", "bench", title)


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (beside("Zeile", 11, 12, 13, 14), "counts the rows"),
        (beside("spare parts", 0, 0, "", 0), "only zeros"),
        (beside("Wichtig", 1, 2, 1, 3), "times smaller"),
        (beside("Kosten", 900, 450, 700, 300), "times larger"),
        (beside("Alle", 40, 45, 20, 20), "the sum of the others"),
        (beside("Finish", 20, 30, 25, 10), "usually describes"),
    ],
)
def test_a_column_unlike_the_others_gets_a_question_whose_answers_work(read, lines, reason):
    with pytest.raises(InputError, match=reason) as error:
        read(*lines)
    assert [len(read(*lines, **answer).nodes) for answer in answers(error)] == [3, 2]


@pytest.mark.parametrize("title", ["Order Qty", "Operators", "Wait", "Data", "Seq", "Owner"])
def test_a_column_that_would_change_the_plan_is_asked_about_unless_empty(read, title):
    with pytest.raises(InputError, match="To plan without it") as error:
        read(*beside(title, 2, 2, 4, 1), nodes="saw,bench")
    clean = read(*CLEAN).fingerprint
    assert read(*beside(title, 2, 2, 4, 1), **answers(error)[-1]).fingerprint == clean
    assert read(*beside(title, "", "", "-", "")).fingerprint == clean


def test_a_quantity_of_one_changes_nothing(read):
    assert read(*beside("Qty", 1, 1, "", "1.0")).nodes == ("saw", "bench")


def test_nodes_names_the_columns_whatever_their_titles(read):
    scenario = read(*beside("Cost (h)", 1, 2, 3, 4), nodes=["saw", "cost"])
    assert scenario.nodes == ("saw", "Cost (h)") and "skipped column 'bench'" in scenario.how_read


def test_beside_a_column_of_times_no_other_is_a_node(read):
    scenario = read("Activity,Est. hours,Risk", "a,4,3", "b,2,5", nodes="ann,bo")
    assert scenario.how_read == "nodes 'ann', 'bo' (times from 'Est. hours'); skipped column 'Risk'"


@pytest.mark.parametrize(
    "lines", [["ID,Task,N,after", "1,b,1,", "2,a,1,1"], ["job,N,successors", "b,1,a", "a,1,"]]
)
def test_dependencies_by_id_or_by_successor(read, lines):
    assert read(*lines).to_dict()["dependencies"] == [{"from": "b", "to": "a"}]


def test_words_in_a_jobs_notes_make_no_header(read):
    assert read("Task,Hours,Notes", "a,3,", "b,2,no predecessor", nodes=1).jobs == ("a", "b")


@pytest.mark.parametrize("title", ["number of jobs, number of machines", "week 12, times in minutes"])
def test_the_title_of_a_shop_makes_no_table(tmp_path, title):
    (tmp_path / "shop.txt").write_text(f"{title}\n2 2\n0 1 1 3\n1 8 0 5\n")
    assert len(bidspan.read(tmp_path / "shop.txt").jobs) == 4


def test_subtotals_and_unnamed_totals_are_no_jobs(read):
    rows = ["a,1", "b,2", "Subtotal A,3", "c,4", "total station survey,9", "Subtotal B,13", ",16"]
    assert read("job,N", *rows).jobs == ("a", "b", "c", "total station survey")


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (CLEAN, {"nodes": "saw,bnech"}, "no column 'bnech'.*--nodes saw,bench"),
        (CLEAN, {"skip": "bnech"}, "no column or sheet 'bnech'; did you mean 'bench'"),
        ([*CLEAN, "Total,,99,45"], {}, "is 'Total' a job"),
        (beside("Machine", "saw", "saw", "bench", "saw"), {}, "no column of times beside column 'Machine'"),
        (beside("Machine", "saw", "saw", "bench", "saw"), {"nodes": "saw,bench"}, "assigns the jobs"),
        (
            beside("Holz", "oak", "ash", "oak", "ash"),
            {},
            "not a number; if the column is no node, add --skip Holz",
        ),
        (["job,after,saw (min),mill (h),lathe", "a,,60,2,3"], {}, "'lathe' is '3', which has no unit"),
        (["job,machine,time", "a,saw;mill,3"], {}, "row 2: job 'a' needs one machine"),
        (["job,machine,time", "a,#REF!,3"], {}, "needs one machine, not '#REF!'"),
        (["job,machine,time", "a,saw 1,3", "b,Saw1,3"], {}, "row 3: are 'Saw1' and 'saw 1' one machine"),
        (["job,time,vorher", "a,1,", "b,1,a"], {"nodes": 2}, "may hold predecessors"),
        (["job,machine,time", "1,saw,3", "1,mill,3"], {}, "if the rows are steps"),
        (["order,task,machine,time", "1,a,saw,3", "1,b,mill,3"], {}, "groups the jobs"),
        (["job,time", "a,1"], {"nodes": "big=0,small=1"}, "names with speeds above 0"),
        (["job,time", "a,1"], {"nodes": "big,big"}, "more than once"),
    ],
)
def test_questions_name_the_cause(read, lines, options, message):
    with pytest.raises(InputError, match=message):
        read(*lines, **options)


@pytest.mark.parametrize("command", ["solve", "learn"])
def test_every_summary_says_how_the_table_was_read(command, tmp_path):
    reading = [CASES / "quantity.csv", "--skip", "Qty,Due", "--nodes", "saw,bench", "--encoding", "utf-8"]
    line = "nodes 'saw', 'bench' (a column of times for each); skipped columns 'Start', 'Qty', 'Due'"
    if command == "learn":
        assert line in run_cli("learn", *reading, "--runtime", "local", "--episodes", "1").stdout
        return
    solved = run_cli("solve", *reading, "--json")
    (tmp_path / "result.json").write_text(solved.stdout)
    assert line in solved.stderr
    assert line in run_cli("check", *reading, tmp_path / "result.json").stdout
    assert line in run_cli("convert", *reading, tmp_path / "jobs.json").stdout


def test_sizes_in_a_daxs_metadata():
    assert bidspan.read(CASES / "size-in-metadata.xml", nodes=2).dependencies.data.tolist() == [1e9]


def test_sagas_speed_of_zero_is_no_link():
    assert bidspan.read(CASES / "unlinked-pair.json").pace[0].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("body", "edges", "work"),
    [
        ("digraph { node [Weight=1]; a, b:n -> c, d }", "ac0 ad0 bc0 bd0", [1, 1, 1, 1]),
        ("strict digraph { node [time=1]; a -> b [data=3]; edge [data=9]; a -> b }", "ab3", [1, 1]),
        ("digraph { node [time=1]; a -> b [key=k]; a -> b [key=k, data=2] }", "ab2", [1, 1]),
        (
            "digraph { subgraph s { node [time=2]; {a} } c [time=1]; subgraph s {b} -> c }",
            "ac0 bc0",
            [2, 1, 2],
        ),
        ("digraph { node [time=1]; subgraph s {a} subgraph t { subgraph s {b} -> c } }", "bc0", [1, 1, 1]),
    ],
)
def test_dot_follows_graphviz(read, body, edges, work):
    scenario = read(body, format="dot", nodes=2)
    found = [f"{e['from']}{e['to']}{e.get('data', 0)}" for e in scenario.to_dict()["dependencies"]]
    assert (" ".join(found), scenario.work.tolist()) == (edges, work)
