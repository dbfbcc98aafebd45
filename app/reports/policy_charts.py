"""Charts of a policy: how its training went, and what the nodes have come to prefer."""

import numpy as np
from matplotlib.axes import Axes

from bidspan.reports import style
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.objectives import OBJECTIVES
from bidspan.scenarios.result.data import ResultData

MOST_NODES = 16


def plot_training(result: ResultData, ax: Axes | None = None) -> Axes:
    policy = result.policy
    if policy is None:
        raise InputError("only a result of a policy has a training curve")
    ax = style.axis_or_new(ax)
    kind = OBJECTIVES.get(policy.objective)
    cost = f"{kind.words} per order" if kind and kind.is_sum else policy.objective
    style.titles(ax, "Training curve", "episode", cost)
    episodes = [point.episode for point in policy.curve]
    ax.plot(
        episodes, [point.cost for point in policy.curve], color=style.BLUE, lw=1.8, marker=".", label="policy"
    )
    if policy.rules:
        best = min(policy.rules, key=policy.rules.__getitem__)
        label = f"best rule, {style.label(best, 14)}"
        ax.axhline(policy.rules[best], color=style.INK, ls=style.DASHED, lw=0.9, label=label)
    style.legend(ax)
    return ax


def plot_preferences(result: ResultData, ax: Axes | None = None) -> Axes:
    if not result.preferences:
        raise InputError("only a result in which a policy had choices to make has preferences")
    ax = style.axis_or_new(ax)
    nodes = list(result.preferences)[:MOST_NODES]
    traits = list(dict.fromkeys(trait for node in nodes for trait in result.preferences[node]))
    values = np.array([[result.preferences[node].get(trait, np.nan) for node in nodes] for trait in traits])
    shown = f", first {len(nodes)}" if len(nodes) < len(result.preferences) else ""
    style.titles(ax, f"What each node prefers{shown}", "1: always chooses such a job; -1: never", "")
    ax.imshow(values.reshape(len(traits), len(nodes)), cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        if not np.isnan(value):
            colour = "white" if abs(value) > 0.6 else style.INK
            ax.text(column, row, f"{value:z.1f}", ha="center", va="center", color=colour, fontsize=7)
    names = [style.label(node, 10) for node in nodes]
    ax.set_xticks(range(len(nodes)), names, rotation=45 if max(map(len, names)) > 4 else 0)
    ax.set_yticks(range(len(traits)), [style.label(trait, 20) for trait in traits])
    ax.grid(visible=False)
    return ax
