"""Each format on a small sample, how it is recognised, and what is said about damaged files."""

import itertools
import json
import random
import subprocess
import sys

import numpy as np
import pytest
from support import random_scenario

import bidspan
from bidspan import InputError, Scenario
from bidspan.scenarios.reading import BUILTIN


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        path = tmp_path / name
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return bidspan.read(path, **options)

    return read


def times(scenario):
    return {job["id"]: job["time"] for job in scenario.to_dict()["jobs"]}


def edges(scenario):
    return {(e["from"], e["to"]): e.get("data", 0) for e in scenario.to_dict()["dependencies"]}


FORM = {
    "nodes": [{"id": "N1"}, {"id": "N2", "speed": 2}],
    "jobs": [{"id": "A", "time": {"N1": 4}}, {"id": "B", "time": 3, "release": 1}],
    "dependencies": [{"from": "A", "to": "B", "data": 6}],
    "links": [{"between": ["N1", "N2"], "speed": 2}],
}


def test_json_holds_times_work_releases_and_links(read):
    scenario = read("plan.json", "\ufeff" + json.dumps(FORM))
    assert scenario.to_dict() == {"format": 1, **FORM}
    assert scenario.all_times().time.tolist() == [4, 3, 1.5]
    assert (scenario.name, scenario.pace.tolist()) == ("plan", [[0.5]])


@pytest.mark.parametrize("name", BUILTIN)
def test_builtins_load_by_name_even_beside_a_folder_of_that_name(name, tmp_path, monkeypatch):
    (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path)
    assert bidspan.read(name).name == name


def test_a_mistyped_builtin_gets_the_nearest_name():
    with pytest.raises(InputError, match="did you mean 'topcuoglu'"):
        bidspan.read("topcoglu")


def cycle(*names):
    pairs = zip(names, names[1:] + names[:1], strict=True)
    return {
        "jobs": [{"id": name, "time": 1} for name in names],
        "dependencies": [{"from": a, "to": b} for a, b in pairs],
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dependancies": []}, "unknown key `dependancies`"),
        ({"jobs": [{"id": "A", "time": 1, "relase": 2}]}, r"unknown key `relase` at `jobs\[0\]`"),
        ({"jobs": [{"id": "A", "time": "4"}]}, r"jobs\[0\].time"),
        ({"jobs": [{"id": "A", "time": 1}] * 2}, "job 'A' is listed more than once"),
        ({"jobs": [{"id": "A", "time": {}}, {"id": "B", "time": 1}]}, "no node can run job 'A'"),
        ({"jobs": [{"id": "A", "time": -1}, {"id": "B", "time": 1}]}, "job 'A' is -1"),
        ({"jobs": [{"id": "A", "time": {"n1": 1}}]}, "job 'A': unknown node 'n1'; did you mean 'N1'"),
        (
            {"dependencies": [{"from": "a", "to": "B"}]},
            r"dependencies\[0\]: unknown job 'a'; did you mean 'A'",
        ),
        ({"dependencies": [{"from": "A", "to": "B", "data": d} for d in (1, 2)]}, "twice, with 1 and 2"),
        (cycle("A", "B", "C"), "cycle: A -> B -> C -> A"),
        (cycle("A"), "cycle: A -> A"),
        ({"nodes": [{"id": f"N{n}"} for n in (1, 2, 3)]}, "no route between nodes 'N1' and 'N3'"),
        ({"links": [{"between": ["N1", "N2"], "speed": 0}]}, "speed of the link 'N1' - 'N2' is 0"),
        ({"links": [{"between": ["N1", "N1"]}]}, "'N1' to itself"),
        ({"format": 2, "colours": []}, "this is format 2"),
    ],
)
def test_bad_json_names_the_cause(read, change, message):
    with pytest.raises(InputError, match=message):
        read("bad.json", FORM | change)


def test_malformed_json_names_the_line(read):
    with pytest.raises(InputError, match=r"bad.json: not valid JSON.*line 3"):
        read("bad.json", '{\n"jobs": [\n{"id" 1}]}')


def test_a_key_given_twice_is_not_half_read(read):
    job = '{"id": "A", "time": 1}'
    with pytest.raises(InputError, match="key 'jobs' is listed more than once"):
        read("twice.json", f'{{"nodes": [{{"id": "N"}}], "jobs": [{job}], "jobs": []}}')
    with pytest.raises(InputError, match="key 'N' is listed more than once"):
        read("twice.json", '{"nodes": [{"id": "N"}], "jobs": [{"id": "A:1", "time": {"N": 1, "N": 2}}]}')


def test_data_takes_the_direct_link_or_else_the_cheapest_route():
    links = [("a", "b", 1), ("b", "c", 4), ("c", "d", 2), ("a", "c", 0.25)]
    scenario = Scenario.from_dict(
        {
            "nodes": [{"id": name} for name in "abcd"],
            "jobs": [],
            "links": [{"between": [u, v], "speed": speed} for u, v, speed in links],
        }
    )
    assert scenario.pace[0].tolist() == [0, 1, 4, 1.75]


@pytest.mark.parametrize("seed", range(10))
def test_arrays_have_the_types_that_kernels_are_compiled_for(seed):
    s = random_scenario(seed) if seed % 2 else bidspan.generate("shop", seed + 1, platform="ring")
    by_type = {
        np.int64: [s.times.start, s.all_times().start],
        np.int32: [s.times.node, s.order, *s.dependencies[:2]],
        np.float64: [s.speed, s.work, s.release, s.times.time, s.dependencies.data, s.pace],
    }
    for dtype, arrays in by_type.items():
        assert all(a.dtype == dtype and a.flags.c_contiguous and a.flags.writeable for a in arrays)


FLEXIBLE = "2 3 1.5\n2  2 3 4 1 5  1 2 0\n1  1 3 7\n"


@pytest.mark.parametrize("name", ["shop.fjs", "shop.txt", "SHOP.FJS", "shop"])
@pytest.mark.parametrize(
    "text",
    [
        FLEXIBLE,
        FLEXIBLE.replace(" ", "\t").replace("\n", "\r\n\r\n"),
        "Our shop\n" + FLEXIBLE.replace(" 1.5", ""),
    ],
)
def test_flexible_shop(read, name, text):
    scenario = read(name, text)
    assert times(scenario) == {"J1.1": {"M1": 5, "M3": 4}, "J1.2": {"M2": 0}, "J2.1": {"M3": 7}}
    assert edges(scenario) == {("J1.1", "J1.2"): 0}


def test_machines_keep_their_numbers_when_counted_from_zero(read):
    scenario = read("shop.fjs", "1 3\n1 2 0 4 1 5\n")
    assert (scenario.nodes, times(scenario)) == (("M0", "M1", "M2"), {"J1.1": {"M0": 4, "M1": 5}})


def test_job_shop_with_comments_uneven_jobs_and_revisits(read):
    scenario = read("shop.txt", "# name, id\n2 2\n0 3 1 2 0 9 -1 -1\n1 4 -1 -1 # short\n")
    assert list(times(scenario).values()) == [{"M0": 3}, {"M1": 2}, {"M0": 9}, {"M1": 4}]
    assert len(edges(scenario)) == 2


def test_birgin(read):
    scenario = read("shop.txt", "# jobs: 1\n3 2 2\n0 2\n1 2\n1 0 5\n2 1 6 0 7\n1 1 8\n")
    assert times(scenario) == {"O0": {"M0": 5}, "O1": {"M0": 7, "M1": 6}, "O2": {"M1": 8}}
    assert set(edges(scenario)) == {("O0", "O2"), ("O1", "O2")}


def test_two_readings_ask_for_the_format(read):
    text = "1 2\n1 1 1 5\n"
    with pytest.raises(InputError, match="--format jobshop or --format fjs"):
        read("shop.txt", text)
    assert [len(read("shop.txt", text, format=name).jobs) for name in ("fjs", "jobshop")] == [1, 2]


STG = "3\n0 0 0\n1 4 1 0\n2 0 1 1\n3 5 1 0\n4 0 2 2 3\n# CP Length : 5\n"


@pytest.mark.parametrize("name", ["graph.stg", "graph.txt"])
def test_stg_drops_only_its_dummies(read, name):
    scenario = read(name, STG, nodes=2)
    assert (times(scenario), edges(scenario)) == ({"1": 4, "2": 0, "3": 5}, {("1", "2"): 0})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.fjs", "1 2\n1 1 1 5 9\n", "line 2: job 1 has numbers left over"),
        ("a.fjs", "1 2\n2 1 1 5\n", "line 2: job 1 has too few numbers"),
        ("a.fjs", "2 2\n1 1 1 5\n", "line 2: the file ends"),
        ("a.fjs", "1 2\n1 1 1 5\n\n1 1 1 5\n", "line 4: the file goes on"),
        ("a.fjs", "1 2\n1 1 3 5\n", "line 2: there is no machine 3"),
        ("a.fjs", "1 2\n1 1 1 -5\n", "line 2: the time -5 is negative"),
        ("a.fjs", "1 2\n1 1 1 x\n", "line 2: 'x' is not a number"),
        ("a.fjs", "1 2\n1 1 1 nan\n", "line 2: nan is not"),
        ("a.txt", "4 2\n" + "0 1 1 1\n" * 3 + "0 1\n", "line 5: the last job is cut short"),
        ("a.txt", "2 1 1\n0 2\n1 0 1\n1 0 1\n", "line 2: there is no operation 2"),
        ("a.stg", STG.replace("3 5 1 0", "3 5 2 0"), "line 5: the task should list 2 predecessors"),
        ("a.txt", "Dear all,\nno numbers here.\n", "not recognised; name it with --format"),
        ("a.json", "  \n", "the file is empty"),
        ("a.json", '{"makespan": 3, "schedule": []}', "a result, not a scenario"),
        ("a.dot", "digraph {\na [Weight=1]\na -> }", "line 3: not valid DOT"),
        ("a.dot", "graph { a -- b }", "need a `digraph`"),
        ("a.dot", "digraph { a [Weight=1]; a -> b }", "job 'b' has no time"),
        ("a.dot", "digraph { a [Weight=fast] }", "job 'a' is 'fast'"),
        ("a.dot", "digraph { node [Weight=1]; a -> b [label=7] }", "label 7 but no Weight"),
        ("a.xml", "<html/>", "not a Pegasus DAX"),
        ("a.xml", '<adag><job id="a" runtime="-2"/></adag>', "job 'a' has the negative run time -2"),
        ("a.xml", '<adag><job id="a"/></adag>', "job 'a' has no `runtime`"),
        ("a.xlsx", "job,after,N1\n", "not a readable workbook"),
    ],
)
def test_damaged_files_are_refused_with_the_place_and_the_cause(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(name, text)


DOT = r"""/* A graph */ strict digraph "g" {
  graph ["Total schedule length"=3, Modes="a; \
b", TargetSystem="Homogeneous-3"];
  a ["Start time"=0, Processor=1, Weight=2]  // an old schedule
  node [weight=7]; edge [Weight="1e1"]
  subgraph cluster_x { node [Weight=1.5]; "b \"1\"" [label=<<b>x</b>>]; c }
  a:out -> {"b \"1\"" c} -> Säge;
  a -> Säge [Weight=4]
}"""


@pytest.mark.parametrize("name", ["graph.dot", "graph.gv", "graph.txt"])
def test_dot_with_defaults_subgraphs_and_chains(read, name):
    scenario = read(name, DOT)
    b = 'b "1"'
    assert times(scenario) == {"a": 2, b: 1.5, "c": 1.5, "Säge": 7}
    assert edges(scenario) == {
        ("a", b): 10,
        ("a", "c"): 10,
        (b, "Säge"): 10,
        ("c", "Säge"): 10,
        ("a", "Säge"): 4,
    }
    assert len(scenario.nodes) == 3


def saga(*speeds):
    pairs = [("x", "x"), ("x", "y"), ("y", "x")]
    return {
        "task_graph": {
            "tasks": [{"name": "a", "cost": 6}, {"name": "b", "cost": 2}],
            "dependencies": [{"source": "a", "target": "b", "size": 8}],
        },
        "network": {
            "nodes": [{"name": "x", "speed": 1}, {"name": "y", "speed": 3}],
            "edges": [
                {"source": u, "target": v, "speed": s} for (u, v), s in zip(pairs, speeds, strict=True)
            ],
        },
    }


def test_saga_links_are_undirected_and_self_links_free(read):
    scenario = read("graph.json", saga(1e9, 4, 4))
    assert scenario.all_times().time.tolist() == [6, 2, 2, 2 / 3]
    assert (edges(scenario), scenario.pace.tolist()) == ({("a", "b"): 8}, [[0.25]])
    with pytest.raises(InputError, match="twice, with 4 and 5"):
        read("graph.json", saga(1e9, 4, 5))


def test_wfformat_15_keys_on_ids_and_sums_shared_files(read):
    tasks = [
        {"name": "same", "id": "a", "children": ["b"], "outputFiles": ["f", "g", "h"]},
        {"name": "same", "id": "b", "parents": ["a"], "inputFiles": ["f", "g", "raw"]},
    ]
    files = [
        {"id": name, "sizeInBytes": size} for name, size in {"f": 2**33, "g": 1, "h": 9, "raw": 5}.items()
    ]
    runs = [{"id": "b", "runtimeInSeconds": 0}, {"id": "a", "runtimeInSeconds": 1.5}]
    workflow = {"specification": {"tasks": tasks, "files": files}, "execution": {"tasks": runs}}
    scenario = read("trace.json", {"workflow": workflow}, nodes=2)
    assert (times(scenario), edges(scenario)) == ({"a": 1.5, "b": 0}, {("a", "b"): 2**33 + 1})
    assert scenario.bandwidth == 125e6


def test_wfformat_14_without_parents_is_linked_by_its_files(read):
    def task(name, number, link, path, file):
        use = {"link": link, "path": path, "name": file, "sizeInBytes": 10 * number}
        return {"name": name, "id": str(number), "parents": [], "runtimeInSeconds": 1, "files": [use]}

    tasks = [
        task("make", 1, "output", "/one/", "sub/f"),
        task("make", 2, "output", "/two/", "sub/f"),
        task("use", 3, "input", "/two/sub/", "f"),
    ]
    assert edges(read("trace.json", {"workflow": {"tasks": tasks}}, nodes=2)) == {("make_2", "use"): 20}


@pytest.mark.parametrize("namespace", ["", ' xmlns="http://pegasus.isi.edu/schema/DAX"'])
def test_dax_takes_sizes_from_the_writer_and_keeps_edges_without_files(read, namespace):
    text = f"""<?xml version="1.0"?><adag{namespace}>
      <job id="a" runtime="1"><uses file="f" link="output" size="5000000000"/></job>
      <job id="b" runtime="2"><uses file="f" link="output" size="7"/></job>
      <job id="c" runtime="3"/>
      <job id="d"><profile key="runtime">4</profile><uses file="f" link="input" size="1"/></job>
      <child ref="d"><parent ref="a"/><parent ref="b"/><parent ref="c"/></child></adag>"""
    scenario = read("flow.xml", text, nodes=2, bandwidth=10)
    assert edges(scenario) == {("a", "d"): 5e9, ("b", "d"): 7, ("c", "d"): 0}
    assert (scenario.work.tolist(), scenario.bandwidth) == ([1, 2, 3, 4], 10)


@pytest.mark.parametrize(
    ("nodes", "speeds"),
    [(2, [1, 1]), ("2", [1, 1]), (np.int64(1), [1]), ("1, 2.5", [1, 2.5]), ("3,", [3]), ((1, 2), [1, 2])],
)
def test_nodes_are_a_count_or_speeds(read, nodes, speeds):
    assert read("graph.stg", STG, nodes=nodes).speed.tolist() == speeds


@pytest.mark.parametrize("nodes", [None, 0, "-1", "many", "2.5", 2.5, "1,0", "1,nan", [], [[1, 2]]])
def test_missing_or_bad_nodes_ask_for_the_flag(read, nodes):
    with pytest.raises(InputError, match="--nodes"):
        read("graph.stg", STG, nodes=nodes)


def test_flags_replace_a_platform_or_say_why_they_cannot(read):
    assert len(read("graph.dot", DOT, nodes=5).nodes) == 5
    assert read("plan.json", FORM, bandwidth=8).pace.tolist() == [[0.125]]
    assert read("graph.json", saga(1, 4, 4), nodes=3).bandwidth == 4
    with pytest.raises(InputError, match="--nodes cannot replace"):
        read("plan.json", FORM, nodes=3)
    ring = bidspan.generate("layered", 5, 5, heterogeneity=0, platform="ring").to_dict()
    with pytest.raises(InputError, match="add --bandwidth too"):
        read("ring.json", ring, nodes=3)
    with pytest.raises(InputError, match="bandwidth is 0"):
        read("plan.json", FORM, bandwidth=0)


TABLE = 'job;after;release;N1;N2\ncut;;1;4;\ndrill;cut;;3;1,5\npack;"""cut"", drill";;1;1\n'
DAX = '<adag><job id="a" runtime="1"><uses file="f" link="output" size="5"/></job></adag>'


@pytest.mark.parametrize(
    "sample",
    [
        json.dumps(FORM),
        json.dumps(saga(1, 2, 2)),
        FLEXIBLE,
        STG,
        DOT,
        TABLE,
        DAX,
        "2 1 2\n0 1\n1 0 5\n1 1 6\n",
    ],
    ids=["json", "saga", "fjs", "stg", "dot", "table", "dax", "birgin"],
)
def test_a_mangled_file_is_read_or_refused_but_never_crashes(read, sample):
    rng, refused = random.Random(0), 0
    for _ in range(150):
        at = rng.randrange(len(sample))
        junk = rng.choice(["", "", *'0 9-.,;"{}[]\n\r\0#\\', "1e999", "1e300", "null", "-1 -1", sample[:at]])
        try:
            read("mangled", sample[:at] + junk + sample[at + rng.choice([0, 1, 2, 999]) :], bandwidth=1)
        except InputError:
            refused += 1
    assert refused > 50


def test_reading_loads_no_heavy_library():
    heavy = "{'numba', 'ray', 'networkx', 'scipy', 'python_calamine', 'lark'}"
    code = f"import sys, bidspan; bidspan.read('topcuoglu'); print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_plain_dot_statements_read_as_they_do_token_by_token(read):
    """A comment before each semicolon keeps the reader from taking several statements at once."""
    draw = random.Random(0)
    names = ["a", "7", "1.5", "nodes", "é", '"node"', r'"q\"; x [Weight=1]"', r'"b\\"', '"c" + "d"', "p:n"]
    for _ in range(40):
        chosen = draw.sample(names, 5)
        lines = [f"{name} [{draw.choice(['Weight=2', 'a=b, time = 3', 'WORK=1e1'])}]" for name in chosen]
        lines += [f'{u} -> {v} [lag=1, data="2"]' for u, v in itertools.combinations(chosen, 2)]
        lines += ["node [release=4]", "Edge [Weight=5]", "x [Weight=1] [release=2]", "// ; y [Weight=1]\n"]
        draw.shuffle(lines)
        quick, slow = (
            read("g.dot", f"digraph {{{end.join(lines)}{end}}}", nodes=2) for end in (";\n", "/**/;")
        )
        assert quick.to_dict() == slow.to_dict() and len(quick.jobs) == 6
