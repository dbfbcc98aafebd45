"""Scenarios at the edges of the model: a float's last digits, far moments and large loads."""

import numpy as np
import pytest

from bidspan import InputError, Placement, Scenario
from bidspan.scenarios.conflicts import require_no_evident_conflict
from bidspan.scenarios.result.stories import Stories
from bidspan.scenarios.schedule import CrewStint
from bidspan.scenarios.ticks import Ticks
from bidspan.scenarios.timing.calendars import longest_stretch

IN_HOURS = {"start": "2027-01-04T00:00", "unit": "hours"}


@pytest.mark.parametrize("time", [8, 8 * (1 + 9e-14)])
def test_a_time_by_person_that_fills_a_shift_keeps_its_person(time):
    bench = {"id": "bench", "shifts": "Mon 08:20-16:20"}  # In floats, a little under 8 hours.
    jobs = [
        {"id": "fit", "time": {"bench": {"W1": time}}, "pause": False},
        {"id": "other", "time": np.pi},
    ]
    shop = Scenario.from_dict(IN_HOURS | {"nodes": [bench], "people": [{"id": "W1"}], "jobs": jobs})
    problem = Ticks(shop).problem
    mode = problem.plant.modes[0]
    assert mode["person"] == 0
    assert mode["time"] <= longest_stretch(problem.constraints.calendars)[0]


def test_a_pin_shortly_before_a_break_is_no_conflict_however_late_it_is():
    def pinned_at(start):
        node = {"id": "A", "down": [[1_700_000_001, 1_700_000_100]]}
        return Scenario.from_dict(
            {"nodes": [node], "jobs": [{"id": "a", "time": 1, "fixed": {"start": start}}]}
        )

    require_no_evident_conflict(pinned_at(1_700_000_000))
    with pytest.raises(InputError, match="has a break then"):
        require_no_evident_conflict(pinned_at(1_700_000_001))


def test_a_pin_at_the_end_of_a_shift_is_a_conflict_on_every_day():
    node = {"id": "A", "shifts": "06:10-14:20"}
    for day in range(1, 15):
        job = {"id": "a", "time": 1, "fixed": {"start": f"2027-02-{day:02}T14:20"}}
        with pytest.raises(InputError, match="has a break then"):
            require_no_evident_conflict(Scenario.from_dict(IN_HOURS | {"nodes": [node], "jobs": [job]}))


def test_a_job_in_a_large_load_waits_for_the_last_of_it():
    jobs = [{"id": f"j{number}", "time": 5, "release": number} for number in range(1200)]
    shop = Scenario.from_dict({"nodes": [{"id": "oven", "batch": 1200}], "jobs": jobs})
    stories = Stories(shop, [Placement(job, "oven", 1199, 1204) for job in shop.jobs])
    told = [(part.end, part.cause, part.by) for part in stories.story(["j0"], 0)]
    assert told == [(1199, "lag", "j1199"), (1204, "work", "oven")]
    assert [part.cause for part in stories.story(["j1199"], 1199)] == ["work"]


def test_a_story_may_have_a_thousand_standstills():
    job = {"id": "hull", "time": 1050, "crew": {"W1": 1}}
    shop = Scenario.from_dict({"nodes": [{"id": "dock"}], "people": [{"id": "W1"}], "jobs": [job]})
    crew = tuple(CrewStint("W1", 2 * day, 2 * day + 1) for day in range(1050))
    story = Stories(shop, [Placement("hull", "dock", 0, 2099, crew=crew)]).story(["hull"], 0)
    assert [part.cause for part in story] == ["work", "people"] * 1049 + ["work"]


@pytest.mark.parametrize("overtime", [[0, 1e12], [-1e12, 5]])
def test_overtime_beyond_all_dates_is_refused(overtime):
    node = {"id": "A", "shifts": "06:00-14:00", "overtime": [overtime]}
    with pytest.raises(InputError, match="`overtime` of node 'A' lies outside the years 1 to 9999"):
        Scenario.from_dict(IN_HOURS | {"nodes": [node], "jobs": [{"id": "a", "time": 1}]})


def test_shifts_are_not_listed_for_billions_of_weeks():
    shop = Scenario.from_dict(IN_HOURS | {"nodes": [{"id": "A"}], "jobs": [{"id": "a", "time": 1}]})
    with pytest.raises(InputError, match="too many weeks of shifts"):
        shop.clock.breaks(["06:00-14:00"], 0, 1e12)


@pytest.mark.parametrize("quantity", [-3, np.nan, np.inf])
def test_a_quantity_must_be_an_amount(quantity):
    job = {"id": "a", "time": 1, "label": {"quantity": quantity}}
    with pytest.raises(InputError, match="the quantity of job 'a'"):
        Scenario.from_dict({"nodes": [{"id": "A"}], "jobs": [job]})
