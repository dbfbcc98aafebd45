"""Files that earlier releases wrote still open whole. Never regenerate those in tests/stored."""

import json
import shutil

import msgspec
import pytest
from support import ROOT

import bidspan

STORED = ROOT / "tests" / "stored" / "format-1"


def holds(whole, part):
    """Later formats may add fields, but lose none."""
    if isinstance(part, dict):
        return all(key == "format" or holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_a_scenario_and_its_result():
    scenario, result = bidspan.read(STORED / "scenario.json"), bidspan.load_result(STORED / "result.json")
    assert bidspan.check(scenario, result) == [] and result.disruptions and result.periods
    assert holds(json.loads(msgspec.json.encode(result)), json.loads((STORED / "result.json").read_text()))


@pytest.mark.parametrize("scheme", ["a2", "critical", "xcs"])
def test_a_checkpoint_of_five_episodes_goes_on(scheme, tmp_path):
    shutil.copy(STORED / f"{scheme}.msgpack", tmp_path / "checkpoint.msgpack")
    scenario, options = bidspan.read(STORED / "scenario.json"), {"worlds": 2, "runtime": "local"}
    assert len(bidspan.learn(scenario, scheme, episodes=1, checkpoint=tmp_path, **options).curve) == 5
    assert len(bidspan.learn(scenario, scheme, episodes=8, checkpoint=tmp_path, **options).curve) == 8


def test_a_checkpoint_of_solve(tmp_path):
    shutil.copy(STORED / "solve.msgpack", tmp_path / "checkpoint.msgpack")
    assert (
        bidspan.solve(bidspan.read(STORED / "scenario.json"), time_limit=0, checkpoint=tmp_path).makespan
        == 73
    )


def test_rules():
    rules = bidspan.load_rules(STORED / "rules.json")
    assert len(rules.rules) == len(json.loads((STORED / "rules.json").read_text())["rules"]) > 0
