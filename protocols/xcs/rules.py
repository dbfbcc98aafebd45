"""A population as rules that people can read and files can hold."""

from collections.abc import Iterator
from typing import Annotated

import msgspec

from bidspan.protocols.xcs.general_perception import ACTIONS, BITS
from bidspan.protocols.xcs.paper_trials import HERE, PREDECESSOR, SUCCESSOR, UNRELATED
from bidspan.protocols.xcs.parameters import MOST_RULES, REWARD
from bidspan.protocols.xcs.settings import Perception, Settings
from bidspan.scenarios.errors import InputError

FORMAT = 1

_RELATIONS = {
    HERE: "the agent is at {}",
    SUCCESSOR: "{} is a successor",
    PREDECESSOR: "{} is a predecessor",
    UNRELATED: "{} is no neighbour",
    "1#": "{} is here or a successor",
    "#1": "{} is here or a predecessor",
    "0#": "{} is neither here nor a successor",
    "#0": "{} is neither here nor a predecessor",
}
"""What a job's two symbols in a condition say. ## says nothing."""

_Estimate = Annotated[float, msgspec.Meta(ge=0, le=1e10)]


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """In a situation that fits the `condition` of 0, 1 and #, the `action` is expected to pay `prediction`.

    The other fields are explained at `population.RULE`.
    """

    condition: Annotated[str, msgspec.Meta(pattern=r"^[01#]*\Z")]
    action: Annotated[int, msgspec.Meta(ge=0)]
    prediction: _Estimate
    error: _Estimate = 0.0
    fitness: _Estimate = 1.0
    numerosity: Annotated[int, msgspec.Meta(ge=1)] = 1
    experience: Annotated[int, msgspec.Meta(ge=0, le=2**53)] = 0
    niche: Annotated[float, msgspec.Meta(ge=1, le=1e10)] = 1.0


class Rules(msgspec.Struct, frozen=True, kw_only=True):
    """A population. Under the paper's perceptions it fits one scenario, whose jobs and nodes it names."""

    format: int = FORMAT
    perception: Perception
    jobs: list[str] = []
    nodes: list[str] = []
    rules: list[Rule]

    def __post_init__(self) -> None:
        settings = Settings(perception=self.perception)
        bits = settings.bits(len(self.jobs))
        actions = settings.actions(len(self.jobs), len(self.nodes))
        for number, rule in enumerate(self.rules, 1):
            if len(rule.condition) != bits or rule.action >= actions:
                raise InputError(f"rule {number} needs {bits} symbols and an action below {actions}")
        if sum(rule.numerosity for rule in self.rules) > MOST_RULES:
            raise InputError(f"the numerosities add up to more than {MOST_RULES:,}")

    def __repr__(self) -> str:
        return f"<{len(self.rules):,} rules for the {self.perception} perception>"

    def explain(self, top: int | None = None) -> list[str]:
        """The rules in plain words. Those that are fit, experienced and predict much come first."""
        ranked = sorted(self.rules, key=self._importance, reverse=True)
        return [self._sentence(rule) for rule in ranked[:top]]

    def _importance(self, rule: Rule) -> float:
        gain = rule.prediction
        if self.perception == "general":
            gain -= REWARD / 2  # What HEFT's choice pays.
        return gain * min(rule.fitness, 1) * rule.experience / (rule.experience + 100)

    def _sentence(self, rule: Rule) -> str:
        if self.perception == "general":
            facts = list(_general_facts(rule.condition))
            action = ACTIONS[rule.action]
        else:
            facts = list(_paper_facts(rule.condition, self.jobs))
            node, job = divmod(rule.action, len(self.jobs))
            action = f"go to job {self.jobs[job]} and run it on {self.nodes[node]}"
        opening = f"If {', and '.join(facts)}:" if facts else "Always:"
        return (
            f"{opening} {action}. (Pays {rule.prediction:.0f} +/- {rule.error:.0f}; "
            f"fitness {rule.fitness:.2f}, copies {rule.numerosity}, updates {rule.experience:,}.)"
        )


def _general_facts(condition: str) -> Iterator[str]:
    for symbol, (if_zero, if_one) in zip(condition, BITS, strict=True):
        if symbol == "0":
            yield if_zero
        elif symbol == "1":
            yield if_one


def _paper_facts(condition: str, jobs: list[str]) -> Iterator[str]:
    for job, name in enumerate(jobs):
        symbols = condition[2 * job : 2 * job + 2]
        if symbols in _RELATIONS:
            yield _RELATIONS[symbols].format(f"job {name}")
    allocation_symbols = condition[2 * len(jobs) :]  # Empty under the 2n perception.
    for name, symbol in zip(jobs, allocation_symbols, strict=False):
        if symbol == "0":
            yield f"job {name} is not allocated"
        elif symbol == "1":
            yield f"job {name} is allocated"
