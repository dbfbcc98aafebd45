"""Giving a generated scenario people, links, ovens, overtime and pins, so that a schedule still exists.

Times count as minutes. The rules are written into the JSON form, as a user would write them.
"""

import math
from collections import Counter
from typing import Any

from numpy.random import Generator

from bidspan.scenarios.scenario import Scenario

SHOP_FEATURES = ("ovens", "links", "pins", "people", "overtime")
"""In the order in which they are added, since later ones adapt to earlier ones."""
MOST_SKILLS = 5
PEOPLE_SHIFTS = ("Mon-Fri 06:00-14:00", "Mon-Fri 14:00-22:00")
_DAY = 1440
_WEEK = 7 * _DAY


def with_shop_features(scenario: Scenario, features: set[str], random: Generator) -> Scenario:
    if features.isdisjoint(SHOP_FEATURES):
        return scenario
    shop = _WholeShop(scenario)
    for feature, stream in zip(SHOP_FEATURES, random.spawn(len(SHOP_FEATURES)), strict=True):
        if feature in features:
            getattr(shop, f"add_{feature}")(stream)
    return Scenario.from_dict(shop.form, scenario.name)


class _WholeShop:
    """Has a method for each feature, which changes the `form`."""

    def __init__(self, scenario: Scenario) -> None:
        self.form = scenario.to_dict()
        self._scenario = scenario
        self._nodes: list[dict[str, Any]] = self.form["nodes"]
        self._jobs: dict[str, dict[str, Any]] = {job["id"]: job for job in self.form["jobs"]}
        start, node, _ = scenario.usable_times()
        self._options = {
            name: node[start[job] : start[job + 1]].tolist() for job, name in enumerate(scenario.jobs)
        }
        self._tied: set[str] = set()  # The jobs that a link holds to a node, or near a moment.

    def add_ovens(self, random: Generator) -> None:
        """Every tenth node of one core takes loads of size 4. A fifth of the jobs have size 2."""
        for node in [node for node in self._nodes if "cores" not in node][::10]:
            node["batch"] = 4
        for job in self._jobs.values():
            job["size"] = 2 if random.random() < 0.2 else 1

    def add_links(self, random: Generator) -> None:
        """A tenth of the dependencies overlap their jobs, and 5% each get one of the other rules."""
        edges = self.form["dependencies"]
        inputs = Counter(edge["to"] for edge in edges)
        for edge in list(edges):
            kind = random.random()
            lag = int(random.integers(10, 61))
            pair = {edge["from"], edge["to"]}
            if kind < 0.1:
                edge |= {"type": "SS", "lag": lag}
                edges.append(edge | {"type": "FF"})
            elif kind < 0.15:
                edge |= {"lag": lag, "working": True}
            elif kind < 0.3 and inputs[edge["to"]] == 1 and self._tied.isdisjoint(pair):
                self._tied |= pair
                shared = set(self._options[edge["from"]]).intersection(self._options[edge["to"]])
                if kind < 0.2:
                    edge.pop("data", None)  # A transfer might take longer than the wait.
                    edge["max_lag"] = edge.get("lag", 0) + 8 * lag
                elif kind < 0.25 and any(
                    self._nodes[node].keys().isdisjoint(("cores", "batch")) for node in shared
                ):
                    edge["next"] = True
                elif shared:
                    edge["same_node"] = True

    def add_pins(self, random: Generator) -> None:
        """One job in fifty is fixed to a node. A few also start at 09:00 on a Tuesday after their release."""
        has_input = {edge["to"] for edge in self.form["dependencies"]}
        scenario = self._scenario
        taken = set()
        for number, (name, job) in enumerate(self._jobs.items()):
            if name in self._tied or (number and random.random() > 0.02):
                continue
            node = int(random.choice(self._options[name]))
            job["fixed"] = {"node": scenario.nodes[node]}
            weeks = math.ceil((scenario.release[number] - _DAY) / _WEEK)
            start = weeks * _WEEK + _DAY + 180  # Time 0 is Monday at 06:00.
            down = scenario.down[node] if scenario.down else ()
            is_up = all(end <= start for _, end in down) or all(begin > start for begin, _ in down)
            is_simple = name not in has_input and job.keys().isdisjoint(("needs", "pause"))
            if is_simple and is_up and node not in taken:
                taken.add(node)
                job["fixed"]["start"] = start

    def add_people(self, random: Generator) -> None:
        """Four people for every five nodes, with two skills each, in two shifts if the nodes have any.

        Most jobs need one person, and some of those only at first. A few need two, or have a time by person.
        """
        count = max(2, round(0.8 * len(self._nodes)))
        skills = min(MOST_SKILLS, count // 2)
        people = []
        for number in range(count):
            own = {f"S{(number // 2 + further) % skills + 1}" for further in (0, 1)}
            person: dict[str, Any] = {"id": f"W{number + 1}", "skills": sorted(own)}
            if self._scenario.shifts:
                person["shifts"] = PEOPLE_SHIFTS[number % 2]
            people.append(person)
        self.form["people"] = people
        for name, job in self._jobs.items():
            kind = random.random()
            first_node = self._options[name][0]
            if kind > 0.6 or "batch" in self._nodes[first_node] or "start" in job.get("fixed", ()):
                continue
            skill = f"S{first_node % skills + 1}"
            is_free = "pause" not in job and name not in self._tied
            if kind < 0.03 and is_free and isinstance(job["time"], dict):
                quick, slow = (people[number]["id"] for number in random.choice(count, 2, replace=False))
                job["time"] = {node: {quick: time, slow: time + 10} for node, time in job["time"].items()}
            elif kind < 0.06 and skills > 1:
                job["crew"] = {skill: 2}
            else:
                job["crew"] = {skill: 1}
                if kind > 0.4:
                    job["attended"] = int(random.integers(5, 21))

    def add_overtime(self, random: Generator) -> None:
        """The first node, and a fifth of the other nodes and people, work the first Saturday morning."""
        for number, entry in enumerate(self._nodes + self.form.get("people", [])):
            if not number or random.random() < 0.2:
                entry["overtime"] = [[5 * _DAY, 5 * _DAY + 480]]
