"""Scenarios and shortcuts that many tests share."""

import random
import subprocess
import sys
from pathlib import Path

from bidspan import Scenario, learn

ROOT = Path(__file__).parent.parent
BIDSPAN = [sys.executable, "-m", "bidspan"]

scenario = Scenario.from_dict


def random_form(seed, jobs=8, nodes=3):
    """A small scenario's JSON form with, by turns, transfers, routes, releases, zeros and eligibility."""
    rng = random.Random(seed)
    names = [f"N{n}" for n in range(nodes)]
    times = rng.choice([[1, 2, 3, 5, 8], [0, 0, 1, 2, 4], [0.1, 0.2, 0.3, 1.5], [3]])
    data, releases = rng.choice([[0], [0, 1, 4], [5, 20]]), rng.choice([[0], [0, 0, 0, 3, 7]])

    def time():
        if rng.random() < 0.3:
            return rng.choice(times)
        return {node: rng.choice(times) for node in rng.sample(names, rng.randint(1, nodes))}

    order, density = rng.sample(range(jobs), jobs), rng.choice([0.5, 2, 5]) / max(jobs, 1)
    form = {
        "nodes": [{"id": name, "speed": rng.choice([1, 1, 2])} for name in names],
        "jobs": [{"id": f"J{j}", "time": time(), "release": rng.choice(releases)} for j in range(jobs)],
        "dependencies": [
            {"from": f"J{order[a]}", "to": f"J{order[b]}", "data": rng.choice(data)}
            for b in range(jobs)
            for a in range(b)
            if rng.random() < density
        ],
    }
    if nodes > 1 and rng.random() < 0.4:
        form["links"] = [
            {"between": [names[rng.randrange(n)], names[n]], "speed": rng.choice([1, 2, 4])}
            for n in range(1, nodes)
        ]
    return form


def random_scenario(seed, jobs=8, nodes=3):
    return scenario(random_form(seed, jobs, nodes))


def sketch(jobs, edges="", nodes=2):
    """A scenario from {"A": 3, "B": [4, None]} and "A>B B>C"; the nodes are N1, N2 and so on."""
    names = [f"N{n + 1}" for n in range(nodes)]

    def time(given):
        if isinstance(given, list):
            return {name: t for name, t in zip(names, given, strict=True) if t is not None}
        return given

    return scenario(
        {
            "nodes": [{"id": name} for name in names],
            "jobs": [{"id": job, "time": time(given)} for job, given in jobs.items()],
            "dependencies": [
                dict(zip(("from", "to"), edge.split(">"), strict=True)) for edge in edges.split()
            ],
        }
    )


def run_cli(*args, **options):
    """Run the command in a process of its own; returns the CompletedProcess, with text output."""
    return subprocess.run([*BIDSPAN, *map(str, args)], capture_output=True, text=True, timeout=200, **options)


def learn_xcs(given, runtime="local", **options):
    return learn(given, "xcs", runtime=runtime, **options)
