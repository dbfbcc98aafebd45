"""The parameters of XCS, under Butz and Wilson's names."""

from typing import Annotated

import msgspec

REWARD = 1000.0
"""The payoff for reaching the goal, and the scale of all predictions."""

MOST_RULES = 20_000

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Rate = Annotated[float, msgspec.Meta(gt=0, le=1)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class Parameters(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The defaults are those of Wasielewska and Seredyński or, where they give none, of Butz and Wilson.

    `epsilon_0` is a share of the reward; `p_init` and `epsilon_init` are in the reward's own units.
    An explore step is random with a probability that starts at 1, and is halfway down to `p_explore` after
    `curiosity` steps.
    """

    population: Annotated[int, msgspec.Meta(ge=1, le=MOST_RULES)] = 1600
    p_hash: Share = 0.5
    beta: Rate = 0.2
    gamma: Rate = 0.71
    theta_ga: Amount = 25.0
    epsilon_0: Annotated[float, msgspec.Meta(ge=1e-6, le=1)] = 0.01
    alpha: Rate = 0.1
    chi: Share = 0.8
    mu: Share = 0.01
    delta: Share = 0.1
    phi: Share = 0.5
    p_init: Amount = 10.0
    epsilon_init: Amount = 0.0
    f_init: Annotated[float, msgspec.Meta(ge=1e-9, le=1e9)] = 10.0
    nu: Annotated[float, msgspec.Meta(ge=0, le=20)] = 5.0
    theta_del: Count = 20
    theta_sub: Count = 20
    p_explore: Share = 0.05
    curiosity: Amount = 300.0
    ga_subsumption: bool = True
    set_subsumption: bool = False
