"""What faults cost each scheme."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice, product
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bidspan.coordinator.progress import Progress
from bidspan.learning.api import learn
from bidspan.protocols.faults import KINDS
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.generators import generate
from bidspan.scenarios.model import Scenario
from bidspan.scenarios.reading import read
from bidspan.studies.claims import judge_claims
from bidspan.studies.fault_plans import KILLS, PlannedFault, control_plan, plan_faults
from bidspan.studies.harness import Place, RunSpec, completed, run_tasks, seed_list
from bidspan.studies.methods import full_length
from bidspan.studies.statistics import Row, estimate, excess, finished, groups, mean
from bidspan.studies.study import Section, Study, cell, runs_cell

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PATIENCE = 1.0
"""Seconds until a silent actor counts as hung. It is part of the time to recover from a hang."""
_MEASURES = ("makespan", "seconds", "recovery_seconds", "joined_jobs", "curve")


class FaultStudy(Study):
    """Tables: "runs"; "conditions", by kind, rate and scheme; "claims"; "curves", the means by episode.

    `makespan_lost` is a share over the run without faults. `damage` is a share over a control run that had
    the final nodes all along: what the faults cost the learning, apart from what they cost the platform.
    """

    TABLES = ("runs", "curves", "conditions", "claims")
    FIGURES = ("faults", "curves")

    def plot(self, ax: Axes | None = None, measure: str = "makespan_lost") -> Axes:
        """The schemes in "makespan_lost", "damage", "recovery_episodes" or "recovery_seconds"."""
        from bidspan.studies.fault_plots import plot_measure

        return plot_measure(self, ax, measure)

    def plot_curves(self, ax: Axes | None = None, kind: str = "leave") -> Axes:
        """Each scheme's mean makespan by episode, under the highest rate of this kind of fault."""
        from bidspan.studies.fault_plots import plot_curves

        return plot_curves(self, ax, kind)

    def _figures(self) -> Iterator[tuple[str, bytes]]:
        from bidspan.studies.fault_plots import figures

        return figures(self)

    def _sections(self) -> Iterator[Section]:
        header = ["kind", "scheme", "rate", "faults", "makespan", "lost", "damage"]
        header += ["episodes", "seconds", "runs"]
        title = f"Faults in {self.settings['scenario']}, with the episodes and seconds to recover"
        yield Section(title, header, [_condition_cells(row) for row in self.rows("conditions")], 2)
        title = f"Weiss's claims, where up to {self.settings['tolerance']:.0%} counts as no damage"
        claims = [list(row.values()) for row in self.rows("claims")]
        yield Section(title, ["claim", "scheme", "verdict", "evidence"], claims, 4)


class _Trial(NamedTuple):
    """`kind` is that of the faults, "none" for no faults, or "control"."""

    kind: str
    rate: float | None
    seed: int
    runtime: str
    planned: tuple[PlannedFault, ...] = ()


def study_faults(
    scenario: Scenario | str | Path | None = None,
    *,
    schemes: Sequence[str] = ("a1", "a2", "critical"),
    kinds: Sequence[str] = KINDS,
    rates: Sequence[float] = (0.025, 0.05),
    episodes: int = 40,
    worlds: int = 32,
    actors: int = 2,
    seeds: int | Sequence[int] = 10,
    ray_seeds: int = 1,
    tolerance: float = 0.05,
    address: str | None = None,
    parallel: int | None = None,
    out: str | Path | None = None,
    force: bool = False,
    progress: Callable[[Progress], None] | None = None,
) -> FaultStudy:
    """Run each scheme under each kind and rate of fault, beside runs without, and judge Weiss's claims.

    Crashes and hangs kill and stop real actors, with `ray_seeds` seeds at each rate. The other kinds need no
    process to die and give the same result on either runtime, so they run in-process, with all seeds.
    The default scenario is a generated one of 24 jobs on 5 nodes.
    """
    if not isinstance(scenario, Scenario):
        scenario = generate("layered", jobs=24, nodes=5) if scenario is None else read(scenario)
    schemes, kinds, rates = list(dict.fromkeys(schemes)), list(dict.fromkeys(kinds)), sorted(set(rates))
    _check(schemes, kinds, rates, episodes)
    seeds = seed_list(seeds)
    trials = list(dict.fromkeys(_trials(scenario, kinds, rates, episodes, seeds, max(ray_seeds, 0))))
    sizes = {"episodes": episodes, "worlds": worlds, "actors": min(actors, len(scenario.nodes))}
    tasks = [_task(scenario, scheme, trial, sizes) for trial in trials for scheme in schemes]
    if out is not None:
        FaultStudy.checked_outputs(out, force, [scenario.file])
    batch = run_tasks(tasks, _MEASURES, Place(address, parallel), out, progress)

    runs = _scored(batch.rows, tolerance)
    tables = {"runs": runs, "curves": list(_curves(runs))}
    for run in runs:
        del run["curve"], run["planned"]
    tables["conditions"] = list(_conditions(runs, list(product(kinds, rates, schemes))))
    tables["claims"] = list(judge_claims(runs, tolerance))
    settings = {"scenario": scenario.name, "schemes": schemes, "kinds": kinds, "rates": rates, **sizes}
    settings |= {"seeds": seeds, "ray_seeds": ray_seeds, "tolerance": tolerance, "patience": PATIENCE}
    study = FaultStudy(settings, tables, batch)
    if out is not None:
        study.save(out, force=force)
    return study


def _check(schemes: list[str], kinds: list[str], rates: list[float], episodes: int) -> None:
    objections = {
        "name at least one scheme": not schemes,
        f"choose kinds of fault from {', '.join(KINDS)}": not kinds or not set(kinds) <= set(KINDS),
        "rates are faults per episode, above 0 and up to 1": not rates or not all(0 < r <= 1 for r in rates),
        "a fault study needs at least 4 episodes": episodes < 4,
    }
    for objection, applies in objections.items():
        if applies:
            raise InputError(objection)


def _trials(
    scenario: Scenario,
    kinds: list[str],
    rates: list[float],
    episodes: int,
    seeds: list[int],
    ray_seeds: int,
) -> Iterator[_Trial]:
    """The quick in-process ones first, so that an interrupted study has the runs that others are held to."""
    # Runs on Ray are few, so each rate takes the next seeds: a verdict then rests on more of them.
    turns = cycle(seeds)
    on_ray = {rate: list(islice(turns, min(ray_seeds, len(seeds)))) for rate in rates}
    plans = [
        _Trial(kind, rate, seed, "ray" if kind in KILLS else "local", tuple(planned))
        for seed, kind, rate in product(seeds, kinds, rates)
        if (kind not in KILLS or seed in on_ray[rate])
        and (planned := plan_faults(scenario, kind, rate, episodes, seed))
    ]
    yield from (_Trial("none", None, seed, "local") for seed in seeds)
    for trial in plans:
        if control := control_plan(trial.planned):
            yield _Trial("control", None, trial.seed, "local", tuple(control))
    yield from (trial for trial in plans if trial.runtime == "local")
    yield from (_Trial("none", None, seed, "ray") for seed in on_ray[rates[0]])
    yield from (trial for trial in plans if trial.runtime == "ray")


def _task(scenario: Scenario, scheme: str, trial: _Trial, sizes: dict[str, int]) -> RunSpec:
    on_ray, specs = trial.runtime == "ray", [fault.spec for fault in trial.planned]
    keywords = full_length(scheme) | sizes | {"seed": trial.seed, "runtime": trial.runtime, "faults": specs}
    if not on_ray:
        del keywords["actors"]
    if trial.kind == "hang":
        keywords["patience"] = PATIENCE
    labels = {"scheme": scheme, **trial._asdict(), "faults": len(specs), "plan": " ".join(specs)}
    note = f"{scheme}, faults: {labels['plan'] or 'none'}"
    return RunSpec(
        labels,
        ["faults", scenario.fingerprint, keywords],
        partial(_measure, scenario, keywords),
        note,
        on_ray,
    )


def _measure(scenario: Scenario, keywords: Row) -> Row:
    result = completed(learn(scenario, **keywords))
    joined = {fault.node for fault in result.faults if fault.kind == "join"}
    return {
        "makespan": result.makespan,
        "seconds": result.seconds.run,
        "recovery_seconds": mean(fault.recovery_seconds for fault in result.faults if fault.kind in KILLS),
        "joined_jobs": sum(row.node in joined for row in result.schedule) if joined else None,
        "curve": [point.mean for point in result.curve],
    }


def _scored(runs: list[Row], tolerance: float) -> list[Row]:
    references = {
        (run["scheme"], run["seed"], run["planned"]): run
        for run in finished(runs)
        if run["kind"] in ("none", "control") and run["runtime"] == "local"
    }
    for run in runs:
        run |= dict.fromkeys(("makespan_lost", "damage", "recovered", "recovery_episodes"))
        normal = references.get((run["scheme"], run["seed"], ()))
        control = references.get((run["scheme"], run["seed"], tuple(control_plan(run["planned"]))))
        if run["kind"] in KINDS and run["error"] is None and normal and control:
            taken = recovery_episodes(run["curve"], control["curve"], run["planned"][-1].episode, tolerance)
            run["makespan_lost"] = excess(run["makespan"], normal["makespan"])
            run["damage"] = excess(run["makespan"], control["makespan"])
            run |= {"recovered": taken is not None, "recovery_episodes": taken}
    return runs


def recovery_episodes(curve: list[float], control: list[float], episode: int, tolerance: float) -> int | None:
    """How long after a fault in `episode` the mean is back where the control's was then; None if never."""
    level = control[episode - 1] * (1 + tolerance) if episode <= len(control) else math.inf
    return next((taken for taken, value in enumerate(curve[episode - 1 :]) if value <= level), None)


def _curves(runs: list[Row]) -> Iterator[Row]:
    """Each condition's mean makespan by episode, beside that of the same seeds without faults."""
    normal = {(run["scheme"], run["seed"]): run["curve"] for run in finished(runs) if run["kind"] == "none"}
    scored = [run for run in runs if run["recovered"] is not None]
    for (kind, rate, scheme), rows in groups(scored, "kind", "rate", "scheme").items():
        faulty = zip(*(row["curve"] for row in rows), strict=False)
        fault_free = zip(*(normal[scheme, row["seed"]] for row in rows), strict=False)
        for episode, (values, without) in enumerate(zip(faulty, fault_free, strict=False), 1):
            means = {"episode": episode, "makespan": mean(values), "without_faults": mean(without)}
            yield {"kind": kind, "rate": rate, "scheme": scheme} | means


def _conditions(runs: list[Row], conditions: list[tuple[str, float, str]]) -> Iterator[Row]:
    by_condition = groups(runs, "kind", "rate", "scheme")
    for kind, rate, scheme in filter(by_condition.__contains__, conditions):
        rows = by_condition[kind, rate, scheme]
        good = finished(rows)
        row: Row = {
            "kind": kind,
            "rate": rate,
            "scheme": scheme,
            "faults": mean(run["faults"] for run in rows),
        }
        for name in ("makespan", "makespan_lost", "damage", "recovery_episodes", "recovery_seconds"):
            row[name], row[f"{name}_ci"] = estimate(run[name] for run in good)
        unrecovered = sum(run["recovered"] is False for run in good)
        yield row | {"unrecovered": unrecovered, "runs": len(good), "failed": len(rows) - len(good)}


def _condition_cells(row: Row) -> list[str]:
    never = f", {row['unrecovered']} never" if row["unrecovered"] else ""
    return [
        row["kind"],
        row["scheme"],
        f"{row['rate']:g}",
        f"{row['faults']:.3g}",
        cell(row["makespan"], ",.6g"),
        cell(row["makespan_lost"], "+.1%", row["makespan_lost_ci"]),
        cell(row["damage"], "+.1%", row["damage_ci"]),
        cell(row["recovery_episodes"], ".1f") + never,
        cell(row["recovery_seconds"], ".2f"),
        runs_cell(row),
    ]
