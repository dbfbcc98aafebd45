"""XCS rules as files, and the training of one population on many graphs."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec
import numpy as np

from bidspan.agents.xcs import RuleTrainer
from bidspan.coordinator.progress import Progress
from bidspan.coordinator.stored import load
from bidspan.protocols.xcs.general_perception import BITS
from bidspan.protocols.xcs.rules import FORMAT, Rules
from bidspan.protocols.xcs.settings import ACROSS_GRAPHS, Choices, resolve
from bidspan.protocols.xcs.snapshots import EMPTY_SNAPSHOT, rules_in, snapshot_of
from bidspan.reports.outputs import check_outputs
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.generators import SHAPES, generate
from bidspan.scenarios.model.features import require_honoured
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.files import Output
from bidspan.scenarios.ticks import Ticks

GRAPHS = 800
EPISODES = 60_000
EPISODES_PER_GRAPH = 5
"""Training moves to the next graph after so few episodes that no single graph shapes the rules."""
_EPISODES_PER_PROGRESS = 500


def load_rules(path: str | Path) -> Rules:
    """Open a file of rules. Raises InputError if it is missing or holds something else."""
    if not Path(path).is_file():
        raise InputError(f"there are no rules at {path}")
    return load(Path(path), Rules, "a file of XCS rules", FORMAT)


def write_rules(rules: Rules, path: str | Path, *, force: bool = False) -> None:
    """Save rules as JSON. Without `force`, the only file that this replaces is an unedited file of rules."""
    output = rules_output(path)
    check_outputs([output], force)
    output.write(msgspec.json.format(msgspec.json.encode(rules), indent=1) + b"\n")


def rules_output(path: str | Path) -> Output:
    return Output(Path(path), "rules")


def training_graphs(count: int, seed: int = 0, scale: int = 1) -> Iterator[Scenario]:
    """Graphs of every shape in turn, with about 20 to 40 jobs times `scale`, on 2 to 4 nodes."""
    random = np.random.default_rng([seed, scale])
    for number in range(count):
        yield generate(
            SHAPES[number % len(SHAPES)],
            jobs=scale * int(random.integers(20, 41)),
            nodes=int(random.choice([2, 2, 3, 4])),
            heterogeneity=float(random.choice([0, 0.5, 1, 1.5])),
            ccr=float(random.choice([0, 0.1, 0.5, 1, 2, 5])),
            seed=int(random.integers(2**31)),
        )


def train_rules(
    scenarios: Iterable[Scenario] | None = None,
    *,
    episodes: int = EPISODES,
    seed: int = 0,
    settings: Choices | None = None,
    rules: Rules | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Rules:
    """Train one population under the general perception on the scenarios, or on small generated graphs.

    It starts empty, or from `rules`. To apply the rules, give them to `learn` with the setting frozen=true.
    """
    settings = settings or {}
    if settings.get("perception", "general") != "general":
        raise InputError("only the general perception can be trained on many graphs")
    chosen = resolve({**ACROSS_GRAPHS, **settings}, jobs=0, nodes=0, perception="general")
    if episodes < 1 or seed < 0:
        raise InputError("training needs at least 1 episode, and a seed of 0 or more")
    if chosen.frozen or chosen.explore_for < episodes:
        raise InputError("training explores throughout; leave out frozen and explore_for")
    if rules is not None and rules.perception != "general":
        raise InputError(f"rules for the {rules.perception} perception cannot be trained on other graphs")

    first_episodes = range(0, episodes, EPISODES_PER_GRAPH)
    if scenarios is None:
        scenarios = training_graphs(min(GRAPHS, len(first_episodes)), seed)
    problems = []
    for scenario in scenarios:
        require_honoured(scenario, "xcs")
        problems.append(Ticks(scenario).problem)
    if not problems:
        raise InputError("there are no scenarios to train on")
    if len(problems) > len(first_episodes):
        least = EPISODES_PER_GRAPH * (len(problems) - 1) + 1
        raise InputError(
            f"training spends {EPISODES_PER_GRAPH} episodes on each scenario in turn, "
            f"so {len(problems):,} scenarios need at least {least:,} episodes"
        )

    state = EMPTY_SNAPSHOT if rules is None else snapshot_of(rules.rules)
    trainer = RuleTrainer(problems, chosen, seed, state)
    for done in first_episodes:
        trainer.train(min(EPISODES_PER_GRAPH, episodes - done))
        if progress and done % _EPISODES_PER_PROGRESS == 0:
            progress(Progress(done / episodes, note=f"episode {done:,}"))
    return Rules(perception="general", rules=rules_in(trainer.state, len(BITS)))
