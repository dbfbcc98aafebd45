"""How learning on Ray scales with nodes, actors, worlds and jobs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median_low
from typing import TYPE_CHECKING

from bidspan.coordinator.progress import Progress
from bidspan.learning.api import learn
from bidspan.protocols.records import Traffic
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.generators import generate
from bidspan.scenarios.model import Scenario
from bidspan.studies.cost_model import CostModel, Size, fit
from bidspan.studies.harness import Place, RunSpec, completed, run_tasks, seed_list
from bidspan.studies.methods import full_length
from bidspan.studies.statistics import Row, estimate, finished, groups, mean
from bidspan.studies.study import Section, Study, cell

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_AVERAGED = (
    *("rounds_per_episode", "messages_per_episode", "bytes_per_episode"),
    *("round_seconds", "startup_seconds", "peak_memory"),
)
_MEASURES = ("episodes_per_second", *_AVERAGED, "makespan", "cores")


@dataclass(frozen=True, repr=False)
class ScalingStudy(Study):
    """Tables: "runs"; "points", by sweep and size; "model"; "checks" on sizes left out; "projections".

    `model` is None where the sizes were too few to fit one.
    """

    TABLES = ("runs", "points", "model", "checks", "projections")
    FIGURES = ("speed", "costs", "model")

    model: CostModel | None

    def plot(
        self, ax: Axes | None = None, sweep: str = "actors", measure: str = "episodes_per_second"
    ) -> Axes:
        """One column of "points" against the swept size; for episodes per second, with the model."""
        from bidspan.studies.scaling_plots import plot_sweep

        return plot_sweep(self, ax, sweep, measure)

    def plot_model(self, ax: Axes | None = None) -> Axes:
        """The model's predictions against the measurements."""
        from bidspan.studies.scaling_plots import plot_model

        return plot_model(self, ax)

    def _figures(self) -> Iterator[tuple[str, bytes]]:
        from bidspan.studies.scaling_plots import figures

        return figures(self)

    def _sections(self) -> Iterator[Section]:
        base = ", ".join(f"{value} {name}" for name, value in self.settings["base"].items())
        header = ["sweep", "size", "episodes/s", "rounds", "messages", "kB"]
        header += ["ms/round", "bare", "start-up s", "MB"]
        title = f"Measured around {base}; rounds, messages and kB are per episode, bare is Ray's own ms/round"
        yield Section(title, header, [_point_cells(point) for point in self.rows("points")], 1)
        prices = [
            [row["count"], row["per_episode"], cell(row["price"] * 1e6, ",.4g")] for row in self.rows("model")
        ]
        yield Section("Cost model", ["count", "per episode", "microseconds each"], prices, 2)
        checks = [_check_cells(check) for check in self.rows("checks")]
        title = "Check of the model: each size was left out of the fit that predicts its episodes/s"
        yield Section(title, ["left out", "predicted", "measured", "error"], checks, 1)
        projected = [
            [*(str(value) for value in Size.of(row)), f"{row['projected_episodes_per_second']:.3g}"]
            for row in self.rows("projections")
        ]
        title = "Projection, not measured: the model on a cluster with a core per actor and the same network"
        yield Section(title, [*Size._fields, "projected episodes/s"], projected, 0)


def study_scaling(
    *,
    nodes: Sequence[int] = (4, 8, 32, 128),
    actors: Sequence[int] = (1, 2, 4, 8),
    worlds: Sequence[int] = (1, 16, 256, 1024),
    jobs: Sequence[int] = (16, 32, 64, 128),
    project: Sequence[int] = (16, 64, 256),
    scheme: str = "critical",
    shape: str = "layered",
    episodes: int = 30,
    seeds: int | Sequence[int] = 1,
    address: str | None = None,
    out: str | Path | None = None,
    force: bool = False,
    progress: Callable[[Progress], None] | None = None,
) -> ScalingStudy:
    """Time `learn` on Ray, sweeping one size at a time while the others stay at their lower medians.

    Runs take turns, so that each has the machines to itself; with an `address`, a run's actors spread over
    the cluster. `project` lists numbers of actors to apply the fitted model to.
    """
    given = {"nodes": nodes, "actors": actors, "worlds": worlds, "jobs": jobs}
    if not all(map(len, given.values())) or min(*nodes, *actors, *worlds, *jobs, *project, episodes) < 1:
        raise InputError("every sweep needs at least one size, and sizes and episodes count from 1")
    lists = {name: sorted(set(map(int, values))) for name, values in given.items()}
    base = Size(*map(median_low, lists.values()))
    sweeps = {name: [_varied(base, name, value) for value in values] for name, values in lists.items()}
    sizes = list(dict.fromkeys(size for sweep in sweeps.values() for size in sweep))
    seeds = seed_list(seeds)
    # The peak memory of this process never falls, so the runs that need least of it go first.
    sizes.sort(key=lambda size: size.jobs * (size.worlds + size.nodes))
    tasks = [_learning(size, scheme, shape, episodes, seed, address) for size in sizes for seed in seeds]
    tasks += [_bare(count, address) for count in sorted({size.actors for size in sizes})]
    if out is not None:
        ScalingStudy.checked_outputs(out, force)
    batch = run_tasks(tasks, _MEASURES, Place(address, None, here=True), out, progress)

    cores = max((row["cores"] for row in finished(batch.rows)), default=1)
    points = list(_points(sweeps, finished(batch.rows)))
    model = fit(points, cores)
    for point in points:
        point["model_episodes_per_second"] = model and 1 / model.seconds_per_episode(Size.of(point), cores)
    larger = [_varied(base, "actors", count) for count in project if count > lists["actors"][-1]]
    tables = {
        "runs": batch.rows,
        "points": points,
        "model": _model_rows(model) if model else [],
        "checks": list(_checks(points, cores)),
        "projections": [_projection(model, size) for size in larger if model],
    }
    settings = lists | {"base": base._asdict(), "scheme": scheme, "shape": shape, "episodes": episodes}
    study = ScalingStudy(settings | {"seeds": seeds, "cores": cores}, tables, batch, model)
    if out is not None:
        study.save(out, force=force)
    return study


def _varied(base: Size, name: str, value: int) -> Size:
    """An actor needs a node to host, so whichever of the two is not being swept gives way."""
    size = base._replace(**{name: value})
    if name == "actors":
        return size._replace(nodes=max(size.nodes, size.actors))
    return size._replace(actors=min(size.nodes, size.actors))


def _learning(size: Size, scheme: str, shape: str, episodes: int, seed: int, address: str | None) -> RunSpec:
    scenario = generate(shape, jobs=size.jobs, nodes=size.nodes, seed=seed)
    if len(scenario.jobs) != size.jobs:
        raise InputError(f"the shape {shape} cannot have {size.jobs} jobs; it can have {len(scenario.jobs)}")
    keywords = full_length(scheme) | {"episodes": episodes, "worlds": size.worlds, "actors": size.actors}
    work = partial(_measure_learning, scenario, keywords | {"seed": seed})
    note = ", ".join(f"{value} {name}" for name, value in size._asdict().items())
    labels = {"kind": "learn", **size._asdict(), "seed": seed}
    return RunSpec(labels, ["scaling", scenario.fingerprint, keywords, seed, address], work, note, True)


def _bare(actors: int, address: str | None) -> RunSpec:
    labels = {"kind": "bare", **dict.fromkeys(Size._fields), "actors": actors, "seed": None}
    return RunSpec(labels, ["bare", actors, address], partial(_measure_bare, actors), "bare Ray calls", True)


def _measure_learning(scenario: Scenario, keywords: Row) -> Row:
    result = completed(learn(scenario, runtime="ray", **keywords))
    episodes, traffic = result.counts["episodes"], result.traffic or Traffic()
    return {
        "episodes_per_second": episodes / result.seconds.run,
        "rounds_per_episode": traffic.rounds / episodes,
        "messages_per_episode": (traffic.messages + traffic.payment_messages) / episodes,
        "bytes_per_episode": (traffic.bytes + traffic.payment_bytes) / episodes,
        "round_seconds": result.seconds.run / max(traffic.rounds, 1),
        "startup_seconds": result.seconds.startup,
        "peak_memory": result.counts.get("peak_memory"),
        "makespan": result.makespan,
        "cores": _cluster_cores(),
    }


def _measure_bare(actors: int) -> Row:
    from bidspan.coordinator.runtime.ray_baseline import bare_round_seconds

    return {"round_seconds": bare_round_seconds(actors), "cores": _cluster_cores()}


def _cluster_cores() -> int:
    from bidspan.coordinator.runtime.placement import machines

    return max(1, int(sum(machine["Resources"]["CPU"] for machine in machines())))


def _points(sweeps: dict[str, list[Size]], runs: list[Row]) -> Iterator[Row]:
    bare = {run["actors"]: run["round_seconds"] for run in runs if run["kind"] == "bare"}
    by_size = groups(runs, *Size._fields)
    for sweep, sizes in sweeps.items():
        for size in filter(by_size.__contains__, sizes):
            speed, ci = estimate(run["episodes_per_second"] for run in by_size[size])
            point = {
                "sweep": sweep,
                **size._asdict(),
                "episodes_per_second": speed,
                "episodes_per_second_ci": ci,
            }
            point |= {name: mean(run[name] for run in by_size[size]) for name in _AVERAGED}
            yield point | {"bare_round_seconds": bare.get(size.actors)}


def _checks(points: list[Row], cores: int) -> Iterator[Row]:
    """Predict each sweep's largest size from the smaller ones, as a projection has to."""
    for (sweep,), swept in groups(points, "sweep").items():
        size, measured = Size.of(swept[-1]), swept[-1]["episodes_per_second"]
        if len(swept) > 2 and (model := fit([point for point in points if Size.of(point) != size], cores)):
            predicted = 1 / model.seconds_per_episode(size, cores)
            outcome = {"predicted": predicted, "measured": measured, "error": predicted / measured - 1}
            yield {"sweep": sweep, **size._asdict(), **outcome}


def _model_rows(model: CostModel) -> list[Row]:
    return [
        {"count": n, "per_episode": model.formula(n), "price": price} for n, price in model.prices.items()
    ]


def _projection(model: CostModel, size: Size) -> Row:
    return size._asdict() | {
        "projected_episodes_per_second": 1 / model.seconds_per_episode(size, size.actors)
    }


def _point_cells(point: Row) -> list[str]:
    def scaled(column: str, unit: float, form: str) -> str:
        return cell(point[column] and point[column] / unit, form)

    return [
        point["sweep"],
        str(point[point["sweep"]]),
        cell(point["episodes_per_second"], ",.2f", point["episodes_per_second_ci"]),
        cell(point["rounds_per_episode"], ",.0f"),
        cell(point["messages_per_episode"], ",.0f"),
        scaled("bytes_per_episode", 1e3, ",.0f"),
        scaled("round_seconds", 1e-3, ".2f"),
        scaled("bare_round_seconds", 1e-3, ".2f"),
        cell(point["startup_seconds"], ".1f"),
        scaled("peak_memory", 1e6, ",.0f"),
    ]


def _check_cells(check: Row) -> list[str]:
    size = f"{check[check['sweep']]} {check['sweep']}"
    return [
        size,
        cell(check["predicted"], ".3g"),
        cell(check["measured"], ".3g"),
        cell(check["error"], "+.0%"),
    ]
