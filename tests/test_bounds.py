import numpy as np
from exhaustive import optimum, tiny_scenario

from bidspan.scenarios.bounds import lower_bound
from bidspan.scenarios.ticks import Ticks


def bound_of(scenario):
    ticks = Ticks(scenario)
    return ticks.bound(lower_bound(ticks.problem))


def test_no_schedule_beats_the_bound_and_most_optima_meet_it():
    pairs = np.array([(bound_of(tiny), optimum(tiny)) for tiny in map(tiny_scenario, range(600))])
    assert np.all(pairs[:, 0] <= pairs[:, 1])
    assert np.mean(pairs[:, 0] == pairs[:, 1]) > 0.6
