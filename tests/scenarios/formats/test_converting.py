"""Writing scenarios: round trips lose nothing, or say what would be lost."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import random_form, random_scenario, run_cli, scenario, sketch

import bidspan
from bidspan import InputError


def again(original, path, **options):
    bidspan.write(original, path, **options)
    return bidspan.read(path)


def table_content(s):
    """What a table holds, whatever the order of jobs."""
    start, node, time = s.all_times()
    jobs = {
        job: (node[start[j] : start[j + 1]].tolist(), time[start[j] : start[j + 1]].tolist(), s.release[j])
        for j, job in enumerate(s.jobs)
    }
    return s.nodes, jobs, {(s.jobs[u], s.jobs[v]) for u, v in zip(*s.dependencies[:2], strict=True)}


@pytest.mark.parametrize("suffix", [".json", ".dot"])
def test_json_and_dot_hold_everything(suffix, tmp_path):
    wide = {"nodes": [{"id": n} for n in range(300)], "jobs": [{"id": "a", "time": 1e-7}], "bandwidth": 2.5}
    for original in [*map(random_scenario, range(30)), scenario(wide), scenario(wide | {"jobs": []})]:
        assert again(original, tmp_path / f"out{suffix}").fingerprint == original.fingerprint


def test_a_table_holds_all_but_transfers(tmp_path):
    for original in map(random_scenario, range(30)):
        assert table_content(again(original, tmp_path / "out.csv", lossy=True)) == table_content(original)


NAMES = st.lists(st.text("ab7,;|\"'\\=-# \nä", min_size=1, max_size=4), min_size=5, max_size=5, unique=True)


@given(NAMES)
@settings(max_examples=80, derandomize=True, deadline=None, database=None)
def test_awkward_names_survive(tmp_path_factory, names):
    *jobs, node = names
    original = scenario(
        {
            "nodes": [{"id": node}],
            "jobs": [{"id": job, "time": {node: 1}} for job in jobs],
            "dependencies": [{"from": jobs[a], "to": jobs[b]} for b in range(4) for a in range(b)],
        }
    )
    out = tmp_path_factory.getbasetemp() / "awkward"
    assert again(original, out.with_suffix(".json")).fingerprint == original.fingerprint
    assert again(original, out.with_suffix(".dot")).fingerprint == original.fingerprint
    if all(name == name.strip() for name in names):
        assert table_content(again(original, out.with_suffix(".csv"))) == table_content(original)
    else:
        with pytest.raises(InputError, match="a table cannot hold the name"):
            bidspan.write(original, out.with_suffix(".csv"))


def test_a_job_that_looks_like_a_row_of_totals_survives(tmp_path):
    original = sketch({"a": 1, "b": 2, "total": 3})
    assert again(original, tmp_path / "out.csv").jobs == original.jobs


@pytest.mark.parametrize(
    "speeds",
    [
        {"Release": 1},
        {"time": 1},
        {"cost": 1, "job": 2},
        {"cpu": 1, "gpu": 50},
        {"a [node]": 1},
        {"step 1": 1, "step 2": 1},
    ],
)
def test_nodes_that_would_be_mistaken_or_doubted_survive(speeds, tmp_path):
    nodes = [{"id": name, "speed": speed} for name, speed in speeds.items()]
    original = scenario({"nodes": nodes, "jobs": [{"id": "a", "time": 7}, {"id": "b", "time": 3}]})
    assert table_content(again(original, tmp_path / "out.csv")) == table_content(original)


def test_convert_refuses_to_lose_transfers_unless_told(tmp_path):
    out = tmp_path / "out.csv"
    refused = run_cli("convert", "topcuoglu", out)
    assert (refused.returncode, out.exists()) == (2, False)
    assert "cannot hold the data" in refused.stderr
    done = run_cli("convert", "topcuoglu", out, "--lossy")
    assert (done.returncode, len(bidspan.read(out).jobs)) == (0, 10)
    assert "Left out" in done.stderr


def test_convert_never_overwrites_its_input(tmp_path):
    path, content = tmp_path / "in.json", json.dumps(random_form(0))
    path.write_text(content)
    assert (run_cli("convert", path, path).returncode, path.read_text()) == (2, content)


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"end the name in \.json"):
        bidspan.write(random_scenario(0), tmp_path / "out.yaml")


def test_list_names_the_builtins():
    names = [line.split()[0] for line in run_cli("list").stdout.splitlines()[1:]]
    assert names == ["weiss-i1", "weiss-i3", "graph4", "tree7", "topcuoglu"]
