"""What the API's functions take besides Python's own numbers, and what they refuse."""

import msgspec
import numpy as np
import pytest

import bidspan

ONE = np.int64(1)


@pytest.mark.parametrize(
    ("function", "keywords"),
    [
        ("solve", {"iterations": ONE, "workers": ONE}),
        ("dispatch", {"rule": "spt"}),
        ("train", {"episodes": ONE, "worlds": np.int64(2), "runtime": "local"}),
    ],
)
def test_a_result_made_with_numpys_numbers_can_be_saved(function, keywords):
    result = getattr(bidspan, function)(bidspan.generate("stream", orders=5), seed=ONE, **keywords)
    assert msgspec.json.decode(msgspec.json.encode(result))["seed"] == 1


@pytest.mark.parametrize("keywords", [{"iterations": "many"}, {"seed": 1.5}, {"workers": float("nan")}])
def test_a_count_must_be_a_whole_number(keywords):
    with pytest.raises(bidspan.InputError, match="must be a whole number"):
        bidspan.solve(bidspan.read("graph4"), **keywords)


@pytest.mark.parametrize("function", ["solve", "learn", "train", "dispatch", "baseline", "run", "simulate"])
def test_a_name_in_place_of_a_scenario_is_told_to_be_read_first(function):
    with pytest.raises(bidspan.InputError, match=r"a str is no Scenario; make one with `bidspan.read`"):
        getattr(bidspan, function)("graph4")
