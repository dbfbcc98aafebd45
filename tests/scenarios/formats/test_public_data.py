"""Every public instance, against counts taken from its file in the plainest way."""

import json
import re

import networkx as nx
import pytest
from support import ROOT

import bidspan

DATA = ROOT.parent / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the public data is not beside the checkout")
DAMAGED = {
    "orb7_edata_damaged_extra_tokens.fjs": "line 11: job 10",
    "Epigenomics_997.xml": "job 'ID.*negative",
}


def files(pattern):
    paths = sorted(DATA.glob(pattern))
    assert paths, f"no public file matches {pattern}"
    return paths


def shop_counts(path, text):
    header, *rows = [line.split() for line in text.splitlines() if line.strip() and line[0] != "#"]
    if path.parent.name in ("dafjs", "yfjs"):
        return int(header[0]), int(header[1])
    flexible = path.suffix == ".fjs" or path.name.startswith("mk01")
    operations = sum(int(row[0]) if flexible else (len(row) - row.count("-1")) // 2 for row in rows)
    return operations, operations - len(rows)


def dot_counts(_, text):
    return text.count("Weight=") - text.count("->"), text.count("->")


def stg_counts(_, text):
    _, _, *rows, _ = [line.split() for line in text.splitlines() if line.strip() and line[0] != "#"]
    return len(rows), sum(source != "0" for row in rows for source in row[3:])


def json_counts(path, text):
    form = json.loads(text)
    if "workflow" not in form:
        graph = form.get("task_graph", form)
        return len(graph.get("tasks") or graph["jobs"]), len(graph["dependencies"])
    tasks = form["workflow"].get("specification", form["workflow"])["tasks"]
    if edges := sum(len(task["parents"]) for task in tasks):
        return len(tasks), edges
    twin = DATA / "graphs/wfcommons/v1.5/nextflow" / path.name  # The same run, with its parents listed.
    return json_counts(twin, twin.read_text())


def dax_counts(_, text):
    return text.count("<job "), text.count("<parent ")


@pytest.mark.parametrize(
    ("pattern", "counts", "nodes"),
    [
        ("shop/*/*", shop_counts, None),
        ("papers/*.json", json_counts, None),
        ("graphs/sinnen/*/*.dot", dot_counts, 2),
        ("graphs/stg/*/*.stg", stg_counts, 2),
        ("graphs/dagbench/*.json", json_counts, None),
        ("graphs/wfcommons/v*/*/*.json", json_counts, 2),
        ("graphs/dax/*.xml", dax_counts, 2),
    ],
)
def test_jobs_and_edges_are_all_there(pattern, counts, nodes):
    for path in files(pattern):
        if path.name in DAMAGED:
            with pytest.raises(bidspan.InputError, match=DAMAGED[path.name]):
                bidspan.read(path, nodes=nodes)
        else:
            scenario = bidspan.read(path, nodes=nodes)
            assert (len(scenario.jobs), len(scenario.dependencies.source)) == counts(
                path, path.read_text()
            ), path


def test_stg_critical_paths_match_those_that_the_files_state():
    for path in files("graphs/stg/[5a]*/*.stg"):
        graph, finish = bidspan.read(path, nodes=1).to_networkx(), {}
        for job in nx.topological_sort(graph):
            finish[job] = graph.nodes[job]["time"] + max(map(finish.get, graph.pred[job]), default=0)
        assert max(finish.values()) == int(re.search(r"CP Length\s*:\s*(\d+)", path.read_text())[1]), path


def test_both_versions_of_a_trace_carry_the_same_data():
    for old in files("graphs/wfcommons/v1.4/*/*.json"):
        traces = [bidspan.read(str(old).replace("v1.4", version), nodes=2) for version in ("v1.4", "v1.5")]
        assert sorted(traces[0].dependencies.data) == sorted(traces[1].dependencies.data), old
