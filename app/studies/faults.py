"""What faults cost each scheme."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from bidspan.coordinator.interrupts import interruptible
from bidspan.coordinator.progress import Progress
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.generators import generate
from bidspan.scenarios.reading import read
from bidspan.scenarios.scenario import Scenario
from bidspan.studies import fault_scores
from bidspan.studies.claims import judge_claims, judge_survival
from bidspan.studies.fault_plans import KILLS, KINDS
from bidspan.studies.fault_trials import FaultTrial, fault_trials
from bidspan.studies.harness import RunSpec, Venue, completed, run_tasks, seed_list
from bidspan.studies.methods import LabelledMethod, MethodSpec, full_length
from bidspan.studies.statistics import Row, mean
from bidspan.studies.study import Study
from bidspan.studies.summary import Section, cell, runs_cell, time_cell

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PATIENCE = 1.0
"""Seconds until a silent actor counts as hung. It is part of the time to recover from a hang."""
_MEASURES = ("makespan", "last_mean", "seconds", "recovery_seconds", "joined_jobs", "curve")


class FaultStudy(Study):
    """Tables: "runs"; "conditions", by kind, rate and scheme; "curves", the means by episode; "survival", by
    kind and scheme; "degradation", by loss rate and by number of liars; "claims".

    `makespan_lost` is a share over the run without faults. `damage` is a share over a control run that had
    the final nodes all along: what the faults cost the learning, apart from what they cost the platform.
    `gain` is that control's lead over a run that forgets all at the fault, and `survived` the share kept.
    """

    TABLES = ("runs", "curves", "conditions", "survival", "degradation", "claims")
    FIGURES = ("faults", "curves", "loss", "liars")

    def plot(self, ax: Axes | None = None, measure: str = "makespan_lost") -> Axes:
        """The schemes in "makespan_lost", "damage", "recovery_episodes" or "recovery_seconds"."""
        from bidspan.studies.fault_plots import plot_measure

        return plot_measure(self, ax, measure)

    def plot_curves(self, ax: Axes | None = None, kind: str = "leave") -> Axes:
        """Each scheme's mean makespan by episode, under the highest rate of this kind of fault."""
        from bidspan.studies.fault_plots import plot_curves

        return plot_curves(self, ax, kind)

    def plot_degradation(
        self, ax: Axes | None = None, sweep: str = "loss", measure: str = "makespan"
    ) -> Axes:
        """A measure of "degradation" against the "loss" rate or the number of "liars", with intervals."""
        from bidspan.studies.fault_plots import plot_degradation

        return plot_degradation(self, ax, sweep, measure)

    def _figures(self) -> Iterator[tuple[str, bytes]]:
        from bidspan.studies.fault_plots import figures

        return figures(self)

    def _sections(self) -> Iterator[Section]:
        yield Section(
            f"Faults in {self.settings['scenario']}, with the episodes and seconds to recover",
            ["kind", "scheme", "rate", "faults", "makespan", "lost", "damage", "episodes", "seconds", "runs"],
            [_condition_cells(row) for row in self.rows("conditions")],
            text_columns=2,
        )
        yield Section(
            "Faults from the first episode to the last: the share of messages lost, and the number of liars",
            ["sweep", "scheme", "level", "makespan", "lost", "last episode's mean", "runs"],
            [_level_cells(row) for row in self.rows("degradation")],
            text_columns=2,
        )
        yield Section(
            "The gain over a run that forgets at the fault, and the share of it that survives",
            ["kind", "scheme", "verdict", "gain", "survives", "seeds"],
            [_survival_cells(row) for row in self.rows("survival")],
            text_columns=3,
        )
        yield Section(
            f"Weiss's claims, where at least {self.settings['survival']:.0%} of the gain must survive",
            ["claim", "scheme", "verdict", "evidence"],
            [list(row.values()) for row in self.rows("claims")],
            text_columns=4,
        )


def study_faults(
    scenario: Scenario | str | Path | None = None,
    *,
    schemes: Sequence[MethodSpec] = ("a1", "a2", "critical"),
    kinds: Sequence[str] = KINDS,
    rates: Sequence[float] = (0.025, 0.05),
    losses: Sequence[float] = (0.1, 0.3, 0.5, 0.7, 0.9),
    liars: Sequence[int] = (1, 2, 3, 4),
    episodes: int = 40,
    worlds: int = 32,
    actors: int = 2,
    seeds: int | Sequence[int] = 10,
    ray_seeds: int = 1,
    tolerance: float = 0.05,
    survival: float = 0.5,
    address: str | None = None,
    parallel: int | None = None,
    out: str | Path | None = None,
    force: bool = False,
    progress: Callable[[Progress], None] | None = None,
) -> FaultStudy:
    """Run each scheme under each kind and rate of fault, beside runs without, and judge Weiss's claims.

    Crashes and hangs kill and stop real actors, with `ray_seeds` seeds at each rate; with 0 they are not run.
    All other runs are in-process, which gives the same result. The kinds "drop" and "lie" also sweep the
    `losses` and the numbers of `liars`. A claim needs the share `survival` of the learned gain to survive.
    The default scenario is a generated one of 24 jobs on 5 nodes.
    """
    if scenario is None:
        scenario = generate("layered", jobs=24, nodes=5)
    elif not isinstance(scenario, Scenario):
        scenario = read(scenario)
    methods = full_length(schemes)
    kinds = list(dict.fromkeys(kinds))
    rates = sorted(set(rates))
    _check(kinds, rates, losses, liars, episodes, survival, tolerance)
    levels: dict[str, list[float]] = {
        "drop": sorted(set(losses) - {0}),
        "lie": sorted({count for count in liars if 0 < count <= len(scenario.nodes)}),
    }
    seeds = seed_list(seeds)
    labels = [method.label for method in methods]
    trials = fault_trials(
        scenario,
        kinds=kinds,
        rates=rates,
        levels=levels,
        episodes=episodes,
        seeds=seeds,
        ray_seeds=max(ray_seeds, 0),
    )
    actors = min(actors, len(scenario.nodes))
    methods = [method.with_keywords(episodes=episodes, worlds=worlds) for method in methods]
    tasks = [_task(scenario, method, trial, actors) for trial in trials for method in methods]
    settings = {
        "scenario": scenario.name,
        "schemes": labels,
        "kinds": kinds,
        "rates": rates,
        "episodes": episodes,
        "worlds": worlds,
        "actors": actors,
        "losses": levels["drop"],
        "liars": levels["lie"],
        "seeds": seeds,
        "ray_seeds": ray_seeds,
        "tolerance": tolerance,
        "survival": survival,
        "patience": PATIENCE,
    }
    if out is not None:
        FaultStudy.checked_outputs(out, force, [scenario.file])

    with interruptible():  # SIGTERM ends the program only after the files are written.
        batch = run_tasks(tasks, _MEASURES, Venue(address, parallel), out, progress)
        runs = batch.rows
        fault_scores.score(runs, tolerance, scenario.origin)
        tables = {
            "runs": runs,
            "curves": list(fault_scores.curves(runs)),
            "conditions": list(fault_scores.conditions(runs, list(product(kinds, rates, labels)))),
            "survival": list(judge_survival(runs, kinds, labels, survival)),
            "degradation": list(fault_scores.degradation(runs)),
            "claims": list(judge_claims(runs, labels, survival)),
        }
        for run in runs:  # These two served for scoring, and fit in no cell.
            del run["curve"]
            del run["planned"]
        study = FaultStudy(settings, tables, batch)
        if out is not None:
            study.save(out, force=force)
    return study


def _check(
    kinds: list[str],
    rates: list[float],
    losses: Sequence[float],
    liars: Sequence[int],
    episodes: int,
    survival: float,
    tolerance: float,
) -> None:
    if not all(0 <= share <= 1 for share in (*losses, survival)):
        raise InputError("losses and the survival are shares, from 0 to 1")
    if not tolerance >= 0:
        raise InputError("the tolerance is a share, from 0 up")
    if any(count < 0 for count in liars):
        raise InputError("numbers of liars count from 0")
    if not kinds or not set(kinds) <= set(KINDS):
        raise InputError(f"choose kinds of fault from {', '.join(KINDS)}")
    if not rates or not all(0 < rate <= 1 for rate in rates):
        raise InputError("rates are faults per episode, above 0 and up to 1")
    if episodes < 4:
        raise InputError("a fault study needs at least 4 episodes")


def _task(scenario: Scenario, method: LabelledMethod, trial: FaultTrial, actors: int) -> RunSpec:
    specs = [fault.spec for fault in trial.planned]
    method = method.with_keywords(runtime=trial.runtime, faults=specs)
    if method.on_ray:
        method = method.with_keywords(actors=actors)
    if trial.kind == "hang":
        method = method.with_keywords(patience=PATIENCE)
    return RunSpec(
        labels={"scheme": method.label, **trial._asdict(), "faults": len(specs), "plan": " ".join(specs)},
        identity=["faults", scenario.fingerprint, method.identity, trial.seed],
        work=partial(_measure, method, scenario, trial.seed),
        note=f"{method.label}, faults: {trial.kind}",
        needs_ray=method.on_ray,
    )


def _measure(method: LabelledMethod, scenario: Scenario, seed: int) -> Row:
    result = completed(method.run(scenario.with_objective("makespan"), seed))
    real_kills = [fault for fault in result.faults if fault.kind in KILLS and method.on_ray]
    joined = {fault.node for fault in result.faults if fault.kind == "join"}
    return {
        "makespan": result.makespan,
        "last_mean": result.curve[-1].mean,
        "seconds": result.seconds.run,
        "recovery_seconds": mean(fault.recovery_seconds for fault in real_kills),
        "joined_jobs": sum(row.node in joined for row in result.schedule) if joined else None,
        "curve": [point.mean for point in result.curve],
    }


def _level_cells(row: Row) -> list[str]:
    return [
        row["sweep"],
        row["scheme"],
        f"{row['level']:g}",
        time_cell(row["makespan"], row["makespan_ci"]),
        cell(row["makespan_lost"], "+.1%", row["makespan_lost_ci"]),
        time_cell(row["last_mean"], row["last_mean_ci"]),
        runs_cell(row),
    ]


def _survival_cells(row: Row) -> list[str]:
    return [
        row["kind"],
        row["scheme"],
        row["verdict"],
        cell(row["gain"], "+.1%", row["gain_ci"]),
        cell(row["survived"], ".0%", row["survived_ci"]),
        str(row["seeds"]),
    ]


def _condition_cells(row: Row) -> list[str]:
    never = f", {row['unrecovered']} never" if row["unrecovered"] else ""
    return [
        row["kind"],
        row["scheme"],
        f"{row['rate']:g}",
        f"{row['faults']:.3g}",
        time_cell(row["makespan"], row["makespan_ci"]),
        cell(row["makespan_lost"], "+.1%", row["makespan_lost_ci"]),
        cell(row["damage"], "+.1%", row["damage_ci"]),
        cell(row["recovery_episodes"], ".1f") + never,
        cell(row["recovery_seconds"], ".2f"),
        runs_cell(row),
    ]
