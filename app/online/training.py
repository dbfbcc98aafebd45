"""`train`: let the nodes learn a policy for work that they have never seen."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from bidspan.agents.online.trainer import TrainingPlan
from bidspan.coordinator.driver import Driver, RuntimeOptions
from bidspan.coordinator.progress import Progress
from bidspan.coordinator.runtime.runtimes import runtime_for
from bidspan.coordinator.runtime.supervisor import PATIENCE
from bidspan.coordinator.runtime.watcher import Watcher
from bidspan.coordinator.stopping import StopRule
from bidspan.keywords import MOST_SEED, optional_whole_number, require_range, whole_number
from bidspan.learning.choices import read_faults, read_ports
from bidspan.learning.identity import settings_of, settings_to_restore
from bidspan.online.method import TrainingMethod
from bidspan.online.own_schemes import SchemeSpec, online_scheme, plain_settings
from bidspan.online.policy_files import policy_output
from bidspan.protocols.faults import Fault, require_reached
from bidspan.protocols.market.scheme import Scheme
from bidspan.protocols.online.evolution import TrainingSettings
from bidspan.protocols.online.policies import SCHEME
from bidspan.protocols.online.shop import require_playable
from bidspan.reports.outputs import check_outputs
from bidspan.results.result import Result
from bidspan.run_folder import run_into_folder
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.result.provenance import Provenance
from bidspan.scenarios.scenario import Scenario, require_scenario

WORLDS = 32
MOST_WORLDS = 4096
DEFAULT_SECONDS = 60.0
SCHEME_WORLDS = 2
SCHEME_WINDOW = 2000
"""A user's scheme is called for every decision, so its episodes are smaller."""


def train(
    scenarios: Scenario | Iterable[Scenario],
    scheme: SchemeSpec = SCHEME,
    *,
    objective: str | None = None,
    episodes: int | None = None,
    time_limit: float | None = None,
    worlds: int | None = None,
    runtime: str | None = None,
    address: str | None = None,
    actors: int | None = None,
    split: str | None = None,
    ports: str | range | None = None,
    faults: Iterable[str | Fault] = (),
    patience: float = PATIENCE,
    checkpoint: str | Path | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    save: str | Path | None = None,
    out: str | Path | None = None,
    force: bool = False,
    progress: Callable[[Progress], None] | None = None,
    watchers: Sequence[Watcher] = (),
) -> Result:
    """Learn a policy from the scenarios. It is the result's `policy`, and is written to `save`.

    The result's schedule is the policy's play of the first scenario. The keywords match the flags of
    `bidspan train`. For a seed and a number of episodes the policy is the same on both runtimes, with any
    number of actors and either `split`, and through any crash, hang or resume.
    Ctrl-C keeps what has been learned.

    >>> import bidspan
    >>> stream = bidspan.generate("stream", orders=50)
    >>> bidspan.train(stream, episodes=3, runtime="local").policy
    <Policy for tardiness, by evolution in 3 episodes>
    """
    scenarios = _as_list(scenarios)
    if out is not None:
        keywords = dict(locals())
        return run_into_folder(train, keywords, [scenario.file for scenario in scenarios], [save])
    seed = whole_number("the seed", seed, 0, MOST_SEED)
    episodes = optional_whole_number("episodes", episodes, 1)
    worlds = optional_whole_number("worlds", worlds, 1, MOST_WORLDS)
    actors = optional_whole_number("actors", actors, 1)
    chosen = for_one_objective(scenarios, objective)
    own = None if scheme == SCHEME else online_scheme(scheme, {})
    options = RuntimeOptions(
        runtime_for(runtime, address, "ray"), address, actors, patience, read_ports(ports)
    )
    split = split or ("nodes" if options.runtime == "ray" else "worlds")
    if split not in ("nodes", "worlds"):
        raise InputError(f"unknown split {split!r}; actors can share out the nodes or the worlds")
    require_range("the time limit", time_limit, 0)
    require_range("the patience", patience, 0.25)
    if own is None and worlds is not None and worlds % 2:
        raise InputError("worlds come in pairs, so give an even number")
    announced = read_faults(faults, None)
    require_reached(announced, episodes if checkpoint is None else None)
    if save is not None:
        check_outputs([policy_output(save)], force, [scenario.file for scenario in chosen])
    rule = StopRule(episodes, DEFAULT_SECONDS if episodes is None and time_limit is None else time_limit)

    with Driver(options, checkpoint, progress, watchers) as driver:
        saved = driver.checkpoints.identify(chosen[0], command="train", scheme=own.name if own else SCHEME)
        given = dict(settings or {})
        if own is not None:
            given, for_scheme = _split_settings(given, own)
            if not isinstance(scheme, Scheme):  # An instance has its settings already.
                for_scheme = settings_to_restore(own, saved.get("setting of the scheme", {})) | for_scheme
            own = online_scheme(own, for_scheme)
        usual = saved.get("setting", {"window": SCHEME_WINDOW} if own else {})
        worlds = worlds or saved.get("number of worlds", SCHEME_WORLDS if own else WORLDS)
        plan = TrainingPlan(chosen, _read_settings(usual | given), worlds, seed, own)
        provenance = Provenance.of(
            "train",
            chosen[0],
            scenarios=[scenario.name for scenario in chosen],
            own_scheme=own and own.name,
            settings=plan.settings if own is None else _keywords_of(own, plan.settings),
            worlds=plan.worlds,
            seed=seed,
        )
        method = TrainingMethod(driver, plan, rule, split, announced, save, force, progress)
        return driver.run(method, provenance=provenance)


def _as_list(scenarios: Scenario | Iterable[Scenario]) -> list[Scenario]:
    """A file's name counts as one item, so that the error is about the name and not about a letter of it."""
    given = [scenarios] if isinstance(scenarios, Scenario | str | Path) else scenarios
    return [require_scenario(each) for each in given]


def for_one_objective(scenarios: Sequence[Scenario], objective: str | None) -> list[Scenario]:
    """The scenarios under the objective. Raises InputError unless they share it, and all can be played."""
    if not scenarios:
        raise InputError("there are no scenarios to train on")
    chosen: list[Scenario] = []
    for given in scenarios:
        try:
            scenario = given.with_objective(objective)
            require_playable(scenario, "train")
            if not scenario.jobs:
                raise InputError("there are no jobs to train on")
        except InputError as error:
            raise InputError(f"{given.name}: {error}") from None
        if chosen and scenario.objective != chosen[0].objective:
            raise InputError(
                f"{chosen[0].name} is judged by {chosen[0].objective} and {scenario.name} by "
                f"{scenario.objective}; choose one with --objective"
            )
        chosen.append(scenario)
    return chosen


def _split_settings(given: Mapping[str, Any], scheme: Scheme) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those for the streams, and those for the scheme. A name that both have is the scheme's."""
    of_streams = {"window", "shuffle"} - settings_of(scheme).keys()
    for_streams = {name: value for name, value in given.items() if name in of_streams}
    for_scheme = {name: value for name, value in given.items() if name not in of_streams}
    return for_streams, for_scheme


def _keywords_of(scheme: Scheme, settings: TrainingSettings) -> dict[str, Any]:
    return {"window": settings.window, "shuffle": settings.shuffle} | plain_settings(scheme)


def _read_settings(given: Mapping[str, Any]) -> TrainingSettings:
    known = TrainingSettings.__struct_fields__
    if unknown := given.keys() - set(known):
        raise InputError(f"train has no setting {min(unknown)!r}; it has {', '.join(known)}")
    try:
        return msgspec.convert(given, TrainingSettings, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"a setting cannot be used: {error}") from None
